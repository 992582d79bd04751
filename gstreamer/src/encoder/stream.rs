//! An encoder whose format, rate and key frame interval may change from one picture to the next.

use std::num::NonZeroU32;

use ondine_codec::{Backend, Encoder, Error, Format, Layout, Rate};

/// What one of the codec's encoders is made for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Configuration {
    pub format: Format,
    pub layout: Layout,
    pub rate: Rate,
    pub keyframe_interval: NonZeroU32,
}

pub struct StreamEncoder {
    backend: Backend,
    current: Option<(Encoder, Configuration)>,
}

impl StreamEncoder {
    pub fn new(backend: Backend) -> Self {
        Self { backend, current: None }
    }

    /// The encoder for the next picture. The last one goes on if nothing has changed but a budget that
    /// it has room for. Otherwise there is a new one, which starts with a key frame.
    pub fn configured(&mut self, wanted: Configuration) -> Result<&mut Encoder, Error> {
        let reusable = self.current.take().filter(|(_, made_for)| {
            let has_rate = match (made_for.rate, wanted.rate) {
                (Rate::Budget(ceiling), Rate::Budget(budget)) => budget <= ceiling,
                (old, new) => old == new,
            };
            has_rate && wanted == Configuration { rate: wanted.rate, ..*made_for }
        });
        let Configuration { format, layout, rate, keyframe_interval } = wanted;
        let make = || {
            Encoder::with_keyframes(&self.backend, format, layout, rate, keyframe_interval)
                .map(|encoder| (encoder, wanted))
        };
        let (encoder, _) = self.current.insert(reusable.map_or_else(make, Ok)?);
        if let Rate::Budget(budget) = rate {
            encoder.set_budget(budget)?;
        }
        Ok(encoder)
    }

    /// Makes the next frame a key frame.
    pub fn request_keyframe(&mut self) {
        if let Some((encoder, _)) = &mut self.current {
            encoder.request_keyframe();
        }
    }

    /// Frees the encoder, and returns the back end that it was made on.
    pub fn release_backend(&mut self) -> &Backend {
        self.current = None;
        &self.backend
    }
}
