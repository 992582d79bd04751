//! Frames of any bytes, each after its size as in `codec/tests/conformance`, which makes good seeds.
//! The reference and the CPU back end must make the same of them.
#![no_main]

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use ondine_codec::{Backend, BackendChoice, Decoder, Fragment, Parameters, verify};

/// Larger pictures would only make each run slower.
const MOST_PIXELS: u32 = 200 * 100;

static BACKENDS: LazyLock<[Backend; 2]> = LazyLock::new(|| {
    [BackendChoice::Cpu, BackendChoice::Reference]
        .map(|choice| Backend::open(choice, None, NonZeroUsize::new(1)).unwrap())
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(parameters) = Parameters::parse(input.get(4..).unwrap_or_default()) else { return };
    let (width, height) = (parameters.format.width, parameters.format.height);
    if width.max(100) * height.max(100) > MOST_PIXELS {
        return;
    }
    // The reference is so much slower that only some inputs go through it too.
    let backends = &BACKENDS[..1 + usize::from(input.len().is_multiple_of(32))];
    let mut decoders: Vec<_> =
        backends.iter().map(|backend| Decoder::new(backend, &parameters).unwrap()).collect();
    let mut rest = input;
    for _ in 0..3 {
        let Some((&size, after)) = rest.split_first_chunk() else { break };
        let frame;
        (frame, rest) = after.split_at(after.len().min(u32::from_le_bytes(size) as usize));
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
