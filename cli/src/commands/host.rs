//! `ondine host`.

use std::io::{IsTerminal, Write};
use std::net::SocketAddr;
use std::path::PathBuf;

use ondine_host::{Desktop, Settings, SourceChoice, Warning};
use ondine_media::Ratio;
use ondine_stream::{Fraction, Limits, Size, discovery};
use ondine_transport::{Host, HostConfig, Keystore, MIN_BITRATE, Pin, Role, machine_name};

use super::host_web::{self, Web};
use crate::common::{Chroma, Common};
use crate::settings::{self, App};
use crate::{cures, interrupt, units};

/// Stream this screen, or a file, to paired players
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine host                                     share this screen, with sound and controls
  ondine host --web                               the same, for browsers too
  ondine host --monitor DP-2 --fps 120 --bitrate 400M
  ondine host --source capture.mkv --loop")]
pub struct Args {
    /// What to stream
    #[arg(long, value_name = "screen|demo|FILE", default_value = "screen")]
    source: PathBuf,
    /// Start a file again at its end
    #[arg(long = "loop")]
    looping: bool,
    /// The address to listen on [default: all, at UDP port 47820]
    #[arg(long, value_name = "ADDR:PORT")]
    listen: Option<SocketAddr>,
    /// The most to put on the wire, for all players together
    #[arg(long, value_name = "RATE", default_value = "200M", value_parser = ceiling)]
    bitrate: u64,
    /// The most frames a second [default: a file's own rate; for a screen, that of each player's]
    #[arg(long, value_name = "N", value_parser = units::frame_rate)]
    fps: Option<Ratio>,
    /// The most pixels to send: a larger picture is shrunk to fit, and keeps its aspect
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    /// The chroma to send [default: the source's; RGB for a screen]
    #[arg(long)]
    chroma: Option<Chroma>,
    /// Search for no motion: quicker to encode, but several times the bytes for the same picture
    #[arg(long)]
    independent: bool,
    /// Let one new player pair with this PIN, of six digits or more, within five minutes
    #[arg(long)]
    pin: Option<Pin>,
    /// The monitor, as `ondine doctor` names it; on Wayland, a name to remember your choice by
    #[arg(long, value_name = "NAME")]
    monitor: Option<String>,
    /// Show the screen, but take no input, share no clipboard and start no apps
    #[arg(long)]
    view_only: bool,
    #[command(flatten)]
    web: host_web::Args,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    let config_dir = common.config_dir()?;
    let apps = settings::apps(&config_dir)?;
    let backend = common.open_backend()?;
    // The GPU's queue has its priority by now, and portals refuse a process that keeps the privilege.
    ondine_host::drop_privileges()?;
    let source = if args.source.as_os_str() == "screen" {
        let monitor = args.monitor.as_deref();
        SourceChoice::Screen(Desktop::open(monitor, &config_dir, args.view_only, warn)?)
    } else if args.source.as_os_str() == "demo" {
        SourceChoice::Demo
    } else {
        SourceChoice::File { path: args.source, looping: args.looping }
    };
    let limits = Limits {
        bitrate: Some(args.bitrate),
        frame_rate: args
            .fps
            .map(|Ratio { numerator, denominator }| Fraction { numerator, denominator }),
        size: args.size,
        sampling: args.chroma.map(Chroma::sampling),
        ..Limits::default()
    };
    let settings = Settings {
        source,
        backend,
        limits,
        independent: args.independent,
        view_only: args.view_only,
        apps: apps.into_iter().map(|App { name, command }| (name, command)).collect(),
    };
    settings.check()?;

    let keystore = Keystore::open(&config_dir)?;
    let web = Web::prepare(&args.web, &keystore)?;
    let has_players = keystore.peers()?.iter().any(|peer| peer.role == Role::Player);
    // A PIN in a log would be read by the wrong people, and too late by the right ones.
    let offers_pin = args.pin.is_none() && !has_players && std::io::stderr().is_terminal();
    let drawn_pin = offers_pin.then(Pin::random);
    let pin = args.pin.or(drawn_pin.clone());
    let is_unreachable = pin.is_none() && !has_players;
    let name = machine_name();
    let stop = interrupt::flag()?;
    let config = HostConfig {
        listen: args.listen,
        keystore,
        name: name.clone(),
        bitrate: args.bitrate,
        pin,
    };
    let (host, web_server) = match &web {
        Some(web) => web.listen(config).map(|(host, server)| (host, Some(server)))?,
        None => (Host::listen(config)?, None),
    };
    let _announcement = discovery::announce_host(&host).inspect_err(|error| {
        tracing::warn!("players must give this host's address, as mDNS failed: {error}")
    });

    tracing::info!(
        "Listening on {} as {name}, encoding on {}",
        host.local_addr(),
        settings.backend
    );
    if let Some((web, server)) = web.zip(web_server.as_ref()) {
        web.announce(server, drawn_pin.as_ref())?;
    }
    if let Some(pin) = drawn_pin {
        // Even with --quiet: without it, nobody can connect.
        writeln!(std::io::stderr(), "PIN: {pin} (for one player, within five minutes)")?;
    } else if is_unreachable {
        tracing::warn!("no player is paired yet; run `ondine peers add` on this machine for a PIN");
    }
    Ok(ondine_host::serve(&settings, &host, &stop, warn)?)
}

fn ceiling(text: &str) -> Result<u64, String> {
    match units::bitrate(text)? {
        ..MIN_BITRATE => Err(format!("give at least {}k, to carry a stream", MIN_BITRATE / 1000)),
        rate => Ok(rate),
    }
}

pub fn warn(warning: Warning) {
    tracing::warn!("{}", cures::explain(warning));
}
