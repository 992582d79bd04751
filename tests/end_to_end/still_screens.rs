//! Still screens on the simulated link: 1080p60 under 100 Mbit/s with a 20 ms round trip.
//! Run with `--nocapture` to see the figures.

use std::time::Duration;

use ondine_bench::stream::{Options, Pipeline, Source};
use ondine_codec::{Backend, BackendChoice, Decoder, Encoder, Picture, PictureRef, Rate};
use ondine_media::VideoReader;
use ondine_tests::{Sandbox, test_data};
use ondine_transport::sim::{self, Coded, Media, Report, Scenario};
use ondine_transport::{ReceivedFrame, StreamConfig};

fn cpu() -> Backend {
    Backend::open(BackendChoice::Cpu, None, None).unwrap()
}

fn read(path: &std::path::Path) -> Vec<Picture> {
    let mut reader = VideoReader::open(path, &cpu()).unwrap();
    std::iter::from_fn(|| reader.read().unwrap())
        .map(|frame| frame.picture().to_picture())
        .collect()
}

/// The sum of squared errors over all the samples of two 8-bit pictures.
fn squared_error([a, b]: &[PictureRef<'_>; 2]) -> u64 {
    let rows = (0..3).flat_map(|plane| a.rows(plane).zip(b.rows(plane))).filter(|(a, b)| a != b);
    rows.flat_map(|(a, b)| a.iter().zip(b)).map(|(&a, &b)| u64::from(a.abs_diff(b)).pow(2)).sum()
}

/// The real codec, noting when each frame was shown and how wrong it was.
struct Watched {
    pipeline: Pipeline,
    shown: Vec<(u64, Duration, u64)>,
}

impl Watched {
    fn new(pictures: &[Picture], ceiling: u64) -> Self {
        let scenario = Scenario { ceiling, ..Scenario::default() };
        let pipeline =
            Pipeline::new(&cpu(), Source::Clip(pictures.into()), &scenario, Options::default())
                .unwrap();
        Self { pipeline, shown: Vec::new() }
    }

    /// When the picture became exact for good.
    fn exact_after(&self) -> Duration {
        let exact = self.shown.iter().rev().take_while(|&&(_, _, error)| error == 0);
        exact.last().expect("the picture never became exact").1
    }

    fn error(&self, number: u64) -> u64 {
        self.shown.iter().find(|shown| shown.0 == number).expect("a frame was not shown").2
    }
}

impl Media for Watched {
    fn stream(&mut self) -> StreamConfig {
        self.pipeline.stream()
    }

    fn encode(&mut self, number: u64, budget: usize, confirmed: &[u64]) -> Coded {
        self.pipeline.encode(number, budget, confirmed)
    }

    fn decode(&mut self, frame: &ReceivedFrame, elapsed: Duration) -> bool {
        let whole = self.pipeline.decode(frame, elapsed);
        let error = squared_error(&self.pipeline.source_and_shown(frame.number).unwrap());
        self.shown.push((frame.number, elapsed, error));
        whole
    }
}

fn scenario(name: &str, ceiling: u64, seconds: f64) -> Scenario {
    Scenario {
        ceiling,
        duration: Duration::from_secs_f64(seconds),
        ..Scenario::named(name).unwrap()
    }
}

fn run(pictures: &[Picture], name: &str, seconds: f64) -> (Watched, Report) {
    let mut watched = Watched::new(pictures, 100_000_000);
    let report = sim::run(&scenario(name, 100_000_000, seconds), &mut watched);
    (watched, report)
}

fn assert_settles(what: &str, watched: &Watched, report: &Report, within: f64, most_bitrate: f64) {
    let exact = watched.exact_after().as_secs_f64();
    let bitrate = report.during(within..).bitrate(|frame| frame.sent_bytes);
    println!("{what}: exact after {exact:.3} s, then {:.3} Mbit/s", bitrate / 1e6);
    assert!(exact <= within && bitrate < most_bitrate);
}

#[test]
fn a_still_desktop_turns_exact_and_goes_quiet() {
    let Some(still) = test_data("corpus/stills/desktop-code.png") else { return };
    for (link, within, most_bitrate) in [("clean", 0.5, 0.3e6), ("loss-5", 2.0, 0.5e6)] {
        let (watched, report) = run(&read(&still), link, within + 0.5);
        assert_settles(link, &watched, &report, within, most_bitrate);
    }
}

#[test]
#[ignore = "runs on the real clock, so it needs an idle machine; run with --ignored"]
fn a_still_desktop_settles_on_real_sockets_with_loss() {
    let Some(still) = test_data("corpus/stills/desktop-code.png") else { return };
    let sandbox = Sandbox::new();
    std::fs::copy(still, sandbox.path("whole.png")).unwrap();
    sandbox.ffmpeg("-i whole.png -vf crop=640:360:0:0 corner.png");
    let pictures = read(&sandbox.path("corner.png"));
    let [mut source, mut sink] = [(); 2].map(|()| Watched::new(&pictures, 16_000_000));
    let report =
        sim::run_on_sockets(&scenario("loss-5", 16_000_000, 4.0), true, &mut source, &mut sink)
            .unwrap();
    assert_settles("real sockets", &sink, &report, 2.0, 0.5e6);
}

#[test]
fn typing_on_an_exact_screen_stays_exact_in_a_tenth_of_the_budget() {
    let Some(clip) = test_data("corpus/clips/desktop-typing.mkv") else { return };
    const HELD: usize = 30;
    let clip = read(&clip);
    let pictures = [&vec![clip[0].clone(); HELD][..], &clip[..7]].concat();
    let (watched, report) = run(&pictures, "clean", 0.7);
    for number in HELD..pictures.len() {
        let frame = report.frames[number];
        println!("typing, frame {}: {} of {:?} bytes", number - HELD, frame.bytes, frame.budget);
        assert_eq!(watched.error(number as u64), 0);
        assert!(10 * frame.bytes < frame.budget.unwrap());
    }
}

#[test]
fn an_exact_screen_stays_exact_while_it_scrolls_under_15_megabits() {
    let Some(clip) = test_data("corpus/clips/desktop-scroll.mkv") else { return };
    const HELD: usize = 60;
    const CEILING: u64 = 15_000_000;
    let clip = read(&clip);
    let pictures = [&vec![clip[0].clone(); HELD][..], &clip[..]].concat();
    let mut scenario = scenario("clean", CEILING, pictures.len() as f64 / 60.0);
    scenario.link.round_trip = Duration::from_millis(2);
    let mut watched = Watched::new(&pictures, CEILING);
    let report = sim::run(&scenario, &mut watched);
    let bitrate = report.during(1.0..).bitrate(|frame| frame.sent_bytes);
    let sizes: Vec<_> = report.frames[HELD..].iter().map(|frame| frame.bytes).collect();
    println!("scrolling: {:.2} Mbit/s, in frames of {sizes:?} bytes", bitrate / 1e6);
    for number in HELD..pictures.len() {
        assert_eq!(watched.error(number as u64), 0, "frame {} of the clip", number - HELD);
    }
}

/// The stream's gain in PSNR over independent frames with the same budgets: on the first pass through
/// the clip, while the rate is still rising, and on as many frames half a second later.
fn gains_over_independent_frames(clip: &str) -> Option<[f64; 2]> {
    let pictures = read(&test_data(&format!("corpus/clips/{clip}.mkv"))?);
    let (mut watched, report) = run(&pictures, "clean", 0.85);
    let (format, layout) = (*pictures[0].format(), pictures[0].layout());
    let mut encoder = Encoder::new(&cpu(), format, layout, Rate::Budget(1 << 20)).unwrap();
    let mut decoder = Decoder::new(&cpu(), encoder.parameters()).unwrap();
    let gains = [0, 30].map(|first| {
        let (mut independent, mut streamed) = (0, 0);
        for number in first..first + pictures.len() {
            streamed += watched.error(number as u64);
            let picture = watched.pipeline.source(number as u64);
            encoder.set_budget(report.frames[number].budget.unwrap()).unwrap();
            decoder.decode(encoder.encode(&picture).unwrap().bytes()).unwrap();
            independent += squared_error(&[picture, decoder.picture().unwrap()]);
        }
        10.0 * (independent as f64 / streamed as f64).log10()
    });
    println!("{clip}: {gains:+.3?} dB");
    Some(gains)
}

#[test]
fn a_still_camera_gains_and_a_moving_one_loses_nothing() {
    for (clip, least) in [("strategy-village", [0.0, 0.3]), ("race-jungle", [-0.05; 2])] {
        let Some(gains) = gains_over_independent_frames(clip) else { return };
        assert!(gains[0] >= least[0] && gains[1] >= least[1]);
    }
}
