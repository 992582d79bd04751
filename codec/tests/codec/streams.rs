//! Streams: still areas are sent once, become exact, and never depend on what was not confirmed.

use std::collections::VecDeque;

use ondine_codec::*;
use proptest::prelude::*;

use crate::clips::Clip;
use crate::support::*;

/// Repaints a rectangle of a planar picture.
fn repaint(picture: &Picture, [left, top, width, height]: [usize; 4], seed: u64) -> Picture {
    let format = *picture.format();
    let paint = Content::Patches.picture(format, Layout::Planar, seed);
    let inside =
        |x: usize, y: usize| (left..left + width).contains(&x) && (top..top + height).contains(&y);
    let (old, new) = (picture.view(), paint.view());
    Picture::from_fn(format, Layout::Planar, |p, x, y| {
        if inside(x, y) { new } else { old }.sample(p, x, y)
    })
    .unwrap()
}

/// The next picture of a screen that is mostly still, and changes a little or a lot now and then.
fn evolve(picture: &Picture, seed: u64) -> Picture {
    let random = |index, limit: usize| hash(seed, 0, index, 0) as usize % limit;
    let height = picture.format().height as usize;
    match random(0, 8) {
        0 => repaint(picture, [0, 0, 1000, 1000], seed),
        1 => repaint(picture, [random(1, 100), random(2, 60), 70, 50], seed),
        2 | 3 => repaint(picture, [random(1, 100), random(2, height), 4, 6], seed),
        _ => picture.clone(),
    }
}

fn encoder(backend: &Backend, format: Format, budget: usize) -> Encoder {
    Encoder::for_stream(backend, format, Layout::Planar, budget).unwrap()
}

/// Drives the reference and `backends` through the same changes, budgets and confirmations. The picture
/// is a screen that is mostly still, but for a stretch of motion. Every fourth seed has no search.
pub fn assert_streams_alike(backends: &[Backend], format: Format, seed: u64, frames: u64) {
    let open = if seed % 4 == 3 { Encoder::for_independent_stream } else { Encoder::for_stream };
    let encoder = |backend| open(backend, format, Layout::Planar, 60_000).unwrap();
    let decoder =
        |backend| Decoder::new(backend, encoder(&Backend::Reference).parameters()).unwrap();
    let (mut reference, mut reference_decoder) =
        (encoder(&Backend::Reference), decoder(&Backend::Reference));
    let mut coders: Vec<_> =
        backends.iter().map(|backend| (encoder(backend), decoder(backend))).collect();
    let clip = Clip::planar(format, seed);
    let mut picture = clip.frame(0);
    for number in 0..frames {
        let random = |index| hash(seed, 1, number as usize, index);
        let budget = [60_000, 60_000, 60_000, 20_000, 4000, 300, 72][(random(0) % 7) as usize];
        for encoder in coders.iter_mut().map(|(encoder, _)| encoder).chain([&mut reference]) {
            encoder.set_budget(budget).unwrap();
            encoder.confirm(number.wrapping_sub(1 + random(1) % 3));
        }
        let expected = reference.encode(&picture.view()).unwrap().bytes();
        assert!(expected.len() <= budget);
        reference_decoder.decode(expected).unwrap();
        let shown = reference_decoder.picture().unwrap().to_picture();
        for ((encoder, decoder), backend) in coders.iter_mut().zip(backends) {
            let context = format!("{backend}, frame {number}, seed {seed}, {format:?}");
            decoder.decode(expected).unwrap();
            assert_same_bytes(
                decoder.picture().unwrap().to_picture().bytes(),
                shown.bytes(),
                &context,
            );
            assert_same_bytes(encoder.encode(&picture.view()).unwrap().bytes(), expected, &context);
        }
        picture = match number.checked_sub(frames / 2).filter(|&step| step < frames / 4) {
            Some(step) => clip.frame(step as usize),
            None if number < frames / 2 && seed.is_multiple_of(2) => picture,
            None => evolve(&picture, random(2)),
        };
    }
}

#[test]
fn every_back_end_gives_the_same_stream() {
    check(25, (any_format(), any::<u64>()), |(format, seed)| {
        assert_streams_alike(&others(), format, seed, 30)
    });
}

/// The CPU leaves out the rows that have not changed, in strips of 64.
#[test]
fn the_cpu_agrees_on_tall_screens_of_which_few_rows_change() {
    for (seed, sampling) in (0..8).zip(Sampling::ALL.into_iter().cycle()) {
        let format =
            format(40, 250 + 7 * seed as u32, if seed % 3 == 0 { 10 } else { 8 }, sampling);
        assert_streams_alike(std::slice::from_ref(&CPU), format, seed, 48);
    }
}

/// The GPU allocates 256 slots to a workgroup, so here the first offer that is refused moves from one
/// workgroup's slots to the next's as the picture turns exact.
#[test]
fn back_ends_agree_when_blocks_are_offered_over_many_workgroups() {
    let format = format(1000, 600, 8, Sampling::Yuv420);
    let picture = scene(format, 0);
    let mut encoders = [&*CPU, &*GPU].map(|backend| encoder(backend, format, 40_000));
    let mut frames = 0;
    while !encoders[0].settled() {
        let [expected, actual] = encoders.each_mut().map(|encoder| {
            encoder.confirm(u64::wrapping_sub(frames, 2));
            encoder.encode(&picture.view()).unwrap().bytes()
        });
        assert_same_bytes(actual, expected, &format!("frame {frames}"));
        frames += 1;
        assert!(frames < 60);
    }
    assert!(frames > 8);
    assert_silent();
}

/// An encoder and a decoder with confirmations two frames late.
struct Link {
    encoder: Encoder,
    decoder: Decoder,
    confirmations: VecDeque<u64>,
}

impl Link {
    fn new(format: Format, budget: usize) -> Self {
        let backend = others().pop().unwrap();
        let encoder = encoder(&backend, format, budget);
        let decoder = Decoder::new(&backend, encoder.parameters()).unwrap();
        Self { encoder, decoder, confirmations: VecDeque::new() }
    }

    /// Returns the frame's size and what the decoder shows.
    fn send(&mut self, picture: &Picture) -> (usize, Picture) {
        self.confirmations.push_back(self.encoder.next_frame());
        if self.confirmations.len() > 2 {
            self.encoder.confirm(self.confirmations.pop_front().unwrap());
        }
        let frame = self.encoder.encode(&picture.view()).unwrap().bytes();
        self.decoder.decode(frame).unwrap();
        (frame.len(), self.decoder.picture().unwrap().to_picture())
    }

    fn settle(&mut self, picture: &Picture) {
        let mut quality = 0.0;
        for _ in 0..60 {
            let shown = psnr(picture, &self.send(picture).1, 1);
            assert!(shown >= quality - 0.3, "a still picture fell from {quality} to {shown} dB");
            quality = shown;
            if self.encoder.settled() {
                return;
            }
        }
        panic!("a still picture did not settle");
    }
}

#[test]
fn a_still_picture_turns_exact_and_then_costs_nothing() {
    for sampling in [Sampling::Rgb, Sampling::Yuv420] {
        let picture = scene(format(384, 216, 8, sampling), 0);
        let mut link = Link::new(*picture.format(), 20_000);
        link.settle(&picture);
        let (bytes, shown) = link.send(&picture);
        assert!(bytes < 100, "{bytes} bytes");
        assert_eq!((shown, link.decoder.exact_share()), (picture, 1.0));
    }
}

#[test]
fn with_no_search_moving_frames_decode_alone_and_a_picture_at_rest_turns_exact() {
    let format = format(160, 100, 8, Sampling::Yuv420);
    let encoder = Encoder::for_independent_stream(&CPU, format, Layout::Planar, 9000).unwrap();
    let mut link = Link { encoder, ..Link::new(format, 9000) };
    for seed in 0..8 {
        let picture = Content::Noise.picture(format, Layout::Planar, seed);
        let frame = link.encoder.encode(&picture.view()).unwrap().bytes();
        link.decoder.decode(frame).unwrap();
        assert_eq!(link.decoder.picture().unwrap().to_picture(), decode(&CPU, frame));
        link.encoder.confirm(seed);
    }
    let picture = scene(format, 0);
    link.settle(&picture);
    assert_eq!(link.send(&picture).1, picture);
}

#[test]
fn a_small_change_stays_exact_and_a_large_one_leaves_nothing_stale() {
    let format = format(384, 216, 8, Sampling::Rgb);
    let mut picture = scene(format, 0);
    let mut link = Link::new(format, 40_000);
    link.settle(&picture);
    for key in 0..6 {
        picture = repaint(&picture, [34 + 4 * key, 8, 4, 9], key as u64);
        let (bytes, shown) = link.send(&picture);
        assert!(bytes < 4000, "{bytes} bytes");
        assert_eq!(shown, picture);
    }

    let moved = scene(format, 30);
    let independent =
        decode(&Backend::Reference, &encode(&Backend::Reference, &moved, Rate::Budget(40_000)));
    let shown = link.send(&moved).1;
    assert!(psnr(&moved, &shown, 1) > psnr(&moved, &independent, 1) - 0.3);
    link.settle(&moved);
}

#[test]
fn under_any_loss_a_whole_frame_is_what_the_encoder_meant_and_the_picture_converges() {
    check(20, (prop::sample::select(&Sampling::ALL[..]), any::<u64>()), |(sampling, seed)| {
        let format = format(160, 100, 8, sampling);
        let backend = others().pop().unwrap();
        let mut encoder = encoder(&backend, format, 20_000);
        // What the encoder means is what a decoder that misses nothing shows.
        let [mut ideal, mut lossy] =
            [(); 2].map(|()| Decoder::new(&backend, encoder.parameters()).unwrap());
        let mut picture = Content::Patches.picture(format, Layout::Planar, seed);
        let mut decoded_whole = Vec::new();
        for number in 0..110 {
            let random = |index| hash(seed, 2, number, index) as usize;
            let troubled = number < 70;
            if troubled {
                picture = evolve(&picture, random(0) as u64);
            }
            encoder.set_budget(if troubled { 500 + random(1) % 30_000 } else { 20_000 }).unwrap();
            // In trouble, confirmations are lost, late, repeated and out of order.
            let age = if troubled { random(2) % 6 } else { 0 };
            if let Some(&confirmed) = decoded_whole.iter().rev().nth(age) {
                encoder.confirm(confirmed);
            }
            let frame = encoder.encode(&picture.view()).unwrap();
            ideal.decode(frame.bytes()).unwrap();

            let mut slices = records(&frame);
            match if troubled { random(3) % 4 } else { 3 } {
                0 => {}
                1 => {
                    slices.retain(|(tile, _)| random(10 + *tile as usize) % 3 > 0);
                    lossy.decode_fragments(frame.tag(), fragments(&slices)).unwrap();
                }
                _ => {
                    slices.extend_from_within(..slices.len() / 2);
                    slices.sort_by_key(|(tile, _)| random(10 + *tile as usize));
                    lossy.decode_fragments(frame.tag(), fragments(&slices)).unwrap();
                    assert_eq!(
                        lossy.picture().unwrap().to_picture(),
                        ideal.picture().unwrap().to_picture(),
                        "frame {number}"
                    );
                    decoded_whole.push(number as u64);
                }
            }
        }
        assert!(encoder.settled());
        assert_eq!(lossy.picture().unwrap().to_picture(), picture);
    });
}

/// Round trips go up to 18 frames, which is 300 ms at 60 frames a second.
#[test]
fn at_any_round_trip_every_whole_frame_is_what_the_encoder_rebuilt() {
    let samplings = prop::sample::select(&Sampling::ALL[..]);
    check(24, (samplings, 1..=18usize, any::<u64>()), |(sampling, round_trip, seed)| {
        let clip = Clip::planar(format(112, 80, 8, sampling), seed | 1);
        let mut encoder = encoder(&CPU, clip.format, 9000);
        // The encoder's own picture is private. Were this one to differ from it, then copying what the
        // encoder takes to be exact could not give the source at the end.
        let [mut ideal, mut lossy] =
            [(); 2].map(|()| Decoder::new(&CPU, encoder.parameters()).unwrap());
        let (mut confirmations, mut predicted) = (Vec::new(), 0);
        let mut picture = clip.frame(0);
        for number in 0..400 {
            let random = |index| hash(seed, 6, number, index) as usize;
            let is_troubled = number < 90;
            // The source skips frames too.
            picture = if is_troubled { clip.frame(number + number / 7) } else { picture };
            encoder.set_budget(if is_troubled { 300 + random(0) % 4000 } else { 9000 }).unwrap();
            confirmations
                .extract_if(.., |&mut (due, _)| due <= number)
                .for_each(|(_, it)| encoder.confirm(it));
            if !is_troubled && encoder.settled() {
                break;
            }
            let frame = encoder.encode(&picture.view()).unwrap();
            ideal.decode(frame.bytes()).unwrap();

            let mut slices = records(&frame);
            slices.extend_from_within(..random(1) % slices.len());
            slices.sort_by_key(|(position, _)| random(10 + *position as usize));
            match if is_troubled { random(2) % 6 } else { 5 } {
                0 => continue,
                1 => {
                    let lost = slices[0].0;
                    slices.retain(|&(position, _)| {
                        position != lost && random(500 + position as usize) % 4 > 0
                    });
                    lossy.decode_fragments(frame.tag(), fragments(&slices)).unwrap();
                    continue;
                }
                2 | 3 => lossy.decode_fragments(frame.tag(), fragments(&slices)).unwrap(),
                _ => lossy.decode(frame.bytes()).unwrap(),
            }
            let [shown, meant] =
                [&mut lossy, &mut ideal].map(|it| it.picture().unwrap().to_picture());
            assert_eq!(shown, meant, "frame {number}");
            predicted += usize::from(is_troubled && frame.tag() >> 16 & 63 != 0);
            // In trouble a confirmation comes never, once or twice, and up to three frames late.
            for copy in 0..if is_troubled { random(3) % 3 } else { 1 } {
                confirmations.push((number + round_trip + random(4 + copy) % 4, number as u64));
            }
        }
        assert!(encoder.settled() && predicted > 0);
        assert_eq!(lossy.picture().unwrap().to_picture(), picture);
    });
}

#[test]
fn a_stream_that_stops_once_settled_is_exact_whatever_its_last_frames_lost() {
    let backend = others().pop().unwrap();
    let picture = scene(format(256, 160, 8, Sampling::Yuv444), 0);
    for budget in (1..12).map(|share| 14_000 * share) {
        let mut encoder = encoder(&backend, *picture.format(), budget);
        let mut frames = Vec::new();
        while !encoder.settled() {
            assert!(frames.len() < 200);
            let frame = encoder.encode(&picture.view()).unwrap();
            frames.push((frame.tag(), records(&frame)));
            encoder.confirm((frames.len() as u64).wrapping_sub(3));
        }
        let mut decoder = Decoder::new(&backend, encoder.parameters()).unwrap();
        for (number, (tag, records)) in frames.iter().enumerate() {
            let lost = usize::from(number + 3 > frames.len());
            decoder.decode_fragments(*tag, fragments(&records[..records.len() - lost])).unwrap();
        }
        assert_eq!(decoder.picture().unwrap().to_picture(), picture, "{budget} bytes a frame");
    }
}

#[test]
fn losing_a_typed_character_leaves_the_old_block_and_no_hole() {
    let before = scene(format(256, 160, 8, Sampling::Rgb), 0);
    let mut link = Link::new(*before.format(), 40_000);
    link.settle(&before);
    let frame = link.encoder.encode(&repaint(&before, [70, 100, 8, 8], 1).view()).unwrap();
    let mut arrived = records(&frame);
    // The largest record is the block that changed.
    arrived.sort_by_key(|(_, bytes)| bytes.len());
    arrived.pop();
    link.decoder.decode_fragments(frame.tag(), fragments(&arrived)).unwrap();
    assert_eq!(link.decoder.picture().unwrap().to_picture(), before);
}

/// How many frames and bytes a still picture takes to settle, when confirmations are `lag` frames
/// late and only every `stride`th frame is decoded.
fn settling(picture: &Picture, budget: usize, lag: u64, stride: u64) -> (u64, usize) {
    let backend = others().pop().unwrap();
    let mut encoder = encoder(&backend, *picture.format(), budget);
    let mut decoder = Decoder::new(&backend, encoder.parameters()).unwrap();
    let mut bytes = 0;
    while !encoder.settled() {
        let number = encoder.next_frame();
        assert!(number < 2000, "{budget} bytes a frame never settled");
        let frame = encoder.encode(&picture.view()).unwrap().bytes();
        assert!(frame.len() <= budget);
        bytes += frame.len();
        if number.is_multiple_of(stride) {
            decoder.decode(frame).unwrap();
        }
        if let Some(old) = number.checked_sub(lag).filter(|old| old.is_multiple_of(stride)) {
            encoder.confirm(old);
        }
    }
    assert_eq!(decoder.picture().unwrap().to_picture(), *picture);
    (encoder.next_frame(), bytes)
}

#[test]
fn exact_blocks_are_sent_once_however_late_they_are_confirmed() {
    let picture = scene(format(640, 360, 8, Sampling::Yuv420), 0);
    let lossless = encode(&others().pop().unwrap(), &picture, Rate::Lossless).len();
    for lag in [0, 3, 12] {
        let (frames, _) = settling(&picture, 4000, lag, 1);
        let needed = (lossless / 4000) as u64;
        assert!(frames < needed * 5 / 4 + 4 * lag + 8, "{frames} frames, not {needed}, at {lag}");
    }
    for stride in [2, 3] {
        settling(&scene(format(160, 100, 8, Sampling::Rgb), 0), 40_000, 1, stride);
    }
}

#[test]
fn a_budget_of_less_than_a_byte_a_slot_still_makes_a_picture_exact() {
    let flat =
        Picture::from_fn(format(1920, 1080, 8, Sampling::Yuv420), Layout::Planar, |p, x, _| {
            (40 * p + x / 32) as u16
        });
    let flat = flat.unwrap();
    let lossless = encode(&others().pop().unwrap(), &flat, Rate::Lossless).len();
    let (frames, _) = settling(&flat, 800, 2, 1);
    assert!(frames < (2 * lossless / 800 + 12) as u64, "{frames} frames for {lossless} bytes");
}

#[test]
fn neither_loss_nor_a_falling_budget_spoils_an_unchanged_picture() {
    check(
        12,
        (prop::sample::select(&[Sampling::Rgb, Sampling::Yuv420][..]), any::<u64>()),
        |(sampling, seed)| {
            let mut picture = scene(format(256, 160, 8, sampling), 0);
            let mut link = Link::new(*picture.format(), 30_000);
            // Typing leaves the encoder with tiles that the decoder does not hold.
            if seed % 2 == 0 {
                link.settle(&picture);
                picture = repaint(&picture, [70, 100, 8, 8], seed);
                link.settle(&picture);
            }
            let Link { mut encoder, mut decoder, .. } = link;
            let mut exact = decoder.exact_share();
            for number in 0..60 {
                let random = |index| hash(seed, 3, number, index) as usize;
                encoder.set_budget([30_000, 8000, 2000, 200, 70][random(0) % 5]).unwrap();
                let own = encoder.next_frame();
                let frame = encoder.encode(&picture.view()).unwrap();
                let mut arrived = records(&frame);
                let is_whole = random(1) % 2 == 0;
                // A policer takes the end of a frame, and other loss any part.
                match random(2) % 2 {
                    _ if is_whole => {}
                    0 => arrived.truncate(random(3) % arrived.len()),
                    _ => arrived.retain(|(tile, _)| random(10 + *tile as usize) % 3 > 0),
                }
                decoder.decode_fragments(frame.tag(), fragments(&arrived)).unwrap();
                if is_whole {
                    encoder.confirm(own);
                }
                assert!(decoder.exact_share() >= exact, "frame {number} fell from {exact}");
                exact = decoder.exact_share();
            }
        },
    );
}

/// The frame's records for tiles, without the last ones, which are for blocks.
fn without_blocks(frame: &CodedFrame<'_>) -> Vec<(u32, Vec<u8>)> {
    let format = Parameters::parse(frame.bytes()).unwrap().format;
    let lossless = Encoder::new(&Backend::Reference, format, Layout::Planar, Rate::Lossless);
    let blank = Picture::new(format, Layout::Planar).unwrap();
    let first_block = records(&lossless.unwrap().encode(&blank.view()).unwrap())[1].0;
    // Such small pictures have one motion tile, which comes before the slots.
    records(frame).into_iter().filter(|(position, _)| *position <= first_block).collect()
}

#[test]
fn lost_blocks_stay_exact_beside_a_moving_window_and_give_way_to_a_new_picture() {
    let mut picture = scene(format(384, 216, 8, Sampling::Rgb), 0);
    let mut link = Link::new(*picture.format(), 20_000);
    link.settle(&picture);
    for seed in 0..8 {
        picture = repaint(&picture, [0, 0, 160, 128], seed);
        if seed < 5 {
            link.send(&picture);
            continue;
        }
        let before = link.decoder.exact_share();
        let frame = link.encoder.encode(&picture.view()).unwrap();
        let mut arrived = without_blocks(&frame);
        arrived.truncate(arrived.len() / 2);
        link.decoder.decode_fragments(frame.tag(), fragments(&arrived)).unwrap();
        assert!(before > 0.7 && link.decoder.exact_share() == before);
    }

    let mut link = Link::new(*picture.format(), 20_000);
    link.settle(&picture);
    let cut = Content::Patches.picture(*picture.format(), Layout::Planar, 99);
    let frame = link.encoder.encode(&cut.view()).unwrap();
    link.decoder.decode_fragments(frame.tag(), fragments(&without_blocks(&frame))).unwrap();
    assert!(link.decoder.exact_share() < 0.25, "{}", link.decoder.exact_share());
}

#[test]
fn version_1_has_no_hidden_blocks_and_no_blocks_that_need_a_prediction() {
    let picture = Content::Patches.picture(format(20, 20, 8, Sampling::Grey), Layout::Planar, 1);
    let frame = encode(&CPU, &picture, Rate::Lossless);
    assert_eq!(frame[4], 1);
    // The header is followed by one run of tiles, and then by the only block.
    const KIND_BYTE: usize = Parameters::BYTES + 2 + 2 + 1;
    for kind in [2, 3, 5, 6, 7] {
        let mut frame = frame.clone();
        frame[KIND_BYTE] = frame[KIND_BYTE] & 31 | kind << 5;
        let (covered, checksum) = frame.split_last_chunk_mut().unwrap();
        *checksum = crc32fast::hash(covered).to_le_bytes();
        assert_eq!(matches!(verify(&frame), Err(Error::Damaged(Damage::Record(_)))), kind != 5);
    }
}

/// Streams `pictures` with a fifth of the records lost from two frames in three.
fn assert_concealed_alike(format: Format, seed: u64, pictures: impl Iterator<Item = Picture>) {
    let mut encoder = Encoder::new(&CPU, format, Layout::Planar, Rate::Budget(60_000)).unwrap();
    let [mut reference, mut fast] = [&Backend::Reference, &CPU]
        .map(|backend| Decoder::new(backend, encoder.parameters()).unwrap());
    for (number, picture) in pictures.enumerate() {
        let random = |index| hash(seed, 2, number, index);
        encoder.set_budget([60_000, 60_000, 20_000, 4000][(random(0) % 4) as usize]).unwrap();
        let frame = encoder.encode(&picture.view()).unwrap();
        let (tag, mut arrived) = (frame.tag(), records(&frame));
        if random(1) % 3 != 0 {
            arrived.retain(|&(slot, _)| random(2 + slot as usize) % 5 != 0);
        }
        let [expected, actual] = [&mut reference, &mut fast].map(|decoder| {
            decoder.decode_fragments(tag, fragments(&arrived)).unwrap();
            decoder.picture().unwrap().to_picture()
        });
        assert_same_bytes(actual.bytes(), expected.bytes(), &format!("frame {number}"));
    }
}

#[test]
fn concealment_follows_the_reference() {
    check(25, (any_format(), any::<u64>()), |(format, seed)| {
        let mut picture = Content::Patches.picture(format, Layout::Planar, seed);
        let pictures = (0..40).map(|number| {
            picture = evolve(&picture, hash(seed, 3, number, 0));
            picture.clone()
        });
        assert_concealed_alike(format, seed, pictures);
    });
    // This has more coarse tiles than the fast rule's cache holds.
    let large = format(1280, 720, 8, Sampling::Yuv444);
    let mut scene = ondine_scene::Scene::new(large).unwrap();
    assert_concealed_alike(
        large,
        1,
        [0, 0, 1, 2, 2, 9].into_iter().map(|at| scene.frame(at).to_picture()),
    );
}
