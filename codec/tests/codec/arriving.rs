//! Frames that a decoder works on while they arrive, and passes that wait for their picture's reader.

use ondine_codec::*;
use proptest::prelude::*;

use crate::clips::Clip;
use crate::support::*;

fn prepare(decoder: &mut Decoder, bytes: &[u8], piece_bytes: usize) {
    for (index, piece) in bytes.chunks(piece_bytes).enumerate() {
        decoder.prepare(index * piece_bytes, piece);
    }
}

/// The stream moves and then stands still. Some frames are damaged, some have a gap, and some start to
/// arrive and are then passed over.
fn assert_nothing_changes(backend: &Backend, format: Format, seed: u64) {
    let mut encoder = Encoder::for_stream(&CPU, format, Layout::Planar, 12_000).unwrap();
    let mut plain = Decoder::new(&CPU, encoder.parameters()).unwrap();
    let mut eager = Decoder::new(backend, encoder.parameters()).unwrap();
    eager.defer_passes();
    let clip = Clip::planar(format, seed);
    for number in 0..24 {
        let random = |index, limit: usize| hash(seed, 2, number, index) as usize % limit;
        let coded = encoder.encode(&clip.frame(number.min(8)).view()).unwrap();
        let (mut frame, tag) = (coded.bytes().to_vec(), coded.tag());
        let boundaries: Vec<_> = coded.boundaries().collect();
        let (length, fate) = (frame.len(), random(0, 8));
        if fate == 0 {
            frame[Parameters::BYTES + random(1, length - Parameters::BYTES)] ^= 0x10;
        }
        prepare(&mut eager, &frame[..random(2, 2 * length).min(length)], 1 + random(3, 700));
        let [expected, found] = [&mut plain, &mut eager].map(|decoder| match fate {
            1 => None,
            2 => {
                let at = boundaries[random(4, boundaries.len())];
                let fragment =
                    Fragment { first_tile: at.tile, bytes: &frame[at.offset as usize..] };
                decoder.decode_fragments(tag, [fragment]).unwrap();
                None
            }
            _ => {
                let result = decoder.decode(&frame).map_err(|error| error.to_string());
                Some(result.inspect_err(|_| decoder.salvage(&frame).unwrap()))
            }
        });
        let context = format!("{backend}, frame {number}, seed {seed}, {format:?}");
        assert_eq!(found, expected, "{context}");
        if found == Some(Ok(())) {
            encoder.confirm(number as u64);
        }
        // A picture that nobody reads must still be made, since later ones are predicted from it.
        if random(5, 3) > 0 {
            let [expected, found] =
                [&mut plain, &mut eager].map(|decoder| decoder.picture().unwrap().to_picture());
            assert_same_bytes(found.bytes(), expected.bytes(), &context);
        }
    }
}

#[test]
fn preparing_and_deferring_change_no_picture_and_no_result() {
    check(12, (any_format(), any::<u64>()), |(format, seed)| {
        others().iter().for_each(|backend| assert_nothing_changes(backend, format, seed));
    });
}

#[test]
fn what_was_prepared_is_not_read_again() {
    let format = format(200, 120, 8, Sampling::Yuv420);
    let mut encoder = Encoder::for_stream(&CPU, format, Layout::Planar, 12_000).unwrap();
    let frame = encoder.encode(&scene(format, 0).view()).unwrap().bytes().to_vec();
    let mut erased = frame.clone();
    erased[Parameters::BYTES..frame.len() / 2].fill(0);
    for backend in others() {
        let [mut plain, mut eager] =
            [(); 2].map(|()| Decoder::new(&backend, encoder.parameters()).unwrap());
        assert!(plain.decode(&erased).is_err());
        plain.decode(&frame).unwrap();
        prepare(&mut eager, &frame[..frame.len() - 100], 1000);
        eager.decode(&erased).unwrap();
        assert!(eager.picture().unwrap().to_picture() == plain.picture().unwrap().to_picture());
    }
}
