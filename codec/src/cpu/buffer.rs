//! Memory that starts on a cache line, so that no vector straddles two.

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Zeroed bytes that can be viewed as coefficients of either width.
pub struct Buffer(Vec<Line>);

impl Buffer {
    /// At least this many bytes.
    pub fn new(bytes: usize) -> Self {
        Self(vec![Line::zeroed(); bytes.div_ceil(size_of::<Line>())])
    }

    pub fn values<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }

    pub fn values_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
