//! Fitting a frame's tag of 32 bits into C's structs, whose `tag` has 16.
//!
//! A tile's position needs 18 bits of its 32, so the other 14 carry the rest of the tag with every
//! boundary and fragment. That is enough for the ids of both pictures and the top two bits of the
//! exactness. A decoder acts only on the top one of those, so it shows the same pictures.

const POSITION_BITS: u32 = 18;
/// The tag's two picture ids follow its first 16 bits.
const IDS_SHIFT: u32 = 16;
const IDS_BITS: u32 = 12;
/// The top two bits of the exactness, which lie in the same place in a tag and in a packed position.
const EXACTNESS_MASK: u32 = 3 << 30;

/// What C gets for a boundary's `position` in the frame with this `tag`.
pub(crate) fn pack(position: u32, tag: u32) -> u32 {
    let ids = (tag >> IDS_SHIFT) % (1 << IDS_BITS);
    position | ids << POSITION_BITS | tag & EXACTNESS_MASK
}

/// The position and the whole tag, from what [`pack`] gave and the `tag` that C has.
pub(crate) fn unpack(packed: u32, tag: u16) -> (u32, u32) {
    let ids = (packed >> POSITION_BITS) % (1 << IDS_BITS);
    (packed % (1 << POSITION_BITS), u32::from(tag) | ids << IDS_SHIFT | packed & EXACTNESS_MASK)
}

#[test]
fn only_the_low_bits_of_the_exactness_are_lost() {
    let last = (1 << POSITION_BITS) - 1;
    assert_eq!(unpack(pack(last, 0xfabc_1234), 0x1234), (last, 0xcabc_1234));
    assert_eq!(unpack(pack(0, 0x7543_ffff), 0xffff), (0, 0x4543_ffff));
    assert_eq!(pack(77, 0xffff), 77);
}
