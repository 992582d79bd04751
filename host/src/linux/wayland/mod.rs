//! A Wayland desktop: its picture through the portal, and its input through the portal or uinput.

mod consent;
mod input;
mod monitors;
mod mutter;
mod placement;
mod portal;
mod stop;
mod tokens;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Duration;

use self::consent::{Consent, Denial, PortalSession, StopCount};
use self::input::{PortalInput, UinputInput};
use self::monitors::StreamPlace;
use self::mutter::Mutter;
use self::placement::Area;
use self::portal::{Cast, Control, Portal, REMEMBERING_REMOTE_DESKTOP};
use self::tokens::StoredToken;
use super::{pipewire, screencast, uinput};
use crate::input::Injector;
use crate::screen::Screen;
use crate::source::PointerSink;
use crate::{Error, POLL_INTERVAL, Permission, VirtualDevices, Warn, lock};

const SCREEN_TOKENS_FILE: &str = "screen-consent.json";
const CONTROL_TOKENS_FILE: &str = "control-consent.json";
/// The portal hears of a new monitor a little after the compositor lists it.
const MONITOR_SETTLING_TIME: Duration = Duration::from_millis(500);

pub struct Wayland {
    screen: Consent<Cast>,
    /// Absent if input does not go through the portal.
    control: Option<Consent<Control>>,
    monitor: Arc<SharedMonitor>,
    pub screencast_version: u32,
}

/// The monitor that the user chose to share.
struct SharedMonitor {
    /// The name under which that choice is remembered.
    label: String,
    last_seen: Mutex<Option<Sighting>>,
}

#[derive(Clone)]
struct Sighting {
    area: Area,
    /// The compositor's name for it, unless the stream shows something else than one of its monitors.
    name: Option<String>,
    /// Whether it has been found missing since.
    was_missing: bool,
}

impl Wayland {
    /// Finds the portal, and asks the user nothing yet.
    pub fn new(label: &str, config_dir: &Path, view_only: bool) -> Result<Self, Error> {
        let portal = Portal::connect()?;
        let stops = StopCount::default();
        let token = |file| StoredToken::new(config_dir.join(file), label);
        // A portal that would ask again at every start is used only where uinput is not allowed.
        let is_usable = |version| {
            version >= REMEMBERING_REMOTE_DESKTOP
                || uinput::check(VirtualDevices::KeyboardAndMouse).is_err()
        };
        let has_control = !view_only && portal.remote_desktop_version().is_some_and(is_usable);
        Ok(Self {
            screen: Consent::new(token(SCREEN_TOKENS_FILE), stops.clone()),
            control: has_control.then(|| Consent::new(token(CONTROL_TOKENS_FILE), stops)),
            monitor: Arc::new(SharedMonitor { label: label.into(), last_seen: Mutex::default() }),
            screencast_version: portal.screencast_version(),
        })
    }

    /// Has the desktop show its dialogs now, while the user who starts the host is there to answer.
    /// The one for the screen is waited for, and the one for control may stay open.
    pub fn ask_consent(&self, warn: Warn) -> Result<(), Error> {
        let mut is_told = false;
        loop {
            match self.cast(false) {
                Ok(_) => break,
                Err(Error::Starting) => {}
                Err(error @ Error::AwaitingConsent(_)) => {
                    if !std::mem::replace(&mut is_told, true) {
                        warn(error.into());
                    }
                }
                Err(passing @ (Error::Locked | Error::MonitorOff)) => {
                    warn(passing.into());
                    return Ok(());
                }
                Err(error) => return Err(error),
            }
            sleep(POLL_INTERVAL);
        }
        while let Some(control) = self.control() {
            match control {
                Ok(_) => break,
                Err(Error::Starting) => sleep(POLL_INTERVAL),
                Err(error) => {
                    warn(error.into());
                    break;
                }
            }
        }
        Ok(())
    }

    /// Whether the screen can be shared without a dialog.
    pub fn is_screen_remembered(&self) -> bool {
        self.screen.is_remembered()
    }

    pub fn has_portal_input(&self) -> bool {
        self.control.is_some()
    }

    /// Fails while the user withholds `permission`. Whoever may not see the screen may not control it.
    pub fn check_consent(&self, permission: Permission) -> Result<(), Error> {
        self.screen.check()?;
        match (permission, &self.control) {
            (Permission::Control, Some(control)) => control.check(),
            _ => Ok(()),
        }
    }

    /// A new player has the user asked again, except that a refusal of control stands.
    pub fn player_joined(&self) {
        self.screen.ask_again_after(&[Denial::Refused, Denial::Stopped]);
        self.control.iter().for_each(|control| control.ask_again_after(&[Denial::Stopped]));
    }

    /// Each player has a cast of its own where consent is remembered, since a compositor sends a still
    /// screen only when a cast begins.
    pub fn screen(&self, local_pointer: bool, on_pointer: PointerSink) -> Result<Screen, Error> {
        let cast = self.cast(local_pointer)?;
        if cast.has_pointer_apart && !local_pointer {
            self.screen.discard(&cast);
            return Err(Error::Starting);
        }
        let on_pointer = if cast.has_pointer_apart { on_pointer } else { Arc::new(drop) };
        let node = cast.stream.pipe_wire_node_id();
        let mut source =
            Box::new(screencast::Capture::new(Some(cast.pipewire()?), node, on_pointer)?);
        // The portal of wlroots, which has no pointer apart, loses a picture at each pause of its stream.
        // KWin 5 records every frame once more after each.
        let is_kwin_5 = std::env::var("KDE_SESSION_VERSION").is_ok_and(|version| version == "5");
        if cast.offers_pointer_apart && !is_kwin_5 {
            source.allow_repaints();
        }
        // Where the pointer goes is fixed when a cast starts.
        let can_take_out_pointer = cast.offers_pointer_apart && cast.restore_token().is_some();
        let must_reopen = move |local_pointer: bool| match cast.has_pointer_apart {
            _ if cast.is_closed() => Err(Error::SessionClosed),
            true => Ok(!local_pointer),
            false => Ok(local_pointer && can_take_out_pointer),
        };
        Ok(Screen { source, must_reopen: Box::new(must_reopen) })
    }

    pub fn keyboard_and_mouse(&self) -> Result<Box<dyn Injector>, Error> {
        self.screen.check()?;
        let uinput = || UinputInput::new(self.monitor.clone());
        match self.control() {
            None => Ok(Box::new(uinput()?)),
            Some(Ok(control)) => Ok(Box::new(PortalInput::new(control, self.monitor.clone()))),
            Some(Err(error @ Error::Starting)) => Err(error),
            Some(Err(error)) if self.check_consent(Permission::Control).is_err() => Err(error),
            // Where the user has allowed uinput, it can wake a desktop that the portal cannot reach.
            Some(Err(error)) => Ok(Box::new(uinput().or(Err(error))?)),
        }
    }

    fn cast(&self, pointer_apart: bool) -> Result<Arc<Cast>, Error> {
        let monitor = self.monitor.clone();
        self.screen.poll(move |token| {
            monitor.check_available()?;
            // With no token the cast may have to serve every player, and some need the pointer in it.
            let cast = Cast::start(token, pointer_apart && token.is_some())?;
            monitor.locate(&(&cast.stream).into());
            Ok(cast)
        })
    }

    fn control(&self) -> Option<Result<Arc<Control>, Error>> {
        let monitor = self.monitor.clone();
        Some(self.control.as_ref()?.poll(move |token| {
            monitor.check_available()?;
            Control::start(token)
        }))
    }
}

impl SharedMonitor {
    /// Fails while the portal could not restore a session. Asking it then would use up the token, and
    /// leave a dialog that nobody on the sofa can answer.
    fn check_available(&self) -> Result<(), Error> {
        if mutter::ask() == Mutter::Locked {
            return Err(Error::Locked);
        }
        pipewire::Connection::new(None).map_err(Error::NoPipeWire)?;
        let Some(monitors) = monitors::list() else { return Ok(()) };
        let mut last_seen = lock(&self.last_seen);
        let name = last_seen.as_ref().and_then(|seen| seen.name.as_ref());
        let is_missing =
            !monitors.iter().any(|monitor| name.is_none_or(|name| monitor.name == *name));
        let was_missing = last_seen
            .as_mut()
            .is_some_and(|seen| std::mem::replace(&mut seen.was_missing, is_missing));
        drop(last_seen);
        if is_missing {
            return Err(Error::MonitorOff);
        }
        if was_missing {
            sleep(MONITOR_SETTLING_TIME);
        }
        Ok(())
    }

    /// Notes which monitor a new cast shows.
    fn locate(&self, place: &StreamPlace) {
        let monitors = monitors::list().unwrap_or_default();
        let monitor = place.monitor(&monitors, &self.label);
        *lock(&self.last_seen) = Some(Sighting {
            area: monitor.map_or(place.area, |monitor| monitor.area),
            name: monitor.map(|monitor| monitor.name.clone()),
            was_missing: false,
        });
    }

    fn last_seen(&self) -> Option<Sighting> {
        lock(&self.last_seen).clone()
    }
}
