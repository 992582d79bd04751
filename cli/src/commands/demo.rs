//! `ondine demo`.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ondine_host::{Settings, SourceChoice};
use ondine_player::play_stream;
use ondine_transport::{Host, HostConfig, Keystore, Pin, Player, PlayerConfig};

use super::play::{Viewing, has_display};
use crate::common::Common;

const BITRATE: u64 = 60_000_000;
/// With no window to close, the demo ends by itself.
const HEADLESS_DURATION: Duration = Duration::from_secs(5);

/// Stream a built-in scene from a host to a player in this process, over QUIC on loopback
#[derive(clap::Args)]
#[command(after_help = "With no display, it runs headless for five seconds.

Examples:
  ondine demo
  ondine demo --headless --duration 10 --stats demo.json")]
pub struct Args {
    #[command(flatten)]
    viewing: Viewing,
}

pub fn run(Args { mut viewing }: Args, common: &Common) -> anyhow::Result<()> {
    viewing.headless |= !has_display();
    viewing.duration = viewing.duration.or(viewing.headless.then_some(HEADLESS_DURATION));
    viewing.overlay = true;

    let backend = common.open_backend()?;
    tracing::info!("Streaming up to 720p60 at {} Mbit/s, coding on {backend}", BITRATE / 1_000_000);
    let settings = Settings::new(SourceChoice::Demo, backend.clone());
    let pin = Some(Pin::random());
    let host = Host::listen(HostConfig {
        listen: Some((Ipv4Addr::LOCALHOST, 0).into()),
        keystore: Keystore::in_memory()?,
        name: "the demo host".into(),
        bitrate: BITRATE,
        pin: pin.clone(),
    })?;
    let (address, keystore) = (host.local_addr().to_string(), Keystore::in_memory()?);
    let player = Player::connect(PlayerConfig {
        host: address,
        keystore,
        name: "the demo player".into(),
        pin,
    })?;

    viewing.watch("demo".into(), backend, &[], |options, log| {
        let (finished, mut served) = (AtomicBool::new(false), Ok(()));
        let watched = std::thread::scope(|scope| {
            scope.spawn(|| {
                served = ondine_host::serve(&settings, &host, &finished, super::host::warn);
                options.stop.store(true, Ordering::Relaxed);
            });
            scopeguard::defer!(finished.store(true, Ordering::Relaxed));
            play_stream(&player, None, options, log)
        });
        served?;
        Ok(watched?)
    })
}
