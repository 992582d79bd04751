//! Links on which a frame is only a few datagrams, and buckets that jitter hides.

use ondine_transport::sim::{Link, Loss, Noise, Report, Scenario};

use crate::support::*;

/// Streams for 20 s, with the usable size of a predicted 720p frame, and leaves out the start.
fn steady(link: Link, ceiling: u64) -> Report {
    steady_with_seed(link, ceiling, 1)
}

fn steady_with_seed(link: Link, ceiling: u64, seed: u64) -> Report {
    let mut noise = Noise::new(1280, 720);
    noise.stream.usable_bytes = 1280 * 720 / 500;
    simulate_with(&Scenario { link, ceiling, seed, ..scenario("clean", 20) }, noise).during(2.0..)
}

fn frame_bitrate(report: &Report) -> f64 {
    let bytes: usize = report.frames.iter().map(|frame| frame.bytes).sum();
    8.0 * bytes as f64 / (FRAME * report.frames.len() as u32).as_secs_f64()
}

#[test]
fn the_capacity_of_a_slow_link_is_measured_so_that_no_queue_builds() {
    let link = Link { rate: 2_000_000, round_trip: ms(40), ..Link::default() };
    let report = steady(link, 100_000_000);
    check!(report.whole_share(), == 1.0);
    check!(report.latency(1.0), <= link.round_trip / 2 + FRAME + ms(2));
    check!(frame_bitrate(&report), >= 1.6 * MEGABIT);
}

#[test]
fn small_frames_are_repaired_with_small_parity() {
    let link = Link { round_trip: ms(40), loss: Loss::Random(0.02), ..Link::default() };
    let report = steady(link, 2_000_000);
    check!(report.shown_share(), == 1.0);
    check!(report.whole_share(), >= 0.99);
    check!(report.parity_share(), <= 0.18);
    check!(frame_bitrate(&report), >= 1.4 * MEGABIT);
}

#[test]
fn probing_a_slow_policer_costs_few_frames() {
    let link = scenario("policer", 0).scaled(0.2).link;
    let report = steady(link, 100_000_000);
    check!(report.whole_share(), >= 0.95);
    check!(frame_bitrate(&report), >= 1.6 * MEGABIT);
}

#[test]
fn jitter_does_not_hide_a_shaper() {
    let link = Link { jitter: ms(10), ..scenario("shaper", 0).link };
    let fixed = steady(link, 18_000_000);
    for seed in 1..=8 {
        println!("seed {seed}");
        let report = steady_with_seed(link, 100_000_000, seed);
        check!(report.whole_share(), >= 0.95);
        check!(report.latency(0.95), <= fixed.latency(0.95) + ms(8));
        check!(frame_bitrate(&report), >= 0.85 * frame_bitrate(&fixed));
    }
}

#[test]
fn jitter_does_not_make_a_bottleneck_seem_wider() {
    let link = Link { rate: 20_000_000, jitter: ms(10), ..Link::default() };
    for seed in 1..=4 {
        println!("seed {seed}");
        let report = steady_with_seed(link, 100_000_000, seed);
        check!(report.whole_share(), >= 0.95);
        check!(frame_bitrate(&report), >= 16.0 * MEGABIT);
    }
}

/// About one seed in sixteen loses the packet with `Welcome` or with `Stream`.
#[test]
fn the_first_frames_are_shown_even_if_the_control_stream_loses_a_packet() {
    for seed in 1..=200 {
        let scenario = Scenario { seed, duration: ms(200), ..scenario("internet", 0) };
        let report = simulate_with(&scenario, Noise::new(320, 180));
        assert_eq!(report.shown_share(), 1.0, "seed {seed}");
    }
}
