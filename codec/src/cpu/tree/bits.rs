//! Fields of up to 64 bits, least significant first.

use crate::geometry::MAX_TREE_BYTES;

/// More words than the three trees of an RGB block can take.
const WORDS: usize = (3 * MAX_TREE_BYTES / 8 + 1).next_power_of_two();

/// Room for one payload, so that whole words can be loaded and stored at its end.
pub struct Payload([u64; WORDS + 1]);

impl Payload {
    pub fn new() -> Self {
        Self([0; _])
    }
}

pub struct Writer<'a> {
    payload: &'a mut Payload,
    /// The bits of the byte that `position` is in.
    pending: u64,
    position: usize,
}

impl<'a> Writer<'a> {
    #[inline(always)]
    pub fn new(payload: &'a mut Payload) -> Self {
        Self { payload, pending: 0, position: 0 }
    }

    /// Appends `value`, which has no bits above `count`.
    #[inline(always)]
    pub fn put(&mut self, mut value: u64, mut count: u32) {
        if count > 56 {
            self.put_short(value & 0xff, 8);
            (value, count) = (value >> 8, count - 8);
        }
        self.put_short(value, count);
    }

    /// Like [`Self::put`], for at most 56 bits.
    #[inline(always)]
    pub fn put_short(&mut self, value: u64, count: u32) {
        let (byte, used) = (self.position / 8 % (8 * WORDS), self.position as u32 % 8);
        let word = self.pending | value << used;
        bytemuck::cast_slice_mut(&mut self.payload.0)[byte..][..8]
            .copy_from_slice(&word.to_le_bytes());
        self.pending = word >> (used.wrapping_add(count) & 56);
        self.position = self.position.wrapping_add(count as usize);
    }

    /// The bytes, the last one filled with zeros.
    #[inline(always)]
    pub fn finish(self) -> &'a [u8] {
        &bytemuck::cast_slice(&self.payload.0)[..self.position.div_ceil(8)]
    }
}

/// Past the end of its bytes, every bit is zero.
pub struct Reader<'a> {
    payload: &'a Payload,
    length: usize,
    position: usize,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    pub fn new(payload: &'a mut Payload, bytes: &[u8]) -> Self {
        let length = bytes.len().min(8 * WORDS);
        let copy: &mut [u8] = bytemuck::cast_slice_mut(&mut payload.0);
        copy[..length].copy_from_slice(&bytes[..length]);
        copy[length..][..8].fill(0);
        Self { payload, length, position: 0 }
    }

    /// Moves on by `count` bits, and returns the 64 that started there.
    #[inline(always)]
    pub fn take(&mut self, count: u32) -> u64 {
        let next = self.word_at(self.position / 8 + 8) << 1 << (63 - self.position % 8);
        self.take_short(count) | next
    }

    /// Like [`Self::take`], but only the low 56 bits are valid.
    #[inline(always)]
    pub fn take_short(&mut self, count: u32) -> u64 {
        let bits = self.word_at(self.position / 8) >> (self.position % 8);
        self.position = self.position.wrapping_add(count as usize);
        bits
    }

    #[inline(always)]
    fn word_at(&self, byte: usize) -> u64 {
        bytemuck::pod_read_unaligned(
            &bytemuck::cast_slice(&self.payload.0)[byte.min(self.length)..][..8],
        )
    }
}
