//! Decoded pictures and sound, as readers give them out.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ondine_codec::{Format, Layout, Picture, PictureRef, Sampling};

use crate::error::{FrameDamage, Loss};
use crate::{Result, Timed};

/// A picture and its time. Dropping it gives its memory back to the reader.
pub type Frame = Timed<Pixels>;

/// The owner of a picture's memory.
pub(crate) trait Samples: Send {
    fn view(&self) -> PictureRef<'_>;
}

/// The content of a [`Frame`].
pub struct Pixels {
    pub(crate) samples: Box<dyn Samples>,
    /// The YCbCr sampling that the encoder is to convert RGB samples to. `None` keeps them as they
    /// are.
    pub(crate) coded_as: Option<Sampling>,
    pub(crate) damage: Option<FrameDamage>,
    /// What the file's frame holds that the picture does not.
    pub(crate) dropped: Vec<Loss>,
}

impl Pixels {
    pub(crate) fn new(samples: impl Samples + 'static) -> Self {
        Self { samples: Box::new(samples), coded_as: None, damage: None, dropped: Vec::new() }
    }
}

impl Frame {
    /// The picture.
    pub fn picture(&self) -> PictureRef<'_> {
        let picture = self.content.samples.view();
        match self.content.coded_as {
            Some(sampling) => relabel_rgb(&picture, Format { sampling, ..*picture.format() }),
            None => picture,
        }
    }

    /// What was wrong with this frame in the file, if anything. The picture is then as much of it
    /// as could be recovered.
    pub fn damage(&self) -> Option<FrameDamage> {
        self.content.damage
    }
}

/// Labels an RGB picture with `format`, which must have the same size and depth. No sample changes:
/// an encoder that is given the result converts the RGB to that format.
pub(crate) fn relabel_rgb<'a>(picture: &PictureRef<'a>, format: Format) -> PictureRef<'a> {
    let layout = match picture.layout() {
        Layout::Planar => Layout::PlanarRgb,
        other => other,
    };
    PictureRef::new(format, layout, picture.planes()).expect("RGB layouts hold every sampling")
}

/// Pictures that have been used, kept to be filled again.
#[derive(Clone, Default)]
pub(crate) struct Pool(Arc<Mutex<Vec<Picture>>>);

impl Pool {
    /// A planar picture, whose samples are left over from its last use.
    pub fn take(&self, format: Format) -> Result<Pooled, ondine_codec::Error> {
        let spare = self.0.lock().unwrap().pop().filter(|spare| *spare.format() == format);
        let picture = spare.map_or_else(|| Picture::new(format, Layout::Planar), Ok)?;
        Ok(Pooled { picture: Some(picture), pool: self.clone() })
    }

    /// Whether the pool has no pictures yet, either lent or spare.
    #[cfg(feature = "ffmpeg")]
    pub fn is_unused(&self) -> bool {
        Arc::strong_count(&self.0) == 1 && self.0.lock().unwrap().is_empty()
    }

    /// A copy of a planar picture.
    pub fn copy(&self, picture: &PictureRef) -> Result<Pooled, ondine_codec::Error> {
        let mut pooled = self.take(*picture.format())?;
        for plane in 0..picture.planes().len() {
            let row_bytes = picture.row(plane, 0).len();
            let rows = pooled.picture_mut().plane_mut(plane).chunks_exact_mut(row_bytes);
            rows.zip(picture.rows(plane)).for_each(|(copy, row)| copy.copy_from_slice(row));
        }
        Ok(pooled)
    }
}

/// A picture that goes back to its [`Pool`].
pub(crate) struct Pooled {
    picture: Option<Picture>,
    pool: Pool,
}

impl Pooled {
    pub fn picture_mut(&mut self) -> &mut Picture {
        self.picture.as_mut().expect("only dropping takes the picture")
    }
}

impl Samples for Pooled {
    fn view(&self) -> PictureRef<'_> {
        self.picture.as_ref().expect("only dropping takes the picture").view()
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        if let Ok(mut spares) = self.pool.0.lock() {
            spares.extend(self.picture.take());
        }
    }
}

/// A stretch of sound.
#[derive(Clone, Copy, Debug)]
pub struct Sound<'a> {
    /// When it starts, on the video's clock.
    pub time: Duration,
    /// Interleaved stereo, at [`Sound::RATE`].
    pub samples: &'a [f32],
}

impl Sound<'_> {
    /// Samples a second in each channel.
    pub const RATE: u32 = 48_000;
}
