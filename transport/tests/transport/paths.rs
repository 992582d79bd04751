//! Narrow paths, odd sources and sessions that change, on the simulated link.

use std::time::Duration;

use ondine_transport::{
    Bytes, ReceivedFrame, StreamConfig,
    sim::{self, Change, Coded, Link, Loss, Media, Noise, Report, Rival, Scenario},
};

use crate::support::*;

/// A tenth of the standard rates, for what does not depend on them.
fn small(name: &str, seconds: u64) -> Scenario {
    scenario(name, seconds).scaled(0.1)
}

/// The longest time from one whole frame to the next.
fn longest_gap(report: &Report) -> Duration {
    let shown = report.frames.iter().filter_map(|frame| frame.shown.filter(|shown| shown.whole));
    let times: Vec<_> = shown.map(|shown| shown.decoded).collect();
    times.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap()
}

#[test]
fn a_slower_hop_with_a_short_queue_loses_nothing_at_70_percent_load() {
    for (rate, seconds) in [(20_000_000, 3), (100_000_000, 3), (1_000_000_000, 1)] {
        let queue = Duration::from_secs_f64(64_000.0 * 8.0 / rate as f64);
        let link = Link { rate, queue, round_trip: ms(2), ..Link::default() };
        let ceiling = rate / 10 * 7;
        let report = simulate(&Scenario { link, ceiling, ..scenario("clean", seconds) });
        check!(report.overflows, == 0);
        check!(report.during(0.6..).bitrate(|frame| frame.sent_bytes), >= 0.95 * ceiling as f64);
    }
}

#[test]
fn a_small_receive_buffer_does_not_overflow_while_its_reader_stalls() {
    let link = Link { rate: 10_000_000_000, round_trip: ms(1), ..Link::default() };
    let scenario = Scenario {
        link,
        receive_buffer_bytes: 208 << 10,
        player_stall: ms(3),
        ..scenario("clean", 3)
    };
    let report = simulate(&scenario);
    check!(report.overflows, == 0);
    check!(report.whole_share(), == 1.0);
    check!(report.during(1.0..).bitrate(|frame| frame.sent_bytes), >= 0.95 * 150.0 * MEGABIT);
    // With room to spare, the same link is used at its own speed.
    let roomy = simulate(&Scenario { receive_buffer_bytes: 8 << 20, ..scenario });
    check!(roomy.latency(0.5), < report.latency(0.5) / 2);
}

#[test]
fn noise_at_the_highest_rate_arrives_whole_through_1200_byte_datagrams() {
    let link = Link { rate: 2_500_000_000, round_trip: ms(1), mtu: 1228, ..Link::default() };
    let report = simulate(&Scenario { link, ceiling: 1_000_000_000, ..scenario("clean", 1) });
    check!(report.whole_share(), == 1.0);
    check!(report.frames.last().unwrap().bytes, > 1_800_000);
    check!(report.player.slices_received, == report.host.slices_sent);
    check!(report.host.datagrams_dropped, == 0);
}

#[test]
fn a_1280_byte_path_works_from_the_start_and_when_it_comes_mid_stream() {
    let mut scenario = small("clean", 4);
    let narrow = Link { mtu: 1280, ..scenario.link };
    check!(simulate(&Scenario { link: narrow, ..scenario.clone() }).whole_share(), == 1.0);
    scenario.changes = vec![(ms(1000), Change::Link(narrow))];
    let report = simulate(&scenario);
    check!(longest_gap(&report), < ms(500));
    check!(report.during(1.5..).whole_share(), == 1.0);
    check!(report.during(2.0..).bitrate(|frame| frame.sent_bytes), >= 0.9 * scenario.ceiling as f64);
}

#[test]
fn a_smaller_mtu_on_the_hosts_own_interface_costs_a_frame_or_two() {
    for (scale, seed) in [(0.02, 1), (0.1, 2), (1.0, 3)] {
        let changes = vec![(ms(1000 + 7 * seed), Change::HostMtu(1280))];
        let scenario = Scenario { changes, ..scenario("clean", 3).scaled(scale) };
        let report = simulate_with(&scenario, Noise::new(640, 360));
        check!(longest_gap(&report), < 4 * FRAME);
        check!(report.during(1.1..).whole_share(), == 1.0);
        check!(report.during(2.0..).bitrate(|frame| frame.sent_bytes), >= 0.9 * scenario.ceiling as f64);
    }
}

#[test]
fn a_starved_stream_lowers_its_frame_rate_and_keeps_its_frames_usable() {
    let link = Link { rate: 5_000_000, ..Link::default() };
    let report = simulate(&Scenario { link, ..scenario("clean", 10) }).during(3.0..);
    let usable = Noise::new(1920, 1080).stream.usable_bytes;
    check!(report.frames.iter().filter_map(|frame| frame.budget).min(), >= Some(usable * 95 / 100));
    assert!((0.25..0.5).contains(&report.whole_share()), "{}", report.whole_share());
    check!(longest_gap(&report), < ms(100));
}

#[test]
fn a_source_of_few_frames_is_repaired_on_a_long_path_too() {
    let mut noise = Noise::new(640, 360);
    noise.stream.frame_interval = ms(500);
    let link = Link { round_trip: ms(80), loss: Loss::Random(0.02), ..Link::default() };
    let scenario = Scenario { link, ceiling: 2_000_000, ..scenario("clean", 30) };
    check!(simulate_with(&scenario, noise).during(3.0..).whole_share(), >= 0.95);
}

#[test]
fn audio_goes_ahead_of_video_and_inside_the_ceiling() {
    let scenario = Scenario { audio_bytes: 400, ..small("clean", 6) };
    let report = simulate(&scenario);
    check!(report.audio_delays.len(), >= 1200);
    check!(report.audio_delays.iter().max(), < Some(&(scenario.link.round_trip / 2 + FRAME / 2)));
    check!(report.whole_share(), == 1.0);
    let sent = report.during(1.0..).bitrate(|frame| frame.sent_bytes);
    assert!((0.95..=1.0).contains(&(sent / scenario.ceiling as f64)), "{sent}");
}

/// Frames that fill their budget, but for 100 bytes each in a spell of stillness.
struct StillSpell {
    noise: Noise,
    still: std::ops::Range<u64>,
    decoded: Vec<u64>,
    confirmed: Vec<u64>,
}

impl Media for StillSpell {
    fn stream(&mut self) -> StreamConfig {
        self.noise.stream()
    }

    fn encode(&mut self, number: u64, budget: usize, confirmed: &[u64]) -> Coded {
        assert!(confirmed.iter().all(|number| self.decoded.contains(number)));
        self.confirmed.extend(confirmed);
        self.noise.encode(number, if self.still.contains(&number) { 100 } else { budget }, &[])
    }

    fn decode(&mut self, frame: &ReceivedFrame, elapsed: Duration) -> bool {
        let is_whole = self.noise.decode(frame, elapsed);
        self.decoded.extend(is_whole.then_some(frame.number));
        is_whole
    }
}

#[test]
fn a_still_screen_costs_next_to_nothing_and_keeps_its_budget() {
    for (name, first_still, cost) in [("clean", 60, 0.2), ("clean", 0, 0.2), ("loss-5", 60, 0.4)] {
        let (noise, still) = (Noise::new(1920, 1080), first_still..900);
        let mut media = StillSpell { noise, still, decoded: vec![], confirmed: vec![] };
        let report = sim::run(&Scenario { ceiling: 100_000_000, ..scenario(name, 16) }, &mut media);
        let quiet = report.during(1.5..14.5);
        check!(quiet.bitrate(|frame| frame.sent_bytes), < cost * MEGABIT);
        check!(quiet.whole_share(), >= 0.99);
        check!(report.frames[900].bytes, >= 160_000);
        check!(report.during(15.0..).whole_share(), >= 0.95);
        assert!(media.confirmed.is_sorted());
        check!(media.confirmed.len(), >= media.decoded.len() - 5);
    }
}

#[test]
fn the_player_returns_after_a_move_a_restart_and_a_long_outage() {
    let link = small("clean", 0).link;
    let dead = Change::Link(Link { loss: Loss::Random(1.0), ..link });
    for (changes, gap_ms) in [
        (vec![(ms(1000), Change::PlayerMoves)], 200),
        (vec![(ms(1000), Change::HostRestarts)], 300),
        (vec![(ms(1000), dead), (ms(11_000), Change::Link(link))], 10_000 + 800),
    ] {
        let report = simulate(&Scenario { changes, ..small("clean", 14) });
        check!(longest_gap(&report), <= ms(gap_ms));
        check!(report.during(12.5..).whole_share(), == 1.0);
        check!(report.during(12.5..).bitrate(|frame| frame.delivered_bytes), >= 14.0 * MEGABIT);
    }
}

/// Changes its parameters every ten frames.
struct Resizing {
    noise: Noise,
    next: u64,
    epochs: Vec<(u64, Bytes)>,
}

fn parameters_of(number: u64) -> Bytes {
    (number / 10).to_string().into()
}

impl Media for Resizing {
    fn stream(&mut self) -> StreamConfig {
        StreamConfig { parameters: parameters_of(self.next), ..self.noise.stream() }
    }

    fn encode(&mut self, number: u64, budget: usize, confirmed: &[u64]) -> Coded {
        assert!(confirmed.iter().all(|&old| parameters_of(old) == parameters_of(self.next)));
        let coded = self.noise.encode(number, budget, &[]);
        assert_eq!(number, self.next, "this link gives no cause to skip");
        self.next += 1;
        coded
    }

    fn decode(&mut self, frame: &ReceivedFrame, elapsed: Duration) -> bool {
        assert_eq!(frame.parameters, parameters_of(frame.number));
        self.epochs.push((frame.epoch, frame.parameters.clone()));
        self.noise.decode(frame, elapsed)
    }
}

#[test]
fn frames_and_confirmations_stay_within_their_epoch_under_loss() {
    let mut media = Resizing { noise: Noise::new(640, 360), next: 0, epochs: vec![] };
    let report = sim::run(&small("loss-5", 10), &mut media);
    check!(report.shown_share(), >= 0.95);
    assert!(
        media.epochs.windows(2).all(|pair| (pair[0].0 == pair[1].0) == (pair[0].1 == pair[1].1))
    );
}

#[test]
fn a_slow_player_takes_only_what_it_can_use_of_the_ceiling() {
    let rival = Some((ms(500), Rival::SlowPlayer(2_000_000)));
    let scenario = Scenario { rival, ..small("clean", 10) };
    let report = simulate_with(&scenario, Noise::new(640, 360));
    check!(report.whole_share(), == 1.0);
    check!(report.latency(1.0), < scenario.link.round_trip / 2 + FRAME);
    let steady = report.during(4.0..);
    check!(steady.bitrate(|frame| frame.delivered_bytes), >= 12.0 * MEGABIT);
    check!(steady.bitrate(|frame| frame.rival_bytes), >= 1.4 * MEGABIT);
    check!(report.bitrate(|frame| frame.sent_bytes), <= scenario.ceiling as f64);
}

#[test]
fn latency_figures_and_the_rate_hold_between_drifting_clocks() {
    for clock_drift in [-200.0, 200.0] {
        let scenario = Scenario { clock_drift, ..scenario("clean", 150).scaled(0.02) };
        let report = simulate_with(&scenario, Noise::new(320, 180));
        let error = report.quantile(1.0, |frame, shown| {
            shown.stages.total().abs_diff(shown.decoded - frame.captured)
        });
        check!(error, < ms(2));
        check!(report.during(140.0..).bitrate(|frame| frame.sent_bytes), >= 0.95 * scenario.ceiling as f64);
    }
}
