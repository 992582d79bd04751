//! The launcher's errors, for a user who started it from a desktop's menu and so has no terminal.

use std::io::{self, IsTerminal};
use std::process::Command;

use ondine_codec::{Backend, BackendChoice};
use ondine_player::{AfterFailure, Options, Settings, show_failure};

use crate::terminal::{describe, printable};
use crate::{cures, settings};

/// Shows `error` in a window, unless a terminal has shown it. The user may then start the program again.
pub fn show(error: &anyhow::Error) {
    if !io::stderr().is_terminal()
        && let Err(error) = ask(error)
    {
        tracing::debug!("cannot show the error in a window: {error}");
    }
}

fn ask(error: &anyhow::Error) -> anyhow::Result<()> {
    let options = Options {
        // The GPU may be what failed.
        backend: Backend::open(BackendChoice::Cpu, None, None)?,
        title: Some(String::new()),
        settings: Settings::default(),
        app: None,
        duration: None,
        stop: &crate::interrupt::flag()?,
        warn: |_| {},
    };
    match show_failure(&sentence(&describe(error)), &cure(error), &options)? {
        AfterFailure::TryAgain => Ok(start_again()?),
        AfterFailure::Quit => Ok(()),
    }
}

fn cure(error: &anyhow::Error) -> String {
    sentence(cures::find(error).as_deref().unwrap_or(match error.downcast_ref() {
        Some(settings::Error::Mistake { .. }) => "correct that line in a text editor, or delete it",
        Some(_) => "make that file readable, or move it away to start with the usual settings",
        None => "if this comes again, `ondine doctor` in a terminal checks this machine",
    }))
}

fn sentence(clause: &str) -> String {
    let mut text = format!("{}.", printable(clause).trim_end_matches('.'));
    // A path keeps its case.
    let is_word =
        text.split(' ').next().is_some_and(|first| first.chars().all(char::is_alphabetic));
    if let Some(first) = text.get_mut(..1).filter(|_| is_word) {
        first.make_ascii_uppercase();
    }
    text
}

/// Where it can, it keeps this process, which whatever started it may be waiting for.
fn start_again() -> io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1));
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(&mut command));
    #[cfg(not(unix))]
    command.spawn().map(drop)
}
