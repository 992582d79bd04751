//! Getting a decoded picture onto the window.

mod geometry;
mod light;
mod software;
mod swapchain;
mod vulkan;

use std::sync::Arc;

use ondine_codec::{Backend, Decoder, Format, PictureRef};
use winit::window::Window;

pub use self::geometry::Geometry;
use self::software::Software;
use self::vulkan::Vulkan;
use crate::overlay::Canvas;
use crate::{Error, Warn};

/// A picture, wherever it is.
pub enum Image<'a> {
    /// The last that this decoder made, which may be on the GPU.
    Decoded(&'a mut Decoder),
    Plain(PictureRef<'a>),
}

impl Image<'_> {
    pub fn format(&self) -> &Format {
        match self {
            Self::Decoded(decoder) => &decoder.parameters().format,
            Self::Plain(picture) => picture.format(),
        }
    }

    /// The samples in host memory, read back if need be.
    pub fn picture(&mut self) -> Result<PictureRef<'_>, Error> {
        match self {
            Self::Decoded(decoder) => Ok(decoder.picture()?),
            Self::Plain(picture) => Ok(*picture),
        }
    }
}

/// Everything in the window.
pub struct Scene<'a, 'image> {
    pub size: [u32; 2],
    pub image: Option<(Geometry, &'a mut Image<'image>)>,
    /// With the place of its top left corner.
    pub overlay: Option<(&'a Canvas, [u32; 2])>,
}

pub enum Presenter {
    Vulkan(Box<Vulkan>),
    Software(Box<Software>),
}

impl Presenter {
    /// A presenter for the pictures of `backend`'s decoders, or for those in host memory.
    pub fn new(
        window: Arc<Window>,
        backend: Option<&Backend>,
        vsync: bool,
        warn: Warn,
    ) -> Result<Self, Error> {
        if let Some(backend @ Backend::Gpu(gpu)) = backend {
            match Vulkan::new(window.clone(), gpu.device(), vsync)? {
                Some(vulkan) => return Ok(Self::Vulkan(Box::new(vulkan))),
                None => warn(Error::GpuCannotPresent { backend: backend.to_string() }),
            }
        }
        Ok(Self::Software(Box::new(Software::new(window)?)))
    }

    /// Shows `scene`. False if the window could not take it now, so that it should be tried again.
    pub fn present(&mut self, scene: Scene<'_, '_>) -> Result<bool, Error> {
        match self {
            Self::Vulkan(vulkan) => Ok(vulkan.present(scene)?),
            Self::Software(software) => software.present(scene).map(|()| true),
        }
    }
}
