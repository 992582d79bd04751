//! Saving the latest stretch of a capture whenever the user asks, while the capture goes on.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use super::replay_buffer::ReplayBuffer;
use super::{CaptureFile, CaptureInfo, Captured};
use crate::error::OutputError;
use crate::{Error, OutputFile, Outputs, Result};

/// What to keep, and where to save it.
#[derive(Clone, Debug)]
pub struct ReplayOptions {
    /// The name of the first file. Later ones are `NAME-2.EXT`, `NAME-3.EXT` and so on, and a name that is
    /// taken is passed over.
    pub path: PathBuf,
    /// Whether the first file replaces one that has that very name.
    pub force: bool,
    /// How far back a file reaches. It starts at the key frame before that.
    pub length: Duration,
    /// The most memory for what is kept. A file that is being written holds on to its own part.
    pub most_bytes: usize,
}

/// What a [`Replay`] tells its user, from any thread.
#[derive(Debug)]
pub enum ReplayEvent {
    /// A file is complete.
    Saved {
        /// Its name.
        path: PathBuf,
        /// How long it plays.
        length: Duration,
    },
    /// A file could not be written.
    Failed {
        /// Why.
        error: Error,
        /// Where the part that was written is, if there is one.
        kept: Vec<PathBuf>,
    },
    /// For the first time, the memory holds less than was asked for.
    Shortened {
        /// What it holds.
        length: Duration,
    },
}

/// Keeps the latest stretch of a capture, and saves it at each [`Captured::Mark`].
pub struct Replay {
    buffer: ReplayBuffer,
    saver: Saver,
    /// The save that is under way, which gives the number for the next. There is one at a time, so that
    /// a slow disk cannot make memory grow.
    saving: Option<JoinHandle<u32>>,
    is_save_due: bool,
}

/// All that a save needs beside the pieces.
#[derive(Clone)]
struct Saver {
    options: ReplayOptions,
    info: CaptureInfo,
    report: Arc<dyn Fn(ReplayEvent) + Send + Sync>,
    /// The first number to try in a name.
    number: u32,
}

impl ReplayOptions {
    /// Fails if nothing could be saved. Otherwise it gives the name that the first file would now get.
    pub fn check(&self) -> Result<PathBuf> {
        if self.path == Path::new("-") || self.path.metadata().is_ok_and(|old| !old.is_file()) {
            return Err(Error::output(&self.path, OutputError::ReplayNeedsFile));
        }
        let path = self.name(self.free_number(1));
        CaptureFile::check(&path, self.force).map(|()| path)
    }

    fn name(&self, number: u32) -> PathBuf {
        if number == 1 {
            return self.path.clone();
        }
        let mut name = self.path.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{number}"));
        self.path
            .with_file_name(name)
            .with_added_extension(self.path.extension().unwrap_or_default())
    }

    fn may_replace(&self, number: u32) -> bool {
        self.force && number == 1
    }

    fn free_number(&self, from: u32) -> u32 {
        let is_free = |&it: &u32| self.may_replace(it) || self.name(it).symlink_metadata().is_err();
        (from..).find(is_free).unwrap_or(from)
    }
}

impl Replay {
    /// An empty buffer.
    pub fn new(
        options: ReplayOptions,
        info: CaptureInfo,
        report: impl Fn(ReplayEvent) + Send + Sync + 'static,
    ) -> Self {
        Self {
            buffer: ReplayBuffer::new(options.length, options.most_bytes),
            saver: Saver { options, info, report: Arc::new(report), number: 1 },
            saving: None,
            is_save_due: false,
        }
    }

    /// Adds the next piece. It never waits for the disk.
    pub fn write(&mut self, piece: Captured) {
        self.is_save_due |= matches!(piece, Captured::Mark);
        let (is_sound, had_overflowed) =
            (matches!(piece, Captured::Sound(_)), self.buffer.has_overflowed());
        self.buffer.push(piece);
        if self.buffer.has_overflowed() && !had_overflowed {
            (self.saver.report)(ReplayEvent::Shortened { length: self.buffer.span() });
        }
        // A file must not end with the sound that leads up to a frame which it lacks.
        if self.is_save_due && !is_sound && self.saving.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.start_save();
        }
    }

    /// Saves once more, and waits until every file is complete.
    pub fn finish(mut self) {
        self.start_save();
        self.wait_for_save();
    }

    fn start_save(&mut self) {
        self.wait_for_save();
        self.is_save_due = false;
        let (saver, pieces) = (self.saver.clone(), self.buffer.snapshot());
        if !pieces.is_empty() {
            let length = self.buffer.span() + saver.info.rate.time_of(1);
            self.saving = Some(std::thread::spawn(move || saver.save(pieces, length)));
        }
    }

    fn wait_for_save(&mut self) {
        if let Some(saving) = self.saving.take() {
            self.saver.number =
                saving.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    }
}

impl Saver {
    /// Writes one file, reports how that went, and returns the number to try for the next.
    fn save(mut self, pieces: Vec<Captured>, length: Duration) -> u32 {
        let event = match self.create() {
            Err(error) => ReplayEvent::Failed { error, kept: Vec::new() },
            Ok((mut outputs, file)) => {
                let path = file.path().to_owned();
                let written = CaptureFile::new(file, &self.info).and_then(|mut file| {
                    pieces.into_iter().try_for_each(|piece| file.write(&piece))?;
                    file.finish(&mut outputs)
                });
                match written {
                    Err(error) => ReplayEvent::Failed { error, kept: outputs.keep() },
                    Ok(()) => match outputs.commit() {
                        Ok(()) => ReplayEvent::Saved { path, length },
                        Err(error) => ReplayEvent::Failed { error, kept: Vec::new() },
                    },
                }
            }
        };
        (self.report)(event);
        self.number
    }

    /// Starts the file with the first free name, and counts past that.
    fn create(&mut self) -> Result<(Outputs, OutputFile)> {
        loop {
            let number = self.options.free_number(self.number);
            let force = self.options.may_replace(number);
            let mut outputs = Outputs::new::<&Path>(&[], force, Arc::default());
            let created = outputs.create(&self.options.name(number));
            match created {
                // Another program, such as a second recorder, has just taken the name.
                Err(Error::Exists { .. }) => {}
                Err(Error::Write { source, .. }) if source.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
                Ok(file) => {
                    self.number = number + 1;
                    return Ok((outputs, file));
                }
            }
            self.number = number + 1;
        }
    }
}
