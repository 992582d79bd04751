//! One player's capture of a monitor, which moves between Desktop Duplication and GDI as it must.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ondine_codec::vulkan::Device;

use super::gdi_picture::GdiPicture;
use super::pointer::PointerTracker;
use super::recovery::Recovery;
use super::{Duplication, Monitor, Progress, System};
use crate::source::{Frame, PointerSink, Source, SourceState, Wishes};
use crate::{DuplicationError, Error, Warning};

/// Only windows are told of a new desktop or a new arrangement of monitors, so we look this often.
const MONITOR_POLL: Duration = Duration::from_millis(250);
/// Without a duplication to wait on, the pointer is asked for this often.
const POINTER_POLL: Duration = Duration::from_millis(4);
/// How long a duplication has to give a picture before GDI steps in. It usually needs far less, but on a
/// still screen it may give none. GDI is not used sooner, since it may miss a game and is never HDR.
const GDI_DELAY: Duration = Duration::from_millis(300);

pub struct Capture<S: System> {
    system: S,
    /// The name of the monitor that was asked for.
    wanted: Option<String>,
    monitor: Monitor,
    next_monitor_check: Instant,
    duplication: Option<S::Duplication>,
    /// What that has reported. It gives the picture once it has had one.
    progress: Progress,
    recovery: Recovery,
    gdi: Option<GdiPicture>,
    gdi_allowed_from: Instant,
    pointer: PointerTracker,
    /// The GPU that the picture is to be on.
    device: Option<Arc<Device>>,
    /// Whether the picture differs from the last frame.
    changed: bool,
    number: u64,
}

impl<S: System> Capture<S> {
    pub fn new(system: S, wanted: Option<&str>, on_pointer: PointerSink) -> Result<Self, Error> {
        system.attach_to_desktop()?;
        let now = system.now();
        Ok(Self {
            monitor: Monitor::choose(system.monitors(), wanted)?,
            system,
            wanted: wanted.map(str::to_owned),
            next_monitor_check: now + MONITOR_POLL,
            duplication: None,
            progress: Progress::default(),
            recovery: Recovery::new(now),
            gdi: None,
            gdi_allowed_from: now + GDI_DELAY,
            pointer: PointerTracker::new(on_pointer),
            device: None,
            changed: false,
            number: 0,
        })
    }

    fn is_duplicated(&self) -> bool {
        self.progress.pictures > 0
    }

    fn check_monitor(&mut self) -> Result<(), Error> {
        let now = self.system.now();
        if now < self.next_monitor_check {
            return Ok(());
        }
        self.system.attach_to_desktop()?;
        let monitor = Monitor::choose(self.system.monitors(), self.wanted.as_deref())?;
        self.next_monitor_check = now + MONITOR_POLL;
        if monitor != self.monitor {
            // A duplication notices a change of mode itself, but not that another monitor is primary.
            if monitor.name != self.monitor.name {
                self.close_duplication();
            }
            self.recovery.monitor_changed(now);
            (self.monitor, self.gdi) = (monitor, None);
        }
        Ok(())
    }

    /// Opens a duplication if it is time to, and takes its news.
    fn poll_duplication(&mut self, timeout: Duration) -> Result<(), DuplicationError> {
        let timeout = if self.is_duplicated() { timeout } else { Duration::ZERO };
        if self.duplication.is_none() && self.recovery.is_due(self.system.now()) {
            self.duplication = Some(self.system.duplicate(&self.monitor)?);
            self.recovery.opened(self.system.now());
        }
        let Some(duplication) = &mut self.duplication else { return Ok(()) };
        let progress = duplication.update(timeout)?;
        if progress.has_masked_content && !self.progress.has_masked_content {
            self.system.warn(Warning::ProtectedContent);
        }
        if progress.pictures != self.progress.pictures {
            (self.changed, self.gdi) = (true, None);
        }
        self.progress = progress;
        Ok(())
    }

    fn close_duplication(&mut self) {
        if self.is_duplicated() {
            self.gdi_allowed_from = self.system.now() + GDI_DELAY;
        }
        (self.duplication, self.progress) = (None, Progress::default());
    }

    fn duplication_failed(&mut self, error: DuplicationError) {
        tracing::debug!("no Desktop Duplication: {error}");
        self.close_duplication();
        let now = self.system.now();
        // The usual causes are a new mode and the secure desktop.
        self.next_monitor_check = now;
        if self.recovery.failed(error, self.system.has_duplicated(), now) {
            self.system.warn(Warning::NoDuplication(error));
            self.gdi_allowed_from = now;
        }
    }

    fn poll_gdi(&mut self, period: Duration) -> Result<(), Error> {
        let is_needed = !self.is_duplicated() && self.system.now() >= self.gdi_allowed_from;
        match &mut self.gdi {
            Some(gdi) => self.changed |= gdi.poll(&mut self.system, period)?,
            None if is_needed => {
                self.gdi = Some(GdiPicture::new(&mut self.system, self.monitor.area)?);
                self.changed = true;
            }
            None => {}
        }
        Ok(())
    }

    fn poll_pointer(&mut self, player_draws: bool) {
        let mut state = self.system.pointer().relative_to(self.monitor.area);
        if self.is_duplicated() {
            state = state.corrected_by(&self.progress);
        }
        self.changed |= self.pointer.update(state, self.monitor.area, player_draws);
    }

    /// Takes all news, and waits for some for up to `timeout` if there is a duplication to wait on.
    fn poll(&mut self, timeout: Duration, wishes: &Wishes<'_>) -> Result<(), Error> {
        if let Err(error) = self.poll_duplication(timeout) {
            self.duplication_failed(error);
        }
        self.check_monitor()?;
        // The secure desktop makes GDI fail with an error that says nothing.
        self.poll_gdi(wishes.rate.time_of(1))
            .map_err(|error| self.system.attach_to_desktop().err().unwrap_or(error))?;
        self.poll_pointer(wishes.local_pointer);
        Ok(())
    }
}

impl<S: System> Source for Capture<S> {
    fn wait(&mut self, deadline: Instant, wishes: &Wishes<'_>) -> Result<SourceState, Error> {
        if wishes.device.map(Arc::as_ptr) != self.device.as_ref().map(Arc::as_ptr) {
            (self.device, self.changed) = (wishes.device.cloned(), true);
        }
        let mut timeout = Duration::ZERO;
        loop {
            self.poll(timeout, wishes)?;
            let now = self.system.now();
            let left = deadline.saturating_duration_since(now);
            if !self.is_duplicated() && self.gdi.is_none() {
                // This sleeps even past the deadline, or a caller with a frame to refine would spin.
                self.system.sleep(POINTER_POLL);
                if left <= POINTER_POLL {
                    return Ok(SourceState::NoPicture);
                }
            } else if self.changed {
                return Ok(SourceState::NewPicture);
            } else if left.is_zero() {
                return Ok(SourceState::Unchanged);
            } else if let Some(gdi) = &self.gdi {
                let until_copy = gdi.due(wishes.rate.time_of(1)).saturating_duration_since(now);
                self.system.sleep(left.min(until_copy).min(POINTER_POLL));
            }
            timeout = left.min(MONITOR_POLL);
        }
    }

    fn frame(&mut self) -> Result<Frame<'_>, Error> {
        // A screen that has not changed is refined from the picture that was drawn before.
        let must_draw = std::mem::take(&mut self.changed) && self.is_duplicated();
        if let Some(duplication) = self.duplication.as_mut().filter(|_| must_draw)
            && let Err(error) = duplication.draw(self.pointer.drawn(), self.device.as_ref())
        {
            self.duplication_failed(error);
        }
        let pixels = match (&self.duplication, &mut self.gdi) {
            (Some(duplication), _) if self.progress.pictures > 0 => duplication.pixels()?,
            (_, Some(gdi)) => gdi.pixels(self.pointer.drawn())?,
            (_, none) => none
                .insert(GdiPicture::new(&mut self.system, self.monitor.area)?)
                .pixels(self.pointer.drawn())?,
        };
        self.number += 1;
        Ok(Frame { pixels, number: self.number - 1 })
    }
}
