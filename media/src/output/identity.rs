//! Telling whether two names are one file.

use std::fs::File;
use std::path::Path;

/// What all the names of one file share. Terminals and devices such as `/dev/null` have none,
/// because any number of writers may use them.
#[cfg(unix)]
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct FileId {
    device: u64,
    inode: u64,
}

/// A file's full name, with links followed. That misses a hard link, whose other names survive
/// when it is replaced.
#[cfg(not(unix))]
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct FileId(std::path::PathBuf);

#[cfg(unix)]
impl FileId {
    /// It opens nothing, so a named pipe is left alone and thousands of images cost no descriptors.
    pub fn of_path(path: &Path) -> Option<Self> {
        Self::of(&path.metadata().ok()?)
    }

    pub fn of_file(file: &File) -> Option<Self> {
        Self::of(&file.metadata().ok()?)
    }

    fn of(metadata: &std::fs::Metadata) -> Option<Self> {
        use std::os::unix::fs::{FileTypeExt, MetadataExt};
        let is_shared = metadata.file_type().is_char_device() || metadata.is_dir();
        (!is_shared).then(|| Self { device: metadata.dev(), inode: metadata.ino() })
    }
}

#[cfg(not(unix))]
impl FileId {
    pub fn of_path(path: &Path) -> Option<Self> {
        path.canonicalize().ok().filter(|path| path.is_file()).map(Self)
    }

    pub fn of_file(_: &File) -> Option<Self> {
        None
    }
}

impl FileId {
    /// The identity of a standard stream that has been redirected to a file.
    pub fn of_regular(file: &File) -> Option<Self> {
        Self::of_file(file).filter(|_| file.metadata().is_ok_and(|file| file.is_file()))
    }
}
