//! The one owner of every file that a job writes.

mod file;
mod pipe;
mod sequence;
mod unfinished;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use file::OutputFile;
#[cfg(feature = "ffmpeg")]
pub(crate) use sequence::Sequence;
use unfinished::Unfinished;
pub use unfinished::abandon_unfinished;

use crate::platform::{FileId, copy_permissions, unbuffered};
use crate::{Error, Result, image_files, playlist};

/// The files that one job reads and writes.
///
/// It refuses an output that is an input or another output, under any name. A new file is written
/// under its own name, so that whatever survives a crash is where the user looks for it. A
/// replacement is written beside the old file, as `NAME.partial.EXT`.
///
/// A job that succeeds calls [`Outputs::commit`], which is the only thing that replaces a file. One
/// that fails calls [`Outputs::keep`]. Dropping it without either removes what was written.
pub struct Outputs {
    force: bool,
    stop: Arc<AtomicBool>,
    inputs: HashMap<FileId, PathBuf>,
    /// Inputs that do not exist yet. An output must not take one of these names, or the job would
    /// read it.
    missing_inputs: Vec<PathBuf>,
    /// The files that the job writes or will replace, with the names that they were asked for by.
    claimed: HashMap<FileId, PathBuf>,
    written: Vec<Written>,
    unfinished: Vec<Unfinished>,
}

/// A file that the job has made.
struct Written {
    /// The name that was asked for.
    name: PathBuf,
    /// Where it is until the job ends.
    location: PathBuf,
    /// Where it goes if the job succeeds, unless it is there already.
    target: Option<PathBuf>,
}

impl Outputs {
    /// Prepares for a job that reads `inputs`. An input may be `-`, a folder, a pattern or a
    /// playlist. Existing files are replaced only with `force`. Once `stop` is set, a pipe that has
    /// stalled is no longer waited for.
    pub fn new<P: AsRef<Path>>(inputs: &[P], force: bool, stop: Arc<AtomicBool>) -> Self {
        let (mut existing, mut missing_inputs) = (HashMap::new(), Vec::new());
        for input in inputs.iter().map(P::as_ref) {
            if input == "-" {
                let redirected = unbuffered(&io::stdin()).ok();
                let id = redirected.as_ref().and_then(FileId::of_regular);
                existing.extend(id.map(|id| (id, input.into())));
                continue;
            }
            let images = image_files::named_by(input);
            for path in [input.into()].into_iter().chain(images).chain(playlist::files(input)) {
                match FileId::of_path(&path) {
                    Some(id) => drop(existing.insert(id, path)),
                    None if !path.exists() => missing_inputs.push(path),
                    None => {}
                }
            }
        }
        let (claimed, written, unfinished) = Default::default();
        Self { force, stop, inputs: existing, missing_inputs, claimed, written, unfinished }
    }

    /// Notes that the job prints results, so a file that standard output leads to is in use.
    pub fn claim_standard_output(&mut self) -> Result<()> {
        let redirected = unbuffered(&io::stdout()).ok();
        self.claim(redirected.as_ref().and_then(FileId::of_regular), Path::new("-"))
    }

    /// Starts `path`, or standard output for `-`.
    pub fn create(&mut self, path: &Path) -> Result<OutputFile> {
        let failed = Error::writing(path);
        if path == "-" {
            let file = unbuffered(&io::stdout()).map_err(failed)?;
            self.claim(FileId::of_file(&file), path)?;
            return OutputFile::stream(path, file, &self.stop);
        }
        if fs::metadata(path).is_ok_and(|old| !old.is_file()) {
            self.claim(FileId::of_path(path), path)?;
            let file = crate::stop::open(path, File::options().write(true), &self.stop, failed)?;
            return OutputFile::stream(path, file, &self.stop);
        }
        let file = match self.claim_old_file(path)? {
            true => self.create_beside(path, 1)?,
            false => self.create_in_place(path)?,
        };
        let location = &self.written.last().expect("a file was just made").location;
        self.unfinished.push(Unfinished::new(path, location));
        Ok(file)
    }

    /// As [`Outputs::create`], for bytes that would garble a terminal.
    pub fn create_binary(&mut self, path: &Path) -> Result<OutputFile> {
        let file = self.create(path)?;
        if file.is_terminal() {
            Err(Error::OutputIsTerminal { path: path.into() })
        } else {
            Ok(file)
        }
    }

    /// Fails if [`Outputs::create`] would fail, but leaves no file. This lets a long job refuse at
    /// its start a file that it writes at its end.
    pub fn check(&mut self, path: &Path) -> Result<()> {
        // Opening a named pipe and closing it would end its reader.
        if path == "-" || fs::metadata(path).is_ok_and(|old| !old.is_file() && !old.is_dir()) {
            return Ok(());
        }
        let claimed = self.claimed.clone();
        let file = self.create(path)?;
        self.discard(file);
        self.claimed = claimed;
        Ok(())
    }

    /// Writes all of a file. A part of it would be of no use, so it is removed if writing fails.
    pub fn write_whole(&mut self, mut file: OutputFile, bytes: &[u8]) -> Result<()> {
        let written = file.write_all(bytes).map_err(Error::writing(file.path()));
        written.inspect_err(|_| self.discard(file))
    }

    /// Removes a file that holds nothing of use.
    pub fn discard(&mut self, file: OutputFile) {
        let name = file.path().to_owned();
        drop(file);
        self.unfinished.retain(|unfinished| unfinished.name != name);
        if let Some(index) = self.written.iter().rposition(|written| written.name == name) {
            // The failure that brought us here is the one to report.
            let _ = fs::remove_file(self.written.remove(index).location);
        }
    }

    /// Ends a job that succeeded, and replaces the old files.
    pub fn commit(mut self) -> Result<()> {
        let written = std::mem::take(&mut self.written);
        let moves = || written.iter().filter_map(|file| Some((file, file.target.as_ref()?)));
        let failed = |file: &Written, source| Error::Replace {
            path: file.name.clone(),
            kept: file.location.clone(),
            source,
        };
        // Some file systems report a full disk only when the bytes leave the cache.
        for (file, _) in moves() {
            let opened = File::options().read(true).write(cfg!(windows)).open(&file.location);
            opened.and_then(|new| new.sync_data()).map_err(|error| failed(file, error))?;
        }
        moves().try_for_each(|(file, target)| {
            fs::rename(&file.location, target).map_err(|error| failed(file, error))
        })
    }

    /// Ends a job that failed. It replaces nothing, and says where the job's files are.
    pub fn keep(mut self) -> Vec<PathBuf> {
        self.written.clear();
        self.unfinished.iter().map(|unfinished| unfinished.location.clone()).collect()
    }

    /// Takes a file for the job to write, unless the job already has a use for it.
    fn claim(&mut self, id: Option<FileId>, name: &Path) -> Result<()> {
        let Some(id) = id else { return Ok(()) };
        if let Some(input) = self.inputs.get(&id) {
            return Err(Error::OutputIsInput { path: name.into(), input: input.clone() });
        }
        match self.claimed.insert(id, name.into()) {
            Some(other) => Err(Error::OutputTwice { path: name.into(), other }),
            None => Ok(()),
        }
    }

    /// Claims the file that `path` would replace, and says whether there is one.
    fn claim_old_file(&mut self, path: &Path) -> Result<bool> {
        let Some(id) = FileId::of_path(path) else { return Ok(false) };
        let log = unbuffered(&io::stderr()).ok();
        if log.as_ref().and_then(FileId::of_regular).as_ref() == Some(&id) {
            return Err(Error::OutputTwice { path: path.into(), other: "standard error".into() });
        }
        self.claim(Some(id), path)?;
        if self.force { Ok(true) } else { Err(Error::Exists { path: path.into() }) }
    }

    fn create_in_place(&mut self, path: &Path) -> Result<OutputFile> {
        // A dangling symbolic link is not a file that needs protecting, so the file is created at
        // its target.
        let mut options = File::options();
        let file = options.write(true).create(true).create_new(!path.is_symlink()).open(path);
        let (file, location) =
            file.and_then(|file| Ok((file, followed(path)?))).map_err(Error::writing(path))?;
        self.adopt(file, Written { name: path.into(), location, target: None })
    }

    /// Makes the first free partial file for `path`, counting from `attempt`.
    fn create_beside(&mut self, path: &Path, mut attempt: u32) -> Result<OutputFile> {
        let target = followed(path).map_err(Error::writing(path))?;
        let (file, location) = loop {
            let location = partial_name(&target, attempt);
            match File::create_new(&location) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
                result => break (result.map_err(Error::writing(path))?, location),
            }
        };
        // The replacement must be as private as the old file. Some file systems have no permissions.
        let _ = copy_permissions(&target, &location);
        self.adopt(file, Written { name: path.into(), location, target: Some(target) })
    }

    fn adopt(&mut self, file: File, written: Written) -> Result<OutputFile> {
        let (path, location) = (written.name.clone(), written.location.clone());
        let id = FileId::of_path(&location);
        self.written.push(written);
        let has_appeared = |input: &&PathBuf| id.is_some() && FileId::of_path(input) == id;
        if let Some(input) = self.missing_inputs.iter().find(has_appeared) {
            return Err(Error::OutputIsInput { path, input: input.clone() });
        }
        self.claim(id, &path)?;
        Ok(OutputFile::regular(path, location, file))
    }
}

impl Drop for Outputs {
    fn drop(&mut self) {
        for written in &self.written {
            // The failure that brought us here is the one to report.
            let _ = fs::remove_file(&written.location);
        }
    }
}

/// The file that `path` is, or links to.
fn followed(path: &Path) -> io::Result<PathBuf> {
    if path.is_symlink() { fs::canonicalize(path) } else { Ok(path.into()) }
}

/// `NAME.partial.EXT`, then `NAME.partial2.EXT` and so on, since an earlier run may have left one.
fn partial_name(target: &Path, attempt: u32) -> PathBuf {
    let mut name = target.file_stem().unwrap_or_default().to_owned();
    name.push(if attempt == 1 { ".partial".into() } else { format!(".partial{attempt}") });
    target.with_file_name(name).with_added_extension(target.extension().unwrap_or_default())
}
