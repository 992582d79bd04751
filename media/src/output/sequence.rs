//! Numbered images, which replace older ones all together or not at all.

use std::path::{Path, PathBuf};

use super::{Outputs, Unfinished, partial_name};
use crate::image_files::Pattern;
use crate::{Error, Result};

/// Numbered images that are being written.
pub(crate) struct Sequence {
    name: PathBuf,
    pub pattern: Pattern,
    /// The number of the partial name that the images are written under, if older images exist.
    /// Images whose numbers are new use it too, so that a failed job does not add its frames to the
    /// end of the old video.
    attempt: Option<u32>,
}

impl Outputs {
    /// Prepares for the images of `pattern`, which the user wrote as `name`.
    pub(crate) fn start_sequence(&mut self, name: &Path, pattern: Pattern) -> Result<Sequence> {
        let folder = name.parent().expect("a pattern is a name in a folder");
        std::fs::create_dir_all(folder).map_err(Error::writing(folder))?;
        let attempt = match pattern.existing()?.first() {
            None => None,
            Some(&number) if !self.force => {
                return Err(Error::Exists { path: pattern.path(number) });
            }
            Some(_) => Some(free_attempt(name)?),
        };
        Ok(Sequence { name: name.into(), pattern, attempt })
    }

    /// Writes one image of `sequence`.
    pub(crate) fn write_image(
        &mut self,
        sequence: &Sequence,
        number: u64,
        bytes: &[u8],
    ) -> Result<()> {
        let (Sequence { name, attempt, .. }, path) = (sequence, sequence.pattern.path(number));
        let file = match attempt {
            Some(attempt) if path.is_file() || !path.is_symlink() && !path.exists() => {
                self.claim_old_file(&path)?;
                self.create_beside(&path, *attempt)?
            }
            _ => self.create_in_place(&path)?,
        };
        self.write_whole(file, bytes)?;
        if self.unfinished.iter().all(|unfinished| unfinished.name != *name) {
            let location = attempt.map_or(name.clone(), |attempt| partial_name(name, attempt));
            self.unfinished.push(Unfinished::new(name, &location));
        }
        Ok(())
    }
}

/// The first partial name of the pattern `name` that no image has.
fn free_attempt(name: &Path) -> Result<u32> {
    let mut attempt = 1;
    while let Some(partial) = Pattern::parse(&partial_name(name, attempt))
        && !partial.existing()?.is_empty()
    {
        attempt += 1;
    }
    Ok(attempt)
}
