//! Frames of any bytes, each after its size as in `codec/tests/conformance`, which makes good seeds.
//! The reference and the CPU back end must make the same of them.
#![no_main]

use ondine_codec::{Decoder, Fragment, Parameters, verify};
use ondine_fuzz::{backends, frames};

/// Larger pictures would only make each run slower.
const MOST_PIXELS: u32 = 200 * 100;
/// Enough for a slot to be sent, lost and then called unchanged.
const MOST_FRAMES: usize = 3;

/// The frame with a right checksum, without which no changed frame would get past that check.
fn sealed(frame: &[u8]) -> Vec<u8> {
    let body = &frame[..frame.len().saturating_sub(4)];
    [body, &crc32fast::hash(body).to_le_bytes()[..frame.len() - body.len()]].concat()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(parameters) = Parameters::parse(input.get(4..).unwrap_or_default()) else { return };
    let (width, height) = (parameters.format.width, parameters.format.height);
    if width.max(100) * height.max(100) > MOST_PIXELS {
        return;
    }
    let mut decoders: Vec<_> =
        backends(input).iter().map(|backend| Decoder::new(backend, &parameters).unwrap()).collect();
    for unsealed in frames(input).take(MOST_FRAMES) {
        let frame = &sealed(unsealed);
        assert!(verify(unsealed).is_err() || unsealed == frame);
        let pictures = decoders.iter_mut().map(|decoder| {
            if decoder.decode(frame).is_ok() {
                assert!(verify(frame).is_ok());
            } else if decoder.salvage(frame).is_err() {
                // What is no frame at all is taken as fragments, each after the number of its first tile.
                let pieces = frame
                    .chunks(300)
                    .map(|piece| Fragment { first_tile: piece[0].into(), bytes: &piece[1..] });
                decoder.decode_fragments(0x5060, pieces).unwrap();
            }
            decoder.picture().unwrap().to_picture()
        });
        let pictures: Vec<_> = pictures.collect();
        assert_eq!(pictures.first(), pictures.last());
    }
});
