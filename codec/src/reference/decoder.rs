//! The reference decoder.

use super::tile_coder::{Context, tile_coder};
use super::{Grid, block, transform};
use crate::colour::ToRgb;
use crate::geometry::{Band, Geometry, TILE, z_position};
use crate::job::{Compensation, DecodeBackend};
use crate::slots::Slots;
use crate::syntax::record::Coding;
use crate::{Error, Format, Layout, Parameters, Picture, PictureRef, Sampling};

pub struct ReferenceDecoder {
    geometry: Geometry,
    picture: Picture,
}

impl ReferenceDecoder {
    pub fn new(geometry: &Geometry) -> Result<Self, Error> {
        let picture = Picture::new(geometry.parameters.format, Layout::Planar)?;
        Ok(Self { geometry: geometry.clone(), picture })
    }

    fn synthesise(&self, slots: &Slots<'_>, plane: usize) -> Grid {
        let bands = self.geometry.bands.iter().filter(|band| band.plane == plane);
        let bands: Vec<&Band> = bands.collect();
        let parameters = &self.geometry.parameters;
        let decode = |band| unpack_band(parameters, slots, band);
        let mut low = decode(bands[0]);
        for details in bands[1..].chunks(3) {
            let [across, down, both] = [0, 1, 2].map(|index| decode(details[index]));
            low = transform::inverse([&low, &across, &down, &both], details[0].scale.narrow);
        }
        let fraction = parameters.fraction_bits();
        let offset = i64::from(parameters.mid_grey()) + (1 << fraction >> 1);
        let max = parameters.format.max_sample().into();
        Grid::from_fn(self.geometry.planes[plane].size, |x, y| {
            ((i64::from(low.at(x, y)) + offset) >> fraction).clamp(0, max) as i32
        })
    }
}

impl DecodeBackend for ReferenceDecoder {
    fn decode(&mut self, slots: &Slots<'_>, _: Option<Compensation<'_>>) -> Result<(), Error> {
        let format = self.geometry.parameters.format;
        let mut planes: Vec<Grid> =
            (0..format.sampling.planes()).map(|plane| self.synthesise(slots, plane)).collect();
        if format.sampling == Sampling::Rgb {
            restore_rgb(&format, &mut planes);
        }
        for slot in self.geometry.blocks() {
            if let Some((_, payload)) = slots.get(slot) {
                block::unpack(
                    payload,
                    block::NO_BASE,
                    &self.geometry.block(slot),
                    Coding::Alone,
                    format.depth.into(),
                    &mut planes,
                );
            }
        }
        let sample = |plane: usize, x, y| planes[plane].at(x, y) as u16;
        self.picture = Picture::from_fn(format, Layout::Planar, sample)?;
        Ok(())
    }

    fn picture(&mut self) -> Result<PictureRef<'_>, Error> {
        Ok(self.picture.view())
    }
}

/// Turns the Y, Cb and Cr planes that the wavelet gave back into the planes of an RGB format.
fn restore_rgb(format: &Format, planes: &mut [Grid]) {
    let matrix = ToRgb::new(format, format.depth);
    for index in 0..planes[0].values.len() {
        let ycbcr = [0, 1, 2].map(|plane| planes[plane].values[index] << (16 - format.depth));
        for (plane, sample) in planes.iter_mut().zip(matrix.pixel(ycbcr)) {
            plane.values[index] = sample.into();
        }
    }
}

fn unpack_band(parameters: &Parameters, slots: &Slots<'_>, band: &Band) -> Grid {
    let mut grid = Grid::from_fn(band.size, |_, _| 0);
    for tile in band.tiles() {
        let Some((frame_step, payload)) = slots.get(tile) else { continue };
        let (column, row) = band.position(tile);
        let context = Context { parameters, band, slot: tile, frame_step };
        let coefficients = tile_coder(parameters.syntax).unpack(context, payload);
        for (index, coefficient) in coefficients.into_iter().enumerate() {
            let (x, y) = z_position(index);
            let (x, y) = (column * TILE + x, row * TILE + y);
            if x < grid.width && y < grid.height {
                grid.set(x, y, coefficient);
            }
        }
    }
    grid
}
