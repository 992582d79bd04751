//! The model of a link. A packet passes a token bucket, then a bottleneck with a queue, and then
//! delay and loss.

use std::time::{Duration, Instant};

/// How a link loses packets that its queue had room for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// Each packet alone, with this probability.
    Random(f64),
    /// In runs of geometric length.
    Bursts {
        /// The share of packets lost.
        share: f64,
        /// The mean length of a run.
        packets: f64,
    },
}

/// A rate limit that lets a burst through at the link's full speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenBucket {
    /// In bit/s, with UDP and IP headers.
    pub rate: u64,
    /// The largest burst.
    pub burst_bytes: u64,
    /// How long a packet may wait for tokens. A shaper has such a queue, and a policer has none.
    pub queue: Duration,
}

/// A radio that sends packets in aggregates, and now and then leaves the channel to scan others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Radio {
    /// The longest wait for the channel. All that has queued by then is delivered together.
    pub access: Duration,
    /// How long a scan holds up both directions.
    pub stall: Duration,
    /// The time from one scan to the next.
    pub stall_period: Duration,
}

/// A path, alike in both directions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// In bit/s, with UDP and IP headers.
    pub rate: u64,
    /// How long a packet may wait for the bottleneck. Those that would wait longer are dropped.
    pub queue: Duration,
    /// With empty queues.
    pub round_trip: Duration,
    /// The longest random pause before a packet is delivered. Those behind it wait too, and then
    /// come in a bunch, as on Wi-Fi.
    pub jitter: Duration,
    /// The share of packets that are overtaken by those sent in the next two milliseconds.
    pub reordering: f64,
    /// Loss that is not congestion.
    pub loss: Loss,
    /// The largest IP packet. Larger ones vanish.
    pub mtu: usize,
    /// A shaper or a policer before the bottleneck.
    pub bucket: Option<TokenBucket>,
    /// Wi-Fi's aggregation and stalls.
    pub radio: Option<Radio>,
}

impl Default for Link {
    fn default() -> Self {
        Self {
            rate: 300_000_000,
            queue: Duration::from_millis(50),
            round_trip: Duration::from_millis(20),
            jitter: Duration::ZERO,
            reordering: 0.0,
            loss: Loss::Random(0.0),
            mtu: 1500,
            bucket: None,
            radio: None,
        }
    }
}

impl Link {
    /// What it carries in the long run, in bit/s.
    pub fn capacity(&self) -> u64 {
        self.bucket.map_or(self.rate, |bucket| bucket.rate.min(self.rate))
    }
}

const OVERTAKEN_BY: Duration = Duration::from_millis(2);

/// The state of a bottleneck.
#[derive(Clone, Copy, Default)]
pub(crate) struct Congestion {
    /// How long a packet would wait now.
    pub queue: Duration,
    /// The packets dropped so far, for want of room or of tokens.
    pub overflows: u64,
}

/// One direction of a link.
pub(super) struct Hop {
    pub link: Link,
    random: fastrand::Rng,
    origin: Instant,
    /// When the token bucket will be full again, if nothing more is sent.
    refilled: Instant,
    busy_until: Instant,
    /// When the radio sends its newest aggregate.
    aggregate: Instant,
    last_arrival: Instant,
    in_burst: bool,
    overflows: u64,
}

impl Hop {
    pub fn new(now: Instant, link: Link, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self {
            link,
            random,
            origin: now,
            refilled: now,
            busy_until: now,
            aggregate: now,
            last_arrival: now,
            in_burst: false,
            overflows: 0,
        }
    }

    pub fn congestion(&self, now: Instant) -> Congestion {
        Congestion { queue: self.queue(now), overflows: self.overflows }
    }

    fn queue(&self, now: Instant) -> Duration {
        self.busy_until.saturating_duration_since(now)
    }

    /// When a packet of this size arrives, if it does.
    pub fn carry(&mut self, now: Instant, bytes: usize) -> Option<Instant> {
        if bytes > self.link.mtu {
            return None;
        }
        let admitted = self.take_tokens(now, bytes);
        let Some(admitted) = admitted.filter(|&time| self.queue(time) <= self.link.queue) else {
            self.overflows += 1;
            return None;
        };
        let start = self.after_stall(self.busy_until.max(admitted));
        self.busy_until = start + sending_time(bytes as u64, self.link.rate);
        if self.is_lost() {
            return None;
        }
        let mut arrival = self.departure() + self.link.round_trip / 2;
        if arrival > self.last_arrival {
            arrival += self.link.jitter.mul_f64(self.random.f64());
        }
        self.last_arrival = self.last_arrival.max(arrival);
        let is_overtaken = self.random.f64() < self.link.reordering;
        Some(self.last_arrival + if is_overtaken { OVERTAKEN_BY } else { Duration::ZERO })
    }

    /// When the token bucket lets a packet go, unless it drops it.
    fn take_tokens(&mut self, now: Instant, bytes: usize) -> Option<Instant> {
        let Some(TokenBucket { rate, burst_bytes, queue }) = self.link.bucket else {
            return Some(now);
        };
        let refilled = self.refilled.max(now) + sending_time(bytes as u64, rate);
        let wait = (refilled - now).saturating_sub(sending_time(burst_bytes, rate));
        (wait <= queue).then(|| {
            self.refilled = refilled;
            now + wait
        })
    }

    /// The first moment from `time` on at which the radio is on its channel. A stall ends each period.
    fn after_stall(&self, time: Instant) -> Instant {
        let Some(Radio { stall, stall_period, .. }) = self.link.radio else { return time };
        let phase = (time - self.origin).as_nanos() % stall_period.as_nanos().max(1);
        let left = stall_period.saturating_sub(Duration::from_nanos(phase as u64));
        if left <= stall { time + left } else { time }
    }

    /// When the packet that last passed the bottleneck goes on, alone or in an aggregate.
    fn departure(&mut self) -> Instant {
        let Some(radio) = self.link.radio else { return self.busy_until };
        if self.aggregate < self.busy_until {
            self.aggregate = self.busy_until + radio.access.mul_f64(self.random.f64());
        }
        self.aggregate
    }

    fn is_lost(&mut self) -> bool {
        let chance = match self.link.loss {
            Loss::Random(share) => share,
            Loss::Bursts { packets, .. } if self.in_burst => 1.0 - 1.0 / packets,
            Loss::Bursts { share, packets } => share / (1.0 - share) / packets,
        };
        self.in_burst = self.random.f64() < chance;
        self.in_burst
    }
}

fn sending_time(bytes: u64, rate: u64) -> Duration {
    Duration::from_nanos(bytes.saturating_mul(8_000_000_000) / rate.max(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bursts_have_the_stated_share_and_length() {
        let link = Link { loss: Loss::Bursts { share: 0.1, packets: 10.0 }, ..Link::default() };
        let mut hop = Hop::new(Instant::now(), link, 1);
        let lost: Vec<bool> = (0..500_000).map(|_| hop.is_lost()).collect();
        let count = lost.iter().filter(|&&lost| lost).count() as f64;
        let bursts = lost.windows(2).filter(|pair| pair == &[false, true]).count() as f64;
        assert!((count / 500_000.0 - 0.1).abs() < 0.005);
        assert!((count / bursts - 10.0).abs() < 0.5);
    }

    #[test]
    fn a_queue_delays_and_then_drops() {
        let link = Link { rate: 12_000_000, queue: Duration::from_millis(3), ..Link::default() };
        let now = Instant::now();
        let mut hop = Hop::new(now, link, 1);
        let delays = [(); 5].map(|()| hop.carry(now, 1500).map(|at| (at - now).as_millis()));
        assert_eq!(delays, [Some(11), Some(12), Some(13), Some(14), None]);
    }

    #[test]
    fn a_bucket_passes_a_burst_and_then_delays_or_drops() {
        for (queue, fourth) in [(Duration::from_millis(1), Some(11)), (Duration::ZERO, None)] {
            let bucket = Some(TokenBucket { rate: 12_000_000, burst_bytes: 4500, queue });
            let now = Instant::now();
            let mut hop = Hop::new(now, Link { bucket, ..Link::default() }, 1);
            let delays = [(); 5].map(|()| hop.carry(now, 1500).map(|at| (at - now).as_millis()));
            assert_eq!(delays, [Some(10), Some(10), Some(10), fourth, None]);
            assert!(hop.carry(now + Duration::from_millis(1), 1500).is_some());
        }
    }

    #[test]
    fn a_radio_delivers_in_aggregates_and_nothing_while_it_scans() {
        let ms = Duration::from_millis;
        let radio = Some(Radio { access: ms(4), stall: ms(100), stall_period: ms(1000) });
        let link = Link { radio, queue: ms(200), round_trip: ms(0), ..Link::default() };
        let now = Instant::now();
        let mut hop = Hop::new(now, link, 1);
        let send = |tick| hop.carry(now + ms(tick) / 4, 1500).unwrap() - now;
        let mut arrivals: Vec<_> = (0..4000).map(send).collect();
        arrivals.dedup();
        assert!((300..600).contains(&arrivals.len()), "{} aggregates", arrivals.len());
        assert!(!arrivals.iter().any(|time| (ms(905)..ms(1000)).contains(time)));
    }
}
