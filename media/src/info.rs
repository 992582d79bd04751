//! What a file says about its video.

use std::fmt;
use std::time::Duration;

use ondine_codec::{Colour, Format, Matrix, Range, Sampling, Siting};

/// ITU-T H.273's number for primaries, a transfer or a matrix that is not stated.
pub(crate) const UNSPECIFIED: u8 = 2;

/// The codecs' names in a [`VideoInfo`].
#[cfg(feature = "ffmpeg")]
pub(crate) const ONDINE_CODEC: &str = "ondine";
pub(crate) const PYROWAVE_CODEC: &str = "pyrowave";

/// A positive fraction: frames a second, or a pixel's width over its height.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ratio {
    /// The number that is divided. It is never zero.
    pub numerator: u32,
    /// The number that it is divided by. It is never zero.
    pub denominator: u32,
}

impl Ratio {
    /// Square pixels.
    pub const ONE: Self = Self { numerator: 1, denominator: 1 };
    /// The rate of pictures that state none: that of most game captures.
    pub const DEFAULT_RATE: Self = Self { numerator: 60, denominator: 1 };

    /// The fraction in its lowest terms, unless a term is zero or too large for FFmpeg.
    pub fn new(numerator: i64, denominator: i64) -> Option<Self> {
        if numerator <= 0 || denominator <= 0 {
            return None;
        }
        let (mut divisor, mut rest) = (numerator, denominator);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        let term = |term: i64| i32::try_from(term / divisor).ok().map(i32::unsigned_abs);
        Some(Self { numerator: term(numerator)?, denominator: term(denominator)? })
    }

    /// If this rate is a rounded NTSC rate, such as 59.94 or Matroska's 19001/317, returns the
    /// exact one. Any other rate is returned as it is.
    pub fn snapped(self) -> Self {
        /// An NTSC rate is a whole number divided by this.
        const NTSC_DIVISOR: f64 = 1.001;
        /// Large enough for a rate that is rounded to 23.976, and too small for one such as 59.9.
        const RELATIVE_TOLERANCE: f64 = 2e-5;
        let whole = (self.as_f64() * NTSC_DIVISOR).round();
        let near = (self.as_f64() * NTSC_DIVISOR / whole - 1.0).abs() < RELATIVE_TOLERANCE
            && self.denominator > 1;
        Self::new(whole as i64 * 1000, 1001).filter(|_| near).unwrap_or(self)
    }

    /// The value.
    pub fn as_f64(self) -> f64 {
        f64::from(self.numerator) / f64::from(self.denominator)
    }

    /// When frame `number` starts at this rate.
    pub fn time_of(self, number: u64) -> Duration {
        let scaled = u128::from(number) * u128::from(self.denominator) * 1_000_000_000;
        let nanoseconds = scaled / u128::from(self.numerator);
        Duration::from_nanos(nanoseconds.min(i64::MAX as u128) as u64)
    }

    /// The frame that shows at `time` at this rate.
    pub fn frame_at(self, time: Duration) -> u64 {
        let scaled = time.as_nanos() * u128::from(self.numerator);
        (scaled / (u128::from(self.denominator) * 1_000_000_000)).try_into().unwrap_or(u64::MAX)
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.numerator, self.denominator)
    }
}

/// How to turn the picture for display.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Orientation {
    /// Clockwise, from 0 to 3.
    pub quarter_turns: u8,
    /// Whether left and right swap, before turning.
    pub mirrored: bool,
}

impl Orientation {
    /// Clockwise degrees.
    pub fn degrees(self) -> u32 {
        u32::from(self.quarter_turns) * 90
    }
}

/// Whether a frame is one picture or two fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scan {
    /// One picture.
    #[default]
    Progressive,
    /// Two fields, the even rows first.
    TopFirst,
    /// Two fields, the odd rows first.
    BottomFirst,
}

/// Which colour tags the file states. The other fields of its [`Colour`] are guesses. They are not
/// written to another file, because players make guesses of their own for untagged video, and a tag
/// would change how it looks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stated {
    /// The matrix's H.273 number, which may be one that [`Matrix`] lacks.
    pub matrix: Option<u8>,
    /// Whether the range is stated.
    pub range: bool,
    /// Whether the siting is stated.
    pub siting: bool,
}

impl Stated {
    /// Everything in `colour`.
    pub fn all(colour: &Colour) -> Self {
        Self { matrix: Some(colour.matrix as u8), range: true, siting: true }
    }
}

/// What FFmpeg takes untagged samples to mean.
pub(crate) fn untagged_colour(sampling: Sampling) -> Colour {
    let full = matches!(sampling, Sampling::Grey | Sampling::Rgb);
    Colour {
        range: if full { Range::Full } else { Range::Limited },
        // RGB has no matrix: this is the one that it gets when it is coded as YCbCr.
        matrix: if sampling == Sampling::Rgb { Matrix::Bt709 } else { Matrix::Bt470Bg },
        primaries: UNSPECIFIED,
        transfer: UNSPECIFIED,
        siting: Siting::Left,
    }
}

/// Whether the transfer function is PQ or HLG.
pub(crate) fn is_hdr(colour: &Colour) -> bool {
    const HDR_TRANSFERS: [u8; 2] = [16, 18];
    HDR_TRANSFERS.contains(&colour.transfer)
}

/// The usual name of a sampling, such as `4:2:0`.
pub fn sampling_name(sampling: Sampling) -> &'static str {
    match sampling {
        Sampling::Grey => "grey",
        Sampling::Yuv420 => "4:2:0",
        Sampling::Yuv422 => "4:2:2",
        Sampling::Yuv444 => "4:4:4",
        Sampling::Rgb => "RGB",
    }
}

/// A format in words, such as `1920x1080 4:2:0 8-bit`.
pub fn describe(format: &Format) -> String {
    let Format { width, height, depth, sampling, .. } = *format;
    format!("{width}x{height} {} {depth}-bit", sampling_name(sampling))
}

/// What a file says about its video.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VideoInfo {
    /// The codec's name, as FFmpeg gives it, or `ondine` or `pyrowave`.
    pub codec: String,
    /// The first frame's format. Later frames may differ.
    pub format: Format,
    /// Which of the format's colour tags the file states.
    pub stated: Stated,
    /// The nominal frames a second. Each frame has its own time.
    pub rate: Ratio,
    /// A pixel's width over its height.
    pub pixel_aspect: Ratio,
    /// How to turn the picture.
    pub orientation: Orientation,
    /// Whether frames are interlaced.
    pub scan: Scan,
    /// The video's length, where the file gives it.
    pub duration: Option<Duration>,
    /// The ICC profile of a still picture.
    pub icc_profile: Option<Vec<u8>>,
}

impl VideoInfo {
    /// Whether the range may be other than the file says. PyroWave's own encoder can leave all of
    /// its colour bits at zero, which reads as full range whatever the samples are.
    pub fn range_is_doubtful(&self) -> bool {
        self.codec == PYROWAVE_CODEC
            && self.format.colour == Colour { siting: Siting::Centre, ..Colour::SRGB }
    }

    /// Whether the frames carry checksums, which those of PyroWave do not.
    pub fn has_checksums(&self) -> bool {
        self.codec != PYROWAVE_CODEC
    }

    /// Upright, progressive video with square pixels and every colour tag stated.
    pub fn new(codec: &str, format: Format, rate: Ratio) -> Self {
        Self {
            codec: codec.into(),
            format,
            stated: Stated::all(&format.colour),
            rate,
            pixel_aspect: Ratio::ONE,
            orientation: Orientation::default(),
            scan: Scan::default(),
            duration: None,
            icc_profile: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounded_ntsc_rates_become_exact_and_others_stay() {
        let snapped = |above, below| Ratio::new(above, below).unwrap().snapped().to_string();
        assert_eq!(snapped(19001, 317), "60000/1001");
        assert_eq!(snapped(2997, 100), "30000/1001");
        assert_eq!(snapped(23976, 1000), "24000/1001");
        for (above, below) in [(60, 1), (1000, 1), (25, 2), (1, 10), (599, 10)] {
            assert_eq!(snapped(above, below), format!("{above}/{below}"));
        }
    }

    #[test]
    fn frame_times_do_not_drift() {
        let rate = Ratio::new(60000, 1001).unwrap();
        assert_eq!(rate.time_of(60_000_000), Duration::from_secs(1_001_000));
        assert_eq!(rate.frame_at(Duration::from_secs(1_001_000)), 60_000_000);
    }
}
