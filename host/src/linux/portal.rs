//! Asking the desktop for a monitor, through `org.freedesktop.portal.ScreenCast`.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use dbus::arg::{AppendAll, PropMap, RefArg, Variant};
use dbus::blocking::stdintf::org_freedesktop_dbus::Properties;
use dbus::blocking::{Proxy, SyncConnection};
use dbus::message::MatchRule;

use crate::Error;

const SCREENCAST: &str = "org.freedesktop.portal.ScreenCast";
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough to walk to the machine and answer the dialog.
const DIALOG_TIMEOUT: Duration = Duration::from_secs(300);
const SOURCE_MONITOR: u32 = 1;
const CURSOR_EMBEDDED: u32 = 2;
const PERSIST_UNTIL_REVOKED: u32 = 2;

impl From<dbus::Error> for Error {
    fn from(error: dbus::Error) -> Self {
        Self::Portal(error.into())
    }
}

/// A running screencast, which ends with its connection to the bus.
pub struct Screencast {
    bus: SyncConnection,
    session: dbus::Path<'static>,
    /// The PipeWire node that carries the monitor.
    pub node: u32,
}

pub fn version() -> Result<u32, Error> {
    Ok(portal(&SyncConnection::new_session()?).get(SCREENCAST, "version")?)
}

impl Screencast {
    /// Starts sharing the monitor that the user chose under the name `monitor`, asking if need be.
    pub fn start(monitor: Option<&str>, config_dir: &Path) -> Result<Self, Error> {
        let bus = SyncConnection::new_session()?;
        let malformed = || Error::Portal("its answer is incomplete".into());
        let created =
            request(&bus, "CreateSession", (options([("session_handle_token", text("ondine"))]),))?;
        let session =
            created.get("session_handle").and_then(RefArg::as_str).ok_or_else(malformed)?;
        let session = dbus::Path::new(session.to_owned()).map_err(|_| malformed())?;

        let (consent_file, name) =
            (config_dir.join("screen-consent.json"), monitor.unwrap_or_default());
        let saved = fs::read(&consent_file).unwrap_or_default();
        let mut consents: BTreeMap<String, String> =
            serde_json::from_slice(&saved).unwrap_or_default();
        let mut wanted = options([
            ("types", number(SOURCE_MONITOR)),
            ("persist_mode", number(PERSIST_UNTIL_REVOKED)),
        ]);
        if portal(&bus)
            .get(SCREENCAST, "AvailableCursorModes")
            .is_ok_and(|modes: u32| modes & CURSOR_EMBEDDED != 0)
        {
            wanted.insert("cursor_mode".into(), number(CURSOR_EMBEDDED));
        }
        wanted.extend(consents.get(name).map(|token| ("restore_token".into(), text(token))));
        request(&bus, "SelectSources", (&session, wanted))?;

        let started = request(&bus, "Start", (&session, "", PropMap::new()))?;
        let first_node =
            || started.get("streams")?.0.as_iter()?.next()?.as_iter()?.next()?.as_u64();
        let node = first_node().ok_or_else(malformed)? as u32;
        // A token serves once, so each start stores the next.
        if let Some(token) = started.get("restore_token").and_then(RefArg::as_str) {
            consents.insert(name.into(), token.into());
            if let Err(error) = save(config_dir, &consent_file, &consents) {
                tracing::warn!(
                    "the desktop will ask again, as {consent_file:?} cannot be written: {error}"
                );
            }
        }
        Ok(Self { bus, session, node })
    }

    /// A new connection to PipeWire that may see the node.
    pub fn remote(&self) -> Result<OwnedFd, Error> {
        let arguments = (&self.session, PropMap::new());
        let answer = portal(&self.bus).method_call(SCREENCAST, "OpenPipeWireRemote", arguments);
        let (remote,): (fs::File,) = answer.map_err(|error| Error::Screencast(error.into()))?;
        Ok(remote.into())
    }
}

fn portal(bus: &SyncConnection) -> Proxy<'static, &SyncConnection> {
    bus.with_proxy(
        "org.freedesktop.portal.Desktop",
        "/org/freedesktop/portal/desktop",
        CALL_TIMEOUT,
    )
}

/// Calls a method whose results come later, in a signal from the request object that it returns.
fn request(
    bus: &SyncConnection,
    method: &str,
    arguments: impl AppendAll,
) -> Result<PropMap, Error> {
    let (sender, responses) = channel();
    let rule = MatchRule::new_signal("org.freedesktop.portal.Request", "Response");
    let subscription =
        bus.add_match(rule, move |(code, results): (u32, PropMap), _, message| {
            sender.send((message.path().map(dbus::Path::into_static), code, results)).is_ok()
        })?;
    let (request,): (dbus::Path<'static>,) =
        portal(bus).method_call(SCREENCAST, method, arguments)?;
    let deadline = Instant::now() + DIALOG_TIMEOUT;
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        bus.process(left)?;
        if let Some((_, code, results)) =
            responses.try_iter().find(|(path, ..)| path.as_ref() == Some(&request))
        {
            bus.remove_match(subscription)?;
            return match code {
                0 => Ok(results),
                1 => Err(Error::PortalRefused),
                _ => Err(Error::Portal(format!("{method} failed").into())),
            };
        }
    }
    Err(Error::PortalRefused)
}

type Value = Variant<Box<dyn RefArg>>;

fn options<const N: usize>(entries: [(&str, Value); N]) -> PropMap {
    entries.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn text(text: &str) -> Value {
    Variant(Box::new(text.to_owned()))
}

fn number(number: u32) -> Value {
    Variant(Box::new(number))
}

/// Whoever reads a token can capture the screen unasked, so only its owner may.
fn save(folder: &Path, file: &Path, consents: &BTreeMap<String, String>) -> std::io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file =
        fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(file)?;
    file.write_all(&serde_json::to_vec(consents)?)
}
