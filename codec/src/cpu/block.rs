//! The kernels for exact blocks. Residuals wrap around at the depth of the samples, so 16-bit lanes
//! are always enough.

use super::pairs::{Rebuilt, arrange_pair};
use super::samples::{read_planar_row, read_row, write_row};
use super::simd::{Simd, Window, vectorised};
use super::tile::Coder;
use super::tree::{Pair, Reader, Tree, Values, Writer};
use crate::geometry::{Block, MOTION_BLOCK, TILE, TILE_AREA};
use crate::motion::Field;
use crate::syntax::record::Coding;
use crate::{Format, Layout, PictureRef, PlaneRef, Sampling};

/// The side of the squares in which a block is either copied or not: the smallest motion block.
const SQUARE: usize = MOTION_BLOCK / 2;
/// The squares across a block, and down it.
const SQUARES: usize = TILE / SQUARE;

/// How a block's payload relates to the prediction.
#[derive(Clone, Copy)]
pub struct Relation {
    /// A bit for each square, in raster order, from which the prediction is subtracted.
    predicted: u16,
    /// Whether what is left is then differenced across and down.
    is_differenced: bool,
}

impl Relation {
    pub const ALONE: Self = Self { predicted: 0, is_differenced: true };

    pub fn new(coding: Coding, block: &Block, sampling: Sampling, field: Option<&Field>) -> Self {
        match (coding, field) {
            (Coding::Difference, _) => Self { predicted: u16::MAX, is_differenced: false },
            (Coding::Partial, Some(field)) => {
                let shifts = sampling.shifts(block.planes.start);
                let is_copied = |square: &usize| {
                    let x = (block.origin.0 + square % SQUARES * SQUARE) << shifts.0;
                    let y = (block.origin.1 + square / SQUARES * SQUARE) << shifts.1;
                    let (column, row) = (x / MOTION_BLOCK, y / MOTION_BLOCK);
                    field.nearest(column as isize, row as isize).is_copied(shifts)
                };
                let copied = (0..SQUARES * SQUARES).filter(is_copied);
                Self { predicted: copied.fold(0, |bits, square| bits | 1 << square), ..Self::ALONE }
            }
            _ => Self::ALONE,
        }
    }

    /// Whether the prediction is subtracted from all of the block.
    pub fn is_all_predicted(self) -> bool {
        self.predicted == u16::MAX
    }
}

/// What an encoder subtracts from a block: parts of the prediction, rounded to the samples' depth.
#[derive(Clone, Copy)]
pub struct Base<'a>(Option<(&'a PictureRef<'a>, Relation)>);

impl<'a> Base<'a> {
    pub const NONE: Self = Self(None);

    pub fn new(
        coding: Coding,
        block: &Block,
        prediction: &'a PictureRef<'a>,
        field: Option<&Field>,
    ) -> Self {
        Self(Some((prediction, Relation::new(coding, block, prediction.format().sampling, field))))
    }
}

/// One plane of a block.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Samples([[u16; TILE]; TILE]);

impl Samples {
    const ZERO: Self = Self([[0; TILE]; TILE]);

    #[inline(always)]
    fn read<S: Simd>(&mut self, simd: S, picture: &PictureRef<'_>, plane: usize, block: &Block) {
        // This has a loop for each layout, so its callers share one copy.
        simd.enter(
            #[inline(always)]
            move |simd| match (picture.layout(), picture.format().depth, block.size.0) {
                (Layout::Planar | Layout::PlanarRgb, 8, TILE) => {
                    self.read_bytes(simd, picture.planes()[plane], block);
                }
                _ => self.read_any(picture, plane, block),
            },
        );
    }

    /// Reads a block of full width from a plane of bytes, which is most of the work in most videos.
    #[inline(always)]
    fn read_bytes<S: Simd>(&mut self, simd: S, plane: PlaneRef<'_>, block: &Block) {
        let (PlaneRef { bytes, stride }, (x, top), height) = (plane, block.origin, block.size.1);
        // The processor does not foresee a walk along many rows at once. So each block asks for a piece
        // of its own size from the next row of blocks.
        let next_row = stride.wrapping_mul(top + TILE);
        simd.prefetch_ahead(bytes, next_row.wrapping_add(x * TILE), TILE_AREA);
        let window = Window::<TILE>::new(&bytes[top * stride + x..], stride, height);
        for (y, row) in self.0[..height].iter_mut().enumerate() {
            let [left, right] =
                simd.zip8(simd.swap_middle64(simd.load(window.row(y))), simd.zero());
            simd.store(row, left);
            simd.store(&mut row[16..], right);
        }
        let last = self.0[height - 1];
        self.0[height..].fill(last);
    }

    #[inline(always)]
    fn read_any(&mut self, picture: &PictureRef<'_>, plane: usize, block: &Block) {
        let (x, top) = block.origin;
        for (y, row) in (top..).zip(&mut self.0[..block.size.1]) {
            // A known length makes the copy a few instructions.
            if block.size.0 == TILE {
                read_row(picture, plane, (x, y), row);
            } else {
                read_row(picture, plane, (x, y), &mut row[..block.size.0]);
                // Repeating the edge makes the residuals beyond it zero.
                let last = row[block.size.0 - 1];
                row[block.size.0..].fill(last);
            }
        }
        let last = self.0[block.size.1 - 1];
        self.0[block.size.1..].fill(last);
    }

    /// Reads a block from planar rows that start at its top row. What is outside it is left alone.
    #[inline(always)]
    fn read_rows(&mut self, rows: &[u8], stride: usize, depth: u8, block: &Block) {
        for (samples, row) in self.0[..block.size.1].iter_mut().zip(rows.chunks(stride)) {
            if block.size.0 == TILE {
                read_planar_row(row, block.origin.0, depth, samples);
            } else {
                read_planar_row(row, block.origin.0, depth, &mut samples[..block.size.0]);
            }
        }
    }

    /// Adds `sign` times the squares of `other` that have a bit in `squares`.
    #[inline(always)]
    fn add_squares<S: Simd>(&mut self, simd: S, other: &Self, squares: u16, sign: i16) {
        for (y, (row, other)) in self.0.iter_mut().zip(&other.0).enumerate() {
            for half in 0..2 {
                let bits = squares >> (y / SQUARE * SQUARES + 2 * half);
                let word =
                    |bit: u16| u64::from(bit & 1) * u64::from(sign as u16) * 0x1_0001_0001_0001;
                let factors = simd.splat_words([word(bits), word(bits >> 1)]);
                let (row, other) = (&mut row[16 * half..], simd.load(&other[16 * half..]));
                let sum = simd.add16(simd.load(row), simd.mul16(other, factors));
                simd.store(row, sum);
            }
        }
    }

    /// Turns samples, from which any prediction has been subtracted, into the values of their tree, and
    /// returns the first one apart. In RGB, `green` keeps the first plane to subtract from the others.
    #[inline(always)]
    fn make_residuals<S: Simd>(
        &mut self,
        simd: S,
        relation: Relation,
        green: &mut Option<Self>,
        block: &Block,
        depth: u8,
    ) -> u16 {
        let base = if block.planes.len() == 3 && green.is_none() {
            *green = Some(*self);
            &Self::ZERO
        } else {
            green.as_ref().unwrap_or(&Self::ZERO)
        };
        match relation.is_differenced {
            true => self.difference(simd, base, depth.into()),
            false => self.subtract(base, depth.into(), block.size),
        }
    }

    /// Like [`Self::difference`], for a block that is not differenced.
    #[inline(always)]
    fn subtract(&mut self, base: &Self, depth: u32, (width, height): (usize, usize)) -> u16 {
        for (sample, base) in self.0.as_flattened_mut().iter_mut().zip(base.0.as_flattened()) {
            let shifted = sample.wrapping_sub(*base).wrapping_shl(16 - depth) as i16;
            *sample = shifted.wrapping_shr(16 - depth) as u16;
        }
        if width < TILE {
            self.0.iter_mut().for_each(|row| row[width..].fill(0));
        }
        self.0[height..].fill([0; TILE]);
        std::mem::take(&mut self.0[0][0]) & (u16::MAX >> (16 - depth))
    }

    /// Subtracts `base`, and then takes differences across and down. The top left sample has no
    /// neighbour to differ from, so it is returned, and a zero is left in its place.
    #[inline(always)]
    fn difference<S: Simd>(&mut self, simd: S, base: &Self, depth: u32) -> u16 {
        let first = self.0[0][0].wrapping_sub(base.0[0][0]);
        let scale = simd.splat16(1 << (16 - depth));
        let mut above = [simd.zero(); 2];
        for (row, base) in self.0.iter_mut().zip(&base.0) {
            let mut before = simd.zero();
            for (half, above) in above.iter_mut().enumerate() {
                let row = &mut row[16 * half..];
                let samples = simd.sub16(simd.load(row), simd.load(&base[16 * half..]));
                let down = simd.sub16(samples, *above);
                let residuals = simd.sub16(down, simd.shift_in16(before, down));
                simd.store(row, simd.shift_right_i16(simd.mul16(residuals, scale), 16 - depth));
                (*above, before) = (samples, down);
            }
        }
        self.0[0][0] = 0;
        first & (u16::MAX >> (16 - depth))
    }

    /// Undoes [`Self::difference`].
    #[inline(always)]
    fn integrate<S: Simd>(&mut self, simd: S, first: u16, base: &Self, depth: u32) {
        let mask = simd.splat16(u16::MAX >> (16 - depth));
        let mut sums = [simd.splat16(first); 2];
        for (row, base) in self.0.iter_mut().zip(&base.0) {
            let across = running_sums(simd, [simd.load(row), simd.load(&row[16..])]);
            for (half, sum) in sums.iter_mut().enumerate() {
                *sum = simd.add16(*sum, across[half]);
                let samples = simd.add16(*sum, simd.load(&base[16 * half..]));
                simd.store(&mut row[16 * half..], simd.and(samples, mask));
            }
        }
    }

    /// Wraps the samples around to their depth.
    #[inline(always)]
    fn wrap(&mut self, depth: u8) {
        self.0.as_flattened_mut().iter_mut().for_each(|sample| *sample &= u16::MAX >> (16 - depth));
    }

    #[inline(always)]
    fn signed(&mut self) -> &mut [i16] {
        bytemuck::cast_slice_mut(self.0.as_flattened_mut())
    }
}

/// The running sums along a row of 32.
#[inline(always)]
fn running_sums<S: Simd>(simd: S, [left, right]: [S::V; 2]) -> [S::V; 2] {
    const NONE: u8 = 128;
    let mut eights = simd.zip_halves(left, right);
    for sums in &mut eights {
        for bytes in [2, 4, 8] {
            let moved = std::array::from_fn(|byte| (byte as u8).checked_sub(bytes).unwrap_or(NONE));
            *sums = simd.add16(*sums, simd.lookup(*sums, simd.table(moved)));
        }
    }
    let last = simd.splat16(u16::from_le_bytes([14, 15]));
    eights[1] = simd.add16(eights[1], simd.lookup(eights[0], last));
    let [left, right] = simd.zip_halves(eights[0], eights[1]);
    let totals = simd.lookup(eights[1], last);
    [left, simd.add16(right, simd.zip_halves(totals, totals)[0])]
}

struct Residuals<'a>(&'a [i16]);

impl Values for Residuals<'_> {
    #[inline(always)]
    fn live<S: Simd>(&self, simd: S) -> u8 {
        let mut live = 0;
        for pair in 0..8 {
            let (x, y) = super::tree::pair_origin(pair);
            let mut union = simd.zero();
            for y in y..y + 8 {
                union = simd.or(union, simd.load(&self.0[..TILE_AREA][y * TILE + x..]));
            }
            live |= u8::from(simd.mask8(simd.equal8(union, simd.zero())) != u32::MAX) << pair;
        }
        live
    }

    #[inline(always)]
    fn pair<S: Simd>(&self, simd: S, index: usize) -> Pair<S::V> {
        let arranged = arrange_pair(simd, self.0, TILE, index);
        let (mut magnitudes, mut signs) = ([[simd.zero(); 2]; 4], [[simd.zero(); 2]; 4]);
        for (child, [first, second, ..]) in arranged.into_iter().enumerate() {
            signs[child] = [first, second];
            magnitudes[child] = [simd.abs16(first), simd.abs16(second)];
        }
        Pair { magnitudes, signs, kept: simd.splat8(255) }
    }
}

/// Writes the `head_bits` of `head`, then a bit that says whether any of a tile's `values` is not zero,
/// and if so their tree. Blocks and motion tiles share this, so that it is compiled once.
#[inline(always)]
pub fn write_values<'a, S: Simd>(
    simd: S,
    tree: &mut Tree,
    (head, head_bits): (u16, u32),
    values: &[i16],
    bits: Writer<'a>,
) -> Writer<'a> {
    simd.enter(
        #[inline(always)]
        move |simd| {
            let mut bits = bits;
            let has_tree = tree.measure::<_, true>(simd, &Residuals(values)) > 0;
            bits.put(u64::from(has_tree) << head_bits | u64::from(head), head_bits + 1);
            if has_tree {
                tree.write(simd, &mut bits);
            }
            bits
        },
    )
}

/// The bits that [`write_values`] would write.
#[inline(always)]
fn count_values<S: Simd>(simd: S, tree: &mut Tree, head_bits: u32, values: &[i16]) -> u32 {
    simd.enter(
        #[inline(always)]
        move |simd| head_bits + 1 + tree.measure::<_, false>(simd, &Residuals(values)),
    )
}

/// Undoes [`write_values`], and returns the head.
#[inline(always)]
pub fn read_values<'a, S: Simd>(
    simd: S,
    tree: &mut Tree,
    head_bits: u32,
    values: &mut [i16],
    bits: Reader<'a>,
) -> (u16, Reader<'a>) {
    simd.enter(
        #[inline(always)]
        move |simd| {
            let mut bits = bits;
            let head = bits.take_short(head_bits + 1);
            if head >> head_bits & 1 == 1 {
                tree.read(simd, &mut bits, &mut Rebuilt { rows: values, stride: TILE, step: 1 });
            } else {
                values[..TILE_AREA].fill(0);
            }
            (head as u16, bits)
        },
    )
}

/// The planes of a block in the order in which they are coded. In RGB green is first, since it is
/// subtracted from the others.
fn coded_planes(block: &Block) -> &'static [usize] {
    if block.planes.len() == 3 { &[1, 0, 2] } else { &[0, 1, 2][block.planes.clone()] }
}

impl Coder {
    /// The bytes in the payload of `block`. The picture holds the samples that are coded.
    pub fn count_block(&mut self, picture: &PictureRef<'_>, block: &Block, base: Base<'_>) -> u16 {
        self.code_block(picture, block, base, false).0.div_ceil(8) as u16
    }

    /// The shorter of the two codings of a block that has a prediction, and its bytes. Counting both
    /// together reads the pictures only once.
    pub fn choose_coding(
        &mut self,
        picture: &PictureRef<'_>,
        block: &Block,
        prediction: &PictureRef<'_>,
        field: &Field,
    ) -> (Coding, u16) {
        const CODINGS: [Coding; 2] = [Coding::Partial, Coding::Difference];
        let Format { depth, sampling, .. } = *picture.format();
        let relations = CODINGS.map(|coding| Relation::new(coding, block, sampling, Some(field)));
        let Self { set, tree, .. } = self;
        let [partial, difference] = vectorised!(set, |simd| {
            let (mut source, mut predicted) = (Samples::ZERO, Samples::ZERO);
            let (mut totals, mut greens) = ([0; 2], [None; 2]);
            for &plane in coded_planes(block) {
                source.read(simd, picture, plane, block);
                predicted.read(simd, prediction, plane, block);
                for (index, &relation) in relations.iter().enumerate() {
                    let mut samples = source;
                    if relation.predicted != 0 {
                        samples.add_squares(simd, &predicted, relation.predicted, -1);
                    }
                    samples.make_residuals(simd, relation, &mut greens[index], block, depth);
                    totals[index] += count_values(simd, tree, depth.into(), samples.signed());
                }
            }
            totals
        })
        .map(|bits| bits.div_ceil(8) as u16);
        if difference < partial {
            (Coding::Difference, difference)
        } else {
            (Coding::Partial, partial)
        }
    }

    /// The payload of `block`.
    pub fn write_block(
        &mut self,
        picture: &PictureRef<'_>,
        block: &Block,
        base: Base<'_>,
    ) -> &[u8] {
        self.code_block(picture, block, base, true).1
    }

    fn code_block(
        &mut self,
        picture: &PictureRef<'_>,
        block: &Block,
        Base(base): Base<'_>,
        writes: bool,
    ) -> (u32, &[u8]) {
        let Self { set, tree, payload } = self;
        let depth = picture.format().depth;
        let relation = base.map_or(Relation::ALONE, |(_, relation)| relation);
        vectorised!(set, |simd| {
            let (mut bits, mut total) = (Writer::new(payload), 0);
            let (mut samples, mut green) = (Samples::ZERO, None);
            for &plane in coded_planes(block) {
                samples.read(simd, picture, plane, block);
                if let Some((prediction, _)) = base.filter(|_| relation.predicted != 0) {
                    let mut predicted = Samples::ZERO;
                    predicted.read(simd, prediction, plane, block);
                    samples.add_squares(simd, &predicted, relation.predicted, -1);
                }
                let first = samples.make_residuals(simd, relation, &mut green, block, depth);
                if writes {
                    bits = write_values(simd, tree, (first, depth.into()), samples.signed(), bits);
                } else {
                    total += count_values(simd, tree, depth.into(), samples.signed());
                }
            }
            (total, bits.finish())
        })
    }

    /// Decodes `block` into `planes`, which start at its top row and have `stride` bytes in a row.
    /// If the block relates to the prediction, they must hold that.
    pub fn read_block(
        &mut self,
        bytes: &[u8],
        depth: u8,
        block: &Block,
        relation: Relation,
        planes: &mut [&mut [u8]],
        stride: usize,
    ) {
        let Self { set, tree, payload } = self;
        let size = if depth > 8 { 2 } else { 1 };
        vectorised!(set, |simd| {
            let mut bits = Reader::new(payload, bytes);
            let (mut samples, mut green) = (Samples::ZERO, None);
            for &plane in coded_planes(block) {
                let first;
                (first, bits) = read_values(simd, tree, depth.into(), samples.signed(), bits);
                let base = green.as_ref().unwrap_or(&Samples::ZERO);
                if relation.is_differenced {
                    samples.integrate(simd, first, base, depth.into());
                } else {
                    samples.0[0][0] = samples.0[0][0].wrapping_add(first);
                    samples.add_squares(simd, base, u16::MAX, 1);
                }
                if block.planes.len() == 3 && plane == 1 {
                    green = Some(samples);
                }
                let rows = &mut *planes[plane - block.planes.start];
                if relation.predicted != 0 {
                    let mut predicted = Samples::ZERO;
                    predicted.read_rows(rows, stride, depth, block);
                    samples.add_squares(simd, &predicted, relation.predicted, 1);
                    samples.wrap(depth);
                }
                for (row, samples) in rows.chunks_mut(stride).zip(&samples.0[..block.size.1]) {
                    let row = &mut row[block.origin.0 * size..];
                    if block.size.0 == TILE {
                        write_row(samples, depth, row);
                    } else {
                        write_row(&samples[..block.size.0], depth, row);
                    }
                }
            }
        });
    }
}
