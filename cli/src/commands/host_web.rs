//! What `--web` adds to `ondine host`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use ondine_host::{WebCertificate, WebError, WebServer};
use ondine_transport::{Host, HostConfig, Keystore, Pin};
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};

use crate::page;

/// How many free UDP ports are tried, for one whose number is free in TCP too.
const PORT_TRIES: usize = 16;

#[derive(clap::Args)]
#[group(id = "browsers")]
pub struct Args {
    /// Also serve a player for browsers, over HTTPS on the TCP port with the same number
    #[arg(long)]
    web: bool,
    /// Your own certificate for --web, followed by its chain [default: a self-signed one]
    #[arg(long, value_name = "FILE")]
    web_certificate: Option<PathBuf>,
    /// The private key of that certificate [default: in the certificate's file]
    #[arg(long, value_name = "FILE")]
    web_key: Option<PathBuf>,
}

/// All that serving browsers needs.
pub struct Web {
    files: Vec<page::File>,
    certificate: WebCertificate,
}

impl Web {
    /// Returns `None` without `--web`.
    pub fn prepare(args: &Args, keystore: &Keystore) -> anyhow::Result<Option<Self>> {
        if !args.web {
            if args.web_certificate.is_some() || args.web_key.is_some() {
                tracing::warn!("the certificate is not used, since --web is off");
            }
            return Ok(None);
        }
        let files = page::files()?;
        let certificate = match (&args.web_certificate, &args.web_key) {
            (Some(chain), key) => WebCertificate::from_files(chain, key.as_ref().unwrap_or(chain))?,
            (None, None) => WebCertificate::own(keystore, SystemTime::now())?,
            (None, Some(_)) => {
                anyhow::bail!("--web-key needs its certificate; add --web-certificate")
            }
        };
        if certificate.is_expired(SystemTime::now()) {
            tracing::warn!("the certificate has expired, so browsers will warn; renew it");
        }
        Ok(Some(Self { files, certificate }))
    }

    /// Starts the host and its web server, on ports of one number.
    pub fn listen(&self, config: HostConfig) -> anyhow::Result<(Host, WebServer)> {
        let takes_any_port = config.listen.is_some_and(|address| address.port() == 0);
        let mut tries = if takes_any_port { PORT_TRIES } else { 1 };
        loop {
            let host = Host::listen(config.clone())?;
            tries -= 1;
            match WebServer::start(&host, &self.files, &self.certificate) {
                Err(WebError::PortBusy(_)) if tries > 0 => {}
                server => return Ok((host, server?)),
            }
        }
    }

    /// Says where the page is. The QR code also holds any `pin`, in the part of the address that a
    /// browser never sends.
    pub fn announce(&self, server: &WebServer, pin: Option<&Pin>) -> anyhow::Result<()> {
        let urls = server.urls();
        tracing::info!("Play in a browser at {}", urls.join(" or "));
        if tracing::enabled!(tracing::Level::INFO) {
            let fragment = pin.map(|pin| format!("#pin={pin}")).unwrap_or_default();
            let code = qr_code(&format!("{}{fragment}", urls[0]), io::stderr().is_terminal())?;
            io::stderr().write_all(code.as_bytes())?;
        }
        tracing::info!(
            "The certificate's SHA-256 fingerprint is {}",
            self.certificate.fingerprint()
        );
        Ok(())
    }
}

/// The code's light parts are drawn, as suits light text on a dark ground. A terminal is told to use
/// those colours whatever its theme, since many scanners cannot read an inverted code.
fn qr_code(text: &str, is_terminal: bool) -> anyhow::Result<String> {
    let code = QrCode::with_error_correction_level(text, EcLevel::L)?;
    let picture = code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    let (colours, reset) = if is_terminal { ("\x1b[97;40m", "\x1b[0m") } else { ("", "") };
    Ok(picture.lines().map(|line| format!("{colours}{line}{reset}\n")).collect())
}
