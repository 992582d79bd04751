//! Writing Y4M, straight from each picture to the file.

use std::io::{self, IoSlice, Write};

use ondine_codec::{Format, PictureRef, Sampling};

use super::header;
use crate::{Converter, Error, Ratio, Result, Scan};

/// Rows handed to the kernel at once; its own limit is 1024.
const ROWS_PER_CALL: usize = 512;

/// Writes pictures as Y4M. It needs no buffer in front of the file.
pub struct Y4mWriter<W> {
    output: W,
    rate: Ratio,
    pixel_aspect: Ratio,
    scan: Scan,
    format: Option<Format>,
    converter: Converter,
}

impl<W: Write> Y4mWriter<W> {
    /// The header waits for the first picture, which gives the format.
    pub fn new(output: W, rate: Ratio, pixel_aspect: Ratio) -> Self {
        let (scan, converter) = Default::default();
        Self { output, rate, pixel_aspect, scan, format: None, converter }
    }

    /// Marks the video as interlaced, or not.
    pub fn with_scan(self, scan: Scan) -> Self {
        Self { scan, ..self }
    }

    /// Adds a picture of the same format as the first. RGB, which Y4M lacks, becomes 4:4:4.
    pub fn write(&mut self, picture: &PictureRef) -> Result<()> {
        let format = stored_format(picture.format());
        match self.format.replace(self.format.unwrap_or(format)) {
            Some(first) if first != format => return Err(Error::SizeChanged),
            Some(_) => {}
            None => {
                let line = header::line(&format, self.rate, self.pixel_aspect, self.scan);
                self.output.write_all(line.as_bytes())?;
            }
        }
        let picture = self.converter.convert(picture, format)?;
        self.output.write_all(b"FRAME\n")?;
        for plane in 0..picture.planes().len() {
            write_plane(&mut self.output, &picture, plane)?;
        }
        Ok(())
    }

    /// Flushes the output and gives it back.
    pub fn finish(mut self) -> Result<W> {
        self.output.flush()?;
        Ok(self.output)
    }
}

/// What a picture of `format` is in a Y4M file.
pub(crate) fn stored_format(format: &Format) -> Format {
    match format.sampling {
        Sampling::Rgb => Format { sampling: Sampling::Yuv444, ..*format },
        _ => *format,
    }
}

fn write_plane(output: &mut impl Write, picture: &PictureRef, plane: usize) -> io::Result<()> {
    let (row_bytes, rows) = picture.layout().plane_extent(picture.format(), plane);
    let stored = picture.planes()[plane];
    if stored.stride == row_bytes {
        return output.write_all(&stored.bytes[..row_bytes * rows]);
    }
    let mut batch = [IoSlice::new(&[]); ROWS_PER_CALL];
    for first in (0..rows).step_by(ROWS_PER_CALL) {
        let mut unwritten = &mut batch[..ROWS_PER_CALL.min(rows - first)];
        for (slice, y) in unwritten.iter_mut().zip(first..) {
            *slice = IoSlice::new(picture.row(plane, y));
        }
        while !unwritten.is_empty() {
            match output.write_vectored(unwritten) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => IoSlice::advance_slices(&mut unwritten, written),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}
