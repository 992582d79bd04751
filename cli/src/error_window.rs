//! The launcher's errors, for a user who started it from a desktop's menu and so has no terminal.

use std::io::{self, IsTerminal};
use std::process::Command;

use ondine_codec::{Backend, BackendChoice};
use ondine_player::{AfterFailure, Options, Settings, show_failure};

use crate::terminal::{describe, printable};
use crate::{cures, settings};

/// A process can open only one window in its life, and the launcher may have had it. So a new process
/// shows the error, and is told of it by these environment variables.
const CAUSE: &str = "ONDINE_FAILURE_CAUSE";
const CURE: &str = "ONDINE_FAILURE_CURE";

/// Starts the program again to show `error` in a window, unless a terminal has shown it.
pub fn hand_over(error: &anyhow::Error) {
    if !io::stderr().is_terminal()
        && let Err(error) = start_again(&[(CAUSE, sentence(&describe(error))), (CURE, cure(error))])
    {
        tracing::debug!("cannot show the error in a window: {error}");
    }
}

/// Shows the error that was handed to this process, and returns whether there was one. The user may
/// then start the launcher again.
pub fn show_handed_over() -> bool {
    let (Ok(cause), Ok(cure)) = (std::env::var(CAUSE), std::env::var(CURE)) else { return false };
    if let Err(error) = ask(&cause, &cure) {
        tracing::debug!("cannot show the error in a window: {error}");
    }
    true
}

fn ask(cause: &str, cure: &str) -> anyhow::Result<()> {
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
    match show_failure(cause, cure, &options)? {
        AfterFailure::TryAgain => Ok(start_again(&[])?),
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

fn start_again(variables: &[(&str, String)]) -> io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    // A double click on Windows gives no arguments.
    command.args(if words.is_empty() { vec!["play".into()] } else { words });
    command.env_remove(CAUSE).env_remove(CURE).envs(variables.iter().cloned());
    crate::platform::hand_over_to(&mut command)
}
