//! A bottleneck with a queue, followed by delay and loss.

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
        }
    }
}

const OVERTAKEN_BY: Duration = Duration::from_millis(2);

/// One direction of a link.
pub(super) struct Hop {
    pub link: Link,
    random: fastrand::Rng,
    busy_until: Instant,
    last_arrival: Instant,
    in_burst: bool,
    pub overflows: u64,
}

impl Hop {
    pub fn new(now: Instant, link: Link, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { link, random, busy_until: now, last_arrival: now, in_burst: false, overflows: 0 }
    }

    pub fn queue(&self, now: Instant) -> Duration {
        self.busy_until.saturating_duration_since(now)
    }

    /// When a packet of this size arrives, if it does.
    pub fn carry(&mut self, now: Instant, bytes: usize) -> Option<Instant> {
        if bytes > self.link.mtu {
            return None;
        }
        if self.queue(now) > self.link.queue {
            self.overflows += 1;
            return None;
        }
        let sending = Duration::from_nanos(bytes as u64 * 8_000_000_000 / self.link.rate.max(1));
        self.busy_until = self.busy_until.max(now) + sending;
        if self.is_lost() {
            return None;
        }
        let mut arrival = self.busy_until + self.link.round_trip / 2;
        if arrival > self.last_arrival {
            arrival += self.link.jitter.mul_f64(self.random.f64());
        }
        self.last_arrival = self.last_arrival.max(arrival);
        let is_overtaken = self.random.f64() < self.link.reordering;
        Some(self.last_arrival + if is_overtaken { OVERTAKEN_BY } else { Duration::ZERO })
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
}
