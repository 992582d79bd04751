//! What a host streams, and how.

use std::path::PathBuf;

use ondine_codec::{Backend, Sampling};
use ondine_media::Ratio;

use crate::{Desktop, Error, source};

/// What players are shown.
pub enum SourceChoice {
    /// The desktop, with its sound.
    Screen {
        /// The desktop.
        desktop: Desktop,
        /// Whether players' input is ignored.
        view_only: bool,
    },
    /// The built-in scene.
    Demo,
    /// A video file, with its sound.
    File {
        /// Where it is.
        path: PathBuf,
        /// Whether it starts again at its end.
        looping: bool,
    },
}

/// What to stream, and how.
pub struct Settings {
    /// The pictures.
    pub source: SourceChoice,
    /// Where they are encoded.
    pub backend: Backend,
    /// The most new pictures a second. By default, a file's own rate, and otherwise 60.
    pub rate: Option<Ratio>,
    /// The sampling to send, if not the source's own.
    pub sampling: Option<Sampling>,
    /// Whether motion search is off, so that whatever changes is coded afresh.
    pub independent: bool,
}

impl Settings {
    /// Finds now what would otherwise fail when the first player joins.
    pub fn check(&self) -> Result<(), Error> {
        match &self.source {
            SourceChoice::File { path, .. } => source::check_file(path, &self.backend),
            SourceChoice::Screen { .. } | SourceChoice::Demo => Ok(()),
        }
    }

    /// Whether players control the desktop.
    pub(crate) fn is_interactive(&self) -> bool {
        matches!(self.source, SourceChoice::Screen { view_only: false, .. })
    }
}
