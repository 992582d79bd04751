//! One frame as a decoder's shaders read it.

use ondine_shaders::layout::motion_word;
use ondine_vulkan::{Buffer, Memory};

use super::Gpu;
use super::layout::field_bytes;
use crate::Error;
use crate::geometry::Geometry;
use crate::job::Compensation;
use crate::motion::Motion;
use crate::motion::Verdict;
use crate::slots::{Entry, Slots};
use crate::store::usual_payload_bytes;

/// The shaders read whole words, up to the second after a payload's last byte.
const OVERREAD_BYTES: usize = 8;

pub struct Upload {
    pub entries: Buffer,
    pub payloads: Buffer,
    /// A verdict, and in version 2 the motion of each block.
    pub field: Buffer,
    /// The buffer to predict from.
    pub reference: Option<usize>,
    pub has_tiles: bool,
    pub exact_blocks: usize,
    tiles: usize,
    /// How many bytes of the next frame's payloads are in the buffer already.
    preloaded: usize,
}

impl Upload {
    /// A frame whose slots are all empty.
    pub fn new(gpu: &Gpu, geometry: &Geometry) -> Result<Self, Error> {
        let parameters = &geometry.parameters;
        let field = if parameters.is_predicted() { field_bytes(&parameters.format) } else { 4 };
        Ok(Self {
            entries: gpu.buffer(geometry.slots * size_of::<Entry>(), Memory::Upload)?,
            payloads: gpu.buffer(usual_payload_bytes(geometry), Memory::Upload)?,
            field: gpu.buffer(field, Memory::Upload)?,
            reference: None,
            has_tiles: false,
            exact_blocks: 0,
            tiles: geometry.tiles,
            preloaded: 0,
        })
    }

    /// See [`DecodeBackend::preload`](crate::job::DecodeBackend::preload). Unless `payloads` is empty,
    /// the device has finished with the last frame.
    pub fn preload(&mut self, payloads: &[u8]) {
        let end = payloads.len().min(self.payloads.size());
        let start = std::mem::replace(&mut self.preloaded, end).min(end);
        self.payloads.bytes_mut()[start..end].copy_from_slice(&payloads[start..end]);
    }

    /// Takes another frame. The device has finished with the last.
    pub fn fill(
        &mut self,
        gpu: &Gpu,
        slots: &Slots<'_>,
        compensation: Option<Compensation<'_>>,
    ) -> Result<(), Error> {
        if slots.data.len() + OVERREAD_BYTES > self.payloads.size() {
            self.preloaded = 0;
            self.payloads = gpu.buffer(slots.data.len() + OVERREAD_BYTES, Memory::Upload)?;
        }
        self.preload(slots.data);
        self.preloaded = 0;
        let entries = bytemuck::cast_slice(slots.entries);
        self.entries.bytes_mut()[..entries.len()].copy_from_slice(entries);
        let (tiles, blocks) = slots.entries.split_at(self.tiles);
        self.has_tiles = tiles.iter().any(|entry| entry.present != 0);
        self.exact_blocks = blocks.iter().filter(|entry| entry.present != 0).count();

        let reference = compensation.and_then(|it| it.reference);
        self.reference = reference.map(|(buffer, _)| buffer);
        let words: &mut [u32] = bytemuck::cast_slice_mut(self.field.bytes_mut());
        words[0] = if reference.is_some() { Verdict::Searched } else { Verdict::Alone } as u32;
        let cells = reference.map_or(&[][..], |(_, field)| &field.cells);
        for (word, &Motion { vector, mode }) in words[1..].iter_mut().zip(cells) {
            *word = motion_word([vector.x, vector.y], mode as u32);
        }
        Ok(())
    }

    /// The address of the first block's entry.
    pub fn block_entries(&self) -> u64 {
        self.entries.address() + (self.tiles * size_of::<Entry>()) as u64
    }

    pub fn memory_bytes(&self) -> usize {
        self.entries.size() + self.payloads.size() + self.field.size()
    }
}
