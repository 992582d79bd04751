//! Finds the blocks whose samples differ from the last picture's.

use std::ops::Range;

use super::InstructionSet;
use super::samples::{read_row, write_row};
use super::simd::{LINE_BYTES, VECTOR_BYTES, vectorised};
use super::strips::{block_rows, row_bytes, strips, take};
use super::threads::Crew;
use crate::geometry::{Geometry, TILE};
use crate::{Error, Layout, Picture, PictureRef};

/// One thread's row of samples, and the same as a planar picture holds them.
pub struct Rows {
    set: InstructionSet,
    samples: Vec<u16>,
    bytes: Vec<u8>,
}

impl Rows {
    pub fn new(set: InstructionSet, width: usize) -> Self {
        Self { set, samples: vec![0; width], bytes: vec![0; 2 * width] }
    }

    /// Copies a row of `picture` over `earlier`, marking the blocks in which that changes it.
    fn compare(
        &mut self,
        picture: &PictureRef<'_>,
        (plane, y): (usize, usize),
        earlier: &mut [u8],
        changed: &mut [bool],
    ) {
        let Self { set, samples, bytes } = self;
        let format = picture.format();
        let planar = plane == 0 && picture.layout() == Layout::SemiPlanar
            || matches!(picture.layout(), Layout::Planar | Layout::PlanarRgb);
        vectorised!(set, |simd| {
            let row = if planar && format.depth == 8 {
                picture.row(plane, y)
            } else {
                let samples = &mut samples[..format.plane_size(plane).0];
                read_row(picture, plane, (0, y), samples);
                write_row(samples, format.depth, bytes);
                &bytes[..earlier.len()]
            };
            // A block's row is one vector, or two of deep samples.
            let shift = u32::from(format.depth > 8);
            // Neither picture starts in cache. The new one's rows seldom have much padding.
            let ahead = 2 * earlier.len();
            let (vectors, rest) = row.as_chunks::<VECTOR_BYTES>();
            let (earlier, earlier_rest) = earlier.as_chunks_mut::<VECTOR_BYTES>();
            for (index, (new, old)) in vectors.iter().zip(earlier).enumerate() {
                simd.prefetch_ahead(new, ahead, LINE_BYTES);
                simd.prefetch_ahead(old, ahead, LINE_BYTES);
                let new = simd.load(new);
                changed[index >> shift] |= simd.mask8(simd.equal8(new, simd.load(old))) != u32::MAX;
                simd.store(old, new);
            }
            if !rest.is_empty() && rest != earlier_rest {
                changed[vectors.len() >> shift] = true;
                earlier_rest.copy_from_slice(rest);
            }
        });
    }
}

pub struct Changes {
    earlier: Picture,
    first: bool,
    /// Plane after plane, whether each block changed.
    blocks: Vec<bool>,
    /// By plane, the blocks across and down.
    grids: [(usize, usize); 3],
}

impl Changes {
    pub fn new(geometry: &Geometry) -> Result<Self, Error> {
        let earlier = Picture::new(geometry.parameters.format, Layout::Planar)?;
        let grids = [0, 1, 2].map(|plane| geometry.planes.get(plane).map_or((0, 0), |p| p.blocks));
        let blocks = vec![true; grids.iter().map(|grid| grid.0 * grid.1).sum()];
        Ok(Self { earlier, first: true, blocks, grids })
    }

    /// Marks the block slots that changed. The picture holds the samples that are coded.
    pub fn compare<W: AsMut<Rows> + Send>(
        &mut self,
        crew: &mut Crew<W>,
        picture: &PictureRef<'_>,
        changed: &mut [bool],
    ) {
        let format = *self.earlier.format();
        self.blocks.fill(std::mem::take(&mut self.first));
        let mut rest = &mut self.blocks[..];
        let marks = self.grids.map(|grid| take(&mut rest, grid.0 * grid.1));
        let tasks = block_rows(&mut self.earlier).zip(strips(marks, self.grids.map(|grid| grid.0)));
        crew.share(tasks.enumerate(), |worker, (row, (earlier, marks))| {
            for (plane, (earlier, marks)) in earlier.into_iter().zip(marks).enumerate() {
                let rows = earlier.chunks_mut(row_bytes(&format)[plane].max(1));
                for (y, earlier) in (row * TILE..).zip(rows) {
                    worker.as_mut().compare(picture, (plane, y), earlier, marks);
                }
            }
        });
        // The planes of an RGB picture share their slots, and each affects all of Y, Cb and Cr.
        changed.fill(false);
        for marks in self.blocks.chunks(changed.len()) {
            changed.iter_mut().zip(marks).for_each(|(changed, mark)| *changed |= mark);
        }
        self.blocks.chunks_mut(changed.len()).for_each(|marks| marks.copy_from_slice(changed));
    }

    /// Whether anything changed in these rows of blocks of a plane.
    pub fn in_rows(&self, plane: usize, rows: Range<usize>) -> bool {
        let first: usize = self.grids[..plane].iter().map(|grid| grid.0 * grid.1).sum();
        let across = self.grids[plane].0;
        self.blocks[first..][rows.start * across..rows.end * across].contains(&true)
    }
}
