//! Getting a decoded picture onto the window.

mod drawable;
mod kernel;
mod layer;
mod passes;
mod software;
mod surface;
mod swapchain;
mod vulkan;
#[cfg(target_os = "linux")]
pub mod x11;

use std::sync::Arc;

use ondine_codec::{Backend, Decoder, Format, PictureRef};
pub use ondine_stream::display::{Geometry, Placement};
use ondine_vulkan::Device;
use winit::window::Window;

pub use self::layer::{Bitmap, Layer, Pixel, over};
use self::software::Software;
use self::vulkan::Vulkan;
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
    /// What lies over the picture, the lowest first.
    pub layers: &'a [Layer],
}

/// Draws a window on whichever device its pictures are, or from host memory.
pub struct Presenter {
    window: Arc<Window>,
    /// What draws while there is no picture.
    backend: Option<Backend>,
    vsync: bool,
    warn: Warn,
    /// With the device whose pictures it was made for. There is none after that has been lost.
    output: Option<(Output, Option<Arc<Device>>)>,
}

enum Output {
    Vulkan(Box<Vulkan>),
    Software(Box<Software>),
}

impl Presenter {
    /// A presenter that expects the pictures of `backend`'s decoders, or else those in host memory.
    pub fn new(
        window: Arc<Window>,
        backend: Option<&Backend>,
        vsync: bool,
        warn: Warn,
    ) -> Result<Self, Error> {
        let mut presenter = Self { window, backend: backend.cloned(), vsync, warn, output: None };
        presenter.output(None)?;
        Ok(presenter)
    }

    /// Shows `scene`. False if the window could not take it now, so that it should be tried again.
    ///
    /// A [lost GPU](Error::is_device_lost) is an error only if the scene's picture was lost with it.
    pub fn present(&mut self, scene: Scene<'_, '_>) -> Result<bool, Error> {
        let image = scene.image.as_ref().map(|(_, image)| &**image);
        let has_image = image.is_some();
        let result = self.output(image).and_then(|output| match output {
            Output::Vulkan(vulkan) => Ok(vulkan.present(scene)?),
            Output::Software(software) => software.present(scene).map(|()| true),
        });
        if result.as_ref().is_err_and(Error::is_device_lost) {
            self.output = None;
            if let Some(backend) = self.backend.as_ref().filter(|_| !has_image) {
                backend.reopen()?;
                return Ok(false);
            }
        }
        result
    }

    /// An output that can show `image`. Any can show none.
    fn output(&mut self, image: Option<&Image<'_>>) -> Result<&mut Output, Error> {
        let source = match image {
            Some(Image::Decoded(decoder)) => Some(decoder.backend().clone()),
            None if self.output.is_none() => self.backend.as_ref().map(Backend::current),
            Some(Image::Plain(_)) | None => None,
        };
        let device = match &source {
            Some(Backend::Gpu(gpu)) => Some(gpu.device()),
            _ => None,
        };
        // A window has only one surface at a time, so an old output is dropped before the new is made.
        let kept = self.output.take().filter(|(_, made_for)| {
            image.is_none() || made_for.as_ref().map(Arc::as_ptr) == device.map(Arc::as_ptr)
        });
        let output = match kept {
            Some(kept) => kept,
            None => (self.open(source.as_ref())?, device.cloned()),
        };
        Ok(&mut self.output.insert(output).0)
    }

    fn open(&self, source: Option<&Backend>) -> Result<Output, Error> {
        if let Some(backend @ Backend::Gpu(gpu)) = source {
            match Vulkan::new(self.window.clone(), gpu.device(), self.vsync)? {
                Some(vulkan) => return Ok(Output::Vulkan(Box::new(vulkan))),
                None => (self.warn)(Error::GpuCannotPresent { backend: backend.to_string() }),
            }
        }
        Ok(Output::Software(Box::new(Software::new(self.window.clone())?)))
    }
}
