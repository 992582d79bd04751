//! One file a command, each with its `Args` and a `run`.

mod bench;
mod compare;
mod completions;
#[cfg(feature = "ffmpeg")]
mod cut;
#[cfg(feature = "ffmpeg")]
mod decode;
#[cfg(feature = "streaming")]
mod demo;
mod doctor;
#[cfg(feature = "ffmpeg")]
mod encode;
#[cfg(feature = "streaming")]
mod host;
#[cfg(feature = "streaming")]
mod host_web;
#[cfg(feature = "ffmpeg")]
mod info;
#[cfg(feature = "ffmpeg")]
mod join;
mod man;
#[cfg(feature = "streaming")]
mod peers;
#[cfg(feature = "streaming")]
mod play;
#[cfg(all(feature = "ffmpeg", feature = "streaming"))]
mod record;

use clap::Subcommand;

use crate::common::Common;

/// Each command's help is the comment on its `Args`.
#[derive(Subcommand)]
pub enum Command {
    #[cfg(feature = "streaming")]
    Demo(demo::Args),
    #[cfg(feature = "streaming")]
    Host(host::Args),
    #[cfg(feature = "streaming")]
    Play(play::Args),
    #[cfg(feature = "streaming")]
    Peers(peers::Args),
    #[cfg(all(feature = "ffmpeg", feature = "streaming"))]
    Record(record::Args),
    #[cfg(feature = "ffmpeg")]
    Encode(encode::Args),
    #[cfg(feature = "ffmpeg")]
    Decode(decode::Args),
    #[cfg(feature = "ffmpeg")]
    Cut(cut::Args),
    #[cfg(feature = "ffmpeg")]
    Join(join::Args),
    #[cfg(feature = "ffmpeg")]
    Info(info::Args),
    Compare(compare::Args),
    #[command(subcommand)]
    Bench(bench::Command),
    Doctor(doctor::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    pub fn run(self, common: &Common) -> anyhow::Result<()> {
        match self {
            #[cfg(feature = "streaming")]
            Self::Demo(args) => demo::run(args, common),
            #[cfg(feature = "streaming")]
            Self::Host(args) => host::run(args, common),
            #[cfg(feature = "streaming")]
            Self::Play(args) => play::run(args, common),
            #[cfg(feature = "streaming")]
            Self::Peers(args) => peers::run(args, common),
            #[cfg(all(feature = "ffmpeg", feature = "streaming"))]
            Self::Record(args) => record::run(args, common),
            #[cfg(feature = "ffmpeg")]
            Self::Encode(args) => encode::run(args, common),
            #[cfg(feature = "ffmpeg")]
            Self::Decode(args) => decode::run(args, common),
            #[cfg(feature = "ffmpeg")]
            Self::Cut(args) => cut::run(args, common),
            #[cfg(feature = "ffmpeg")]
            Self::Join(args) => join::run(args, common),
            #[cfg(feature = "ffmpeg")]
            Self::Info(args) => info::run(args),
            Self::Compare(args) => compare::run(args, common),
            Self::Bench(command) => command.run(common),
            Self::Doctor(args) => doctor::run(args, common),
            Self::Completions(args) => completions::run(args),
            Self::Man(args) => man::run(args),
        }
    }
}
