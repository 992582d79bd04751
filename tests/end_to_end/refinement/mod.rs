//! The real encoder behind shapers, policers and dips, with a screen that moves and stops. The clock
//! is virtual. Run with `--nocapture` to see the figures.

mod case;

use std::time::Duration;

use ondine_bench::stream::{Options, Pipeline, Source};
use ondine_codec::Sampling;
use ondine_transport::sim::{self, Change, Coded, Link, Media, Motion, Report, Scenario};
use ondine_transport::{ReceivedFrame, StreamConfig};

use self::case::{Case, MEGABIT, cpu, format, stream};

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

fn named(name: &str, seconds: u64) -> Scenario {
    Scenario { duration: Duration::from_secs(seconds), ..Scenario::named(name).unwrap() }
}

#[track_caller]
fn assert_in_time(case: &Case) -> f64 {
    let share = case.run();
    assert!(share <= 1.0, "exact after {share:.2} of the time allowed: {case:#?}");
    share
}

#[test]
fn a_still_screen_turns_exact_in_time_after_a_dip() {
    let shaped = named("dip", 0);
    let slow = Link { rate: 2 * MEGABIT, queue: ms(200), ..Link::default() };
    let policed = Scenario::named("policer").unwrap().scaled(0.2).link;
    let Change::Link(shaper) = shaped.changes[0].1 else { panic!("a dip changes the link") };
    for dip in [shaper, slow, policed] {
        let changes = vec![(ms(300), Change::Link(dip)), (ms(2000), Change::Link(shaped.link))];
        let scenario = Scenario { changes, ..shaped.clone() };
        assert_in_time(&Case {
            format: format(1280, 720, Sampling::Rgb),
            scenario,
            stop: ms(2000),
        });
    }
}

#[test]
fn a_still_screen_turns_exact_in_time_under_a_low_ceiling() {
    for (format, ceiling, round_trip) in [
        (format(640, 360, Sampling::Rgb), 1_200_000, 20),
        // A block is larger than a frame's share.
        (format(160, 96, Sampling::Rgb), 500_000, 2),
        // There are more slots than a frame has bytes.
        (format(1920, 1080, Sampling::Yuv420), 500_000, 20),
        (format(960, 540, Sampling::Rgb), 4 * MEGABIT, 200),
    ] {
        let link = Link { round_trip: ms(round_trip), ..Link::default() };
        let scenario = Scenario { link, ceiling, ..Scenario::default() };
        assert_in_time(&Case { format, scenario, stop: ms(300) });
    }
}

/// `ONDINE_TEST_SEEDS` says how many cases to try.
#[test]
fn a_still_screen_turns_exact_in_time_at_any_size_ceiling_dip_and_loss() {
    let seeds = std::env::var("ONDINE_TEST_SEEDS").map_or(16, |count| count.parse().unwrap());
    let worst = (0..seeds).map(|seed| assert_in_time(&Case::random(seed))).fold(0.0, f64::max);
    println!("the slowest of {seeds} cases took {worst:.2} of the time allowed");
}

fn p95(report: &Report) -> Duration {
    report.during(0.5..).latency(0.95)
}

#[test]
fn a_token_buckets_burst_is_not_taken_for_capacity() {
    let (format, motion) =
        (format(480, 270, Sampling::Rgb), Some(Motion { moving: ms(2000), still: ms(1000) }));
    for (name, round_trip) in [("shaper", 1), ("shaper", 20), ("policer", 1), ("policer", 20)] {
        let mut scenario = Scenario { motion, ..named(name, 9) };
        scenario.link.round_trip = ms(round_trip);
        let (_, report) = stream(format, &scenario);
        let ceiling = scenario.link.capacity() / 10 * 9;
        let (_, fixed) = stream(format, &Scenario { ceiling, ..scenario });
        let (whole, latency, best) = (report.whole_share(), p95(&report), p95(&fixed));
        println!("{name}, {round_trip} ms: {whole:.3} whole, p95 {latency:.1?} against {best:.1?}");
        assert!(whole >= 0.95 && latency <= best + ms(8));
        let moving = |run: &Report| run.during(6.2..8.0).bitrate(|frame| frame.delivered_bytes);
        assert!(moving(&report) >= 0.9 * moving(&fixed));
    }
}

#[test]
fn wifi_stalls_cost_only_the_frames_within_them() {
    let scenario = Scenario { ceiling: 40 * MEGABIT, ..named("wifi-stalls", 9) };
    // With motion search the scene would need less than the ceiling, which could then not be checked.
    let options = Options { independent: true, ..Options::default() };
    let source = Source::Scene(format(640, 360, Sampling::Rgb));
    let mut pipeline = Pipeline::new(&cpu(), source, &scenario, options).unwrap();
    let report = sim::run(&scenario, &mut pipeline);
    assert!(report.whole_share() > 0.92, "{}", report.whole_share());
    assert!(report.during(6.2..7.8).bitrate(|frame| frame.sent_bytes) > 0.9 * 40e6);
    assert!(pipeline.exact_after()[0].is_some_and(|time| time < ms(500)));
}

#[test]
fn a_stream_starts_clean_after_its_host_restarts() {
    let motion = Some(Motion { moving: ms(1500), still: ms(1000) });
    let changes = vec![(ms(500), Change::HostRestarts)];
    let scenario = Scenario { motion, changes, ..named("clean", 2).scaled(0.1) };
    let (mut pipeline, report) = stream(format(320, 180, Sampling::Rgb), &scenario);
    assert_eq!(report.during(1.0..).whole_share(), 1.0);
    let [source, shown] = pipeline.source_and_shown(119).unwrap();
    assert!(source.to_picture() == shown.to_picture());
    pipeline.finish().unwrap();
}

/// Sends a still picture in every frame, as a file does, and notes how much of it is shown exactly.
struct Unchanging {
    pipeline: Pipeline,
    exact_rows: Vec<usize>,
}

impl Media for Unchanging {
    fn stream(&mut self) -> StreamConfig {
        self.pipeline.stream()
    }

    fn encode(&mut self, number: u64, budget: usize, confirmed: &[u64]) -> Coded {
        self.pipeline.encode(number, budget, confirmed)
    }

    fn decode(&mut self, frame: &ReceivedFrame, elapsed: Duration) -> bool {
        let is_whole = self.pipeline.decode(frame, elapsed);
        let [source, shown] = self.pipeline.source_and_shown(frame.number).unwrap();
        self.exact_rows.push(source.rows(1).zip(shown.rows(1)).filter(|(a, b)| a == b).count());
        is_whole
    }
}

#[test]
fn what_is_exact_and_unchanged_stays_exact_behind_a_policer() {
    let motion = Some(Motion { moving: Duration::ZERO, still: Duration::from_secs(60) });
    for (round_trip, scale) in [(1, 1.0), (20, 1.0), (60, 0.4)] {
        let mut scenario = Scenario { motion, ..named("policer", 4) };
        scenario.link.round_trip = ms(round_trip);
        scenario.link = scenario.clone().scaled(scale).link;
        let source = Source::Scene(format(960, 540, Sampling::Rgb));
        let pipeline = Pipeline::new(&cpu(), source, &scenario, Options::default()).unwrap();
        let mut media = Unchanging { pipeline, exact_rows: Vec::new() };
        sim::run(&scenario, &mut media);
        assert!(media.exact_rows.is_sorted(), "{:?}", media.exact_rows);
        assert_eq!(media.exact_rows.last(), Some(&540));
    }
}
