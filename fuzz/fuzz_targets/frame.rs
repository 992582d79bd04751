//! Sequences of frames of any bytes and either version, each after its size as in
//! `codec/tests/conformance`, which makes good seeds. The reference and the CPU back end must make the
//! same pictures and the same errors of them.
#![no_main]

use ondine_codec::{Decoder, Error, Fragment, Parameters, Verifier, verify};
use ondine_fuzz::{backends, frames};

/// Larger pictures would only make each run slower.
const MOST_PIXELS: u32 = 200 * 100;
/// Enough to fill all four places for references, and then to replace one and predict from it.
const MOST_FRAMES: usize = 8;
const FRAGMENT_BYTES: usize = 300;

/// The frame with a right checksum, without which no changed frame would get past that check.
fn sealed(frame: &[u8]) -> Vec<u8> {
    let body = &frame[..frame.len().saturating_sub(4)];
    [body, &crc32fast::hash(body).to_le_bytes()[..frame.len() - body.len()]].concat()
}

/// Gives the decoder a frame in the way that the low two bits of `route` choose.
fn feed(decoder: &mut Decoder, frame: &[u8], route: u8) -> Result<(), Error> {
    let (tag, records) = frame
        .get(Parameters::BYTES..)
        .and_then(<[u8]>::split_first_chunk)
        .unwrap_or((&[0; 4], &[]));
    match route % 4 {
        // Up to seven eighths of it come ahead.
        0 => {
            decoder.prepare(0, &frame[..frame.len() * usize::from(route >> 2 & 7) / 8]);
            decoder.decode(frame).inspect(|()| assert!(verify(frame).is_ok()))
        }
        1 => decoder.salvage(frame),
        // One fragment that starts with the motion, or else just after it.
        2 => {
            let fragment = Fragment { first_tile: (route >> 2 & 1).into(), bytes: records };
            decoder.decode_fragments(u32::from_le_bytes(*tag), [fragment])
        }
        // Several fragments, each after the number of its first tile. Half of the tags suit version 1.
        _ => {
            let pieces = records
                .chunks(FRAGMENT_BYTES)
                .map(|piece| Fragment { first_tile: piece[0].into(), bytes: &piece[1..] });
            decoder.decode_fragments(u32::from_le_bytes(*tag) >> (16 * (route >> 2 & 1)), pieces)
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(parameters) = Parameters::parse(input.get(4..).unwrap_or_default()) else { return };
    let (width, height) = (parameters.format.width, parameters.format.height);
    if width.max(100) * height.max(100) > MOST_PIXELS {
        return;
    }
    let mut decoders: Vec<_> =
        backends(input).iter().map(|backend| Decoder::new(backend, &parameters).unwrap()).collect();
    // It knows what a decoder holds only while that is given a file of one version.
    let mut verifier = Some(Verifier::default());
    for unsealed in frames(input).take(MOST_FRAMES) {
        let sealed = &sealed(unsealed);
        assert!(verify(unsealed).is_err() || unsealed == sealed);
        // Sealing replaces the last byte, so that is free to choose what happens to the frame. Its top bit
        // chooses between a file and a stream, and the next two leave a quarter of the checksums as they are.
        let route = unsealed.last().copied().unwrap_or(0);
        let (is_file, frame) =
            (route & 0x80 == 0, if route & 0x60 == 0x60 { unsealed } else { sealed });
        let results = decoders.iter_mut().map(|decoder| {
            let result = match is_file {
                true => decoder.recover(frame),
                false => feed(decoder, frame, route).map(|()| None),
            };
            (result.map_err(|error| error.to_string()), decoder.picture().unwrap().to_picture())
        });
        let results: Vec<_> = results.collect();
        assert_eq!(results.first(), results.last());

        verifier.take_if(|_| {
            !is_file || *decoders[0].parameters() != parameters || results[0].0.is_err()
        });
        if let Some(verifier) = &mut verifier {
            assert_eq!(Ok(verifier.check(&parameters, frame).unwrap()), results[0].0);
        }
    }
});
