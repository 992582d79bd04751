//! The `ondine` command.

// `println!` and `eprintln!` panic when a pipe closes. Use `outln!` and `tracing`.
#![deny(clippy::print_stdout, clippy::print_stderr)]
// Some helpers serve only the commands that need FFmpeg.
#![cfg_attr(not(feature = "ffmpeg"), allow(dead_code))]

#[macro_use]
mod terminal;

mod commands;
mod common;
mod interrupt;
#[cfg(feature = "ffmpeg")]
mod job;
mod progress;
mod units;

use std::process::ExitCode;

use clap::Parser;

/// A low-latency wavelet video codec, with a game streaming host and player.
#[derive(Parser)]
#[command(name = "ondine", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    common: common::Common,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    terminal::start_logging(cli.common.log_level());
    match cli.command.run(&cli.common) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => terminal::report(&error),
    }
}

#[test]
fn arguments_do_not_clash() {
    <Cli as clap::CommandFactory>::command().debug_assert();
}
