//! The video thread's loop: wait for a new picture or for a refinement to be due, and send it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use ondine_codec::Backend;
use ondine_media::Ratio;
use ondine_stream::{Fraction, Limits, Numbering, Purpose, Sender, SourceInfo};
use ondine_transport::Session;

use crate::encoding::{BackendState, coded_format, encode, encoder_layout};
use crate::limiter::Limiter;
use crate::source::{Frame, Source, SourceState, Wishes};
use crate::{Error, POLL_INTERVAL};

/// The longest that a file is held at its first frame while the player sets up its decoder.
const READY_TIMEOUT: Duration = Duration::from_secs(5);
/// How often the player's readiness is checked meanwhile.
const READY_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// How often confirmations are looked for while a picture waits to be refined.
const CONFIRMATION_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A new request can take a new encoder, so one is taken up no sooner than this after the last.
const REQUEST_INTERVAL: Duration = Duration::from_millis(250);

/// What is asked of a stream. All of it may change at any time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VideoRequest {
    /// The player's limits under the host's.
    pub limits: Limits,
    /// Whether the player draws the pointer.
    pub local_pointer: bool,
    /// How often the player has asked for a frame that builds on nothing.
    pub refreshes: u64,
}

/// What stays the same for one player.
#[derive(Clone, Copy)]
pub struct VideoOptions<'a> {
    pub backend: &'a Backend,
    /// Whether motion search is off.
    pub independent: bool,
    /// Whether the host acts on input.
    pub interactive: bool,
    pub numbering: Numbering,
    pub request: &'a dyn Fn() -> VideoRequest,
    /// If given, the source is held at its first picture until this is set.
    pub awaited_player: Option<&'a AtomicBool>,
    /// Is called when a source's first picture has been sent.
    pub on_picture: &'a dyn Fn(),
    pub is_over: &'a dyn Fn() -> bool,
}

pub struct VideoLoop<'a> {
    options: VideoOptions<'a>,
    sender: Sender<Session>,
    request: VideoRequest,
    /// The earliest time to take up another.
    next_request: Instant,
    /// Holds new pictures to a rate. Refinements do not count against it.
    limiter: Option<Limiter>,
    backend: BackendState<'a>,
    /// Whether the source's picture must be sent even if it is not new.
    owes_picture: bool,
    /// Whether any picture of the present source has been sent.
    has_sent: bool,
}

impl<'a> VideoLoop<'a> {
    pub fn new(session: Session, options: VideoOptions<'a>) -> Self {
        let info = SourceInfo::new(Fraction::whole(Ratio::DEFAULT_RATE.numerator));
        let sender = Sender::new(session, options.backend, info);
        Self {
            options,
            sender: if options.independent { sender.with_independent_frames() } else { sender },
            request: VideoRequest::default(),
            next_request: Instant::now(),
            limiter: None,
            backend: BackendState::new(options.backend),
            owes_picture: true,
            has_sent: false,
        }
    }

    /// Sends the source's pictures until it ends or fails, or the stream is over. The stream can then go
    /// on with another source.
    pub fn run(&mut self, source: &mut dyn Source) -> Result<(), Error> {
        (self.owes_picture, self.has_sent) = (true, false);
        while !(self.options.is_over)() {
            match self.turn(source) {
                Ok(SourceState::Ended) => {
                    self.sender.link().finish();
                    break;
                }
                Ok(_) => {}
                Err(error) if error.codec_cause().is_some() => {
                    self.restart();
                    self.backend.recover(error)?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Waits for the source for a short while, and sends a frame if one is due.
    fn turn(&mut self, source: &mut dyn Source) -> Result<SourceState, Error> {
        self.take_up_request();
        if self.backend.follow() {
            self.restart();
        }
        let rates = Rates::new(&self.request.limits, source.own_rate());
        if self.limiter.as_ref().map(Limiter::rate) != rates.most {
            self.limiter = rates.most.map(|rate| Limiter::new(rate, Instant::now()));
        }

        let refinement_due = self.sender.refinement_due();
        let is_urgent = refinement_due.is_some() || self.owes_picture;
        let next_poll =
            Instant::now() + if is_urgent { CONFIRMATION_POLL_INTERVAL } else { POLL_INTERVAL };
        let wishes = Wishes {
            device: self.backend.import_device(),
            rate: rates.usual,
            sampling: self.request.limits.sampling,
            local_pointer: self.request.local_pointer,
        };
        let state =
            source.wait(refinement_due.map_or(next_poll, |due| due.min(next_poll)), &wishes)?;
        let now = Instant::now();
        match state {
            SourceState::NewPicture => match self.limiter.as_ref().map(Limiter::opens) {
                // The source is asked again afterwards, since it may have a newer picture by then.
                Some(opens) if now < opens => sleep((opens - now).min(POLL_INTERVAL)),
                _ => self.send(source, Purpose::NewPicture, rates.usual)?,
            },
            SourceState::Unchanged if self.owes_picture => {
                self.send(source, Purpose::NewPicture, rates.usual)?;
            }
            SourceState::Unchanged if refinement_due.is_some_and(|due| due <= now) => {
                self.send(source, Purpose::Refinement, rates.usual)?;
            }
            SourceState::Unchanged | SourceState::NoPicture | SourceState::Ended => {}
        }
        Ok(state)
    }

    fn take_up_request(&mut self) {
        let (request, now) = ((self.options.request)(), Instant::now());
        if request == self.request || now < self.next_request {
            return;
        }
        if request.refreshes != self.request.refreshes {
            self.sender.restart();
        }
        (self.request, self.next_request) = (request, now + REQUEST_INTERVAL);
        self.owes_picture = true;
    }

    /// Drops the encoder, and has the next one send the picture that there is.
    fn restart(&mut self) {
        self.sender.restart();
        self.owes_picture = true;
    }

    /// Sends the source's newest picture, or waits a little if the link has no room for it.
    fn send(
        &mut self,
        source: &mut dyn Source,
        purpose: Purpose,
        rate: Ratio,
    ) -> Result<(), Error> {
        let VideoOptions { interactive, numbering, .. } = self.options;
        let frame_rate = Fraction { numerator: rate.numerator, denominator: rate.denominator };
        let (taken, transform) = (Instant::now(), source.transform());
        self.sender.set_source(SourceInfo { frame_rate, transform, interactive, numbering });
        let Some(permit) = self.sender.reserve(purpose) else {
            sleep(self.sender.retry_delay());
            return Ok(());
        };
        let Frame { pixels, number } = source.frame()?;
        let coded = coded_format(pixels.kind().0, transform, &self.request.limits);
        let layout = encoder_layout(&pixels, &coded);
        permit.send_with(number, coded, layout, |encoder| encode(encoder, pixels))?;

        self.owes_picture = false;
        if let (Some(limiter), Purpose::NewPicture) = (&mut self.limiter, purpose) {
            limiter.passed(taken);
        }
        if !std::mem::replace(&mut self.has_sent, true) {
            (self.options.on_picture)();
        }
        if let Some(ready) = self.options.awaited_player.take() {
            self.wait_for_player(ready);
            self.sender.source_resumed();
        }
        Ok(())
    }

    fn wait_for_player(&self, ready: &AtomicBool) {
        let deadline = Instant::now() + READY_TIMEOUT;
        while !ready.load(Ordering::Relaxed)
            && !(self.options.is_over)()
            && Instant::now() < deadline
        {
            sleep(READY_POLL_INTERVAL);
        }
    }
}

/// New pictures a second.
#[derive(Debug, PartialEq)]
struct Rates {
    /// What budgets are sized for, and what the player is told.
    usual: Ratio,
    /// What the source is held to.
    most: Option<Ratio>,
}

impl Rates {
    fn new(limits: &Limits, own_rate: Option<Ratio>) -> Self {
        let ratio = |Fraction { numerator, denominator }| Ratio { numerator, denominator };
        let slower = |a: Ratio, b: Ratio| std::cmp::max_by_key(a, b, |rate| rate.time_of(1));
        let limit = limits.frame_rate.map(ratio);
        match own_rate {
            // A file keeps its own timing, however uneven, unless a rate was asked for.
            Some(own) => Self { usual: limit.map_or(own, |limit| slower(limit, own)), most: limit },
            None => {
                let limit = limit.into_iter().chain(limits.refresh_rate.map(ratio)).reduce(slower);
                let usual = limit.unwrap_or(Ratio::DEFAULT_RATE);
                Self { usual, most: Some(usual) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_display_limits_a_screen_but_not_a_file() {
        let rate = |frames| Ratio::new(frames, 1).unwrap();
        let limits = |frame_rate: Option<u32>| Limits {
            frame_rate: frame_rate.map(Fraction::whole),
            refresh_rate: Some(Fraction::whole(90)),
            ..Limits::default()
        };
        for (limit, own, usual, most) in [
            (None, None, 90, Some(90)),
            (Some(30), None, 30, Some(30)),
            (None, Some(120), 120, None),
            (Some(60), Some(25), 25, Some(60)),
        ] {
            let expected = Rates { usual: rate(usual), most: most.map(rate) };
            assert_eq!(Rates::new(&limits(limit), own.map(rate)), expected);
        }
    }
}
