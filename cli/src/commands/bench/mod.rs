//! `ondine bench`: one file a measurement.

use clap::Subcommand;

use crate::common::Common;

/// Measure the codec and the stream on this machine
#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _common: &Common) -> anyhow::Result<()> {
        match self {}
    }
}
