//! The decoder.
//!
//! The coarser splits are decoded whole, so that threads can share their dense tiles evenly. The
//! first split, three quarters of the coefficients, is decoded a row of tiles at a time as the
//! transform asks for it, and never leaves the cache.

use std::ops::Range;

use super::block::Relation;
use super::buffer::Buffer;
use super::colour::make_rgb;
use super::pairs::Coded;
use super::samples::{export_row, join_row};
use super::strips::{
    band_stride, block_rows, blocks_in_row, detail_strips, planes_mut, row_bytes, take,
};
use super::threads::{Height, Threads, WorkerPool};
use super::tile::Coder;
use super::tile_coder::Context;
use super::wavelet::{Bands, Synthesiser};
use super::{Cpu, InstructionSet};
use crate::geometry::{Band, Geometry, TILE};
use crate::job::{Compensation, DecodeBackend};
use crate::slots::Slots;
use crate::wavelet::LEVELS;
use crate::{Error, Layout, Parameters, Picture, PictureRef, Sampling};

struct Worker {
    coder: Coder,
    synthesiser: Synthesiser,
    /// A row of tiles of each detail band of the first split.
    strip: Buffer,
}

/// One split of one plane.
struct Split {
    /// The bands that are coded: the three detail bands, and before them the low band if this is
    /// the last split.
    bands: Vec<Band>,
    stride: usize,
    /// The coefficients of each band, indexed by orientation. The first split keeps only its low
    /// band.
    values: [Buffer; 4],
}

impl Split {
    fn new(geometry: &Geometry, plane: usize, split: usize) -> Option<Self> {
        let bands = geometry.split_bands(plane, split);
        let Band { grid, scale, .. } = *bands.first()?;
        let stride = band_stride(grid.0);
        let size = if scale.narrow { size_of::<i16>() } else { size_of::<i32>() };
        let bytes = |kept: bool| stride * grid.1 * TILE * size * usize::from(kept);
        let values =
            [0, 1, 2, 3].map(|orientation| Buffer::new(bytes(split > 0 || orientation == 0)));
        Some(Self { bands: bands.to_vec(), stride, values })
    }
}

impl Bands<i32> for &Split {
    fn rows(&mut self, low: usize, high: usize) -> [&[i32]; 4] {
        let row = |band: usize, y: usize| &self.values[band].values()[y * self.stride..];
        [row(0, low), row(1, low), row(2, high), row(3, high)]
    }
}

/// The first split of a plane, decoded as its rows are asked for.
struct FirstSplit<'a, T> {
    split: &'a Split,
    parameters: &'a Parameters,
    slots: &'a Slots<'a>,
    coder: &'a mut Coder,
    strip: &'a mut [T],
    /// The row of tiles in `strip`.
    held: Option<usize>,
}

impl<T: Coded> Bands<T> for FirstSplit<'_, T> {
    fn rows(&mut self, low: usize, high: usize) -> [&[T]; 4] {
        // At the edges, mirroring makes `low` and `high` differ by one. The bands' height is a multiple
        // of eight, so both still lie in the same row of tiles.
        let (row, stride) = (low / TILE, self.split.stride);
        if self.held.replace(row) != Some(row) {
            for (band, rows) in self.split.bands.iter().zip(self.strip.chunks_mut(TILE * stride)) {
                read_tiles(self.coder, self.parameters, self.slots, band, row, rows);
            }
        }
        let detail = |band: usize, y: usize| &self.strip[(band * TILE + y % TILE) * stride..];
        [
            &self.split.values[0].values()[low * stride..],
            detail(0, low),
            detail(1, high),
            detail(2, high),
        ]
    }
}

fn read_tiles<T: Coded>(
    coder: &mut Coder,
    parameters: &Parameters,
    slots: &Slots<'_>,
    band: &Band,
    row: usize,
    rows: &mut [T],
) {
    for column in 0..band.grid.0 {
        let coded = slots.get(band.tile_at((column, row)));
        Context { parameters, band }.read(
            coder,
            coded,
            &mut rows[column * TILE..],
            band_stride(band.grid.0),
        );
    }
}

/// For each plane, some of its rows.
pub type PlaneRows = [Range<usize>; 3];

/// The rows of a split's bands that go into these rows of the picture.
fn rows_needed(rows: &Range<usize>, split: usize) -> Range<usize> {
    (0..=split).fold(rows.clone(), |rows, _| match rows.is_empty() {
        true => 0..0,
        false => (rows.start / 2).saturating_sub(2)..rows.end.div_ceil(2) + 2,
    })
}

pub struct CpuDecoder {
    set: InstructionSet,
    threads: Threads,
    pool: WorkerPool<Worker>,
    geometry: Geometry,
    /// Indexed by split and then by plane. Subsampled planes, which come last, lack the last split.
    splits: Vec<Vec<Split>>,
    picture: Picture,
}

impl CpuDecoder {
    pub fn new(cpu: &Cpu, geometry: &Geometry) -> Result<Self, Error> {
        let width = geometry.planes[0].padded.0;
        let worker = || Worker {
            coder: Coder::new(cpu.set),
            synthesiser: Synthesiser::new(cpu.set, width),
            strip: detail_strips(width),
        };
        let planes = |split| {
            (0..geometry.planes.len())
                .filter_map(|plane| Split::new(geometry, plane, split))
                .collect()
        };
        Ok(Self {
            set: cpu.set,
            threads: cpu.threads.clone(),
            pool: WorkerPool::new(&cpu.threads, geometry.tiles, worker),
            geometry: geometry.clone(),
            splits: (0..LEVELS).map(planes).collect(),
            picture: Picture::new(geometry.parameters.format, Layout::Planar)?,
        })
    }

    fn decode_frame(&mut self, slots: &Slots<'_>) {
        let Geometry { parameters, planes, .. } = &self.geometry;
        let present = |slot: usize| slots.entries[slot].present != 0;
        let is_covered = self.geometry.blocks().all(present);
        let rows = [0, 1, 2].map(|plane| 0..planes.get(plane).map_or(0, |plane| plane.size.1));
        let converts = !is_covered && parameters.format.sampling == Sampling::Rgb;
        if !is_covered {
            self.synthesise(slots, &rows);
        }
        if converts || self.geometry.blocks().any(present) {
            self.finish(slots, converts.then_some(&rows[0]));
        }
    }

    /// Decodes these rows of a picture that has no exact blocks. Its other rows then mean nothing.
    pub fn decode_rows(&mut self, slots: &Slots<'_>, rows: &PlaneRows) -> PictureRef<'_> {
        self.synthesise(slots, rows);
        if self.geometry.parameters.format.sampling == Sampling::Rgb {
            self.finish(slots, Some(&rows[0]));
        }
        self.picture.view()
    }

    /// The memory that pictures are decoded into, which is free for other use between frames.
    pub fn picture_mut(&mut self) -> &mut Picture {
        &mut self.picture
    }

    fn synthesise(&mut self, slots: &Slots<'_>, rows: &PlaneRows) {
        self.read_coarse_tiles(slots, rows);
        (2..LEVELS).rev().for_each(|split| self.merge::<i32>(split, rows));
        if self.splits[0][0].bands[0].scale.narrow {
            self.merge::<i16>(1, rows);
            self.merge_finest::<i16>(slots, rows);
        } else {
            self.merge::<i32>(1, rows);
            self.merge_finest::<i32>(slots, rows);
        }
    }

    fn read_coarse_tiles(&mut self, slots: &Slots<'_>, wanted: &PlaneRows) {
        let tasks =
            self.splits[1..].iter_mut().flatten().flat_map(|Split { bands, stride, values }| {
                let needed = rows_needed(&wanted[bands[0].plane], bands[0].split);
                let (first, end) = (needed.start / TILE, needed.end.div_ceil(TILE));
                let coded = values[bands[0].orientation..].iter_mut().zip(&*bands);
                let stride = *stride;
                coded.flat_map(move |(values, band)| {
                    let strips = values.values_mut::<i32>().chunks_mut(TILE * stride);
                    strips.enumerate().take(end).skip(first).map(move |(row, rows)| {
                        (Height::of(row..row + 1, band.grid.1), ((band, row), rows))
                    })
                })
            });
        self.pool.share(tasks, |worker, ((band, row), rows)| {
            read_tiles(&mut worker.coder, &self.geometry.parameters, slots, band, row, rows)
        });
    }

    /// Undoes a split other than the first. The result is the low band of the next finer split, whose
    /// coefficients have type `T`.
    fn merge<T: Coded>(&mut self, split: usize, wanted: &PlaneRows) {
        let (set, count) = (self.set, self.pool.runs());
        let (finer, coarser) = self.splits.split_at_mut(split);
        let tasks = finer[split - 1].iter_mut().zip(&coarser[0]).flat_map(|(finer, split)| {
            let (height, stride) = (split.bands[0].size.1, finer.stride);
            let needed = rows_needed(&wanted[split.bands[0].plane], split.bands[0].split - 1);
            let (start, end) = (needed.start / 2, needed.end.div_ceil(2).min(height));
            let pairs = (end - start).div_ceil(count).max(TILE / 2);
            let low = &mut finer.values[0].values_mut::<T>()[2 * start * stride..];
            let runs = (start..end).step_by(pairs).zip(low.chunks_mut(2 * pairs * stride));
            runs.map(move |(first, rows)| {
                let pairs = first..end.min(first + pairs);
                (Height::of(pairs.clone(), height), (split, pairs, rows.chunks_mut(stride)))
            })
        });
        self.pool.share(tasks, |worker, (mut split, pairs, mut rows)| {
            let size = split.bands[0].size;
            let emit = |values: [&[i32]; 2]| join_row(set, values, rows.next().unwrap_or_default());
            worker.synthesiser.run(size, pairs, &mut split, emit);
        });
    }

    fn merge_finest<T: Coded>(&mut self, slots: &Slots<'_>, wanted: &PlaneRows) {
        let (set, parameters, count) =
            (self.set, &self.geometry.parameters, self.pool.workers.len());
        let planes = planes_mut(&mut self.picture).into_iter().zip(row_bytes(&parameters.format));
        let tasks = self.splits[0].iter().zip(planes).flat_map(|(split, (mut rest, row_bytes))| {
            let wanted = &wanted[split.bands[0].plane];
            take(&mut rest, wanted.start / 2 * 2 * row_bytes);
            finest_runs(wanted.start / 2..wanted.end.div_ceil(2), count).map(move |pairs| {
                let rows = take(&mut rest, 2 * pairs.len() * row_bytes).chunks_mut(row_bytes);
                (Height::of(pairs.clone(), split.bands[0].size.1), (split, pairs, rows))
            })
        });
        self.pool.share(tasks, |Worker { coder, synthesiser, strip }, (split, pairs, mut rows)| {
            let strip = strip.values_mut();
            let mut bands = FirstSplit::<T> { split, parameters, slots, coder, strip, held: None };
            let emit = |values: [&[T]; 2]| {
                export_row(set, parameters, values, rows.next().unwrap_or_default())
            };
            synthesiser.run(split.bands[0].size, pairs, &mut bands, emit);
        });
    }

    /// Converts at least `rgb_rows` to RGB, and writes the exact blocks over the picture.
    fn finish(&mut self, slots: &Slots<'_>, rgb_rows: Option<&Range<usize>>) {
        let Self { set, pool, geometry, picture, .. } = self;
        let format = &geometry.parameters.format;
        let tasks = Height::by_row(block_rows(picture), geometry.planes[0].blocks.1);
        pool.share(tasks, |worker, (row, mut planes)| {
            if rgb_rows.is_some_and(|it| it.start < (row + 1) * TILE && row * TILE < it.end) {
                make_rgb(*set, format, planes.each_mut().map(|plane| &mut **plane));
            }
            for slot in blocks_in_row(geometry, row) {
                let Some((_, payload)) = slots.get(slot) else { continue };
                let block = geometry.block(slot);
                let stride = row_bytes(format)[block.planes.start];
                let planes = &mut planes[block.planes.clone()];
                worker.coder.read_block(
                    payload,
                    format.depth,
                    &block,
                    Relation::ALONE,
                    planes,
                    stride,
                );
            }
        });
    }
}

/// Divides some pairs of rows of a plane into at most `count` runs.
///
/// A run needs the bands from two rows before it to two rows after. Ending two pairs before the edge of a
/// row of tiles keeps it from needing the next row of tiles, so neighbouring runs share only one row.
fn finest_runs(pairs: Range<usize>, count: usize) -> impl Iterator<Item = Range<usize>> {
    let (first, strips) = (pairs.start / TILE, pairs.end.div_ceil(TILE) - pairs.start / TILE);
    let bound = move |run: usize| match run * strips / count {
        strip if strip == strips => pairs.end,
        strip => ((first + strip) * TILE).saturating_sub(2).max(pairs.start),
    };
    (0..count).map(move |run| bound(run)..bound(run + 1)).filter(|pairs| !pairs.is_empty())
}

impl DecodeBackend for CpuDecoder {
    fn decode(&mut self, slots: &Slots<'_>, _: Option<Compensation<'_>>) -> Result<(), Error> {
        self.threads.clone().enter(|| self.decode_frame(slots));
        Ok(())
    }

    fn picture(&mut self) -> Result<PictureRef<'_>, Error> {
        Ok(self.picture.view())
    }
}
