//! The list of files that are being written, for a process that must end without unwinding.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

static LOCATIONS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A file or a pattern of images. It is on the list until it is dropped.
pub struct Unfinished {
    /// The name that was asked for.
    pub name: PathBuf,
    /// Where it is being written.
    pub location: PathBuf,
}

impl Unfinished {
    pub fn new(name: &Path, location: &Path) -> Self {
        LOCATIONS.lock().unwrap_or_else(PoisonError::into_inner).push(location.into());
        Self { name: name.into(), location: location.into() }
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        let mut locations = LOCATIONS.lock().unwrap_or_else(PoisonError::into_inner);
        locations.retain(|location| *location != self.location);
    }
}

/// Removes the outputs that are still empty, and says where the others are. It is for a process
/// that has run out of memory and is about to exit, so it never waits for a lock.
pub fn abandon_unfinished() -> Vec<PathBuf> {
    let Ok(mut listed) = LOCATIONS.try_lock() else { return Vec::new() };
    let mut locations = std::mem::take(&mut *listed);
    locations.retain(|location| {
        let is_empty = location.metadata().is_ok_and(|file| file.len() == 0);
        !is_empty || std::fs::remove_file(location).is_err()
    });
    locations
}
