//! Images that a shader reads or writes itself. Buffers need none of this, since they have addresses.

use std::sync::Arc;

use ash::vk;

use crate::{Device, Error, Pipeline, Recorder};

/// One layer of a 2D image, at its first mip level, as a shader sees it.
#[derive(Clone, Copy, Debug)]
pub struct ImageView {
    /// The image.
    pub image: vk::Image,
    /// The format in which it is read or written.
    pub format: vk::Format,
    /// Its colour, or one of its planes.
    pub aspect: vk::ImageAspectFlags,
    /// Which array layer.
    pub layer: u32,
    /// The layout that it is in while the shader runs.
    pub layout: vk::ImageLayout,
}

/// A descriptor set whose bindings, from 0, are one image each.
pub struct ImageSet {
    device: Arc<Device>,
    layout: vk::DescriptorSetLayout,
    pool: vk::DescriptorPool,
    kind: vk::DescriptorType,
    views: Vec<vk::ImageView>,
    raw: vk::DescriptorSet,
}

impl ImageSet {
    /// A set of sampled images or of storage images.
    ///
    /// # Safety
    ///
    /// There is at least one view. Each is of an image of `device` whose usage and format allow it.
    pub unsafe fn new(
        device: &Arc<Device>,
        kind: vk::DescriptorType,
        views: &[ImageView],
    ) -> Result<Self, Error> {
        let raw = device.raw();
        let mut set = Self {
            device: device.clone(),
            layout: set_layout(device, &vec![kind; views.len()])?,
            pool: vk::DescriptorPool::null(),
            kind,
            views: Vec::new(),
            raw: vk::DescriptorSet::null(),
        };
        let sizes = [vk::DescriptorPoolSize { ty: kind, descriptor_count: views.len() as u32 }];
        let pool = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        let layouts = [set.layout];
        // SAFETY: the pool is sized for this one set, and `drop` destroys whatever was made.
        unsafe {
            set.pool = raw.create_descriptor_pool(&pool, None)?;
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(set.pool);
            set.raw = raw.allocate_descriptor_sets(&info.set_layouts(&layouts))?[0];
            set.replace(views)?;
        }
        Ok(set)
    }

    /// Points the set at other images.
    ///
    /// # Safety
    ///
    /// As for [`Self::new`], with as many views as then. No work that uses the set is under way.
    pub unsafe fn replace(&mut self, views: &[ImageView]) -> Result<(), Error> {
        let raw = self.device.raw();
        // SAFETY: no work uses the views.
        self.views.drain(..).for_each(|view| unsafe { raw.destroy_image_view(view, None) });
        for (binding, view) in (0..).zip(views) {
            let info = vk::ImageViewCreateInfo::default()
                .image(view.image)
                .view_type(vk::ImageViewType::TYPE_2D)
                .format(view.format)
                .subresource_range(vk::ImageSubresourceRange {
                    aspect_mask: view.aspect,
                    base_mip_level: 0,
                    level_count: 1,
                    base_array_layer: view.layer,
                    layer_count: 1,
                });
            // SAFETY: the caller vouches for the image.
            let handle = unsafe { raw.create_image_view(&info, None) }?;
            self.views.push(handle);
            let image =
                [vk::DescriptorImageInfo::default().image_view(handle).image_layout(view.layout)];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(self.raw)
                .dst_binding(binding)
                .descriptor_type(self.kind)
                .image_info(&image);
            // SAFETY: the set has this binding, and no work uses it yet.
            unsafe { raw.update_descriptor_sets(&[write], &[]) };
        }
        Ok(())
    }
}

impl Drop for ImageSet {
    fn drop(&mut self) {
        let device = self.device.raw();
        // SAFETY: whoever submitted work with this set promised to keep it until that work ended.
        unsafe {
            device.destroy_descriptor_pool(self.pool, None);
            device.destroy_descriptor_set_layout(self.layout, None);
            self.views.iter().for_each(|&view| device.destroy_image_view(view, None));
        }
    }
}

impl Recorder<'_> {
    /// Gives the next dispatch of `pipeline` its images.
    ///
    /// # Safety
    ///
    /// `set` has the kinds of image that the pipeline was [made for](crate::PipelineDesc::images). It
    /// and its images live until the work ends, and they are in the layouts that it names.
    pub unsafe fn bind_images(&mut self, pipeline: &Pipeline, set: &ImageSet) {
        let (device, point) = (self.device.raw(), vk::PipelineBindPoint::COMPUTE);
        // SAFETY: the command buffer is recording, and the caller vouches for the rest.
        unsafe {
            device.cmd_bind_descriptor_sets(self.raw(), point, pipeline.layout, 0, &[set.raw], &[]);
        }
    }
}

/// A layout with one binding of each of these kinds. Vulkan takes equal layouts to be the same, so a
/// pipeline and a set each make their own.
pub(crate) fn set_layout(
    device: &Device,
    kinds: &[vk::DescriptorType],
) -> Result<vk::DescriptorSetLayout, vk::Result> {
    let binding = |(number, &kind)| {
        vk::DescriptorSetLayoutBinding::default()
            .binding(number)
            .descriptor_type(kind)
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::COMPUTE)
    };
    let bindings: Vec<_> = (0..).zip(kinds).map(binding).collect();
    let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
    // SAFETY: `info` is valid.
    unsafe { device.raw().create_descriptor_set_layout(&info, None) }
}
