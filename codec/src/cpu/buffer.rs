//! Memory that starts on a cache line, so that no vector straddles two.

use bytemuck::Pod;

use super::simd::LINE_BYTES;

/// Zeroed bytes that can be viewed as coefficients of either width. Pages that are never written
/// take no memory.
pub struct Buffer {
    bytes: Vec<u8>,
    start: usize,
    length: usize,
}

impl Buffer {
    /// At least this many bytes.
    pub fn new(bytes: usize) -> Self {
        let length = bytes.next_multiple_of(LINE_BYTES);
        let bytes = vec![0; length + LINE_BYTES];
        Self { start: LINE_BYTES - bytes.as_ptr().addr() % LINE_BYTES, bytes, length }
    }

    #[inline]
    pub fn values<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.bytes[self.start..][..self.length])
    }

    #[inline]
    pub fn values_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.bytes[self.start..][..self.length])
    }
}

impl Default for Buffer {
    fn default() -> Self {
        Self::new(0)
    }
}
