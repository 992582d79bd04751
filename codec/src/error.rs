//! What can go wrong.

#[cfg(feature = "vulkan")]
use ondine_vulkan::ash::vk;

use crate::{Layout, Matrix, Sampling};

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
    /// The layout cannot hold the depth.
    #[error("the {layout:?} layout holds only 10-bit samples, not {depth}-bit ones; use another")]
    LayoutDepth {
        /// The layout asked for.
        layout: Layout,
        /// The picture's depth.
        depth: u8,
    },
    /// A source differs from what is coded in a way that scaling cannot bridge.
    #[error(
        "a source may differ from what is coded only in size and in how its chroma is subsampled; give both the same depth, colour and planes"
    )]
    SourceFormat,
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
    PyroWave(#[from] Limit),
    /// The GPU back end was left out of this build.
    #[error("this build has no gpu back end; choose another")]
    GpuNotBuilt,
    /// Vulkan failed.
    #[cfg(feature = "vulkan")]
    #[error(transparent)]
    Vulkan(#[from] ondine_vulkan::Error),
    /// The caller's images cannot hold the picture.
    #[cfg(feature = "vulkan")]
    #[error("the image cannot be used: {0}")]
    Image(#[from] ImageFault),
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

impl Error {
    /// Whether the GPU was lost. [`Backend::reopen`](crate::Backend::reopen) can then replace it.
    pub fn is_device_lost(&self) -> bool {
        match self {
            #[cfg(feature = "vulkan")]
            Self::Vulkan(ondine_vulkan::Error::DeviceLost) => true,
            _ => false,
        }
    }

    /// What is wrong with the frame, if this error came from a frame that should have belonged to a
    /// known stream, as those in one file do. Any other error is given back.
    pub(crate) fn into_damage(self) -> Result<Damage, Self> {
        match self {
            Self::Damaged(damage) => Ok(damage),
            Self::FormatChanged | Self::Size { .. } | Self::Depth(_) | Self::Unsupported { .. } => {
                Ok(Damage::Header)
            }
            other => Err(other),
        }
    }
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
    /// A file's signature is neither that of a `.pwv` nor that of a `.wave`.
    #[error("it does not start as a PyroWave file")]
    FileSignature,
    /// A header field holds this value, which has no meaning.
    #[error("its {0} is invalid ({1})")]
    Field(Field, u32),
    /// The header describes another stream's pictures, or pictures that cannot be.
    #[error("its header is invalid")]
    Header,
    /// The frame is sound, but is predicted from one that the decoder did not get whole.
    #[error("it is predicted from a frame that is missing or damaged")]
    Reference,
    /// This many bytes lie between the last record and the checksum.
    #[error("it has {0} bytes after its last record")]
    TrailingBytes(usize),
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

/// A field in the header of a frame or of a PyroWave file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the formats' specifications explain the fields")]
pub enum Field {
    Version,
    Depth,
    Precision,
    Sampling,
    Range,
    Matrix,
    Siting,
    SampleFormat,
    HeaderKind,
    Tag,
}

impl std::fmt::Display for Field {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Version => "version",
            Self::Depth => "depth",
            Self::Precision => "precision",
            Self::Sampling => "sampling",
            Self::Range => "range",
            Self::Matrix => "matrix",
            Self::Siting => "siting",
            Self::SampleFormat => "sample format",
            Self::HeaderKind => "kind of header",
            Self::Tag => "tag",
        })
    }
}

/// What the PyroWave format cannot hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum Limit {
    #[error("holds only 4:2:0 and 4:4:4 chroma, not {0}; code the picture as one of those")]
    Sampling(Sampling),
    #[error(
        "needs even sides for 4:2:0 chroma, not {0}x{1}; code the picture as 4:4:4, or crop it"
    )]
    OddSize(u32, u32),
    #[error("can name only the BT.709 and BT.2020 matrices, not {0:?}; convert the picture")]
    Matrix(Matrix),
    #[error(
        "can name only sRGB and BT.2020 primaries, not H.273's number {0}; convert the picture"
    )]
    Primaries(u8),
    #[error("can name only the sRGB and PQ transfers, not H.273's number {0}; convert the picture")]
    Transfer(u8),
    #[error("has no lossless frames; give a quality or a budget")]
    Lossless,
}

/// Why images cannot hold a picture.
#[cfg(feature = "vulkan")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ImageFault {
    /// There are no images, or more than two.
    #[error("there are {0} images; give one, or one for luma and one for chroma")]
    Count(usize),
    /// The image was not imported on the encoder's device.
    #[error("it was not imported on the encoder's device; import it there")]
    OtherDevice,
    /// A handle is null.
    #[error("a Vulkan handle is null")]
    Null,
    /// The format is not one of those supported.
    #[error(
        "{0:?} is not supported here; use 8-bit, 10-bit or 16-bit UNORM RGBA, a two-plane YCbCr format, or an R and an RG image"
    )]
    Format(vk::Format),
    /// The format is supported, but holds pictures of another kind.
    #[error(
        "{0:?} does not hold this layout, sampling and depth; change the image's format or the picture's"
    )]
    Mismatch(vk::Format),
    /// An image is smaller than its plane.
    #[error("it is smaller than {width}x{height}; make it at least that large")]
    Small {
        /// The least width.
        width: u32,
        /// The least height.
        height: u32,
    },
    /// An image lacks a usage flag.
    #[error("it cannot be copied; make it with the {0:?} usage")]
    Usage(vk::ImageUsageFlags),
    /// An image to be read has no contents, or an image cannot be left in its final layout.
    #[error("it cannot be in the {0:?} layout there; give the layouts before and after the work")]
    Layout(vk::ImageLayout),
}
