//! What can go wrong.

use crate::{Layout, Sampling};

/// A failure to encode or decode.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The size is outside the format's limits.
    #[error(
        "a {width}x{height} picture is outside the limits (each side 1 to 16384, at most the area of 8192x4320); scale it first"
    )]
    Size {
        /// The width asked for.
        width: u32,
        /// The height asked for.
        height: u32,
    },
    /// The depth is outside the format's limits.
    #[error("{0}-bit samples are not supported; convert to a depth from 8 to 16")]
    Depth(u8),
    /// The layout cannot hold the sampling.
    #[error("the {layout:?} layout cannot hold {sampling:?} pictures; use a planar layout")]
    Layout {
        /// The layout asked for.
        layout: Layout,
        /// The picture's sampling.
        sampling: Sampling,
    },
    /// A plane is missing or too small.
    #[error("plane {plane} must hold {rows} rows of {row_bytes} bytes; check its size and stride")]
    ShortPlane {
        /// Which plane.
        plane: usize,
        /// Bytes needed in each row.
        row_bytes: usize,
        /// Rows needed.
        rows: usize,
    },
    /// The picture or frame is not of the format that the encoder or decoder was made for.
    #[error("the picture's format has changed; make a new encoder or decoder for it")]
    FormatChanged,
    /// No frame of this size fits the budget.
    #[error("{budget} bytes cannot hold a frame of this size; allow at least {minimum}")]
    BudgetTooSmall {
        /// The budget asked for, in bytes.
        budget: usize,
        /// The least budget, in bytes.
        minimum: usize,
    },
    /// The quality is outside its scale.
    #[error("quality {0} is off the scale; choose one from 1 to 100")]
    Quality(u8),
    /// The encoder was made for a constant quality or for lossless frames.
    #[error("this encoder has no budget to change; make it with one")]
    NoBudget,
    /// The PyroWave format cannot hold such pictures or frames.
    #[error("the PyroWave format {0}")]
    PyroWave(#[from] crate::pyrowave::Limit),
    /// The back end was left out of this build.
    #[error("this build has no {0:?} back end; choose another")]
    NotBuilt(crate::BackendChoice),
    /// Vulkan failed.
    #[cfg(feature = "vulkan")]
    #[error(transparent)]
    Vulkan(#[from] ondine_vulkan::Error),
    /// The caller's images cannot hold the picture.
    #[cfg(feature = "vulkan")]
    #[error("the image cannot be used: {0}")]
    Image(#[from] crate::ImageFault),
    /// The encoder or decoder does not work on images.
    #[error("images need the gpu back end, and a decoder that was made for them")]
    NoImages,
    /// An encoder has started a frame that has not been collected.
    #[error("the last frame is still under way; collect or discard it first")]
    Busy,
    /// An encoder has no frame to collect.
    #[error("no frame is ready; start one, and submit and wait for its command buffer")]
    NotReady,
    /// A device failed the known-answer check.
    #[error(
        "{device} computes wrongly and is not used; update its driver, or use the cpu back end"
    )]
    WrongAnswer {
        /// The device's name.
        device: String,
    },
    /// The system would not start the CPU back end's threads.
    #[error("cannot start the codec's threads ({0}); ask for fewer")]
    Threads(Box<dyn std::error::Error + Send + Sync>),
    /// The frame comes from a later version of the format.
    #[error("the frame needs a newer Ondine (format version {version}, flags {flags:#04x})")]
    Unsupported {
        /// The frame's format version.
        version: u8,
        /// The frame's flags.
        flags: u8,
    },
    /// The bytes are not a valid frame.
    #[error("the frame is damaged: {0}")]
    Damaged(#[from] Damage),
}

/// Why bytes are not a valid frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Damage {
    /// The signature is wrong.
    #[error("it does not start as an Ondine frame")]
    Signature,
    /// The bytes end early.
    #[error("it is cut short")]
    Cut,
    /// A header field holds a value that has no meaning.
    #[error("its {0} is invalid")]
    Field(&'static str),
    /// The checksum does not match.
    #[error("its checksum does not match")]
    Checksum,
    /// A record is of the wrong kind or reaches past the last tile.
    #[error("the record for tile {0} is invalid")]
    Record(u32),
    /// A PyroWave frame is sound as far as it goes, but some of its packets are not there.
    #[error("some of its packets are missing")]
    Incomplete,
}
