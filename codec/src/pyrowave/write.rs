//! From a tile's coefficients to its block, for the reference and the CPU alike.
//!
//! The syntax spends a byte on each bit plane of a cell, three on a subtile and eight on a block, so
//! the encoder asks of each whether it is worth its bits. Sizes are in sixteenths of a step, and
//! worth is the squared error that is saved, less the price of the bits.

use super::steps::{Quantiser, UNIT_SCALE};
use super::{CELLS, SUBTILES, header, position};
use crate::geometry::{TILE_AREA, z_index};

/// The squared error that one bit must save: 0.11 of a step squared, which did best on test pictures.
const BIT_PRICE: i32 = 28;
/// The least size that is not coded as zero. It is rebuilt as 24, and pays for its sign.
const THRESHOLD: u32 = 13;
/// An error this large outweighs the bits of any block. Stopping here keeps sums small.
const DECISIVE: u32 = 255;

/// Something of each cell of a subtile. Loops over the cells compile to vector instructions.
type Cells<T> = [T; CELLS];

/// Where each coefficient of a [`Tile`] lies in a tile that is in Z order.
pub const Z_ORDER: [u16; TILE_AREA] = {
    let mut order = [0; TILE_AREA];
    let mut index = 0;
    while index < TILE_AREA {
        let (x, y) = position(index / 64, index % CELLS, index / CELLS % CELLS);
        order[index] = z_index(x, y) as u16;
        index += 1;
    }
    order
};

/// A tile's coefficients, by subtile and then by value.
pub struct Tile {
    subtiles: [[Cells<i32>; CELLS]; SUBTILES],
    largest: [u32; SUBTILES],
}

/// How a subtile is best coded, if it is coded at all.
#[derive(Clone, Copy, Default)]
struct Choice {
    planes: Cells<u32>,
    /// The planes that every cell has, since none can have over three more than another.
    base: u32,
    signs: u32,
    worth: i32,
}

#[inline(always)]
fn magnitude(size: u32) -> u32 {
    if size < THRESHOLD { 0 } else { (size / 16).max(1) }
}

#[inline(always)]
fn squared(error: u32) -> i32 {
    error.min(DECISIVE).pow(2) as i32
}

/// The squared error of a size that is coded in full, and not as zero.
#[inline(always)]
fn rounding_error(size: u32) -> i32 {
    squared(size.abs_diff(size.max(16) & !15 | 8))
}

/// Chooses each cell's bit planes: all that it needs, or one fewer with its largest values clipped.
#[inline(always)]
fn choose(sizes: &[Cells<u32>; CELLS]) -> Option<Choice> {
    let (mut bits, mut signs, mut worth) = ([0; CELLS], [0; CELLS], [0; CELLS]);
    for sizes in sizes {
        for cell in 0..CELLS {
            let (size, coded) = (sizes[cell], sizes[cell] >= THRESHOLD);
            bits[cell] |= magnitude(size);
            signs[cell] += u32::from(coded);
            worth[cell] += if coded { squared(size) - rounding_error(size) - BIT_PRICE } else { 0 };
        }
    }
    let mut planes = bits.map(|bits| u32::BITS - bits.leading_zeros());

    // The least size that needs the top plane.
    let clip = planes.map(|planes| 8 << planes);
    let mut loss = [0; CELLS];
    for sizes in sizes {
        for cell in 0..CELLS {
            let size = sizes[cell];
            let clipped = squared((size + 8).wrapping_sub(clip[cell])) - rounding_error(size);
            loss[cell] += if size >= clip[cell] { clipped } else { 0 };
        }
    }
    for cell in 0..CELLS {
        let loss = if planes[cell] > 1 { loss[cell] } else { worth[cell] };
        if planes[cell] > 0 && loss <= 8 * BIT_PRICE {
            planes[cell] -= 1;
            worth[cell] -= loss;
        }
    }

    let base = planes.into_iter().fold(0, u32::max).saturating_sub(3);
    let mut choice = Choice { planes, base, signs: 0, worth: -24 * BIT_PRICE };
    for cell in 0..CELLS {
        choice.planes[cell] = planes[cell].max(base);
        choice.signs += if choice.planes[cell] > 0 { signs[cell] } else { 0 };
        choice.worth += worth[cell] - 8 * BIT_PRICE * choice.planes[cell] as i32;
    }
    (choice.worth > 0).then_some(choice)
}

impl Tile {
    /// Takes each coefficient from the place that `order` names, as [`Z_ORDER`] does.
    #[inline(always)]
    pub fn gather(order: &[u16; TILE_AREA], coefficient: impl Fn(usize) -> i32) -> Self {
        let mut tile = Self { subtiles: [[[0; CELLS]; CELLS]; SUBTILES], largest: [0; SUBTILES] };
        for (index, subtile) in tile.subtiles.iter_mut().enumerate() {
            for (out, &place) in subtile.as_flattened_mut().iter_mut().zip(&order[64 * index..]) {
                *out = coefficient(usize::from(place) % TILE_AREA);
            }
            let sizes = subtile.as_flattened().iter().map(|value| value.unsigned_abs());
            tile.largest[index] = sizes.fold(0, u32::max);
        }
        tile
    }

    /// The size of the tile's block, or zero if it is not worth sending.
    #[inline(always)]
    pub fn count(&self, quantiser: Quantiser) -> u16 {
        // The header, and half a word of padding.
        let (mut bits, mut worth) = (64, -80 * BIT_PRICE);
        for subtile in 0..SUBTILES {
            if let Some(choice) = self.choose(subtile, quantiser) {
                bits += 24 + 8 * choice.planes.iter().sum::<u32>() + choice.signs;
                worth += choice.worth;
            }
        }
        if worth > 0 { 4 * bits.div_ceil(32) as u16 } else { 0 }
    }

    /// Writes the block of tile number `slot` over `block`, which has the [counted](Self::count) size.
    #[inline(always)]
    pub fn pack(&self, slot: u32, quantiser: Quantiser, block: &mut [u8]) {
        let mut choices = [None; SUBTILES];
        let (mut ballot, mut plane_bytes) = (0u32, 0);
        for (subtile, choice) in choices.iter_mut().enumerate() {
            *choice = self.choose(subtile, quantiser);
            if let Some(Choice { planes, .. }) = choice {
                ballot |= 1 << subtile;
                plane_bytes += planes.iter().sum::<u32>() as usize;
            }
        }
        block.fill(0);
        let words = block.len() as u32 / 4;
        block[..4].copy_from_slice(&(ballot | words << 16).to_le_bytes());
        block[4..8].copy_from_slice(&(quantiser.quant_code | slot << 8).to_le_bytes());
        let count = ballot.count_ones() as usize;
        let (extras, rest) = block[header::BYTES..].split_at_mut(2 * count);
        let (scales, rest) = rest.split_at_mut(count);
        let (planes, signs) = rest.split_at_mut(plane_bytes);

        let mut body = Body { planes, signs, plane_bytes: 0, sign_bits: 0 };
        let mut rank = 0;
        for (subtile, choice) in choices.iter().enumerate() {
            let Some(Choice { planes, base, .. }) = choice else { continue };
            let extra = planes.iter().rfold(0, |extra, planes| extra << 2 | (planes - base) as u16);
            extras[2 * rank..][..2].copy_from_slice(&extra.to_le_bytes());
            scales[rank] = UNIT_SCALE << 4 | *base as u8;
            body.add(&self.subtiles[subtile], self.sizes(subtile, quantiser), planes);
            rank += 1;
        }
    }

    #[inline(always)]
    fn choose(&self, subtile: usize, quantiser: Quantiser) -> Option<Choice> {
        if quantiser.sixteenths(self.largest[subtile]) < THRESHOLD {
            return None;
        }
        choose(&self.sizes(subtile, quantiser))
    }

    #[inline(always)]
    fn sizes(&self, subtile: usize, quantiser: Quantiser) -> [Cells<u32>; CELLS] {
        let mut sizes = [[0; CELLS]; CELLS];
        let coefficients = self.subtiles[subtile].as_flattened();
        for (size, coefficient) in sizes.as_flattened_mut().iter_mut().zip(coefficients) {
            *size = quantiser.sixteenths(coefficient.unsigned_abs());
        }
        sizes
    }
}

/// The bit planes and the signs of a block, and how much of each has been written.
struct Body<'a> {
    planes: &'a mut [u8],
    signs: &'a mut [u8],
    plane_bytes: usize,
    sign_bits: usize,
}

impl Body<'_> {
    #[inline(always)]
    fn add(
        &mut self,
        coefficients: &[Cells<i32>; CELLS],
        mut sizes: [Cells<u32>; CELLS],
        planes: &Cells<u32>,
    ) {
        let (mut signs, mut sign_counts) = ([0; CELLS], [0; CELLS]);
        for (sizes, coefficients) in sizes.iter_mut().zip(coefficients) {
            for cell in 0..CELLS {
                sizes[cell] = magnitude(sizes[cell]).min((1 << planes[cell]) - 1);
                let signed = u32::from(sizes[cell] > 0);
                signs[cell] |= (signed & u32::from(coefficients[cell] < 0)) << sign_counts[cell];
                sign_counts[cell] += signed;
            }
        }
        let magnitudes = sizes;
        for cell in 0..CELLS {
            for plane in (0..planes[cell]).rev() {
                let bits =
                    magnitudes.iter().map(|magnitudes| (magnitudes[cell] >> plane & 1) as u8);
                self.planes[self.plane_bytes] = bits.rfold(0, |byte, bit| byte << 1 | bit);
                self.plane_bytes += 1;
            }
            let shifted = (signs[cell] << (self.sign_bits % 8)).to_le_bytes();
            for (byte, bits) in self.signs[self.sign_bits / 8..].iter_mut().zip(&shifted[..2]) {
                *byte |= bits;
            }
            self.sign_bits += sign_counts[cell] as usize;
        }
    }
}
