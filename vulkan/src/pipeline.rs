//! Compute pipelines, and what the driver's compiler made of them.

use std::sync::Arc;

use ash::{khr, vk};

use crate::descriptor::set_layout;
use crate::pipeline_cache::CacheFile;
use crate::{Device, Error};

/// The size of push constants that every device offers.
pub(crate) const PUSH_CONSTANT_BYTES: usize = 128;

/// What a [`Pipeline`] is made from.
#[derive(Clone, Copy)]
pub struct PipelineDesc<'a> {
    /// The shader's name, which also starts that of its file in the pipeline cache.
    pub name: &'a str,
    /// The shader, whose only interface is push constants and `images`.
    pub spirv: &'a [u32],
    /// The specialisation constants, by their ids from 0.
    pub constants: &'a [u32],
    /// Whether the shader needs every lane of its subgroups, and the adapter's number of them.
    pub full_subgroups: bool,
    /// The kind of image at each binding of set 0, if the shader has any.
    pub images: &'a [vk::DescriptorType],
}

/// One of the driver's figures for a pipeline.
#[derive(Clone, Debug)]
pub struct Statistic {
    /// The driver's name for it, such as "VGPRs".
    pub name: String,
    /// Its value.
    pub value: f64,
}

/// A compute pipeline.
pub struct Pipeline {
    device: Arc<Device>,
    set_layout: vk::DescriptorSetLayout,
    pub(crate) layout: vk::PipelineLayout,
    pub(crate) raw: vk::Pipeline,
}

impl Pipeline {
    /// Compiles a shader, or takes it from the [pipeline cache](crate::Adapter::pipeline_cache).
    ///
    /// # Safety
    ///
    /// The SPIR-V must be valid for the features that a [`Device`] enables.
    pub unsafe fn new(device: &Arc<Device>, desc: &PipelineDesc<'_>) -> Result<Self, Error> {
        let raw = device.raw();
        let mut pipeline = Self {
            device: device.clone(),
            set_layout: set_layout(device, desc.images)?,
            layout: vk::PipelineLayout::null(),
            raw: vk::Pipeline::null(),
        };
        let range = vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::COMPUTE);
        let (ranges, sets) = ([range.size(PUSH_CONSTANT_BYTES as u32)], [pipeline.set_layout]);
        let layout = vk::PipelineLayoutCreateInfo::default()
            .push_constant_ranges(&ranges)
            .set_layouts(&sets[..desc.images.len().min(1)]);
        // SAFETY: the range is within every device's limit.
        pipeline.layout = unsafe { raw.create_pipeline_layout(&layout, None) }?;

        let entry = |id| vk::SpecializationMapEntry { constant_id: id, offset: 4 * id, size: 4 };
        let entries: Vec<_> = (0..desc.constants.len() as u32).map(entry).collect();
        let specialisation = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(bytemuck::cast_slice(desc.constants));
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .name(c"main")
            .specialization_info(&specialisation);
        let mut lanes = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(device.adapter().subgroup_size);
        if desc.full_subgroups {
            stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
            if device.adapter().chooses_subgroup_size() {
                stage = stage.push_next(&mut lanes);
            }
        }
        let mut info = vk::ComputePipelineCreateInfo::default().layout(pipeline.layout);
        if device.has_statistics() {
            info.flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
        }
        // SAFETY: the caller vouches for the code, and the module is not needed once it is compiled.
        let compiled = unsafe {
            let module = raw.create_shader_module(
                &vk::ShaderModuleCreateInfo::default().code(desc.spirv),
                None,
            )?;
            let file = CacheFile::new(device.adapter(), desc);
            let compiled = pipeline.compile(info.stage(stage.module(module)), file.as_ref());
            raw.destroy_shader_module(module, None);
            compiled
        };
        compiled.map(|()| pipeline).map_err(Error::from)
    }

    /// Compiles with the help of what `file` holds, and brings that up to date.
    ///
    /// # Safety
    ///
    /// `info` is valid.
    unsafe fn compile(
        &mut self,
        info: vk::ComputePipelineCreateInfo<'_>,
        file: Option<&CacheFile>,
    ) -> Result<(), vk::Result> {
        let raw = self.device.raw();
        let saved = file.and_then(CacheFile::load).unwrap_or_default();
        let cache = vk::PipelineCacheCreateInfo::default().initial_data(&saved);
        // SAFETY: any data is what this driver gave, by its checksum, and the caller vouches for `info`.
        let (compiled, data) = unsafe {
            // Without a cache of ours the driver uses its own, where it has one.
            let cache = file.and_then(|_| raw.create_pipeline_cache(&cache, None).ok());
            let compiled = raw.create_compute_pipelines(cache.unwrap_or_default(), &[info], None);
            let data = cache.and_then(|cache| raw.get_pipeline_cache_data(cache).ok());
            raw.destroy_pipeline_cache(cache.unwrap_or_default(), None);
            (compiled, data)
        };
        self.raw = compiled.map_err(|(_, result)| result)?[0];
        // A driver may give the same entries in another order, so only their size tells of a change.
        if let Some((file, data)) = file.zip(data).filter(|(_, data)| data.len() != saved.len())
            && let Err(error) = file.save(&data)
        {
            tracing::debug!("cannot keep a compiled pipeline: {error}");
        }
        Ok(())
    }

    /// Registers, spills, instructions and the like, or nothing if the driver does not say.
    pub fn statistics(&self) -> Result<Vec<Statistic>, Error> {
        if !self.device.has_statistics() {
            return Ok(Vec::new());
        }
        let instance = self.device.adapter().instance().raw();
        let extension =
            khr::pipeline_executable_properties::Device::new(instance, self.device.raw());
        let info = vk::PipelineExecutableInfoKHR::default().pipeline(self.raw);
        // SAFETY: the pipeline was made with statistics, and a compute pipeline has an executable 0.
        let statistics = unsafe { extension.get_pipeline_executable_statistics(&info) }?;
        let read = |statistic: &vk::PipelineExecutableStatisticKHR<'_>| {
            type Format = vk::PipelineExecutableStatisticFormatKHR;
            // SAFETY: the format says which member of the union is set.
            let value = unsafe {
                match statistic.format {
                    Format::BOOL32 => statistic.value.b32.into(),
                    Format::INT64 => statistic.value.i64 as f64,
                    Format::UINT64 => statistic.value.u64 as f64,
                    _ => statistic.value.f64,
                }
            };
            Statistic {
                name: statistic.name_as_c_str().unwrap_or_default().to_string_lossy().into(),
                value,
            }
        };
        Ok(statistics.iter().map(read).collect())
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // SAFETY: whoever submitted work with this pipeline promised to keep it until that work ended.
        unsafe {
            self.device.raw().destroy_pipeline(self.raw, None);
            self.device.raw().destroy_pipeline_layout(self.layout, None);
            self.device.raw().destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}
