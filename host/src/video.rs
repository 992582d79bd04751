//! The sending loop: wait for a picture, encode it within the link's budget, and hand it over.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::thread::sleep;
use std::time::{Duration, Instant};

use ondine_codec::{Encoder, Format, Layout, Parameters, PictureRef, Sampling};
use ondine_media::Ratio;
use ondine_remote::{Description, Message, Shape};
use ondine_transport::{Boundary, StreamConfig};

use crate::limiter::Limiter;
use crate::session::Guest;
use crate::source::{Progress, Source};
use crate::{Error, Feed, TICK};

/// Frames are remembered for this long in case the player confirms them: seconds, at any rate.
const MOST_UNCONFIRMED: usize = 1024;
/// The longest that a recording is held at its first frame while the player sets up its decoder.
const READY_TIMEOUT: Duration = Duration::from_secs(5);
/// Frames of fewer bytes than a hundredth of their pixels are too poor, so fewer are sent.
const PIXELS_A_USABLE_BYTE: usize = 100;

/// What stays the same through a session, whatever the pictures' size.
pub struct Style {
    pub rate: Ratio,
    pub shape: Shape,
    pub interactive: bool,
}

pub struct Sender<'a> {
    guest: &'a Guest<'a>,
    style: Style,
    stream: Option<Stream>,
    boundaries: Vec<Boundary>,
}

/// An encoder, and the pictures that it takes.
struct Stream {
    encoder: Encoder,
    pictures: (Format, Layout),
    /// Frames in flight, each by the source's number and the encoder's.
    unconfirmed: VecDeque<(u64, u64)>,
}

impl<'a> Sender<'a> {
    pub fn new(guest: &'a Guest<'a>, style: Style) -> Self {
        Self { guest, style, stream: None, boundaries: Vec::new() }
    }

    pub fn run(mut self, source: &mut dyn Source) -> Result<(), Error> {
        let Guest { programme, session, .. } = *self.guest;
        let is_live = matches!(programme.feed, Feed::Screen { .. });
        // A file keeps its own timing, however uneven, unless a rate was asked for.
        let is_limited = is_live || programme.rate.is_some();
        let mut limiter = Limiter::new(self.style.rate, Instant::now());
        let mut patience = 1.0;
        let mut last_taken: Option<Instant> = None;
        while !self.guest.is_over() {
            if is_limited {
                sleep(limiter.opens().saturating_duration_since(Instant::now()));
            }
            // A still screen is coded again, a little better each time, until the player has it
            // exactly. After a change that waits half a period more, so that movement sets the beat.
            let refine_at = last_taken.filter(|_| is_live && !self.is_settled());
            let refine_at =
                refine_at.map(|taken| taken + self.style.rate.time_of(1).mul_f64(patience));
            let tick = Instant::now() + TICK;
            match source.wait(refine_at.map_or(tick, |time| time.min(tick)))? {
                Progress::Fresh => patience = 1.5,
                Progress::Still if refine_at.is_some_and(|time| time <= Instant::now()) => {
                    patience = 1.0
                }
                Progress::Still | Progress::Pending => continue,
                Progress::Ended => {
                    session.finish();
                    break;
                }
            }
            let taken = Instant::now();
            if !self.send(source, taken)? {
                // Nothing is queued: whatever is newest goes when the link has room again.
                sleep(self.style.rate.time_of(1) / 2);
                continue;
            }
            limiter.passed(taken);
            if last_taken.replace(taken).is_none() && !is_live {
                self.wait_for_player();
            }
        }
        Ok(())
    }

    /// Whether the player is known to hold the last picture exactly.
    fn is_settled(&mut self) -> bool {
        self.stream.as_mut().is_some_and(|stream| {
            stream.confirm(&self.guest.session.take_confirmations());
            stream.encoder.settled()
        })
    }

    /// Sends the source's newest frame, unless the link has no room for it.
    fn send(&mut self, source: &mut dyn Source, mut captured: Instant) -> Result<bool, Error> {
        let session = self.guest.session;
        let mut budget = session.budget();
        if budget.is_none() && self.stream.is_some() {
            return Ok(false);
        }
        let frame = source.frame()?;
        let picture = resampled(frame.picture, self.guest.programme.sampling)?;
        let pictures = (*picture.format(), picture.layout());
        let stream = match self.stream.take().filter(|stream| stream.pictures == pictures) {
            Some(stream) => stream,
            None => {
                let stream = self.start_stream(pictures)?;
                (budget, captured) = (session.budget(), Instant::now());
                stream
            }
        };
        let stream = self.stream.insert(stream);
        stream.confirm(&session.take_confirmations());
        stream
            .encoder
            .set_budget(budget.unwrap_or_else(|| Encoder::minimum_budget(&pictures.0)))?;
        if stream.unconfirmed.len() == MOST_UNCONFIRMED {
            stream.unconfirmed.pop_front();
        }
        stream.unconfirmed.push_back((frame.number, stream.encoder.next_frame()));
        let coded = stream.encoder.encode(&picture)?;
        self.boundaries.clear();
        self.boundaries
            .extend(coded.boundaries().map(|at| Boundary { offset: at.offset, tile: at.tile }));
        session.send_frame(&ondine_transport::Frame {
            number: frame.number,
            bytes: coded.bytes(),
            tag: coded.tag(),
            boundaries: &self.boundaries,
            coarse_bytes: coded.coarse_bytes(),
            captured,
            encoded: Instant::now(),
        })?;
        Ok(true)
    }

    fn start_stream(&self, (format, layout): (Format, Layout)) -> Result<Stream, Error> {
        let Style { rate, shape, interactive } = self.style;
        let description = Description {
            codec: Parameters::new(format)?.to_bytes().into(),
            rate: (rate.numerator, rate.denominator),
            shape,
            interactive,
        };
        let largest_budget = self.guest.session.set_stream(StreamConfig {
            parameters: description.to_bytes().into(),
            frame_interval: rate.time_of(1),
            minimum_bytes: Encoder::minimum_budget(&format),
            usable_bytes: format.width as usize * format.height as usize / PIXELS_A_USABLE_BYTE,
        })?;
        let backend = &self.guest.programme.backend;
        let encoder = Encoder::for_stream(backend, format, layout, largest_budget)?;
        tracing::debug!(
            "sending {}x{} {:?} on {backend}",
            format.width,
            format.height,
            format.sampling
        );
        Ok(Stream { encoder, pictures: (format, layout), unconfirmed: VecDeque::new() })
    }

    fn wait_for_player(&self) {
        let deadline = Instant::now() + READY_TIMEOUT;
        while !self.guest.ready.load(Ordering::Relaxed)
            && !self.guest.is_over()
            && Instant::now() < deadline
        {
            sleep(Duration::from_millis(1));
        }
    }
}

impl Stream {
    fn confirm(&mut self, numbers: &[u64]) {
        let Some(&newest) = numbers.last() else { return };
        while let Some((number, coded)) =
            self.unconfirmed.pop_front_if(|(number, _)| *number <= newest)
        {
            if numbers.contains(&number) {
                self.encoder.confirm(coded);
            }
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
