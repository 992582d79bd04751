//! The GPU back end: Vulkan compute passes, one submission a frame.

#![allow(unsafe_code, reason = "shaders reach memory by address, which Rust cannot check")]

mod compensation;
mod constants;
mod decoder;
mod encoder;
mod export;
mod image;
mod import;
mod import_check;
mod input;
mod layout;
mod motion;
mod picture_pool;
mod prediction;
mod readback;
mod tile_coder;
mod tiles;
mod transform;
mod upload;
mod variants;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use ondine_shaders::Shader;
use ondine_vulkan::ash::vk;
use ondine_vulkan::{Buffer, Commands, Device, Memory, Pipeline, PipelineDesc, Role};
use ondine_vulkan::{Statistic, Timing, Timings};

pub use self::image::{TimelinePoint, Work};
pub(crate) use self::import::ImportVariant;
pub(crate) use self::{decoder::GpuDecoder, encoder::GpuEncoder};
use crate::Error;
use crate::known_answer::Check;
use crate::recovery::Recovery;

/// A shader's name and its specialisation constants.
type Variant = (&'static str, Vec<u32>);
/// The checks that a device has been put to, and whether it passed each.
type Verdicts = Vec<(Check, bool)>;

/// A Vulkan device that has been seen to compute rightly, and the pipelines compiled for it.
#[derive(Clone)]
pub struct Gpu {
    device: Arc<Device>,
    pipelines: Arc<Mutex<BTreeMap<Variant, Arc<Pipeline>>>>,
    /// The width at which subgroups are emulated, if they are.
    emulated_lanes: Option<u32>,
    timing: Timing,
    /// Unless it is exempt from the known-answer checks.
    pub(crate) verdicts: Option<Arc<Mutex<Verdicts>>>,
    /// If it can be replaced.
    pub(crate) recovery: Option<Arc<Recovery>>,
}

/// Where a decoded picture lies on the device, in [`Layout::Planar`](crate::Layout::Planar).
///
/// It stays valid until the decoder decodes again or is dropped. Shaders on the device's
/// [general queue](Role::General) may read it, whole words at a time: rows are padded to 64 samples.
#[derive(Clone, Copy, Debug)]
pub struct GpuPlanes {
    /// Each plane's device address. Grey has only the first.
    pub addresses: [u64; 3],
    /// Each plane's bytes from one row to the next.
    pub strides: [u32; 3],
}

/// What the last frame cost the GPU.
#[derive(Clone, Debug)]
pub struct GpuCost {
    /// Its dispatches, and their times as far as [`Gpu::with_timing`] asked for them.
    pub timings: Timings,
    /// The bytes of all the encoder's or decoder's buffers.
    pub memory_bytes: usize,
}

impl Gpu {
    /// A device that runs the tile shaders `lanes` wide, with subgroup operations in shared memory.
    #[cfg(feature = "emulation")]
    pub fn emulating(device: Arc<Device>, lanes: u32) -> Self {
        assert!(lanes.is_power_of_two() && (4..=128).contains(&lanes));
        Self { emulated_lanes: Some(lanes), ..Self::unchecked(device) }
    }

    /// Compiles every variant of every pass, and gives the driver's figures for each by name.
    /// It runs nothing, so it also works on a driver with no hardware behind it.
    pub fn shader_statistics(device: Arc<Device>) -> Result<Vec<(String, Vec<Statistic>)>, Error> {
        let gpu = Self::unchecked(device);
        variants::compile_every_variant(&gpu)?;
        let pipelines = gpu.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        let report = |((name, constants), pipeline): (&Variant, &Arc<Pipeline>)| {
            Ok((format!("{name}{constants:?}").replace("[]", ""), pipeline.statistics()?))
        };
        pipelines.iter().map(report).collect()
    }

    pub(crate) fn unchecked(device: Arc<Device>) -> Self {
        Self {
            device,
            pipelines: Arc::default(),
            emulated_lanes: None,
            timing: Timing::Off,
            verdicts: None,
            recovery: None,
        }
    }

    /// The same device and pipelines, for a check to run on.
    pub(crate) fn without_checks(&self) -> Self {
        Self { verdicts: None, recovery: None, ..self.clone() }
    }

    /// This back end, moved to the device that replaces its own.
    pub(crate) fn on_device_of(&self, newer: Self) -> Self {
        Self { timing: self.timing, recovery: self.recovery.clone(), ..newer }
    }

    /// Whether both queues still run commands.
    pub(crate) fn responds(&self) -> bool {
        let run = |role| self.zeros(1, &mut self.commands(role)?);
        run(Role::Urgent).and(run(Role::General)).is_ok()
    }

    #[cfg(test)]
    pub(crate) fn pipeline_count(&self) -> usize {
        self.pipelines.lock().unwrap().len()
    }

    /// The same device, for encoders and decoders that take timestamps.
    pub fn with_timing(&self, timing: Timing) -> Self {
        Self { timing, ..self.clone() }
    }

    /// The device.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// Compiles a variant of a shader, or finds it compiled. `constants` leave out the lanes.
    fn pipeline(&self, shader: &Shader, constants: &[u32]) -> Result<Arc<Pipeline>, Error> {
        self.pipeline_with_images(shader, constants, &[])
    }

    /// The same for a shader that binds these kinds of image.
    fn pipeline_with_images(
        &self,
        shader: &Shader,
        constants: &[u32],
        images: &[vk::DescriptorType],
    ) -> Result<Arc<Pipeline>, Error> {
        let mut pipelines = self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        let variant = (shader.name, constants.to_vec());
        if let Some(pipeline) = pipelines.get(&variant) {
            return Ok(pipeline.clone());
        }
        let emulated = self.emulated_lanes.and(shader.emulated);
        let mut values = [&[self.lanes()][..usize::from(shader.one_subgroup)], constants].concat();
        values.resize(constants::FIRST_ID, 0);
        values.extend(constants::values());
        let desc = PipelineDesc {
            name: shader.name,
            spirv: emulated.unwrap_or(shader.spirv),
            constants: &values,
            full_subgroups: shader.one_subgroup && emulated.is_none(),
            images,
        };
        // SAFETY: these are our own shaders, which use only what every `Device` enables.
        let pipeline = Arc::new(unsafe { Pipeline::new(&self.device, &desc) }?);
        pipelines.insert(variant, pipeline.clone());
        Ok(pipeline)
    }

    /// The invocations in a workgroup that is one subgroup.
    fn lanes(&self) -> u32 {
        self.emulated_lanes.unwrap_or(self.device.adapter().subgroup_size)
    }

    pub(crate) fn wrong_answer(&self) -> Error {
        Error::WrongAnswer { device: self.device.adapter().name.clone() }
    }

    fn commands(&self, role: Role) -> Result<Commands, Error> {
        Ok(Commands::new(&self.device, role, self.timing)?)
    }

    fn buffer(&self, bytes: usize, memory: Memory) -> Result<Buffer, Error> {
        Ok(Buffer::new(&self.device, bytes.next_multiple_of(16), memory)?)
    }

    /// A buffer on the device that holds zeros.
    fn zeros(&self, bytes: usize, commands: &mut Commands) -> Result<Buffer, Error> {
        let buffer = self.buffer(bytes, Memory::Device)?;
        // SAFETY: the buffer outlives the run.
        commands.run(|recorder| unsafe { recorder.clear(&buffer, buffer.size()) })?;
        Ok(buffer)
    }

    /// A buffer on the device that holds `words`, unless there are none.
    fn table(&self, words: &[u32], commands: &mut Commands) -> Result<Option<Buffer>, Error> {
        let upload = || self.constant_buffer(bytemuck::cast_slice(words), commands);
        (!words.is_empty()).then(upload).transpose()
    }

    /// A buffer on the device that holds `contents`.
    fn constant_buffer(&self, contents: &[u8], commands: &mut Commands) -> Result<Buffer, Error> {
        let mut staging = self.buffer(contents.len(), Memory::Upload)?;
        staging.bytes_mut()[..contents.len()].copy_from_slice(contents);
        let buffer = self.buffer(contents.len(), Memory::Device)?;
        // SAFETY: both buffers outlive the run, which waits for the copy.
        commands.run(|recorder| unsafe { recorder.copy(&staging, &buffer, buffer.size()) })?;
        Ok(buffer)
    }
}

/// A grid with a workgroup for each of `count` slots. It has several rows if need be, because a
/// device may allow only 65,535 workgroups along an axis.
fn one_each(count: usize) -> [u32; 3] {
    let rows = count.div_ceil(65_535);
    [count.div_ceil(rows) as u32, rows as u32, 1]
}
