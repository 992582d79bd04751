//! Reading Y4M, straight from the file into each picture.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ondine_codec::Format;

use super::header::{self, Header, SIGNATURE};
use crate::cursor::{Cursor, Source};
use crate::error::{Corruption, Unsupported, Y4mHeaderError};
use crate::frame::{Pixels, Pool};
use crate::input::Input;
use crate::{Error, Ratio, Result, VideoInfo};

/// Far above any real header, and a bound on what is read from something that is not Y4M.
const MAX_LINE_BYTES: u64 = 4096;
const MARKER: &[u8] = b"FRAME";

struct Y4mSource {
    path: PathBuf,
    input: BufReader<Input>,
    format: Format,
    rate: Ratio,
    first_offset: u64,
    next: u64,
    line: Vec<u8>,
    pool: Pool,
}

/// Reads the header, whose `start` may have been taken from `input` already. Gives `None` for a file of
/// a rare kind that is left to FFmpeg.
pub fn open(
    path: &Path,
    start: &[u8],
    input: Input,
    rate: Option<Ratio>,
) -> Result<Option<(VideoInfo, Cursor<Pixels>)>> {
    let length = input.length;
    let (mut input, mut line) = (BufReader::new(input), Vec::new());
    read_line(&mut start.chain(&mut input), &mut line).map_err(Error::reading(path))?;
    let fields = line.strip_prefix(SIGNATURE).filter(|_| line.ends_with(b"\n"));
    let fields = fields.ok_or_else(|| Error::cut(path, Corruption::UnterminatedHeader))?;
    let fields = String::from_utf8_lossy(fields);
    let Header { mut info, states_rate } = match header::parse(&fields) {
        Err(Y4mHeaderError::RareKind(_)) if length.is_some() && path != "-" => return Ok(None),
        parsed => parsed.map_err(|error| Error::unsupported(path, error))?,
    };
    info.format.check().map_err(Error::picture_in(path))?;
    if !states_rate && rate.is_none() {
        tracing::warn!("the Y4M header states no frame rate, so {} is assumed", info.rate.as_f64());
    }
    info.rate = rate.unwrap_or(info.rate);

    let (format, rate, first_offset) = (info.format, info.rate, line.len() as u64);
    let stride = frame_bytes(&format) + MARKER.len() as u64 + 1;
    info.duration = length.map(|length| rate.time_of(length.saturating_sub(first_offset) / stride));
    let pool = Pool::default();
    let source =
        Y4mSource { path: path.into(), input, format, rate, first_offset, next: 0, line, pool };
    Ok(Some((info, Cursor::new(path, Box::new(source), rate)?)))
}

impl Y4mSource {
    /// Reads the line that starts a frame, and says whether there is one.
    fn start_frame(&mut self) -> Result<bool> {
        read_line(&mut self.input, &mut self.line).map_err(Error::reading(&self.path))?;
        match &self.line {
            line if line.trim_ascii().is_empty() && self.at_end() => Ok(false),
            _ if self.line.starts_with(MARKER) && self.line.ends_with(b"\n") => Ok(true),
            line if !line.ends_with(b"\n") && line.len() < MAX_LINE_BYTES as usize => {
                Err(self.incomplete_frame())
            }
            _ => {
                let cause = Corruption::Y4mFrameMarker { number: self.next };
                Err(Error::Broken { path: self.path.clone(), cause })
            }
        }
    }

    fn at_end(&self) -> bool {
        self.input.buffer().is_empty()
    }

    fn incomplete_frame(&self) -> Error {
        Error::cut(&self.path, Corruption::IncompleteFrame { number: self.next })
    }

    /// Skips a frame without reading its samples, and returns whether it did. The last frame is
    /// never skipped, so a seek past the end finds it.
    fn skip_frame(&mut self, length: u64) -> io::Result<bool> {
        let (start, samples) = (self.input.stream_position()?, frame_bytes(&self.format));
        let follows = matches!(self.start_frame(), Ok(true))
            && start + self.line.len() as u64 + 2 * samples < length;
        let step = if follows { self.line.len() as u64 + samples } else { 0 };
        self.input.seek(SeekFrom::Start(start + step))?;
        Ok(follows)
    }

    fn seek_in_file(&mut self, number: u64, length: u64) -> io::Result<()> {
        if number < self.next || self.input.stream_position()? >= length {
            self.input.seek(SeekFrom::Start(self.first_offset))?;
            self.next = 0;
        }
        while self.next < number && self.skip_frame(length)? {
            self.next += 1;
        }
        Ok(())
    }
}

impl Source<Pixels> for Y4mSource {
    fn read(&mut self) -> Result<Option<(Duration, Pixels)>> {
        if !self.start_frame()? {
            return Ok(None);
        }
        let mut pooled = self.pool.take(self.format)?;
        self.input.read_exact(pooled.picture_mut().bytes_mut()).map_err(|error| {
            match error.kind() {
                io::ErrorKind::UnexpectedEof => self.incomplete_frame(),
                _ => Error::reading(&self.path)(error),
            }
        })?;
        self.next += 1;
        Ok(Some((self.rate.time_of(self.next - 1), Pixels::new(pooled))))
    }

    fn seek(&mut self, time: Duration) -> Result<()> {
        let number = self.rate.frame_at(time);
        match self.input.get_ref().length {
            Some(length) => self.seek_in_file(number, length).map_err(Error::reading(&self.path)),
            None if number >= self.next => Ok(()),
            None => Err(Error::unsupported(&self.path, Unsupported::PipeCannotRewind)),
        }
    }
}

fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<usize> {
    line.clear();
    input.take(MAX_LINE_BYTES).read_until(b'\n', line)
}

fn frame_bytes(format: &Format) -> u64 {
    let planes = (0..format.sampling.planes()).map(|plane| format.plane_size(plane));
    planes.map(|(width, height)| (width * height * format.sample_bytes()) as u64).sum()
}
