//! The host's side of a stream: from pictures to frames that fit the link.

mod epoch;
mod schedule;

use std::time::Duration;

use ondine_codec::{Backend, CodedFrame, Encoder, Format, Layout, Parameters, PictureRef};
use ondine_transport::{Boundary, Frame, StreamConfig};
use web_time::Instant;

use self::epoch::Epoch;
use self::schedule::{FrameSize, Schedule};
use crate::{Description, Error, HostLink, SourceInfo};

/// A predicted frame with less than a byte for this many pixels is too poor to watch. On a link that
/// slow, the transport lowers the frame rate instead. At 2 Mbit/s, 720p still has room for parity and sound.
const PIXELS_A_USABLE_BYTE: usize = 500;
/// The same for a frame that is coded without motion search.
const PIXELS_A_USABLE_INDEPENDENT_BYTE: usize = 100;

/// Why a frame is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The source has a new picture.
    NewPicture,
    /// The source's picture is the same as before, and the player does not hold it exactly yet.
    Refinement,
}

/// Codes one source's pictures for one player.
///
/// For each new picture, [`reserve`](Self::reserve) room on the link and send through the permit.
/// While the source has nothing new, do the same with its last picture whenever
/// [`refinement_due`](Self::refinement_due) says so.
pub struct Sender<L> {
    link: L,
    backend: Backend,
    source: SourceInfo,
    codes_independently: bool,
    epoch: Option<Epoch>,
    /// Whether the link has been told of any stream.
    has_started: bool,
    schedule: Schedule,
    /// The number on the wire of the last frame, in any epoch.
    last_number: Option<u64>,
    /// The last frame's boundaries, kept only for their memory.
    boundaries: Vec<Boundary>,
}

impl<L: HostLink> Sender<L> {
    /// A sender that encodes on `backend`.
    pub fn new(link: L, backend: &Backend, source: SourceInfo) -> Self {
        Self {
            link,
            backend: backend.clone(),
            source,
            codes_independently: false,
            epoch: None,
            has_started: false,
            schedule: Schedule::new(source.picture_interval()),
            last_number: None,
            boundaries: Vec::new(),
        }
    }

    /// Turns motion search off in later epochs, so that whatever changes is coded afresh. See
    /// [`Encoder::for_independent_stream`].
    pub fn with_independent_frames(self) -> Self {
        Self { codes_independently: true, ..self }
    }

    /// The link that frames are sent on.
    pub fn link(&mut self) -> &mut L {
        &mut self.link
    }

    /// Changes the source's rate, its transform or the like. If anything differs, this
    /// [restarts](Self::restart) the stream.
    pub fn set_source(&mut self, source: SourceInfo) {
        if source != self.source {
            (self.source, self.schedule) = (source, Schedule::new(source.picture_interval()));
            self.restart();
        }
    }

    /// Drops the encoder, so that the next picture starts an epoch and builds on nothing. Do that when
    /// either end has lost its device, and then send a picture even if the source has no new one.
    pub fn restart(&mut self) {
        self.epoch = None;
    }

    /// Starts an epoch: describes the stream to the player, and makes a new encoder. Sending does this
    /// by itself for the first picture, and whenever the format or the layout changes.
    pub fn start_epoch(&mut self, format: Format, layout: Layout) -> Result<(), Error> {
        self.source.check()?;
        // The old encoder's memory is freed before the new one's is allocated.
        self.epoch = None;
        let description =
            Description { parameters: Parameters::predicted(format)?, source: self.source };
        let pixels_a_byte = match self.codes_independently {
            true => PIXELS_A_USABLE_INDEPENDENT_BYTE,
            false => PIXELS_A_USABLE_BYTE,
        };
        let largest_budget = self.link.set_stream(StreamConfig {
            parameters: description.to_bytes().into(),
            frame_interval: self.schedule.budget_interval(),
            minimum_bytes: Encoder::minimum_budget(&format),
            usable_bytes: format.width as usize * format.height as usize / pixels_a_byte,
        })?;
        self.has_started = true;
        let backend = &self.backend;
        let encoder = match self.codes_independently {
            true => Encoder::for_independent_stream(backend, format, layout, largest_budget)?,
            false => Encoder::for_stream(backend, format, layout, largest_budget)?,
        };
        let Format { width, height, sampling, .. } = format;
        tracing::debug!("sending {width}x{height} {sampling:?} on {backend}");
        self.epoch = Some(Epoch::new(encoder, layout));
        Ok(())
    }

    /// When to send the last picture again if no new one has come by then. It is none before the
    /// first frame, and once the player is known to hold that picture exactly. A confirmation can
    /// bring the time forward, so ask again while waiting for it.
    pub fn refinement_due(&mut self) -> Option<Instant> {
        let epoch = self.epoch.as_mut()?;
        epoch.confirm(&self.link.take_confirmations());
        if epoch.encoder.settled() {
            return None;
        }
        self.schedule.refinement_due(self.link.now(), epoch.unconfirmed())
    }

    /// Tells the sender that the source was paused, and that its clock runs again from now. The next
    /// picture is then expected an interval from now, and is not taken to be overdue.
    pub fn source_resumed(&mut self) {
        self.schedule.source_resumed(self.link.now());
    }

    /// Asks the link for room for one frame. Call it just before capturing or rendering, since the
    /// frame's latency counts from here.
    ///
    /// There is no permit while the link is busy. Nothing is queued then: try again after
    /// [`retry_delay`](Self::retry_delay), with whichever picture is the newest.
    pub fn reserve(&mut self, purpose: Purpose) -> Option<Permit<'_, L>> {
        let (captured, budget) = (self.link.now(), self.link.budget());
        // The link gives no budget before the first epoch, which needs a picture to start it.
        let may_send = budget.is_some() || !self.has_started;
        may_send.then_some(Permit { sender: self, purpose, captured, budget })
    }

    /// How long to wait when [`reserve`](Self::reserve) gives no permit.
    pub fn retry_delay(&self) -> Duration {
        self.schedule.retry_delay()
    }
}

/// Room on the link for one frame.
#[must_use = "nothing is sent until the permit is used"]
pub struct Permit<'a, L> {
    sender: &'a mut Sender<L>,
    purpose: Purpose,
    captured: Instant,
    budget: Option<usize>,
}

impl<L: HostLink> Permit<'_, L> {
    /// Codes and sends a picture in memory. `number` is its number at the source.
    pub fn send_picture(self, number: u64, picture: &PictureRef<'_>) -> Result<(), Error> {
        self.send_with(number, *picture.format(), picture.layout(), |encoder| {
            encoder.set_source_format(*picture.format())?;
            Ok(encoder.encode(picture)?)
        })
    }

    /// Sends the one frame that `encode` makes, from a Vulkan image for example. The encoder that it
    /// is lent codes this format, takes this layout, and has its budget set. To send pictures of another
    /// size, call its [`set_source_format`](Encoder::set_source_format) first.
    pub fn send_with<E: From<Error>>(
        self,
        number: u64,
        format: Format,
        layout: Layout,
        encode: impl FnOnce(&mut Encoder) -> Result<CodedFrame<'_>, E>,
    ) -> Result<(), E> {
        let Self { sender, mut purpose, mut captured, mut budget } = self;
        if !sender.epoch.as_ref().is_some_and(|epoch| epoch.takes(&format, layout)) {
            sender.start_epoch(format, layout)?;
            // Making an encoder can take seconds, which are no part of this frame's latency.
            (purpose, captured, budget) =
                (Purpose::NewPicture, sender.link.now(), sender.link.budget());
        }
        let Sender { link, source, epoch, schedule, last_number, boundaries, .. } = sender;
        let epoch = epoch.as_mut().expect("an epoch has just been found or started");
        epoch.confirm(&link.take_confirmations());

        let minimum = Encoder::minimum_budget(&format);
        let budget = budget.unwrap_or(minimum);
        let allowed = schedule.allowed_bytes(captured, purpose, budget).max(minimum);
        epoch.encoder.set_budget(allowed).map_err(Error::from)?;

        let number = *last_number.insert(source.numbering.next_frame(number, *last_number));
        epoch.expect_confirmation(number, purpose);
        let coded = encode(&mut epoch.encoder)?;
        let size = FrameSize { offered: budget, allowed, used: coded.bytes().len() };
        schedule.record(captured, purpose, size);

        boundaries.clear();
        boundaries
            .extend(coded.boundaries().map(|at| Boundary { offset: at.offset, tile: at.tile }));
        let frame = Frame {
            number,
            bytes: coded.bytes(),
            tag: coded.tag(),
            boundaries,
            coarse_bytes: coded.coarse_bytes(),
            captured,
            encoded: link.now(),
        };
        Ok(link.send_frame(&frame).map_err(Error::from)?)
    }
}
