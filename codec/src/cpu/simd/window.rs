//! Rectangles of bytes whose bounds are checked once, and not for each row.
//!
//! A row of a motion block is one load, so checking each takes more instructions than the work on it.
//! In a profile of the search, the checks of a 16x16 block were over half of its instructions.
#![allow(unsafe_code)]

/// Panics unless `rows` rows of `width` bytes, `stride` apart, lie within `length` bytes.
#[inline(always)]
fn check(length: usize, stride: u32, width: usize, rows: u8) {
    let end = u64::from(stride) * u64::from(rows.saturating_sub(1)) + width as u64;
    assert!(end <= length as u64, "a window lies outside its plane");
}

/// Rows of `WIDTH` bytes to read. With a constant number of rows, `row` compiles to no check at all.
#[derive(Clone, Copy)]
pub struct Window<'a, const WIDTH: usize> {
    bytes: &'a [u8],
    stride: u32,
    rows: u8,
}

impl<'a, const WIDTH: usize> Window<'a, WIDTH> {
    /// The window at the start of `bytes`.
    #[inline(always)]
    pub fn new(bytes: &'a [u8], stride: usize, rows: usize) -> Self {
        let (stride, rows) = (stride as u32, rows as u8);
        check(bytes.len(), stride, WIDTH, rows);
        Self { bytes, stride, rows }
    }

    #[inline(always)]
    pub fn row(&self, y: usize) -> &'a [u8; WIDTH] {
        assert!(y < self.rows.into());
        // SAFETY: `new` checked that the last row ends within `bytes`, and this one starts no later.
        unsafe { &*self.bytes.as_ptr().add(y.wrapping_mul(self.stride as usize)).cast() }
    }
}

/// The same to write.
pub struct WindowMut<'a, const WIDTH: usize> {
    bytes: &'a mut [u8],
    stride: u32,
    rows: u8,
}

impl<'a, const WIDTH: usize> WindowMut<'a, WIDTH> {
    #[inline(always)]
    pub fn new(bytes: &'a mut [u8], stride: usize, rows: usize) -> Self {
        let (stride, rows) = (stride as u32, rows as u8);
        check(bytes.len(), stride, WIDTH, rows);
        Self { bytes, stride, rows }
    }

    #[inline(always)]
    pub fn row(&mut self, y: usize) -> &mut [u8; WIDTH] {
        assert!(y < self.rows.into());
        // SAFETY: as for `Window`. The row borrows `self`, so no two rows are held at once.
        unsafe { &mut *self.bytes.as_mut_ptr().add(y.wrapping_mul(self.stride as usize)).cast() }
    }
}
