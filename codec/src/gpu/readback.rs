//! Bytes that shaders write for the host.

use ondine_vulkan::{Buffer, Memory, Recorder};

use super::Gpu;
use crate::Error;

pub struct ReadbackBuffer {
    pub host: Buffer,
    device: Option<Buffer>,
}

impl ReadbackBuffer {
    /// Written on the device and then copied, since a discrete GPU crosses its bus slowly in small writes.
    pub fn copied(gpu: &Gpu, bytes: usize) -> Result<Self, Error> {
        Ok(Self { device: Some(gpu.buffer(bytes, Memory::Device)?), ..Self::direct(gpu, bytes)? })
    }

    /// Written straight to the host, for when only the device knows how little of the buffer is used.
    pub fn direct(gpu: &Gpu, bytes: usize) -> Result<Self, Error> {
        Ok(Self { host: gpu.buffer(bytes, Memory::Download)?, device: None })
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

    pub fn memory_bytes(&self) -> usize {
        self.host.size() + self.device.as_ref().map_or(0, Buffer::size)
    }
}
