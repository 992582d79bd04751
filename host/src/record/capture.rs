//! The capture thread's loop: look at the screen once in each slot, and pass on what has changed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ondine_codec::vulkan::Device;
use ondine_codec::{Format, Layout, Picture};
use ondine_stream::DisplayTransform;

use super::Options;
use super::feed::Feed;
use super::schedule::{Clock, Schedule};
use crate::screen::STARTING_POLL_INTERVAL;
use crate::source::{Pixels, SourceState, Wishes};
use crate::{Error, POLL_INTERVAL};

/// What is known of a picture that is offered for a slot.
#[derive(Clone, Copy, Debug)]
pub struct Shot {
    pub slot: u64,
    pub transform: DisplayTransform,
    /// Whether it may differ from the last picture that was accepted.
    pub is_new: bool,
    /// Whether the slot should have a frame even if it does not.
    pub is_due: bool,
    /// Whether the user has marked this moment.
    pub is_marked: bool,
    /// The last frame gives the recording its length, so it is never refused.
    pub is_last: bool,
}

/// What became of a [`Shot`].
#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    pub is_accepted: bool,
    /// False if it has turned out to be the same picture as before.
    pub is_new: bool,
}

/// Whatever takes the pictures. It must never wait for a disk.
pub trait Consumer {
    /// The GPU to import pictures on.
    fn import_device(&self) -> Option<&Arc<Device>>;
    /// Gets ready for pictures like this one, and returns the format that they will be coded in.
    fn prepare(&mut self, pixels: Pixels<'_>, transform: DisplayTransform)
    -> Result<Format, Error>;
    /// Whether it wants the same picture again.
    fn is_refining(&self) -> bool;
    fn offer(&mut self, shot: Shot, pixels: Pixels<'_>) -> Result<Receipt, Error>;
    /// Is given the codec's errors, and gives back those that the recording cannot go on after.
    fn recover(&mut self, error: Error) -> Result<(), Error>;
    /// Counts frames that the file will lack.
    fn count_dropped(&mut self, frames: u64);
}

pub struct Capture<'a, C> {
    options: &'a Options,
    clock: &'a dyn Clock,
    feed: Feed<'a>,
    pub consumer: C,
    is_over: &'a dyn Fn() -> bool,
    /// What the screen's last picture was like, and when it was seen.
    seen: Option<((Format, Layout), DisplayTransform)>,
    seen_slot: u64,
    /// The black picture, while it stands in for the screen.
    blank: Option<Picture>,
    /// How many looks in a row, up to the last, have found a change.
    changes: u32,
    /// Whether the last look came so late to a changing screen that it may have got the next slot's picture.
    was_late: bool,
    /// Whether the screen's last change has yet to be accepted.
    owes_picture: bool,
    owes_mark: bool,
}

impl<'a, C: Consumer> Capture<'a, C> {
    pub fn new(
        options: &'a Options,
        clock: &'a dyn Clock,
        feed: Feed<'a>,
        consumer: C,
        is_over: &'a dyn Fn() -> bool,
    ) -> Self {
        Self {
            options,
            clock,
            feed,
            consumer,
            is_over,
            seen: None,
            seen_slot: 0,
            blank: None,
            changes: 0,
            was_late: false,
            owes_picture: false,
            owes_mark: false,
        }
    }

    /// Waits for the screen's first picture, and gets the consumer ready. Returns the format that is coded.
    pub fn prepare(&mut self) -> Result<Format, Error> {
        while !(self.is_over)() {
            match self.try_prepare() {
                Ok(Some(format)) => return Ok(format),
                Ok(None) => self.clock.sleep_until(self.clock.now() + STARTING_POLL_INTERVAL),
                Err(error) => self.recover(error)?,
            }
        }
        Err(ondine_media::Error::Stopped.into())
    }

    fn try_prepare(&mut self) -> Result<Option<Format>, Error> {
        let state = self.wait(POLL_INTERVAL)?;
        let Some(source) = self.feed.source().filter(|_| state != SourceState::NoPicture) else {
            return Ok(None);
        };
        let (transform, pixels) = (source.transform(), source.frame()?.pixels);
        self.seen = Some((pixels.kind(), transform));
        self.consumer.prepare(pixels, transform).map(Some)
    }

    /// Records until the schedule's end, or until it is told to stop. `mark` is cleared as it is noticed.
    pub fn run(&mut self, mut schedule: Schedule<'_>, mark: &AtomicBool) -> Result<(), Error> {
        while schedule.wait_for_slot() {
            self.owes_mark |= mark.swap(false, Ordering::Relaxed);
            if (self.is_over)() {
                schedule.end_now();
            }
            if let Err(error) = self.look(&mut schedule) {
                self.recover(error)?;
            }
        }
        Ok(())
    }

    /// Looks at the screen for the next slot, and offers a picture if the slot should have a frame.
    fn look(&mut self, schedule: &mut Schedule<'_>) -> Result<(), Error> {
        let mut state = self.wait(Duration::ZERO)?;
        let was_ready = state == SourceState::NewPicture;
        if state == SourceState::Unchanged && self.changes > 0 {
            state = self.wait(schedule.patience())?;
        }
        let has_changed = state == SourceState::NewPicture;
        self.changes = if has_changed { self.changes.saturating_add(1) } else { 0 };
        if std::mem::take(&mut self.was_late) && !has_changed {
            // This slot's picture went into the last slot, whose own was never seen.
            self.consumer.count_dropped(1);
        }
        let mut slot = schedule.current();
        let is_wanted = self.owes_mark || self.consumer.is_refining();
        let has_work = has_changed || self.owes_picture || is_wanted || schedule.is_due(slot);
        let source = self.feed.source().filter(|_| state != SourceState::NoPicture);
        let (pixels, transform, is_other) = match (source, self.seen) {
            (Some(source), _) if has_work => {
                let (transform, pixels) = (source.transform(), source.frame()?.pixels);
                // A display server that is busy copies its screen late.
                slot = schedule.current();
                (self.seen, self.seen_slot) = (Some((pixels.kind(), transform)), slot);
                (pixels, transform, self.blank.take().is_some())
            }
            (None, Some(((format, layout), transform)))
                if (has_work || self.blank.is_none())
                    && schedule.may_blank(self.seen_slot, slot) =>
            {
                let is_other = self.blank.is_none();
                let blank = self.blank.take().map_or_else(|| Picture::new(format, layout), Ok)?;
                (Pixels::Memory(self.blank.insert(blank).view(), None), transform, is_other)
            }
            (source, _) => {
                self.seen_slot = if source.is_some() { slot } else { self.seen_slot };
                schedule.pass(slot, false);
                return Ok(());
            }
        };

        // A look that is less than a slot late loses a picture only if the screen changes in every slot, and
        // the picture was there before the look. A picture that came later stays until the next look is due.
        let is_late = self.changes > 2 && was_ready && schedule.is_late(slot);
        let receipt = self.consumer.offer(
            Shot {
                slot,
                transform,
                is_new: has_changed || is_other || self.owes_picture || slot == 0,
                is_due: is_wanted || schedule.is_due(slot),
                is_marked: self.owes_mark,
                is_last: schedule.is_last(slot),
            },
            pixels,
        )?;
        let missed = schedule.pass(slot, receipt.is_accepted);
        if has_changed {
            // Nobody saw the slots that were missed, so they count as if the screen had changed in each.
            let missed = if receipt.is_new { missed } else { 0 };
            self.consumer.count_dropped(missed + u64::from(self.owes_picture));
            self.was_late = is_late && receipt.is_new;
        }
        self.owes_picture = receipt.is_new && !receipt.is_accepted;
        self.owes_mark &= !receipt.is_accepted;
        Ok(())
    }

    fn wait(&mut self, patience: Duration) -> Result<SourceState, Error> {
        let wishes = Wishes {
            device: self.consumer.import_device(),
            rate: self.options.frame_rate,
            sampling: self.options.sampling,
            local_pointer: !self.options.shows_pointer,
        };
        self.feed.wait(self.clock.now(), patience, &wishes)
    }

    /// Gets ready to try the same slot again.
    fn recover(&mut self, error: Error) -> Result<(), Error> {
        if error.codec_cause().is_none() {
            return self.feed.lose(error, self.clock.now());
        }
        self.owes_picture = true;
        self.consumer.recover(error)
    }
}
