//! Changing settings in the file, and leaving the rest of it as the user wrote it.

use std::io::{self, Write};
use std::path::Path;

use toml_edit::{Decor, Item, RawString, Table, Value};

use super::Error;
use super::file::SettingsFile;

/// Sets options under `[play]`, or removes those whose value is `None`.
pub fn save_play(folder: &Path, changes: &[(&str, Option<Value>)]) -> Result<(), Error> {
    let SettingsFile { path, document } = SettingsFile::read(folder)?;
    let has_crlf = document.raw().contains("\r\n");
    let mut document = document.into_mut();
    let item = document.entry("play").or_insert_with(toml_edit::table);
    let mut play = std::mem::take(item).into_table().expect("reading checked that it is a table");
    play.set_implicit(false);
    for (name, value) in changes {
        let written = play.iter().map(|(key, _)| key).find(|key| key.replace('_', "-") == *name);
        let key = written.unwrap_or(name).to_owned();
        match (value.clone(), play.get_mut(&key).and_then(Item::as_value_mut)) {
            (Some(mut value), Some(old)) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            (Some(value), None) => play[&key] = value.into(),
            (None, _) => remove(&mut play, &key),
        }
    }
    *item = play.into();
    let text = document.to_string();
    let text = if has_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text };
    let saved = std::fs::create_dir_all(folder).and_then(|()| replace(&path, &text));
    saved.map_err(|cause| Error::Save { path, cause })
}

/// The comments above and beside the setting move to the next one, or else to the table's heading.
fn remove(table: &mut Table, name: &str) {
    let next =
        table.iter().skip_while(|(key, _)| *key != name).nth(1).map(|(key, _)| key.to_owned());
    let Some((key, item)) = table.remove_entry(name) else { return };
    let beside = item.as_value().and_then(|value| value.decor().suffix());
    let lines = text_of(key.leaf_decor().prefix()).lines().chain([text_of(beside)]).map(str::trim);
    let comments: String =
        lines.filter(|line| !line.is_empty()).map(|line| format!("{line}\n")).collect();
    let add_to = |decor: &mut Decor| {
        let prefix = format!("{}{comments}", text_of(decor.prefix()));
        decor.set_prefix(prefix);
    };
    match next.and_then(|next| table.key_mut(&next)) {
        _ if comments.is_empty() => {}
        Some(mut next) => add_to(next.leaf_decor_mut()),
        None => add_to(table.decor_mut()),
    }
}

fn text_of(raw: Option<&RawString>) -> &str {
    raw.and_then(RawString::as_str).unwrap_or_default()
}

/// A crash or a full disk leaves the old file whole. A link to the file stays a link.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
