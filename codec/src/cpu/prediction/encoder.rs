//! The encoder's kernels for predicted frames.

use super::compensate::{cell_rows, compensate_row};
use super::lanes::Targets;
use super::luma::Luma;
use super::matcher::Pictures;
use super::plane::{Planes, Strip, View};
use super::reconstruct::{GreyRow, Reconstruction};
use super::search::Search;
use crate::cpu::block::{Base, Relation};
use crate::cpu::colour::Converter;
use crate::cpu::encoder::{CpuKernels, block_batches, payload_batches};
use crate::cpu::pyramid::Samples;
use crate::cpu::samples::{read_row, write_row};
use crate::cpu::simd::vectorised;
use crate::cpu::strips::{block_rows, blocks_in_row, row_bytes};
use crate::cpu::threads::{Height, WorkerPool};
use crate::cpu::{Coder, Cpu, InstructionSet};
use crate::geometry::{Block, Geometry, TILE, TILE_AREA};
use crate::job::{BlockStatus, Order, Orders};
use crate::motion::Field;
use crate::motion::coding::Differences;
use crate::motion::search::{Choice, Settings};
use crate::rate::{Mode, Placement};
use crate::slots::Slots;
use crate::software::predicted::PredictionKernels;
use crate::syntax::record::Coding;
use crate::{Error, Layout, PictureRef, PlaneRef, Sampling};

/// What an encoder's buffer holds beside the decoder's picture.
struct Source {
    planes: Planes,
    luma: Luma,
    /// The luma of the decoder's picture.
    picture_luma: Luma,
}

struct Worker {
    coder: Coder,
    /// If pictures come as RGB and are coded as YCbCr.
    converter: Option<Converter>,
    /// Room for a row of samples.
    row: Vec<u16>,
}

pub struct CpuPredictionKernels {
    set: InstructionSet,
    pool: WorkerPool<Worker>,
    reconstruction: Reconstruction,
    search: Search,
    /// By buffer.
    sources: Vec<Source>,
    target: usize,
    /// The frame's prediction at the stream's precision, in the blocks that are not copied.
    precise: Planes,
    /// Whether the frame has a reference. If not, `precise` has not been written.
    is_predicted: bool,
}

impl CpuPredictionKernels {
    pub fn new(cpu: &Cpu, geometry: &Geometry, layout: Layout) -> Result<Self, Error> {
        let format = &geometry.parameters.format;
        let converts = layout.holds_rgb(format) && format.sampling != Sampling::Rgb;
        let worker = || Worker {
            coder: Coder::new(cpu.set),
            converter: converts.then(|| Converter::new(cpu.set, format, layout)),
            row: vec![0; format.width as usize],
        };
        Ok(Self {
            set: cpu.set,
            pool: WorkerPool::new(&cpu.threads, geometry.tiles, worker),
            reconstruction: Reconstruction::new(cpu, geometry)?,
            search: Search::new(cpu.set, format),
            sources: Vec::new(),
            target: 0,
            precise: Planes::new(&geometry.residual().parameters.format),
            is_predicted: false,
        })
    }

    fn map_residual(&mut self, field: Option<&Field>, blocks: &[Mode]) {
        let Reconstruction { geometry, map, .. } = &mut self.reconstruction;
        map.update(geometry, field, |slot| blocks[slot - geometry.tiles].is_exact());
    }
}

impl PredictionKernels for CpuPredictionKernels {
    type Wavelet = CpuKernels;

    fn load(&mut self, picture: &PictureRef<'_>, target: usize) {
        let (set, format) = (self.set, picture.format());
        self.sources.resize_with(self.sources.len().max(target + 1), || Source {
            planes: Planes::new(format),
            luma: Luma::new(format, true),
            picture_luma: Luma::new(format, false),
        });
        self.target = target;
        let Source { planes, luma, picture_luma } = &mut self.sources[target];
        luma.invalidate();
        picture_luma.invalidate();
        let strips = planes.strips(|plane| (TILE >> format.sampling.shifts(plane).1, 0));
        let tasks = Height::by_row(strips, (format.height as usize).div_ceil(TILE));
        self.pool.share(tasks, |worker, (_, mut strips)| {
            if let Some(converter) = &mut worker.converter {
                let (rows, strides) =
                    (strips[0].rows.clone(), strips.each_ref().map(|it| it.shape.stride));
                converter.make_ycbcr(
                    picture,
                    format,
                    rows,
                    strips.each_mut().map(Strip::inside),
                    strides,
                );
            } else {
                copy_rows(set, picture, &mut worker.row, &mut strips);
            }
            strips.iter_mut().for_each(Strip::extend_edges);
        });
    }

    fn search(
        &mut self,
        reference: usize,
        settings: &Settings,
        last: &Field,
        choices: &mut Field<Choice>,
    ) {
        let Self {
            pool, reconstruction: Reconstruction { geometry, pictures, .. }, sources, ..
        } = self;
        let set = self.set;
        let (format, picture) = (&geometry.parameters.format, &pictures.buffers[reference]);
        sources[reference].picture_luma.make_full(set, pool, format, picture);
        for buffer in [self.target, reference] {
            let Source { planes, luma, .. } = &mut sources[buffer];
            luma.make_full(set, pool, format, planes);
            if settings.is_moving {
                luma.make_smaller(set, pool, planes);
            }
        }
        let (now, before) = (&sources[self.target], &sources[reference]);
        let pictures = Pictures {
            sampling: format.sampling,
            source: now.planes.views(),
            reference_source: before.planes.views(),
            pyramid: std::array::from_fn(|level| now.luma.level(&now.planes, level as u32)),
            reference_pyramid: std::array::from_fn(|level| {
                before.luma.level(&before.planes, level as u32)
            }),
            reference: before.picture_luma.level(picture, 0),
        };
        self.search.run(pool, &pictures, settings, last, choices);
    }

    fn pack_motion(&mut self, differences: &Differences, payload: &mut [u8]) -> usize {
        let bytes = self.pool.workers[0].coder.write_motion(differences);
        payload[..bytes.len()].copy_from_slice(bytes);
        bytes.len()
    }

    fn compensate(&mut self, reference: Option<(usize, &Field)>) {
        let Reconstruction { geometry: Geometry { parameters, .. }, pictures, .. } =
            &mut self.reconstruction;
        self.is_predicted = reference.is_some();
        let (target, reference) = pictures.start(self.target, reference);
        let rows = cell_rows(target, &parameters.format)
            .zip(cell_rows(&mut self.precise, &parameters.format));
        let tasks = rows.map(|((height, (row, rounded)), (_, (_, precise)))| {
            (height, (row, Targets { rounded, precise, residual: None }))
        });
        self.pool.share(tasks, |_, (row, mut targets)| {
            compensate_row(self.set, parameters, reference.as_ref(), row, &mut targets);
        });
    }

    fn compare_blocks(
        &mut self,
        orders: &Orders<'_>,
        field: Option<&Field>,
        statuses: &mut [BlockStatus],
    ) {
        let Reconstruction { geometry, pictures, .. } = &self.reconstruction;
        let (source, prediction) =
            (self.sources[self.target].planes.views(), pictures.buffers[self.target].views());
        let previous = orders.previous.map(|buffer| self.sources[buffer].planes.views());
        let sampling = geometry.parameters.format.sampling;
        self.pool.share(block_batches(geometry, statuses), |_, batch| {
            for (slot, status) in batch {
                let block = geometry.block(slot);
                let equals = |other| blocks_equal(self.set, &source, other, &block);
                let is_exact_copy = orders.blocks[slot - geometry.tiles] != Order::Empty
                    && Relation::new(Coding::Partial, &block, sampling, field).is_all_predicted()
                    && equals(&prediction);
                *status = BlockStatus(
                    if previous.as_ref().is_some_and(equals) { 0 } else { BlockStatus::CHANGED }
                        | if is_exact_copy { BlockStatus::EXACT_COPY } else { 0 },
                );
            }
        });
    }

    fn count_blocks(&mut self, field: Option<&Field>, blocks: &mut [Mode]) {
        let (geometry, prediction) =
            (&self.reconstruction.geometry, self.reconstruction.pictures.picture());
        let source = self.sources[self.target].planes.picture(prediction.format());
        self.pool.share(block_batches(geometry, blocks), |worker, batch| {
            for (slot, mode) in batch {
                let mut size = |coding| {
                    let block = geometry.block(slot);
                    worker.coder.count_block(
                        &source,
                        &block,
                        Base::new(coding, &block, &prediction, field),
                    )
                };
                match mode {
                    Mode::Offer(bytes) => *bytes = size(Coding::Alone),
                    Mode::Block(..) => {
                        let partial = size(Coding::Partial);
                        *mode = match field.map(|_| size(Coding::Difference)) {
                            Some(bytes) if bytes < partial => {
                                Mode::Block(Coding::Difference, bytes)
                            }
                            _ => Mode::Block(Coding::Partial, partial),
                        };
                    }
                    _ => {}
                }
            }
        });
    }

    fn transform_residual(
        &mut self,
        wavelet: &mut CpuKernels,
        field: Option<&Field>,
        blocks: &[Mode],
    ) {
        self.map_residual(field, blocks);
        let Reconstruction { geometry, map, residual, grey, .. } = &mut self.reconstruction;
        let source = self.sources[self.target].planes.views();
        let prediction = prediction_rows(self.is_predicted.then_some(&self.precise), grey);
        let has_detail = |plane, rows| map.has_any(plane, rows);
        let subtract = |plane: usize, y, row: &mut [[u8; 2]]| {
            map.subtract((plane, y), source[plane].rows_from(y), prediction(plane, y), row);
        };
        if geometry.parameters.format.sampling != Sampling::Rgb {
            return wavelet.transform(Samples::Made(&subtract), &has_detail);
        }
        // Converting takes all three planes at once, so this residual is stored whole.
        let residual = residual.picture_mut();
        let row_bytes = row_bytes(residual.format())[0];
        self.pool.share(
            Height::by_row(block_rows(residual), geometry.planes[0].blocks.1),
            |_, (row, planes)| {
                for (plane, rows) in planes.into_iter().enumerate() {
                    let rows = (row * TILE..).zip(rows.chunks_mut(row_bytes));
                    for (y, row) in rows.filter(|&(y, _)| has_detail(plane, y..y + 1)) {
                        subtract(plane, y, row.as_chunks_mut().0);
                    }
                }
            },
        );
        wavelet.convert(&residual.view(), &has_detail);
        wavelet.transform(Samples::Stored(&residual.view()), &has_detail);
    }

    fn pack_blocks(&mut self, field: Option<&Field>, placements: &[Placement], frame: &mut [u8]) {
        let (geometry, prediction) =
            (&self.reconstruction.geometry, self.reconstruction.pictures.picture());
        let source = self.sources[self.target].planes.picture(prediction.format());
        self.pool.share(payload_batches(geometry, placements, frame), |worker, batch| {
            for (placement, payload) in batch {
                let block = geometry.block(placement.slot as usize);
                let base = Base::new(Coding::of(placement.step), &block, &prediction, field);
                payload.copy_from_slice(worker.coder.write_block(&source, &block, base));
            }
        });
    }

    fn reconstruct(
        &mut self,
        tiles: Option<&Slots<'_>>,
        field: Option<&Field>,
        blocks: &[Mode],
    ) -> Result<(), Error> {
        if tiles.is_some() {
            self.map_residual(field, blocks);
        }
        let Reconstruction { geometry, pictures, map, residual, grey } = &mut self.reconstruction;
        let residual = tiles.map(|tiles| residual.decode_rows(tiles, &map.rows()));
        let source = self.sources[self.target].planes.views();
        let prediction = prediction_rows(self.is_predicted.then_some(&self.precise), grey);
        let tasks =
            Height::by_row(pictures.target().strips(|_| (TILE, 0)), geometry.planes[0].blocks.1);
        self.pool.share(tasks, |_, (row, mut strips)| {
            for (plane, strip) in
                strips.iter_mut().enumerate().filter(|(_, it)| !it.rows.is_empty())
            {
                let Some(residual) = &residual else { break };
                map.add(plane, prediction(plane, strip.rows.start), residual, strip);
            }
            for slot in
                blocks_in_row(geometry, row).filter(|slot| blocks[slot - geometry.tiles].is_exact())
            {
                let block = geometry.block(slot);
                block
                    .planes
                    .clone()
                    .for_each(|plane| copy_block(&source[plane], &block, &mut strips[plane]));
            }
            strips.iter_mut().for_each(Strip::extend_edges);
        });
        Ok(())
    }
}

/// For a plane and a row, the precise prediction from that row on.
fn prediction_rows<'a>(
    precise: Option<&'a Planes>,
    grey: &'a GreyRow,
) -> impl Fn(usize, usize) -> PlaneRef<'a> {
    let planes = precise.map(Planes::views);
    move |plane, y| planes.as_ref().map_or(grey.rows(), |planes| planes[plane].rows_from(y))
}

/// Fills strips with their rows of a picture that needs no conversion. `samples` is room for a row.
fn copy_rows(
    set: InstructionSet,
    picture: &PictureRef<'_>,
    samples: &mut [u16],
    strips: &mut [Strip<'_>; 3],
) {
    let (depth, layout) = (picture.format().depth, picture.layout());
    vectorised!(set, |_| {
        for (plane, strip) in strips.iter_mut().enumerate() {
            let is_planar = matches!(
                (layout, plane),
                (Layout::Planar | Layout::PlanarRgb, _) | (Layout::SemiPlanar, 0)
            );
            let samples = &mut samples[..strip.shape.width];
            for y in strip.rows.clone() {
                if is_planar && depth == 8 {
                    strip.row(y).copy_from_slice(picture.row(plane, y));
                } else {
                    read_row(picture, plane, (0, y), samples);
                    write_row(samples, depth, strip.row(y));
                }
            }
        }
    });
}

fn blocks_equal(set: InstructionSet, a: &[View<'_>; 3], b: &[View<'_>; 3], block: &Block) -> bool {
    let corner = (block.origin.0 as isize, block.origin.1 as isize);
    vectorised!(set, |simd| {
        for plane in block.planes.clone() {
            if !a[plane].equals(corner, &b[plane], corner, block.size) {
                return false;
            }
            // Blocks that differ are hardly read, and they seldom lie below those that do not.
            for view in [&a[plane], &b[plane]] {
                view.prefetch(
                    simd,
                    corner.1 + TILE as isize,
                    block.origin.0 / TILE,
                    TILE_AREA * view.shape.unit,
                );
            }
        }
        true
    })
}

fn copy_block(source: &View<'_>, block: &Block, strip: &mut Strip<'_>) {
    let corner = (block.origin.0 as isize, block.origin.1 as isize);
    // The margin has room for the part of a block that overhangs the picture.
    let (stride, unit) = (source.shape.stride, source.shape.unit);
    let rows = strip.from(corner).chunks_mut(stride).zip(source.from(corner).chunks(stride));
    for (to, from) in rows.take(block.size.1) {
        match unit {
            1 => to[..TILE].copy_from_slice(&from[..TILE]),
            _ => to[..2 * TILE].copy_from_slice(&from[..2 * TILE]),
        }
    }
}
