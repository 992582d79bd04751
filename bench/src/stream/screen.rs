//! The pictures of a run, and when they stand still.

use std::{sync::Arc, time::Duration};

use ondine_codec::{Error, Format, Picture, PictureRef};
use ondine_scene::Scene;
use ondine_transport::sim::Motion;

pub(super) const FRAME_RATE: u32 = 60;
pub(super) const FRAME_INTERVAL: Duration = Duration::from_nanos(1_000_000_000 / FRAME_RATE as u64);

/// The pictures to stream, at 60 a second.
#[derive(Clone)]
pub enum Source {
    /// The built-in scene.
    Scene(Format),
    /// One or more pictures of one format, played forwards and backwards so that there is no cut.
    Clip(Arc<[Picture]>),
}

enum Pictures {
    Scene(Box<Scene>),
    Clip(Arc<[Picture]>),
}

/// One of the times for which the screen stands still.
pub(super) struct Pause {
    /// Counts from 0.
    pub index: usize,
    /// When its picture was first captured.
    pub start: Duration,
}

/// A source that moves and stops by turns.
pub(super) struct Screen {
    pictures: Pictures,
    /// How many new pictures each turn has. The last of them stays for the rest of the turn.
    moving_frames: u64,
    turn_frames: u64,
}

impl Screen {
    pub fn new(source: Source, motion: Option<Motion>) -> Result<Self, Error> {
        let pictures = match source {
            Source::Scene(format) => Pictures::Scene(Box::new(Scene::new(format)?)),
            Source::Clip(clip) => Pictures::Clip(clip),
        };
        let frames = |time: Duration| time.div_duration_f64(FRAME_INTERVAL).round() as u64;
        let moving_frames = motion.map_or(u64::MAX, |motion| frames(motion.moving).max(1));
        let still_frames = motion.map_or(0, |motion| frames(motion.still));
        Ok(Self {
            pictures,
            moving_frames,
            turn_frames: moving_frames.saturating_add(still_frames),
        })
    }

    /// Which of the source's pictures the frame with this number shows.
    pub fn position(&self, number: u64) -> u64 {
        let (turn, phase) = (number / self.turn_frames, number % self.turn_frames);
        turn * self.moving_frames + phase.min(self.moving_frames - 1)
    }

    /// The pause whose picture this frame shows, if any. The frame that brings the picture counts too,
    /// since no other follows if it is exact already.
    pub fn pause(&self, number: u64) -> Option<Pause> {
        let (turn, phase) = (number / self.turn_frames, number % self.turn_frames);
        let repeats = phase
            .checked_sub(self.moving_frames - 1)
            .filter(|_| self.turn_frames > self.moving_frames)?;
        let start = FRAME_INTERVAL.mul_f64((number - repeats) as f64);
        Some(Pause { index: turn as usize, start })
    }

    pub fn picture(&mut self, number: u64) -> PictureRef<'_> {
        let position = self.position(number);
        match &mut self.pictures {
            Pictures::Scene(scene) => scene.frame(position),
            Pictures::Clip(clip) => {
                let period = (2 * clip.len() - 2).max(1);
                let phase = position as usize % period;
                clip[phase.min(period - phase)].view()
            }
        }
    }
}
