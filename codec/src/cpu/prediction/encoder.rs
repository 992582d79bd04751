//! The encoder's kernels for predicted frames.

use super::compensate::{cell_rows, compensate_row};
use super::lanes::Targets;
use super::matcher::Pictures;
use super::plane::{Planes, Strip, View};
use super::reconstruct::{GreyRow, Reconstruction, precise_row};
use super::search::Search;
use super::source::{Loader, Source, strips_equal};
use super::version::{STRIP_BLOCKS, STRIP_ROWS, Version};
use crate::cpu::block::{Base, Relation};
use crate::cpu::encoder::{CpuKernels, block_batches, payload_batches};
use crate::cpu::pyramid::Samples;
use crate::cpu::simd::vectorised;
use crate::cpu::strips::{block_rows, blocks_in_row, row_bytes};
use crate::cpu::threads::{Height, WorkerPool};
use crate::cpu::{Coder, Cpu, InstructionSet};
use crate::geometry::{Block, Geometry, TILE, TILE_AREA};
use crate::job::{BlockStatus, Order, Orders};
use crate::motion::coding::Differences;
use crate::motion::mode::Choice;
use crate::motion::search::Settings;
use crate::motion::{BlockMode, Field, Motion, Vector};
use crate::rate::{Mode, Placement};
use crate::slots::Slots;
use crate::software::predicted::PredictionKernels;
use crate::syntax::record::Coding;
use crate::{Error, Layout, PictureRef, PlaneRef, Sampling};

struct Worker {
    coder: Coder,
    loader: Loader,
    precise_row: Planes,
}

pub struct CpuPredictionKernels {
    set: InstructionSet,
    pool: WorkerPool<Worker>,
    reconstruction: Reconstruction,
    search: Search,
    /// By buffer.
    sources: Vec<Source>,
    target: usize,
    /// The last version that was given out.
    version: Version,
    /// Room for the versions of a prediction.
    next_versions: Vec<Version>,
    /// The frame's prediction at the stream's precision, in the blocks that are not copied.
    precise: Planes,
    /// Whether the frame has a reference. If not, `precise` has not been written.
    is_predicted: bool,
    /// Whether every picture is its source. The sources then serve as the references, nothing is rebuilt,
    /// and `precise` is never written.
    is_lossless: bool,
}

impl CpuPredictionKernels {
    pub fn new(
        cpu: &Cpu,
        geometry: &Geometry,
        layout: Layout,
        is_lossless: bool,
    ) -> Result<Self, Error> {
        let format = &geometry.parameters.format;
        let worker = || Worker {
            coder: Coder::new(cpu.set),
            loader: Loader::new(cpu.set, format, layout),
            precise_row: precise_row(geometry),
        };
        Ok(Self {
            set: cpu.set,
            pool: WorkerPool::new(&cpu.threads, geometry.tiles, worker),
            reconstruction: Reconstruction::new(cpu, geometry)?,
            search: Search::new(cpu.set, format),
            sources: Vec::new(),
            target: 0,
            version: Version::default(),
            next_versions: Version::unwritten(format),
            precise: Planes::new(&geometry.residual().parameters.format),
            is_predicted: false,
            is_lossless,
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
        let (format, fresh) = (picture.format(), self.version.advance());
        self.sources.resize_with(self.sources.len().max(target + 1), || Source::new(format));
        let last = std::mem::replace(&mut self.target, target);
        let (source, last) = match self.sources.get_disjoint_mut([target, last]) {
            Ok([source, last]) => (source, Some((last.planes.views(), &last.versions))),
            Err(_) => (&mut self.sources[target], None),
        };
        let count = source.versions.len();
        let strips =
            source.planes.strips(|plane| (STRIP_ROWS >> format.sampling.shifts(plane).1, 0));
        let tasks = Height::by_row(strips.zip(&mut source.versions), count);
        self.pool.share(tasks, |worker, (index, (mut strips, version))| {
            worker.loader.load(picture, &mut strips);
            *version = match &last {
                Some((planes, versions)) if strips_equal(&mut strips, planes) => versions[index],
                _ => fresh,
            };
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
        if !self.is_lossless {
            let Source { picture_luma, picture_versions, .. } = &mut sources[reference];
            picture_luma.make_full(set, pool, format, picture, picture_versions);
        }
        for buffer in [self.target, reference] {
            let Source { planes, versions, luma, .. } = &mut sources[buffer];
            luma.make_full(set, pool, format, planes, versions);
            if settings.is_moving {
                luma.make_smaller(set, pool, planes, versions);
            }
        }
        let (now, before) = (&sources[self.target], &sources[reference]);
        let (picture, picture_luma, picture_versions) = match self.is_lossless {
            true => (&before.planes, &before.luma, &before.versions),
            false => (picture, &before.picture_luma, &before.picture_versions),
        };
        let pictures = Pictures {
            format,
            source: now.planes.views(),
            reference_source: before.planes.views(),
            pyramid: std::array::from_fn(|level| now.luma.level(&now.planes, level as u32)),
            reference_pyramid: std::array::from_fn(|level| {
                before.luma.level(&before.planes, level as u32)
            }),
            reference: picture.views(),
            reference_luma: picture_luma.level(picture, 0),
            source_versions: &now.versions,
            reference_source_versions: &before.versions,
            reference_versions: picture_versions,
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
        // A strip in which every block is copied in place becomes the reference's. It may be that already.
        let (fresh, strips) = (self.version.advance(), self.sources[self.target].versions.len());
        let version_of = |strip: usize| {
            let (buffer, field) = reference?;
            let motions = field.cells.chunks(STRIP_BLOCKS * field.across).nth(strip)?;
            let copy = Motion { vector: Vector::ZERO, mode: BlockMode::Copy };
            let Source { versions, picture_versions, .. } = &self.sources[buffer];
            let versions = if self.is_lossless { versions } else { picture_versions };
            motions.iter().all(|&motion| motion == copy).then(|| versions[strip])
        };
        self.next_versions.clear();
        self.next_versions.extend((0..strips).map(|strip| version_of(strip).unwrap_or(fresh)));
        let (old, new) = (&self.sources[self.target].picture_versions, &self.next_versions);
        // A row of cells lies in two rows of blocks.
        let is_outdated = |row: usize| {
            let strips = [row.saturating_sub(1), row].map(|it| (it / STRIP_BLOCKS).min(strips - 1));
            strips.iter().any(|&strip| old[strip] != new[strip])
        };

        let source = reference.map(|(buffer, field)| (self.sources[buffer].planes.views(), field));
        let (target, picture) = pictures.start(self.target, reference);
        let reference = if self.is_lossless { source } else { picture };
        let rows = cell_rows(target, &parameters.format)
            .zip(cell_rows(&mut self.precise, &parameters.format));
        let tasks = rows
            .map(|((height, (row, rounded)), (_, (_, precise)))| (height, (row, rounded, precise)));
        let tasks = tasks.filter(|&(_, (row, ..))| is_outdated(row));
        self.pool.share(tasks, |worker, (row, rounded, precise)| {
            let precise =
                if self.is_lossless { worker.precise_row.stand_in(&rounded) } else { precise };
            let mut targets = Targets { rounded, precise, residual: None };
            compensate_row(self.set, parameters, reference.as_ref(), row, &mut targets);
        });
        self.sources[self.target].picture_versions.copy_from_slice(new);
    }

    fn compare_blocks(
        &mut self,
        orders: &Orders<'_>,
        field: Option<&Field>,
        statuses: &mut [BlockStatus],
    ) {
        let Reconstruction { geometry, pictures, .. } = &self.reconstruction;
        let Source { planes, versions, picture_versions, .. } = &self.sources[self.target];
        let source = planes.views();
        let prediction = (pictures.buffers[self.target].views(), picture_versions);
        let previous = orders.previous.map(|buffer| &self.sources[buffer]);
        let previous = previous.map(|it| (it.planes.views(), &it.versions));
        let sampling = geometry.parameters.format.sampling;
        self.pool.share(block_batches(geometry, statuses), |_, batch| {
            for (slot, status) in batch {
                let block = geometry.block(slot);
                let strip = strip_of(&block, sampling);
                let equals = |(other, other_versions): &(_, &Vec<Version>)| {
                    versions[strip] == other_versions[strip]
                        || blocks_equal(self.set, &source, other, &block)
                };
                let is_exact_copy = orders.blocks[slot - geometry.tiles] != Order::Empty
                    && Relation::new(Coding::Partial, &block, sampling, field).is_all_predicted()
                    && equals(&prediction);
                *status = BlockStatus(
                    if previous.as_ref().is_some_and(equals) { 0 } else { BlockStatus::CHANGED }
                        | if is_exact_copy { BlockStatus::EXACT_COPY } else { 0 },
                );
            }
        });

        // Where all blocks are exact copies, the prediction is the source.
        self.next_versions.copy_from_slice(versions);
        for (slot, status) in geometry.blocks().zip(statuses) {
            if !status.has(BlockStatus::EXACT_COPY) {
                let strip = strip_of(&geometry.block(slot), sampling);
                self.next_versions[strip] = picture_versions[strip];
            }
        }
        self.sources[self.target].picture_versions.copy_from_slice(&self.next_versions);
    }

    fn count_blocks(&mut self, field: Option<&Field>, blocks: &mut [Mode]) {
        let (geometry, prediction) =
            (&self.reconstruction.geometry, self.reconstruction.pictures.picture());
        let source = self.sources[self.target].planes.picture(prediction.format());
        self.pool.share(block_batches(geometry, blocks), |worker, batch| {
            for (slot, mode) in batch {
                let (coder, block) = (&mut worker.coder, || geometry.block(slot));
                match mode {
                    Mode::Offer(bytes) => *bytes = coder.count_block(&source, &block(), Base::NONE),
                    Mode::Block(coding, bytes) => {
                        (*coding, *bytes) = match field {
                            Some(field) => {
                                coder.choose_coding(&source, &block(), &prediction, field)
                            }
                            None => {
                                (Coding::Partial, coder.count_block(&source, &block(), Base::NONE))
                            }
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
        if self.is_lossless {
            return Ok(());
        }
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

        // A residual changes only blocks that are not copied, whose strips have a version of their own already.
        let (fresh, sampling) = (self.version.advance(), geometry.parameters.format.sampling);
        for (slot, _) in geometry.blocks().zip(blocks).filter(|(_, mode)| mode.is_exact()) {
            let strip = strip_of(&geometry.block(slot), sampling);
            self.sources[self.target].picture_versions[strip] = fresh;
        }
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

fn strip_of(block: &Block, sampling: Sampling) -> usize {
    (block.origin.1 << sampling.shifts(block.planes.start).1) / STRIP_ROWS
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
