//! The options that every command takes.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Context;
use clap::{ArgAction, Args, ValueEnum};
use ondine_codec::{Backend, BackendChoice, BackendOptions, Sampling};
use tracing::Level;

/// Where the codec runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum BackendName {
    /// A real GPU if there is one, and otherwise the CPU
    Auto,
    /// Vulkan, even where that is a software driver
    Gpu,
    /// The processor's vector instructions
    Cpu,
    /// The plain, slow code that the others must match
    Reference,
}

/// How densely chroma is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Chroma {
    #[value(name = "420", alias = "4:2:0")]
    Yuv420,
    #[value(name = "422", alias = "4:2:2")]
    Yuv422,
    #[value(name = "444", alias = "4:4:4")]
    Yuv444,
}

impl Chroma {
    pub fn sampling(self) -> Sampling {
        match self {
            Self::Yuv420 => Sampling::Yuv420,
            Self::Yuv422 => Sampling::Yuv422,
            Self::Yuv444 => Sampling::Yuv444,
        }
    }
}

/// The options that every command takes.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// Where the codec runs; the bytes and pixels are the same everywhere
    #[arg(long, global = true, value_enum, default_value = "auto")]
    pub backend: BackendName,
    /// The GPU to use, by its number or part of its name
    #[arg(long, global = true)]
    pub device: Option<String>,
    /// Threads to work on [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    #[arg(long, global = true, value_name = "DIR", help = config_dir_help())]
    config_dir: Option<PathBuf>,
    /// Say more; twice to hear from libraries too
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
    /// Show only warnings and errors
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    quiet: bool,
}

fn config_dir_help() -> String {
    let default = crate::platform::CONFIG_FOLDER;
    format!("Where this machine's identity and its paired peers are kept [default: {default}]")
}

impl Common {
    /// Opens the back end that `--backend`, `--device` and `--threads` describe.
    pub fn open_backend(&self) -> anyhow::Result<Backend> {
        Ok(self.backend_options().open()?)
    }

    /// The options that open that back end.
    pub fn backend_options(&self) -> BackendOptions {
        let choice = match self.backend {
            BackendName::Auto => BackendChoice::Auto,
            BackendName::Gpu => BackendChoice::Gpu,
            BackendName::Cpu => BackendChoice::Cpu,
            BackendName::Reference => BackendChoice::Reference,
        };
        BackendOptions {
            choice,
            device: self.device.clone(),
            threads: self.threads,
            for_display: false,
            pipeline_cache: dirs::cache_dir().map(|folder| folder.join("ondine").join("pipelines")),
        }
    }

    /// Opens it for a player. With a window, it prefers a GPU that drives a display.
    #[cfg(feature = "streaming")]
    pub fn open_player_backend(&self, has_window: bool) -> anyhow::Result<Backend> {
        Ok(BackendOptions { for_display: has_window, ..self.backend_options() }.open()?)
    }

    /// The folder for this machine's identity and peers. It may not exist yet.
    pub fn config_dir(&self) -> anyhow::Result<PathBuf> {
        // On Windows the other config folder roams with the user, and a key belongs to one machine.
        let standard = || dirs::config_local_dir().map(|folder| folder.join("ondine"));
        let folder = self.config_dir.clone().or_else(standard);
        folder.context("this user has no home folder; name a folder with --config-dir")
    }

    /// The most detailed events to log.
    pub fn log_level(&self) -> Level {
        match self.verbose {
            0 if self.quiet => Level::WARN,
            0 => Level::INFO,
            1 => Level::DEBUG,
            _ => Level::TRACE,
        }
    }
}
