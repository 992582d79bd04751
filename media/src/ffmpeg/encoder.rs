//! What the uses of FFmpeg's encoders share.

use ffmpeg_next::codec::encoder::encoder::Encoder;
use ffmpeg_next::error::EAGAIN;
use ffmpeg_next::{Codec, Packet, encoder};

use super::{lacks_memory, log};
use crate::{Error, Result};

/// The encoder of that `name`, which FFmpeg may have been built without.
pub fn find(name: &'static str) -> Result<Codec> {
    encoder::find_by_name(name).ok_or(Error::NoEncoder { name })
}

/// Runs `call`, which uses the encoder of that `name`, and explains its failure by what it logged.
pub fn call<T>(
    name: &'static str,
    call: impl FnOnce() -> Result<T, ffmpeg_next::Error>,
) -> Result<T> {
    let (result, logged) = log::capture(call);
    result.map_err(|error| match lacks_memory(error) {
        true => Error::OutOfMemory,
        false => Error::Encoder { name, cause: logged.explain(error) },
    })
}

/// The next packet, if one is ready.
pub fn receive(encoder: &mut Encoder) -> Result<Option<Packet>, ffmpeg_next::Error> {
    let mut packet = Packet::empty();
    match encoder.receive_packet(&mut packet) {
        Ok(()) => Ok(Some(packet)),
        Err(ffmpeg_next::Error::Eof | ffmpeg_next::Error::Other { errno: EAGAIN }) => Ok(None),
        Err(error) => Err(error),
    }
}

#[test]
fn a_missing_encoder_is_named() {
    let message = find("libx267").err().unwrap().to_string();
    assert_eq!(message, "this FFmpeg was built without the encoder libx267");
}
