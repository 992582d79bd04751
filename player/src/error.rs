//! What can go wrong in a player.

use ondine_stream::{AppFailure, AppName};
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
    #[error("{0}")]
    Transport(#[from] ondine_transport::Error),
    /// The host cannot be reached, or will not serve this player.
    #[error("{0}")]
    Refused(#[from] Refusal),
    /// The host wants a PIN, and there is nobody to ask.
    #[error("this player is not paired with the host")]
    NeedsPin,
    /// The host's stream cannot be decoded.
    #[error("{0}")]
    Stream(#[from] ondine_stream::Error),
    /// The stream or the time ended before the first frame.
    #[error("no picture came from the host")]
    NoPicture,
    /// The host did not start the app that was asked for.
    #[error("cannot start {name}: {failure}")]
    App {
        /// The app.
        name: AppName,
        /// Why not.
        failure: AppFailure,
        /// The apps that the host has.
        listed: Vec<AppName>,
    },
    /// Some frames of a file could be shown only in part.
    #[error("{0} of the frames shown were damaged")]
    DamagedFrames(u64),
    /// There is no desktop session.
    #[error("cannot show a window (no display answers)")]
    NoDisplay,
    /// The sound device cannot be opened. Video plays without it.
    #[error("playing without sound ({0})")]
    Sound(#[from] SoundError),
    /// The microphone cannot be opened. The stream goes on without it.
    #[error("playing without a microphone ({0})")]
    Microphone(#[source] SoundError),
    /// The rest of a file's sound cannot be read. Video plays on without it.
    #[error("the sound ends early: {0}")]
    SoundEndsEarly(#[source] ondine_media::Error),
    /// The GPU that decodes cannot reach the window. Video plays by a slower route.
    #[error("{backend} cannot draw on this display, so each frame is copied back first")]
    GpuCannotPresent {
        /// The back end's name.
        backend: String,
    },
    /// No window can be opened or drawn in.
    #[error("cannot show a window ({0})")]
    Window(String),
}

/// Why sound cannot be played or recorded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SoundError {
    /// The device or the sound server failed.
    #[error(transparent)]
    Device(#[from] ondine_audio::Error),
    /// The coder cannot be made.
    #[error(transparent)]
    Opus(#[from] ondine_stream::sound::Error),
}

/// Tells the user of an error that does not stop the playing. Any of the player's threads may call it.
pub type Warn = fn(Error);

impl Error {
    /// Whether the GPU was lost, so that playing can go on once it has been reopened.
    pub(crate) fn is_device_lost(&self) -> bool {
        match self {
            Self::Vulkan(error) => matches!(error, ondine_vulkan::Error::DeviceLost),
            Self::Codec(error)
            | Self::Stream(ondine_stream::Error::Codec(error))
            | Self::Media(ondine_media::Error::Codec(error)) => error.is_device_lost(),
            _ => false,
        }
    }

    /// The message with a capital letter, for the window.
    pub(crate) fn sentence(&self) -> String {
        let mut text = self.to_string();
        if let Some(first) = text.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        text
    }

    /// Keeps only the text, as the window libraries' errors cannot cross threads.
    pub(crate) fn window(cause: impl std::fmt::Display) -> Self {
        Self::Window(cause.to_string())
    }
}
