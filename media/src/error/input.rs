//! Why a file cannot be read, or not all of it.

use super::{BoxedError, FfmpegError};

/// Why a file is not taken for video.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NotVideo {
    #[error("it seems to be text")]
    Text,
    #[error(transparent)]
    Ffmpeg(#[from] FfmpegError),
}

/// Why a file that may well be intact cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Unsupported {
    #[error("no images found")]
    NoImages,
    #[error(transparent)]
    Png(BoxedError),
    #[error("this FFmpeg cannot decode its codec, {codec} ({cause})")]
    Codec { codec: &'static str, cause: FfmpegError },
    #[error("this FFmpeg cannot read this kind of AVIF or HEIF picture")]
    AvifOrHeif,
    #[error("{0} is not a pixel format")]
    PixelFormat(String),
    #[error("FFmpeg misreads its uncompressed sound in a playlist")]
    PcmInPlaylist,
    #[error("it has no key frame, so none of its frames can be decoded")]
    NoKeyFrame,
    #[error("it changed while it was being read")]
    ChangedWhileRead,
    #[error("a pipe must carry Y4M, Matroska or NUT, and this is none of them")]
    PipeFormat,
    #[error("a pipe cannot be read again")]
    PipeCannotRewind,
    #[error(transparent)]
    Y4mHeader(#[from] Y4mHeaderError),
}

/// What shows that a file is truncated or damaged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Corruption {
    #[error(transparent)]
    Container(#[from] ContainerDamage),
    #[error(transparent)]
    Demuxer(#[from] FfmpegError),
    #[error("a packet is incomplete")]
    IncompletePacket,
    #[error("its timestamps go back")]
    TimestampsGoBack,
    #[error("a frame does not decode ({0})")]
    Undecodable(FfmpegError),
    #[error("the checksum of an FFV1 frame does not match")]
    Ffv1Checksum,
    #[error(transparent)]
    Png(BoxedError),
    #[error("its header has no end")]
    UnterminatedHeader,
    #[error("frame {number} is incomplete")]
    IncompleteFrame { number: u64 },
    #[error("frame {number} does not start as a Y4M frame")]
    Y4mFrameMarker { number: u64 },
    #[error("in the PyroWave header, {0}")]
    PyroWaveHeader(ondine_codec::Damage),
    #[error("frame {number} is incomplete, or its size is wrong")]
    PyroWaveFrameSize { number: u64 },
}

/// What is wrong with a frame that could still be decoded, at least in part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FrameDamage {
    /// The bytes of an Ondine or PyroWave frame are not valid.
    #[error(transparent)]
    Bitstream(ondine_codec::Damage),
    #[error("FFmpeg concealed a part of it")]
    Concealed,
    #[error("it is predicted from a damaged frame")]
    DamagedReference,
}

/// What is wrong with the structure or the checksums of a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ContainerDamage {
    #[error("it ends too soon")]
    Cut,
    #[error("its writing never finished")]
    NeverFinished,
    #[error("the container's structure is broken")]
    Structure,
    #[error("the container's checksum of some frames, their times or their sound does not match")]
    ClusterChecksum,
    #[error("its header is not as it was written")]
    Header,
    #[error("the checksum of its tags, chapters, attachments or index does not match")]
    MetadataChecksum,
    #[error("some of the transport stream's packets are lost")]
    LostPackets,
    #[error("a frame that its index lists is missing or has another time")]
    NotAsIndexed,
    #[error("FFmpeg could not read some of its frames")]
    Unread,
}

/// Why the first line of a Y4M file is refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Y4mHeaderError {
    #[error("its Y4M header has no width")]
    NoWidth,
    #[error("its Y4M header has no height")]
    NoHeight,
    #[error("its Y4M header has {word}, where it needs {expected}")]
    Invalid { word: String, expected: Y4mExpected },
    #[error("its Y4M header has both {0} and {1}")]
    Conflict(String, String),
    #[error(
        "its Y4M header has Im, for frames that differ in field order, and a file can have only one"
    )]
    MixedFields,
    /// The header is valid, but only FFmpeg's demuxer reads this pixel format.
    #[error("Y4M of the kind C{0} can be read from a file but not from a pipe")]
    RareKind(String),
}

/// What a Y4M header should have had in place of an invalid word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Y4mExpected {
    #[error("a word that starts with W, H, F, I, A, C or X")]
    Tag,
    #[error("a whole number")]
    Size,
    #[error("a frame rate such as F30:1 or F30000:1001")]
    FrameRate,
    #[error("a pixel aspect such as A1:1")]
    PixelAspect,
    #[error("Ip, It or Ib")]
    FieldOrder,
    #[error("XCOLORRANGE=FULL or LIMITED")]
    Range,
    #[error("four H.273 numbers, such as XH273=1,1,1,0")]
    ColourCodes,
    #[error("a kind such as C420jpeg, C422p10, C444 or Cmono")]
    PixelFormat,
    #[error("the standard's own spelling, in a file of this kind")]
    StandardSpelling,
}
