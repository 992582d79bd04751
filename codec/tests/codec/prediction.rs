//! Files with predicted frames: every back end agrees, and damage ends at the next key frame.

use ondine_codec::*;
use proptest::prelude::*;

use crate::clips::*;
use crate::support::*;

fn encode_clip(
    backend: &Backend,
    clip: &Clip,
    rate: Rate,
    interval: u32,
    frames: usize,
) -> Vec<Vec<u8>> {
    let pictures: Vec<_> = (0..frames).map(|number| clip.frame(number)).collect();
    encode_pictures(backend, &pictures, rate, interval)
}

fn encode_pictures(
    backend: &Backend,
    pictures: &[Picture],
    rate: Rate,
    interval: u32,
) -> Vec<Vec<u8>> {
    let (format, layout) = (*pictures[0].format(), pictures[0].layout());
    let interval = interval.try_into().unwrap();
    let mut encoder = Encoder::with_keyframes(backend, format, layout, rate, interval).unwrap();
    pictures
        .iter()
        .map(|picture| encoder.encode(&picture.view()).unwrap().bytes().to_vec())
        .collect()
}

fn decode_clip(backend: &Backend, frames: &[Vec<u8>]) -> Vec<Picture> {
    let mut decoder = Decoder::new(backend, &Parameters::parse(&frames[0]).unwrap()).unwrap();
    let decode = |frame: &Vec<u8>| {
        decoder.decode(frame).unwrap();
        decoder.picture().unwrap().to_picture()
    };
    frames.iter().map(decode).collect()
}

/// Codes a clip on `expected`, and on `backends`, which must give its bytes and pixels.
pub fn assert_clips_alike(
    expected: &Backend,
    backends: &[Backend],
    clip: &Clip,
    rate: Rate,
    frames: usize,
) {
    let pictures: Vec<_> = (0..frames).map(|number| clip.frame(number)).collect();
    assert_pictures_alike(expected, backends, &pictures, rate, 5);
}

/// The same for any pictures, with a key frame at this interval.
pub fn assert_pictures_alike(
    expected: &Backend,
    backends: &[Backend],
    pictures: &[Picture],
    rate: Rate,
    interval: u32,
) {
    let (coded, format) =
        (encode_pictures(expected, pictures, rate, interval), pictures[0].format());
    let decoded = decode_clip(expected, &coded);
    for backend in backends {
        for (number, picture) in decode_clip(backend, &coded).iter().enumerate() {
            let context = format!("{backend}, decoding frame {number} of {format:?}, {rate:?}");
            assert_same_bytes(picture.bytes(), decoded[number].bytes(), &context);
        }
        for (number, frame) in encode_pictures(backend, pictures, rate, interval).iter().enumerate()
        {
            assert_same_bytes(
                frame,
                &coded[number],
                &format!("{backend}, frame {number} of {format:?}, {rate:?}"),
            );
        }
    }
    if let Rate::Budget(budget) = rate {
        assert!(coded.iter().all(|frame| frame.len() <= budget));
    }
}

fn any_predicted_rate() -> impl Strategy<Value = Rate> {
    any_rate().prop_map(
        |rate| if let Rate::Budget(bytes) = rate { Rate::Budget(bytes + 4) } else { rate },
    )
}

#[test]
fn the_cpu_gives_the_references_bytes_and_pixels() {
    check(40, (any_clip(), any_predicted_rate()), |(clip, rate)| {
        assert_clips_alike(&Backend::Reference, std::slice::from_ref(&CPU), &clip, rate, 7)
    });
}

#[test]
fn the_gpu_gives_the_references_bytes_and_pixels() {
    check(30, (any_clip(), any_predicted_rate()), |(clip, rate)| {
        assert_clips_alike(&Backend::Reference, std::slice::from_ref(&GPU), &clip, rate, 7)
    });
}

#[test]
fn back_ends_agree_over_several_motion_tiles() {
    for (sampling, rate) in
        [(Sampling::Yuv420, Rate::Budget(9000)), (Sampling::Rgb, Rate::Quality(50))]
    {
        let clip = Clip::planar(format(601, 535, 8, sampling), 6);
        assert_clips_alike(&Backend::Reference, &others(), &clip, rate, 3);
    }
}

#[test]
fn lossless_frames_are_exact() {
    check(12, (any_format(), any::<u64>()), |(format, seed)| {
        let clip = Clip::planar(format, seed);
        let decoded = decode_clip(&CPU, &encode_clip(&CPU, &clip, Rate::Lossless, 100, 8));
        assert!(decoded.iter().enumerate().all(|(number, picture)| *picture == clip.frame(number)));
    });
}

#[test]
fn prediction_takes_far_fewer_bytes_for_about_the_same_picture() {
    for (sampling, depth) in
        [(Sampling::Yuv420, 8), (Sampling::Yuv422, 10), (Sampling::Rgb, 8), (Sampling::Grey, 16)]
    {
        let clip = Clip::planar(format(320, 200, depth, sampling), 3);
        let [(alone_bytes, alone_psnr), (bytes, psnr)] = [1, 100].map(|interval| {
            let coded = encode_clip(&CPU, &clip, Rate::Quality(50), interval, 10);
            let decoded = decode_clip(&CPU, &coded);
            let total: f64 =
                (0..10).map(|number| psnr(&clip.frame(number), &decoded[number], 0)).sum();
            (coded.concat().len(), total / 10.0)
        });
        assert!(2 * bytes < alone_bytes, "{sampling}: {bytes} bytes against {alone_bytes}");
        assert!(
            (-1.0..4.0).contains(&(psnr - alone_psnr)),
            "{sampling}: {psnr} dB against {alone_psnr}"
        );
    }
}

#[test]
fn the_highest_rates_give_pictures_as_good_as_independent_frames() {
    for (depth, rate) in [
        (8, Rate::Quality(75)),
        (10, Rate::Quality(85)),
        (8, Rate::Budget(45_000)),
        (10, Rate::Budget(60_000)),
    ] {
        let clip = Clip::planar(format(320, 200, depth, Sampling::Yuv420), 3);
        let [alone, predicted] = [1, 100]
            .map(|interval| decode_clip(&CPU, &encode_clip(&CPU, &clip, rate, interval, 6)));
        for number in 0..6 {
            let [alone, predicted] =
                [&alone, &predicted].map(|it| psnr(&clip.frame(number), &it[number], 0));
            assert!(predicted >= alone - 0.3, "{rate:?}, {number}: {predicted} dB against {alone}");
        }
    }
}

#[test]
fn text_under_a_budget_is_lossless_where_that_fits() {
    let format = format(200, 130, 8, Sampling::Yuv444);
    let page = |number: usize| {
        Picture::from_fn(format, Layout::Planar, |plane, x, y| text(plane, x, y + 6 * number))
            .unwrap()
    };
    for backend in backends() {
        let (rate, interval) = (Rate::Budget(15_000), 100.try_into().unwrap());
        let mut encoder =
            Encoder::with_keyframes(&backend, format, Layout::Planar, rate, interval).unwrap();
        let encode = |number| encoder.encode(&page(number).view()).unwrap().bytes().to_vec();
        let decoded = decode_clip(&CPU, &(0..3).map(encode).collect::<Vec<_>>());
        assert!(decoded.into_iter().eq((0..3).map(page)), "{backend}");
    }
}

/// A sample of a page of text.
fn text(plane: usize, x: usize, y: usize) -> u16 {
    match plane {
        0 if y % 14 < 9 && x % 7 < 5 && hash(1, 0, x / 2, y / 3).is_multiple_of(2) => 20,
        0 => 230,
        _ => 128,
    }
}

#[test]
fn text_at_a_constant_quality_is_lossless_until_something_costly_appears() {
    let format = format(200, 130, 8, Sampling::Yuv444);
    let photograph = Clip::planar(format, 1).frame(0);
    let page = |number: usize| {
        Picture::from_fn(format, Layout::Planar, |plane, x, y| match number {
            4 => photograph.view().sample(plane, x, y),
            _ => text(plane, x, y + 6 * number),
        })
        .unwrap()
    };
    let coded = backends().into_iter().map(|backend| {
        let interval = 6.try_into().unwrap();
        let mut encoder =
            Encoder::with_keyframes(&backend, format, Layout::Planar, Rate::Quality(48), interval)
                .unwrap();
        (0..8)
            .map(|number| encoder.encode(&page(number).view()).unwrap().bytes().to_vec())
            .collect()
    });
    let coded: Vec<Vec<_>> = coded.collect();
    assert!(coded.iter().all(|frames| *frames == coded[0]));
    let is_exact = decode_clip(&CPU, &coded[0])
        .into_iter()
        .enumerate()
        .map(|(at, picture)| picture == page(at));
    assert_eq!(is_exact.collect::<Vec<_>>(), [true, true, true, true, false, false, true, true]);
    assert!(coded[0][0].len() < encode(&CPU, &page(0), Rate::Quality(48)).len());
}

#[test]
fn video_after_a_lossless_title_does_not_stay_lossless() {
    let format = format(200, 130, 8, Sampling::Grey);
    // Lossless, such noise takes between 5/4 and three times the bytes of this quality.
    let pictures = (0..7).map(|number| {
        Picture::from_fn(format, Layout::Planar, |plane, x, y| match number {
            0 => text(plane, x, y),
            _ => 96 + (hash(number, 0, x, y) % 64) as u16,
        })
        .unwrap()
    });
    let pictures: Vec<_> = pictures.collect();
    let (rate, interval) = (Rate::Quality(60), 100.try_into().unwrap());
    for backend in backends() {
        let mut encoder =
            Encoder::with_keyframes(&backend, format, Layout::Planar, rate, interval).unwrap();
        let encode = |picture: &Picture| encoder.encode(&picture.view()).unwrap().bytes().to_vec();
        let decoded = decode_clip(&CPU, &pictures.iter().map(encode).collect::<Vec<_>>());
        let is_exact: Vec<_> = decoded.iter().zip(&pictures).map(|(a, b)| a == b).collect();
        assert_eq!(is_exact, [true, true, true, false, false, false, false], "{backend}");
    }
}

#[test]
fn key_frames_come_at_the_interval_and_on_request_and_decoding_can_start_at_each() {
    let clip = Clip::planar(format(100, 70, 8, Sampling::Yuv420), 1);
    let interval = 4.try_into().unwrap();
    let mut encoder =
        Encoder::with_keyframes(&CPU, clip.format, clip.layout, Rate::Quality(40), interval)
            .unwrap();
    let mut frames = Vec::new();
    for number in 0..12 {
        if number == 6 {
            encoder.request_keyframe();
        }
        let frame = encoder.encode(&clip.frame(number).view()).unwrap();
        assert_eq!(
            [frame.is_key(), is_key_frame(frame.bytes())],
            [[0, 4, 6, 10].contains(&number); 2]
        );
        frames.push(frame.bytes().to_vec());
    }
    assert_eq!(decode_clip(&CPU, &frames[6..]), decode_clip(&CPU, &frames)[6..]);
    assert_eq!(
        encode_clip(&CPU, &clip, Rate::Lossless, 1, 1)[0],
        encode(&CPU, &clip.frame(0), Rate::Lossless)
    );
}

#[test]
fn damage_is_reported_up_to_the_next_key_frame_and_reaches_no_further() {
    let clip = Clip::planar(format(160, 100, 8, Sampling::Yuv420), 3);
    let frames = encode_clip(&CPU, &clip, Rate::Quality(50), 6, 9);
    let (parameters, clean) = (Parameters::parse(&frames[0]).unwrap(), decode_clip(&CPU, &frames));
    for is_dropped in [false, true] {
        let mut decoder = Decoder::new(&CPU, &parameters).unwrap();
        for (number, frame) in
            frames.iter().enumerate().filter(|&(number, _)| !is_dropped || number != 2)
        {
            let damage =
                decoder.recover(&frame[..frame.len() - if number == 2 { 30 } else { 0 }]).unwrap();
            let expected = match number {
                2 => Some(Damage::Checksum),
                3..6 => Some(Damage::Reference),
                _ => None,
            };
            assert_eq!(damage, expected, "frame {number}");
            let picture = decoder.picture().unwrap().to_picture();
            assert_eq!(picture == clean[number], expected.is_none(), "frame {number}");
            assert!(is_dropped || psnr(&picture, &clean[number], 0) > 30.0);
        }
    }
    let mut decoder = Decoder::new(&CPU, &parameters).unwrap();
    assert!(matches!(decoder.decode(&frames[1]), Err(Error::Damaged(Damage::Reference))));
}

#[test]
fn a_joined_piece_that_lacks_its_key_frame_is_not_predicted_from_an_earlier_piece() {
    let piece = |seed, interval, frames| {
        let clip = Clip::planar(format(160, 100, 8, Sampling::Yuv420), seed);
        encode_clip(&CPU, &clip, Rate::Quality(50), interval, frames)
    };
    let (earlier, independent, later) = (piece(1, 9, 1), piece(2, 1, 1), piece(3, 9, 2));
    let mut decoder = Decoder::new(&CPU, &Parameters::parse(&earlier[0]).unwrap()).unwrap();
    let damage = [&earlier[0], &independent[0], &later[1]].map(|it| decoder.recover(it).unwrap());
    assert_eq!(damage, [None, None, Some(Damage::Reference)]);
}

#[test]
fn blocks_that_damage_made_hidden_do_not_show_after_the_next_key_frame() {
    let clip = Clip::planar(format(20, 20, 8, Sampling::Grey), 1);
    let key = encode_clip(&CPU, &clip, Rate::Lossless, 9, 1).remove(0);
    // The tag is followed by one run of tiles, and then by the only block.
    const HEAD: usize = Parameters::BYTES + 4 + 2;
    let mut hidden = key.clone();
    hidden[HEAD + 1] = hidden[HEAD + 1] & 31 | 6 << 5;
    let last_tile = u16::from_le_bytes([key[HEAD - 2], key[HEAD - 1]]);
    let held = [&key[..HEAD], &(1 << 13 | (last_tile + 1)).to_le_bytes()].concat();
    let last_picture = |frames: &[&[u8]]| {
        let mut decoder = Decoder::new(&CPU, &Parameters::parse(&key).unwrap()).unwrap();
        frames.iter().for_each(|frame| assert!(decoder.recover(frame).unwrap().is_some()));
        decoder.picture().unwrap().to_picture()
    };
    assert_eq!(last_picture(&[&hidden, &held]), last_picture(&[&held]));
}

#[test]
fn a_decoder_follows_its_format_into_prediction_and_out_again() {
    let clip = Clip::planar(format(100, 70, 8, Sampling::Yuv420), 1);
    let [alone, predicted] =
        [1, 9].map(|interval| encode_clip(&CPU, &clip, Rate::Quality(40), interval, 3));
    let expected =
        [decode_clip(&CPU, &alone), decode_clip(&CPU, &predicted), decode_clip(&CPU, &alone)];
    assert_eq!(decode_clip(&CPU, &[&alone[..], &predicted, &alone].concat()), expected.concat());

    let mut encoder = Encoder::for_stream(&CPU, clip.format, clip.layout, 3000).unwrap();
    let frame = encoder.encode(&clip.frame(0).view()).unwrap();
    let mut decoder = Decoder::new(&CPU, &Parameters::new(clip.format).unwrap()).unwrap();
    decoder.decode_fragments(frame.tag(), fragments(&records(&frame))).unwrap();
    assert_eq!(decoder.picture().unwrap().to_picture(), decode(&CPU, frame.bytes()));
}

/// Any bits are valid payloads, so this reaches vectors, modes and codings that no encoder writes.
#[test]
fn any_motion_references_and_payloads_give_the_same_picture_on_every_back_end() {
    check(40, (any_format(), any_predicted_rate(), any::<u64>()), |(format, rate, seed)| {
        let clip = Clip::planar(format, seed);
        let interval = 100.try_into().unwrap();
        let mut encoder =
            Encoder::with_keyframes(&CPU, format, Layout::Planar, rate, interval).unwrap();
        let mut decoders: Vec<_> = backends()
            .iter()
            .map(|backend| Decoder::new(backend, encoder.parameters()).unwrap())
            .collect();
        for number in 0..5 {
            let random = |index: usize| hash(seed, 5, number, index);
            let frame = encoder.encode(&clip.frame(number).view()).unwrap();
            let mut records = records(&frame);
            let mut tag = frame.tag();
            if number > 0 {
                // A motion tile of noise, whose first tree's length decides how far its vectors reach.
                let noise = (0..200).map(|index| random(100 + index) as u8);
                records.insert(
                    0,
                    (0, (5 << 13 | 200u16).to_le_bytes().into_iter().chain(noise).collect()),
                );
                tag ^= if random(0) % 4 == 0 { 1 << (random(1) % 32) } else { 0 };
            }
            for (index, (_, bytes)) in records.iter_mut().enumerate().skip(1) {
                if random(1000 + index) % 3 == 0 {
                    let place = random(2000 + index) as usize % bytes.len();
                    bytes[place] ^= 1 << (random(3000 + index) % 8);
                }
            }
            let mut pictures = decoders.iter_mut().map(|decoder| {
                decoder.decode_fragments(tag, fragments(&records)).unwrap();
                decoder.picture().unwrap().to_picture()
            });
            let expected = pictures.next().unwrap();
            for (index, picture) in pictures.enumerate() {
                assert_same_bytes(
                    picture.bytes(),
                    expected.bytes(),
                    &format!("back end {index}, frame {number}"),
                );
            }
        }
    });
}
