//! `ondine peers`.

use ondine_transport::{Keystore, Pin, Role};

use crate::common::Common;
use crate::terminal::printable;

/// List, add or remove paired hosts and players, browsers included
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine peers
  ondine peers add
  ondine peers remove laptop")]
pub struct Args {
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Draw a PIN with which one player can pair with the host on this machine
    Add,
    /// Forget a peer; a running host drops that player at once
    Remove {
        /// The peer's name, as listed
        name: String,
    },
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    let folder = common.config_dir()?;
    match args.change {
        Some(Change::Add) => {
            let pin = Pin::random();
            Keystore::open(&folder)?.invite(&pin)?;
            outln!("PIN: {pin}")?;
            tracing::info!(
                "Within five minutes, and with `ondine host` running here, give it to `ondine play` or a browser."
            );
        }
        Some(Change::Remove { name }) => {
            Keystore::remove_from(&folder, &name)?;
            tracing::info!("Removed {name}");
        }
        None => {
            let peers = Keystore::open(&folder)?.peers()?;
            if peers.is_empty() {
                tracing::info!("Nothing is paired yet. On a host, `ondine peers add` gives a PIN.");
            }
            let width = peers.iter().map(|peer| peer.name.chars().count()).max().unwrap_or(0);
            for peer in peers {
                let role = match peer.role {
                    Role::Host => "host",
                    Role::Player if peer.is_browser => "browser",
                    Role::Player => "player",
                };
                let address =
                    peer.address.map(|address| format!("  {address}")).unwrap_or_default();
                outln!(
                    "{:width$}  {role:7}  {}{address}",
                    printable(&peer.name),
                    peer.fingerprint
                )?;
            }
        }
    }
    Ok(())
}
