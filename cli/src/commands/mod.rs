//! One file a command, each with its `Args` and a `run`.

mod bench;
mod completions;
mod man;

use clap::Subcommand;

use crate::common::Common;

/// Each command's help is the comment on its `Args`.
#[derive(Subcommand)]
pub enum Command {
    #[command(subcommand)]
    Bench(bench::Command),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    pub fn run(self, common: &Common) -> anyhow::Result<()> {
        match self {
            Self::Bench(command) => command.run(common),
            Self::Completions(args) => completions::run(args),
            Self::Man(args) => man::run(args),
        }
    }
}
