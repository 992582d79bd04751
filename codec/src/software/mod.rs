//! The order of work in an encoder that runs on the CPU. The GPU's passes follow the same order.

pub mod predicted;
pub mod resolve;
pub mod scaler;

use crate::geometry::Geometry;
use crate::job::{CodedMotion, EncodeBackend, Goal, Job, Output};
use crate::rate::{Mode, Placement, RUNGS, Request, Survey, allocate};
use crate::syntax::record::Coding;
use crate::{Error, PictureRef};

/// The work on samples and coefficients. Slices are indexed by slot, and every call for one frame
/// gets the same picture.
pub trait Kernels: Send {
    /// Starts a frame.
    fn load(&mut self, picture: &PictureRef<'_>);
    /// Fills in the size of each [`Mode::Block`].
    fn count_blocks(&mut self, picture: &PictureRef<'_>, modes: &mut [Mode]);
    /// Transforms the picture.
    fn forward(&mut self, picture: &PictureRef<'_>);
    /// Adds every tile to the survey.
    fn survey(&mut self, survey: &mut Survey);
    /// Fills in the size of each [`Mode::Tile`] at each step of `ladder`.
    fn count(&mut self, ladder: &[u8], modes: &mut [Mode]);
    /// Writes the payloads, and no other byte of `frame`.
    fn pack(&mut self, picture: &PictureRef<'_>, placements: &[Placement], frame: &mut [u8]);
}

/// An encoder of independent frames.
pub struct SoftwareEncoder<K> {
    kernels: K,
    geometry: Geometry,
    modes: Vec<Mode>,
    placements: Vec<Placement>,
    frame: Vec<u8>,
}

impl<K: Kernels> SoftwareEncoder<K> {
    pub fn new(kernels: K, geometry: &Geometry, capacity: usize) -> Self {
        Self {
            kernels,
            geometry: geometry.clone(),
            modes: vec![Mode::Empty; geometry.slots],
            placements: Vec::with_capacity(geometry.slots),
            frame: vec![0; capacity],
        }
    }
}

impl<K: Kernels> EncodeBackend for SoftwareEncoder<K> {
    fn encode(&mut self, picture: &PictureRef<'_>, job: &Job<'_>) -> Result<Output<'_>, Error> {
        let Self { kernels, geometry, modes, placements, frame } = self;
        kernels.load(picture);
        let (ladder, budget) = match job.goal {
            Goal::Lossless => {
                modes[geometry.blocks()].fill(Mode::Block(Coding::Alone, 0));
                kernels.count_blocks(picture, modes);
                ([0; RUNGS], None)
            }
            Goal::Step(step) => {
                kernels.forward(picture);
                count(kernels, &[step], &mut modes[..geometry.tiles]);
                ([step; RUNGS], None)
            }
            Goal::Budget(budget) => {
                kernels.forward(picture);
                let ladder = Survey::ladder(&survey(kernels).sizes(), budget);
                count(kernels, &ladder, &mut modes[..geometry.tiles]);
                (ladder, Some(budget))
            }
        };
        let request = Request { slots: job.slots.clone(), start: job.start, ladder, budget };
        let written = allocate(geometry, &request, modes, placements, frame);
        kernels.pack(picture, placements, frame);
        Ok(Output { frame, written, motion: CodedMotion::NONE, statuses: &[] })
    }
}

fn survey(kernels: &mut impl Kernels) -> Survey {
    let mut survey = Survey::default();
    kernels.survey(&mut survey);
    survey
}

fn count(kernels: &mut impl Kernels, ladder: &[u8], tiles: &mut [Mode]) {
    tiles.fill(Mode::Tile([0; RUNGS]));
    kernels.count(ladder, tiles);
}
