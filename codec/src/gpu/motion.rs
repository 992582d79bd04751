//! The encoder's passes that find a frame's motion and code it.

use std::sync::Arc;

use ondine_shaders::layout::{MotionPass, Plane, PyramidPass, SearchPass};
use ondine_shaders::*;
use ondine_vulkan::{Buffer, Commands, Memory, Pipeline, Recorder};

use super::layout::{PyramidLayout, SampleLayout, field_bytes, pair};
use super::{Gpu, one_each};
use crate::Error;
use crate::geometry::{Geometry, MAX_MOTION_BYTES, MOTION_BLOCK, TILE, TILE_AREA};
use crate::job::{CodedMotion, Prediction};
use crate::motion::Verdict;
use crate::motion::search::{COARSE_SIDE, LEVELS, Settings};

/// The bytes that a pass of the search writes for each square.
const ESTIMATE_BYTES: usize = 16;
/// The lanes that share a block in the passes at full size.
const LANES_FOR_A_BLOCK: usize = 4;

/// One pass of the search.
struct Pass {
    label: &'static str,
    pipeline: Arc<Pipeline>,
    level: usize,
    workgroups: [u32; 3],
}

/// The pictures that a search compares. Each has its luma, and the two sources their smaller copies.
pub struct Pictures<'a> {
    pub source: &'a Buffer,
    pub reference_source: &'a Buffer,
    pub reference: &'a Buffer,
}

pub struct MotionPasses {
    pyramid: Arc<Pipeline>,
    search: Vec<Pass>,
    quantise: Arc<Pipeline>,
    pack: Arc<Pipeline>,
    samples: SampleLayout,
    pub layout: PyramidLayout,
    /// The motion blocks across and down.
    grid: (usize, usize),
    /// Each pass of the search reads one of these and writes the other.
    estimates: [Buffer; 2],
    /// The frame's verdict, and what the last search came to.
    pub field: Buffer,
    differences: Buffer,
    /// The host reads these two, which are written in whole words and are mostly left unused.
    sizes: Buffer,
    payloads: Buffer,
}

impl MotionPasses {
    pub fn new(gpu: &Gpu, geometry: &Geometry, commands: &mut Commands) -> Result<Self, Error> {
        let (format, samples) = (geometry.parameters.format, SampleLayout::new(geometry));
        let grid_of = |side| {
            ((format.width as usize).div_ceil(side), (format.height as usize).div_ceil(side))
        };
        let (grid, deep) = (grid_of(MOTION_BLOCK), u32::from(format.depth > 8));
        let for_lanes = |lanes: usize| one_each(lanes.div_ceil(gpu.lanes() as usize));
        let pass = |label, shader, constants: &[u32], level: usize| {
            let (across, down) = grid_of(COARSE_SIDE << level);
            let workgroups = match level {
                0 => for_lanes(LANES_FOR_A_BLOCK * grid.0 * grid.1),
                _ if level == LEVELS as usize => [across as u32, down as u32, 1],
                _ => for_lanes(across * down),
            };
            let pipeline = gpu.pipeline(shader, constants)?;
            Ok::<_, Error>(Pass { label, pipeline, level, workgroups })
        };
        let search = vec![
            pass("search level 4", &SEARCH_COARSEST, &[], 4)?,
            pass("search level 3", &SEARCH_COARSE, &[], 3)?,
            pass("search level 2", &SEARCH_COARSE, &[], 2)?,
            pass("search level 1", &SEARCH_COARSE, &[], 1)?,
            pass("search whole", &SEARCH_WHOLE, &[], 0)?,
            pass("search spread", &SEARCH_SPREAD, &[], 0)?,
            pass("search refine", &SEARCH_REFINE, &[], 0)?,
            pass("search choose", &SEARCH_CHOOSE, &[deep], 0)?,
        ];
        let estimates = || gpu.buffer(ESTIMATE_BYTES * grid.0 * grid.1, Memory::Device);
        Ok(Self {
            pyramid: gpu.pipeline(&PYRAMID, &[deep, geometry.planes_per_block() as u32])?,
            search,
            quantise: gpu.pipeline(&QUANTISE_MOTION, &[])?,
            pack: gpu.pipeline(&PACK_MOTION, &[])?,
            samples,
            layout: PyramidLayout::new(&format, &samples),
            grid,
            estimates: [estimates()?, estimates()?],
            field: gpu.zeros(field_bytes(&format), commands)?,
            differences: gpu.buffer(4 * TILE_AREA * geometry.motion_tiles, Memory::Device)?,
            sizes: gpu.buffer(4 * geometry.motion_tiles, Memory::Download)?,
            payloads: gpu.buffer(MAX_MOTION_BYTES * geometry.motion_tiles, Memory::Download)?,
        })
    }

    /// Makes a picture's luma, and its smaller copies if they are wanted. Returns the planes that this
    /// adds to the picture, and records nothing if there are none.
    ///
    /// # Safety
    ///
    /// `picture` has room for those planes, and it and `self` outlive the work.
    pub unsafe fn pyramid(
        &self,
        recorder: &mut Recorder<'_>,
        picture: &Buffer,
        makes_copies: bool,
    ) -> &[Plane] {
        let added = self.layout.added_planes(makes_copies);
        let constants = PyramidPass {
            samples: picture.address(),
            planes: self.samples.planes,
            format: self.samples.format,
            levels: self.layout.levels,
            makes_copies: makes_copies.into(),
        };
        let workgroups = [self.grid.0.div_ceil(16) as u32, self.grid.1.div_ceil(4) as u32, 1];
        let label = if makes_copies { "pyramid" } else { "luma" };
        if !added.is_empty() {
            // SAFETY: the constants come from the layouts that sized the buffer.
            unsafe { recorder.dispatch(label, &self.pyramid, &constants, workgroups) };
        }
        added
    }

    /// Finds the motion, codes it, and gives the verdict on it.
    ///
    /// # Safety
    ///
    /// The pictures have been extended, `totals` is the address of the frame's, and all of those and
    /// `self` outlive the work.
    pub unsafe fn record(
        &self,
        recorder: &mut Recorder<'_>,
        pictures: &Pictures<'_>,
        prediction: &Prediction<'_>,
        totals: u64,
    ) {
        let Settings { step, refresh_above, age, last_age, is_moving } = prediction.search;
        let [mut earlier, mut found] = self.estimates.each_ref().map(Buffer::address);
        for pass in &self.search[if is_moving { 0 } else { self.search.len() - 1 }..] {
            (earlier, found) = (found, earlier);
            let constants = SearchPass {
                source: pictures.source.address(),
                reference_source: pictures.reference_source.address(),
                reference: pictures.reference.address(),
                last: self.field.address(),
                earlier,
                found,
                totals,
                luma: self.layout.levels[pass.level],
                level: pass.level as u32,
                planes: self.samples.planes,
                format: self.samples.format,
                step,
                refresh_above,
                ages: pair((age as usize, last_age as usize)),
                is_moving: is_moving.into(),
            };
            // SAFETY: the shaders move every read into the pictures' rows, whatever the vector.
            unsafe { recorder.dispatch(pass.label, &pass.pipeline, &constants, pass.workgroups) };
        }
        let constants = MotionPass {
            choices: found,
            field: self.field.address(),
            differences: self.differences.address(),
            sizes: self.sizes.address(),
            payloads: self.payloads.address(),
            totals,
            field_size: pair(self.grid),
            step,
            room: prediction.motion_room,
            unused: 0,
        };
        // SAFETY: each buffer has room for every motion tile, at its largest.
        unsafe {
            recorder.dispatch("quantise motion", &self.quantise, &constants, self.each_tile());
            recorder.dispatch("pack motion", &self.pack, &constants, self.each_tile());
        }
    }

    /// What the work wrote, once it has ended with the verdict of this number. Only a faulty device
    /// gives none.
    pub fn collect(&self, verdict: u32) -> Option<CodedMotion<'_>> {
        let verdicts = [Verdict::Alone, Verdict::Searched, Verdict::Still];
        let verdict = verdicts.into_iter().find(|&it| it as u32 == verdict)?;
        let tiles = self.each_tile().iter().product::<u32>() as usize;
        let sizes: &[u32] = &bytemuck::cast_slice(self.sizes.bytes())[..tiles];
        let is_sound = sizes.iter().all(|&bytes| bytes as usize <= MAX_MOTION_BYTES);
        is_sound.then_some(CodedMotion { verdict, sizes, payloads: self.payloads.bytes() })
    }

    pub fn memory_bytes(&self) -> usize {
        let others = [&self.field, &self.differences, &self.sizes, &self.payloads];
        self.estimates.iter().chain(others).map(Buffer::size).sum()
    }

    fn each_tile(&self) -> [u32; 3] {
        [self.grid.0.div_ceil(TILE) as u32, self.grid.1.div_ceil(TILE) as u32, 1]
    }
}
