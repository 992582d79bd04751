//! The reference encoder's kernels. It finds every size by writing the bits.

use super::bits::BitWriter;
use super::{Grid, block, import, transform, tree};
use crate::geometry::{Band, Geometry, TILE, TILE_AREA, z_position};
use crate::quantiser::Quantiser;
use crate::rate::{Fate, Placement, Size, Survey, Tally, sampled_index};
use crate::software::Kernels;
use crate::{PictureRef, Syntax, pyrowave};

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
        block::encode(&self.samples, &self.geometry.block(slot), depth)
    }

    /// No bytes at all when every magnitude is zero.
    fn tile_payload(&self, tile: usize, frame_step: u8) -> Vec<u8> {
        let (parameters, band) = (&self.geometry.parameters, self.geometry.band_of(tile));
        if parameters.syntax == Syntax::PyroWave {
            let quantiser = pyrowave::steps::Quantiser::new(parameters, band, frame_step);
            let source = pyrowave::write::Tile::gather(&pyrowave::write::Z_ORDER, |place| {
                self.tiles[tile][place]
            });
            let mut block = vec![0; source.count(quantiser).into()];
            if !block.is_empty() {
                source.write(tile as u32, quantiser, &mut block);
            }
            return block;
        }
        let quantiser = Quantiser::new(&band.scale, frame_step);
        let values = quantise(&self.tiles[tile], &quantiser);
        let mut bits = BitWriter::default();
        if values != [0; TILE_AREA] {
            tree::write(&values, &mut bits);
        }
        bits.finish()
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

    fn count_blocks(&mut self, _: &PictureRef<'_>, fates: &mut [Fate]) {
        for slot in self.geometry.blocks() {
            if let Fate::Block(bytes) | Fate::Offer(bytes) = &mut fates[slot] {
                *bytes = self.block_payload(slot).len() as u16;
            }
        }
    }

    fn transform(&mut self, picture: &PictureRef<'_>, mut changed: Option<&mut [bool]>) {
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
                let grids = transform::split(low, bands[1].is_some_and(|band| band.scale.narrow));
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

    fn survey(&mut self, fates: &[Fate], survey: &mut Survey) {
        for band in &self.geometry.bands {
            let size = |values: &[i32]| Size::of(largest(values));
            let mut tally = Tally::default();
            for tile in band.tiles().filter(|&tile| matches!(fates[tile], Fate::Tile(_))) {
                let values = &self.tiles[tile];
                let patches = std::array::from_fn(|index| {
                    let sampled = 64 * index + sampled_index(tile, index);
                    [64, 16, 4, 1].map(|count| size(&values[sampled / count * count..][..count]))
                });
                if self.geometry.parameters.syntax == Syntax::PyroWave {
                    survey.add_pyrowave(&band.scale, &patches);
                    continue;
                }
                tally.add_root(size(values));
                values.chunks(256).for_each(|node| tally.add_inner(size(node)));
                for [largest, sample @ ..] in patches {
                    tally.add_inner(largest);
                    tally.add_sample(sample);
                }
            }
            survey.add(&band.scale, &tally);
        }
    }

    fn count_tiles(&mut self, ladder: &[u8], fates: &mut [Fate]) {
        for (tile, fate) in fates.iter_mut().enumerate() {
            if let Fate::Tile(sizes) = fate {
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

fn largest(values: &[i32]) -> u32 {
    values.iter().fold(0, |largest, value| largest.max(value.unsigned_abs()))
}

fn quantise(coefficients: &tree::Values, quantiser: &Quantiser) -> tree::Values {
    let mut values = [0; TILE_AREA];
    for (group, out) in coefficients.chunks(16).zip(values.chunks_mut(16)) {
        if largest(group) < quantiser.group_threshold {
            continue;
        }
        for (quad, out) in group.chunks(4).zip(out.chunks_mut(4)) {
            if largest(quad) >= quantiser.quad_threshold {
                for (coefficient, out) in quad.iter().zip(out) {
                    *out = quantiser.magnitude(coefficient.unsigned_abs()) as i32
                        * coefficient.signum();
                }
            }
        }
    }
    values
}
