//! One video measured against another, frame by frame.

use std::time::Duration;

use ondine_codec::{Format, PictureRef, Sampling};
use ondine_media::{Frame, VideoReader};
use serde::Serialize;

use crate::metrics::{self, Distortion, Scores};
use crate::plot::{Chart, Series};

/// Why two videos cannot be compared.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file cannot be read.
    #[error(transparent)]
    Media(#[from] ondine_media::Error),
    /// The pictures differ in size.
    #[error(
        "frame {number} is {}x{} in the reference and {}x{} in the other; scale one first",
        reference.width, reference.height, other.width, other.height
    )]
    Size {
        /// The frame.
        number: u64,
        /// The reference's format.
        reference: Format,
        /// The other's format.
        other: Format,
    },
}

/// The quality of one frame.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct FrameScores {
    /// Counts from 0.
    pub number: u64,
    /// Its time in the reference.
    pub seconds: f64,
    /// Its quality.
    #[serde(flatten)]
    pub scores: Scores,
}

/// The quality of a video.
#[derive(Debug, Serialize)]
pub struct Comparison {
    /// From the error pooled over every frame.
    #[serde(flatten)]
    pub overall: Scores,
    /// Each frame that both videos have.
    pub frames: Vec<FrameScores>,
    /// Why the figures do not stand for the whole of both videos.
    pub trouble: Option<String>,
}

/// Pairs the frames in order. `progress` gets the count and the time reached.
pub fn compare(
    reference: &mut VideoReader,
    other: &mut VideoReader,
    progress: impl Fn(u64, Duration),
) -> Result<Comparison, Error> {
    let (mut pooled, mut frames, mut trouble) = (Distortion::default(), Vec::new(), None);
    let same_range = reference.info().range_is_doubtful() || other.info().range_is_doubtful();
    let ending = loop {
        let number = frames.len() as u64;
        let ends = |which| Some(format!("the {which} video ends first, after {number} frames"));
        let (ours, theirs) = match (reference.read(), other.read()) {
            (Ok(Some(ours)), Ok(Some(theirs))) => (ours, theirs),
            (Ok(None), Ok(None)) => break None,
            (Err(error), _) | (_, Err(error)) => break Some(error.to_string()),
            (Ok(None), _) => break ends("reference"),
            (_, Ok(None)) => break ends("other"),
        };
        if let Some(damage) = ours.damage().or(theirs.damage()) {
            trouble.get_or_insert_with(|| format!("frame {number} is damaged: {damage}"));
        }
        let distortion = measure(&ours, &theirs, same_range)?;
        pooled += distortion;
        frames.push(FrameScores {
            number,
            seconds: ours.time.as_secs_f64(),
            scores: distortion.scores(),
        });
        progress(number + 1, ours.time + ours.duration);
    };
    Ok(Comparison { overall: pooled.scores(), frames, trouble: ending.or(trouble) })
}

/// With `same_range`, the other's samples are taken to have the reference's range, whatever it says.
fn measure(ours: &Frame, theirs: &Frame, same_range: bool) -> Result<Distortion, Error> {
    let (reference, mut other) = (ours.picture(), theirs.picture());
    let (wanted, mut found) = (*reference.format(), *other.format());
    if same_range && ![wanted, found].iter().any(|format| format.sampling == Sampling::Rgb) {
        found.colour.range = wanted.colour.range;
        other = PictureRef::new(found, other.layout(), other.planes()).expect("only a tag changed");
    }
    let mismatch = Error::Size { number: ours.number, reference: wanted, other: found };
    metrics::measure(&reference, &other).map_err(|_| mismatch)
}

impl Comparison {
    /// Each metric against time.
    pub fn charts(&self, title: &str) -> Vec<Chart> {
        let line = |name: &str, score: fn(&Scores) -> f64| Series {
            name: name.into(),
            points: self.frames.iter().map(|frame| (frame.seconds, score(&frame.scores))).collect(),
        };
        let chart = |title: &str, y_label: &str, series| Chart {
            title: title.into(),
            x_label: "seconds".into(),
            y_label: y_label.into(),
            series,
        };
        let planes = vec![
            line("Y", |scores| scores.psnr_y),
            line("Cb", |scores| scores.psnr_cb),
            line("Cr", |scores| scores.psnr_cr),
        ];
        vec![
            chart(title, "PSNR, dB", planes),
            chart("", "SSIM, dB", vec![line("Y", |scores| scores.ssim_db)]),
            chart("", "PSNR-HVS-M, dB", vec![line("Y", |scores| scores.psnr_hvsm)]),
        ]
    }
}
