//! What can go wrong in a player.

use ondine_transport::Refusal;

/// A failure to receive, decode or show.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The codec failed.
    #[error(transparent)]
    Codec(#[from] ondine_codec::Error),
    /// A file cannot be read or written.
    #[error(transparent)]
    Media(#[from] ondine_media::Error),
    /// The GPU failed while presenting.
    #[error(transparent)]
    Vulkan(#[from] ondine_vulkan::Error),
    /// The network failed.
    #[error(transparent)]
    Transport(#[from] ondine_transport::Error),
    /// The host cannot be reached, or will not serve this player.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The host wants a PIN, and there is nobody to ask.
    #[error(
        "this player is not paired with the host; run `ondine peers add` there, and give its PIN with --pin"
    )]
    NeedsPin,
    /// The host's stream cannot be decoded.
    #[error(transparent)]
    Stream(#[from] ondine_stream::Error),
    /// The stream or the time ended before the first frame.
    #[error("no picture came from the host; see what it says on its own terminal")]
    NoPicture,
    /// Some frames of a file could be shown only in part.
    #[error("{0} of the frames shown were damaged; `ondine info --verify` lists them")]
    DamagedFrames(u64),
    /// No window can be opened or drawn in.
    #[error("cannot show a window ({0}); run inside a desktop session, or use --headless")]
    Window(String),
}

impl Error {
    /// Keeps only the text, as the window libraries' errors cannot cross threads.
    pub(crate) fn window(cause: impl std::fmt::Display) -> Self {
        Self::Window(cause.to_string())
    }
}
