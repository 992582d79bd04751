//! A screen that moves and then stops, and the time that it may take to become exact.

use std::time::Duration;

use ondine_bench::stream::{Options, Pipeline, Source};
use ondine_codec::{Backend, BackendChoice, Colour, Encoder, Format, Rate, Sampling};
use ondine_transport::sim::{self, Change, Link, Loss, Motion, Report, Scenario, TokenBucket};

pub const MEGABIT: u64 = 1_000_000;

pub fn cpu() -> Backend {
    Backend::open(BackendChoice::Cpu, None, Some(1.try_into().unwrap())).unwrap()
}

pub fn format(width: u32, height: u32, sampling: Sampling) -> Format {
    Format { width, height, depth: 8, sampling, colour: Colour::BT709 }
}

/// Streams the built-in scene.
pub fn stream(format: Format, scenario: &Scenario) -> (Pipeline, Report) {
    let mut pipeline =
        Pipeline::new(&cpu(), Source::Scene(format), scenario, Options::default()).unwrap();
    let report = sim::run(scenario, &mut pipeline);
    (pipeline, report)
}

#[derive(Clone, Debug)]
pub struct Case {
    pub format: Format,
    /// Its duration and its motion are left to [`Self::run`].
    pub scenario: Scenario,
    /// When the screen stops.
    pub stop: Duration,
}

impl Case {
    /// A size, a ceiling from 0.5 Mbit/s up, a round trip, a kind of loss and a dip, all by `seed`.
    pub fn random(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut between = |low: f64, high: f64| low * (high / low).powf(random.f64());
        let ceiling = between(0.5e6, 200e6);
        // Pictures that take more than seconds to send would only make the test slow.
        let pixels = between(4e3, (ceiling / 4.0).min(2.1e6));
        let width = (pixels * between(1.0, 2.5)).sqrt();
        let round_trip = Duration::from_secs_f64(between(0.001, 0.08));
        let (share, packets) = (between(0.002, 0.05), between(1.5, 5.0));
        let (dip_rate, burst_bytes) =
            (between(0.7e6, 0.7e6 + ceiling) as u64, between(1e4, 1e5) as u64);
        let queue = Duration::from_secs_f64(between(0.04, 0.3));
        let [start, length, stop] = [between(0.3, 1.0), between(0.3, 2.0), between(0.7, 1.3)];

        let losses = [Loss::Random(0.0), Loss::Random(share), Loss::Bursts { share, packets }];
        let link = Link { round_trip, loss: losses[random.usize(..3)], ..Link::default() };
        let limited = |queue| Link {
            bucket: Some(TokenBucket { rate: dip_rate, burst_bytes, queue }),
            ..link
        };
        let dips =
            [link, Link { rate: dip_rate, queue, ..link }, limited(queue), limited(Duration::ZERO)];
        let changes = [(start, dips[random.usize(..4)]), (start + length, link)];
        let changes = changes.map(|(at, link)| (Duration::from_secs_f64(at), Change::Link(link)));
        let sampling = [Sampling::Rgb, Sampling::Yuv420, Sampling::Yuv444][random.usize(..3)];
        let format = format(width as u32, (pixels / width) as u32, sampling);
        Self {
            format: Format { depth: [8, 8, 10, 16][random.usize(..4)], ..format },
            scenario: Scenario {
                link,
                changes: changes.into(),
                ceiling: ceiling as u64,
                seed,
                ..Scenario::default()
            },
            stop: Duration::from_secs_f64((start + length) * stop),
        }
    }

    /// The seconds that `bytes` need from the stop on, at all that the ceiling and the link let through.
    fn time_needed(&self, bytes: usize) -> f64 {
        let rate = |link: Link| {
            let (Loss::Random(share) | Loss::Bursts { share, .. }) = link.loss;
            link.capacity().min(self.scenario.ceiling) as f64 * (1.0 - share) / 8.0
        };
        let (mut link, mut time, mut left) = (self.scenario.link, 0.0, bytes as f64);
        for &(at, change) in &self.scenario.changes {
            let span = at.saturating_sub(self.stop).as_secs_f64() - time;
            let Change::Link(next) = change else { continue };
            if rate(link) * span >= left {
                break;
            }
            (link, time, left) = (next, time + span, left - rate(link) * span);
        }
        time + left / rate(link)
    }

    /// The time from the stop until the picture is exact, as a share of twice the time that its
    /// lossless bytes need, plus a second. It is infinite if it takes half as long again as that.
    pub fn run(&self) -> f64 {
        let motion = Some(Motion { moving: self.stop, still: Duration::from_secs(3600) });
        let mut scenario = Scenario { motion, ..self.scenario.clone() };
        let source = Source::Scene(self.format);
        let mut pipeline = Pipeline::new(&cpu(), source, &scenario, Options::default()).unwrap();
        let in_the_pause = 60 * (self.stop.as_secs() + 2);
        let still = pipeline.source(in_the_pause);
        let mut lossless =
            Encoder::new(&cpu(), self.format, still.layout(), Rate::Lossless).unwrap();
        let bound = 2.0 * self.time_needed(lossless.encode(&still).unwrap().bytes().len()) + 1.0;

        scenario.duration = self.stop + Duration::from_secs_f64(1.5 * bound);
        let report = sim::run(&scenario, &mut pipeline);
        assert!(report.frames.iter().all(|frame| frame.bytes <= frame.budget.unwrap_or(0)));
        let Some(&Some(exact)) = pipeline.exact_after().first() else { return f64::INFINITY };
        let [still, shown] = pipeline.source_and_shown(in_the_pause).unwrap();
        assert!(still.to_picture() == shown.to_picture(), "the decoder is wrongly sure");
        pipeline.finish().unwrap();
        exact.as_secs_f64() / bound
    }
}
