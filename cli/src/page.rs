//! The files of the browser player, which `build.rs` puts into the binary.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Names a folder to serve in place of the built-in page, for working on the page.
const FOLDER_VARIABLE: &str = "ONDINE_PAGE_DIR";

/// A file's name, which has no folder, and its contents.
pub type File = (String, Cow<'static, [u8]>);

/// Why there is no page to serve.
#[derive(Debug, thiserror::Error)]
pub enum PageError {
    #[error(
        "this ondine was built without the browser player; use a release archive, or run \
         scripts/build-page in a checkout and then build ondine again"
    )]
    NotBuilt,
    #[error("cannot read {}, which {FOLDER_VARIABLE} names: {cause}", folder.display())]
    Unreadable { folder: PathBuf, cause: io::Error },
}

/// The page's files.
pub fn files() -> Result<Vec<File>, PageError> {
    if let Some(folder) = std::env::var_os(FOLDER_VARIABLE).filter(|it| !it.is_empty()) {
        let folder = PathBuf::from(folder);
        return read_folder(&folder).map_err(|cause| PageError::Unreadable { folder, cause });
    }
    let built_in: &[(&str, &'static [u8])] = include!(concat!(env!("OUT_DIR"), "/page.rs"));
    if built_in.is_empty() {
        return Err(PageError::NotBuilt);
    }
    Ok(built_in.iter().map(|&(name, bytes)| (name.into(), bytes.into())).collect())
}

fn read_folder(folder: &Path) -> io::Result<Vec<File>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') && entry.path().is_file() {
            files.push((name, fs::read(entry.path())?.into()));
        }
    }
    Ok(files)
}
