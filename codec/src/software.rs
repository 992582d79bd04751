//! The order of work in an encoder that runs on the CPU. The GPU's passes follow the same order.

use crate::geometry::Geometry;
use crate::job::{EncodeBackend, Goal, Job, Output};
use crate::rate::{Mode, Placement, RUNGS, Request, Survey, allocate};
use crate::still::{SlotStatus, resolve};
use crate::syntax::framing::Written;
use crate::{Error, PictureRef};

/// The work on samples and coefficients. Slices are indexed by slot, and every call for one frame
/// gets the same picture.
pub trait Kernels: Send {
    /// Starts a frame.
    fn load(&mut self, picture: &PictureRef<'_>);
    /// Marks the blocks whose samples differ from the last frame's. Called for all frames or none.
    fn compare_blocks(&mut self, picture: &PictureRef<'_>, changed: &mut [bool]);
    /// Fills in the size of each [`Mode::Block`] and [`Mode::Offer`].
    fn count_blocks(&mut self, picture: &PictureRef<'_>, modes: &mut [Mode]);
    /// Transforms the picture, and marks the tiles whose coefficients differ from the last frame's.
    fn forward(&mut self, picture: &PictureRef<'_>, changed: Option<&mut [bool]>);
    /// Adds each [`Mode::Tile`] to the survey.
    fn survey(&mut self, modes: &[Mode], survey: &mut Survey);
    /// Fills in the size of each [`Mode::Tile`] at each step of `ladder`.
    fn count(&mut self, ladder: &[u8], modes: &mut [Mode]);
    /// Writes the payloads, and no other byte of `frame`.
    fn pack(&mut self, picture: &PictureRef<'_>, placements: &[Placement], frame: &mut [u8]);
}

pub struct SoftwareEncoder<K> {
    kernels: K,
    geometry: Geometry,
    modes: Vec<Mode>,
    changed: Vec<bool>,
    statuses: Vec<SlotStatus>,
    placements: Vec<Placement>,
    frame: Vec<u8>,
}

impl<K: Kernels> SoftwareEncoder<K> {
    pub fn new(kernels: K, geometry: &Geometry, capacity: usize) -> Self {
        Self {
            kernels,
            geometry: geometry.clone(),
            modes: vec![Mode::Empty; geometry.slots],
            changed: vec![true; geometry.slots],
            statuses: vec![SlotStatus::CHANGED; geometry.slots],
            placements: Vec::with_capacity(geometry.slots),
            frame: vec![0; capacity],
        }
    }

    /// Decides every slot's mode under a budget. Returns the ladder, and whether the budget had
    /// more bytes than the tiles needed.
    fn plan(
        &mut self,
        picture: &PictureRef<'_>,
        job: &Job<'_>,
        budget: u32,
    ) -> ([u8; RUNGS], bool) {
        let Self { kernels, geometry, modes, changed, statuses, .. } = self;
        let mut survey = Survey::default();
        let Some(orders) = &job.orders else {
            kernels.forward(picture, None);
            modes[..geometry.tiles].fill(Mode::Tile([0; RUNGS]));
            kernels.survey(modes, &mut survey);
            return (Survey::ladder(&survey.sizes(), budget), false);
        };
        kernels.compare_blocks(picture, changed);
        resolve::blocks(geometry, orders, changed, modes, statuses);
        kernels.count_blocks(picture, modes);
        resolve::updates(geometry, orders, modes);
        kernels.forward(picture, Some(changed));
        resolve::tiles(geometry, orders, changed, modes, statuses);
        kernels.survey(modes, &mut survey);
        let sizes = survey.sizes();
        let (left, spare) = resolve::offers(orders, budget, &sizes, modes);
        (Survey::ladder(&sizes, left), spare)
    }
}

impl<K: Kernels> EncodeBackend for SoftwareEncoder<K> {
    fn encode(&mut self, picture: &PictureRef<'_>, job: &Job<'_>) -> Result<Output<'_>, Error> {
        self.kernels.load(picture);
        let (ladder, budget, spare) = match job.goal {
            Goal::Lossless => {
                self.modes[self.geometry.blocks()].fill(Mode::Block(0));
                self.kernels.count_blocks(picture, &mut self.modes);
                ([0; RUNGS], None, false)
            }
            Goal::Step(step) => {
                self.kernels.forward(picture, None);
                self.modes[..self.geometry.tiles].fill(Mode::Tile([0; RUNGS]));
                self.kernels.count(&[step], &mut self.modes);
                ([step; RUNGS], None, false)
            }
            Goal::Budget(budget) => {
                let (ladder, spare) = self.plan(picture, job, budget);
                self.kernels.count(&ladder, &mut self.modes);
                (ladder, Some(budget), spare)
            }
        };
        let Self { kernels, geometry, modes, placements, frame, statuses, .. } = self;
        let request = Request { slots: job.slots.clone(), start: job.start, ladder, budget };
        let written = allocate(geometry, &request, modes, placements, frame);
        kernels.pack(picture, placements, frame);
        Ok(Output { frame, written: Written { spare, ..written }, statuses })
    }
}
