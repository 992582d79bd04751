//! `ondine completions`

use std::io::Write;

use clap::CommandFactory;

/// Print completions for a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine completions bash > ~/.local/share/bash-completion/completions/ondine
  ondine completions powershell | Out-String | Invoke-Expression")]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    // The generator panics when it cannot write, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Cli::command(), "ondine", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
