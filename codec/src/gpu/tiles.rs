//! The encoder's passes over tiles of coefficients.

use std::sync::Arc;

use ondine_shaders::SURVEY;
use ondine_shaders::layout::{Plan, SURVEY_TILES, TilePass, TileStats};
use ondine_vulkan::{Buffer, Commands, Memory, Pipeline, Recorder};

use super::layout::pair;
use super::tile_coder::TileCoder;
use super::transform::{Direction, Transform};
use super::{Gpu, one_each};
use crate::Error;
use crate::geometry::Geometry;
use crate::job::{Goal, Job};
use crate::quantiser::{DeadZone, Thresholds};
use crate::rate::{RESIDUAL_LAG, RESIDUAL_TILE_LAG, RUNGS};
use crate::software::resolve::AMPLE_STEP;

pub struct TilePasses {
    pub transform: Transform,
    stats: Buffer,
    step_table: Option<Buffer>,
    dead_zone: DeadZone,
    survey: Arc<Pipeline>,
    count: Arc<Pipeline>,
    pack: Arc<Pipeline>,
}

impl TilePasses {
    pub fn new(gpu: &Gpu, geometry: &Geometry, commands: &mut Commands) -> Result<Self, Error> {
        let (parameters, coder) = (&geometry.parameters, TileCoder::of(geometry.parameters.syntax));
        let directions: &[_] = match parameters.is_predicted() {
            true => &[Direction::Forward, Direction::Inverse],
            false => &[Direction::Forward],
        };
        Ok(Self {
            transform: Transform::new(gpu, geometry, directions, commands)?,
            stats: gpu.buffer(geometry.tiles * size_of::<TileStats>(), Memory::Device)?,
            step_table: gpu.table(&(coder.encoder_steps)(geometry), commands)?,
            dead_zone: geometry.bands[0].scale.dead_zone,
            survey: gpu.pipeline(&SURVEY, &[parameters.framing().size_model() as u32])?,
            count: gpu.pipeline(coder.count, &[])?,
            pack: gpu.pipeline(coder.pack, &[parameters.is_predicted().into()])?,
        })
    }

    /// The constants of all three passes, for a job whose records go to the address `frame`.
    pub fn constants(&self, job: &Job<'_>, plan: Plan, frame: u64) -> TilePass {
        let Thresholds { bias, quad, group, least_tile_magnitude } = self.dead_zone.thresholds();
        let lags = match self.dead_zone {
            DeadZone::Picture => (0, 0),
            DeadZone::Residual => (RESIDUAL_LAG.into(), RESIDUAL_TILE_LAG.into()),
        };
        let constants = TilePass {
            plan,
            tiles: self.transform.tiles.address(),
            coefficients: self.transform.coefficients.address(),
            stats: self.stats.address(),
            frame,
            step_table: self.step_table.as_ref().map_or(0, Buffer::address),
            thresholds: bias | quad << 8 | group << 16 | least_tile_magnitude << 24,
            lags: pair(lags),
            rebuilds: job.prediction.is_some_and(|it| it.is_kept).into(),
            ..TilePass::default()
        };
        match job.goal {
            Goal::Budget(budget) => TilePass {
                rungs: RUNGS as u32,
                budget,
                room: job.prediction.and_then(|it| it.orders).map_or(0, |orders| orders.room),
                ample_step: AMPLE_STEP.into(),
                ..constants
            },
            Goal::Step(step) => {
                TilePass { rungs: 1, fixed_step: step.into(), ample_step: step.into(), ..constants }
            }
            Goal::Lossless => constants,
        }
    }

    /// # Safety
    ///
    /// `constants` are [this one's](Self::constants), and it and all that they name outlive the work.
    pub unsafe fn survey(&self, recorder: &mut Recorder<'_>, constants: &TilePass) {
        let workgroups = [constants.plan.tiles.div_ceil(SURVEY_TILES as u32), 1, 1];
        // SAFETY: the buffers were sized from the same geometry as the constants.
        unsafe { recorder.dispatch("survey", &self.survey, constants, workgroups) };
    }

    /// # Safety
    ///
    /// As for [`Self::survey`].
    pub unsafe fn count(&self, recorder: &mut Recorder<'_>, constants: &TilePass) {
        let each_tile = one_each(constants.plan.tiles as usize);
        // SAFETY: as in `survey`.
        unsafe { recorder.dispatch("count", &self.count, constants, each_tile) };
    }

    /// # Safety
    ///
    /// As for [`Self::survey`], and the records have been placed within the frame.
    pub unsafe fn pack(&self, recorder: &mut Recorder<'_>, constants: &TilePass) {
        let each_tile = one_each(constants.plan.tiles as usize);
        // SAFETY: as in `survey`.
        unsafe { recorder.dispatch("pack", &self.pack, constants, each_tile) };
    }

    pub fn memory_bytes(&self) -> usize {
        let steps = self.step_table.as_ref().map_or(0, Buffer::size);
        self.transform.memory_bytes() + self.stats.size() + steps
    }
}
