//! The encoder's coefficients: each split of each plane, made a row of tiles at a time.

use std::ops::Range;

use super::InstructionSet;
use super::buffer::Buffer;
use super::pairs::Coded;
use super::samples::{import_row, import_samples, split_row};
use super::strips::{band_stride, detail_strips};
use super::threads::{Height, WorkerPool};
use super::tile_store::{Tile, TileStore, TilesMut};
use super::wavelet::Analyser;
use crate::PictureRef;
use crate::geometry::{Band, Geometry, TILE};
use crate::wavelet::LEVELS;

/// Says whether any of some rows of a plane may hold anything but mid-grey. The samples of other rows
/// are never read, so they need not have been written.
pub type HasDetail<'a> = &'a (dyn Fn(usize, Range<usize>) -> bool + Sync);

/// Where the transform gets the samples of a YCbCr picture.
#[derive(Clone, Copy)]
pub enum Samples<'a> {
    Stored(&'a PictureRef<'a>),
    /// Each row is made when it is needed, and so never leaves the cache.
    Made(MakeRow<'a>),
}

/// Given a plane and the number of a row, fills in that row's little-endian samples.
pub type MakeRow<'a> = &'a (dyn Fn(usize, usize, &mut [[u8; 2]]) + Sync);

/// One thread's memory for the transform.
pub struct Workspace {
    set: InstructionSet,
    analyser: Analyser,
    samples: Vec<u16>,
    /// A row of tiles of each of the three detail bands.
    strip: Buffer,
}

impl Workspace {
    pub fn new(set: InstructionSet, geometry: &Geometry) -> Self {
        let width = geometry.planes[0].padded.0;
        let strip = detail_strips(width);
        Self { set, analyser: Analyser::new(set, width), samples: vec![0; width], strip }
    }
}

/// What one split makes of one plane.
struct Split {
    /// The bands that are coded: the details, after the low band if this is the last split.
    bands: Vec<Band>,
    /// The low band, in rows.
    low: Buffer,
    /// By band.
    stores: Vec<TileStore>,
}

impl Split {
    fn new(geometry: &Geometry, plane: usize, split: usize) -> Option<Self> {
        let bands = geometry.split_bands(plane, split).to_vec();
        let Band { grid, scale, .. } = *bands.first()?;
        let size = if scale.narrow { size_of::<i16>() } else { size_of::<i32>() };
        let low = Buffer::new(band_stride(grid.0) * grid.1 * TILE * size);
        Some(Self { stores: bands.iter().map(TileStore::new).collect(), bands, low })
    }

    /// Divides the work into about `count` runs.
    fn runs<T: Coded>(&mut self, count: usize) -> impl Iterator<Item = (Height, Run<'_, T>)> {
        let (bands, grid) = (&self.bands[..], self.bands[0].grid);
        let rows = grid.1.div_ceil(count);
        let lows = self.low.values_mut().chunks_mut(rows * TILE * band_stride(grid.0));
        let mut stores = self.stores.iter_mut();
        let mut rest = [(); 4].map(|()| stores.next().map(TileStore::space).unwrap_or_default());
        (0..).step_by(rows).zip(lows).map(move |(first_row, low)| {
            let spaces = rest.each_mut().map(|rest| rest.take(rows * grid.0));
            (Height::of(first_row..first_row + rows, grid.1), Run { bands, first_row, low, spaces })
        })
    }

    fn split_low(&self, set: InstructionSet, y: usize, halves: [&mut [i32]; 2]) {
        let start = y * band_stride(self.bands[0].grid.0);
        if self.bands[0].scale.narrow {
            split_row(set, &self.low.values::<i16>()[start..], halves);
        } else {
            split_row(set, &self.low.values::<i32>()[start..], halves);
        }
    }
}

/// Consecutive rows of tiles of a split.
struct Run<'a, T> {
    bands: &'a [Band],
    first_row: usize,
    low: &'a mut [T],
    /// By band.
    spaces: [TilesMut<'a>; 4],
}

/// What one level of the transform works from.
#[derive(Clone, Copy)]
struct Input<'a> {
    geometry: &'a Geometry,
    samples: Samples<'a>,
    /// By plane, the split before, unless this is the first.
    finer: Option<&'a [Split]>,
    has_detail: HasDetail<'a>,
}

impl<T: Coded> Run<'_, T> {
    fn transform(mut self, input: Input<'_>, workspace: &mut Workspace) {
        let Workspace { set, analyser, samples, strip } = workspace;
        let band = &self.bands[0];
        let (plane, across, stride) = (band.plane, band.grid.0, band_stride(band.grid.0));
        let (parameters, (width, height)) =
            (&input.geometry.parameters, input.geometry.planes[plane].size);
        // The padding below the picture repeats its last row.
        let has_detail = |rows: Range<usize>| {
            (input.has_detail)(plane, rows.start.min(height - 1)..rows.end.min(height))
        };
        let mut fill = |y: usize, out: [&mut [T]; 2]| match input.finer {
            // Only a first split can be narrow.
            Some(finer) => finer[plane].split_low(*set, y, out.map(bytemuck::cast_slice_mut)),
            None if !has_detail(y..y + 1) => {
                out.into_iter().for_each(|half| half.fill(T::zeroed()))
            }
            None => match input.samples {
                Samples::Stored(picture) => {
                    import_row(*set, picture, parameters, (plane, y), samples, out)
                }
                Samples::Made(make) => {
                    make(plane, y.min(height - 1), bytemuck::cast_slice_mut(&mut samples[..width]));
                    import_samples(*set, parameters, &samples[..width], out);
                }
            },
        };
        let mut continues = false;
        for (row, low) in (self.first_row..).zip(self.low.chunks_mut(TILE * stride)) {
            let spaces = self.spaces.each_mut().map(|rest| rest.take(across));
            // Each split takes a coefficient from up to four rows beyond its own on either side.
            let span = 2 << band.split;
            let (top, reach) = (row * TILE * span, 4 * (span - 1));
            if !has_detail(top.saturating_sub(reach)..top + TILE * span + reach) {
                if spaces.map(TilesMut::clear).contains(&true) {
                    low.fill(T::zeroed());
                }
                continues = false;
                continue;
            }
            if !std::mem::replace(&mut continues, true) {
                analyser.seek(band.size, row * TILE);
            }
            let mut details = strip.values_mut().chunks_mut(TILE * stride);
            let mut strips: [&mut [T]; 4] = [low, &mut [], &mut [], &mut []];
            strips[1..].fill_with(|| details.next().unwrap_or_default());
            for y in 0..TILE {
                let mut rows =
                    strips.each_mut().map(|strip| &mut strip[y * stride..][..across * TILE]);
                let mut inside = 0;
                if row * TILE + y < band.size.1 {
                    analyser.next_row(&mut fill, rows.each_mut().map(|row| &mut **row));
                    inside = band.size.0;
                }
                if inside < across * TILE {
                    rows.iter_mut().for_each(|row| row[inside..].fill(T::zeroed()));
                }
            }
            for (band, space) in self.bands.iter().zip(spaces) {
                space.fill(*set, &*strips[band.orientation], stride, band.tile_at((0, row)));
            }
        }
    }
}

/// Every tile of the last picture.
#[derive(Default)]
pub struct Pyramid {
    /// By split, then by plane. Subsampled planes, which come last, lack the last split.
    splits: Vec<Vec<Split>>,
}

impl Pyramid {
    pub fn new(geometry: &Geometry) -> Self {
        let planes = |split| {
            (0..geometry.planes.len())
                .filter_map(|plane| Split::new(geometry, plane, split))
                .collect()
        };
        Self { splits: (0..LEVELS).map(planes).collect() }
    }

    /// Transforms a YCbCr picture.
    pub fn transform<W: AsMut<Workspace> + Send>(
        &mut self,
        pool: &mut WorkerPool<W>,
        geometry: &Geometry,
        samples: Samples<'_>,
        has_detail: HasDetail<'_>,
    ) {
        let mut input = Input { geometry, samples, finer: None, has_detail };
        for planes in &mut self.splits {
            if planes[0].bands[0].scale.narrow {
                transform_level::<i16, W>(pool, input, planes);
            } else {
                transform_level::<i32, W>(pool, input, planes);
            }
            input.finer = Some(planes);
        }
    }

    /// The tiles of `band`.
    #[inline]
    pub fn store(&self, band: &Band) -> &TileStore {
        let split = &self.splits[band.split][band.plane];
        &split.stores[band.orientation - split.bands[0].orientation]
    }

    /// The tile in `slot`, which belongs to `band`.
    #[inline]
    pub fn tile(&self, band: &Band, slot: usize) -> Tile<'_> {
        self.store(band).tile(slot - band.first_tile)
    }
}

fn transform_level<T: Coded, W: AsMut<Workspace> + Send>(
    pool: &mut WorkerPool<W>,
    input: Input<'_>,
    planes: &mut [Split],
) {
    let count = pool.runs();
    let runs = planes.iter_mut().flat_map(|split| split.runs::<T>(count));
    pool.share(runs, |worker, run| run.transform(input, worker.as_mut()));
}
