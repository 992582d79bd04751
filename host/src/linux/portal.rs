//! Asking the desktop for a monitor, through `org.freedesktop.portal.ScreenCast`.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ashpd::desktop::screencast::{
    CursorMode, Screencast as Portal, SelectSourcesOptions, SourceType,
};
use ashpd::desktop::{PersistMode, ResponseError, Session};
use ashpd::zbus::{block_on, connection};

use crate::Error;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough to walk to the machine and answer the dialog.
const DIALOG_TIMEOUT: Duration = Duration::from_secs(300);
/// Holds the portal's restore token for each name that a monitor was shared under.
const TOKENS_FILE: &str = "screen-consent.json";

impl From<ashpd::Error> for Error {
    fn from(error: ashpd::Error) -> Self {
        match error {
            ashpd::Error::Response(ResponseError::Cancelled) => Self::PortalRefused,
            error => Self::Portal(error.into()),
        }
    }
}

/// A running screencast, which ends with its connection to the bus.
pub struct Screencast {
    portal: Portal,
    session: Session<Portal>,
    /// Lets the next start share the same monitor without the dialog.
    restore_token: Option<String>,
    /// The PipeWire node that carries the monitor.
    pub node: u32,
}

pub fn version() -> Result<u32, Error> {
    Ok(block_on(connect())?.version())
}

impl Screencast {
    /// Starts sharing the monitor that the user chose under the name `monitor`, asking if need be.
    pub fn start(monitor: Option<&str>, config_dir: &Path) -> Result<Self, Error> {
        let (file, name) = (config_dir.join(TOKENS_FILE), monitor.unwrap_or_default());
        let saved = fs::read(&file).unwrap_or_default();
        let mut tokens: BTreeMap<String, String> =
            serde_json::from_slice(&saved).unwrap_or_default();

        // ashpd would wait for the dialog for ever, so it gets a thread that can be left behind.
        let (token, (sender, answer)) = (tokens.get(name).cloned(), mpsc::channel());
        thread::spawn(move || drop(sender.send(block_on(Self::request(token.as_deref())))));
        let screencast =
            answer.recv_timeout(DIALOG_TIMEOUT).map_err(|_| Error::PortalRefused)??;

        // A token can be used only once, so each start stores the next.
        if let Some(token) = &screencast.restore_token {
            tokens.insert(name.into(), token.into());
            if let Err(error) = save(config_dir, &file, &tokens) {
                tracing::warn!(
                    "the desktop will ask again, as {file:?} cannot be written: {error}"
                );
            }
        }
        Ok(screencast)
    }

    /// The desktop shows its dialog unless `restore_token` stands for an earlier consent.
    async fn request(restore_token: Option<&str>) -> ashpd::Result<Self> {
        let portal = connect().await?;
        let session = portal.create_session(Default::default()).await?;
        let cursor_modes = portal.available_cursor_modes().await.unwrap_or_default();
        let can_draw_cursor = cursor_modes.contains(CursorMode::EMBEDDED);
        let options = SelectSourcesOptions::default()
            .set_sources(SourceType::MONITOR)
            .set_cursor_mode(can_draw_cursor.then_some(CursorMode::EMBEDDED))
            .set_persist_mode(PersistMode::ExplicitlyRevoked)
            .set_restore_token(restore_token);
        portal.select_sources(&session, options).await?.response()?;
        let started = portal.start(&session, None, Default::default()).await?.response()?;
        let node = started.streams().first().ok_or(ashpd::Error::NoResponse)?.pipe_wire_node_id();
        Ok(Self { portal, session, restore_token: started.restore_token().map(Into::into), node })
    }

    /// A new connection to PipeWire that may see the node.
    pub fn remote(&self) -> Result<OwnedFd, Error> {
        block_on(self.portal.open_pipe_wire_remote(&self.session, Default::default()))
            .map_err(|error| Error::Screencast(error.into()))
    }
}

async fn connect() -> ashpd::Result<Portal> {
    let bus = connection::Builder::session().method_timeout(CALL_TIMEOUT).build().await?;
    let portal = Portal::with_connection(bus).await?;
    // ashpd takes a portal that does not answer for one of version 1. Reading a property fails.
    portal.available_source_types().await?;
    Ok(portal)
}

/// Whoever reads a token can capture the screen unasked, so only its owner may.
fn save(folder: &Path, file: &Path, tokens: &BTreeMap<String, String>) -> std::io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file =
        fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(file)?;
    file.write_all(&serde_json::to_vec(tokens)?)
}
