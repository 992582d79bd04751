//! Telling the desktop's button that stops the sharing from its other reasons to close a session.
//!
//! The portal gives no reason. So the user is taken to have stopped a session if nothing else explains
//! its end: no lock, no change of monitors, and no service that has gone.

use std::time::{Duration, Instant};

use super::consent::PortalSession;
use super::monitors::MonitorWatch;
use super::mutter::{self, Mutter};

/// The desktops that are known to have such a button. Others also close a session when capturing fails.
const DESKTOPS: [&str; 2] = ["GNOME", "KDE"];
const MONITORS_INTERVAL: Duration = Duration::from_secs(1);
/// A session that closes within this time of a change of monitors has been closed by that.
const CHANGE_WINDOW: Duration = Duration::from_secs(5);
/// A PipeWire daemon that quits may drop the compositor a moment before it drops the host.
const HANG_UP_DELAY: Duration = Duration::from_millis(100);

/// Follows what goes on around one session.
pub struct StopDetector {
    monitors: MonitorWatch,
    next_look: Instant,
    /// When the monitors last changed, unless the session has outlived that change.
    last_change: Option<Instant>,
}

impl StopDetector {
    /// It must be made before its session starts. There is none on a desktop with no such button.
    pub fn new() -> Option<Self> {
        let desktops = std::env::var("XDG_CURRENT_DESKTOP").ok()?;
        desktops.split(':').find(|name| DESKTOPS.contains(name))?;
        Some(Self { monitors: MonitorWatch::new()?, next_look: Instant::now(), last_change: None })
    }

    /// Is called often, each time just after the session was found open. Only this forgets a change, so
    /// the time that a busy compositor takes to answer cannot make a change look like a stop.
    pub fn update(&mut self) {
        self.last_change.take_if(|time| time.elapsed() >= CHANGE_WINDOW);
        if self.next_look <= Instant::now() {
            self.look_at_monitors();
        }
    }

    /// Whether the user has stopped `session`, which has just closed.
    pub fn was_stopped(mut self, session: &impl PortalSession) -> bool {
        // This waits for a busy compositor, which might let the question about its lock time out.
        self.look_at_monitors();
        let is_locked = mutter::ask() == Mutter::Locked;
        std::thread::sleep(HANG_UP_DELAY);
        !is_locked && self.last_change.is_none() && !session.has_lost_service()
    }

    fn look_at_monitors(&mut self) {
        if self.monitors.has_changed() {
            self.last_change = Some(Instant::now());
        }
        self.next_look = Instant::now() + MONITORS_INTERVAL;
    }
}
