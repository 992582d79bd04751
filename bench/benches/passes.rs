//! Each GPU pass at 1080p, timed by the device's timestamps.

use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use ondine_codec::vulkan::Timing;
use ondine_codec::{Backend, Colour, Decoder, Encoder, Format, Gpu, Picture, Rate, Sampling};
use ondine_scene::Scene;

/// Runs whole frames, and counts only the time of one pass after another.
fn bench_passes(
    criterion: &mut Criterion,
    name: &str,
    backend: &Backend,
    picture: &Picture,
    rate: Rate,
) {
    let mut encoder = Encoder::new(backend, *picture.format(), picture.layout(), rate).unwrap();
    let mut decoder = Decoder::new(backend, encoder.parameters()).unwrap();
    let mut frame = || {
        decoder.decode(encoder.encode(&picture.view()).unwrap().bytes()).unwrap();
        [encoder.gpu_cost(), decoder.gpu_cost()].map(|cost| cost.unwrap().timings.passes).concat()
    };
    let mut group = criterion.benchmark_group(name);
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    for (index, (label, _)) in frame().into_iter().enumerate() {
        group.bench_function(label, |bencher| {
            bencher.iter_custom(|frames| (0..frames).map(|_| frame()[index].1).sum())
        });
    }
}

fn main() {
    let backend = Backend::Gpu(Gpu::open(None).unwrap().with_timing(Timing::Passes));
    println!("on {backend}");
    let scene = |sampling| {
        let format =
            Format { width: 1920, height: 1080, depth: 8, sampling, colour: Colour::BT709 };
        Scene::new(format).unwrap().frame(0).to_picture()
    };
    let (ycbcr, rgb) = (scene(Sampling::Yuv420), scene(Sampling::Rgb));
    let mut criterion = Criterion::default().configure_from_args();
    bench_passes(&mut criterion, "4:2:0", &backend, &ycbcr, Rate::Budget(417_000));
    bench_passes(&mut criterion, "RGB", &backend, &rgb, Rate::Budget(417_000));
    bench_passes(&mut criterion, "lossless", &backend, &ycbcr, Rate::Lossless);
    criterion.final_summary();
}
