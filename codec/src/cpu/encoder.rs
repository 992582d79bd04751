//! The encoder's kernels, each shared among the threads.

use super::Cpu;
use super::block::Base;
use super::colour::Converter;
use super::pairs::Divider;
use super::prediction::CpuPredictionKernels;
use super::pyramid::{HasDetail, Pyramid, Samples, Workspace};
use super::strips::{planes_mut, row_bytes, strips, take};
use super::threads::{Height, Threads, WorkerPool};
use super::tile::Coder;
use super::tile_coder::{Context, Ladder};
use crate::geometry::{Geometry, TILE};
use crate::job::{EncodeBackend, Goal, Job, Output, Setup};
use crate::rate::{Mode, Placement, RUNGS, Survey};
use crate::software::predicted::PredictedEncoder;
use crate::software::{Kernels, SoftwareEncoder};
use crate::{Error, Format, Layout, Picture, PictureRef, Sampling};

/// The slots that a thread takes at a time.
const BATCH: usize = 32;

/// The encoder for a setup, of independent or of predicted frames.
pub fn encoder(cpu: &Cpu, setup: &Setup<'_>) -> Result<Box<dyn EncodeBackend>, Error> {
    let (Setup { geometry, layout, capacity, .. }, threads) = (*setup, cpu.threads.clone());
    if !geometry.parameters.is_predicted() {
        let encoder = SoftwareEncoder::new(CpuKernels::new(cpu, setup)?, geometry, capacity);
        return Ok(Box::new(InPool { threads, encoder }));
    }
    let residual = Setup { geometry: &geometry.residual(), layout: Layout::Planar, ..*setup };
    let is_lossless = setup.goal == Goal::Lossless;
    let wavelet = (!is_lossless).then(|| CpuKernels::new(cpu, &residual));
    let kernels = CpuPredictionKernels::new(cpu, geometry, layout, is_lossless)?;
    let encoder = PredictedEncoder::new(kernels, wavelet.transpose()?, geometry, capacity);
    Ok(Box::new(InPool { threads, encoder }))
}

/// An encoder that runs each whole frame in the thread pool.
struct InPool<E> {
    threads: Threads,
    encoder: E,
}

impl<E: EncodeBackend> EncodeBackend for InPool<E> {
    fn encode(&mut self, picture: &PictureRef<'_>, job: &Job<'_>) -> Result<Output<'_>, Error> {
        let encoder = &mut self.encoder;
        self.threads.enter(move || encoder.encode(picture, job))
    }
}

struct Worker {
    coder: Coder,
    workspace: Workspace,
    converter: Converter,
    survey: Survey,
}

impl AsMut<Workspace> for Worker {
    fn as_mut(&mut self) -> &mut Workspace {
        &mut self.workspace
    }
}

pub struct CpuKernels {
    geometry: Geometry,
    pool: WorkerPool<Worker>,
    /// Empty in a lossless encoder.
    pyramid: Pyramid,
    /// The YCbCr of pictures that come as RGB.
    converted: Option<Picture>,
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
            survey: Survey::default(),
        };
        Ok(Self {
            geometry: geometry.clone(),
            pool: WorkerPool::new(&cpu.threads, geometry.tiles, worker),
            pyramid: if lossless { Pyramid::default() } else { Pyramid::new(geometry) },
            converted: converted.transpose()?,
            ladder: [0; RUNGS],
            ladders: Vec::with_capacity(geometry.bands.len()),
        })
    }

    /// Converts a picture that comes as RGB to YCbCr.
    pub fn convert(&mut self, picture: &PictureRef<'_>, has_detail: HasDetail<'_>) {
        let Some(converted) = &mut self.converted else { return };
        let (format, strides) = (picture.format(), row_bytes(converted.format()));
        let tasks = Height::by_row(luma_block_rows(converted), self.geometry.planes[0].blocks.1);
        self.pool.share(tasks, |worker, (row, planes)| {
            let rows = row * TILE..(format.height as usize).min((row + 1) * TILE);
            if has_detail(0, rows.clone()) {
                worker.converter.make_ycbcr(picture, format, rows, planes, strides);
            }
        });
    }

    /// Transforms a picture: the one that [`Self::convert`] made if it was RGB, and otherwise `samples`.
    pub fn transform(&mut self, samples: Samples<'_>, has_detail: HasDetail<'_>) {
        let converted = self.converted.as_ref().map(Picture::view);
        let samples = converted.as_ref().map_or(samples, Samples::Stored);
        self.pyramid.transform(&mut self.pool, &self.geometry, samples, has_detail);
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
        self.convert(picture, &|_, _| true);
    }

    fn count_blocks(&mut self, picture: &PictureRef<'_>, modes: &mut [Mode]) {
        let (geometry, picture) = (&self.geometry, exact(picture, &self.converted));
        self.pool.share(block_batches(geometry, &mut modes[geometry.blocks()]), |worker, batch| {
            for (slot, mode) in batch {
                if let Mode::Block(_, bytes) = mode {
                    *bytes = worker.coder.count_block(&picture, &geometry.block(slot), Base::NONE);
                }
            }
        });
    }

    fn forward(&mut self, picture: &PictureRef<'_>) {
        self.transform(Samples::Stored(picture), &|_, _| true);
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
                    let summaries = slots.map(|slot| pyramid.tile(band, slot).summary);
                    let samples = summaries.filter(|it| it.is_stored).map(|it| it.subtiles);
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
        let tasks = payload_batches(geometry, placements, frame);
        pool.share(tasks, |Worker { coder, .. }, batch| {
            let mut band = 0;
            for (placement, target) in batch {
                let slot = placement.slot as usize;
                if slot >= geometry.tiles {
                    target.copy_from_slice(coder.write_block(
                        &picture,
                        &geometry.block(slot),
                        Base::NONE,
                    ));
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

/// An item for each block with its slot, a batch at a time.
pub fn block_batches<'a, T>(
    geometry: &Geometry,
    items: &'a mut [T],
) -> impl Iterator<Item = (Height, impl Iterator<Item = (usize, &'a mut T)>)> {
    let batches = geometry.blocks().step_by(BATCH).zip(items.chunks_mut(BATCH));
    batches.map(|(first, items)| (Height::of_slot(geometry, first), (first..).zip(items)))
}

/// Each placement with the bytes of `frame` for its payload, a batch at a time.
pub fn payload_batches<'a>(
    geometry: &Geometry,
    placements: &'a [Placement],
    mut frame: &'a mut [u8],
) -> impl Iterator<Item = (Height, impl Iterator<Item = (&'a Placement, &'a mut [u8])>)> {
    let mut batch_end = 0;
    placements.chunks(BATCH).map(move |batch| {
        let mut end = std::mem::replace(&mut batch_end, batch[batch.len() - 1].payload().end);
        let mut rest = take(&mut frame, batch_end - end);
        let payloads = batch.iter().map(move |placement| {
            let payload = placement.payload();
            take(&mut rest, payload.start - std::mem::replace(&mut end, payload.end));
            (placement, take(&mut rest, payload.len()))
        });
        (Height::of_slot(geometry, batch[0].slot as usize), payloads)
    })
}
