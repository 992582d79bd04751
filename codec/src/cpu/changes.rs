//! Finds the blocks whose samples differ from the last picture's.
//!
//! A copy of the last picture is kept to compare with. Where the picture moves, a block nearly
//! always differs in its first row, so little of the copy is ever read. It is therefore written
//! with non-temporal stores, which do not push the coefficients out of the cache.

use std::ops::Range;

use super::InstructionSet;
use super::buffer::Buffer;
use super::samples::{read_row, write_row};
use super::simd::{LINE_BYTES, Simd, VECTOR_BYTES, vectorised};
use super::strips::{strips, take};
use super::threads::{Height, WorkerPool};
use crate::geometry::{Geometry, TILE};
use crate::{Format, Layout, PictureRef, PlaneRef, Sampling};

/// One thread's room for rows whose bytes cannot be compared as they come.
pub struct Rows {
    set: InstructionSet,
    samples: Vec<u16>,
    bytes: Buffer,
}

impl Rows {
    pub fn new(set: InstructionSet, width: usize) -> Self {
        Self { set, samples: vec![0; width], bytes: Buffer::new(2 * TILE * width) }
    }

    /// These rows of a component, in a form whose bytes are equal if and only if the samples are.
    fn comparable<'a>(
        &'a mut self,
        picture: &PictureRef<'a>,
        plane: usize,
        rows: Range<usize>,
    ) -> PlaneRef<'a> {
        let format = picture.format();
        if format.depth == 8 && (plane == 0 || picture.layout() != Layout::SemiPlanar) {
            let PlaneRef { bytes, stride } = picture.planes()[plane];
            return PlaneRef { bytes: &bytes[rows.start * stride..], stride };
        }
        let samples = &mut self.samples[..format.plane_size(plane).0];
        let (bytes, stride) = (self.bytes.values_mut(), samples.len() * format.sample_bytes());
        vectorised!(self.set, |_| {
            for (y, row) in rows.zip(bytes.chunks_mut(stride)) {
                read_row(picture, plane, (0, y), samples);
                write_row(samples, format.depth, row);
            }
        });
        PlaneRef { bytes: self.bytes.values(), stride }
    }
}

/// How a plane is kept. With 8-bit RGBA or BGRA, the first holds whole pixels and the others nothing.
#[derive(Clone, Copy, Default)]
struct Shape {
    row_bytes: usize,
    rows: usize,
    /// Blocks across and down.
    grid: (usize, usize),
    /// The bytes of a sample, or of a pixel.
    unit: usize,
}

impl Shape {
    fn stride(&self) -> usize {
        self.row_bytes.next_multiple_of(LINE_BYTES)
    }

    /// Marks the blocks in which a row of them differs from `earlier`, which it then replaces.
    fn update(
        self,
        set: InstructionSet,
        new: PlaneRef<'_>,
        earlier: &mut [u8],
        marks: &mut [bool],
    ) {
        let row = move |y: usize| &new.bytes[y * new.stride..][..self.row_bytes];
        vectorised!(set, |simd| {
            let significant = if self.unit == 4 { 0x7777_7777 } else { u32::MAX };
            let width = TILE * self.unit;
            for (y, old) in earlier.chunks(self.stride()).enumerate() {
                let blocks = row(y).chunks(width).zip(old.chunks(width));
                let mut all = true;
                for (mark, (new, old)) in marks.iter_mut().zip(blocks) {
                    if !*mark {
                        simd.prefetch_ahead(old, 2 * self.stride(), LINE_BYTES);
                        *mark = unequal_bytes(simd, new, old) & significant != 0;
                        all &= *mark;
                    }
                }
                if all {
                    break;
                }
            }
            if marks.contains(&true) {
                let rows = earlier.chunks_mut(self.stride()).enumerate();
                simd.copy_past_cache(rows.map(|(y, old)| (row(y), old)), new.stride);
            }
        });
    }
}

/// For each place in a vector, whether any byte of `new` there differs from `old`, which is padded.
#[inline(always)]
fn unequal_bytes<S: Simd>(simd: S, new: &[u8], old: &[u8]) -> u32 {
    let (vectors, rest) = new.as_chunks::<VECTOR_BYTES>();
    let mut equal = simd.splat8(255);
    for (new, old) in vectors.iter().zip(old.as_chunks::<VECTOR_BYTES>().0) {
        equal = simd.and(equal, simd.equal8(simd.load(new), simd.load(old)));
    }
    let rest = rest.iter().zip(&old[VECTOR_BYTES * vectors.len()..]).enumerate();
    rest.fold(!simd.mask8(equal), |mask, (place, (new, old))| mask | u32::from(new != old) << place)
}

pub struct Changes {
    shapes: [Shape; 3],
    earlier: [Buffer; 3],
    first: bool,
    /// Plane after plane, whether each block changed.
    marks: Vec<bool>,
    /// Whether the planes share their slots.
    shared: bool,
}

impl Changes {
    /// For pictures that come in `layout`.
    pub fn new(geometry: &Geometry, layout: Layout) -> Self {
        let format @ Format { depth, sampling, .. } = geometry.parameters.format;
        let shared = sampling == Sampling::Rgb;
        let packed = shared && depth == 8 && layout.planes(&format) == 1;
        let (planes, unit) = if packed { (1, 4) } else { (3, format.sample_bytes()) };
        let mut shapes = [Shape::default(); 3];
        for (shape, plane) in shapes[..planes].iter_mut().zip(&geometry.planes) {
            *shape = Shape {
                row_bytes: plane.size.0 * unit,
                rows: plane.size.1,
                grid: plane.blocks,
                unit,
            };
        }
        let earlier = shapes.map(|shape| Buffer::new(shape.stride() * shape.rows));
        let marks = vec![true; shapes.iter().map(|shape| shape.grid.0 * shape.grid.1).sum()];
        Self { shapes, earlier, first: true, marks, shared }
    }

    /// Marks the block slots that changed. The picture holds the samples that are coded.
    ///
    /// `then` gets each row of blocks that changed while it is in cache, with its item of `extras`.
    pub fn compare<W: AsMut<Rows> + Send, X: Send>(
        &mut self,
        pool: &mut WorkerPool<W>,
        picture: &PictureRef<'_>,
        changed: &mut [bool],
        extras: impl Iterator<Item = X>,
        then: impl Fn(&mut W, usize, X) + Sync,
    ) {
        let shapes = self.shapes;
        self.marks.fill(std::mem::take(&mut self.first));
        let mut rest = &mut self.marks[..];
        let marks = shapes.map(|shape| take(&mut rest, shape.grid.0 * shape.grid.1));
        let marks = strips(marks, shapes.map(|shape| shape.grid.0));
        let earlier = self.earlier.each_mut().map(Buffer::values_mut);
        let earlier = strips(earlier, shapes.map(|shape| TILE * shape.stride()));
        pool.share(
            Height::by_row(earlier.zip(marks).zip(extras), shapes[0].grid.1),
            |worker, (row, ((earlier, marks), extra))| {
                let (scratch, mut any): (&mut Rows, _) = (worker.as_mut(), false);
                for (plane, (earlier, marks)) in earlier.into_iter().zip(marks).enumerate() {
                    if !marks.is_empty() {
                        let (set, rows) =
                            (scratch.set, row * TILE..shapes[plane].rows.min((row + 1) * TILE));
                        shapes[plane].update(
                            set,
                            scratch.comparable(picture, plane, rows),
                            earlier,
                            marks,
                        );
                        any |= marks.contains(&true);
                    }
                }
                if any {
                    then(worker, row, extra);
                }
            },
        );
        // Each plane of an RGB picture affects all of Y, Cb and Cr.
        changed.fill(false);
        for marks in self.marks.chunks(changed.len()) {
            changed.iter_mut().zip(marks).for_each(|(changed, mark)| *changed |= mark);
        }
        self.marks[..changed.len()].copy_from_slice(changed);
    }

    /// Whether anything changed in these rows of blocks of a plane.
    pub fn in_rows(&self, plane: usize, rows: Range<usize>) -> bool {
        let plane = if self.shared { 0 } else { plane };
        let first: usize =
            self.shapes[..plane].iter().map(|shape| shape.grid.0 * shape.grid.1).sum();
        let across = self.shapes[plane].grid.0;
        self.marks[first..][rows.start * across..rows.end * across].contains(&true)
    }
}
