//! Presenting on the GPU that decodes. The decoder's passes and those that draw the window are one
//! submission, and no pixel passes through host memory.

#![expect(unsafe_code, reason = "records work that uses the decoder's memory")]

use std::sync::Arc;

use ondine_stream::display::ColourSpace;
use ondine_vulkan::{Commands, Device, Error, Role, Timing};
use winit::window::Window;

use super::passes::Passes;
use super::surface::Surface;
use super::swapchain::{PresentResult, Swapchain};
use super::{Image, Scene};

/// See [`Vulkan::least_frames`]. It is a quarter of a minute at 60 frames a second.
const MOST_FRAMES_SUBOPTIMAL: u32 = 1024;

pub struct Vulkan {
    /// This comes first, because dropping it waits for the work that uses the other fields.
    commands: Commands,
    passes: Passes,
    surface: Arc<Surface>,
    swapchain: Option<Swapchain>,
    /// What the swapchain was made for: the window's size, and whether the pictures are HDR10.
    request: ([u32; 2], bool),
    /// How many frames it has shown.
    frames: u32,
    /// A suboptimal swapchain is replaced once it has shown this many. The number doubles each time,
    /// because some window systems call every swapchain suboptimal.
    least_frames: u32,
    /// Whether it is to be replaced. That waits for the next frame, so that the last stays in the window.
    is_stale: bool,
}

impl Vulkan {
    /// A presenter on `device`, unless that cannot reach the window.
    pub fn new(
        window: Arc<Window>,
        device: &Arc<Device>,
        vsync: bool,
    ) -> Result<Option<Self>, Error> {
        let Some(surface) = Surface::new(window, device, vsync)? else { return Ok(None) };
        Ok(Some(Self {
            commands: Commands::new(device, Role::General, Timing::Off)?,
            passes: Passes::new(device),
            surface,
            swapchain: None,
            request: Default::default(),
            frames: 0,
            least_frames: 1,
            is_stale: false,
        }))
    }

    /// Shows `scene`, whose picture, if any, was decoded on this device.
    pub fn present(&mut self, scene: Scene<'_, '_>) -> Result<bool, Error> {
        let (picture, mut decoder) = match scene.image {
            Some((geometry, Image::Decoded(decoder))) => {
                decoder.defer_passes();
                (Some((decoder.parameters().format, geometry)), Some(decoder))
            }
            _ => (None, None),
        };
        let space = picture.map(|(format, _)| ColourSpace::of(&format.colour));
        self.fit_swapchain((scene.size, space == Some(ColourSpace::HDR10)))?;
        let Some(swapchain) = &mut self.swapchain else { return Ok(false) };

        let drawing = self.passes.prepare(picture, scene.layers, swapchain)?;
        let result = swapchain.present(&mut self.commands, |recorder, target| {
            // SAFETY: the decoder is of this device, and `present` waits for the work before it returns.
            unsafe {
                let planes = decoder.as_mut().and_then(|decoder| decoder.record_picture(recorder));
                drawing.record(recorder, planes, target);
            }
        })?;
        self.frames = self.frames.saturating_add(1);
        match result {
            PresentResult::Suboptimal if self.frames >= self.least_frames => {
                self.least_frames = (2 * self.least_frames).min(MOST_FRAMES_SUBOPTIMAL);
                self.is_stale = true;
            }
            PresentResult::OutOfDate => self.is_stale = true,
            _ => {}
        }
        Ok(matches!(result, PresentResult::Shown | PresentResult::Suboptimal))
    }

    fn fit_swapchain(&mut self, request: ([u32; 2], bool)) -> Result<(), Error> {
        if std::mem::replace(&mut self.request, request) != request {
            (self.is_stale, self.least_frames) = (true, 1);
        }
        if std::mem::take(&mut self.is_stale) || self.swapchain.is_none() {
            // A window has only one swapchain at a time.
            (self.swapchain, self.frames) = (None, 0);
            self.swapchain = Swapchain::new(&self.surface, request.0, request.1)?;
        }
        Ok(())
    }
}
