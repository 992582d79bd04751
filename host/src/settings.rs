//! What a host streams, and how.

use std::path::PathBuf;

use ondine_codec::Backend;
use ondine_stream::Limits;

use crate::{AppCommands, Desktop, Error, source};

/// What players are shown.
pub enum SourceChoice {
    /// The desktop, with its sound.
    Screen(Desktop),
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
    /// The most that any player gets, whatever it asks for.
    pub limits: Limits,
    /// Whether motion search is off, so that whatever changes is coded afresh.
    pub independent: bool,
    /// Whether players only watch and listen. They then have no input, clipboard, microphone or apps.
    pub view_only: bool,
    /// The programs that players may start.
    pub apps: AppCommands,
}

impl Settings {
    /// Settings that stream `source` as each player asks, with no apps.
    pub fn new(source: SourceChoice, backend: Backend) -> Self {
        let (limits, apps) = Default::default();
        Self { source, backend, limits, independent: false, view_only: false, apps }
    }

    /// Finds now what would otherwise fail when the first player joins.
    pub fn check(&self) -> Result<(), Error> {
        match &self.source {
            SourceChoice::File { path, .. } => source::check_file(path, &self.backend),
            SourceChoice::Screen(_) | SourceChoice::Demo => Ok(()),
        }
    }

    /// The desktop, if that is what players see.
    pub(crate) fn desktop(&self) -> Option<&Desktop> {
        match &self.source {
            SourceChoice::Screen(desktop) => Some(desktop),
            SourceChoice::Demo | SourceChoice::File { .. } => None,
        }
    }

    /// The desktop, if players control it.
    pub(crate) fn controlled_desktop(&self) -> Option<&Desktop> {
        self.desktop().filter(|_| !self.view_only)
    }
}
