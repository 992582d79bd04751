//! A stream from capture to decoded, by stage: over real QUIC on loopback, or on a simulated link.

mod link;
mod pipeline;
mod quality;
mod screen;

use std::time::Duration;

use ondine_transport::sim::{Change, FrameRecord, Report, Scenario, Stages};
use serde::Serialize;

use crate::percentiles::Percentiles;
use crate::plot::{Chart, Series};
pub use pipeline::{Options, Pipeline};
pub use quality::Concealment;
pub use screen::Source;

/// Left out of the stage times, since caches are cold and the rate is still rising.
const WARM_UP: Duration = Duration::from_millis(500);
/// A plot has no more points than about this on each line.
const PLOT_POINTS: usize = 600;
/// After a change of the link, its queue counts as short when it holds less than this many frames.
const SHORT_QUEUE_FRAMES: u32 = 3;
/// The rate counts as recovered at this share of the ceiling.
const RECOVERED_SHARE_OF_CEILING: f64 = 0.9;
/// Or at this share of the link's capacity, if that is less.
const RECOVERED_SHARE_OF_LINK: f64 = 0.7;
/// That rate is measured from the first to the last of this many captures, a tenth of a second.
const RATE_WINDOW_FRAMES: usize = 7;
/// The stages, in order.
const STAGES: [(&str, StageOf); 6] = [
    ("encode", |stages| stages.encode),
    ("queue", |stages| stages.queue),
    ("wire", |stages| stages.wire),
    ("reassembly", |stages| stages.reassembly),
    ("decode", |stages| stages.decode),
    ("present", |stages| stages.present),
];
type StageOf = fn(&Stages) -> Duration;

/// The percentiles of one time over the frames shown, in microseconds.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct StageTimes {
    /// The stage, or what else was timed.
    pub name: &'static str,
    /// The median.
    pub p50_us: u64,
    /// The 95th percentile.
    pub p95_us: u64,
    /// The 99th percentile.
    pub p99_us: u64,
}

impl StageTimes {
    fn new(name: &'static str, times: impl Iterator<Item = Duration>) -> Self {
        let Percentiles { p50, p95, p99 } = times.collect();
        Self { name, p50_us: p50 as u64, p95_us: p95 as u64, p99_us: p99 as u64 }
    }
}

/// How the stream met a change of the link. Times count from the change, in milliseconds.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Response {
    /// When the link changed, in seconds.
    pub at_s: f64,
    /// Until a frame captured after it was decoded whole.
    pub whole_frame_ms: Option<f64>,
    /// Until the link's queue was under three frames for good.
    pub queue_ms: Option<f64>,
    /// Until 90% of the ceiling, or 70% of a slower link, passed for good.
    pub rate_ms: Option<f64>,
}

/// The figures of one run. Shares run from 0 to 1, and rates are in bit/s.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The scenario.
    pub name: String,
    /// Source frames, with those that were skipped and without those that were not needed.
    pub frames: usize,
    /// The share of them that reached the decoder.
    pub shown: f64,
    /// The share of them that were decoded whole.
    pub whole: f64,
    /// The share of the frames that were sent that were decoded whole.
    pub whole_of_sent: f64,
    /// The ceiling.
    pub ceiling: u64,
    /// All that the host sent.
    pub wire_bitrate: f64,
    /// The frames' own bytes, of those that were shown.
    pub frame_bitrate: f64,
    /// What passed the link for the rival, from its start.
    pub rival_bitrate: Option<f64>,
    /// What passed the link for this stream in the same time.
    pub delivered_bitrate: f64,
    /// Parity's share of the wire.
    pub parity: f64,
    /// The share of the wire that was headers, parity and resending.
    pub overhead: f64,
    /// Slices sent.
    pub slices_sent: u64,
    /// Slices that did not arrive.
    pub slices_lost: u64,
    /// Slices sent again.
    pub slices_resent: u64,
    /// From capture to decoded.
    pub latency: StageTimes,
    /// Its parts, and then presenting.
    pub stages: Vec<StageTimes>,
    /// One for each change of the link.
    pub responses: Vec<Response>,
    /// Processor seconds of the host's and the player's network threads for each gigabit of frames.
    pub cpu_s_per_gigabit: Option<[f64; 2]>,
    /// If it was measured.
    pub concealment: Option<Concealment>,
    /// For each pause of the screen, the seconds until the picture was exact, if it became so.
    pub exact_after_s: Vec<Option<f64>>,
}

impl Summary {
    /// Works out the figures of a run.
    pub fn new(name: &str, scenario: &Scenario, report: &Report) -> Self {
        let warm = report.during(WARM_UP.min(scenario.duration / 4).as_secs_f64()..);
        let warm_shown = || warm.frames.iter().filter_map(|frame| Some((frame, frame.shown?)));
        let stages = STAGES.map(|(name, time)| {
            StageTimes::new(name, warm_shown().map(|(_, shown)| time(&shown.stages)))
        });
        let latencies =
            warm_shown().map(|(frame, shown)| shown.decoded.saturating_sub(frame.captured));
        let shown = report.frames.iter().filter(|frame| frame.shown.is_some());
        let shown_bits = 8.0 * shown.map(|frame| frame.bytes as f64).sum::<f64>();
        let contest = report.during(scenario.rival.map_or(0.0, |(at, _)| at.as_secs_f64())..);
        let gigabits = report.host.frame_bytes as f64 * 8e-9;
        Self {
            name: name.into(),
            frames: report.frames.iter().filter(|frame| !frame.idle).count(),
            shown: report.shown_share(),
            whole: report.whole_share(),
            whole_of_sent: report.whole_share_of_sent(),
            ceiling: scenario.ceiling,
            wire_bitrate: report.bitrate(|frame| frame.sent_bytes),
            frame_bitrate: shown_bits / scenario.duration.as_secs_f64(),
            rival_bitrate: scenario.rival.map(|_| contest.bitrate(|frame| frame.rival_bytes)),
            delivered_bitrate: contest.bitrate(|frame| frame.delivered_bytes),
            parity: report.parity_share(),
            overhead: report.overhead_share(),
            slices_sent: report.host.slices_sent,
            slices_lost: report.host.slices_lost,
            slices_resent: report.host.slices_resent,
            latency: StageTimes::new("to decoded", latencies),
            stages: stages.into(),
            responses: responses(scenario, report),
            cpu_s_per_gigabit: report
                .processor_time
                .map(|ends| ends.map(|time| time.as_secs_f64() / gigabits)),
            concealment: None,
            exact_after_s: Vec::new(),
        }
    }
}

fn responses(scenario: &Scenario, report: &Report) -> Vec<Response> {
    let ends = scenario.changes.iter().skip(1).map(|&(at, _)| at).chain([scenario.duration]);
    let response = |(&(at, change), end): (&(Duration, Change), Duration)| {
        let Change::Link(link) = change else { return None };
        let frames = report.during(at.as_secs_f64()..end.as_secs_f64()).frames;
        let [first, second, ..] = frames[..] else { return None };
        let since = |time: Duration| (time - at).as_secs_f64() * 1e3;
        // A condition holds for good from the capture after the last one at which it failed.
        let settled = |last_bad: Option<usize>, count: usize| {
            let good = last_bad.map_or(0, |index| index + 1);
            (good < count).then(|| since(frames[good].captured))
        };
        let short_queue = SHORT_QUEUE_FRAMES * (second.captured - first.captured);
        let wanted = (RECOVERED_SHARE_OF_CEILING * scenario.ceiling as f64)
            .min(RECOVERED_SHARE_OF_LINK * link.capacity() as f64);
        let spans = frames.windows(RATE_WINDOW_FRAMES);
        let is_slow = |span: &[FrameRecord]| rate(span, |frame| frame.delivered_bytes) < wanted;
        let mut whole = frames.iter().filter_map(|frame| frame.shown).filter(|shown| shown.whole);
        Some(Response {
            at_s: at.as_secs_f64(),
            whole_frame_ms: whole.next().map(|shown| since(shown.decoded)),
            queue_ms: settled(
                frames.iter().rposition(|it| it.link_queue >= short_queue),
                frames.len(),
            ),
            rate_ms: settled(spans.clone().rposition(is_slow), spans.len()),
        })
    };
    scenario.changes.iter().zip(ends).filter_map(response).collect()
}

fn rate(frames: &[FrameRecord], total: fn(&FrameRecord) -> u64) -> f64 {
    Report { frames: frames.into(), ..Report::default() }.bitrate(total)
}

/// Each stage's time and the rates, through the run.
pub fn charts(name: &str, scenario: &Scenario, report: &Report) -> [Chart; 2] {
    let group = report.frames.len().div_ceil(PLOT_POINTS).max(1);
    let milliseconds = |name: &str, time: &dyn Fn(&Stages) -> Duration| {
        let longest = |frames: &[FrameRecord]| {
            let times = frames.iter().filter_map(|frame| Some(time(&frame.shown?.stages)));
            Some((frames[0].captured.as_secs_f64(), times.max()?.as_secs_f64() * 1e3))
        };
        Series {
            name: name.into(),
            points: report.frames.chunks(group).filter_map(longest).collect(),
        }
    };
    let megabits = |name: &str, total| {
        let span = group.max(4);
        let point = |at: &[FrameRecord]| (at[0].captured.as_secs_f64(), rate(at, total) / 1e6);
        Series {
            name: name.into(),
            points: report.frames.windows(span + 1).step_by(span).map(point).collect(),
        }
    };
    let mut times = vec![milliseconds("capture to decoded", &Stages::total)];
    times.extend(STAGES.map(|(name, time)| milliseconds(name, &time)));
    let mut rates = vec![
        megabits("sent", |frame| frame.sent_bytes),
        megabits("delivered", |frame| frame.delivered_bytes),
    ];
    rates.extend(scenario.rival.map(|_| megabits("rival", |frame| frame.rival_bytes)));
    [("latency", "ms", times), ("rate on the wire", "Mbit/s", rates)].map(|(what, unit, series)| {
        Chart {
            title: format!("{name}: {what}"),
            x_label: "seconds".into(),
            y_label: unit.into(),
            series,
        }
    })
}
