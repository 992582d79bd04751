//! Writing a `.pwv` file.

use std::io::Write;
use std::path::Path;

use ondine_codec::pyrowave::{FileHeader, renumber};
use ondine_codec::{Colour, Format, Matrix, Parameters, Sampling};

use crate::{Error, OutputFile, Ratio, Result, VideoInfo};

/// Whether the name asks for a `.pwv` file.
pub fn is_named(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pwv"))
}

/// The one format of a file of this video. A matrix that PyroWave cannot name gives way to BT.709.
pub fn coded_format(info: &VideoInfo, chroma: Option<Sampling>) -> Format {
    let Format { sampling, colour, .. } = info.format;
    let own = if sampling == Sampling::Rgb { Sampling::Yuv444 } else { sampling };
    let matrix = if colour.matrix == Matrix::Bt2020 { colour.matrix } else { Matrix::Bt709 };
    Format { sampling: chroma.unwrap_or(own), colour: Colour { matrix, ..colour }, ..info.format }
}

pub struct Writer {
    file: OutputFile,
    frames: u64,
}

impl Writer {
    /// Writes the header.
    pub fn new(output: &OutputFile, parameters: Parameters, rate: Ratio) -> Result<Self> {
        let mut writer = Self { file: output.clone(), frames: 0 };
        let header = FileHeader { parameters, rate: Some((rate.numerator, rate.denominator)) };
        writer.write_all(&header.to_bytes())?;
        Ok(writer)
    }

    /// Numbers a frame, which may come from any of several encoders, and writes it.
    pub fn write(&mut self, frame: &mut [u8]) -> Result<()> {
        renumber(frame, self.frames);
        self.frames += 1;
        self.write_all(&(frame.len() as u32).to_le_bytes())?;
        self.write_all(frame)
    }

    fn write_all(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(Error::writing(self.file.path()))
    }
}
