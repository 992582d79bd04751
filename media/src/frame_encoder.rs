//! An encoder for video whose format may change from one picture to the next.

use std::num::NonZeroU32;

use ondine_codec::{Backend, Encoder, Layout, Parameters, PictureRef, Rate, Syntax};

use crate::Result;

/// The result of encoding one picture.
pub struct EncodedFrame {
    pub packet: Vec<u8>,
    /// What a decoder of the packet must be made for.
    pub parameters: Parameters,
}

/// Makes a new codec [`Encoder`] whenever the pictures' format or layout changes. Its first frame is a
/// key frame.
pub struct FrameEncoder {
    backend: Backend,
    syntax: Syntax,
    rate: Rate,
    /// `None` if every frame stands alone.
    keyframe_interval: Option<NonZeroU32>,
    /// The encoder of the last picture, with the layout that it was made for.
    current: Option<(Encoder, Layout)>,
}

impl FrameEncoder {
    /// Allocates nothing until the first picture.
    pub fn new(backend: &Backend, syntax: Syntax, rate: Rate) -> Self {
        Self { backend: backend.clone(), syntax, rate, keyframe_interval: None, current: None }
    }

    /// An encoder that predicts the frames between its key frames, and so must be given them in order.
    pub fn with_keyframes(backend: &Backend, rate: Rate, interval: NonZeroU32) -> Self {
        Self { keyframe_interval: Some(interval), ..Self::new(backend, Syntax::Ondine, rate) }
    }

    pub fn encode(&mut self, picture: &PictureRef) -> Result<EncodedFrame> {
        let (format, layout) = (*picture.format(), picture.layout());
        let reusable = self.current.take().filter(|(encoder, made_for)| {
            encoder.parameters().format == format && *made_for == layout
        });
        let mut encoder = match (reusable, self.keyframe_interval) {
            (Some((encoder, _)), _) => encoder,
            (None, Some(interval)) => {
                Encoder::with_keyframes(&self.backend, format, layout, self.rate, interval)?
            }
            (None, None) => {
                Encoder::with_syntax(&self.backend, self.syntax, format, layout, self.rate)?
            }
        };
        // An encoder that fails is not kept, since its GPU may have been lost.
        let packet = encoder.encode(picture)?.bytes().to_vec();
        let (encoder, _) = self.current.insert((encoder, layout));
        Ok(EncodedFrame { packet, parameters: *encoder.parameters() })
    }
}
