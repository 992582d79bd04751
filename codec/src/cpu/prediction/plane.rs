//! Planes with margins that repeat their edges, so that a vector may point outside the picture.

use std::ops::Range;

use crate::cpu::buffer::Buffer;
use crate::cpu::simd::{LINE_BYTES, Simd, Window, WindowMut};
use crate::cpu::strips::take;
use crate::geometry::MOTION_BLOCK;
use crate::{Format, Layout, PictureRef, PlaneRef};

/// The samples beyond each edge. It is more than a motion block with the filter's taps and with the
/// bytes that whole vectors read beyond those.
const MARGIN: usize = 32;
/// A block that starts this far before the picture lies wholly in the margin, taps included.
const FURTHEST_BEFORE: isize = MOTION_BLOCK as isize + 2;

/// A sample's column and row, which may lie in the margins.
pub type Point = (isize, isize);

/// How a plane lies in memory.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub width: usize,
    pub height: usize,
    /// The bytes from one row to the next.
    pub stride: usize,
    /// The bytes of a sample.
    pub unit: usize,
}

impl Shape {
    /// Where a sample lies in memory that starts with row `top`.
    #[inline(always)]
    fn offset(&self, (x, y): Point, top: isize) -> usize {
        let row = (y.wrapping_sub(top) as usize).wrapping_mul(self.stride);
        row.wrapping_add(MARGIN.wrapping_add_signed(x).wrapping_shl(self.unit as u32 / 2))
    }

    /// Whether the margins hold a motion block with this corner, and the taps around it.
    #[inline(always)]
    pub fn holds(&self, (x, y): Point) -> bool {
        let holds = |place: isize, side: usize| {
            place.wrapping_add(FURTHEST_BEFORE) as usize
                <= side.wrapping_add(FURTHEST_BEFORE as usize)
        };
        holds(x, self.width) && holds(y, self.height)
    }

    /// Moves the corner of a motion block that lies far outside the picture to a place in the margins
    /// where the block has the same samples.
    #[inline(always)]
    pub fn within_margins(&self, point: Point) -> Point {
        if self.holds(point) { point } else { self.clamp(point) }
    }

    #[cold]
    #[inline(never)]
    fn clamp(&self, (x, y): Point) -> Point {
        let clamp = |place: isize, side: usize| place.clamp(-FURTHEST_BEFORE, side as isize);
        (clamp(x, self.width), clamp(y, self.height))
    }
}

#[derive(Default)]
pub struct Plane {
    pub shape: Shape,
    buffer: Buffer,
}

impl Plane {
    pub fn new((width, height): (usize, usize), unit: usize) -> Self {
        // An odd number of cache lines keeps the rows of a block from sharing cache sets.
        let stride = (((width + 2 * MARGIN) * unit).div_ceil(LINE_BYTES) | 1) * LINE_BYTES;
        let buffer = Buffer::new(stride * (height + 2 * MARGIN));
        Self { shape: Shape { width, height, stride, unit }, buffer }
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        View { shape: self.shape, bytes: self.buffer.values() }
    }

    /// Cuts the plane into strips of this many `rows`, of which the first starts `lead` rows above the
    /// picture. The first and the last strip also get the margins beyond them. Empty ones follow for ever.
    pub fn strips(&mut self, rows: usize, lead: usize) -> impl Iterator<Item = Strip<'_>> {
        let (shape, mut rest) = (self.shape, self.buffer.values_mut::<u8>());
        let mut top = -(MARGIN as isize);
        (1..).map(move |count| {
            let end = count * rows - lead;
            let bottom = if end < shape.height { end } else { shape.height + MARGIN } as isize;
            let bytes = take(&mut rest, (bottom - top) as usize * shape.stride);
            let rows = (top.max(0) as usize).min(shape.height)..end.min(shape.height);
            Strip { shape, rows, top: std::mem::replace(&mut top, bottom), bytes }
        })
    }
}

/// A plane to read from.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub shape: Shape,
    bytes: &'a [u8],
}

impl<'a> View<'a> {
    /// The bytes from a sample to the end of the plane.
    #[inline(always)]
    pub fn from(&self, point: Point) -> &'a [u8] {
        &self.bytes[self.shape.offset(point, -(MARGIN as isize))..]
    }

    /// The rows from `y` on.
    pub fn rows_from(&self, y: usize) -> PlaneRef<'a> {
        PlaneRef { bytes: self.from((0, y as isize)), stride: self.shape.stride }
    }

    /// The window of this many rows whose corner is `point`.
    #[inline(always)]
    pub fn window<const WIDTH: usize>(&self, point: Point, rows: usize) -> Window<'a, WIDTH> {
        Window::new(self.from(point), self.shape.stride, rows)
    }

    /// Asks for the `index`th piece of `bytes` bytes, counted through memory from the start of row `y`.
    ///
    /// Work on blocks walks along many rows at once, which the processor does not foresee. So each block
    /// asks for a piece of its own size from the rows that later blocks will need.
    #[inline(always)]
    pub fn prefetch<S: Simd>(&self, simd: S, y: isize, index: usize, bytes: usize) {
        let start = self.shape.offset((0, y), -(MARGIN as isize));
        simd.prefetch_ahead(self.bytes, start.wrapping_add(index.wrapping_mul(bytes)), bytes);
    }

    /// The sample at any place, or outside the picture the nearest one.
    #[inline(always)]
    pub fn nearest(&self, point: Point) -> u16 {
        let bytes = self.from(self.shape.within_margins(point));
        u16::from_le_bytes([bytes[0], if self.shape.unit == 2 { bytes[1] } else { 0 }])
    }

    /// Whether a rectangle of `size` at `point` has the samples of one at `other_point` of a plane of
    /// the same shape.
    #[inline(always)]
    pub fn equals(
        &self,
        point: Point,
        other: &Self,
        other_point: Point,
        size: (usize, usize),
    ) -> bool {
        let (a, b, stride) = (self.from(point), other.from(other_point), self.shape.stride);
        // With a known length, comparing a row is a few instructions and not a call.
        match size.0 * self.shape.unit {
            8 => rows_equal::<8>(a, b, stride, size.1),
            16 => rows_equal::<16>(a, b, stride, size.1),
            32 => rows_equal::<32>(a, b, stride, size.1),
            bytes => (0..size.1).all(|y| a[y * stride..][..bytes] == b[y * stride..][..bytes]),
        }
    }
}

#[inline(always)]
fn rows_equal<const WIDTH: usize>(a: &[u8], b: &[u8], stride: usize, rows: usize) -> bool {
    let (a, b) = (Window::<WIDTH>::new(a, stride, rows), Window::new(b, stride, rows));
    for y in 0..usize::from(rows as u8) {
        if a.row(y) != b.row(y) {
            return false;
        }
    }
    true
}

/// Some rows of a plane, for one thread to write.
pub struct Strip<'a> {
    pub shape: Shape,
    /// Those of its rows that are inside the picture.
    pub rows: Range<usize>,
    top: isize,
    bytes: &'a mut [u8],
}

impl Strip<'_> {
    /// The bytes from a sample to the end of the strip.
    #[inline(always)]
    pub fn from(&mut self, point: Point) -> &mut [u8] {
        &mut self.bytes[self.shape.offset(point, self.top)..]
    }

    /// The window of this many rows whose corner is `point`.
    #[inline(always)]
    pub fn window<const WIDTH: usize>(
        &mut self,
        point: Point,
        rows: usize,
    ) -> WindowMut<'_, WIDTH> {
        let stride = self.shape.stride;
        WindowMut::new(self.from(point), stride, rows)
    }

    /// Like [`View::prefetch`], for the rows after the strip.
    #[inline(always)]
    pub fn prefetch_next<S: Simd>(&self, simd: S, index: usize, bytes: usize) {
        simd.prefetch_ahead(
            self.bytes,
            self.bytes.len().wrapping_add(index.wrapping_mul(bytes)),
            bytes,
        );
    }

    /// The bytes from the strip's first sample inside the picture on, if it has any.
    pub fn inside(&mut self) -> &mut [u8] {
        if self.rows.is_empty() { &mut [] } else { self.from((0, self.rows.start as isize)) }
    }

    /// The same to read.
    pub fn view_inside(&mut self) -> PlaneRef<'_> {
        PlaneRef { stride: self.shape.stride, bytes: self.inside() }
    }

    /// The samples of a row of the picture.
    #[inline(always)]
    pub fn row(&mut self, y: usize) -> &mut [u8] {
        let bytes = self.shape.width * self.shape.unit;
        &mut self.from((0, y as isize))[..bytes]
    }

    /// Sets every sample, those of the margins too.
    pub fn fill(&mut self, sample: u16) {
        match self.shape.unit {
            2 => bytemuck::cast_slice_mut(self.bytes).fill(sample),
            _ => self.bytes.fill(sample as u8),
        }
    }

    /// Repeats the picture's edges over the strip's margins.
    pub fn extend_edges(&mut self) {
        fn extend<T: Copy>(row: &mut [T], width: usize) {
            let (first, last) = (row[MARGIN], row[MARGIN + width - 1]);
            row[..MARGIN].fill(first);
            row[MARGIN + width..][..MARGIN].fill(last);
        }
        if self.rows.is_empty() {
            return;
        }
        let Shape { width, stride, unit, .. } = self.shape;
        let [start, end] =
            [self.rows.start, self.rows.end].map(|y| (y as isize - self.top) as usize * stride);
        for row in self.bytes[start..end].chunks_mut(stride) {
            match unit {
                2 => extend::<u16>(bytemuck::cast_slice_mut(row), width),
                _ => extend(row, width),
            }
        }
        for above in (0..start).step_by(stride) {
            self.bytes.copy_within(start..start + stride, above);
        }
        for below in (end..self.bytes.len()).step_by(stride) {
            self.bytes.copy_within(end - stride..end, below);
        }
    }
}

/// The planes of a picture. Those that its format lacks are empty.
#[derive(Default)]
pub struct Planes(pub [Plane; 3]);

impl Planes {
    pub fn new(format: &Format) -> Self {
        Self([0, 1, 2].map(|plane| match plane < format.sampling.planes() {
            true => Plane::new(format.plane_size(plane), format.sample_bytes()),
            false => Plane::default(),
        }))
    }

    pub fn views(&self) -> [View<'_>; 3] {
        self.0.each_ref().map(Plane::view)
    }

    /// The picture inside the margins. `format` is the one that the planes were made for.
    pub fn picture(&self, format: &Format) -> PictureRef<'_> {
        let planes = self.views().map(|view| match view.shape.height {
            0 => PlaneRef::default(),
            _ => view.rows_from(0),
        });
        PictureRef::new(*format, Layout::Planar, &planes).expect("the planes have this format")
    }

    /// Uses the planes as room for the same rows as other `strips` have, which must not be too many.
    pub fn stand_in(&mut self, strips: &[Strip<'_>; 3]) -> [Strip<'_>; 3] {
        let ([a, b, c], [first, second, third]) = (&mut self.0, strips);
        [(a, first), (b, second), (c, third)].map(|(plane, strip)| Strip {
            shape: plane.shape,
            rows: strip.rows.clone(),
            top: strip.top,
            bytes: plane.buffer.values_mut(),
        })
    }

    /// The [strips](Plane::strips) of all planes together, until every plane has run out. `cut` gives
    /// each plane's rows and lead.
    pub fn strips(
        &mut self,
        cut: impl Fn(usize) -> (usize, usize),
    ) -> impl Iterator<Item = [Strip<'_>; 3]> {
        let [first, second, third] = &mut self.0;
        let [a, b, c] = [(first, cut(0)), (second, cut(1)), (third, cut(2))]
            .map(|(plane, (rows, lead))| plane.strips(rows, lead));
        let strips = a.zip(b).zip(c).map(|((a, b), c)| [a, b, c]);
        strips.take_while(|strips| strips.iter().any(|strip| !strip.rows.is_empty()))
    }
}
