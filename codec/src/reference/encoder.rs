//! The reference encoder's kernels. It finds every size by writing the bits.

use super::tile_coder::{Context, largest, tile_coder};
use super::{Grid, block, import, transform, tree};
use crate::PictureRef;
use crate::geometry::{Band, Geometry, TILE, TILE_AREA, z_position};
use crate::rate::{Mode, Placement, Size, Survey, sampled_index};
use crate::software::Kernels;

pub struct ReferenceKernels {
    geometry: Geometry,
    samples: Vec<Grid>,
    earlier_samples: Vec<Grid>,
    tiles: Vec<tree::Values>,
}

impl ReferenceKernels {
    pub fn new(geometry: &Geometry) -> Self {
        Self {
            geometry: geometry.clone(),
            samples: Vec::new(),
            earlier_samples: Vec::new(),
            tiles: vec![[0; TILE_AREA]; geometry.tiles],
        }
    }

    fn block_payload(&self, slot: usize) -> Vec<u8> {
        let depth = self.geometry.parameters.format.depth.into();
        block::pack(&self.samples, &self.geometry.block(slot), depth)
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
        self.earlier_samples = std::mem::replace(&mut self.samples, planes.collect());
    }

    fn compare_blocks(&mut self, _: &PictureRef<'_>, changed: &mut [bool]) {
        for slot in self.geometry.blocks() {
            let block = self.geometry.block(slot);
            let differs = |plane: usize, x, y| {
                let earlier = self.earlier_samples.get(plane).map(|earlier| earlier.at(x, y));
                earlier != Some(self.samples[plane].at(x, y))
            };
            changed[slot] = block.planes.clone().any(|plane| {
                (block.origin.1..block.origin.1 + block.size.1).any(|y| {
                    (block.origin.0..block.origin.0 + block.size.0).any(|x| differs(plane, x, y))
                })
            });
        }
    }

    fn count_blocks(&mut self, _: &PictureRef<'_>, modes: &mut [Mode]) {
        for slot in self.geometry.blocks() {
            if let Mode::Block(bytes) | Mode::Offer(bytes) = &mut modes[slot] {
                *bytes = self.block_payload(slot).len() as u16;
            }
        }
    }

    fn forward(&mut self, picture: &PictureRef<'_>, mut changed: Option<&mut [bool]>) {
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
                        let coefficients = cut_tile(grid, band, tile);
                        if let Some(changed) = &mut changed {
                            changed[tile] = coefficients != self.tiles[tile];
                        }
                        self.tiles[tile] = coefficients;
                    }
                }
                [low, _, _, _] = grids;
            }
        }
    }

    fn survey(&mut self, modes: &[Mode], survey: &mut Survey) {
        for band in &self.geometry.bands {
            let sample = |tile: usize| {
                std::array::from_fn(|index| {
                    let sampled = 64 * index + sampled_index(tile, index);
                    let around = |count| &self.tiles[tile][sampled / count * count..][..count];
                    [64, 16, 4, 1].map(|count| Size::of(largest(around(count))))
                })
            };
            let tiles = band.tiles().filter(|&tile| matches!(modes[tile], Mode::Tile(_)));
            survey.add(
                self.geometry.parameters.framing().size_model(),
                &band.scale,
                tiles.map(sample),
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
