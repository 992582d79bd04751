//! `ondine bench`: one file a measurement.

mod quality;

use clap::Subcommand;

use crate::common::Common;

/// Measure the codec and the stream on this machine
#[derive(Subcommand)]
pub enum Command {
    Quality(quality::Args),
}

impl Command {
    pub fn run(self, common: &Common) -> anyhow::Result<()> {
        match self {
            Self::Quality(args) => quality::run(args, common),
        }
    }
}
