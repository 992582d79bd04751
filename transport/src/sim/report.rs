//! What happened to each frame of a run.

use std::{
    ops::{Range, RangeBounds},
    time::{Duration, Instant},
};

use crate::{LinkStats, ReceivedFrame, SenderStats};

/// How long a frame spent in each stage, as the player reckons it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stages {
    /// From capture to coded.
    pub encode: Duration,
    /// Until its first slice left.
    pub queue: Duration,
    /// Until its last useful slice arrived.
    pub wire: Duration,
    /// Until it was put together and taken.
    pub reassembly: Duration,
    /// Until it was decoded.
    pub decode: Duration,
    /// Until it was ready to be looked at.
    pub present: Duration,
}

impl Stages {
    /// From capture to decoded.
    pub fn total(&self) -> Duration {
        self.encode + self.queue + self.wire + self.reassembly + self.decode
    }
}

/// A frame that reached the decoder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shown {
    /// Whether every byte came.
    pub whole: bool,
    /// When it was decoded.
    pub decoded: Duration,
    /// Its stages.
    pub stages: Stages,
}

impl Shown {
    pub(super) fn new(frame: &ReceivedFrame, decoding: Range<Instant>, decoded: Duration) -> Self {
        let times = frame.times;
        let stages = Stages {
            encode: times.encoded - times.captured,
            queue: times.sent - times.encoded,
            wire: times.arrived - times.sent,
            reassembly: decoding.start - times.arrived,
            decode: decoding.end - decoding.start,
            present: Duration::ZERO,
        };
        Self { whole: frame.is_whole(), decoded, stages }
    }
}

/// One source frame, and the state of the link when it was captured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FrameRecord {
    /// When it was captured.
    pub captured: Duration,
    /// Whether it was not needed, since the player held the picture already.
    pub idle: bool,
    /// Its budget, unless it was skipped.
    pub budget: Option<usize>,
    /// Its coded size.
    pub bytes: usize,
    /// What the player made of it.
    pub shown: Option<Shown>,
    /// The wait at the bottleneck.
    pub link_queue: Duration,
    /// All that the host had sent, with UDP and IP headers.
    pub sent_bytes: u64,
    /// All of it that had passed the link.
    pub delivered_bytes: u64,
    /// All that had passed the link for the rival.
    pub rival_bytes: u64,
}

/// The result of a run. Times count from the first capture.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// Every source frame, by number.
    pub frames: Vec<FrameRecord>,
    /// The host's counts, of its last session.
    pub host: SenderStats,
    /// The player's counts.
    pub player: LinkStats,
    /// Packets that found the bottleneck's queue or the player's buffer full.
    pub overflows: u64,
    /// How long each audio packet that arrived took.
    pub audio_delays: Vec<Duration>,
    /// On real sockets, the processor time of the host's and the player's network threads, where
    /// the system tells.
    pub processor_time: Option<[Duration; 2]>,
}

impl Report {
    /// The frames captured within these seconds.
    pub fn during(&self, seconds: impl RangeBounds<f64>) -> Self {
        let within = |frame: &&FrameRecord| seconds.contains(&frame.captured.as_secs_f64());
        Self { frames: self.frames.iter().filter(within).copied().collect(), ..self.clone() }
    }

    fn share(&self, counts: impl Fn(&Shown) -> bool) -> f64 {
        let counted = self.frames.iter().filter(|frame| frame.shown.as_ref().is_some_and(&counts));
        let needed = self.frames.iter().filter(|frame| !frame.idle);
        counted.count() as f64 / needed.count().max(1) as f64
    }

    /// The share of source frames that were decoded whole. A skipped frame is not, and an idle one
    /// does not count.
    pub fn whole_share(&self) -> f64 {
        self.share(|shown| shown.whole)
    }

    /// The share of the frames that were sent that were decoded whole.
    pub fn whole_share_of_sent(&self) -> f64 {
        let sent = self.frames.iter().filter(|frame| frame.budget.is_some());
        let whole = sent.clone().filter(|frame| frame.shown.is_some_and(|shown| shown.whole));
        whole.count() as f64 / sent.count().max(1) as f64
    }

    /// The share of source frames that reached the decoder.
    pub fn shown_share(&self) -> f64 {
        self.share(|_| true)
    }

    /// The rate at which one of a record's running totals grew, in bit/s.
    pub fn bitrate(&self, total: impl Fn(&FrameRecord) -> u64) -> f64 {
        let [first, .., last] = &self.frames[..] else { return 0.0 };
        (total(last) - total(first)) as f64 * 8.0 / (last.captured - first.captured).as_secs_f64()
    }

    /// Parity's share of all that the host sent.
    pub fn parity_share(&self) -> f64 {
        self.host.parity_bytes as f64 / self.host.wire_bytes.max(1) as f64
    }

    /// The share of all that the host sent that was not frames: headers, parity and resending.
    pub fn overhead_share(&self) -> f64 {
        1.0 - self.host.frame_bytes as f64 / self.host.wire_bytes.max(1) as f64
    }

    /// A quantile, from 0 to 1 in hundredths, of some time over the frames that were shown.
    pub fn quantile(&self, at: f64, time: impl Fn(&FrameRecord, &Shown) -> Duration) -> Duration {
        let shown = self.frames.iter().filter_map(|frame| Some(time(frame, frame.shown.as_ref()?)));
        let mut times: Vec<_> = shown.collect();
        times.sort();
        let percent = (100.0 * at).round() as usize;
        crate::percentile(percent, times.iter().map(|&time| (time, 1))).unwrap_or_default()
    }

    /// A quantile of the true time from capture to decoded.
    pub fn latency(&self, at: f64) -> Duration {
        self.quantile(at, |frame, shown| shown.decoded.saturating_sub(frame.captured))
    }
}
