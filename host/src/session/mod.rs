//! Serving one player.
//!
//! One thread reads the player's messages and injects its input. It starts a thread for each other part
//! when the player asks for it. Each part recovers by itself, and meanwhile reports why it is missing.

mod clipboard;
mod controls;
mod messages;
mod picture;
mod sound;
mod status;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ondine_stream::sound::ChannelLayout;
use ondine_stream::{Pointer, ToPlayer};
use ondine_transport::Session;

use self::clipboard::ClipboardRequests;
use self::messages::MessageLoop;
use self::status::StatusReporter;
use crate::apps::Apps;
use crate::source::SharedPlayhead;
use crate::video::VideoRequest;
use crate::{Error, POLL_INTERVAL, Permission, Settings, Warn};

/// How long a part that has failed rests before it is tried again.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

/// What all of a host's sessions share.
pub struct HostState<'a> {
    pub settings: &'a Settings,
    pub apps: Apps<'a>,
    pub closing: Arc<AtomicBool>,
    pub warn: Warn,
}

/// What one player's threads share.
struct PlayerSession<'a> {
    host: &'a HostState<'a>,
    session: &'a Session,
    status: StatusReporter<'a>,
    video_request: Mutex<VideoRequest>,
    /// Set while the screen has sent a picture since it was opened.
    has_picture: AtomicBool,
    /// The pointer's shape, while the capture can keep it out of the picture.
    pointer: Arc<Mutex<Option<Pointer>>>,
    /// Set while the player's keys and mouse reach the desktop.
    has_control: AtomicBool,
    clipboard: ClipboardRequests,
    sound_layout: Mutex<ChannelLayout>,
    wants_microphone: AtomicBool,
    /// Set once the player has shown a frame.
    player_ready: AtomicBool,
    has_ended: AtomicBool,
    playhead: SharedPlayhead,
}

/// Serves the player of `session` until it leaves, a file ends or fails, or the host closes.
pub fn run(host: &HostState<'_>, session: &Session) -> Result<(), Error> {
    let player = PlayerSession {
        host,
        session,
        status: StatusReporter::new(session, host.warn),
        video_request: Mutex::default(),
        has_picture: AtomicBool::new(false),
        pointer: Arc::default(),
        has_control: AtomicBool::new(false),
        clipboard: ClipboardRequests::default(),
        sound_layout: Mutex::new(ChannelLayout::Stereo),
        wants_microphone: AtomicBool::new(false),
        player_ready: AtomicBool::new(false),
        has_ended: AtomicBool::new(false),
        playhead: SharedPlayhead::default(),
    };
    std::thread::scope(|scope| {
        scopeguard::defer!(player.has_ended.store(true, Ordering::Relaxed));
        MessageLoop::new(&player, scope).run()
    })
}

impl PlayerSession<'_> {
    fn is_over(&self) -> bool {
        self.session.is_closed()
            || self.host.closing.load(Ordering::Relaxed)
            || self.has_ended.load(Ordering::Relaxed)
    }

    /// Fails while the user at the desktop withholds `permission`.
    fn check_consent(&self, permission: Permission) -> Result<(), Error> {
        self.host.settings.desktop().map_or(Ok(()), |desktop| desktop.check_consent(permission))
    }

    /// Whether the player may act on this machine at all, be it by input, a microphone or an app.
    fn may_control(&self) -> bool {
        !self.host.settings.view_only && self.check_consent(Permission::Control).is_ok()
    }

    /// See [`crate::Pause`].
    fn pause(&self, time: Duration) -> bool {
        let deadline = Instant::now() + time;
        while !self.is_over() {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else { return true };
            std::thread::sleep(left.min(POLL_INTERVAL));
        }
        false
    }
}

/// Sending fails only if the player has gone or has stopped reading, which ends the session anyway.
fn tell(session: &Session, message: &ToPlayer) {
    if let Err(error) = message.send(session) {
        tracing::debug!("cannot send a message to {}: {error}", session.name());
    }
}
