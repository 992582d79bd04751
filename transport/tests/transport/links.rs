//! The standard scenarios at full rate, for a part of the minute that `ondine bench stream` runs.

use std::time::Duration;

use ondine_transport::sim::{Link, Loss, Noise, Report, Rival, Scenario};

use crate::support::*;

const CEILING: f64 = 150.0 * MEGABIT;

fn sent(report: &Report) -> f64 {
    report.bitrate(|frame| frame.sent_bytes)
}

fn delivered(report: &Report) -> f64 {
    report.bitrate(|frame| frame.delivered_bytes)
}

/// Runs a lossy scenario, in which frames must still be timely and the ceiling must still hold.
fn lossy(name: &str, seconds: u64) -> Report {
    let scenario = scenario(name, seconds);
    let report = simulate(&scenario);
    check!(report.latency(0.99), <= scenario.link.round_trip / 2 + 2 * FRAME);
    for second in 0..seconds {
        check!(sent(&report.during(second as f64..second as f64 + 1.01)), <= CEILING);
    }
    report
}

#[test]
fn a_clean_link_is_filled_with_little_overhead() {
    let report = lossy("clean", 5);
    check!(report.whole_share(), == 1.0);
    check!(report.overhead_share(), <= 0.07);
    check!(sent(&report), >= 0.95 * CEILING);
}

#[test]
fn one_percent_loss_is_repaired() {
    let report = lossy("loss-1", 12);
    check!(report.whole_share(), >= 0.99);
    check!(report.parity_share(), <= 0.06);
}

#[test]
fn five_percent_loss_is_repaired_and_is_not_congestion() {
    let report = lossy("loss-5", 8);
    check!(report.whole_share(), >= 0.95);
    check!(report.parity_share(), <= 0.14);
    check!(sent(&report), >= 0.9 * CEILING);
}

#[test]
fn a_short_round_trip_resends_in_place_of_parity() {
    let report = lossy("loss-near", 8);
    check!(report.whole_share(), >= 0.999);
    check!(report.parity_share(), <= 0.01);
    check!(report.player.slices_resent, > 0);
}

#[test]
fn the_host_counts_the_loss_that_the_link_has() {
    let report = simulate_with(&scenario("loss-5", 3).scaled(0.1), Noise::new(640, 360));
    check!(report.player.frames_repaired, > 0);
    check!(report.player.frames_whole, > report.player.frames_partial);
    let loss = report.host.slices_lost as f64 / report.host.slices_sent as f64;
    assert!((0.04..0.06).contains(&loss), "{loss}");
}

#[test]
fn bursts_leave_every_frame_shown() {
    let report = lossy("bursts", 10);
    check!(report.shown_share(), == 1.0);
    check!(report.whole_share(), >= 0.85);
    check!(report.parity_share(), <= 0.3);
}

#[test]
fn the_rate_follows_a_link_that_falls_and_returns() {
    let report = simulate(&scenario("rate-fall", 10));
    let fallen = report.during(3.5..6.0);
    check!(fallen.frames.iter().map(|frame| frame.link_queue).max(), < Some(3 * FRAME));
    check!(delivered(&report.during(3.5..3.7)), >= 0.7 * 50.0 * MEGABIT);
    check!(delivered(&fallen), >= 0.7 * 50.0 * MEGABIT);
    check!(sent(&report.during(8.8..9.0)), >= 0.9 * CEILING);
}

#[test]
fn a_deep_queue_does_not_turn_slight_overload_into_lag() {
    let link = Link { rate: 14_000_000, queue: Duration::from_secs(1), ..Link::default() };
    let report = simulate(&Scenario { link, ceiling: 15_000_000, ..scenario("clean", 20) });
    check!(report.frames.iter().map(|frame| frame.link_queue).max(), < Some(3 * FRAME));
    check!(report.latency(1.0), <= link.round_trip / 2 + 3 * FRAME);
    check!(delivered(&report), >= 0.8 * link.rate as f64);
}

#[test]
fn two_streams_share_a_link_whichever_leaves_first() {
    for (scale, late_ms) in [(1.0, 1008), (0.1, 0), (0.1, 1004), (0.1, 1012)] {
        let rival = Some((ms(late_ms), Rival::Ondine));
        let scenario = Scenario { rival, ..scenario("two-streams", 12).scaled(scale) };
        let report = simulate_with(&scenario, Noise::new(640, 360)).during(2.0..);
        check!(delivered(&report), >= 0.35 * scenario.link.rate as f64);
        check!(report.bitrate(|frame| frame.rival_bytes), >= 0.35 * scenario.link.rate as f64);
    }
}

#[test]
fn a_stream_and_cubic_each_keep_a_share() {
    let report = simulate(&scenario("cubic", 20)).during(2.0..);
    check!(delivered(&report), >= 25.0 * MEGABIT);
    check!(report.bitrate(|frame| frame.rival_bytes), >= 25.0 * MEGABIT);
}

#[test]
fn a_whole_frame_follows_an_outage_at_once() {
    let report = simulate(&scenario("outage", 6));
    let shown = report.frames.iter().filter_map(|frame| frame.shown);
    let first = shown.filter(|shown| shown.whole).find(|shown| shown.decoded > ms(5000)).unwrap();
    check!(first.decoded, <= ms(5100));
    check!(sent(&report.during(3.5..5.0)), < 0.1 * MEGABIT);
    check!(sent(&report.during(5.2..)), >= 0.9 * CEILING);
    check!(report.parity_share(), <= 0.01);
}

#[test]
fn jitter_and_reordering_are_not_congestion() {
    let report = lossy("wifi", 6);
    check!(report.whole_share(), >= 0.97);
    check!(sent(&report), >= 0.85 * CEILING);
    let link = Link { jitter: ms(20), ..Link::default() };
    check!(sent(&simulate(&Scenario { link, ..scenario("clean", 5) }).during(2.0..)), >= 0.8 * CEILING);
}

#[test]
fn loss_without_delay_is_yielded_to_when_the_rate_causes_it() {
    let report = simulate(&scenario("policed", 8)).during(1.0..);
    check!(report.whole_share(), >= 0.98);
    check!(delivered(&report), >= 0.98 * sent(&report));
    check!(delivered(&report), >= 75.0 * MEGABIT);
}

#[test]
fn a_seed_gives_one_result() {
    let link = Link { loss: Loss::Random(0.03), jitter: ms(2), ..Link::default() };
    let scenario = Scenario { link, ..scenario("clean", 3) }.scaled(0.1);
    assert_eq!(simulate(&scenario), simulate(&scenario));
    assert_ne!(simulate(&scenario), simulate(&Scenario { seed: 2, ..scenario.clone() }));
}
