//! Back ends, pictures and seeded choices for the tests.

use std::sync::{Arc, LazyLock};

use ondine_codec::vulkan::{Device, Instance};
use ondine_codec::*;
use ondine_scene::Scene;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

/// The first Vulkan device, under the validation layer.
pub static DEVICE: LazyLock<Arc<Device>> = LazyLock::new(|| {
    let instance = Instance::with_validation().expect("run scripts/setup --tests");
    Device::open(instance.adapters().unwrap().swap_remove(0)).unwrap()
});

pub static GPU: LazyLock<Backend> =
    LazyLock::new(|| Backend::Gpu(Gpu::new(DEVICE.clone()).unwrap()));

/// The best instruction set on three threads. The library's own tests try the others.
pub static CPU: LazyLock<Backend> =
    LazyLock::new(|| Backend::open(BackendChoice::Cpu, None, 3.try_into().ok()).unwrap());

/// The back ends that must agree with the reference.
pub fn others() -> Vec<Backend> {
    vec![GPU.clone(), CPU.clone()]
}

/// The reference, then the others.
pub fn backends() -> Vec<Backend> {
    [vec![Backend::Reference], others()].concat()
}

/// Fails if the validation layer has spoken, or a buffer that has been freed was overrun.
pub fn assert_silent() {
    assert_eq!(DEVICE.adapter().instance().validation_messages(), [""; 0]);
}

/// Runs a property on the same cases every time.
pub fn check<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config =
        Config { cases, failure_persistence: None, max_shrink_iters: 40, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let passed = |value| {
        test(value);
        Ok(())
    };
    runner.run(&strategy, passed).unwrap();
    assert_silent();
}

pub fn format(width: u32, height: u32, depth: u8, sampling: Sampling) -> Format {
    Format { width, height, depth, sampling, colour: Colour::BT709 }
}

pub fn any_format() -> impl Strategy<Value = Format> {
    let depth = prop_oneof![3 => Just(8u8), 2 => Just(10), 1 => Just(16), 1 => 9..=16u8];
    let side = || prop_oneof![1 => 1..8u32, 4 => 1..200u32];
    let colour = (any::<bool>(), 0..6usize, 0..6usize).prop_map(|(full, matrix, siting)| Colour {
        range: if full { Range::Full } else { Range::Limited },
        matrix: Matrix::ALL[matrix],
        siting: Siting::ALL[siting],
        ..Colour::BT709
    });
    (side(), side(), depth, 0..5usize, colour).prop_map(
        |(width, height, depth, sampling, colour)| Format {
            width,
            height,
            depth,
            sampling: Sampling::ALL[sampling],
            colour,
        },
    )
}

pub fn any_rate() -> impl Strategy<Value = Rate> {
    prop_oneof![
        1 => (62..400usize).prop_map(Rate::Budget),
        3 => (400..40_000usize).prop_map(Rate::Budget),
        2 => (1..=100u8).prop_map(Rate::Quality),
        1 => Just(Rate::Lossless),
    ]
}

/// A well-mixed number for any four.
pub fn hash(seed: u64, plane: usize, x: usize, y: usize) -> u64 {
    let mut state = seed
        ^ ((plane as u64) << 40 | (y as u64) << 20 | x as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ state >> 31
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    Noise,
    /// Each sample black or white at random, which comes nearest to overflowing the transform.
    Salt,
    Checkerboard,
    Black,
    White,
    /// Ramps, with patches of noise of every strength.
    Patches,
}

impl Content {
    pub const ALL: [Self; 6] =
        [Self::Noise, Self::Salt, Self::Checkerboard, Self::Black, Self::White, Self::Patches];

    pub fn picture(self, format: Format, layout: Layout, seed: u64) -> Picture {
        let max = u64::from(format.max_sample());
        let sample = |plane, x: usize, y: usize| match self {
            Self::Noise => hash(seed, plane, x, y) & max,
            Self::Salt => hash(seed, plane, x, y) % 2 * max,
            Self::Checkerboard => (x + y) as u64 % 2 * max,
            Self::Black => 0,
            Self::White => max,
            Self::Patches => {
                let ramp = ((x + 2 * y + 40 * plane) as u64 % 512 * max) >> 10;
                ramp + ((hash(seed, plane, x, y) & max) >> (1 + hash(seed, 3, x / 23, y / 17) % 14))
            }
        };
        Picture::from_fn(format, layout, |plane, x, y| sample(plane, x, y) as u16).unwrap()
    }
}

pub fn any_content() -> impl Strategy<Value = Content> {
    prop_oneof![Just(Content::Patches), prop::sample::select(&Content::ALL[..])]
}

pub fn scene(format: Format, number: u64) -> Picture {
    Scene::new(format).unwrap().frame(number).to_picture()
}

pub fn encode(backend: &Backend, picture: &Picture, rate: Rate) -> Vec<u8> {
    let mut encoder = Encoder::new(backend, *picture.format(), picture.layout(), rate).unwrap();
    encoder.encode(&picture.view()).unwrap().bytes().to_vec()
}

pub fn decode(backend: &Backend, frame: &[u8]) -> Picture {
    let mut decoder = Decoder::new(backend, &Parameters::parse(frame).unwrap()).unwrap();
    decoder.decode(frame).unwrap();
    decoder.picture().unwrap().to_picture()
}

/// Codes a picture on the reference and on `backends`, which must give its bytes and pixels.
pub fn assert_agree(backends: &[Backend], picture: &Picture, rate: Rate) -> (Vec<u8>, Picture) {
    let frame = encode(&Backend::Reference, picture, rate);
    let decoded = decode(&Backend::Reference, &frame);
    for backend in backends {
        assert_same_bytes(
            &encode(backend, picture, rate),
            &frame,
            &format!("{backend}, {picture:?}, {rate:?}"),
        );
        assert_same_bytes(
            decode(backend, &frame).bytes(),
            decoded.bytes(),
            &format!("{backend}, decoding {picture:?}"),
        );
    }
    (frame, decoded)
}

/// Says where two strings of bytes part, without printing them.
#[track_caller]
pub fn assert_same_bytes(actual: &[u8], expected: &[u8], context: &str) {
    let first = actual.iter().zip(expected).position(|(a, b)| a != b);
    assert_eq!(
        (first, actual.len()),
        (None, expected.len()),
        "first difference and length: {context}"
    );
}

/// The PSNR of one plane of two planar pictures.
pub fn psnr(a: &Picture, b: &Picture, plane: usize) -> f64 {
    let (width, height) = a.format().plane_size(plane);
    let (a, b) = (a.view(), b.view());
    let error = |i: usize| {
        f64::from(a.sample(plane, i % width, i / width).abs_diff(b.sample(
            plane,
            i % width,
            i / width,
        )))
    };
    let mean = (0..width * height).map(|i| error(i).powi(2)).sum::<f64>() / (width * height) as f64;
    10.0 * (f64::from(a.format().max_sample()).powi(2) / mean).log10()
}

/// A frame cut at its boundaries: each record's first tile and bytes.
pub fn records(frame: &CodedFrame<'_>) -> Vec<(u32, Vec<u8>)> {
    let boundaries: Vec<Boundary> = frame.boundaries().collect();
    let ends =
        boundaries.iter().skip(1).map(|next| next.offset as usize).chain([frame.bytes().len() - 4]);
    boundaries
        .iter()
        .zip(ends)
        .map(|(at, end)| (at.tile, frame.bytes()[at.offset as usize..end].to_vec()))
        .collect()
}

pub fn fragments<'a>(
    records: impl IntoIterator<Item = &'a (u32, Vec<u8>)>,
) -> impl Iterator<Item = Fragment<'a>> {
    records.into_iter().map(|(first_tile, bytes)| Fragment { first_tile: *first_tile, bytes })
}
