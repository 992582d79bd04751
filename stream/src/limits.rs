//! The most that a player wants of a stream, or that a host gives.

use std::fmt;
use std::str::FromStr;

use bytes::{Buf, BufMut};
use ondine_codec::Sampling;
use ondine_transport::MIN_BITRATE;

use crate::description::TERMS;
use crate::{Fraction, Malformed};

/// From the fewest samples to the most. On the wire, each is its place here plus one.
const SAMPLINGS: [Sampling; 5] =
    [Sampling::Grey, Sampling::Yuv420, Sampling::Yuv422, Sampling::Yuv444, Sampling::Rgb];
/// A player's rates are held between these, so that the host's timers and its encoder get sane values.
const MIN_FRAME_RATE: Fraction = Fraction::whole(1);
const MAX_FRAME_RATE: Fraction = Fraction::whole(1000);
const MIN_SIDE: u32 = 16;

/// A width and a height in pixels. As text it is `1280x720`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

/// The text is not a size that a stream can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a size is WIDTHxHEIGHT, such as 1280x720, with sides from {MIN_SIDE} to {}", u16::MAX)]
pub struct InvalidSize;

impl FromStr for Size {
    type Err = InvalidSize;

    fn from_str(text: &str) -> Result<Self, InvalidSize> {
        let side = |text: &str| {
            let side = text.trim().parse::<u16>().ok().map(u32::from);
            side.filter(|&side| side >= MIN_SIDE).ok_or(InvalidSize)
        };
        let (width, height) = text.split_once(['x', 'X', '×']).ok_or(InvalidSize)?;
        Ok(Self { width: side(width)?, height: side(height)? })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}", self.width, self.height)
    }
}

/// Upper limits on a stream. The default has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// Bits a second on the wire.
    pub bitrate: Option<u64>,
    /// New pictures a second, of any source.
    pub frame_rate: Option<Fraction>,
    /// The refresh rate of the player's display. It limits a live source, while a file keeps its
    /// own timing.
    pub refresh_rate: Option<Fraction>,
    /// What the picture must fit inside.
    pub size: Option<Size>,
    /// The densest sampling.
    pub sampling: Option<Sampling>,
}

impl Limits {
    /// What a player with these limits gets from a host with those: the lesser of each. A player's
    /// limit that no stream could keep is raised first, to 500 kbit/s, 1 frame a second or 16x16,
    /// and a rate above 1000 frames a second is lowered to that.
    pub fn under(self, host: Self) -> Self {
        let rate = |player: Option<Fraction>, host| {
            let lesser = |a, b| if is_less(a, b) { a } else { b };
            let raise = |rate| if is_less(rate, MIN_FRAME_RATE) { MIN_FRAME_RATE } else { rate };
            combine(player.map(|rate| lesser(raise(rate), MAX_FRAME_RATE)), host, lesser)
        };
        let size = self.size.map(|Size { width, height }| Size {
            width: width.max(MIN_SIDE),
            height: height.max(MIN_SIDE),
        });
        Self {
            bitrate: combine(self.bitrate.map(|it| it.max(MIN_BITRATE)), host.bitrate, u64::min),
            frame_rate: rate(self.frame_rate, host.frame_rate),
            refresh_rate: rate(self.refresh_rate, host.refresh_rate),
            size: combine(size, host.size, |a, b| Size {
                width: a.width.min(b.width),
                height: a.height.min(b.height),
            }),
            sampling: combine(self.sampling, host.sampling, |a, b| {
                std::cmp::min_by_key(a, b, |&sampling| sampling_code(sampling))
            }),
        }
    }

    /// The size at which to code pictures of `source`. One that is too large shrinks, with its
    /// aspect kept as nearly as even sides allow, since those suit subsampled chroma.
    pub fn fit(&self, source: Size) -> Size {
        let is_exceeded = |limit: &Size| source.width > limit.width || source.height > limit.height;
        let Some(limit) = self.size.filter(is_exceeded) else { return source };
        let scale = f64::min(
            f64::from(limit.width & !1) / f64::from(source.width),
            f64::from(limit.height & !1) / f64::from(source.height),
        );
        let side = |side: u32| {
            let even = (f64::from(side) * scale / 2.0).round() as u32 * 2;
            even.max(2).min(side)
        };
        Size { width: side(source.width), height: side(source.height) }
    }

    /// Zero stands for no limit in every field.
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.put_u64(self.bitrate.unwrap_or(0));
        for rate in [self.frame_rate, self.refresh_rate] {
            out.put_u32(rate.map_or(0, |rate| rate.numerator));
            out.put_u32(rate.map_or(0, |rate| rate.denominator));
        }
        for side in self.size.map_or([0; 2], |size| [size.width, size.height]) {
            out.put_u16(side.try_into().unwrap_or(u16::MAX));
        }
        out.put_u8(self.sampling.map_or(0, sampling_code));
    }

    /// A value that means nothing is no limit. Refusing it would leave the player with no stream.
    pub(crate) fn read(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        let rate = |bytes: &mut &[u8]| {
            let (numerator, denominator) = (bytes.try_get_u32()?, bytes.try_get_u32()?);
            let is_valid = TERMS.contains(&numerator) && TERMS.contains(&denominator);
            Ok::<_, Malformed>(is_valid.then_some(Fraction { numerator, denominator }))
        };
        let bitrate = Some(bytes.try_get_u64()?).filter(|&bitrate| bitrate > 0);
        let (frame_rate, refresh_rate) = (rate(bytes)?, rate(bytes)?);
        let (width, height) = (bytes.try_get_u16()?.into(), bytes.try_get_u16()?.into());
        let size = (width > 0 && height > 0).then_some(Size { width, height });
        let code = bytes.try_get_u8()?;
        let sampling = SAMPLINGS.into_iter().find(|&sampling| sampling_code(sampling) == code);
        Ok(Self { bitrate, frame_rate, refresh_rate, size, sampling })
    }
}

fn sampling_code(sampling: Sampling) -> u8 {
    SAMPLINGS.iter().take_while(|&&coarser| coarser != sampling).count() as u8 + 1
}

fn is_less(a: Fraction, b: Fraction) -> bool {
    u64::from(a.numerator) * u64::from(b.denominator)
        < u64::from(b.numerator) * u64::from(a.denominator)
}

/// The lesser of two limits, either of which may be absent.
fn combine<T>(a: Option<T>, b: Option<T>, lesser: impl FnMut(T, T) -> T) -> Option<T> {
    a.into_iter().chain(b).reduce(lesser)
}
