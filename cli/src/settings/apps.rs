//! The programs under `[apps.NAME]`.

use std::path::Path;

use ondine_stream::{AppName, MAX_APPS};
use toml_edit::{Item, Key};

use super::file::{SettingsFile, entries};
use super::{Error, Mistake};

/// A program that a host's players may start.
#[derive(Debug, PartialEq, Eq)]
pub struct App {
    pub name: AppName,
    /// The program and its arguments. It is never empty.
    pub command: Vec<String>,
}

/// The apps in the settings of this config folder, in their order there.
pub fn apps(folder: &Path) -> Result<Vec<App>, Error> {
    read_apps(&SettingsFile::read(folder)?)
}

pub(super) fn read_apps(file: &SettingsFile) -> Result<Vec<App>, Error> {
    if let Some((key, _)) = file.table("apps").nth(MAX_APPS) {
        return Err(file.mistake(key.span(), Mistake::TooManyApps));
    }
    file.table("apps").map(|(key, item)| read_app(file, key, item)).collect()
}

fn read_app(file: &SettingsFile, key: &Key, item: &Item) -> Result<App, Error> {
    let name = AppName::new(key.get()).map_err(|_| file.mistake(key.span(), Mistake::AppName))?;
    let no_command = |span| file.mistake(span, Mistake::AppCommand);
    let table = item.as_table_like().ok_or_else(|| no_command(key.span()))?;
    if let Some((other, _)) = entries(table).find(|(key, _)| key.get() != "command") {
        return Err(file.mistake(other.span(), Mistake::UnknownAppKey(other.get().into())));
    }
    let list = table.get("command").ok_or_else(|| no_command(key.span()))?;
    let command = list.as_array().and_then(|words| {
        words.iter().map(|word| word.as_str().map(String::from)).collect::<Option<Vec<_>>>()
    });
    let command = command.filter(|words| words.first().is_some_and(|program| !program.is_empty()));
    let command = command.ok_or_else(|| no_command(list.span()))?;
    // TOML reads "C:\tools\new.exe" as text with a tab and a line feed.
    let on_drives = command.iter().filter(|word| word.get(1..2) == Some(":"));
    if on_drives.chain(command.first()).any(|path| path.contains(char::is_control)) {
        return Err(file.mistake(list.span(), Mistake::Backslash));
    }
    Ok(App { name, command })
}
