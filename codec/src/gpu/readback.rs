//! Bytes that shaders write for the host.

use ondine_shaders::layout::{READ_BACK_BYTES, ReadBackPass};
use ondine_vulkan::{Buffer, Memory, Pipeline, Recorder};

use super::{Gpu, one_each};
use crate::Error;

pub struct ReadbackBuffer {
    /// It holds what the device wrote once that has been [fetched](Self::fetch).
    pub host: Buffer,
    device: Option<Buffer>,
    /// How many bytes were last fetched, and so may have been changed in the host's cache.
    fetched: usize,
}

impl ReadbackBuffer {
    /// Written on the device and then copied, since a discrete GPU crosses its bus slowly in small writes.
    pub fn copied(gpu: &Gpu, bytes: usize) -> Result<Self, Error> {
        Ok(Self { device: Some(gpu.buffer(bytes, Memory::Device)?), ..Self::direct(gpu, bytes)? })
    }

    /// Written straight to the host, for when a second buffer as large as any frame would be wasted.
    pub fn direct(gpu: &Gpu, bytes: usize) -> Result<Self, Error> {
        Ok(Self { host: gpu.buffer(bytes, Memory::Cached)?, device: None, fetched: 0 })
    }

    /// Where shaders write.
    pub fn address(&self) -> u64 {
        self.device.as_ref().unwrap_or(&self.host).address()
    }

    /// Brings up to `bytes` to the host.
    ///
    /// # Safety
    ///
    /// `self` outlives the work and is left alone until then.
    pub unsafe fn record(&self, recorder: &mut Recorder<'_>, bytes: usize) {
        if let Some(device) = &self.device {
            // SAFETY: the caller keeps both buffers.
            unsafe { recorder.copy(device, &self.host, bytes.min(device.size())) };
        }
    }

    /// The same, at the same time as the commands since the last barrier.
    ///
    /// # Safety
    ///
    /// As for [`Self::record`], and none of those commands writes this buffer.
    pub unsafe fn record_beside(&self, recorder: &mut Recorder<'_>, bytes: usize) {
        if self.device.is_some() {
            // SAFETY: these are the caller's promises.
            unsafe { self.record(recorder.independent(), bytes) };
        }
    }

    /// The same by the pass `read_back`, which stops at the byte that the first word of `report` names.
    ///
    /// # Safety
    ///
    /// As for [`Self::record_beside`], of `report` too.
    pub unsafe fn record_written(
        &self,
        recorder: &mut Recorder<'_>,
        read_back: &Pipeline,
        report: &Self,
        bytes: usize,
    ) {
        let constants = ReadBackPass {
            source: self.address(),
            target: self.host.address(),
            report: report.address(),
            capacity: self.host.size() as u32,
            unused: 0,
        };
        let workgroups = one_each(bytes.div_ceil(READ_BACK_BYTES));
        // SAFETY: both buffers have this size, which is a multiple of 16, and the caller keeps them.
        unsafe { recorder.independent().dispatch("read back", read_back, &constants, workgroups) };
    }

    /// Up to the first `bytes`, once the work has ended.
    pub fn fetch(&mut self, bytes: usize) -> Result<&mut [u8], Error> {
        self.fetched = bytes.min(self.host.size());
        self.host.invalidate(self.fetched)?;
        Ok(&mut self.host.bytes_mut()[..self.fetched])
    }

    /// Gives the buffer back to the device, if the host may have written to what it fetched.
    pub fn release(&mut self) -> Result<(), Error> {
        Ok(self.host.flush(std::mem::take(&mut self.fetched))?)
    }

    pub fn memory_bytes(&self) -> usize {
        self.host.size() + self.device.as_ref().map_or(0, Buffer::size)
    }
}
