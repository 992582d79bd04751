//! How long the codec takes, and how that compares with PyroWave on the same device.

pub mod exactness;
pub mod limits;
mod ondine;
pub mod pyrowave;
mod report;

use std::time::{Duration, Instant};

use ondine_codec::vulkan::Timing;
use ondine_codec::{Backend, Picture};

use self::ondine::OndineCodec;
pub use self::report::{AfterLastSlice, Direction, Pass, PeerReport, Report, charts};

/// Rounds that are thrown away, while pipelines are compiled and memory is first touched. They include
/// the only key frame of a predicted sequence.
const WARM_UP_ROUNDS: usize = 3;
/// The fewest and the most rounds that count, however long they take.
const ROUNDS: std::ops::RangeInclusive<usize> = 8..=2000;

/// A failure to measure.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The codec failed.
    #[error(transparent)]
    Codec(#[from] ondine_codec::Error),
    /// Vulkan failed.
    #[error(transparent)]
    Vulkan(#[from] ondine_codec::vulkan::Error),
    /// PyroWave's library is missing, or lacks a function.
    #[error("cannot load PyroWave; give the path of a libpyrowave-shared")]
    PeerLibrary(#[from] libloading::Error),
    /// PyroWave's library is of another version.
    #[error(
        "this PyroWave has version {major}.{minor} of its C API, and only 0.4 is known; build that"
    )]
    PeerVersion {
        /// Its major version.
        major: u32,
        /// Its minor version.
        minor: u32,
    },
    /// The device is too narrow for PyroWave.
    #[error("PyroWave needs subgroups of at least 16; on lavapipe, set LP_NATIVE_VECTOR_WIDTH=512")]
    PeerSubgroups,
    /// PyroWave cannot code the pictures.
    #[error("PyroWave takes planar 4:4:4, or 4:2:0 of an even size; convert the input to that")]
    PeerFormat,
    /// One of PyroWave's functions failed.
    #[error("PyroWave could not {doing} (its error {code}); try a newer Vulkan driver")]
    PeerFailed {
        /// What it was asked to do.
        doing: &'static str,
        /// Its result.
        code: i32,
    },
}

impl Error {
    /// Whether the GPU ran out of memory.
    pub fn is_out_of_memory(&self) -> bool {
        use ondine_codec::vulkan::Error::OutOfMemory;
        matches!(
            self,
            Self::Vulkan(OutOfMemory) | Self::Codec(ondine_codec::Error::Vulkan(OutOfMemory))
        )
    }
}

/// Which frames are predicted from which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Every frame stands alone.
    Independent,
    /// Every frame is predicted from the one before, as in a file.
    Predicted,
    /// A stream whose frames are all confirmed at once.
    Stream,
}

/// What to measure.
pub struct Case<'a> {
    /// What the pictures are.
    pub name: String,
    /// At least one picture, all of one format and layout. They are coded to and fro.
    pub pictures: &'a [Picture],
    /// The bytes for each frame.
    pub budget: usize,
    /// How the frames are coded.
    pub mode: Mode,
    /// About how long to go on for.
    pub duration: Duration,
}

impl<'a> Case<'a> {
    /// The pictures forwards and backwards for ever. Starting again from the first would be a cut.
    fn sequence(&self) -> impl Iterator<Item = &'a Picture> + Clone + use<'a> {
        let between = self.pictures.iter().skip(1).rev().skip(1);
        self.pictures.iter().chain(between).cycle()
    }
}

/// What one frame took, one way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Elapsed {
    /// By the device's timestamps, or on the CPU by the clock.
    pub device: Duration,
    /// From the call until the result is in hand.
    pub wall: Duration,
}

/// What one frame took to encode and to decode.
#[derive(Clone, Copy, Debug, Default)]
pub struct RoundTrip {
    /// Encoding.
    pub encode: Elapsed,
    /// Decoding.
    pub decode: Elapsed,
    /// The frame's size.
    pub bytes: usize,
}

/// A codec that can be timed.
pub trait TimedCodec {
    /// Encodes `picture`, and decodes the frame.
    fn round_trip(&mut self, picture: &Picture) -> Result<RoundTrip, Error>;
    /// The last picture decoded.
    fn decoded(&mut self) -> Result<Picture, Error>;
}

/// Times `case` on `backend`. It takes turns frame by frame with `peer` if there is one, and predicted
/// frames also with independent ones, so that whatever else slows the machine slows them all alike.
pub fn measure(
    backend: &Backend,
    case: &Case<'_>,
    peer: Option<&mut dyn TimedCodec>,
) -> Result<Report, Error> {
    let mut ondine = OndineCodec::new(backend, case, Timing::Total)?;
    let alone = Case { name: String::new(), mode: Mode::Independent, ..*case };
    let mut independent = (case.mode != alone.mode)
        .then(|| OndineCodec::new(backend, &alone, Timing::Total))
        .transpose()?;
    let mut rivals = [peer.map(|peer| peer as _), independent.as_mut().map(|it| it as _)]
        .map(|rival: Option<&mut dyn TimedCodec>| rival.map(|rival| (rival, Vec::new())));
    let mut rounds = Vec::new();
    let mut last = &case.pictures[0];
    let mut start = Instant::now();
    for (round, picture) in case.sequence().enumerate().take(WARM_UP_ROUNDS + ROUNDS.end()) {
        if round == WARM_UP_ROUNDS {
            start = Instant::now();
        } else if round >= WARM_UP_ROUNDS + ROUNDS.start() && start.elapsed() > case.duration {
            break;
        }
        rounds.push(ondine.round_trip(picture)?);
        for (rival, rounds) in rivals.iter_mut().flatten() {
            rounds.push(rival.round_trip(picture)?);
        }
        last = picture;
    }
    let [pyrowave, alone] = rivals.map(|rival| {
        rival.map(|(rival, rounds)| {
            Ok::<_, Error>(PeerReport::new(&rounds[WARM_UP_ROUNDS..], last, &rival.decoded()?))
        })
    });
    let rounds = &rounds[WARM_UP_ROUNDS..];
    let mut report = Report::new(backend, case, rounds, last, &ondine.decoded()?);
    (report.pyrowave, report.independent) = (pyrowave.transpose()?, alone.transpose()?);
    drop((ondine, independent));

    // These need fewer rounds, since only their medians and means are given.
    let rounds = rounds.len().div_ceil(4);
    ondine::add_passes(backend, case, rounds, &mut report)?;
    report.after_last_slice = ondine::after_last_slice(backend, case, rounds)?;
    ondine::add_throughput(backend, case, rounds, &mut report)?;
    Ok(report)
}
