//! The writer's thread, which puts the sound between the frames and is the only one to wait for the output.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use ondine_media::{Captured, CapturedFrame, Orientation, Sound};

use super::aligner::LOOK_AHEAD;
use super::pipeline::Shared;
use super::schedule::{Clock, SystemClock};
use super::sound::SoundTrack;
use super::{Progress, Sink, Warning};
use crate::Error;

/// The most samples in one piece of sound, however long the output has stalled.
const MOST_SAMPLES: i64 = Sound::RATE as i64;

/// A frame that waits to be written.
pub struct Coded {
    pub slot: u64,
    pub packet: Arc<[u8]>,
    pub orientation: Orientation,
    pub is_marked: bool,
}

pub struct Writer<'a> {
    pub shared: &'a Shared,
    pub origin: Instant,
    pub tracks: &'a [SoundTrack],
    pub sink: Sink<'a>,
    pub on_progress: &'a (dyn Fn(&Progress) + Sync),
    pub warn: fn(Warning),
}

impl Writer<'_> {
    /// Writes until the frames end, and then the sound of the last one.
    pub fn run(mut self, frames: impl IntoIterator<Item = Coded>) -> Result<Progress, Error> {
        let Shared { grid, dropped, output_backlog, output_has_stalled, .. } = self.shared;
        let (mut progress, mut turned) = (Progress::default(), None);
        let (mut samples, mut end) = (0, 0);
        for Coded { slot, packet, orientation, is_marked } in frames {
            if turned.replace(orientation).is_some_and(|last| last != orientation) {
                (self.warn)(Warning::Turned);
            }
            let (time, bytes) = (grid.time(slot), packet.len());
            self.write_sound(&mut samples, slot)?;
            (self.sink)(Captured::Frame(CapturedFrame { packet, time, orientation }))?;
            output_backlog.finish(bytes);
            end = slot + 1;
            if is_marked {
                self.write_sound(&mut samples, end)?;
                (self.sink)(Captured::Mark)?;
            }
            progress = Progress {
                length: grid.time(end),
                frames: progress.frames + 1,
                coded_bytes: progress.coded_bytes + bytes as u64,
                dropped: dropped.load(Ordering::Relaxed),
                output_has_stalled: output_has_stalled.load(Ordering::Relaxed),
            };
            (self.on_progress)(&progress);
        }
        self.write_sound(&mut samples, end)?;
        Ok(Progress { dropped: dropped.load(Ordering::Relaxed), ..progress })
    }

    /// Writes the sound from the sample `written` up to the start of `slot`, once it has surely arrived.
    fn write_sound(&mut self, written: &mut i64, slot: u64) -> Result<(), Error> {
        let grid = self.shared.grid;
        while !self.tracks.is_empty() && *written < grid.sample(slot) {
            SystemClock.sleep_until(self.origin + grid.time(slot) + LOOK_AHEAD);
            *written = grid.sample(slot).min(*written + MOST_SAMPLES);
            let tracks = self.tracks.iter().map(|track| track.take_until(*written, self.origin));
            (self.sink)(Captured::Sound(tracks.collect()))?;
        }
        Ok(())
    }
}
