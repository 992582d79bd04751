//! Output files that never harm what was there before.

use std::fs::{self, File};
use std::io::{self, IoSlice, IsTerminal, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::input::unbuffered;
use crate::{Error, Result};

/// A file being written. Dropping it unfinished removes it.
///
/// A new file is written under its own name, so that whatever survives a crash is where the user
/// looks for it. A replacement is written beside the old file, as `NAME.partial.EXT`, until
/// [`OutputFile::commit`].
#[derive(Debug)]
pub struct OutputFile {
    file: File,
    path: PathBuf,
    /// The file that we made and would remove; `None` for a pipe or a device.
    made: Option<PathBuf>,
    replaces: Option<PathBuf>,
}

impl OutputFile {
    /// Starts `path`, or standard output for `-`. An existing file needs `force`, and is refused
    /// anyway if it is one of `inputs`.
    pub fn create(path: &Path, force: bool, inputs: &[&Path]) -> Result<Self> {
        let failed = Error::writing(path);
        let stream = |file| Self { file, path: path.into(), made: None, replaces: None };
        if path == "-" {
            return Ok(stream(unbuffered(&io::stdout()).map_err(failed)?));
        }
        let Ok(old) = fs::metadata(path) else {
            // A link to nowhere is no file to protect, and its target is what the user means.
            let mut options = File::options();
            let file = options.write(true).create(true).create_new(!path.is_symlink()).open(path);
            let file = file.map_err(&failed)?;
            let made = Some(followed(path).map_err(failed)?);
            return Ok(Self { file, path: path.into(), made, replaces: None });
        };
        if !old.is_file() {
            return Ok(stream(File::options().write(true).open(path).map_err(failed)?));
        }
        if inputs.iter().any(|input| is_same_file(input, path)) {
            return Err(Error::OutputIsInput { path: path.into() });
        }
        if !force {
            return Err(Error::Exists { path: path.into() });
        }
        let target = followed(path).map_err(&failed)?;
        let (file, partial) = create_beside(&target).map_err(&failed)?;
        // The replacement must be as private as the old file. Some file systems have no modes.
        let _ = file.set_permissions(old.permissions());
        Ok(Self { file, path: path.into(), made: Some(partial), replaces: Some(target) })
    }

    /// As [`OutputFile::create`], for bytes that would garble a terminal.
    pub fn create_binary(path: &Path, force: bool, inputs: &[&Path]) -> Result<Self> {
        let output = Self::create(path, force, inputs)?;
        if output.file.is_terminal() {
            let detail = "it is a terminal; pipe the video into a program, or name a file".into();
            return Err(Error::Output { path: path.into(), detail });
        }
        Ok(output)
    }

    /// Writes a whole file at once.
    pub fn write_whole(mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(Error::writing(&self.path))?;
        self.commit()
    }

    /// Keeps the finished file under its name.
    pub fn commit(mut self) -> Result<()> {
        if let (Some(partial), Some(target)) = (self.made.take(), &self.replaces) {
            fs::rename(partial, target).map_err(Error::writing(&self.path))?;
        }
        Ok(())
    }

    /// Keeps an unfinished file without replacing anything, and says where it is.
    pub fn keep_unfinished(mut self) -> PathBuf {
        self.made.take().unwrap_or_else(|| self.path.clone())
    }

    /// The name that was asked for.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A second handle, for a writer that must own one.
    pub(crate) fn handle(&self) -> Result<File> {
        self.file.try_clone().map_err(Error::writing(&self.path))
    }

    /// Whether this is a file of our own, in which a writer may seek.
    pub(crate) fn is_file(&self) -> bool {
        self.made.is_some()
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        self.file.write_vectored(slices)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        if let Some(unfinished) = &self.made {
            // The failure that brought us here is the one to report.
            let _ = fs::remove_file(unfinished);
        }
    }
}

/// The file that `path` is, or links to.
fn followed(path: &Path) -> io::Result<PathBuf> {
    if path.is_symlink() { fs::canonicalize(path) } else { Ok(path.into()) }
}

fn is_same_file(input: &Path, output: &Path) -> bool {
    let input = match input {
        _ if input == "-" => Handle::stdin(),
        // Opening a named pipe again would wait for another writer.
        _ if !input.is_file() => return false,
        _ => Handle::from_path(input),
    };
    matches!((input, Handle::from_path(output)), (Ok(input), Ok(output)) if input == output)
}

/// Makes `NAME.partial.EXT`, or `NAME.partial2.EXT` and so on where an earlier run left one.
fn create_beside(target: &Path) -> io::Result<(File, PathBuf)> {
    let mut attempt = 1;
    loop {
        let mut name = target.file_stem().unwrap_or_default().to_owned();
        name.push(if attempt == 1 { ".partial".into() } else { format!(".partial{attempt}") });
        let partial = target
            .with_file_name(name)
            .with_added_extension(target.extension().unwrap_or_default());
        match File::create_new(&partial) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
            result => return Ok((result?, partial)),
        }
    }
}
