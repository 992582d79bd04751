//! What a recording tells its user.

use indicatif::{DecimalBytes, FormattedDuration};
use ondine_codec::{Backend, Format};
use ondine_host::record::{Progress, Warning};
use ondine_media::{CaptureInfo, Ratio};

use crate::{cures, units};

/// A recording gets no warning if its dropped frames would fill a smaller share of its length than this.
const NOTICEABLE_SHARE: f64 = 0.01;

pub fn announce(format: &Format, info: &CaptureInfo, backend: &Backend, hint: &str) {
    let sound = match &info.sound_tracks[..] {
        [] => "no sound".into(),
        titles => format!("{} sound", titles.join(" and ").to_lowercase()),
    };
    let (format, rate) =
        (ondine_media::describe(format), (info.rate.as_f64() * 100.0).round() / 100.0);
    tracing::info!("Recording {format} at {rate} fps with {sound}, on {backend}{hint}");
}

pub fn progress_line(&Progress { length, coded_bytes, dropped, .. }: &Progress) -> String {
    format!("{}, {}, {dropped} dropped", FormattedDuration(length), DecimalBytes(coded_bytes))
}

pub fn summarise(progress: &Progress, rate: Ratio) {
    let Progress { length, frames, coded_bytes, dropped, output_has_stalled } = *progress;
    let (seconds, share) = (length.as_secs_f64(), dropped as f64 / (frames + dropped) as f64);
    tracing::info!(
        "recorded {seconds:.2} s in {} ({}, {:.1} Mbit/s); {dropped} dropped ({:.1}%)",
        units::count(frames, "frame"),
        DecimalBytes(coded_bytes),
        coded_bytes as f64 * 8e-6 / seconds,
        100.0 * share,
    );
    if rate.time_of(dropped) >= length.mul_f64(NOTICEABLE_SHARE) {
        let cause = match output_has_stalled {
            true => "the output was too slow; write to a faster disk, or choose a lower --quality",
            false => {
                "this machine was too busy; try --chroma 420, a lower --fps or --size, or --keyframes 1"
            }
        };
        tracing::warn!("dropped {}, as {cause}", units::count(dropped, "frame"));
    }
}

pub fn warn(warning: Warning) {
    tracing::warn!("{}", cures::explain(warning));
}
