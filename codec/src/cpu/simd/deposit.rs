//! PDEP and PEXT a byte at a time, for processors that lack them or run them slowly.

/// By mask, then by bits.
type Table = [[u8; 256]; 256];

/// The tables for depositing and for extracting. Each row follows from the one without its lowest bit.
#[expect(clippy::large_const_arrays, reason = "only the two statics use it")]
const TABLES: [Table; 2] = {
    let [mut deposit, mut extract] = [[[0; 256]; 256]; 2];
    let mut mask = 1;
    while mask < 256 {
        let rest = mask & (mask - 1);
        let lowest = mask ^ rest;
        let mut bits = 0;
        while bits < 256 {
            deposit[mask][bits] = deposit[rest][bits >> 1] | ((bits & 1) * lowest) as u8;
            extract[mask][bits] = extract[rest][bits] << 1 | (bits & lowest != 0) as u8;
            bits += 1;
        }
        mask += 1;
    }
    [deposit, extract]
};

// They are apart, so that a program with no encoder leaves the second out.
static DEPOSIT: Table = TABLES[0];
static EXTRACT: Table = TABLES[1];

/// For each byte of `mask`, how many ones lie below it.
#[inline(always)]
fn ones_below(mask: u64) -> [u8; 8] {
    let pairs = mask.wrapping_sub(mask >> 1 & 0x5555_5555_5555_5555);
    let nibbles = (pairs & 0x3333_3333_3333_3333).wrapping_add(pairs >> 2 & 0x3333_3333_3333_3333);
    let bytes = nibbles.wrapping_add(nibbles >> 4) & 0x0f0f_0f0f_0f0f_0f0f;
    bytes.wrapping_mul(0x0101_0101_0101_0100).to_le_bytes()
}

pub fn deposit(bits: u64, mask: u64) -> u64 {
    if mask == 0 {
        return 0;
    }
    let (below, masks) = (ones_below(mask), mask.to_le_bytes());
    (0..8).fold(0, |result, byte| {
        let own = bits.wrapping_shr(below[byte].into()) as u8;
        result | u64::from(DEPOSIT[usize::from(masks[byte])][usize::from(own)]) << (8 * byte)
    })
}

#[inline(always)]
pub fn deposit32(bits: u32, mask: u32) -> u32 {
    let (mut result, mut rest) = (0, bits);
    for (byte, mask) in mask.to_le_bytes().into_iter().enumerate() {
        result |= u32::from(DEPOSIT[usize::from(mask)][usize::from(rest as u8)]) << (8 * byte);
        rest >>= mask.count_ones();
    }
    result
}

pub fn extract(bits: u64, mask: u64) -> u64 {
    if mask == 0 {
        return 0;
    }
    let (below, masks, bits) = (ones_below(mask), mask.to_le_bytes(), (bits & mask).to_le_bytes());
    (0..8).fold(0, |result, byte| {
        let own = EXTRACT[usize::from(masks[byte])][usize::from(bits[byte])];
        result | u64::from(own).wrapping_shl(below[byte].into())
    })
}

#[inline(always)]
pub fn extract_fields(lanes: u64, width: u32) -> u64 {
    let mask = FIELDS[width as usize % 16] & 0xffff_0000_ffff;
    let pairs = lanes & mask | (lanes >> 16 & mask) << (width % 16);
    pairs & 0xffff_ffff | pairs >> 32 << (width % 16 * 2)
}

/// By width, the low bits of four 16-bit lanes.
pub static FIELDS: [u64; 16] = {
    let mut fields = [0; 16];
    let mut width = 0;
    while width < 16 {
        fields[width] = ((1 << width) - 1) * 0x0001_0001_0001_0001;
        width += 1;
    }
    fields
};
