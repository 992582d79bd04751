//! The files of a config folder, which only their owner can read.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::{
    fs,
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
};

#[cfg(unix)]
use self::unix as platform;
#[cfg(windows)]
use self::windows as platform;
use crate::{Error, Result};

const LOCK_FILE: &str = "peers.lock";

pub(super) struct Folder(PathBuf);

impl Folder {
    pub fn new(root: &Path) -> Self {
        Self(root.into())
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Makes the folder if it is missing.
    pub fn create(&self) -> Result<()> {
        platform::create_folder(&self.0).map_err(store_error(&self.0))
    }

    /// Keeps other processes from changing the folder until the file is dropped.
    pub fn lock(&self) -> Result<fs::File> {
        let path = self.path(LOCK_FILE);
        let file = platform::open_or_create(&path);
        file.and_then(|file| file.lock().map(|()| file)).map_err(store_error(&path))
    }

    /// The bytes of a file, if there is one.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.path(name);
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            result => result.map(Some).map_err(store_error(&path)),
        }
    }

    /// The bytes of a secret file, which is made if it is missing.
    pub fn read_or_create(&self, name: &str, make: impl FnOnce() -> Vec<u8>) -> Result<Vec<u8>> {
        let path = self.path(name);
        if !path.exists() {
            let _lock = self.lock()?;
            if !path.exists() {
                self.replace(name, &make())?;
            }
        }
        let bytes = fs::read(&path).map_err(store_error(&path))?;
        // A key that was copied here may have lost its permissions on the way.
        platform::keep_private(&path).map_err(store_error(&path))?;
        Ok(bytes)
    }

    /// Readers see the old file or the new one, even after a crash. Temporary files are private.
    pub fn replace(&self, name: &str, contents: &[u8]) -> Result<()> {
        let path = self.path(name);
        let write = || {
            // An error from the temporary file's own `write_all` would name that file.
            let file = platform::create_temporary(&self.0)?;
            file.as_file().write_all(contents)?;
            file.as_file().sync_all()?;
            platform::persist(file, &path)
        };
        write().map_err(store_error(&path))
    }

    /// Writes `json` over a file that is at least as long, which takes no free space. Spaces fill
    /// the rest, so that one write makes the whole change.
    pub fn overwrite(&self, name: &str, json: &[u8]) -> io::Result<()> {
        let mut file = fs::File::options().read(true).write(true).open(self.path(name))?;
        write_in_place(&mut file, json)?;
        file.sync_all()
    }
}

/// Even a write in place can stop halfway, on a copy-on-write disk or under a limit on file sizes.
/// The part that it could write can be written again, so the old bytes are then put back.
fn write_in_place(file: &mut (impl Read + Write + Seek), json: &[u8]) -> io::Result<()> {
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    let spaces = old.len().checked_sub(json.len()).ok_or(io::ErrorKind::StorageFull)?;
    let mut write = |bytes: &[u8]| file.rewind().and_then(|()| file.write_all(bytes));
    write(&[json, &b" ".repeat(spaces)].concat()).inspect_err(|_| drop(write(&old)))
}

fn store_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Store { path: path.into(), cause }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file that takes no writes from `limit` on.
    struct Limited {
        file: io::Cursor<Vec<u8>>,
        limit: usize,
    }

    impl Read for Limited {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.file.read(buffer)
        }
    }

    impl Seek for Limited {
        fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
            self.file.seek(to)
        }
    }

    impl Write for Limited {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            let room = self.limit.saturating_sub(self.file.position() as usize);
            self.file.write(&bytes[..room.min(bytes.len())])
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_write_in_place_is_whole_or_leaves_the_old_file() {
        let (old, new) = (br#"["sofa", "den"]"#, br#"["den"]"#);
        for limit in 0..=old.len() {
            let mut disk = Limited { file: io::Cursor::new(old.into()), limit };
            let is_written = write_in_place(&mut disk, new).is_ok();
            assert_eq!(is_written, limit == old.len());
            assert_eq!(disk.file.get_ref(), if is_written { br#"["den"]        "# } else { old });
        }
    }
}
