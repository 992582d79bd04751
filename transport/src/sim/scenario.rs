//! What a run streams through, and the standard cases.

use std::time::Duration;

use super::{Link, Loss, Radio, TokenBucket};
use crate::{StreamConfig, send::largest_budget};

const MEGABIT: u64 = 1_000_000;

/// Something that happens during a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    /// The link becomes this one.
    Link(Link),
    /// The player moves to another IP address. Virtual clock only.
    PlayerMoves,
    /// The host dies without closing its connections, and starts again. Virtual clock only.
    HostRestarts,
    /// The host's own interface refuses IP packets larger than this. Virtual clock only.
    HostMtu(usize),
}

/// A screen that moves and stands still by turns. Steady noise fills every budget, so it cannot show
/// how a stream starts after a pause or refines a still picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Motion {
    /// How long it moves, from the first frame on.
    pub moving: Duration,
    /// How long it then stands still.
    pub still: Duration,
}

/// Another flow through the same bottleneck. Virtual clock only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rival {
    /// Another host and player, with the same ceiling.
    Ondine,
    /// A download by QUIC with CUBIC congestion control.
    Cubic,
    /// A second player of the same host, behind a link of its own with this rate in bit/s.
    SlowPlayer(u64),
}

/// One run. Times count from the first frame.
#[derive(Clone, Debug, PartialEq)]
pub struct Scenario {
    /// The link at the start.
    pub link: Link,
    /// In order of time.
    pub changes: Vec<(Duration, Change)>,
    /// A rival, and when it starts.
    pub rival: Option<(Duration, Rival)>,
    /// The host's ceiling, in bit/s.
    pub ceiling: u64,
    /// How long the source runs.
    pub duration: Duration,
    /// How the [`Media`](super::Media) should move, if it is to stop at times.
    pub motion: Option<Motion>,
    /// Chooses the losses and the jitter.
    pub seed: u64,
    /// The size of an audio packet sent every 5 ms, or 0. Virtual clock only, as are the rest.
    pub audio_bytes: usize,
    /// How long encoding takes, and decoding.
    pub coding_time: Duration,
    /// The receive buffer that the player's kernel grants.
    pub receive_buffer_bytes: u32,
    /// How long the player leaves its socket unread, once in every 20 ms.
    pub player_stall: Duration,
    /// How much faster the player's clock runs, in parts per million.
    pub clock_drift: f64,
}

impl Default for Scenario {
    /// A minute under a 150 Mbit/s ceiling, on a clean link of 300 Mbit/s with a 20 ms round trip.
    fn default() -> Self {
        Self {
            link: Link::default(),
            changes: Vec::new(),
            rival: None,
            ceiling: 150 * MEGABIT,
            duration: Duration::from_secs(60),
            motion: None,
            seed: 1,
            audio_bytes: 0,
            coding_time: Duration::from_micros(500),
            receive_buffer_bytes: 8 << 20,
            player_stall: Duration::ZERO,
            clock_drift: 0.0,
        }
    }
}

impl Scenario {
    /// The names of the standard scenarios, and how each differs from the default.
    pub const NAMES: [(&str, &str); 17] = [
        ("clean", "300 Mbit/s with a 20 ms round trip"),
        ("loss-1", "1% random loss"),
        ("loss-5", "5% random loss"),
        ("loss-near", "1% random loss, 2 ms round trip"),
        ("bursts", "10% loss in bursts averaging 10 packets"),
        ("internet", "10 Mbit/s under as high a ceiling, 40 ms round trip, 2% random loss"),
        ("rate-fall", "50 Mbit/s with 200 ms of queue from 3 s to 6 s"),
        ("two-streams", "100 Mbit/s, and a second stream from 1 s"),
        ("cubic", "100 Mbit/s with 30 ms of queue, and a CUBIC flow from 1 s"),
        ("outage", "nothing passes from 3 s to 5 s"),
        ("wifi", "6 ms round trip, 5 ms of jitter, 1% reordering, 0.5% loss in bursts of 3"),
        ("narrow", "100 Mbit/s with 64 kB of queue"),
        ("policed", "100 Mbit/s with 1 ms of queue"),
        ("shaper", "a 20 Mbit/s token bucket of 32 kB with a queue; the screen moves and stops"),
        ("policer", "a 10 Mbit/s token bucket of 64 kB with none; the screen moves and stops"),
        ("dip", "a 2 Mbit/s shaper from 3 s to 8 s, when the screen stops moving"),
        ("wifi-stalls", "aggregation, and a 100 ms stall every 2 s; the screen moves and stops"),
    ];

    /// One of [`Self::NAMES`].
    pub fn named(name: &str) -> Option<Self> {
        let (ms, s) = (Duration::from_millis, Duration::from_secs);
        let clean = Link::default();
        let shared = Link { rate: 100 * MEGABIT, ..clean };
        let on = |link| Self { link, ..Self::default() };
        let temporarily = |from, to, link| Self {
            changes: vec![(s(from), Change::Link(link)), (s(to), Change::Link(clean))],
            ..Self::default()
        };
        let limited = |megabits, burst_bytes, queue| Link {
            bucket: Some(TokenBucket { rate: megabits * MEGABIT, burst_bytes, queue }),
            ..clean
        };
        let moving_for = |moving, still, scenario| Self {
            motion: Some(Motion { moving: s(moving), still: s(still) }),
            ..scenario
        };
        Some(match name {
            "clean" => on(clean),
            "loss-1" => on(Link { loss: Loss::Random(0.01), ..clean }),
            "loss-5" => on(Link { loss: Loss::Random(0.05), ..clean }),
            "loss-near" => on(Link { loss: Loss::Random(0.01), round_trip: ms(2), ..clean }),
            "bursts" => on(Link { loss: Loss::Bursts { share: 0.1, packets: 10.0 }, ..clean }),
            "internet" => {
                let (rate, loss) = (10 * MEGABIT, Loss::Random(0.02));
                Self { ceiling: rate, ..on(Link { rate, round_trip: ms(40), loss, ..clean }) }
            }
            "rate-fall" => temporarily(3, 6, Link { rate: 50 * MEGABIT, queue: ms(200), ..clean }),
            "two-streams" => Self { rival: Some((s(1), Rival::Ondine)), ..on(shared) },
            "cubic" => {
                Self { rival: Some((s(1), Rival::Cubic)), ..on(Link { queue: ms(30), ..shared }) }
            }
            "outage" => temporarily(3, 5, Link { loss: Loss::Random(1.0), ..clean }),
            "wifi" => on(Link {
                round_trip: ms(6),
                jitter: ms(5),
                reordering: 0.01,
                loss: Loss::Bursts { share: 0.005, packets: 3.0 },
                ..clean
            }),
            "narrow" => on(Link { queue: Duration::from_micros(5120), ..shared }),
            "policed" => on(Link { queue: ms(1), ..shared }),
            // As Linux's `tbf rate 20mbit burst 32k latency 30ms`, whose queue holds a burst more.
            "shaper" => moving_for(3, 3, on(limited(20, 32 << 10, ms(43)))),
            "policer" => moving_for(3, 3, on(limited(10, 64 << 10, ms(0)))),
            "dip" => moving_for(8, 4, temporarily(3, 8, limited(2, 32 << 10, ms(160)))),
            "wifi-stalls" => {
                let radio = Some(Radio { access: ms(4), stall: ms(100), stall_period: s(2) });
                moving_for(3, 3, on(Link { round_trip: ms(4), queue: ms(200), radio, ..clean }))
            }
            _ => return None,
        })
    }

    /// The largest budget that a frame of this stream gets, as
    /// [`Session::set_stream`](crate::Session::set_stream) returns it.
    pub fn largest_budget(&self, stream: &StreamConfig) -> usize {
        largest_budget(stream, self.ceiling as f64 / 8.0)
    }

    /// The same with the ceiling and every link's rate multiplied.
    pub fn scaled(mut self, factor: f64) -> Self {
        let changed = self.changes.iter_mut().filter_map(|(_, change)| match change {
            Change::Link(link) => Some(link),
            _ => None,
        });
        let rates = changed.chain([&mut self.link]).flat_map(|Link { rate, bucket, .. }| {
            bucket.as_mut().map(|bucket| &mut bucket.rate).into_iter().chain([rate])
        });
        for rate in rates.chain([&mut self.ceiling]) {
            *rate = (*rate as f64 * factor) as u64;
        }
        self
    }
}
