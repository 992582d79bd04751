//! `settings.toml` in the config folder: defaults for the options of `host` and `play`, and the
//! apps that a host can start. `docs/settings.md` describes it.

mod apps;
mod file;
mod options;
mod save;
#[cfg(test)]
mod tests;

use std::io;
use std::path::PathBuf;

pub use self::apps::{App, apps};
pub use self::options::{apply, with_negated_flags};
pub use self::save::save_play;

/// Why the settings cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {path:?} ({cause})")]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot save {path:?} ({cause})")]
    Save { path: PathBuf, cause: io::Error },
    #[error("{0:?} is too large for a settings file, at over {limit} bytes", limit = file::MAX_BYTES)]
    TooLarge(PathBuf),
    #[error("{}, line {line}: {mistake}", .path.display())]
    Mistake { path: PathBuf, line: usize, mistake: Mistake },
}

/// What is wrong on a line.
#[derive(Debug, thiserror::Error)]
pub enum Mistake {
    #[error("this is not UTF-8; save the file as UTF-8")]
    Encoding,
    #[error("{0}")]
    Syntax(String),
    #[error("{0:?} is out of place; settings go under [host], [play] or [apps.NAME]")]
    NotATable(String),
    #[error("{name:?} is not an option of `ondine {command}`; its --help lists them")]
    UnknownOption { name: String, command: String },
    #[error("{0} can be given only on the command line")]
    CommandLineOnly(String),
    #[error("{0} is true or false, without quotes")]
    NotAFlag(String),
    #[error("{0} takes one number, or text in quotes")]
    NotAValue(String),
    #[error("{name} cannot be {value:?}: {reason}")]
    InvalidValue { name: String, value: String, reason: String },
    #[error("{0} cannot be used together with a setting above it")]
    Conflict(String),
    #[error(
        "an app's name has 1 to {} bytes and no control characters",
        ondine_stream::AppName::MAX_BYTES
    )]
    AppName,
    #[error("this name needs quotes: [apps.{0:?}]")]
    UnquotedAppName(String),
    #[error(r"a backslash in double quotes starts an escape, so write a path in single quotes: 'C:\Games'")]
    Backslash,
    #[error("a host lists at most {} apps", ondine_stream::MAX_APPS)]
    TooManyApps,
    #[error("an app has a command and nothing else, so {0:?} means nothing")]
    UnknownAppKey(String),
    #[error(r#"an app needs its command as a list of words: command = ["steam", "-bigpicture"]"#)]
    AppCommand,
}
