//! A player's video thread.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use ondine_stream::Numbering;

use super::{PlayerSession, RETRY_INTERVAL};
use crate::screen::{FIRST_PICTURE_TIMEOUT, MustReopen, STARTING_POLL_INTERVAL, Screen};
use crate::source::{Demo, File, FileOptions};
use crate::video::{VideoLoop, VideoOptions};
use crate::{Desktop, Error, Permission, SourceChoice, lock};

/// Making an encoder can take seconds of a game's processor time, so one that fails rests for longer.
const ENCODER_RETRY_INTERVAL: Duration = Duration::from_secs(5);

/// The capture that the video loop is running on.
struct OpenScreen {
    must_reopen: MustReopen,
    opened: Instant,
}

impl PlayerSession<'_> {
    /// Returns when the session is over, or when a file has ended or failed.
    pub(super) fn send_video(&self) -> Result<(), Error> {
        let settings = self.host.settings;
        let result = match &settings.source {
            SourceChoice::Screen(desktop) => return self.send_screen(desktop),
            SourceChoice::Demo => {
                self.with_video_loop(&|| false, |video| video.run(&mut Demo::new()))
            }
            SourceChoice::File { path, looping } => {
                let options = FileOptions {
                    backend: &settings.backend,
                    sampling: settings.limits.sampling,
                    looping: *looping,
                    stop: &self.host.closing,
                    warn: self.host.warn,
                };
                let mut file = File::open(path, &options, self.playhead.clone())?;
                self.with_video_loop(&|| false, |video| video.run(&mut file))
            }
        };
        result.or_else(|error| if has_player_left(&error) { Ok(()) } else { Err(error) })
    }

    /// Opens the screen again whenever it fails, for as long as the player stays.
    fn send_screen(&self, desktop: &Desktop) -> Result<(), Error> {
        let open = RefCell::new(None);
        let is_outdated = || open.borrow().as_ref().is_some_and(|open| self.is_outdated(open));
        self.with_video_loop(&is_outdated, |video| {
            loop {
                self.has_picture.store(false, Ordering::Relaxed);
                let result =
                    self.open_screen(desktop).and_then(|Screen { mut source, must_reopen }| {
                        open.replace(Some(OpenScreen { must_reopen, opened: Instant::now() }));
                        video.run(&mut *source)
                    });
                // The desktop's closing of the screen says more than the broken stream that follows.
                let closed = open.take().map_or(Ok(false), |open| (open.must_reopen)(false));
                lock(&self.pointer).take();
                let rest = match closed.and(result) {
                    Ok(()) => Duration::ZERO,
                    Err(Error::Starting) => STARTING_POLL_INTERVAL,
                    Err(error) if has_player_left(&error) => return Ok(()),
                    Err(error) => {
                        let is_encoders = matches!(error, Error::Codec(_) | Error::Stream(_));
                        self.status.picture(Err(error));
                        if is_encoders { ENCODER_RETRY_INTERVAL } else { RETRY_INTERVAL }
                    }
                };
                if !self.pause(rest) {
                    return Ok(());
                }
            }
        })
    }

    fn open_screen(&self, desktop: &Desktop) -> Result<Screen, Error> {
        let (pointer, local_pointer) = (self.pointer.clone(), self.has_local_pointer());
        desktop.screen(local_pointer, Arc::new(move |shape| *lock(&pointer) = Some(shape)))
    }

    /// Whether to leave `screen` for another.
    fn is_outdated(&self, screen: &OpenScreen) -> bool {
        if !self.has_picture.load(Ordering::Relaxed)
            && screen.opened.elapsed() > FIRST_PICTURE_TIMEOUT
        {
            self.status.picture(Err(Error::NoPicture));
            return true;
        }
        self.check_consent(Permission::Screen).is_err()
            || (screen.must_reopen)(self.has_local_pointer()).unwrap_or(true)
    }

    fn has_local_pointer(&self) -> bool {
        lock(&self.video_request).local_pointer
    }

    /// Lends `run` a video loop, which stops when the session is over or when `is_outdated` says so.
    fn with_video_loop(
        &self,
        is_outdated: &dyn Fn() -> bool,
        run: impl FnOnce(&mut VideoLoop<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let settings = self.host.settings;
        let is_live = settings.desktop().is_some();
        let options = VideoOptions {
            backend: &settings.backend,
            independent: settings.independent,
            interactive: settings.controlled_desktop().is_some(),
            numbering: if is_live { Numbering::BY_FRAME } else { Numbering::BY_PICTURE },
            request: &|| *lock(&self.video_request),
            awaited_player: (!is_live).then_some(&self.player_ready),
            is_over: &|| self.is_over() || is_outdated(),
            on_picture: &|| {
                self.has_picture.store(true, Ordering::Relaxed);
                self.status.picture(Ok(()));
            },
        };
        run(&mut VideoLoop::new(self.session.clone(), options))
    }
}

fn has_player_left(error: &Error) -> bool {
    matches!(error, Error::Stream(error) if error.is_closed())
}
