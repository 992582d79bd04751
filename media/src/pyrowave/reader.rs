//! Reading the frames of a `.pwv` or `.wave` file.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ondine_codec::pyrowave::{FileHeader, verify};
use ondine_codec::{Damage, Parameters};

use crate::cursor::{Cursor, Source};
use crate::error::Corruption;
use crate::info::PYROWAVE_CODEC;
use crate::input::Input;
use crate::{Coded, Error, Ratio, Result, VideoInfo};

/// The bytes before each frame, which give its size.
const SIZE_BYTES: u64 = 4;
/// The file has no index, so frames are counted by following their sizes. The length of a file with
/// more than this many is estimated from their mean size.
const MAX_FRAMES_COUNTED: usize = 2048;

struct Frames {
    path: PathBuf,
    input: Input,
    length: u64,
    parameters: Parameters,
    max_frame_bytes: u64,
    rate: Ratio,
    /// Where each frame starts, as far as is known, and then where the last of those ends.
    starts: Vec<u64>,
    /// Whether the size after the last of those is one that no frame can have.
    ends_in_invalid_size: bool,
    next: usize,
    warned_of_loss: bool,
}

/// Opens `path` if it is a PyroWave file. A `rate` replaces the file's own.
pub fn open(path: &Path, rate: Option<Ratio>) -> Result<Option<(VideoInfo, Cursor<Coded>)>> {
    // Looking at the start of a pipe would take it from the reader that the pipe is meant for.
    if path == "-" || !path.is_file() {
        return Ok(None);
    }
    let (mut input, mut start) = (Input::open(path, None)?, Vec::new());
    let mut head = (&mut input).take(FileHeader::MAX_BYTES as u64);
    head.read_to_end(&mut start).map_err(Error::reading(path))?;
    if !FileHeader::recognises(&start) {
        return Ok(None);
    }
    let (header, header_bytes) = FileHeader::parse(&start).map_err(|error| match error {
        ondine_codec::Error::Damaged(damage) => {
            Error::cut(path, Corruption::PyroWaveHeader(damage))
        }
        other => Error::picture_in(path)(other),
    })?;
    let stated = header.rate.and_then(|(above, below)| Ratio::new(above.into(), below.into()));
    let rate = rate.or(stated).unwrap_or(Ratio::DEFAULT_RATE);
    let mut frames = Frames {
        path: path.into(),
        length: input.length.unwrap_or(0),
        input,
        parameters: header.parameters,
        max_frame_bytes: header.max_frame_bytes() as u64,
        rate,
        starts: vec![header_bytes as u64],
        ends_in_invalid_size: false,
        next: 0,
        warned_of_loss: false,
    };
    let duration = Some(rate.time_of(frames.count().map_err(Error::reading(path))?));
    let info =
        VideoInfo { duration, ..VideoInfo::new(PYROWAVE_CODEC, header.parameters.format, rate) };
    Ok(Some((info, Cursor::new(path, Box::new(frames), rate)?)))
}

impl Frames {
    /// How many whole frames are known, and where they end.
    fn known(&self) -> (usize, u64) {
        (self.starts.len() - 1, self.starts[self.starts.len() - 1])
    }

    /// Follows the sizes until `count` whole frames are known, or there are no more.
    fn find(&mut self, count: usize) -> io::Result<()> {
        while let (known, start) = self.known()
            && known < count
            && start + SIZE_BYTES <= self.length
        {
            let mut size = [0; SIZE_BYTES as usize];
            self.input.seek(SeekFrom::Start(start))?;
            self.input.read_exact(&mut size)?;
            let size = u64::from(u32::from_le_bytes(size));
            self.ends_in_invalid_size = size > self.max_frame_bytes;
            if self.ends_in_invalid_size || start + SIZE_BYTES + size > self.length {
                break;
            }
            self.starts.push(start + SIZE_BYTES + size);
        }
        Ok(())
    }

    fn count(&mut self) -> io::Result<u64> {
        self.find(MAX_FRAMES_COUNTED)?;
        let ((known, end), start) = (self.known(), self.starts[0]);
        if known < MAX_FRAMES_COUNTED {
            return Ok(known as u64);
        }
        Ok((known as f64 * (self.length - start) as f64 / (end - start) as f64).round() as u64)
    }

    fn read_next(&mut self) -> io::Result<Option<Vec<u8>>> {
        self.find(self.next + 1)?;
        let Some(&[start, end]) = self.starts[self.next..].first_chunk() else { return Ok(None) };
        let mut bytes = vec![0; (end - start - SIZE_BYTES) as usize];
        self.input.seek(SeekFrom::Start(start + SIZE_BYTES))?;
        self.input.read_exact(&mut bytes)?;
        Ok(Some(bytes))
    }
}

impl Source<Coded> for Frames {
    fn read(&mut self) -> Result<Option<(Duration, Coded)>> {
        let number = self.next;
        let Some(bytes) = self.read_next().map_err(Error::reading(&self.path))? else {
            if self.starts[number] == self.length {
                return Ok(None);
            }
            let cause = Corruption::PyroWaveFrameSize { number: number as u64 };
            return Err(match self.ends_in_invalid_size {
                true => Error::Broken { path: self.path.clone(), cause },
                false => Error::cut(&self.path, cause),
            });
        };
        if !self.warned_of_loss
            && let Err(ondine_codec::Error::Damaged(Damage::Incomplete)) =
                verify(&self.parameters, &bytes)
        {
            self.warned_of_loss = true;
            tracing::warn!("frame {number} lacks some packets; it and any others that do are soft");
        }
        self.next += 1;
        let coded = Coded::new(bytes, self.parameters, None);
        Ok(Some((self.rate.time_of(number as u64), coded)))
    }

    fn seek(&mut self, time: Duration) -> Result<()> {
        let number = usize::try_from(self.rate.frame_at(time)).unwrap_or(usize::MAX);
        self.find(number.saturating_add(1)).map_err(Error::reading(&self.path))?;
        self.next = number.min(self.known().0.saturating_sub(1));
        Ok(())
    }
}
