//! Bringing pictures to another format.

use ondine_codec::{Colour, Format, PictureRef, Sampling};

use crate::ffmpeg::Scaler;
use crate::frame::{Pool, Pooled, Samples, relabel_rgb};
use crate::{Frame, Result};

/// Converts pictures, reusing its memory and filters from one to the next.
#[derive(Default)]
pub struct Converter {
    pool: Pool,
    scaler: Scaler,
    result: Option<Pooled>,
}

impl Converter {
    /// Returns `picture` as a planar picture of `format`. One that is so already is not copied.
    pub fn convert<'a>(
        &'a mut self,
        picture: &PictureRef<'a>,
        format: Format,
    ) -> Result<PictureRef<'a>> {
        if *picture.format() == format && picture.layout() == ondine_codec::Layout::Planar {
            return Ok(*picture);
        }
        self.result = None;
        let converted = self.convert_to_owned(picture, format)?;
        Ok(self.result.insert(converted).view())
    }

    /// Gives `frame` another chroma sampling. An RGB frame is only labelled with it, because the
    /// encoder converts RGB itself. A grey frame has no chroma, and stays as it is.
    pub(crate) fn set_chroma(&mut self, frame: &mut Frame, sampling: Sampling) -> Result<()> {
        let picture = frame.content.samples.view();
        match picture.format().sampling {
            Sampling::Grey => {}
            Sampling::Rgb => frame.content.coded_as = Some(sampling),
            same if same == sampling => {}
            _ => {
                let format = Format { sampling, ..*picture.format() };
                frame.content.samples = Box::new(self.convert_to_owned(&picture, format)?);
            }
        }
        Ok(())
    }

    fn convert_to_owned(&mut self, picture: &PictureRef, format: Format) -> Result<Pooled> {
        let mut target = self.pool.take(format)?;
        let source = picture.format();
        let same_size = (source.width, source.height) == (format.width, format.height);
        let from_rgb = picture.layout().holds_rgb(source);
        if same_size && from_rgb && source.depth == format.depth {
            // Use the codec's conversion and not swscale's, so that the samples are exactly those
            // that an encoder would make from this RGB.
            ondine_codec::convert(&relabel_rgb(picture, format), target.picture_mut())?;
        } else if same_size && format.sampling == Sampling::Rgb {
            ondine_codec::convert(picture, target.picture_mut())?;
        } else {
            self.scaler.scale(picture, target.picture_mut())?;
        }
        Ok(target)
    }
}

/// `format` as full-range RGB at `depth`.
pub(crate) fn as_rgb(format: &Format, depth: u8) -> Format {
    let colour = Colour { range: ondine_codec::Range::Full, ..format.colour };
    Format { sampling: Sampling::Rgb, depth, colour, ..*format }
}
