//! What an input can hold that an output cannot.

/// Something in the input that the output will lack. It is a warning, except in a lossless encode.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Loss {
    /// `kind` and `codec` are FFmpeg's names for the track's media type and codec.
    #[error("track {index} ({kind}, {codec})")]
    Track { index: usize, kind: &'static str, codec: &'static str },
    #[error("track {index} ({kind}), which starts in mid-file")]
    LateTrack { index: usize, kind: &'static str },
    #[error("the alpha channel, which is not opaque")]
    Alpha,
    #[error("the alpha channel")]
    WebmAlpha,
    #[error("samples that do not fit their stated depth")]
    StrayBits,
    #[error("the very samples, which are floating-point, Bayer or XYZ")]
    InexactSamples,
    #[error("the HDR10+ levels of each scene")]
    Hdr10Plus,
    #[error("the Dolby Vision levels of each scene")]
    DolbyVision,
    #[error("the closed captions inside the video")]
    ClosedCaptions,
    #[error("the later frames of an animated PNG")]
    AnimationFrames,
    #[error("a turn or an ICC profile that differs from the first image's")]
    ImageMetadataChange,
    #[error("a change in the shape of the pixels")]
    PixelAspectChange,
    #[error("changes of size or format: every frame is converted to the first's")]
    FormatChanges,
    #[error("the times of frames that are less than a millisecond apart")]
    CloseTimestamps,
    #[error("a change of AAC's rate or channels, past which it may not play")]
    AacConfigChange,
    #[error("the styles of the MP4 subtitles")]
    SubtitleStyles,
    #[error("the letters of a tag that is not in UTF-8")]
    TagEncoding,
    #[error("the order and the cuts that its chapters tell a player to make")]
    OrderedChapters,
    #[error("the crops of the listed files, which differ")]
    PlaylistCrops,
    #[error("a rotation that is not a right angle")]
    OddRotation,
    #[error("the audio or subtitles, which a .pwv file cannot hold")]
    TracksInPwv,
    #[error("the chapters")]
    Chapters,
    #[error("the HDR levels")]
    HdrLevels,
    #[error("the ICC profile")]
    IccProfile,
    #[error("the turn that the pictures are shown with")]
    Orientation,
    #[error("the shape of the pixels")]
    PixelAspect,
    #[error("the field order")]
    FieldOrder,
    #[error(
        "the exact size: the edges are repeated up to {width}x{height}, which the codec can hold"
    )]
    Size { width: u32, height: u32 },
    #[error("the 3D layout or the projection")]
    Projection,
    #[error("the attachment {name}")]
    Attachment { name: String },
    #[error("a track's tag {name}")]
    TrackTag { name: String },
    #[error("sound that does not decode, which becomes silence")]
    UndecodableSound,
    #[error("a subtitle that does not decode")]
    UndecodableSubtitle,
    #[error("the end of a subtitle that still shows when the next one starts")]
    SubtitleOverlap,
    #[error("the places and effects of the ASS subtitles")]
    SubtitleLayout,
}
