//! The motion field: a vector and a mode for each 16x16 block of the picture.

use std::ops::{Add, Sub};

use crate::Format;
use crate::geometry::{MOTION_BLOCK, TILE};

/// Where a block's prediction lies in the reference, from the block itself, in quarter pixels.
#[derive(Clone, Copy, Debug, Default, Eq)]
#[repr(C, align(4))]
pub struct Vector {
    pub x: i16,
    pub y: i16,
}

impl Vector {
    pub const ZERO: Self = Self { x: 0, y: 0 };
    /// The units in one pixel.
    pub const PIXEL: i16 = 4;

    /// Both components in one word, with the horizontal one in the low half.
    #[inline(always)]
    pub fn to_bits(self) -> u32 {
        u32::from(self.x as u16) | u32::from(self.y as u16) << 16
    }

    /// Undoes [`Self::to_bits`].
    #[inline(always)]
    pub fn from_bits(word: u32) -> Self {
        Self { x: word as i16, y: (word >> 16) as i16 }
    }

    /// Whether it moves by whole samples in a plane that is subsampled by these shifts.
    #[inline(always)]
    pub fn is_whole(self, (across, down): (u32, u32)) -> bool {
        self.x & ((Self::PIXEL << across) - 1) == 0 && self.y & ((Self::PIXEL << down) - 1) == 0
    }

    /// The samples that it moves by in such a plane, rounded down.
    #[inline(always)]
    pub fn samples(self, (across, down): (u32, u32)) -> (isize, isize) {
        ((self.x >> (2 + across)).into(), (self.y >> (2 + down)).into())
    }

    /// The eighths of a sample that it moves by beyond [`Self::samples`].
    #[inline(always)]
    pub fn eighths(self, (across, down): (u32, u32)) -> (usize, usize) {
        ((self.x << (1 - across) & 7) as usize, (self.y << (1 - down) & 7) as usize)
    }
}

impl PartialEq for Vector {
    /// Comparing one word saves the search many branches that cannot be predicted.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.to_bits() == other.to_bits()
    }
}

impl Add for Vector {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y }
    }
}

impl Sub for Vector {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { x: self.x - other.x, y: self.y - other.y }
    }
}

/// How a block is predicted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BlockMode {
    /// The reference's samples as they are, with no overlap from neighbours and no residual.
    #[default]
    Copy = 0,
    /// The reference, interpolated and blended with the neighbours' predictions.
    Inter = 1,
    /// One sample of the reference for the whole block, for content that the reference lacks.
    Flat = 2,
}

/// The prediction of one block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Motion {
    pub vector: Vector,
    pub mode: BlockMode,
}

impl Motion {
    /// A block that stays where it is, and takes a residual.
    pub const STILL: Self = Self { vector: Vector::ZERO, mode: BlockMode::Inter };

    /// Whether the block is copied in a plane that is subsampled by these shifts. Where the vector
    /// falls between that plane's samples there is nothing to copy, and it counts as `Inter`.
    #[inline(always)]
    pub fn is_copied(self, shifts: (u32, u32)) -> bool {
        self.mode == BlockMode::Copy && self.vector.is_whole(shifts)
    }
}

/// Something for each cell of a grid over the picture. By default, the motion of each block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field<T = Motion> {
    pub across: usize,
    pub down: usize,
    /// In raster order.
    pub cells: Vec<T>,
}

impl<T: Copy + Default> Field<T> {
    /// A cell for each motion block.
    pub fn new(format: &Format) -> Self {
        Self::with_side(format, MOTION_BLOCK)
    }

    /// A cell for each square of `side` pixels.
    pub fn with_side(format: &Format, side: usize) -> Self {
        let [across, down] = [format.width, format.height].map(|it| (it as usize).div_ceil(side));
        Self { across, down, cells: vec![T::default(); across * down] }
    }

    /// The cell at this column and row, or else the nearest one.
    #[inline(always)]
    pub fn nearest(&self, x: isize, y: isize) -> T {
        let clamp = |place: isize, side: usize| (place.max(0) as usize).min(side - 1);
        self.at(clamp(x, self.across), clamp(y, self.down))
    }

    /// The cell at this column and row.
    #[inline(always)]
    pub fn at(&self, x: usize, y: usize) -> T {
        self.cells[y * self.across + x]
    }

    /// The columns and rows of one motion tile, which is a square of 32x32 blocks.
    pub fn tile(&self, index: usize) -> [std::ops::Range<usize>; 2] {
        let tiles_across = self.across.div_ceil(TILE);
        let (left, top) = (index % tiles_across * TILE, index / tiles_across * TILE);
        [left..self.across.min(left + TILE), top..self.down.min(top + TILE)]
    }
}
