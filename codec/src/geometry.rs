//! How a picture divides into planes, bands, tiles and blocks. Every back end takes its sizes here.

use std::ops::Range;

use crate::quantiser::{DeadZone, StepScale};
use crate::syntax::parameters::Version;
use crate::wavelet::LEVELS;
use crate::{Parameters, Sampling};

/// The side of a tile of coefficients, and of a block of samples.
pub const TILE: usize = 32;
/// The side of a motion block, in pixels.
pub const MOTION_BLOCK: usize = 16;
/// The values in a tile.
pub const TILE_AREA: usize = TILE * TILE;
/// The most bytes that one tree can take, with the first sample of a block before it.
pub const MAX_TREE_BYTES: usize = 2264;
/// The most bytes in the payload of a motion tile, which has three trees.
pub const MAX_MOTION_BYTES: usize = 3 * MAX_TREE_BYTES;

/// One plane of the picture.
#[derive(Clone, Debug)]
pub struct Plane {
    /// Samples across and down.
    pub size: (usize, usize),
    /// The same with the padding that the transform needs.
    pub padded: (usize, usize),
    /// How many times the transform splits it: 5, or 4 when it is subsampled.
    pub splits: usize,
    /// Exact blocks across and down.
    pub blocks: (usize, usize),
    /// The slot of its first block. The planes of an RGB picture share their blocks.
    pub first_block: usize,
}

/// One band of one plane.
#[derive(Clone, Debug)]
pub struct Band {
    pub plane: usize,
    /// Its level, counted from the picture's full size.
    pub level: usize,
    /// Which split of its plane made it, from 0.
    pub split: usize,
    /// Bit 0 is set when it is high-pass across, bit 1 when it is high-pass down.
    pub orientation: usize,
    /// Coefficients across and down.
    pub size: (usize, usize),
    /// Tiles across and down.
    pub grid: (usize, usize),
    pub first_tile: usize,
    /// How the frame's step becomes this band's.
    pub scale: StepScale,
}

impl Band {
    /// The slots of its tiles, which go in raster order.
    pub fn tiles(&self) -> Range<usize> {
        self.first_tile..self.first_tile + self.grid.0 * self.grid.1
    }

    /// The column and row of one of its tiles.
    pub fn position(&self, tile: usize) -> (usize, usize) {
        let index = tile - self.first_tile;
        (index % self.grid.0, index / self.grid.0)
    }

    /// The slot of the tile at a column and row.
    pub fn tile_at(&self, (column, row): (usize, usize)) -> usize {
        self.first_tile + row * self.grid.0 + column
    }
}

/// Where an exact block lies.
#[derive(Clone, Debug)]
pub struct Block {
    /// One plane, or all three of an RGB picture.
    pub planes: Range<usize>,
    /// Its top left sample.
    pub origin: (usize, usize),
    /// How much of it is inside the picture.
    pub size: (usize, usize),
}

/// The layout of every frame of a stream. Slots number the tiles, coarsest first, then the blocks.
#[derive(Clone, Debug)]
pub struct Geometry {
    pub parameters: Parameters,
    pub planes: Vec<Plane>,
    /// In the order of their slots.
    pub bands: Vec<Band>,
    /// The number of tiles, and so the slot of the first block.
    pub tiles: usize,
    /// The number of tiles and blocks.
    pub slots: usize,
    /// The number of motion tiles in a predicted frame. Zero in version 1.
    pub motion_tiles: usize,
}

impl Geometry {
    pub fn new(parameters: &Parameters) -> Self {
        let format = &parameters.format;
        let pad = |side: u32| (side as usize).next_multiple_of(1 << LEVELS).max(4 << LEVELS);
        let mut planes: Vec<Plane> = (0..format.sampling.planes())
            .map(|plane| {
                let (across, down) = format.sampling.shifts(plane);
                let size = format.plane_size(plane);
                Plane {
                    size,
                    padded: (pad(format.width) >> across, pad(format.height) >> down),
                    splits: LEVELS - across as usize,
                    blocks: (size.0.div_ceil(TILE), size.1.div_ceil(TILE)),
                    first_block: 0,
                }
            })
            .collect();

        let dead_zone =
            if parameters.is_predicted() { DeadZone::Residual } else { DeadZone::Picture };
        let mut bands = Vec::new();
        let mut tiles = 0;
        for level in (0..LEVELS).rev() {
            for (index, plane) in planes.iter().enumerate() {
                let Some(split) = (level + plane.splits).checked_sub(LEVELS) else { continue };
                let size = (plane.padded.0 >> (split + 1), plane.padded.1 >> (split + 1));
                let grid = (size.0.div_ceil(TILE), size.1.div_ceil(TILE));
                for orientation in usize::from(level < LEVELS - 1)..4 {
                    let weight = parameters.weights.get(index, level, orientation);
                    let scale = StepScale::new(weight, parameters.precision, split, dead_zone);
                    let first_tile = tiles;
                    let plane = index;
                    bands.push(Band {
                        plane,
                        level,
                        split,
                        orientation,
                        size,
                        grid,
                        first_tile,
                        scale,
                    });
                    tiles += grid.0 * grid.1;
                }
            }
        }

        let mut slots = tiles;
        for plane in &mut planes {
            plane.first_block = if format.sampling == Sampling::Rgb { tiles } else { slots };
            slots = plane.first_block + plane.blocks.0 * plane.blocks.1;
        }
        let [across, down] =
            [format.width, format.height].map(|it| (it as usize).div_ceil(MOTION_BLOCK * TILE));
        let motion_tiles = if parameters.is_predicted() { across * down } else { 0 };
        Self { parameters: *parameters, planes, bands, tiles, slots, motion_tiles }
    }

    /// The geometry of the residuals of a predicted stream. A residual is a picture of version 1 with the
    /// same tiles and no blocks, whose depth is the stream's precision.
    pub fn residual(&self) -> Self {
        let mut parameters = Parameters { version: Version::One, ..self.parameters };
        parameters.format.depth = parameters.precision;
        Self { parameters, slots: self.tiles, motion_tiles: 0, ..self.clone() }
    }

    /// The band of a plane with this split and orientation. Only the last split has orientation 0.
    pub fn band(&self, plane: usize, split: usize, orientation: usize) -> Option<&Band> {
        let wanted = (plane, split, orientation);
        self.bands.iter().find(|band| (band.plane, band.split, band.orientation) == wanted)
    }

    /// The bands that one split makes of a plane, by orientation. None if it has no such split.
    pub fn split_bands(&self, plane: usize, split: usize) -> &[Band] {
        let mut splits = self.bands.chunk_by(|a, b| (a.plane, a.split) == (b.plane, b.split));
        splits.find(|bands| (bands[0].plane, bands[0].split) == (plane, split)).unwrap_or_default()
    }

    /// The band that `tile` belongs to.
    pub fn band_of(&self, tile: usize) -> &Band {
        &self.bands[self.bands.partition_point(|band| band.first_tile <= tile) - 1]
    }

    /// Every tile's slot and band, in order.
    pub fn tiles_with_bands(&self) -> impl Iterator<Item = (usize, &Band)> {
        self.bands.iter().flat_map(|band| band.tiles().map(move |tile| (tile, band)))
    }

    /// The slots of the blocks.
    pub fn blocks(&self) -> Range<usize> {
        self.tiles..self.slots
    }

    /// How many planes one block holds.
    pub fn planes_per_block(&self) -> usize {
        if self.parameters.format.sampling == Sampling::Rgb { 3 } else { 1 }
    }

    /// The block in `slot`.
    pub fn block(&self, slot: usize) -> Block {
        let end = self.planes.partition_point(|plane| plane.first_block <= slot);
        let plane = &self.planes[end - 1];
        let index = slot - plane.first_block;
        let origin = (index % plane.blocks.0 * TILE, index / plane.blocks.0 * TILE);
        let size = (TILE.min(plane.size.0 - origin.0), TILE.min(plane.size.1 - origin.1));
        Block { planes: end - self.planes_per_block()..end, origin, size }
    }

    /// The most bytes of a slot's payload that a decoder can come to read.
    pub fn max_payload_bytes(&self, slot: usize) -> usize {
        if slot < self.tiles {
            self.parameters.framing().max_tile_bytes()
        } else {
            MAX_TREE_BYTES * self.planes_per_block()
        }
    }
}

/// The column and row of the `index`th value of a tile, in Z order.
pub const fn z_position(index: usize) -> (usize, usize) {
    const fn even_bits(bits: usize) -> usize {
        bits & 1 | bits >> 1 & 2 | bits >> 2 & 4 | bits >> 3 & 8 | bits >> 4 & 16
    }
    (even_bits(index), even_bits(index >> 1))
}

/// Undoes [`z_position`].
pub const fn z_index(x: usize, y: usize) -> usize {
    const fn spread(bits: usize) -> usize {
        bits & 1 | (bits & 2) << 1 | (bits & 4) << 2 | (bits & 8) << 3 | (bits & 16) << 4
    }
    spread(x) | spread(y) << 1
}
