//! `host`, `play`, `demo`, `peers` and `record`, on loopback, with X servers and sound daemons of their own.

mod apps;
mod capture;
mod client;
mod colour;
mod consent;
mod desktop;
mod discovery;
mod display;
mod embedded;
mod file_player;
mod gamepad;
mod gnome;
mod headless;
mod interaction;
mod launcher;
mod link;
mod lost_device;
mod pairing;
mod pipewire;
mod portal;
mod presenting;
mod recording;
mod service;
mod settings;
mod wayland;
mod web;
mod wine;

use std::process::Command;

use ondine_tests::{Run, Running, Sandbox};

const PIN: &str = "482913";

/// A host that is listening.
struct Host {
    process: Running,
    address: String,
}

impl Host {
    /// The command for a host on a free port.
    fn command(sandbox: &Sandbox, words: &str) -> Command {
        sandbox.ondine(&format!("host --listen 127.0.0.1:0 --config-dir host {words}"))
    }

    /// A host that one player can pair with.
    fn pairing(sandbox: &Sandbox, words: &str) -> Command {
        Self::command(sandbox, &format!("--pin {PIN} {words}"))
    }

    fn start(command: &mut Command) -> Self {
        Self::listening(command.start())
    }

    fn listening(mut process: Running) -> Self {
        let line = process.wait_for_line("Listening on ");
        Self { address: line.split(' ').nth(2).unwrap().into(), process }
    }

    /// A player that gives the PIN.
    fn player(&self, sandbox: &Sandbox, words: &str) -> Command {
        self.player_without_pin(sandbox, &format!("--pin {PIN} {words}"))
    }

    fn player_without_pin(&self, sandbox: &Sandbox, words: &str) -> Command {
        sandbox.ondine(&format!("play {} --config-dir player {words}", self.address))
    }
}

/// Makes `clip.y4m`: ten frames of 160x96 at 25 fps, each clearly different.
fn make_clip(sandbox: &Sandbox) {
    sandbox.ffmpeg(
        "-f lavfi -i testsrc2=s=160x96:r=25,hue=h=36*n -frames 10 -pix_fmt yuv420p clip.y4m",
    );
}

/// The entries of the `--stats` file `name`.
fn shown_frames(sandbox: &Sandbox, name: &str) -> Vec<serde_json::Value> {
    let stats: serde_json::Value = serde_json::from_slice(&sandbox.read(name)).unwrap();
    stats["frames"].as_array().unwrap().clone()
}

fn psnr(a: &[u8], b: &[u8]) -> f64 {
    assert_eq!(a.len(), b.len());
    let error: f64 = a.iter().zip(b).map(|(&a, &b)| f64::from(a.abs_diff(b)).powi(2)).sum();
    10.0 * (255.0 * 255.0 * a.len() as f64 / error).log10()
}
