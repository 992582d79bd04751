//! Any bytes give a picture or a typed error, and the same one on every back end.

use ondine_codec::*;
use proptest::prelude::*;

use crate::support::*;

fn small_frame() -> Vec<u8> {
    encode(
        &Backend::Reference,
        &Content::Patches.picture(format(40, 30, 8, Sampling::Yuv420), Layout::Planar, 9),
        Rate::Budget(400),
    )
}

/// Shows `fragments` to each of `backends`, which must all give the reference's picture.
pub fn assert_decode_alike(
    backends: &[Backend],
    parameters: &Parameters,
    tag: u32,
    records: &[(u32, Vec<u8>)],
) {
    let show = |backend| {
        let mut decoder = Decoder::new(backend, parameters).unwrap();
        decoder.decode_fragments(tag, fragments(records)).unwrap();
        decoder.picture().unwrap().to_picture()
    };
    let expected = show(&Backend::Reference);
    for backend in backends {
        assert_same_bytes(show(backend).bytes(), expected.bytes(), &backend.to_string());
    }
}

/// A record of random bits for each of the first slots, as a tile and as a block. Only one of them is valid.
pub fn random_records(seed: u64) -> Vec<(u32, Vec<u8>)> {
    let record = |slot: usize, kind: u16| {
        let random = |index| hash(seed, kind.into(), slot, index);
        let bytes = [0, random(0) % 40, random(0) % 3000, 8191][(random(1) % 4) as usize] as u16;
        // Mostly ones make the longest trees; mostly zeros, the most rounds.
        let byte = |i| {
            [random(i), random(i) | random(i + 9000), random(i) & random(i + 9000), 255]
                [(random(2) % 4) as usize]
        };
        let body = (0..bytes.into()).map(|i| byte(i + 3) as u8);
        (slot as u32, (kind << 13 | bytes).to_le_bytes().into_iter().chain(body).collect())
    };
    let kinds = |slot| [2 + (hash(seed, 0, slot, 0) % 3) as u16, 5].map(|kind| record(slot, kind));
    (0..240).filter(|&slot| !hash(seed, 1, slot, 0).is_multiple_of(3)).flat_map(kinds).collect()
}

#[test]
fn random_payloads_decode_alike() {
    check(60, (any_format(), any::<u16>(), any::<u64>()), |(format, tag, seed)| {
        assert_decode_alike(
            &others(),
            &Parameters::new(format).unwrap(),
            tag.into(),
            &random_records(seed),
        );
    });
}

#[test]
fn a_pyrowave_tag_whose_high_half_is_not_zero_is_refused() {
    let parameters = Parameters::with_syntax(Syntax::PyroWave, format(64, 64, 8, Sampling::Yuv420));
    let mut decoder = Decoder::new(&CPU, &parameters.unwrap()).unwrap();
    for bit in 16..32 {
        let result = decoder.decode_fragments(1 << bit, []);
        assert!(matches!(result, Err(Error::Damaged(Damage::Field(Field::Tag, _)))));
    }
}

#[test]
fn flipped_bits_are_reported_and_can_still_be_salvaged() {
    let flips = prop::collection::vec((any::<prop::sample::Index>(), 1..=255u8), 1..6);
    check(60, (any_format(), any_rate(), flips), |(format, rate, flips)| {
        let whole = encode(
            &Backend::Reference,
            &Content::Patches.picture(format, Layout::Planar, 10),
            rate,
        );
        let mut frame = whole.clone();
        for (place, bits) in flips {
            frame[Parameters::BYTES + place.index(whole.len() - Parameters::BYTES)] ^= bits;
        }
        let pictures = backends().into_iter().map(|backend| {
            let mut decoder = Decoder::new(&backend, &Parameters::parse(&frame).unwrap()).unwrap();
            assert!(matches!(decoder.decode(&frame), Err(Error::Damaged(Damage::Checksum))));
            decoder.salvage(&frame).unwrap();
            decoder.picture().unwrap().to_picture()
        });
        assert!(pictures.collect::<Vec<_>>().windows(2).all(|pair| pair[0] == pair[1]));
    });
}

#[test]
fn a_cut_at_any_byte_is_an_error_and_leaves_what_came_before() {
    let frame = small_frame();
    let whole = decode(&Backend::Reference, &frame);
    for backend in backends() {
        let mut decoder = Decoder::new(&backend, &Parameters::parse(&frame).unwrap()).unwrap();
        for length in 0..frame.len() {
            assert!(matches!(decoder.decode(&frame[..length]), Err(Error::Damaged(_))));
            assert_eq!(decoder.salvage(&frame[..length]).is_ok(), length >= Parameters::BYTES + 2);
        }
        assert_eq!(decoder.picture().unwrap().to_picture(), whole);
    }
}

#[test]
fn recovery_names_the_damage_and_owes_nothing_to_earlier_frames() {
    let picture = scene(format(256, 128, 8, Sampling::Yuv420), 0);
    for syntax in Syntax::ALL {
        let (format, rate) = (*picture.format(), Rate::Budget(8000));
        let mut encoder = Encoder::with_syntax(&CPU, syntax, format, Layout::Planar, rate).unwrap();
        let parameters = *encoder.parameters();
        let whole = encoder.encode(&picture.view()).unwrap().bytes();
        let recover = |frames: &[&[u8]]| {
            let mut decoder = Decoder::new(&CPU, &parameters).unwrap();
            for frame in frames {
                let damage = decoder.recover(frame).unwrap();
                assert_eq!(damage, parameters.find_damage(frame).unwrap());
                assert_eq!(damage.is_none(), *frame == whole);
            }
            decoder.picture().unwrap().to_picture()
        };
        let mut bad_header = whole.to_vec();
        bad_header[0] ^= 1;
        for damaged in [&whole[..whole.len() / 2], &whole[..3], &bad_header] {
            assert_eq!(recover(&[whole, damaged]), recover(&[damaged]));
        }
        let quality = |frame| psnr(&picture, &recover(&[frame]), 0);
        assert!(quality(&whole[..whole.len() / 2]) > quality(&whole[..3]) + 6.0);
        if syntax == Syntax::Ondine {
            assert_eq!(recover(&[&bad_header]), recover(&[whole]));
        }
    }
}

#[test]
fn records_of_no_length_end_the_walk() {
    let parameters = Parameters::parse(&small_frame()).unwrap();
    for kind in 0..8u16 {
        let endless = (kind << 13).to_le_bytes().repeat(100_000);
        assert_decode_alike(
            &others(),
            &parameters,
            0,
            &[(0, endless.clone()), (u32::MAX, endless)],
        );
    }
}

#[test]
fn a_header_is_checked_before_anything_is_allocated() {
    let with = |at: usize, bytes: &[u8]| {
        let mut frame = small_frame();
        frame[at..at + bytes.len()].copy_from_slice(bytes);
        Parameters::parse(&frame).unwrap_err()
    };
    assert!(matches!(with(0, b"RIFF"), Error::Damaged(Damage::Signature)));
    assert!(matches!(with(4, &[3]), Error::Unsupported { version: 3, flags: 0 }));
    assert!(matches!(with(5, &[4]), Error::Unsupported { version: 1, flags: 4 }));
    assert!(matches!(with(6, &[0, 0]), Error::Size { width: 0, .. }));
    assert!(matches!(with(6, &[0, 64, 0, 64]), Error::Size { width: 16384, height: 16384 }));
    assert!(matches!(with(6, &[1, 64]), Error::Size { width: 16385, .. }));
    assert!(matches!(with(10, &[17]), Error::Depth(17)));
    assert!(matches!(with(10, &[14, 12]), Error::Damaged(Damage::Field(Field::Precision, 12))));
    assert!(matches!(with(12, &[5]), Error::Damaged(Damage::Field(Field::Sampling, 5))));
    assert!(matches!(with(50, &[255, 255]), Error::Damaged(Damage::Cut)));
}

#[test]
fn only_a_frame_whose_checksum_holds_is_taken_for_a_newer_one() {
    for at in 4..12 {
        let mut frame = small_frame();
        frame[at] ^= 0x80;
        assert!(matches!(verify(&frame), Err(Error::Damaged(Damage::Checksum))), "byte {at}");
    }
    let newer = b"ONDN\x03\0";
    let frame = [&newer[..], &crc32fast::hash(newer).to_le_bytes()].concat();
    assert!(matches!(verify(&frame), Err(Error::Unsupported { version: 3, flags: 0 })));
}

#[test]
fn extensions_are_skipped() {
    let frame = small_frame();
    let mut extended = [&frame[..50], &[3, 0, 9, 9, 9], &frame[52..frame.len() - 4]].concat();
    extended.extend(crc32fast::hash(&extended).to_le_bytes());
    assert_eq!(decode(&Backend::Reference, &extended), decode(&Backend::Reference, &frame));
}

#[test]
fn missing_tiles_come_from_the_last_frame_only_where_nothing_moved() {
    let format = format(512, 256, 8, Sampling::Grey);
    let mut encoder =
        Encoder::new(&Backend::Reference, format, Layout::Planar, Rate::Budget(30_000)).unwrap();
    let first = scene(format, 0);
    let first_frame = encode(&Backend::Reference, &first, Rate::Budget(24_000));
    for (second, still) in [(first.clone(), true), (scene(format, 40), false)] {
        let frame = encoder.encode(&second.view()).unwrap();
        let mut arrived = records(&frame);
        arrived.drain(arrived.len() * 3 / 5..arrived.len() * 4 / 5);
        for backend in backends() {
            let [soft, concealed] = [false, true].map(|has_history| {
                let mut decoder =
                    Decoder::new(&backend, &Parameters::new(format).unwrap()).unwrap();
                if has_history {
                    decoder.decode(&first_frame).unwrap();
                }
                decoder.decode_fragments(frame.tag(), fragments(&arrived)).unwrap();
                let psnr = psnr(&second, &decoder.picture().unwrap().to_picture(), 0);
                decoder.decode(frame.bytes()).unwrap();
                assert_eq!(
                    decoder.picture().unwrap().to_picture(),
                    decode(&backend, frame.bytes())
                );
                psnr
            });
            assert!(
                concealed > soft + if still { 3.0 } else { -0.2 },
                "{concealed} dB against {soft}"
            );
        }
    }
}

#[test]
fn any_weights_and_either_precision_decode_alike() {
    for (seed, precision) in [(1, 12), (2, 16)] {
        let mut header = Parameters::new(format(90, 70, 8, Sampling::Yuv420)).unwrap().to_bytes();
        header[11] = precision;
        (18..50).for_each(|at| header[at] = hash(seed, 0, at, 0) as u8 >> (at % 3));
        assert_decode_alike(
            &others(),
            &Parameters::parse(&header).unwrap(),
            0x2040,
            &random_records(seed),
        );
    }
}

#[test]
fn a_gap_in_a_predicted_file_is_noticed_whatever_its_length() {
    let format = format(16, 16, 8, Sampling::Grey);
    let picture = Content::Patches.picture(format, Layout::Planar, 1);
    let interval = 1000.try_into().unwrap();
    let mut encoder =
        Encoder::with_keyframes(&CPU, format, Layout::Planar, Rate::Quality(60), interval).unwrap();
    let frames: Vec<_> =
        (0..400).map(|_| encoder.encode(&picture.view()).unwrap().bytes().to_vec()).collect();
    let parameters = encoder.parameters();
    for gap in 0..390 {
        let (mut decoder, mut verifier) =
            (Decoder::new(&CPU, parameters).unwrap(), Verifier::default());
        for number in (0..4).chain(4 + gap..7 + gap) {
            let expected = (gap > 0 && number > 3).then_some(Damage::Reference);
            assert_eq!(decoder.recover(&frames[number]).unwrap(), expected, "a gap of {gap}");
            assert_eq!(verifier.check(parameters, &frames[number]).unwrap(), expected);
        }
    }
}
