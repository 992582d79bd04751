//! Smooth areas stay clean however long they are predicted.

use ondine_codec::*;

use crate::prediction::assert_pictures_alike;
use crate::support::*;

const POSITIONS: usize = 21;
const BUDGET: usize = 2000;
/// The rows from here on are fresh noise in every frame, which keeps the budget in use.
const GROUND: usize = 176;

/// A sky that brightens by `slope` 32nds of a code value for each pixel across and down, and moves by one
/// pixel a frame. A ball flies through its middle.
fn frames(format: Format, slope: (usize, usize)) -> Vec<Picture> {
    let frame = |number: usize| {
        let picture = Picture::from_fn(format, Layout::Planar, |plane, x, y| {
            let shifts = format.sampling.shifts(plane);
            let (x, y) = (x << shifts.0, y << shifts.1);
            let in_ball = (x + 256 - 9 * number) % 256;
            let value = if in_ball < 24 && (70..94).contains(&y) {
                170 + hash(0, plane, in_ball, y) as usize % 32
            } else if y >= GROUND {
                96 + hash(number as u64, plane, x, y) as usize % 64
            } else {
                100 + (slope.0 * (x + number) + slope.1 * y) / 32
            };
            (value << (format.depth - 8)) as u16
        });
        picture.unwrap()
    };
    (0..POSITIONS).map(frame).collect()
}

fn to_and_fro(frames: &[Picture]) -> impl Iterator<Item = &Picture> {
    frames[..POSITIONS - 1].iter().chain(frames[1..].iter().rev()).cycle()
}

/// The mean squared error of a plane, in the sky above and below the ball.
fn sky_error(source: &Picture, decoded: &PictureRef<'_>, plane: usize) -> f64 {
    let shift = source.format().sampling.shifts(plane).1;
    let rows = (0..48 >> shift).chain(112 >> shift..(GROUND - 16) >> shift);
    let source = source.view();
    let pairs = rows.flat_map(|y| source.row(plane, y).iter().zip(decoded.row(plane, y)));
    let squares: Vec<f64> = pairs.map(|(a, b)| f64::from(a.abs_diff(*b)).powi(2)).collect();
    squares.iter().sum::<f64>() / squares.len() as f64
}

#[test]
fn a_sky_gathers_no_dirt_in_a_file_or_a_stream() {
    let format = format(256, 192, 8, Sampling::Yuv420);
    for (slope, lag) in [((0, 3), None), ((5, 7), None), ((0, 3), Some(2)), ((5, 7), Some(2))] {
        let (layout, never) = (Layout::Planar, u32::MAX.try_into().unwrap());
        let mut encoder = match lag {
            None => Encoder::with_keyframes(&CPU, format, layout, Rate::Budget(BUDGET), never),
            Some(_) => Encoder::for_stream(&CPU, format, layout, BUDGET),
        }
        .unwrap();
        let mut decoder = Decoder::new(&CPU, encoder.parameters()).unwrap();
        let (frames, mut early) = (frames(format, slope), None);
        for (number, source) in to_and_fro(&frames).take(1200).enumerate() {
            decoder.decode(encoder.encode(&source.view()).unwrap().bytes()).unwrap();
            if let Some(confirmed) = lag.and_then(|lag| number.checked_sub(lag)) {
                encoder.confirm(confirmed as u64);
            }
            if number % 200 == 199 {
                let decoded = decoder.picture().unwrap();
                let errors = [0, 1, 2].map(|plane| sky_error(source, &decoded, plane));
                let early = *early.get_or_insert(errors);
                assert!(
                    errors[0] < 1.5
                        && errors.iter().zip(early).all(|(&now, early)| now < 1.5 * early),
                    "{slope:?}, lag {lag:?}: errors went from {early:?} to {errors:?} by frame {number}"
                );
            }
        }
    }
}

#[test]
fn an_object_leaves_no_trail_in_a_still_sky() {
    let (format, never) = (format(256, 192, 8, Sampling::Yuv420), u32::MAX.try_into().unwrap());
    let rate = Rate::Budget(2 * BUDGET);
    let mut encoder = Encoder::with_keyframes(&CPU, format, Layout::Planar, rate, never).unwrap();
    let mut decoder = Decoder::new(&CPU, encoder.parameters()).unwrap();
    let frames = frames(format, (0, 3));
    for source in &frames {
        decoder.decode(encoder.encode(&source.view()).unwrap().bytes()).unwrap();
    }
    // The ball has crossed these columns, and is now 50 pixels beyond them.
    let (source, decoded) = (frames[POSITIONS - 1].view(), decoder.picture().unwrap());
    let pairs = (56..112).flat_map(|y| source.row(0, y)[..128].iter().zip(decoded.row(0, y)));
    let worst = pairs.map(|(a, b)| a.abs_diff(*b)).max().unwrap();
    assert!(worst <= 4, "a sample is out by {worst}");
}

#[test]
fn back_ends_agree_on_which_blocks_are_dirty_or_stained() {
    for (sampling, depth, rate) in [
        (Sampling::Yuv420, 8, Rate::Budget(BUDGET)),
        (Sampling::Yuv422, 10, Rate::Budget(BUDGET / 2)),
        (Sampling::Rgb, 8, Rate::Budget(BUDGET)),
        (Sampling::Grey, 12, Rate::Quality(20)),
    ] {
        let frames = frames(format(203, 185, depth, sampling), (5, 7));
        assert_pictures_alike(&Backend::Reference, &others(), &frames[..12], rate, 100);
    }
}
