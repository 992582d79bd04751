//! The video thread's loop: wait for a new picture or for a refinement to be due, and send it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use ondine_codec::{Format, Layout, PictureRef, Sampling};
use ondine_stream::{Purpose, Sender};
use ondine_transport::Session;

use crate::limiter::Limiter;
use crate::source::{Source, SourceState};
use crate::{Error, POLL_INTERVAL};

/// The longest that a file is held at its first frame while the player sets up its decoder.
const READY_TIMEOUT: Duration = Duration::from_secs(5);
/// How often the player's readiness is checked meanwhile.
const READY_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// How often confirmations are looked for while a picture waits to be refined.
const CONFIRMATION_POLL_INTERVAL: Duration = Duration::from_millis(5);

pub struct VideoLoop<'a> {
    pub sender: Sender<Session>,
    /// The sampling to give RGB pictures, if any.
    pub sampling: Option<Sampling>,
    /// Holds new pictures to a rate. Refinements do not count against it.
    pub limiter: Option<Limiter>,
    /// If given, the source is held at its first picture until this is set.
    pub awaited_player: Option<&'a AtomicBool>,
    pub is_over: &'a dyn Fn() -> bool,
}

impl VideoLoop<'_> {
    pub fn run(mut self, source: &mut dyn Source) -> Result<(), Error> {
        while !(self.is_over)() {
            let refinement_due = self.sender.refinement_due();
            let next_poll = Instant::now()
                + if refinement_due.is_some() { CONFIRMATION_POLL_INTERVAL } else { POLL_INTERVAL };
            let state = source.wait(refinement_due.map_or(next_poll, |due| due.min(next_poll)))?;
            let now = Instant::now();
            match state {
                SourceState::NewPicture => match self.limiter.as_ref().map(Limiter::opens) {
                    // The source is asked again afterwards, since it may have a newer picture by then.
                    Some(opens) if now < opens => sleep((opens - now).min(POLL_INTERVAL)),
                    _ => self.send(source, Purpose::NewPicture)?,
                },
                SourceState::Unchanged if refinement_due.is_some_and(|due| due <= now) => {
                    self.send(source, Purpose::Refinement)?;
                }
                SourceState::Unchanged | SourceState::NoPicture => {}
                SourceState::Ended => {
                    self.sender.link().finish();
                    break;
                }
            }
        }
        Ok(())
    }

    /// Sends the source's newest picture, or waits a little if the link has no room for it.
    fn send(&mut self, source: &mut dyn Source, purpose: Purpose) -> Result<(), Error> {
        let taken = Instant::now();
        let Some(permit) = self.sender.reserve(purpose) else {
            sleep(self.sender.retry_delay());
            return Ok(());
        };
        let frame = source.frame()?;
        permit.send_picture(frame.number, &resampled(frame.picture, self.sampling)?)?;
        if let (Some(limiter), Purpose::NewPicture) = (&mut self.limiter, purpose) {
            limiter.passed(taken);
        }
        if let Some(ready) = self.awaited_player.take() {
            self.wait_for_player(ready);
            self.sender.source_resumed();
        }
        Ok(())
    }

    fn wait_for_player(&self, ready: &AtomicBool) {
        let deadline = Instant::now() + READY_TIMEOUT;
        while !ready.load(Ordering::Relaxed) && !(self.is_over)() && Instant::now() < deadline {
            sleep(READY_POLL_INTERVAL);
        }
    }
}

/// An RGB picture, marked for the encoder to subsample if that was asked for.
fn resampled(picture: PictureRef<'_>, sampling: Option<Sampling>) -> Result<PictureRef<'_>, Error> {
    match (sampling, picture.layout()) {
        (
            Some(sampling @ (Sampling::Yuv420 | Sampling::Yuv422)),
            layout @ (Layout::Bgra | Layout::Rgba),
        ) => {
            Ok(PictureRef::new(Format { sampling, ..*picture.format() }, layout, picture.planes())?)
        }
        _ => Ok(picture),
    }
}
