//! The screen as a recording sees it: a capture that is opened again whenever it fails.

use std::time::{Duration, Instant};

use super::Warning;
use crate::Error;
use crate::screen::{FIRST_PICTURE_TIMEOUT, STARTING_POLL_INTERVAL, Screen};
use crate::source::{Source, SourceState, Wishes};

/// How often a screen that has gone is looked for.
const RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// How often a first capture that stays empty is opened anew, before the recording is given up.
const FIRST_RETRIES: u32 = 2;

pub struct Feed<'a> {
    open: &'a dyn Fn() -> Result<Screen, Error>,
    warn: fn(Warning),
    screen: Option<Screen>,
    /// When to open the screen if there is none. If there is, when to give up on its first picture.
    deadline: Option<Instant>,
    /// Whether any capture has given a picture. Until then most failures end the recording.
    has_started: bool,
    first_retries: u32,
    /// Whether the user has been told that the screen is gone.
    has_warned: bool,
}

impl<'a> Feed<'a> {
    pub fn new(open: &'a dyn Fn() -> Result<Screen, Error>, warn: fn(Warning)) -> Self {
        Self {
            open,
            warn,
            screen: None,
            deadline: None,
            has_started: false,
            first_retries: FIRST_RETRIES,
            has_warned: false,
        }
    }

    /// Waits up to `patience` for a new picture, but not at all while there is no capture. An error is for
    /// [`Self::lose`], unless it is the codec's.
    pub fn wait(
        &mut self,
        now: Instant,
        patience: Duration,
        wishes: &Wishes<'_>,
    ) -> Result<SourceState, Error> {
        if let Some(screen) = &self.screen
            && (screen.must_reopen)(wishes.local_pointer)?
        {
            (self.screen, self.deadline) = (None, None);
        }
        if self.screen.is_none() && self.deadline.is_none_or(|retry| retry <= now) {
            self.screen = Some((self.open)()?);
            self.deadline = Some(now + FIRST_PICTURE_TIMEOUT);
        }
        let Some(screen) = &mut self.screen else { return Ok(SourceState::NoPicture) };
        match screen.source.wait(now + patience, wishes)? {
            state @ (SourceState::NewPicture | SourceState::Unchanged) => {
                if std::mem::take(&mut self.has_warned) && self.has_started {
                    tracing::info!("the screen is back");
                }
                (self.deadline, self.has_started) = (None, true);
                Ok(state)
            }
            _ if self.deadline.is_some_and(|deadline| deadline <= now) => Err(Error::NoPicture),
            _ => Ok(SourceState::NoPicture),
        }
    }

    /// The open capture.
    pub fn source(&mut self) -> Option<&mut (dyn Source + 'static)> {
        self.screen.as_mut().map(|screen| &mut *screen.source)
    }

    /// Closes a capture that has failed. Gives back an error that waiting would not cure.
    pub fn lose(&mut self, error: Error, now: Instant) -> Result<(), Error> {
        // One that was working may only need opening again, as after a change of resolution.
        let was_working = self.screen.take().is_some() && self.deadline.is_none();
        let rest = match error {
            Error::Starting => STARTING_POLL_INTERVAL,
            Error::AwaitingConsent(_) => self.warn_once(error),
            Error::NoPicture if !self.has_started && self.first_retries > 0 => {
                self.first_retries -= 1;
                self.warn_once(error)
            }
            _ if !self.has_started => return Err(error),
            _ if was_working => {
                tracing::debug!("opening the screen again: {error}");
                STARTING_POLL_INTERVAL
            }
            // The X server has quit, and the user's session with it.
            Error::X11(_) | Error::ScreenDepth(_) => return Err(error),
            _ => self.warn_once(error),
        };
        self.deadline = Some(now + rest);
        Ok(())
    }

    /// Returns how long to wait before the next try.
    fn warn_once(&mut self, error: Error) -> Duration {
        if !std::mem::replace(&mut self.has_warned, true) {
            let warning = if self.has_started { Warning::ScreenLost } else { Warning::NotStarted };
            (self.warn)(warning(error));
        }
        RETRY_INTERVAL
    }
}

#[test]
fn a_first_capture_that_stays_empty_is_tried_three_times() {
    let mut feed = Feed::new(&|| Err(Error::NoDisplay), drop);
    let goes_on = [(); 3].map(|()| feed.lose(Error::NoPicture, Instant::now()).is_ok());
    assert_eq!(goes_on, [true, true, false]);
}
