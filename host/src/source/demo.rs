//! The built-in moving scene.

use std::time::Instant;

use ondine_codec::{Colour, Format, Sampling};
use ondine_media::Ratio;
use ondine_scene::Scene;

use super::{Frame, Pixels, Source, SourceState, Wishes};
use crate::Error;

const FORMAT: Format = Format {
    width: 1280,
    height: 720,
    depth: 8,
    sampling: Sampling::Yuv420,
    colour: Colour::BT709,
};

/// The built-in scene in 720p, drawn in real time at the rate and in the sampling that are wished for.
pub struct Demo {
    /// The scene, and the sampling that it was painted in.
    scene: Option<(Scene, Sampling)>,
    /// It starts at the first wait after frame 0 was given, and again when the rate changes.
    clock: Option<Clock>,
    /// The number of the frame that was given last.
    given: Option<u64>,
    /// Whether the frame after that is due.
    is_next_due: bool,
}

/// The scene showed frame `first` at `start`, and has moved at `rate` since.
#[derive(Clone, Copy)]
struct Clock {
    start: Instant,
    first: u64,
    rate: Ratio,
}

impl Demo {
    /// The scene at its first frame.
    pub fn new() -> Self {
        Self { scene: None, clock: None, given: None, is_next_due: false }
    }
}

impl Source for Demo {
    fn wait(&mut self, deadline: Instant, wishes: &Wishes<'_>) -> Result<SourceState, Error> {
        let sampling = match wishes.sampling {
            Some(Sampling::Yuv444 | Sampling::Rgb) => Sampling::Yuv444,
            Some(Sampling::Yuv422) => Sampling::Yuv422,
            _ => FORMAT.sampling,
        };
        if self.scene.as_ref().is_none_or(|&(_, painted)| painted != sampling) {
            self.scene = Some((Scene::new(Format { sampling, ..FORMAT })?, sampling));
        }
        let Some(given) = self.given else { return Ok(SourceState::NewPicture) };
        let running = self.clock.filter(|clock| clock.rate == wishes.rate);
        let clock =
            running.unwrap_or(Clock { start: Instant::now(), first: given, rate: wishes.rate });
        self.clock = Some(clock);
        let due = clock.start + clock.rate.time_of(given + 1 - clock.first);
        std::thread::sleep(due.min(deadline).saturating_duration_since(Instant::now()));
        self.is_next_due = due <= Instant::now();
        Ok(if self.is_next_due { SourceState::NewPicture } else { SourceState::Unchanged })
    }

    fn frame(&mut self) -> Result<Frame<'_>, Error> {
        let number = match (self.given, self.clock) {
            (Some(given), Some(clock)) if std::mem::take(&mut self.is_next_due) => {
                (clock.first + clock.rate.frame_at(clock.start.elapsed())).max(given + 1)
            }
            (given, _) => given.unwrap_or(0),
        };
        self.given = Some(number);
        let (scene, _) = self.scene.as_mut().expect("waiting has painted the scene");
        Ok(Frame { pixels: Pixels::Memory(scene.frame(number), None), number })
    }
}
