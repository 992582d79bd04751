//! The kernels for exact blocks. Residuals wrap around at the depth of the samples, so 16-bit lanes
//! are always enough.

use super::pairs::{Rebuilt, arrange_pair};
use super::samples::{read_row, write_row};
use super::simd::{Simd, vectorised};
use super::tile::Coder;
use super::tree::{Pair, Reader, Values, Writer};
use crate::PictureRef;
use crate::geometry::{Block, TILE, TILE_AREA};

/// One plane of a block.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Samples([[u16; TILE]; TILE]);

impl Samples {
    const ZERO: Self = Self([[0; TILE]; TILE]);

    #[inline(always)]
    fn read(&mut self, picture: &PictureRef<'_>, plane: usize, block: &Block) {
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

    /// Differences the samples, less `base`, across and down. The first comes back as it is.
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

/// The planes of a block in the order in which they are coded. In RGB, the first is the others' base.
fn coded_planes(block: &Block) -> &'static [usize] {
    if block.planes.len() == 3 { &[1, 0, 2] } else { &[0, 1, 2][block.planes.clone()] }
}

impl Coder {
    /// The bytes in the payload of `block`. The picture holds the samples that are coded.
    pub fn count_block(&mut self, picture: &PictureRef<'_>, block: &Block) -> u16 {
        self.code_block::<false>(picture, block).0.div_ceil(8) as u16
    }

    /// The payload of `block`.
    pub fn write_block(&mut self, picture: &PictureRef<'_>, block: &Block) -> &[u8] {
        self.code_block::<true>(picture, block).1
    }

    fn code_block<const WRITE: bool>(
        &mut self,
        picture: &PictureRef<'_>,
        block: &Block,
    ) -> (u32, &[u8]) {
        let Self { set, tree, payload } = self;
        let depth = u32::from(picture.format().depth);
        vectorised!(set, |simd| {
            let (mut bits, mut total) = (Writer::new(payload), 0);
            let (mut samples, mut green) = (Samples::ZERO, None);
            for &plane in coded_planes(block) {
                samples.read(picture, plane, block);
                let base = if block.planes.len() == 3 && plane == 1 {
                    green = Some(samples);
                    None
                } else {
                    green.as_ref()
                };
                let first = samples.difference(simd, base.unwrap_or(&Samples::ZERO), depth);
                let tree_bits = tree.measure::<_, WRITE>(simd, &Residuals(samples.signed()));
                total += depth + 1 + tree_bits;
                if WRITE {
                    bits.put(u64::from(tree_bits > 0) << depth | u64::from(first), depth + 1);
                    if tree_bits > 0 {
                        tree.write(simd, &mut bits);
                    }
                }
            }
            (total, bits.finish())
        })
    }

    /// Decodes `block` into `planes`, which start at its top row and have `stride` bytes in a row.
    pub fn read_block(
        &mut self,
        bytes: &[u8],
        depth: u8,
        block: &Block,
        planes: &mut [&mut [u8]],
        stride: usize,
    ) {
        let Self { set, tree, payload } = self;
        let size = if depth > 8 { 2 } else { 1 };
        vectorised!(set, |simd| {
            let mut bits = Reader::new(payload, bytes);
            let (mut samples, mut green) = (Samples::ZERO, None);
            for &plane in coded_planes(block) {
                let head = bits.take_short(u32::from(depth) + 1);
                if head >> depth & 1 == 1 {
                    let mut sink = Rebuilt { rows: samples.signed(), stride: TILE, step: 1 };
                    tree.read(simd, &mut bits, &mut sink);
                } else {
                    samples = Samples::ZERO;
                }
                let base = green.as_ref().unwrap_or(&Samples::ZERO);
                samples.integrate(simd, head as u16, base, depth.into());
                if block.planes.len() == 3 && plane == 1 {
                    green = Some(samples);
                }
                let rows = planes[plane - block.planes.start].chunks_mut(stride);
                for (row, samples) in rows.zip(&samples.0) {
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
