//! The desktop portal's sessions: `ScreenCast` for the picture, and `RemoteDesktop` for keys and mouse.
//!
//! One session could do both, but then older portals would remember neither, KDE would offer no choice
//! of monitor, and held keys would be dropped whenever the picture was opened anew.

use std::os::fd::OwnedFd;
use std::time::Duration;

use ashpd::desktop::remote_desktop::{DeviceType, RemoteDesktop, SelectDevicesOptions};
use ashpd::desktop::screencast::{
    CursorMode, IsScreencastSession, Screencast, SelectSourcesOptions, SourceType, Stream,
};
use ashpd::desktop::{PersistMode, ResponseError, Session};
use ashpd::zbus::message::Type as MessageType;
use ashpd::zbus::{self, Connection, MatchRule, MessageStream, block_on};
use futures_util::future::{BoxFuture, Either, Shared, select};
use futures_util::{FutureExt, StreamExt};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::consent::PortalSession;
use crate::linux::bus;
use crate::{Error, Permission};

/// The first version of `RemoteDesktop` that remembers consent.
pub const REMEMBERING_REMOTE_DESKTOP: u32 = 2;
const DEVICES: DeviceType = DeviceType::KEYBOARD.union(DeviceType::POINTER);
/// A refusal also closes its session, so its answer is given this long to follow that news.
const LATE_ANSWER_TIME: Duration = Duration::from_secs(1);

/// Something that happens once, and can be checked for or awaited.
type Happening = Shared<BoxFuture<'static, ()>>;

/// A connection to the portal, for one session. The portal closes that when the connection goes.
pub struct Portal {
    screencast: Screencast,
    has_quit: Happening,
    has_closed_session: Happening,
    /// An idle connection to PipeWire, once the session has started. A session's streams end with that
    /// daemon, but GNOME leaves one for control open and then ignores the pointer's position.
    daemon: Option<OwnedFd>,
}

impl Portal {
    pub fn connect() -> Result<Self, Error> {
        let connected = bus::connect().map_err(Into::into).and_then(|bus| block_on(Self::new(bus)));
        connected.map_err(|error| Error::NoPortal(error.into()))
    }

    async fn new(bus: Connection) -> ashpd::Result<Self> {
        let screencast = Screencast::with_connection(bus.clone()).await?;
        // ashpd takes a portal that does not answer for one of version 1. Reading a property fails.
        screencast.available_source_types().await?;
        // The stream also ends if the bus itself goes.
        let owners = zbus::Proxy::clone(&screencast).receive_owner_changed().await?;
        let has_quit = owners.into_future().map(drop).boxed().shared();
        // ashpd's own stream of this signal drops those without details, which is how portals send it.
        let client = bus.unique_name().map_or("", |name| name.trim_start_matches(':'));
        let path = format!("/org/freedesktop/portal/desktop/session/{}", client.replace('.', "_"));
        let rule = MatchRule::builder()
            .msg_type(MessageType::Signal)
            .member("Closed")
            .path_namespace(path)
            .build()?;
        let signals = MessageStream::for_match_rule(rule, &bus, None).await?;
        let has_closed_session = signals.into_future().map(drop).boxed().shared();
        Ok(Self { screencast, has_quit, has_closed_session, daemon: None })
    }

    pub fn screencast_version(&self) -> u32 {
        self.screencast.version()
    }

    /// The version of `RemoteDesktop`, if this desktop has one with a keyboard and a pointer.
    pub fn remote_desktop_version(&self) -> Option<u32> {
        block_on(async {
            let remote = self.remote_desktop().await.ok()?;
            remote.available_device_types().await.ok()?.contains(DEVICES).then(|| remote.version())
        })
    }

    async fn remote_desktop(&self) -> ashpd::Result<RemoteDesktop> {
        RemoteDesktop::with_connection(self.screencast.connection().clone()).await
    }

    fn is_closed(&self) -> bool {
        self.has_lost_service() || self.has_closed_session.clone().now_or_never().is_some()
    }

    fn has_lost_service(&self) -> bool {
        let has_hung_up = |daemon| {
            poll(&mut [PollFd::new(daemon, PollFlags::HUP)], Some(&Timespec::default())) == Ok(1)
        };
        self.has_quit.clone().now_or_never().is_some() || self.daemon.iter().any(has_hung_up)
    }

    fn pipewire(&self, session: &Session<impl IsScreencastSession>) -> Result<OwnedFd, Error> {
        block_on(self.screencast.open_pipe_wire_remote(session, Default::default()))
            .map_err(|error| Error::Screencast(error.into()))
    }

    /// Waits for `request` for as long as its dialog stays open and the portal runs. A session that
    /// the desktop closes while it starts, as at a change of monitors, may never be answered.
    fn ask<T>(
        &self,
        permission: Permission,
        request: impl Future<Output = ashpd::Result<T>>,
    ) -> Result<T, Error> {
        let has_ended = select(self.has_quit.clone(), self.has_closed_session.clone());
        let answer = block_on(async {
            match select(std::pin::pin!(request), has_ended).await {
                Either::Left((answer, _)) => Some(answer),
                Either::Right((_, request)) => {
                    std::thread::sleep(LATE_ANSWER_TIME);
                    request.now_or_never()
                }
            }
        });
        answer.ok_or(Error::SessionClosed)?.map_err(|error| match error {
            ashpd::Error::Response(ResponseError::Cancelled) => Error::PortalRefused(permission),
            error => Error::Portal(error.into()),
        })
    }
}

/// A monitor that is being shared.
pub struct Cast {
    portal: Portal,
    session: Session<Screencast>,
    restore_token: Option<String>,
    pub stream: Stream,
    /// Whether the pointer is left out of the picture, and its shape given beside it.
    pub has_pointer_apart: bool,
    /// Whether this desktop can do that.
    pub offers_pointer_apart: bool,
}

impl Cast {
    /// The desktop shows its dialog unless `restore_token` stands for an earlier consent.
    pub fn start(restore_token: Option<&str>, pointer_apart: bool) -> Result<Self, Error> {
        let mut portal = Portal::connect()?;
        let screencast = &portal.screencast;
        let modes = block_on(screencast.available_cursor_modes()).unwrap_or_default();
        let offers_pointer_apart = modes.contains(CursorMode::METADATA);
        let has_pointer_apart = pointer_apart && offers_pointer_apart;
        let mode = if has_pointer_apart { CursorMode::METADATA } else { CursorMode::EMBEDDED };
        let options = SelectSourcesOptions::default()
            .set_sources(SourceType::MONITOR)
            .set_cursor_mode(modes.contains(mode).then_some(mode))
            .set_persist_mode(PersistMode::ExplicitlyRevoked)
            .set_restore_token(restore_token);
        let (session, started) = portal.ask(Self::PERMISSION, async {
            let session = screencast.create_session(Default::default()).await?;
            screencast.select_sources(&session, options).await?.response()?;
            let started = screencast.start(&session, None, Default::default()).await?.response()?;
            Ok((session, started))
        })?;
        let stream =
            started.streams().first().ok_or(Error::PortalRefused(Self::PERMISSION))?.clone();
        let restore_token = started.restore_token().map(Into::into);
        portal.daemon = portal.pipewire(&session).ok();
        Ok(Self { portal, session, restore_token, stream, has_pointer_apart, offers_pointer_apart })
    }

    /// A new connection to PipeWire that may see the stream's node.
    pub fn pipewire(&self) -> Result<OwnedFd, Error> {
        self.portal.pipewire(&self.session)
    }
}

impl PortalSession for Cast {
    const PERMISSION: Permission = Permission::Screen;

    fn is_closed(&self) -> bool {
        self.portal.is_closed()
    }

    fn has_lost_service(&self) -> bool {
        self.portal.has_lost_service()
    }

    fn restore_token(&self) -> Option<&str> {
        self.restore_token.as_deref()
    }
}

/// Control of the keyboard and the pointer.
pub struct Control {
    portal: Portal,
    restore_token: Option<String>,
    pub remote: RemoteDesktop,
    pub session: Session<RemoteDesktop>,
    /// The portal takes the pointer's position only within one of these. Their pictures are never read.
    pub streams: Vec<Stream>,
}

impl Control {
    /// The desktop shows its dialog unless `restore_token` stands for an earlier consent.
    pub fn start(restore_token: Option<&str>) -> Result<Self, Error> {
        let mut portal = Portal::connect()?;
        let (remote, session, started) = portal.ask(Self::PERMISSION, async {
            let remote = portal.remote_desktop().await?;
            let session = remote.create_session(Default::default()).await?;
            let mut devices = SelectDevicesOptions::default().set_devices(DEVICES);
            if remote.version() >= REMEMBERING_REMOTE_DESKTOP {
                devices = devices
                    .set_persist_mode(PersistMode::ExplicitlyRevoked)
                    .set_restore_token(restore_token);
            }
            remote.select_devices(&session, devices).await?.response()?;
            let sources =
                SelectSourcesOptions::default().set_sources(SourceType::MONITOR).set_multiple(true);
            portal.screencast.select_sources(&session, sources).await?.response()?;
            let started = remote.start(&session, None, Default::default()).await?.response()?;
            Ok((remote, session, started))
        })?;
        // GNOME's dialog can be accepted with either left out.
        if !started.devices().contains(DEVICES) || started.streams().is_empty() {
            return Err(Error::PortalRefused(Self::PERMISSION));
        }
        let restore_token = started.restore_token().map(Into::into);
        portal.daemon = portal.pipewire(&session).ok();
        Ok(Self { portal, restore_token, remote, session, streams: started.streams().into() })
    }
}

impl PortalSession for Control {
    const PERMISSION: Permission = Permission::Control;

    fn is_closed(&self) -> bool {
        self.portal.is_closed()
    }

    fn has_lost_service(&self) -> bool {
        self.portal.has_lost_service()
    }

    fn restore_token(&self) -> Option<&str> {
        self.restore_token.as_deref()
    }
}
