//! Each kernel of the CPU back end on a 1080p frame, for every instruction set, then whole frames.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use criterion::Criterion;
use ondine_codec::{
    Backend, Colour, Cpu, Decoder, Encoder, Error, Format, InstructionSet, Layout, Picture, Rate,
    Sampling, convert, each_kernel,
};
use ondine_scene::Scene;

const RATE: Rate = Rate::Budget(292_000);
/// The predicted clip repeats after this many frames, of which the first is a key frame.
const KEY_INTERVAL: NonZeroU32 = NonZeroU32::new(16).unwrap();

fn main() -> Result<(), Error> {
    let sampling = Sampling::Yuv420;
    let format = Format { width: 1920, height: 1080, depth: 8, sampling, colour: Colour::BT709 };
    let mut scene = Scene::new(format)?;
    let pictures: Vec<_> =
        (0..KEY_INTERVAL.get()).map(|number| scene.frame(number.into()).to_picture()).collect();
    let picture = pictures[0].view();
    let mut window = Picture::new(format, Layout::Bgra)?;
    convert(&picture, &mut window)?;
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();

    for set in InstructionSet::available() {
        let mut group = criterion.benchmark_group(set.to_string());
        let mut bench = |name: &str, kernel: &mut dyn FnMut()| {
            group.bench_function(name, |bencher| bencher.iter(&mut *kernel));
        };
        each_kernel(set, &picture, &window.view(), &mut bench)?;

        let backend = Backend::Cpu(Cpu::new(set, Some(NonZeroUsize::MIN))?);
        let mut encoder = Encoder::new(&backend, format, Layout::Planar, RATE)?;
        let mut decoder = Decoder::new(&backend, encoder.parameters())?;
        let frame = encoder.encode(&picture)?.bytes().to_vec();
        bench("encode a frame", &mut || _ = encoder.encode(&picture).unwrap());
        bench("decode a frame", &mut || decoder.decode(&frame).unwrap());

        let mut encoder =
            Encoder::with_keyframes(&backend, format, Layout::Planar, RATE, KEY_INTERVAL)?;
        let mut decoder = Decoder::new(&backend, encoder.parameters())?;
        let mut encode =
            |picture: &Picture| encoder.encode(&picture.view()).unwrap().bytes().to_vec();
        let frames: Vec<_> = pictures.iter().map(&mut encode).collect();
        let (mut pictures, mut frames) = (pictures.iter().cycle(), frames.iter().cycle());
        bench("encode a predicted frame", &mut || _ = encode(pictures.next().unwrap()));
        bench("decode a predicted frame", &mut || decoder.decode(frames.next().unwrap()).unwrap());
    }

    criterion
        .bench_function("YCbCr to BGRA", |bencher| bencher.iter(|| convert(&picture, &mut window)));
    criterion.final_summary();
    Ok(())
}
