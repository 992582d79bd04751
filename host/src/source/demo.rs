//! The built-in moving scene.

use std::time::Instant;

use ondine_codec::{Colour, Format, Sampling};
use ondine_media::Ratio;
use ondine_scene::Scene;

use super::{Frame, Progress, Source};
use crate::Error;

/// The built-in scene in 720p, drawn in real time.
pub struct Demo {
    scene: Scene,
    rate: Ratio,
    /// When frame 0 had been dealt with.
    start: Option<Instant>,
    given: Option<u64>,
}

impl Demo {
    /// The scene at its first frame.
    pub fn new(sampling: Option<Sampling>, rate: Ratio) -> Result<Self, Error> {
        let sampling = sampling.unwrap_or(Sampling::Yuv420);
        let format = Format { width: 1280, height: 720, depth: 8, sampling, colour: Colour::BT709 };
        Ok(Self { scene: Scene::new(format)?, rate, start: None, given: None })
    }
}

impl Source for Demo {
    fn wait(&mut self, deadline: Instant) -> Result<Progress, Error> {
        let Some(given) = self.given else { return Ok(Progress::Fresh) };
        let due = *self.start.get_or_insert_with(Instant::now) + self.rate.time_of(given + 1);
        std::thread::sleep(due.min(deadline).saturating_duration_since(Instant::now()));
        Ok(if due <= Instant::now() { Progress::Fresh } else { Progress::Pending })
    }

    fn frame(&mut self) -> Result<Frame<'_>, Error> {
        let number = self.start.map_or(0, |start| self.rate.frame_at(start.elapsed()));
        let number = self.given.map_or(number, |given| number.max(given + 1));
        self.given = Some(number);
        Ok(Frame { picture: self.scene.frame(number), number })
    }
}
