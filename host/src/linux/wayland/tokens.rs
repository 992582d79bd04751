//! The restore token, with which the portal starts a session without asking the user again.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// One entry of a file that holds a token for each name that a monitor was shared under.
pub struct StoredToken {
    file: PathBuf,
    name: String,
    /// A token that could not be written, which still serves until the host quits.
    unsaved: Option<String>,
}

impl StoredToken {
    pub fn new(file: PathBuf, name: &str) -> Self {
        Self { file, name: name.into(), unsaved: None }
    }

    pub fn get(&self) -> Option<String> {
        self.unsaved.clone().or_else(|| self.read().remove(&self.name))
    }

    /// Stores the token that a session has just given, or forgets the old one if it gave none.
    pub fn set(&mut self, token: Option<String>) {
        if token == self.get() {
            return;
        }
        let mut tokens = self.read();
        tokens.remove(&self.name);
        tokens.extend(token.clone().map(|token| (self.name.clone(), token)));
        self.unsaved = None;
        if let Err(error) = self.write(&tokens) {
            let file = &self.file;
            tracing::warn!("the desktop will ask again, as {file:?} cannot be written: {error}");
            self.unsaved = token;
        }
    }

    fn read(&self) -> BTreeMap<String, String> {
        serde_json::from_slice(&fs::read(&self.file).unwrap_or_default()).unwrap_or_default()
    }

    /// Whoever reads a token can capture the screen unasked. A temporary file is only its owner's.
    fn write(&self, tokens: &BTreeMap<String, String>) -> io::Result<()> {
        let folder = self.file.parent().unwrap_or(Path::new("."));
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec(tokens)?)?;
        file.persist(&self.file)?;
        Ok(())
    }
}
