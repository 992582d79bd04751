//! Where samples and coefficients lie in device memory. Nothing here needs a device.

use ondine_shaders::layout::{CoarsePlane, Plane, Split, Tile};

use crate::geometry::{Band, Geometry, TILE, TILE_AREA};
use crate::wavelet::LEVELS;

/// Two 16-bit numbers as the shaders take them.
pub fn pair((low, high): (usize, usize)) -> u32 {
    (low | high << 16) as u32
}

/// The planes of a picture, one after another in a buffer.
#[derive(Clone, Copy)]
pub struct SampleLayout {
    /// Planes that the format lacks have no size.
    pub planes: [Plane; 3],
    pub bytes: usize,
}

impl SampleLayout {
    pub fn new(geometry: &Geometry) -> Self {
        let mut layout = Self { planes: Default::default(), bytes: 0 };
        for (placed, plane) in layout.planes.iter_mut().zip(&geometry.planes) {
            // A workgroup of the transform reads and writes 64 samples of a row.
            let stride =
                plane.padded.0.next_multiple_of(64) * geometry.parameters.format.sample_bytes();
            *placed = Plane {
                start: layout.bytes as u32 / 4,
                stride: stride as u32 / 4,
                size: pair(plane.size),
            };
            layout.bytes += stride * plane.size.1;
        }
        layout
    }

    /// The byte at which `plane` starts, and its stride in bytes.
    pub fn place(&self, plane: usize) -> (usize, usize) {
        (4 * self.planes[plane].start as usize, 4 * self.planes[plane].stride as usize)
    }
}

/// The tiles in slot order, then the low bands that pass between the splits, tiled alike.
pub struct CoefficientLayout {
    pub tiles: Vec<Tile>,
    /// For each plane, its splits from the finest on.
    planes: Vec<Vec<Split>>,
    pub bytes: usize,
}

impl CoefficientLayout {
    pub fn new(geometry: &Geometry, samples: &SampleLayout) -> Self {
        let mut words = 0;
        let mut reserve = |tiles: usize, narrow: bool| {
            let start = words as u32;
            words += (tiles * TILE_AREA) >> usize::from(narrow);
            start
        };
        let describe = geometry.tiles_with_bands().map(|(tile, band)| {
            let plane = &geometry.planes[band.plane];
            let (columns, rows) = geometry.blocks_reached(band, tile);
            Tile {
                start: reserve(1, band.scale.narrow),
                step_offset: band.scale.offset,
                step_floor: band.scale.floor,
                narrow: band.scale.narrow.into(),
                first_block: (plane.first_block + rows.start * plane.blocks.0 + columns.start)
                    as u32,
                block_columns: columns.len() as u32,
                block_rows: rows.len() as u32,
                block_stride: plane.blocks.0 as u32,
            }
        });
        let tiles: Vec<Tile> = describe.collect();

        let splits_of = |(plane, &(mut finer)): (usize, &Plane)| {
            let bands = (0..LEVELS).map_while(|split| geometry.band(plane, split, 1));
            let describe = |band: &Band| {
                let low = match geometry.band(plane, band.split, 0) {
                    Some(coarsest) => tiles[coarsest.first_tile].start,
                    None => reserve(band.tiles().len(), band.scale.narrow),
                };
                Split {
                    finer: std::mem::replace(&mut finer, Plane { start: low, ..Plane::default() }),
                    size: pair((2 * band.size.0, 2 * band.size.1)),
                    low,
                    details: tiles[band.first_tile].start,
                    first_row: 0,
                }
            };
            bands.map(describe).collect()
        };
        let planes = samples.planes[..geometry.planes.len()].iter().enumerate().map(splits_of);
        Self { planes: planes.collect(), tiles, bytes: 4 * words }
    }

    /// One split of every plane, and the workgroups that cover it in rectangles of this size.
    pub fn split(&self, split: usize, (width, height): (u32, u32)) -> ([Split; 3], [u32; 3]) {
        let mut splits = [Split { first_row: u32::MAX, ..Split::default() }; 3];
        let (mut columns, mut rows) = (0, 0);
        for (placed, plane) in splits.iter_mut().zip(&self.planes) {
            *placed = Split { first_row: rows, ..plane[split] };
            columns = columns.max((placed.size & 0xffff).div_ceil(width));
            rows += (placed.size >> 16).div_ceil(height);
        }
        (splits, [columns, rows, 1])
    }

    /// The splits of every plane from `first` on, and a workgroup for each tile of the level before.
    pub fn coarse_splits(&self, first: usize) -> ([CoarsePlane; 3], [u32; 3]) {
        let (finest, workgroups) = self.split(first, (TILE as u32, TILE as u32));
        let describe = |plane: usize| {
            let Split { finer, size, first_row, .. } = finest[plane];
            let splits = self.planes.get(plane).map_or(&[][..], |splits| &splits[first..]);
            CoarsePlane {
                finer: finer.start,
                size,
                splits: splits.len() as u32,
                details: std::array::from_fn(|at| splits.get(at).map_or(0, |split| split.details)),
                low: splits.last().map_or(0, |split| split.low),
                first_row,
            }
        };
        (std::array::from_fn(describe), workgroups)
    }
}
