//! A decoder's pictures on the device.

use std::collections::BTreeMap;
use std::sync::Arc;

use ondine_vulkan::{Buffer, Memory};

use super::Gpu;
use crate::Error;

/// The memory behind numbered buffers. Whoever holds a picture's `Arc` keeps it from being overwritten:
/// its number is then given other memory. No memory is freed before the pool is dropped.
pub struct PicturePool {
    all: Vec<Arc<Buffer>>,
    numbered: BTreeMap<usize, Arc<Buffer>>,
    /// The picture that was made last.
    latest: usize,
}

impl PicturePool {
    /// A pool whose latest picture is `first`. All the others get its size.
    pub fn new(first: Buffer) -> Self {
        Self { all: vec![Arc::new(first)], numbered: BTreeMap::new(), latest: 0 }
    }

    pub fn latest(&self) -> &Arc<Buffer> {
        &self.all[self.latest]
    }

    /// The picture that was last made with this number, if any was.
    pub fn get(&self, number: usize) -> Option<&Buffer> {
        self.numbered.get(&number).map(Arc::as_ref)
    }

    /// Finds memory for a new picture with this number, which becomes the latest.
    pub fn start(&mut self, gpu: &Gpu, number: usize) -> Result<(), Error> {
        self.numbered.remove(&number);
        self.latest = match self.all.iter().position(|it| Arc::strong_count(it) == 1) {
            Some(free) => free,
            None => {
                self.all.push(Arc::new(gpu.buffer(self.latest().size(), Memory::Device)?));
                self.all.len() - 1
            }
        };
        self.numbered.insert(number, self.latest().clone());
        Ok(())
    }

    pub fn memory_bytes(&self) -> usize {
        self.all.iter().map(|picture| picture.size()).sum()
    }
}
