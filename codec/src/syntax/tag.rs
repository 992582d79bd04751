//! The tag: what a decoder needs of a frame's header, beside the parameters, to use any of its records.

use std::num::NonZeroU8;

/// How many pictures a decoder keeps for later frames to be predicted from.
pub const REFERENCE_PLACES: usize = 4;
/// The bits of a [`PictureId`].
const ID_BITS: u32 = 6;

/// Names a kept picture. The low two bits say in which place it is kept, and the others tell it from
/// the pictures that were there before, so that a missing frame is noticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PictureId(NonZeroU8);

impl PictureId {
    /// The id for a picture in `place`, when `count` pictures have been kept before it.
    pub fn new(place: usize, count: u64) -> Self {
        const GENERATIONS: u64 = (1 << ID_BITS) / REFERENCE_PLACES as u64 - 1;
        let id = (1 + count % GENERATIONS) as usize * REFERENCE_PLACES + place;
        Self(NonZeroU8::new(id as u8).expect("generations start at 1"))
    }

    pub fn place(self) -> usize {
        usize::from(self.0.get()) % REFERENCE_PLACES
    }
}

/// A tag's fields. Version 1 has only the steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tag {
    pub steps: [u8; 2],
    /// The picture that the frame is predicted from.
    pub reference: Option<PictureId>,
    /// What the frame's own picture is kept as.
    pub kept: Option<PictureId>,
    /// How much of the picture is exact, from 0 to [`Self::ALL_EXACT`].
    pub exactness: u8,
}

impl Tag {
    pub const ALL_EXACT: u8 = 15;
}

impl From<u32> for Tag {
    fn from(bits: u32) -> Self {
        let id = |shift: u32| NonZeroU8::new((bits >> shift) as u8 % (1 << ID_BITS)).map(PictureId);
        Self {
            steps: (bits as u16).to_le_bytes(),
            reference: id(16),
            kept: id(16 + ID_BITS),
            exactness: (bits >> (16 + 2 * ID_BITS)) as u8,
        }
    }
}

impl From<Tag> for u32 {
    fn from(tag: Tag) -> Self {
        let id = |id: Option<PictureId>| id.map_or(0, |id| Self::from(id.0.get()));
        Self::from(u16::from_le_bytes(tag.steps))
            | id(tag.reference) << 16
            | id(tag.kept) << (16 + ID_BITS)
            | Self::from(tag.exactness) << (16 + 2 * ID_BITS)
    }
}
