//! The largest pictures and the highest rates at which a back end can stream.

use ondine_codec::Backend;
use ondine_codec::vulkan::Timing;
use serde::Serialize;

use super::ondine::OndineCodec;
use super::{Case, Error, ROUNDS, TimedCodec, WARM_UP_ROUNDS};
use crate::percentiles::Percentiles;

/// The rates of common displays, in frames a second.
const RATES: [u32; 7] = [30, 60, 90, 120, 144, 165, 240];
/// The codec may take this share of each frame's time. The rest is for the game on a host, and for
/// scaling and presenting on a player.
const SHARE_OF_A_FRAME: f64 = 0.5;

/// What one end of a stream can do at one size.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Limit {
    /// The time by the clock that 19 frames in 20 stay within.
    pub us: f64,
    /// The highest common rate at which that is half a frame's time or less, if there is one.
    pub frames_per_second: Option<u32>,
}

/// Both ends at one size.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct SizeLimits {
    /// The pictures' width.
    pub width: u32,
    /// Their height.
    pub height: u32,
    /// From a picture in host memory to its frame.
    pub encode: Limit,
    /// From a frame to its picture.
    pub decode: Limit,
}

/// A size and a rate that one end holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Setting {
    /// The pictures' width.
    pub width: u32,
    /// Their height.
    pub height: u32,
    /// Their rate.
    pub frames_per_second: u32,
}

impl Limit {
    fn new(us: f64) -> Self {
        let holds = |&rate: &u32| us * f64::from(rate) <= SHARE_OF_A_FRAME * 1e6;
        Self { us, frames_per_second: RATES.into_iter().rfind(holds) }
    }
}

/// Times `case` on `backend`.
pub fn measure(backend: &Backend, case: &Case<'_>) -> Result<SizeLimits, Error> {
    let mut codec = OndineCodec::new(backend, case, Timing::Off)?;
    let mut pictures = case.sequence();
    for picture in pictures.by_ref().take(WARM_UP_ROUNDS) {
        codec.round_trip(picture)?;
    }
    let (start, mut rounds) = (std::time::Instant::now(), Vec::new());
    for picture in pictures.take(*ROUNDS.end()) {
        if rounds.len() >= *ROUNDS.start() && start.elapsed() > case.duration {
            break;
        }
        rounds.push(codec.round_trip(picture)?);
    }
    let encode: Percentiles = rounds.iter().map(|round| round.encode.wall).collect();
    let decode: Percentiles = rounds.iter().map(|round| round.decode.wall).collect();
    let format = case.pictures[0].format();
    Ok(SizeLimits {
        width: format.width,
        height: format.height,
        encode: Limit::new(encode.p95),
        decode: Limit::new(decode.p95),
    })
}

/// The largest size that `end` holds at 60 frames a second or more, or failing that at any rate.
pub fn best_setting(sizes: &[SizeLimits], end: fn(&SizeLimits) -> Limit) -> Option<Setting> {
    let settings = sizes.iter().filter_map(|size| {
        let frames_per_second = end(size).frames_per_second?;
        Some(Setting { width: size.width, height: size.height, frames_per_second })
    });
    settings.max_by_key(|it| (it.frames_per_second >= 60, it.width * it.height))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verdict_is_the_largest_size_that_is_smooth_and_leaves_half_of_each_frame() {
        let size = |width, height, encode, decode| SizeLimits {
            width,
            height,
            encode: Limit::new(encode),
            decode: Limit::new(decode),
        };
        let sizes = [
            size(1280, 720, 2000.0, 16_000.0),
            size(1920, 1080, 4100.0, 17_000.0),
            size(3840, 2160, 8400.0, 60_000.0),
        ];
        let setting =
            |width, height, frames_per_second| Some(Setting { width, height, frames_per_second });
        assert_eq!(best_setting(&sizes, |size| size.encode), setting(1920, 1080, 120));
        assert_eq!(best_setting(&sizes, |size| size.decode), setting(1280, 720, 30));
        assert_eq!(best_setting(&sizes[1..], |size| size.decode), None);
    }
}
