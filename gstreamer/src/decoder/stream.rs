//! A decoder that follows changes of format, and gives the pictures that `ondine decode` gives,
//! damaged ones included.

use ondine_codec::{Backend, Damage, Decoder, Error, Parameters, PictureRef};

/// What became of a frame.
pub enum Decoded {
    /// Its picture is the one that the encoder meant.
    Whole,
    /// Its picture is what could be saved.
    Damaged(Damage),
    /// It is sound, but comes before the first key frame. It has no picture.
    BeforeKeyFrame,
    /// It is damaged, and nothing has yet said what size its picture would have.
    Unreadable(Error),
}

pub struct StreamDecoder {
    backend: Backend,
    decoder: Option<Decoder>,
    /// Those of the last intact frame, or before that the container's.
    parameters: Option<Parameters>,
    awaits_key_frame: bool,
}

impl StreamDecoder {
    pub fn new(backend: Backend) -> Self {
        Self { backend, decoder: None, parameters: None, awaits_key_frame: true }
    }

    /// Takes the parameters that the container states, in case the first frames are damaged.
    pub fn expect(&mut self, parameters: Option<Parameters>) {
        self.parameters = parameters.or(self.parameters);
    }

    /// Whether `frame` belongs to a stream without prediction, so that no other frame needs it.
    pub fn may_skip(&self, frame: &[u8]) -> bool {
        Parameters::parse(frame).is_ok_and(|it| !it.is_predicted() && Some(it) == self.parameters)
    }

    /// Says that the next frame does not follow the last one, as after a seek.
    pub fn restart(&mut self) {
        self.awaits_key_frame = true;
    }

    /// Fails only if the back end does, or if the frame needs a newer decoder.
    pub fn decode(&mut self, frame: &[u8]) -> Result<Decoded, Error> {
        // A header that differs from the last one may be damaged, so it is believed only if the frame's
        // checksum matches.
        let parameters = match self.parameters {
            Some(usual) if Parameters::parse(frame).is_ok_and(|it| it == usual) => usual,
            usual => match (ondine_codec::verify(frame), usual) {
                (Err(newer @ Error::Unsupported { .. }), _) => return Err(newer),
                (Ok(parameters), _) | (Err(_), Some(parameters)) => parameters,
                (Err(error), None) => return Ok(Decoded::Unreadable(error)),
            },
        };
        self.parameters = Some(parameters);
        if self.awaits_key_frame {
            if !parameters.is_key_frame(frame) {
                if ondine_codec::verify(frame).is_ok() {
                    return Ok(Decoded::BeforeKeyFrame);
                }
                // This may be a key frame whose header is damaged. Nothing from before the seek may show in it.
                self.decoder = None;
            }
            self.awaits_key_frame = false;
        }
        let reusable = self.decoder.take().filter(|decoder| *decoder.parameters() == parameters);
        let decoder = reusable.map_or_else(|| Decoder::new(&self.backend, &parameters), Ok)?;
        let damage = self.decoder.insert(decoder).recover(frame)?;
        Ok(damage.map_or(Decoded::Whole, Decoded::Damaged))
    }

    /// The last picture, unless it has been lost with the GPU.
    pub fn picture(&mut self) -> Result<Option<PictureRef<'_>>, Error> {
        self.decoder.as_mut().map(Decoder::picture).transpose()
    }

    /// Frees the decoder with all its pictures, and returns the back end that it was made on.
    pub fn release_backend(&mut self) -> &Backend {
        (self.decoder, self.awaits_key_frame) = (None, true);
        &self.backend
    }
}
