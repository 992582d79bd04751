//! Rate against quality: pictures coded at several budgets, decoded and measured.

use ondine_codec::{Backend, Decoder, Encoder, Error, PictureRef, Rate};
use serde::Serialize;

use crate::metrics::{self, Distortion, Scores};
use crate::plot::{Chart, Series};

/// The quality at one budget.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Point {
    /// The budget for a frame.
    pub budget_bytes: usize,
    /// The mean size of a frame.
    pub bytes: f64,
    /// The same, for each pixel.
    pub bits_per_pixel: f64,
    /// From the error pooled over the frames.
    #[serde(flatten)]
    pub scores: Scores,
}

/// The quality of one source at every budget.
#[derive(Clone, Debug, Serialize)]
pub struct Curve {
    /// The source.
    pub name: String,
    /// Pixels across.
    pub width: u32,
    /// Pixels down.
    pub height: u32,
    /// Bits in a sample.
    pub depth: u8,
    /// How it was sampled for coding.
    pub sampling: String,
    /// How many frames were coded.
    pub frames: u64,
    /// From the smallest budget up.
    pub points: Vec<Point>,
}

/// A curve being measured.
pub struct Sweep {
    encoder: Encoder,
    decoder: Decoder,
    /// The source as the encoder sees it, when that is not how it is given.
    planar: Option<ondine_codec::Picture>,
    /// For each budget, the bytes used and the errors so far.
    totals: Vec<(usize, u64, Distortion)>,
    frames: u64,
}

impl Sweep {
    /// Prepares for pictures like `first`, at each of `bits_per_pixel`. A budget too small for any
    /// frame is raised to the least.
    pub fn new(
        backend: &Backend,
        first: &PictureRef,
        bits_per_pixel: &[f64],
    ) -> Result<Self, Error> {
        let (format, layout) = (*first.format(), first.layout());
        let (pixels, least) =
            (f64::from(format.width * format.height), Encoder::minimum_budget(&format));
        let mut budgets: Vec<_> =
            bits_per_pixel.iter().map(|bits| least.max((pixels * bits / 8.0) as usize)).collect();
        budgets.sort_unstable();
        budgets.dedup();
        let largest = budgets.last().copied().unwrap_or(least);
        let encoder = Encoder::new(backend, format, layout, Rate::Budget(largest))?;
        let planar = ondine_codec::Layout::Planar;
        Ok(Self {
            decoder: Decoder::new(backend, encoder.parameters())?,
            encoder,
            planar: (layout != planar)
                .then(|| ondine_codec::Picture::new(format, planar))
                .transpose()?,
            totals: budgets.into_iter().map(|budget| (budget, 0, Distortion::default())).collect(),
            frames: 0,
        })
    }

    /// Codes and measures one more picture at every budget.
    pub fn add(&mut self, picture: &PictureRef) -> Result<(), Error> {
        if let Some(planar) = &mut self.planar {
            ondine_codec::convert(picture, planar)?;
        }
        let source = self.planar.as_ref().map_or(*picture, |planar| planar.view());
        for (budget, bytes, distortion) in &mut self.totals {
            self.encoder.set_budget(*budget)?;
            let frame = self.encoder.encode(picture)?.bytes();
            self.decoder.decode(frame)?;
            *bytes += frame.len() as u64;
            *distortion += metrics::measure(&source, &self.decoder.picture()?)
                .map_err(|_| Error::FormatChanged)?;
        }
        self.frames += 1;
        Ok(())
    }

    /// The curve of the pictures so far.
    pub fn curve(&self, name: &str) -> Curve {
        let ondine_codec::Format { width, height, depth, sampling, .. } =
            self.encoder.parameters().format;
        let points = self.totals.iter().map(|&(budget_bytes, bytes, distortion)| {
            let bytes = bytes as f64 / self.frames.max(1) as f64;
            let bits_per_pixel = 8.0 * bytes / f64::from(width * height);
            Point { budget_bytes, bytes, bits_per_pixel, scores: distortion.scores() }
        });
        let sampling = ondine_media::sampling_name(sampling).into();
        Curve {
            name: name.into(),
            width,
            height,
            depth,
            sampling,
            frames: self.frames,
            points: points.collect(),
        }
    }
}

/// Each metric against rate, with a line for each curve.
pub fn charts(curves: &[Curve]) -> Vec<Chart> {
    let chart = |title: &str, score: fn(&Scores) -> f64| {
        let line = |curve: &Curve| Series {
            name: curve.name.clone(),
            points: curve
                .points
                .iter()
                .map(|point| (point.bits_per_pixel, score(&point.scores)))
                .collect(),
        };
        let (x_label, y_label) = ("bits a pixel".into(), "dB".into());
        Chart { title: title.into(), x_label, y_label, series: curves.iter().map(line).collect() }
    };
    vec![
        chart("PSNR, Y:Cb:Cr weighted 6:1:1", |scores| scores.psnr_yuv),
        chart("SSIM", |scores| scores.ssim_db),
        chart("PSNR-HVS-M", |scores| scores.psnr_hvsm),
    ]
}
