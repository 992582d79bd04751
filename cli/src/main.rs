//! The `ondine` command.

// `println!` and `eprintln!` panic when a pipe closes. Use `outln!` and `tracing`.
#![deny(clippy::print_stdout, clippy::print_stderr)]
// Some helpers serve only the commands that need FFmpeg.
#![cfg_attr(not(all(feature = "ffmpeg", feature = "streaming")), allow(dead_code))]

#[macro_use]
mod terminal;

mod commands;
mod common;
mod cures;
#[cfg(feature = "streaming")]
mod error_window;
mod interrupt;
#[cfg(feature = "ffmpeg")]
mod job;
mod memory;
mod outputs;
#[cfg(feature = "streaming")]
mod page;
mod platform;
mod progress;
mod results;
#[cfg(feature = "streaming")]
mod settings;
mod units;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};

use crate::common::Common;

/// A low-latency wavelet video codec, with a game streaming host and player.
#[derive(Parser)]
#[command(name = "ondine", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    common: Common,
}

fn main() -> ExitCode {
    let words = platform::start();
    let (cli, given) = parse(&words);
    let (cli, settled) = match with_settings(words, &given, &cli.common) {
        Ok(words) => (parse(&words).0, Ok(())),
        Err(error) => (cli, Err(error)),
    };
    terminal::start_logging(cli.common.log_level());
    #[cfg(feature = "streaming")]
    let is_launcher =
        matches!(&cli.command, commands::Command::Play(args) if args.opens_launcher());
    #[cfg(feature = "streaming")]
    if is_launcher {
        platform::leave_own_console();
        if error_window::show_handed_over() {
            return ExitCode::FAILURE;
        }
    }
    let result = settled.and_then(|()| {
        platform::catch_file_size_limit()?;
        cli.command.run(&cli.common)
    });
    let Err(error) = result else { return ExitCode::SUCCESS };
    let status = terminal::report(&error);
    #[cfg(feature = "streaming")]
    if is_launcher && status == ExitCode::FAILURE {
        error_window::hand_over(&error);
    }
    status
}

/// Every command with its options.
fn definition() -> clap::Command {
    let cli = Cli::command();
    #[cfg(feature = "streaming")]
    let cli = settings::with_negated_flags(cli);
    cli
}

/// Parses a command line, or exits with its mistake or the help that it asks for.
fn parse(words: &[OsString]) -> (Cli, ArgMatches) {
    let matches = definition().try_get_matches_from(words);
    let parsed = matches.and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    parsed.unwrap_or_else(|error| escaped(error, words).exit())
}

/// clap quotes arguments verbatim, so a file name with control characters could send commands to
/// the terminal. This parses them again in escaped form, to get the same error with safe text.
fn escaped(error: clap::Error, words: &[OsString]) -> clap::Error {
    let escape = |word: &OsString| terminal::printable(&word.to_string_lossy()).into_owned();
    definition().try_get_matches_from(words.iter().map(escape)).err().unwrap_or(error)
}

/// The command line with the user's settings added.
#[cfg_attr(not(feature = "streaming"), expect(unused_variables))]
fn with_settings(
    words: Vec<OsString>,
    given: &ArgMatches,
    common: &Common,
) -> anyhow::Result<Vec<OsString>> {
    #[cfg(feature = "streaming")]
    if let Ok(folder) = common.config_dir() {
        return Ok(settings::apply(&definition(), words, given, &folder)?);
    }
    Ok(words)
}

#[test]
fn arguments_do_not_clash() {
    definition().debug_assert();
}
