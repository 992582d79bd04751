//! Fields of bits, least significant first.

/// Appends fields to bytes.
#[derive(Default)]
pub struct BitWriter {
    bytes: Vec<u8>,
    position: usize,
}

impl BitWriter {
    /// Appends the low `count` bits of `value`.
    pub fn put(&mut self, value: u32, count: u32) {
        for bit in 0..count {
            if self.position.is_multiple_of(8) {
                self.bytes.push(0);
            }
            self.bytes[self.position / 8] |= ((value >> bit & 1) as u8) << (self.position % 8);
            self.position += 1;
        }
    }

    /// The bytes, the last one filled with zeros.
    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }
}

/// Takes fields from bytes. Past their end, every bit is zero.
pub struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> BitReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// The next `count` bits.
    pub fn get(&mut self, count: u32) -> u32 {
        let mut value = 0;
        for bit in 0..count {
            let byte = self.bytes.get(self.position / 8).copied().unwrap_or(0);
            value |= u32::from(byte >> (self.position % 8) & 1) << bit;
            self.position += 1;
        }
        value
    }
}
