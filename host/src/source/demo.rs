//! The built-in moving scene.

use std::time::Instant;

use ondine_codec::{Colour, Format, Sampling};
use ondine_media::Ratio;
use ondine_scene::Scene;

use super::{Frame, Source, SourceState};
use crate::Error;

/// The built-in scene in 720p, drawn in real time.
pub struct Demo {
    scene: Scene,
    rate: Ratio,
    /// When the scene began to move, which is at the first wait after frame 0 was given.
    start: Option<Instant>,
    /// The number of the frame that was given last.
    given: Option<u64>,
    /// Whether the frame after that is due.
    is_next_due: bool,
}

impl Demo {
    /// The scene at its first frame.
    pub fn new(sampling: Option<Sampling>, rate: Ratio) -> Result<Self, Error> {
        let sampling = sampling.unwrap_or(Sampling::Yuv420);
        let format = Format { width: 1280, height: 720, depth: 8, sampling, colour: Colour::BT709 };
        Ok(Self { scene: Scene::new(format)?, rate, start: None, given: None, is_next_due: false })
    }
}

impl Source for Demo {
    fn wait(&mut self, deadline: Instant) -> Result<SourceState, Error> {
        let Some(given) = self.given else { return Ok(SourceState::NewPicture) };
        let due = *self.start.get_or_insert_with(Instant::now) + self.rate.time_of(given + 1);
        std::thread::sleep(due.min(deadline).saturating_duration_since(Instant::now()));
        self.is_next_due = due <= Instant::now();
        Ok(if self.is_next_due { SourceState::NewPicture } else { SourceState::Unchanged })
    }

    fn frame(&mut self) -> Result<Frame<'_>, Error> {
        let number = match (self.given, self.start) {
            (Some(given), Some(start)) if std::mem::take(&mut self.is_next_due) => {
                self.rate.frame_at(start.elapsed()).max(given + 1)
            }
            (given, _) => given.unwrap_or(0),
        };
        self.given = Some(number);
        Ok(Frame { picture: self.scene.frame(number), number })
    }
}
