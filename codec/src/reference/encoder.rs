//! The reference encoder's kernels. It finds every size by writing the bits.

use super::tile_coder::{Context, largest, tile_coder};
use super::{Grid, block, import, transform, tree};
use crate::PictureRef;
use crate::geometry::{Band, Geometry, TILE, TILE_AREA, z_position};
use crate::rate::{Mode, Placement, Size, Survey, sampled_index};
use crate::software::Kernels;
use crate::syntax::record::Coding;

pub struct ReferenceKernels {
    geometry: Geometry,
    samples: Vec<Grid>,
    tiles: Vec<tree::Values>,
}

impl ReferenceKernels {
    pub fn new(geometry: &Geometry) -> Self {
        Self {
            geometry: geometry.clone(),
            samples: Vec::new(),
            tiles: vec![[0; TILE_AREA]; geometry.tiles],
        }
    }

    fn block_payload(&self, slot: usize) -> Vec<u8> {
        let depth = self.geometry.parameters.format.depth.into();
        block::pack(&self.samples, block::NO_BASE, &self.geometry.block(slot), Coding::Alone, depth)
    }

    /// No bytes at all when every magnitude is zero.
    fn tile_payload(&self, tile: usize, frame_step: u8) -> Vec<u8> {
        let (parameters, band) = (&self.geometry.parameters, self.geometry.band_of(tile));
        let context = Context { parameters, band, slot: tile, frame_step };
        tile_coder(parameters.syntax).pack(context, &self.tiles[tile])
    }
}

impl Kernels for ReferenceKernels {
    fn load(&mut self, picture: &PictureRef<'_>) {
        let format = picture.format();
        let planes = (0..format.sampling.planes()).map(|p| import::exact_plane(picture, format, p));
        self.samples = planes.collect();
    }

    fn count_blocks(&mut self, _: &PictureRef<'_>, modes: &mut [Mode]) {
        for slot in self.geometry.blocks() {
            if let Mode::Block(_, bytes) = &mut modes[slot] {
                *bytes = self.block_payload(slot).len() as u16;
            }
        }
    }

    fn forward(&mut self, picture: &PictureRef<'_>) {
        let parameters = &self.geometry.parameters;
        for (index, plane) in self.geometry.planes.iter().enumerate() {
            let samples = import::wavelet_plane(picture, &parameters.format, index);
            let mut low = Grid::from_fn(plane.padded, |x, y| {
                let sample = samples.at(x.min(plane.size.0 - 1), y.min(plane.size.1 - 1));
                (sample << parameters.fraction_bits()) - parameters.mid_grey()
            });
            for split in 0..plane.splits {
                let bands =
                    [0, 1, 2, 3].map(|orientation| self.geometry.band(index, split, orientation));
                let grids = transform::forward(low, bands[1].is_some_and(|band| band.scale.narrow));
                for (band, grid) in bands.into_iter().zip(&grids) {
                    let Some(band) = band else { continue };
                    for tile in band.tiles() {
                        self.tiles[tile] = cut_tile(grid, band, tile);
                    }
                }
                [low, _, _, _] = grids;
            }
        }
    }

    fn survey(&mut self, survey: &mut Survey) {
        for band in &self.geometry.bands {
            let sample = |tile: usize| {
                std::array::from_fn(|index| {
                    let sampled = 64 * index + sampled_index(tile, index);
                    let around = |count| &self.tiles[tile][sampled / count * count..][..count];
                    [64, 16, 4, 1].map(|count| Size::of(largest(around(count))))
                })
            };
            survey.add(
                self.geometry.parameters.framing().size_model(),
                &band.scale,
                band.tiles().map(sample),
            );
        }
    }

    fn count(&mut self, ladder: &[u8], modes: &mut [Mode]) {
        for (tile, mode) in modes.iter_mut().enumerate() {
            if let Mode::Tile(sizes) = mode {
                for (bytes, &step) in sizes.iter_mut().zip(ladder) {
                    *bytes = self.tile_payload(tile, step).len() as u16;
                }
            }
        }
    }

    fn pack(&mut self, _: &PictureRef<'_>, placements: &[Placement], frame: &mut [u8]) {
        for placement in placements {
            let slot = placement.slot as usize;
            let payload = if slot < self.geometry.tiles {
                self.tile_payload(slot, placement.step)
            } else {
                self.block_payload(slot)
            };
            frame[placement.payload()].copy_from_slice(&payload);
        }
    }
}

/// The coefficients of `tile` in Z order, zero outside the band.
fn cut_tile(grid: &Grid, band: &Band, tile: usize) -> tree::Values {
    let (column, row) = band.position(tile);
    std::array::from_fn(|index| {
        let (x, y) = z_position(index);
        let (x, y) = (column * TILE + x, row * TILE + y);
        if x < grid.width && y < grid.height { grid.at(x, y) } else { 0 }
    })
}
