//! What a run of the codec benchmark found.

use ondine_codec::{Backend, Picture};
use serde::Serialize;

use super::{Case, Elapsed, Mode, RoundTrip};
use crate::metrics;
use crate::percentiles::Percentiles;
use crate::plot::{Chart, Series};

/// One pass on the GPU.
#[derive(Clone, Debug, Serialize)]
pub struct Pass {
    /// What it does.
    pub name: &'static str,
    /// Its median time.
    pub us: f64,
}

/// The cost of encoding, or of decoding.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Direction {
    /// A frame's time by the GPU's timestamps, or on the CPU by the clock.
    pub device_us: Percentiles,
    /// From the call, with the picture or frame in host memory, until the bytes are in hand or the
    /// picture is on the device.
    pub wall_us: Percentiles,
    /// With three frames in flight.
    pub frames_per_second: f64,
    /// The GPU's passes, in order.
    pub passes: Vec<Pass>,
    /// All the buffers that the GPU holds for one encoder or decoder.
    pub device_memory_bytes: usize,
}

/// The CPU's median time on a frame of a stream, from its last byte until the GPU's passes can be recorded.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct AfterLastSlice {
    /// When the decoder has had all but the last 32 kB as they arrived, as in a player.
    pub prepared_us: f64,
    /// When it gets the whole frame at once.
    pub unprepared_us: f64,
}

/// The figures of a codec that took turns with the one measured.
#[derive(Clone, Debug, Serialize)]
pub struct PeerReport {
    /// The median GPU time to encode a frame.
    pub encode_us: f64,
    /// The same to decode one.
    pub decode_us: f64,
    /// The spread of the first.
    pub encode_device_us: Percentiles,
    /// The spread of the second.
    pub decode_device_us: Percentiles,
    /// The mean size of a frame.
    pub frame_bytes: usize,
    /// The last frame's luma PSNR, which shows that the work was really done.
    pub psnr_y: Option<f64>,
}

/// Everything about one case.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The back end, with its device and driver.
    pub device: String,
    /// What the pictures are.
    pub input: String,
    /// Their width.
    pub width: u32,
    /// Their height.
    pub height: u32,
    /// Their bits in a sample.
    pub depth: u8,
    /// Their sampling.
    pub sampling: String,
    /// The most bytes for a frame.
    pub budget: usize,
    /// Whether frames were coded as a stream.
    pub stream: bool,
    /// Whether frames were predicted from earlier ones.
    pub predicted: bool,
    /// The frames that were timed.
    pub frames: usize,
    /// The mean size of a frame.
    pub frame_bytes: usize,
    /// The last frame's luma PSNR, unless the source is RGB.
    pub psnr_y: Option<f64>,
    /// The median of [`Direction::device_us`] for encoding.
    pub encode_us: f64,
    /// The same for decoding.
    pub decode_us: f64,
    /// The most dispatches to encode a frame.
    pub encode_dispatches: usize,
    /// The most dispatches to decode one.
    pub decode_dispatches: usize,
    /// Encoding in detail.
    pub encode: Direction,
    /// Decoding in detail.
    pub decode: Direction,
    /// For a stream on a GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_last_slice: Option<AfterLastSlice>,
    /// The same frames through PyroWave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pyrowave: Option<PeerReport>,
    /// For predicted frames, the same pictures as independent frames.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub independent: Option<PeerReport>,
}

fn directions(rounds: &[RoundTrip]) -> [Direction; 2] {
    let sides: [fn(&RoundTrip) -> Elapsed; 2] = [|round| round.encode, |round| round.decode];
    sides.map(|side| Direction {
        device_us: rounds.iter().map(|round| side(round).device).collect(),
        wall_us: rounds.iter().map(|round| side(round).wall).collect(),
        ..Direction::default()
    })
}

fn mean_bytes(rounds: &[RoundTrip]) -> usize {
    rounds.iter().map(|round| round.bytes).sum::<usize>() / rounds.len()
}

fn psnr_y(source: &Picture, decoded: &Picture) -> Option<f64> {
    Some(metrics::measure(&source.view(), &decoded.view()).ok()?.scores().psnr_y)
}

impl PeerReport {
    pub(super) fn new(rounds: &[RoundTrip], source: &Picture, decoded: &Picture) -> Self {
        let [encode, decode] = directions(rounds).map(|direction| direction.device_us);
        Self {
            encode_us: encode.p50,
            decode_us: decode.p50,
            encode_device_us: encode,
            decode_device_us: decode,
            frame_bytes: mean_bytes(rounds),
            psnr_y: psnr_y(source, decoded),
        }
    }
}

impl Report {
    pub(super) fn new(
        backend: &Backend,
        case: &Case<'_>,
        rounds: &[RoundTrip],
        source: &Picture,
        decoded: &Picture,
    ) -> Self {
        let format = source.format();
        let [encode, decode] = directions(rounds);
        Self {
            device: backend.to_string(),
            input: case.name.clone(),
            width: format.width,
            height: format.height,
            depth: format.depth,
            sampling: ondine_media::sampling_name(format.sampling).into(),
            budget: case.budget,
            stream: case.mode == Mode::Stream,
            predicted: case.mode != Mode::Independent,
            frames: rounds.len(),
            frame_bytes: mean_bytes(rounds),
            psnr_y: psnr_y(source, decoded),
            encode_us: encode.device_us.p50,
            decode_us: decode.device_us.p50,
            encode_dispatches: 0,
            decode_dispatches: 0,
            encode,
            decode,
            after_last_slice: None,
            pyrowave: None,
            independent: None,
        }
    }
}

/// Time against size, with a line for each sampling and depth.
pub fn charts(reports: &[Report]) -> Vec<Chart> {
    let chart = |title: &str, times: fn(&Report) -> [Option<f64>; 2]| {
        let mut series: Vec<Series> = Vec::new();
        for report in reports {
            for (codec, us) in ["Ondine", "PyroWave"].into_iter().zip(times(report)) {
                let Some(us) = us else { continue };
                let name = format!("{codec} {} {}-bit", report.sampling, report.depth);
                let point = (f64::from(report.width * report.height) / 1e6, us / 1e3);
                match series.iter_mut().find(|line| line.name == name) {
                    Some(line) => line.points.push(point),
                    None => series.push(Series { name, points: vec![point] }),
                }
            }
        }
        let device = reports.first().map_or("", |report| &report.device);
        let (x_label, y_label) = ("megapixels".into(), "ms a frame".into());
        Chart { title: format!("{title} on {device}"), x_label, y_label, series }
    };
    vec![
        chart("Encoding", |report| {
            [Some(report.encode_us), report.pyrowave.as_ref().map(|peer| peer.encode_us)]
        }),
        chart("Decoding", |report| {
            [Some(report.decode_us), report.pyrowave.as_ref().map(|peer| peer.decode_us)]
        }),
    ]
}
