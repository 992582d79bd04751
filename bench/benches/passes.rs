//! Each GPU pass at 1080p, timed by the device's timestamps.

use std::num::NonZeroU32;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use ondine_codec::vulkan::Timing;
use ondine_codec::{Backend, Colour, Decoder, Encoder, Format, Gpu, Layout, Rate, Sampling};
use ondine_scene::Scene;

/// How many of the scene's frames a predicting encoder is given, forwards and backwards in turn.
const MOVING_FRAMES: u64 = 4;

/// Runs whole frames, and counts only the time of one pass after another.
fn bench_passes(criterion: &mut Criterion, name: &str, backend: &Backend, mut encoder: Encoder) {
    let mut decoder = Decoder::new(backend, encoder.parameters()).unwrap();
    let mut scene = Scene::new(encoder.parameters().format).unwrap();
    let count = if encoder.parameters().is_predicted() { MOVING_FRAMES } else { 1 };
    let pictures: Vec<_> = (0..count).map(|number| scene.frame(number).to_picture()).collect();
    let mut pictures = pictures
        .iter()
        .chain(pictures.iter().rev().skip(1).take(MOVING_FRAMES as usize - 2))
        .cycle();
    let mut frame = || {
        decoder.decode(encoder.encode(&pictures.next().unwrap().view()).unwrap().bytes()).unwrap();
        [encoder.gpu_cost(), decoder.gpu_cost()].map(|cost| cost.unwrap().timings.passes)
    };
    // A key frame has fewer passes than those after it.
    frame();
    let mut group = criterion.benchmark_group(name);
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    for (side, (verb, passes)) in ["encode", "decode"].into_iter().zip(frame()).enumerate() {
        let mut labels: Vec<_> = passes.into_iter().map(|(label, _)| label).collect();
        labels.dedup();
        for label in labels {
            let mut time = || {
                let passes = std::mem::take(&mut frame()[side]);
                passes
                    .into_iter()
                    .filter(|pass| pass.0 == label)
                    .map(|pass| pass.1)
                    .sum::<Duration>()
            };
            group.bench_function(format!("{verb}/{label}"), |bencher| {
                bencher.iter_custom(|frames| (0..frames).map(|_| time()).sum())
            });
        }
    }
}

fn main() {
    let backend = Backend::Gpu(Gpu::open(None).unwrap().with_timing(Timing::Passes));
    println!("on {backend}");
    let [ycbcr, rgb] = [Sampling::Yuv420, Sampling::Rgb].map(|sampling| Format {
        width: 1920,
        height: 1080,
        depth: 8,
        sampling,
        colour: Colour::BT709,
    });
    let (layout, budget) = (Layout::Planar, Rate::Budget(417_000));
    let mut criterion = Criterion::default().configure_from_args();
    for (name, encoder) in [
        ("4:2:0", Encoder::new(&backend, ycbcr, layout, budget)),
        ("RGB", Encoder::new(&backend, rgb, layout, budget)),
        ("lossless", Encoder::new(&backend, ycbcr, layout, Rate::Lossless)),
        ("predicted", Encoder::with_keyframes(&backend, ycbcr, layout, budget, NonZeroU32::MAX)),
    ] {
        bench_passes(&mut criterion, name, &backend, encoder.unwrap());
    }
    criterion.final_summary();
}
