//! `ondine man`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use ondine_media::Outputs;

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
    let Some(folder) = args.dir else {
        return Ok(Man::new(command).render(&mut std::io::stdout())?);
    };
    std::fs::create_dir_all(&folder)
        .with_context(|| format!("cannot write the pages into {}", folder.display()))?;
    // Bringing the pages up to date is what the command is for, so it needs no --force.
    let mut outputs = Outputs::new::<&Path>(&[], true, Arc::default());
    let mut command = command.disable_help_subcommand(true);
    command.build();
    write_pages(&command, &folder, &mut outputs)?;
    Ok(outputs.commit()?)
}

/// Writes the page of `command`, and those of the commands under it.
fn write_pages(command: &Command, folder: &Path, outputs: &mut Outputs) -> anyhow::Result<()> {
    let (man, mut page) = (Man::new(command.clone()), Vec::new());
    man.render(&mut page)?;
    let file = outputs.create(&folder.join(man.get_filename()))?;
    outputs.write_whole(file, &page)?;
    command.get_subcommands().try_for_each(|command| write_pages(command, folder, outputs))
}
