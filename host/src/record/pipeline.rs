//! From the capture to the encoder, and from there to the output's queue.
//!
//! A GPU reads the picture where it lies, in a fraction of a period, so the capture thread waits for it. The
//! CPU shares its cores with whatever is being recorded, so it gets a copy, and codes that on a thread of its own.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};

use ondine_codec::vulkan::Device;
use ondine_codec::{Backend, Format, Picture};
use ondine_media::Orientation;
use ondine_stream::DisplayTransform;

use super::Options;
use super::backlog::{Backlog, EncoderSpeed, OUTPUT_BYTES, OUTPUT_DELAY};
use super::capture::{Consumer, Receipt, Shot};
use super::coder::Coder;
use super::grid::Grid;
use super::pool::Pool;
use super::schedule::Clock;
use super::writer::Coded;
use crate::encoding::BackendState;
use crate::source::Pixels;
use crate::{Error, lock};

/// A copy that waits for the encoder's thread.
pub struct Job {
    shot: Shot,
    picture: Arc<Picture>,
}

/// What the capture's, the encoder's and the writer's threads share.
pub struct Shared {
    pub grid: Grid,
    coder: Mutex<Coder>,
    is_refining: AtomicBool,
    /// The pool bounds the bytes of this one.
    encoder_backlog: Backlog,
    encoder_speed: Mutex<EncoderSpeed>,
    pub output_backlog: Backlog,
    pub dropped: AtomicU64,
    /// Whether a frame has been refused because the output was too slow.
    pub output_has_stalled: AtomicBool,
}

impl Shared {
    pub fn new(backend: &Backend, options: &Options) -> Self {
        Self {
            grid: Grid(options.frame_rate),
            coder: Mutex::new(Coder::new(backend, options)),
            is_refining: AtomicBool::new(false),
            encoder_backlog: Backlog::default(),
            encoder_speed: Mutex::default(),
            output_backlog: Backlog::default(),
            dropped: AtomicU64::new(0),
            output_has_stalled: AtomicBool::new(false),
        }
    }

    /// The encoder's thread.
    pub fn code_jobs(
        &self,
        jobs: impl IntoIterator<Item = Job>,
        output: &Sender<Coded>,
        clock: &dyn Clock,
    ) -> Result<(), Error> {
        for Job { shot, picture } in jobs {
            let began = clock.now();
            self.code(&shot, Pixels::Memory(picture.view(), None), output)?;
            if shot.is_new {
                lock(&self.encoder_speed).record(clock.now() - began);
            }
            self.encoder_backlog.finish(0);
        }
        Ok(())
    }

    fn code(&self, shot: &Shot, pixels: Pixels<'_>, output: &Sender<Coded>) -> Result<(), Error> {
        let mut coder = lock(&self.coder);
        let DisplayTransform { quarter_turns, mirrored, .. } = shot.transform;
        let orientation = Orientation { quarter_turns, mirrored };
        for (slot, packet) in coder.code(shot, pixels)? {
            self.output_backlog.add(packet.len());
            let is_marked = shot.is_marked && slot == shot.slot;
            // A writer that has failed ends the recording with its own error.
            output.send(Coded { slot, packet, orientation, is_marked }).ok();
        }
        self.is_refining.store(coder.is_refining(), Ordering::Relaxed);
        Ok(())
    }
}

/// The capture thread's end. The other threads finish once it has been dropped.
pub struct Pipeline<'a> {
    shared: &'a Shared,
    backend: BackendState<'a>,
    pool: Pool,
    jobs: Sender<Job>,
    output: Sender<Coded>,
}

impl<'a> Pipeline<'a> {
    pub fn new(
        shared: &'a Shared,
        backend: &'a Backend,
        jobs: Sender<Job>,
        output: Sender<Coded>,
    ) -> Self {
        let mut backend = BackendState::new(backend);
        backend.follow();
        Self { shared, backend, pool: Pool::default(), jobs, output }
    }

    fn has_room(&self, shot: &Shot) -> bool {
        let Shared { grid, encoder_backlog, encoder_speed, output_backlog, .. } = self.shared;
        let has_stalled = output_backlog.bytes() >= OUTPUT_BYTES
            || grid.time(output_backlog.frames() as u64) >= OUTPUT_DELAY;
        self.shared.output_has_stalled.fetch_or(has_stalled, Ordering::Relaxed);
        shot.is_last || !has_stalled && lock(encoder_speed).has_room(encoder_backlog.frames())
    }
}

impl Consumer for Pipeline<'_> {
    fn import_device(&self) -> Option<&Arc<Device>> {
        self.backend.import_device()
    }

    fn prepare(
        &mut self,
        pixels: Pixels<'_>,
        transform: DisplayTransform,
    ) -> Result<Format, Error> {
        if let (Pixels::Memory(picture, _), false) = (pixels, self.backend.has_gpu()) {
            self.pool.copy(&picture, true);
        }
        lock(&self.shared.coder).warm_up(pixels, transform)
    }

    fn is_refining(&self) -> bool {
        // Only the frame before can tell whether another is worthwhile.
        self.shared.encoder_backlog.frames() == 0 && self.shared.is_refining.load(Ordering::Relaxed)
    }

    fn offer(&mut self, mut shot: Shot, pixels: Pixels<'_>) -> Result<Receipt, Error> {
        let (Pixels::Memory(picture, _), false) = (pixels, self.backend.has_gpu()) else {
            let is_accepted = self.has_room(&shot);
            if is_accepted {
                self.shared.code(&shot, pixels, &self.output)?;
            }
            return Ok(Receipt { is_accepted, is_new: shot.is_new });
        };
        // Compositors and games often draw the same picture again.
        shot.is_new = shot.is_new && !self.pool.holds(&picture);
        let copy = match shot.is_new {
            _ if !(shot.is_new || shot.is_due) || !self.has_room(&shot) => None,
            true => self.pool.copy(&picture, shot.is_last),
            false => self.pool.newest(),
        };
        let receipt = Receipt { is_accepted: copy.is_some(), is_new: shot.is_new };
        if let Some(picture) = copy {
            self.shared.encoder_backlog.add(0);
            // An encoder's thread that has failed ends the recording with its own error.
            self.jobs.send(Job { shot, picture }).ok();
        }
        Ok(receipt)
    }

    fn recover(&mut self, error: Error) -> Result<(), Error> {
        lock(&self.shared.coder).restart();
        self.backend.recover(error)?;
        self.backend.follow();
        Ok(())
    }

    fn count_dropped(&mut self, frames: u64) {
        self.shared.dropped.fetch_add(frames, Ordering::Relaxed);
    }
}
