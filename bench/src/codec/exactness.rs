//! Checks a back end against the reference, for machines that the tests never run on.

use ondine_codec::{
    Backend, Colour, Decoder, Encoder, Error, Format, Layout, Parameters, Picture, Rate, Sampling,
};
use ondine_scene::Scene;
use serde::Serialize;

/// The frames of a stream: enough for a still picture to be repeated, kept and refined.
const STREAM_FRAMES: u64 = 8;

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

/// Small pictures of every sampling, depth and layout, both natural and noisy.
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

/// Codes `picture` in every mode on `backend` and on the reference.
pub fn check(backend: &Backend, picture: &Picture) -> Result<Vec<Check>, Error> {
    let (format, layout) = (*picture.format(), picture.layout());
    let budget = Encoder::minimum_budget(&format) + picture.bytes().len() / 8;
    let modes = [
        ("budget", Some(Rate::Budget(budget))),
        ("quality", Some(Rate::Quality(90))),
        ("lossless", Some(Rate::Lossless)),
        ("stream", None),
    ];
    let compare = |(mode, rate)| {
        let frames = encode(&Backend::Reference, picture, rate)?;
        Ok(Check {
            name: format!("{} {layout:?}, {mode}", ondine_media::describe(&format)),
            same_bytes: encode(backend, picture, rate)? == frames,
            same_pixels: decode(backend, &frames)? == decode(&Backend::Reference, &frames)?,
        })
    };
    modes.into_iter().map(compare).collect()
}

/// One frame at `rate`, or with none a stream.
fn encode(backend: &Backend, picture: &Picture, rate: Option<Rate>) -> Result<Vec<Vec<u8>>, Error> {
    let (format, layout) = (*picture.format(), picture.layout());
    let ample = Encoder::minimum_budget(&format) + picture.bytes().len() / 3;
    let (mut encoder, frames) = match rate {
        Some(rate) => (Encoder::new(backend, format, layout, rate)?, 1),
        None => (Encoder::for_stream(backend, format, layout, ample)?, STREAM_FRAMES),
    };
    let frame = |number: u64| {
        encoder.confirm(number.wrapping_sub(2));
        Ok(encoder.encode(&picture.view())?.bytes().to_vec())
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
