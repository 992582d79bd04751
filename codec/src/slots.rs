//! The payloads of one picture by slot, as back ends and concealment see them.

/// Where a slot's payload lies. The GPU reads these as they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Entry {
    pub offset: u32,
    pub bytes: u16,
    /// A tile's frame step, or the number of a block's [`Coding`](crate::syntax::record::Coding).
    pub step: u8,
    /// Zero for an empty slot.
    pub present: u8,
}

/// The payloads of one picture.
#[derive(Clone, Copy)]
pub struct Slots<'a> {
    pub entries: &'a [Entry],
    pub data: &'a [u8],
}

impl<'a> Slots<'a> {
    /// The frame step and the payload of a slot that is not empty.
    pub fn get(&self, slot: usize) -> Option<(u8, &'a [u8])> {
        let Entry { offset, bytes, step, present } = self.entries[slot];
        (present != 0).then(|| (step, &self.data[offset as usize..][..bytes.into()]))
    }
}

/// What the frame said about a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    Missing,
    Unchanged,
    New,
}
