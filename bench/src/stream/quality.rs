//! The quality of the pictures that a stream shows, and what loss costs them.

use ondine_codec::{Error, Picture, PictureRef};
use serde::Serialize;

use crate::metrics::{self, Distortion};

/// One whole frame in this many is measured. It is a prime, so that the sample does not follow a
/// period of the clip or of the encoder.
const WHOLE_SAMPLING: usize = 11;

/// What loss costs. Each figure is the PSNR of some frames' pooled errors, weighted 6:1:1, in dB.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Concealment {
    /// Of a sample of the whole frames.
    pub whole_db: f64,
    /// How many frames were not whole, of those that came after the first whole one.
    pub partial_frames: usize,
    /// Of those, as shown.
    pub concealed_db: f64,
    /// Of the last whole picture in their place, which a player that conceals nothing would show.
    pub unconcealed_db: f64,
}

#[derive(Default)]
pub(super) struct QualityMeter {
    last_whole: Option<Picture>,
    whole_frames: usize,
    partial_frames: usize,
    whole: Distortion,
    concealed: Distortion,
    unconcealed: Distortion,
}

impl QualityMeter {
    /// Takes the next picture that is shown, and its source.
    pub fn add(
        &mut self,
        source: &PictureRef<'_>,
        shown: &PictureRef<'_>,
        is_whole: bool,
    ) -> Result<(), Error> {
        let measure = |picture: &PictureRef<'_>| {
            metrics::measure(source, picture).map_err(|_| Error::FormatChanged)
        };
        if is_whole {
            self.whole_frames += 1;
            if self.whole_frames.is_multiple_of(WHOLE_SAMPLING) {
                self.whole += measure(shown)?;
            }
            self.last_whole = Some(shown.to_picture());
        } else if let Some(last_whole) = &self.last_whole {
            self.partial_frames += 1;
            self.concealed += measure(shown)?;
            self.unconcealed += measure(&last_whole.view())?;
        }
        Ok(())
    }

    /// A figure for which there were no frames is not a number.
    pub fn finish(self) -> Concealment {
        let decibels = |distortion: Distortion, frames: usize| match frames {
            0 => f64::NAN,
            _ => distortion.scores().psnr_yuv,
        };
        Concealment {
            whole_db: decibels(self.whole, self.whole_frames / WHOLE_SAMPLING),
            partial_frames: self.partial_frames,
            concealed_db: decibels(self.concealed, self.partial_frames),
            unconcealed_db: decibels(self.unconcealed, self.partial_frames),
        }
    }
}
