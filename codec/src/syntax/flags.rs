//! The byte of flags in a frame of version 2.

/// Where it lies in a frame.
pub const OFFSET: usize = 5;
/// Serial numbers go from 1 to this. It is prime, so they and the pictures' ids seldom repeat together.
const SERIALS: u8 = 127;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    pub is_key: bool,
    /// In a file, the frame's place in a cycle, so that a gap is noticed even where the pictures' ids
    /// have come round again. Zero in a stream, where gaps are normal.
    serial: u8,
}

impl Flags {
    pub fn in_stream(is_key: bool) -> Self {
        Self { is_key, serial: 0 }
    }

    /// The flags of the frame with this number in a file.
    pub fn in_file(is_key: bool, number: u64) -> Self {
        Self { is_key, serial: 1 + (number % u64::from(SERIALS)) as u8 }
    }

    /// The flags of a frame whose parameters are valid. In version 1 they are all zero.
    pub fn of(frame: &[u8]) -> Self {
        let byte = frame.get(OFFSET).copied().unwrap_or(0);
        Self { is_key: byte & 1 == 1, serial: byte >> 1 }
    }

    pub fn to_byte(self) -> u8 {
        self.serial << 1 | u8::from(self.is_key)
    }

    /// Whether frames are missing between the one with the flags `last` and this one.
    pub fn shows_gap_after(self, last: Self) -> bool {
        self.serial != 0
            && last.serial != 0
            && self.serial != last.serial
            && self.serial != last.serial % SERIALS + 1
    }
}
