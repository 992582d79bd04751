//! Cuts planes into the pieces that threads share.

use super::buffer::Buffer;
use crate::geometry::{Geometry, TILE};
use crate::{Format, Layout, Picture};

/// The bytes in a row of each plane of a planar picture, or zero if it lacks that plane.
pub fn row_bytes(format: &Format) -> [usize; 3] {
    let planes = format.sampling.planes();
    [0, 1, 2]
        .map(|plane| Layout::Planar.plane_extent(format, plane).0 * usize::from(plane < planes))
}

/// The planes of a planar picture. Those that it lacks are empty.
pub fn planes_mut(picture: &mut Picture) -> [&mut [u8]; 3] {
    let format = *picture.format();
    let row_bytes = row_bytes(&format);
    let mut rest = picture.bytes_mut();
    [0, 1, 2].map(|plane| take(&mut rest, row_bytes[plane] * format.plane_size(plane).1))
}

/// Pieces of these lengths from each of the planes at once, until all have run out.
pub fn strips<T>(
    mut planes: [&mut [T]; 3],
    lengths: [usize; 3],
) -> impl Iterator<Item = [&mut [T]; 3]> {
    std::iter::from_fn(move || {
        let strip = [0, 1, 2].map(|plane| take(&mut planes[plane], lengths[plane]));
        strip.iter().any(|piece| !piece.is_empty()).then_some(strip)
    })
}

/// Each row of blocks of a planar picture, from every plane that has that many.
pub fn block_rows(picture: &mut Picture) -> impl Iterator<Item = [&mut [u8]; 3]> {
    let lengths = row_bytes(picture.format()).map(|bytes| TILE * bytes);
    strips(planes_mut(picture), lengths)
}

/// The slots of one row of blocks, in every plane that has that many. A residual's geometry has none.
pub fn blocks_in_row(geometry: &Geometry, row: usize) -> impl Iterator<Item = usize> {
    let planes = geometry.planes.iter().step_by(geometry.planes_per_block());
    planes.filter(move |plane| row < plane.blocks.1).flat_map(move |plane| {
        let first = plane.first_block + row * plane.blocks.0;
        first..geometry.slots.min(first + plane.blocks.0)
    })
}

/// Splits off the first `length` values, or all that are left.
pub fn take<'a, T>(values: &mut &'a mut [T], length: usize) -> &'a mut [T] {
    values.split_off_mut(..length.min(values.len())).unwrap_or_default()
}

/// The coefficients from one row of a band to the next. An odd number of tiles keeps the rows of a
/// tile from sharing cache sets.
pub fn band_stride(tiles_across: usize) -> usize {
    (tiles_across | 1) * TILE
}

/// Room for a row of tiles of each detail band that rows of `width` samples split into.
pub fn detail_strips(width: usize) -> Buffer {
    Buffer::new(3 * TILE * band_stride(width.div_ceil(2 * TILE)) * size_of::<i32>())
}
