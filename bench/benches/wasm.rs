//! The page's WebAssembly decoder in a headless browser, beside the native one, on the same frames.
//!
//! ```sh
//! scripts/build-page
//! cargo bench -p ondine-bench --bench wasm -- "$PWD/in.y4m" FRAME_BYTES [THREADS]
//! ```
//!
//! Each side decodes the clip's first frames over and over. A frame's time is the least of its rounds, which
//! leaves out whatever else the machine was doing, and the figure is the mean of those.

use std::error::Error;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use ondine_codec::{Backend, BackendChoice, Decoder, Encoder, Layout, Parameters, Picture, Rate};
use ondine_media::VideoReader;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const FRAMES: NonZeroU32 = NonZeroU32::new(12).unwrap();
/// As in web/tests/wasm/worker.js.
const TIMING: Duration = Duration::from_secs(3);

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    let [clip, frame_bytes, rest @ ..] = &arguments[..] else {
        println!("wasm: skipped, since it needs the full path of a clip and the bytes of a frame");
        return Ok(());
    };
    let threads = rest.first().map_or(Ok(NonZeroUsize::MIN), |count| count.parse())?;
    let backend = Backend::open(BackendChoice::Cpu, None, Some(threads))?;
    let pictures = read(Path::new(clip), &backend)?;
    let format = *pictures.first().ok_or("the clip is empty")?.format();
    let rate = Rate::Budget(frame_bytes.parse()?);

    // The predicted frames' figure leaves out their key frame.
    for (name, mut encoder, skipped) in [
        ("independent", Encoder::new(&backend, format, Layout::Planar, rate)?, 0),
        ("predicted", Encoder::with_keyframes(&backend, format, Layout::Planar, rate, FRAMES)?, 1),
    ] {
        let encode = |picture: &Picture| Ok(encoder.encode(&picture.view())?.bytes().to_vec());
        let frames = pictures.iter().map(encode).collect::<Result<Vec<_>>>()?;
        let mean =
            |times: &[f64]| times[skipped..].iter().sum::<f64>() / (times.len() - skipped) as f64;
        let native = mean(&time_natively(&backend, &frames)?);
        let browser = time_in_a_browser(threads, &frames)?;
        let wasm = mean(&browser.milliseconds);
        println!(
            "{name}: {native:.2} ms on {backend}; {wasm:.2} ms on {}, in {} MiB; {:.2} times as long",
            browser.backend,
            browser.memory_mib,
            wasm / native
        );
    }
    Ok(())
}

fn read(clip: &Path, backend: &Backend) -> Result<Vec<Picture>> {
    let (mut reader, mut pictures) = (VideoReader::open(clip, backend)?, Vec::new());
    while pictures.len() < FRAMES.get() as usize
        && let Some(frame) = reader.read()?
    {
        pictures.push(frame.picture().to_picture());
    }
    Ok(pictures)
}

/// Each frame's least milliseconds.
fn time_natively(backend: &Backend, frames: &[Vec<u8>]) -> Result<Vec<f64>> {
    let mut decoder = Decoder::new(backend, &Parameters::parse(&frames[0])?)?;
    let (mut least, end) = (vec![f64::INFINITY; frames.len()], Instant::now() + TIMING);
    while Instant::now() < end {
        for (frame, least) in frames.iter().zip(&mut least) {
            let start = Instant::now();
            decoder.decode(frame)?;
            *least = least.min(start.elapsed().as_secs_f64() * 1000.0);
        }
    }
    Ok(least)
}

struct BrowserReport {
    backend: String,
    memory_mib: u32,
    /// Each frame's least.
    milliseconds: Vec<f64>,
}

fn time_in_a_browser(threads: NonZeroUsize, frames: &[Vec<u8>]) -> Result<BrowserReport> {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("timed.frames");
    let record = |frame: &Vec<u8>| [&(frame.len() as u32).to_le_bytes()[..], frame].concat();
    std::fs::write(&file, frames.iter().flat_map(record).collect::<Vec<_>>())?;

    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../web/tests/wasm/run.mjs"));
    node.arg("time").arg(&file).arg(threads.to_string()).stderr(Stdio::inherit());
    let output = String::from_utf8(node.output()?.stdout)?;
    let [backend, memory, times @ ..] = &output.lines().collect::<Vec<_>>()[..] else {
        return Err("the browser gave no times".into());
    };
    Ok(BrowserReport {
        backend: backend.to_string(),
        memory_mib: memory.parse()?,
        milliseconds: times
            .iter()
            .map(|time| time.parse())
            .collect::<std::result::Result<_, _>>()?,
    })
}
