//! Checks a back end against the reference, for machines that the tests never run on.

use std::num::NonZeroU32;

use ondine_codec::{
    Backend, Colour, Decoder, Encoder, Error, Format, Layout, Parameters, Picture, Rate, Sampling,
};
use ondine_scene::Scene;
use serde::Serialize;

use super::Mode;

/// The pictures that predicted frames code: a key frame, and two that move.
const MOVING_PICTURES: usize = 3;
/// The frames of a stream: enough for the last picture to stand still, be confirmed and be refined.
const STREAM_FRAMES: usize = 8;

/// One comparison.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// What was coded, and how.
    pub name: String,
    /// Whether every byte of every frame equalled the reference's.
    pub same_bytes: bool,
    /// Whether every sample did, also when decoding the frames damaged.
    pub same_pixels: bool,
}

/// Small pictures of every sampling, depth and layout, both natural and noisy. The commonest is first.
pub fn pictures() -> Result<Vec<Picture>, Error> {
    let kinds = [
        (Sampling::Yuv420, 8, Layout::Planar),
        (Sampling::Yuv420, 8, Layout::Bgra),
        (Sampling::Yuv420, 10, Layout::SemiPlanar),
        (Sampling::Yuv422, 12, Layout::Planar),
        (Sampling::Yuv444, 10, Layout::Planar),
        (Sampling::Grey, 16, Layout::Planar),
        (Sampling::Rgb, 8, Layout::Rgba),
        (Sampling::Rgb, 16, Layout::Planar),
    ];
    let picture = |(sampling, depth, layout)| {
        let format = Format { width: 333, height: 201, depth, sampling, colour: Colour::BT709 };
        let mut scene = Scene::new(Format { sampling: Sampling::Rgb, ..format })?;
        let scene = scene.frame(0);
        Picture::from_fn(format, layout, |plane, x, y| match y {
            ..40 => (scramble(plane + 3 * x + 1000 * y) >> (32 - depth)) as u16,
            _ => scene.sample(plane, x, y),
        })
    };
    kinds.into_iter().map(picture).collect()
}

fn scramble(value: usize) -> u32 {
    let mixed = (value as u32).wrapping_mul(0x9e37_79b9);
    (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b)
}

/// Codes `picture`, and then a moving copy of it, in every mode on `backend` and on the reference.
pub fn check(backend: &Backend, picture: &Picture) -> Result<Vec<Check>, Error> {
    let (format, layout) = (*picture.format(), picture.layout());
    let budget = |share: usize| Encoder::minimum_budget(&format) + picture.bytes().len() / share;
    let (tight, quality) = (Rate::Budget(budget(8)), Rate::Quality(90));
    let modes = [
        ("budget", Mode::Independent, tight),
        ("quality", Mode::Independent, quality),
        ("lossless", Mode::Independent, Rate::Lossless),
        ("predicted budget", Mode::Predicted, tight),
        ("predicted quality", Mode::Predicted, quality),
        ("predicted lossless", Mode::Predicted, Rate::Lossless),
        ("stream", Mode::Stream, Rate::Budget(budget(3))),
    ];
    let pictures: Vec<_> = (0..MOVING_PICTURES).map(|number| moved(picture, number)).collect();
    let compare = |(name, mode, rate)| {
        let frames = encode(&Backend::Reference, &pictures, mode, rate)?;
        Ok(Check {
            name: format!("{} {layout:?}, {name}", ondine_media::describe(&format)),
            same_bytes: encode(backend, &pictures, mode, rate)? == frames,
            same_pixels: decode(backend, &frames)? == decode(&Backend::Reference, &frames)?,
        })
    };
    modes.into_iter().map(compare).collect()
}

/// The picture after `steps` frames, in which its top third stands still and the others move sideways at
/// different speeds. Subsampled planes move by as many samples as the first, so no vector suits them all.
fn moved(picture: &Picture, steps: usize) -> Picture {
    let (format, layout) = (picture.format(), picture.layout());
    let mut moved = picture.clone();
    for plane in 0..layout.planes(format) {
        let (row_bytes, rows) = layout.plane_extent(format, plane);
        // Four bytes are a whole number of pixels in every layout.
        for (y, row) in moved.plane_mut(plane).chunks_mut(row_bytes).enumerate() {
            row.rotate_left(4 * steps * (3 * y / rows) % row_bytes);
        }
    }
    moved
}

fn encode(
    backend: &Backend,
    pictures: &[Picture],
    mode: Mode,
    rate: Rate,
) -> Result<Vec<Vec<u8>>, Error> {
    let (format, layout) = (*pictures[0].format(), pictures[0].layout());
    let (mut encoder, frames) = match (mode, rate) {
        (Mode::Independent, _) => (Encoder::new(backend, format, layout, rate)?, 1),
        (Mode::Stream, Rate::Budget(budget)) => {
            (Encoder::for_stream(backend, format, layout, budget)?, STREAM_FRAMES)
        }
        _ => (
            Encoder::with_keyframes(backend, format, layout, rate, NonZeroU32::MAX)?,
            pictures.len(),
        ),
    };
    let frame = |number: usize| {
        encoder.confirm((number as u64).wrapping_sub(2));
        Ok(encoder.encode(&pictures[number.min(pictures.len() - 1)].view())?.bytes().to_vec())
    };
    (0..frames).map(frame).collect()
}

/// Each frame's picture, and then that of the last frame with bytes changed all through it.
fn decode(backend: &Backend, frames: &[Vec<u8>]) -> Result<Vec<Picture>, Error> {
    let mut decoder = Decoder::new(backend, &Parameters::parse(&frames[0])?)?;
    let mut damaged = frames[frames.len() - 1].clone();
    damaged.iter_mut().skip(Parameters::BYTES).step_by(997).for_each(|byte| *byte ^= 0x5a);
    let show = |frame: &Vec<u8>| {
        decoder.salvage(frame)?;
        Ok(decoder.picture()?.to_picture())
    };
    frames.iter().chain([&damaged]).map(show).collect()
}
