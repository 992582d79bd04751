//! The encoder's kernels, each shared among the threads.

use super::Cpu;
use super::changes::{Changes, Rows};
use super::colour::Converter;
use super::pairs::Divider;
use super::pyramid::{Pyramid, Workspace};
use super::strips::{planes_mut, row_bytes, strips, take};
use super::threads::{Height, Threads, WorkerPool};
use super::tile::Coder;
use super::tile_coder::{Context, Ladder};
use crate::geometry::{Geometry, TILE};
use crate::job::{EncodeBackend, Goal, Job, Output, Setup};
use crate::rate::{Mode, Placement, RUNGS, Survey};
use crate::software::{Kernels, SoftwareEncoder};
use crate::{Error, Format, Layout, Picture, PictureRef, Sampling};

/// The slots that a thread takes at a time.
const BATCH: usize = 32;

pub struct CpuEncoder {
    threads: Threads,
    encoder: SoftwareEncoder<CpuKernels>,
}

impl CpuEncoder {
    pub fn new(cpu: &Cpu, setup: &Setup<'_>) -> Result<Self, Error> {
        let encoder =
            SoftwareEncoder::new(CpuKernels::new(cpu, setup)?, setup.geometry, setup.capacity);
        Ok(Self { threads: cpu.threads.clone(), encoder })
    }
}

impl EncodeBackend for CpuEncoder {
    fn encode(&mut self, picture: &PictureRef<'_>, job: &Job<'_>) -> Result<Output<'_>, Error> {
        let encoder = &mut self.encoder;
        self.threads.enter(move || encoder.encode(picture, job))
    }
}

struct Worker {
    coder: Coder,
    workspace: Workspace,
    converter: Converter,
    rows: Rows,
    survey: Survey,
}

impl Worker {
    fn convert(&mut self, picture: &PictureRef<'_>, block_row: usize, planes: [&mut [u8]; 3]) {
        self.converter.make_ycbcr(picture, picture.format(), block_row * TILE, planes);
    }
}

impl AsMut<Workspace> for Worker {
    fn as_mut(&mut self) -> &mut Workspace {
        &mut self.workspace
    }
}

impl AsMut<Rows> for Worker {
    fn as_mut(&mut self) -> &mut Rows {
        &mut self.rows
    }
}

pub struct CpuKernels {
    geometry: Geometry,
    pool: WorkerPool<Worker>,
    /// Empty in a lossless encoder.
    pyramid: Pyramid,
    /// The YCbCr of pictures that come as RGB.
    converted: Option<Picture>,
    /// Finds the blocks that changed. Only the encoder of a stream has it.
    changes: Option<Changes>,
    /// The steps that tiles were last counted at, and each band's divider at each of them.
    ladder: [u8; RUNGS],
    ladders: Vec<[Divider; RUNGS]>,
}

impl CpuKernels {
    pub fn new(cpu: &Cpu, setup: &Setup<'_>) -> Result<Self, Error> {
        let (geometry, set) = (setup.geometry, cpu.set);
        let format = geometry.parameters.format;
        let (lossless, exact_rgb) =
            (setup.goal == Goal::Lossless, format.sampling == Sampling::Rgb);
        let converts = setup.layout.holds_rgb(&format) && !(lossless && exact_rgb);
        let sampling = if exact_rgb { Sampling::Yuv444 } else { format.sampling };
        let converted =
            converts.then(|| Picture::new(Format { sampling, ..format }, Layout::Planar));
        let worker = || Worker {
            coder: Coder::new(set),
            workspace: Workspace::new(set, geometry),
            converter: Converter::new(set, &format, setup.layout),
            rows: Rows::new(set, format.width as usize),
            survey: Survey::default(),
        };
        Ok(Self {
            geometry: geometry.clone(),
            pool: WorkerPool::new(&cpu.threads, geometry.tiles, worker),
            pyramid: if lossless { Pyramid::default() } else { Pyramid::new(geometry) },
            converted: converted.transpose()?,
            changes: setup.has_orders.then(|| Changes::new(geometry, setup.layout)),
            ladder: [0; RUNGS],
            ladders: Vec::with_capacity(geometry.bands.len()),
        })
    }

    /// Whether exact blocks keep R, G and B, so that a stream compares before it converts.
    fn compares_rgb(&self) -> bool {
        self.changes.is_some() && self.geometry.parameters.format.sampling == Sampling::Rgb
    }
}

/// The parts of a planar picture that go with each row of luma blocks.
fn luma_block_rows(picture: &mut Picture) -> impl Iterator<Item = [&mut [u8]; 3]> {
    let format = *picture.format();
    let lengths = [0, 1, 2]
        .map(|plane| (row_bytes(&format)[plane] * TILE) >> format.sampling.shifts(plane).1);
    strips(planes_mut(picture), lengths)
}

/// The picture whose samples exact blocks keep.
fn exact<'a>(picture: &PictureRef<'a>, converted: &'a Option<Picture>) -> PictureRef<'a> {
    let converted = converted.as_ref().filter(|_| picture.format().sampling != Sampling::Rgb);
    converted.map_or(*picture, Picture::view)
}

impl Kernels for CpuKernels {
    fn load(&mut self, picture: &PictureRef<'_>) {
        if !self.compares_rgb()
            && let Some(converted) = &mut self.converted
        {
            let tasks =
                Height::by_row(luma_block_rows(converted), self.geometry.planes[0].blocks.1);
            self.pool.share(tasks, |worker, (row, planes)| worker.convert(picture, row, planes));
        }
    }

    fn count_blocks(&mut self, picture: &PictureRef<'_>, modes: &mut [Mode]) {
        let (geometry, picture) = (&self.geometry, exact(picture, &self.converted));
        self.pool.share(block_batches(geometry, modes), |worker, batch| {
            for (slot, mode) in batch {
                if let Mode::Block(_, bytes) = mode {
                    *bytes = worker.coder.count_block(&picture, &geometry.block(slot));
                }
            }
        });
    }

    fn forward(&mut self, picture: &PictureRef<'_>) {
        let picture = self.converted.as_ref().map_or(*picture, Picture::view);
        let in_rows =
            |plane, rows| self.changes.as_ref().is_none_or(|all| all.in_rows(plane, rows));
        self.pyramid.transform(&mut self.pool, &self.geometry, &picture, &in_rows);
    }

    fn survey(&mut self, survey: &mut Survey) {
        let Self { geometry, pyramid, pool, .. } = self;
        let stripes = pool.workers.len();
        pool.share(
            (0..stripes).map(|stripe| (Height(stripe, stripes), stripe)),
            |worker, stripe| {
                for band in &geometry.bands {
                    let edge =
                        |stripe: usize| band.first_tile + band.tiles().len() * stripe / stripes;
                    let slots = edge(stripe)..edge(stripe + 1);
                    let coded = slots;
                    let samples = coded.map(|slot| pyramid.tile(band, slot).summary.subtiles);
                    worker.survey.add(
                        geometry.parameters.framing().size_model(),
                        &band.scale,
                        samples,
                    );
                }
            },
        );
        for worker in &mut pool.workers {
            survey.merge(&std::mem::take(&mut worker.survey));
        }
    }

    fn count(&mut self, ladder: &[u8], modes: &mut [Mode]) {
        self.ladder = std::array::from_fn(|rung| ladder[rung % ladder.len()]);
        let Self { geometry, pyramid, pool, ladder: steps, ladders, .. } = self;
        ladders.clear();
        ladders.extend(
            geometry.bands.iter().map(|band| steps.map(|step| Divider::new(&band.scale, step))),
        );
        let (geometry, mut rest) = (&*geometry, modes);
        let tasks = geometry.bands.iter().zip(&*ladders).flat_map(|(band, dividers)| {
            let modes = take(&mut rest, band.tiles().len()).chunks_mut(BATCH);
            let batches = band.tiles().step_by(BATCH).zip(modes);
            batches.map(move |batch| (Height::of_slot(geometry, batch.0), (band, dividers, batch)))
        });
        pool.share(tasks, |Worker { coder, .. }, (band, dividers, (first, modes))| {
            for (slot, mode) in (first..).zip(modes) {
                let Mode::Tile(sizes) = mode else { continue };
                let context = Context { parameters: &geometry.parameters, band };
                context.count(
                    coder,
                    pyramid.tile(band, slot),
                    Ladder { steps: ladder, dividers },
                    sizes,
                );
            }
        });
    }

    fn pack(&mut self, picture: &PictureRef<'_>, placements: &[Placement], frame: &mut [u8]) {
        let Self { geometry, pyramid, pool, converted, ladder, ladders, .. } = self;
        let picture = exact(picture, converted);
        let (mut rest, mut offset) = (frame, 0);
        let tasks = placements.chunks(BATCH).map(|batch| {
            let start = std::mem::replace(&mut offset, batch[batch.len() - 1].payload().end);
            let height = Height::of_slot(geometry, batch[0].slot as usize);
            (height, (batch, start, take(&mut rest, offset - start)))
        });
        pool.share(tasks, |Worker { coder, .. }, (batch, start, bytes)| {
            let mut band = 0;
            for placement in batch {
                let slot = placement.slot as usize;
                let target =
                    &mut bytes[placement.offset as usize - start..][..placement.bytes.into()];
                if slot >= geometry.tiles {
                    target.copy_from_slice(coder.write_block(&picture, &geometry.block(slot)));
                    continue;
                }
                while geometry.bands[band].tiles().end <= slot {
                    band += 1;
                }
                let context =
                    Context { parameters: &geometry.parameters, band: &geometry.bands[band] };
                let ladder = Ladder { steps: ladder, dividers: &ladders[band] };
                context.write(coder, pyramid.tile(context.band, slot), ladder, placement, target);
            }
        });
    }
}

/// The modes of the blocks with their slots, a batch at a time.
fn block_batches<'a>(
    geometry: &Geometry,
    modes: &'a mut [Mode],
) -> impl Iterator<Item = (Height, impl Iterator<Item = (usize, &'a mut Mode)>)> {
    let batches = geometry.blocks().step_by(BATCH).zip(modes[geometry.blocks()].chunks_mut(BATCH));
    batches.map(|(first, modes)| (Height::of_slot(geometry, first), (first..).zip(modes)))
}
