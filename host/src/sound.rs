//! Where sound comes from.

use std::time::Duration;

use crate::Error;

/// A stream of sound at [`ondine_stream::sound::RATE`].
pub trait SoundSource {
    /// The interleaved samples since the last call, after waiting up to `timeout` for some.
    fn read(&mut self, timeout: Duration) -> Result<Vec<f32>, Error>;
}
