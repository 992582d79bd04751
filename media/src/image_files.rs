//! Finding the image files that a folder or a numbered pattern stands for.

use std::path::{Path, PathBuf};

use crate::{Error, Result};

const EXTENSIONS: [&str; 19] = [
    "bmp", "dds", "dpx", "exr", "j2k", "jp2", "jpeg", "jpg", "jxl", "pam", "pbm", "pgm", "png",
    "ppm", "qoi", "tga", "tif", "tiff", "webp",
];

/// Whether `path` is named as a still picture.
pub(crate) fn is_image(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// A file name with a place for a number, such as `frame%04d.png`.
pub(crate) struct Pattern {
    folder: PathBuf,
    before: String,
    digits: usize,
    after: String,
}

impl Pattern {
    /// Finds `%d` or `%0Nd` in the file name. It does not count if a letter follows, as in
    /// `50%done`.
    pub fn parse(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        name.rmatch_indices('%').find_map(|(at, _)| {
            let (width, after) = name[at + 1..].split_once('d')?;
            let digits = match width.as_bytes() {
                [] => 1,
                [b'0', b'1'..=b'9'] | [b'0', b'1', b'0'..=b'9'] => width.parse().ok()?,
                _ => return None,
            };
            let (folder, before) = (path.parent()?.into(), name[..at].into());
            let pattern = Self { folder, before, digits, after: after.into() };
            (!after.starts_with(char::is_alphabetic)).then_some(pattern)
        })
    }

    pub fn path(&self, number: u64) -> PathBuf {
        let Self { folder, before, digits, after } = self;
        folder.join(format!("{before}{number:0digits$}{after}"))
    }

    /// The numbers of the files that match, in order.
    pub fn existing(&self) -> Result<Vec<u64>> {
        let number_of = |path: PathBuf| {
            let name = path.file_name()?.to_str()?;
            let number =
                name.strip_prefix(&self.before)?.strip_suffix(&self.after)?.parse().ok()?;
            (self.path(number).file_name() == path.file_name()).then_some(number)
        };
        let mut numbers: Vec<u64> = list(&self.folder)?.into_iter().filter_map(number_of).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// The files that match, in order. Missing numbers are worth a warning: frames may be lost.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let numbers = self.existing()?;
        if let Some(pair) = numbers.windows(2).find(|pair| pair[1] != pair[0] + 1) {
            let missing = self.path(pair[0] + 1);
            tracing::warn!("{} is missing; the later images follow with no gap", missing.display());
        }
        Ok(numbers.into_iter().map(|number| self.path(number)).collect())
    }
}

/// The images in `folder` in natural order, so `shot2` comes before `shot10`. Hidden files are
/// skipped, such as the `._shot2.png` that macOS leaves beside each file.
pub(crate) fn in_folder(folder: &Path) -> Result<Vec<PathBuf>> {
    let name = |path: &PathBuf| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let files = list(folder)?.into_iter().filter(|path| is_image(path) && path.is_file());
    let mut named: Vec<_> = files.map(|path| (name(&path), path)).collect();
    named.retain(|(name, _)| !name.starts_with('.'));
    // Leading zeros would make the natural order read a number as a fraction.
    named.iter_mut().for_each(|(name, _)| *name = without_leading_zeros(name));
    named.sort_by(|a, b| natord::compare_ignore_case(&a.0, &b.0).then_with(|| a.1.cmp(&b.1)));
    Ok(named.into_iter().map(|(_, path)| path).collect())
}

/// The pattern that `path` stands for as an input. A file's own name is never a pattern.
pub(crate) fn input_pattern(path: &Path) -> Option<Pattern> {
    Pattern::parse(path).filter(|_| is_image(path) && !path.exists())
}

/// The images that reading `path` would open, if it is a folder or a pattern.
pub(crate) fn named_by(path: &Path) -> Vec<PathBuf> {
    match input_pattern(path) {
        Some(pattern) => {
            pattern.existing().into_iter().flatten().map(|number| pattern.path(number)).collect()
        }
        None => in_folder(path).unwrap_or_default(),
    }
}

fn without_leading_zeros(name: &str) -> String {
    let mut kept = String::new();
    let mut characters = name.chars().peekable();
    while let Some(character) = characters.next() {
        let leads = !kept.ends_with(|c: char| c.is_ascii_digit())
            && characters.peek().is_some_and(char::is_ascii_digit);
        if character != '0' || !leads {
            kept.push(character);
        }
    }
    kept
}

pub(crate) fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let folder = if folder == "" { Path::new(".") } else { folder };
    let paths =
        folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    paths.map_err(Error::reading(folder))
}

#[test]
fn only_a_place_for_a_number_makes_a_pattern() {
    let seventh = |name: &str| Pattern::parse(Path::new(name)).map(|pattern| pattern.path(7));
    assert_eq!(seventh("a%d/100% b%04d.png"), Some("a%d/100% b0007.png".into()));
    assert_eq!(seventh("%d.png"), Some("7.png".into()));
    for name in ["50%done.png", "a%20d.png", "100%.png", "a%d/b.png", "a%099999d.png"] {
        assert_eq!(seventh(name), None, "{name}");
    }
}
