//! An encoder for video whose format may change from one picture to the next.

use ondine_codec::{Backend, Encoder, Layout, Parameters, PictureRef, Rate, Syntax};

use crate::Result;

/// The result of encoding one picture.
pub struct EncodedFrame {
    pub packet: Vec<u8>,
    /// What a decoder of the packet must be made for.
    pub parameters: Parameters,
}

/// Makes a new codec [`Encoder`] whenever the pictures' format or layout changes.
pub struct FrameEncoder {
    backend: Backend,
    syntax: Syntax,
    rate: Rate,
    /// The encoder of the last picture, with the layout that it was made for.
    current: Option<(Encoder, Layout)>,
}

impl FrameEncoder {
    /// Allocates nothing until the first picture.
    pub fn new(backend: &Backend, syntax: Syntax, rate: Rate) -> Self {
        Self { backend: backend.clone(), syntax, rate, current: None }
    }

    pub fn encode(&mut self, picture: &PictureRef) -> Result<EncodedFrame> {
        let (format, layout) = (*picture.format(), picture.layout());
        let reusable = self.current.take().filter(|(encoder, made_for)| {
            encoder.parameters().format == format && *made_for == layout
        });
        let encoder = match reusable {
            Some((encoder, _)) => encoder,
            None => Encoder::with_syntax(&self.backend, self.syntax, format, layout, self.rate)?,
        };
        let (encoder, _) = self.current.insert((encoder, layout));
        let packet = encoder.encode(picture)?.bytes().to_vec();
        Ok(EncodedFrame { packet, parameters: *encoder.parameters() })
    }
}
