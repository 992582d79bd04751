//! Reading the file, and finding the line of a mistake.

use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use toml_edit::{Document, Item, Key, TableLike};

use super::{Error, Mistake};

const NAME: &str = "settings.toml";
const TABLES: [&str; 3] = ["host", "play", "apps"];
/// Far more than the longest list of apps takes.
pub const MAX_BYTES: u64 = 1 << 20;

/// The parsed file. One that does not exist counts as empty.
pub struct SettingsFile {
    pub path: PathBuf,
    pub document: Document<String>,
}

impl SettingsFile {
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(NAME);
        let mut bytes = Vec::new();
        let file = std::fs::File::open(&path);
        match file.and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
            Ok(length) if length as u64 > MAX_BYTES => return Err(Error::TooLarge(path)),
            Err(cause) if !is_absent(&cause) => return Err(Error::Read { path, cause }),
            _ => {}
        }
        // A byte order mark, as Windows writes, overrides the encoding named here.
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let mistake = |offset: Option<usize>, mistake| {
            let line = line_at(&text, offset.unwrap_or(0));
            Error::Mistake { path: path.clone(), line, mistake }
        };
        if is_malformed || text.contains('\0') {
            return Err(mistake(text.find([char::REPLACEMENT_CHARACTER, '\0']), Mistake::Encoding));
        }
        let document = Document::parse(text.to_string()).map_err(|error| {
            let offset = error.span().map(|span| span.start);
            let line = text.lines().nth(line_at(&text, offset.unwrap_or(0)) - 1);
            let name = line.and_then(|line| line.trim().strip_prefix("[apps.")?.strip_suffix(']'));
            let is_bare = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
            // The parser stops just after the backslash, or after the `u` that follows it.
            let before = text.get(..offset.unwrap_or(0)).unwrap_or_default();
            let is_escape = before.strip_suffix(['u', 'U', 'x']).unwrap_or(before).ends_with('\\');
            match name.filter(|name| !name.contains(['"', '\'']) && !name.chars().all(is_bare)) {
                Some(name) => mistake(offset, Mistake::UnquotedAppName(name.into())),
                None if is_escape => mistake(offset, Mistake::Backslash),
                None => mistake(offset, Mistake::Syntax(error.message().into())),
            }
        })?;
        let file = Self { path, document };
        let is_misplaced =
            |(key, item): &(&Key, &Item)| !TABLES.contains(&key.get()) || !item.is_table_like();
        if let Some((key, _)) = entries(file.document.as_table()).find(is_misplaced) {
            return Err(file.mistake(key.span(), Mistake::NotATable(key.get().into())));
        }
        Ok(file)
    }

    /// The entries of one of the file's tables, in their order.
    pub fn table(&self, name: &str) -> impl Iterator<Item = (&Key, &Item)> {
        self.document.get(name).and_then(Item::as_table_like).into_iter().flat_map(entries)
    }

    /// The error for a mistake that lies at `span`.
    pub fn mistake(&self, span: Option<Range<usize>>, mistake: Mistake) -> Error {
        let line = line_at(self.document.raw(), span.map_or(0, |span| span.start));
        Error::Mistake { path: self.path.clone(), line, mistake }
    }
}

/// A table's entries with their keys, which know where they stand in the text.
pub fn entries(table: &dyn TableLike) -> impl Iterator<Item = (&Key, &Item)> {
    table.iter().filter_map(|(name, _)| table.get_key_value(name))
}

fn is_absent(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}
