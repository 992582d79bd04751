//! Refinement runs as fast as the link allows, whatever the source's rate, and holds up no picture.

use std::time::Duration;

use ondine_codec::{Encoder, Layout, Rate};
use ondine_stream::{Fraction, Numbering, Purpose, Receiver, Sender, SourceInfo};

use crate::link::{Link, cpu, picture};

const WIDTH: u32 = 256;
const STEP: Duration = Duration::from_millis(1);

/// What became of one of the source's pictures.
#[derive(Clone, Copy, Debug, Default)]
struct PictureRecord {
    /// How long its first frame waited behind earlier frames.
    queued: Duration,
    refinements: usize,
    /// From its capture until the receiver held its very samples.
    exact_after: Option<Duration>,
}

/// Sends `count` different pictures at `frame_rate`, and goes on until `duration` has passed.
fn run(
    frame_rate: Fraction,
    count: u32,
    duration: Duration,
    bytes_a_second: f64,
) -> Vec<PictureRecord> {
    let source = SourceInfo { numbering: Numbering::BY_PICTURE, ..SourceInfo::new(frame_rate) };
    let mut sender = Sender::new(Link::new(bytes_a_second), &cpu(), source);
    let mut receiver = Receiver::new(&cpu());
    let pictures: Vec<_> = (0..count).map(|seed| picture(WIDTH, seed)).collect();
    let mut records = vec![PictureRecord::default(); pictures.len()];
    let start = sender.link().now;
    let interval = Duration::from_secs(frame_rate.denominator.into()) / frame_rate.numerator;
    let mut next = 0;
    while sender.link().now < start + duration {
        let now = sender.link().now;
        let purpose = if next < count && now >= start + interval * next {
            next += 1;
            Some(Purpose::NewPicture)
        } else {
            sender.refinement_due().filter(|&due| due <= now).map(|_| Purpose::Refinement)
        };
        if let Some(purpose) = purpose {
            let picture = pictures[next as usize - 1].view();
            sender.reserve(purpose).unwrap().send_picture(u64::from(next) - 1, &picture).unwrap();
        }
        let link = sender.link();
        link.now += STEP;
        while let Some(frame) = link.arrived() {
            let decoded = receiver.receive(&frame, &link.player).unwrap();
            let number = decoded.picture as usize;
            let record = &mut records[number];
            match decoded.repeats_picture {
                true => record.refinements += 1,
                false => record.queued = frame.times.sent - frame.times.encoded,
            }
            if decoded.decoder.picture().unwrap().to_picture() == pictures[number] {
                record.exact_after.get_or_insert(link.now - start - interval * number as u32);
            }
        }
    }
    records
}

fn lossless_bytes() -> f64 {
    let picture = picture(WIDTH, 0);
    let view = picture.view();
    let mut encoder = Encoder::new(&cpu(), *view.format(), Layout::Planar, Rate::Lossless).unwrap();
    encoder.encode(&view).unwrap().bytes().len() as f64
}

#[test]
fn a_slow_source_turns_exact_between_its_pictures() {
    // The link carries a lossless picture in 50 ms, and the first, lossy frame in about 80.
    let link_rate = 20.0 * lossless_bytes();
    for (numerator, denominator, count) in [(2, 1, 3), (1, 1, 2), (1, 1000, 1)] {
        let rate = Fraction { numerator, denominator };
        for record in run(rate, count, Duration::from_millis(1500), link_rate) {
            println!("{numerator}/{denominator} fps: {record:?}");
            assert!(record.exact_after.is_some_and(|time| time < Duration::from_millis(200)));
            assert!(record.refinements < 10, "refinement must stop: {record:?}");
        }
    }
}

#[test]
fn refinement_holds_up_no_picture() {
    let mut refinements = 0;
    for frames_a_second in [2, 5, 10, 15] {
        for lossless_pictures_a_second in [1.0, 3.0, 10.0, 30.0, 100.0] {
            let link_rate = lossless_pictures_a_second * lossless_bytes();
            let duration = Duration::from_secs(4) / frames_a_second;
            for record in run(Fraction::whole(frames_a_second), 4, duration, link_rate) {
                assert!(
                    record.queued <= 2 * STEP,
                    "{frames_a_second} fps, {link_rate}: {record:?}"
                );
                refinements += record.refinements;
            }
        }
    }
    assert!(refinements > 0, "no case had a gap to refine in");
}

#[test]
fn ordinary_video_is_refined_only_once_it_stops() {
    for frames_a_second in [24, 30, 60, 144] {
        let rate = Fraction::whole(frames_a_second);
        let records = run(rate, 6, Duration::from_millis(600), 50.0 * lossless_bytes());
        let (last, moving) = records.split_last().unwrap();
        assert!(moving.iter().all(|record| record.refinements == 0), "{records:?}");
        assert!(last.refinements > 0 && last.exact_after.is_some(), "{last:?}");
    }
}
