//! Where samples and coefficients lie in device memory. Nothing here needs a device.

use ondine_shaders::layout::{Plane, Split, Tile};

use crate::geometry::{Geometry, LEVELS, TILE, TILE_AREA};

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

/// The same split of every plane that has it.
#[derive(Clone, Copy, Default)]
pub struct Stage {
    pub splits: [Split; 3],
    pub workgroups: u32,
}

/// The tiles in slot order, then the low bands that pass between the splits, tiled alike.
pub struct CoefficientLayout {
    pub tiles: Vec<Tile>,
    /// Finest first.
    pub stages: [Stage; LEVELS],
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

        let mut finer = samples.planes;
        let stages = std::array::from_fn(|split| {
            let absent = Split { first_workgroup: u32::MAX, ..Split::default() };
            let mut stage = Stage { splits: [absent; 3], workgroups: 0 };
            for (plane, finer) in finer.iter_mut().enumerate() {
                let Some(band) = geometry.band(plane, split, 1) else { continue };
                let count = band.size.0.div_ceil(TILE) * band.size.1.div_ceil(TILE);
                let low = match geometry.band(plane, split, 0) {
                    Some(coarsest) => tiles[coarsest.first_tile].start,
                    None => reserve(count, band.scale.narrow),
                };
                stage.splits[plane] = Split {
                    finer: *finer,
                    size: pair((2 * band.size.0, 2 * band.size.1)),
                    low,
                    details: tiles[band.first_tile].start,
                    first_workgroup: stage.workgroups,
                };
                stage.workgroups += count as u32;
                *finer = Plane { start: low, ..Plane::default() };
            }
            stage
        });
        Self { tiles, stages, bytes: 4 * words }
    }
}
