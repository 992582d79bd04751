//! `ondine man`

use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

/// Print the manual page, or write a page for every command
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine man | man -l -
  ondine man --dir ~/.local/share/man/man1")]
pub struct Args {
    /// Write ondine.1, ondine-encode.1 and the rest into this folder
    #[arg(long)]
    dir: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let command = crate::Cli::command();
    match args.dir {
        None => Ok(clap_mangen::Man::new(command).render(&mut std::io::stdout())?),
        Some(folder) => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command, &folder))
            .with_context(|| format!("cannot write the pages into {}", folder.display())),
    }
}
