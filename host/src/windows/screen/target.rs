//! The texture that one player's picture is drawn into, and its way to the encoder.
//!
//! An encoder on the same GPU reads the texture where it lies. Any other gets a copy in memory.

use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle};
use std::sync::Arc;

use ondine_codec::vulkan::ash::vk;
use ondine_codec::vulkan::{Device, OwnedImage};
use ondine_codec::{Colour, Format, Layout, PictureRef, PlaneRef, Range};
use ondine_stream::Size;
use windows::Win32::Foundation::{HANDLE, WAIT_OBJECT_0};
use windows::Win32::Graphics::Direct3D11::{
    D3D11_BIND_RENDER_TARGET, D3D11_BIND_SHADER_RESOURCE, D3D11_CPU_ACCESS_READ,
    D3D11_FENCE_FLAG_NONE, D3D11_MAP_READ, D3D11_MAPPED_SUBRESOURCE, D3D11_RESOURCE_MISC_SHARED,
    D3D11_RESOURCE_MISC_SHARED_NTHANDLE, D3D11_TEXTURE2D_DESC, D3D11_USAGE_STAGING, ID3D11Device5,
    ID3D11DeviceContext4, ID3D11Fence, ID3D11RenderTargetView, ID3D11Texture2D,
};
use windows::Win32::Graphics::Dxgi::Common::{
    DXGI_FORMAT_B8G8R8A8_UNORM, DXGI_FORMAT_R10G10B10A2_UNORM,
};
use windows::Win32::Graphics::Dxgi::{
    DXGI_ERROR_DEVICE_HUNG, DXGI_SHARED_RESOURCE_READ, DXGI_SHARED_RESOURCE_WRITE, IDXGIResource1,
};
use windows::Win32::System::Threading::{CreateEventW, WaitForSingleObject};
use windows::core::{Interface, Result};

use super::compose::{Compose, DesktopImage};
use super::direct3d::{Direct3d, created, describe_texture};
use crate::Error;
use crate::error::Cause;
use crate::source::{Pixels, screen_format};
use crate::windows_screen::PlacedPointer;

/// Windows resets a GPU that has not finished its work after two seconds.
const DRAWING_TIMEOUT_MS: u32 = 3000;

pub struct Target {
    direct3d: Arc<Direct3d>,
    compose: Compose,
    view: ID3D11RenderTargetView,
    /// The GPU that it was made for, whether or not it could be shared with that.
    device: Option<Arc<Device>>,
    format: Format,
    layout: Layout,
    route: Route,
}

enum Route {
    Shared(SharedTexture),
    Staged(StagedTexture),
}

impl Target {
    pub fn new(
        direct3d: &Arc<Direct3d>,
        desktop: &DesktopImage,
        device: Option<&Arc<Device>>,
    ) -> Result<Self> {
        let (layout, dxgi_format, vulkan_format) = match desktop.is_hdr() {
            true => {
                (Layout::Rgb10, DXGI_FORMAT_R10G10B10A2_UNORM, vk::Format::A2B10G10R10_UNORM_PACK32)
            }
            false => (Layout::Bgra, DXGI_FORMAT_B8G8R8A8_UNORM, vk::Format::B8G8R8A8_UNORM),
        };
        let mut format = screen_format(desktop.upright_size(), layout);
        if desktop.is_hdr() {
            format.colour = Colour { range: Range::Full, ..Colour::HDR10 };
        }
        let bind_flags = D3D11_BIND_RENDER_TARGET.0 | D3D11_BIND_SHADER_RESOURCE.0;
        let description = describe_texture(desktop.upright_size(), dxgi_format, bind_flags);
        let shared = device.and_then(|device| {
            SharedTexture::new(direct3d, description, device, vulkan_format)
                .inspect_err(|cause| tracing::info!("pictures are copied through memory: {cause}"))
                .ok()
        });
        let route = match shared {
            Some(shared) => Route::Shared(shared),
            None => Route::Staged(StagedTexture::new(direct3d, description)?),
        };
        let (Route::Shared(SharedTexture { texture, .. })
        | Route::Staged(StagedTexture { texture, .. })) = &route;
        Ok(Self {
            direct3d: direct3d.clone(),
            compose: Compose::new(direct3d, desktop.is_hdr())?,
            // SAFETY: Direct3D checks the texture.
            view: created(|it| unsafe {
                direct3d.device.CreateRenderTargetView(texture, None, it)
            })?,
            device: device.cloned(),
            format,
            layout,
            route,
        })
    }

    /// Whether it is what [`Self::new`] would make of these.
    pub fn suits(&self, desktop: &DesktopImage, device: Option<&Arc<Device>>) -> bool {
        desktop.upright_size() == Size { width: self.format.width, height: self.format.height }
            && desktop.is_hdr() == (self.layout == Layout::Rgb10)
            && device.map(Arc::as_ptr) == self.device.as_ref().map(Arc::as_ptr)
    }

    /// Draws, and waits until the picture can be read. The encoder has finished with the last one, since
    /// it waits for its own work while it borrows the pixels.
    pub fn draw(&mut self, desktop: &DesktopImage, pointer: Option<&PlacedPointer>) -> Result<()> {
        self.compose.draw(&self.direct3d, desktop, pointer, &self.view)?;
        match &mut self.route {
            Route::Shared(shared) => shared.wait_for_drawing(&self.direct3d),
            Route::Staged(staged) => staged.read_back(),
        }
    }

    pub fn pixels(&self) -> std::result::Result<Pixels<'_>, Error> {
        Ok(match &self.route {
            Route::Shared(shared) => Pixels::Image(&shared.image, self.format, self.layout),
            Route::Staged(staged) => {
                let plane = staged.plane().ok_or(Error::NoPicture)?;
                Pixels::Memory(PictureRef::new(self.format, self.layout, &[plane])?, None)
            }
        })
    }
}

/// A texture that is also an image of Vulkan's.
struct SharedTexture {
    image: OwnedImage,
    texture: ID3D11Texture2D,
    /// Counts the pictures that have been drawn.
    fence: ID3D11Fence,
    pictures: u64,
    event: OwnedHandle,
}

impl SharedTexture {
    fn new(
        direct3d: &Direct3d,
        mut description: D3D11_TEXTURE2D_DESC,
        device: &Arc<Device>,
        format: vk::Format,
    ) -> std::result::Result<Self, Cause> {
        if device.adapter().luid != Some(direct3d.luid) {
            return Err("the encoder's GPU does not drive the monitor".into());
        }
        description.MiscFlags =
            (D3D11_RESOURCE_MISC_SHARED | D3D11_RESOURCE_MISC_SHARED_NTHANDLE).0 as u32;
        let texture = direct3d.texture(&description)?;
        let (resource, fences) =
            (texture.cast::<IDXGIResource1>()?, direct3d.device.cast::<ID3D11Device5>()?);
        let access = DXGI_SHARED_RESOURCE_READ.0 | DXGI_SHARED_RESOURCE_WRITE.0;
        let extent = vk::Extent2D { width: description.Width, height: description.Height };
        let mut fence = None;
        // SAFETY: both handles are new, and ours to close. The first names a texture of this format and
        // size, on the GPU that `device` is.
        let (image, event) = unsafe {
            fences.CreateFence(0, D3D11_FENCE_FLAG_NONE, &mut fence)?;
            let handle =
                OwnedHandle::from_raw_handle(resource.CreateSharedHandle(None, access, None)?.0);
            (
                OwnedImage::import_d3d11_texture(device, handle.as_handle(), format, extent)?,
                OwnedHandle::from_raw_handle(CreateEventW(None, false, false, None)?.0),
            )
        };
        Ok(Self { image, texture, fence: fence.ok_or("there is no fence")?, pictures: 0, event })
    }

    /// Waiting for the fence here, and not on Vulkan's queue, keeps a Direct3D device that hangs from
    /// blocking the queue that all players share.
    fn wait_for_drawing(&mut self, direct3d: &Direct3d) -> Result<()> {
        self.pictures += 1;
        let event = HANDLE(self.event.as_raw_handle());
        // SAFETY: the context is locked while it is used, and the event stays open.
        unsafe {
            let context = direct3d.context();
            context.cast::<ID3D11DeviceContext4>()?.Signal(&self.fence, self.pictures)?;
            context.Flush();
            drop(context);
            self.fence.SetEventOnCompletion(self.pictures, event)?;
            if WaitForSingleObject(event, DRAWING_TIMEOUT_MS) != WAIT_OBJECT_0 {
                return Err(DXGI_ERROR_DEVICE_HUNG.into());
            }
            // A device that is removed signals all its fences.
            direct3d.device.GetDeviceRemovedReason()
        }
    }
}

/// A texture, and a copy of it that stays mapped from one picture to the next.
struct StagedTexture {
    direct3d: Arc<Direct3d>,
    texture: ID3D11Texture2D,
    staging: ID3D11Texture2D,
    size: Size,
    mapped: Option<D3D11_MAPPED_SUBRESOURCE>,
}

impl StagedTexture {
    fn new(direct3d: &Arc<Direct3d>, description: D3D11_TEXTURE2D_DESC) -> Result<Self> {
        let staging = D3D11_TEXTURE2D_DESC {
            Usage: D3D11_USAGE_STAGING,
            BindFlags: 0,
            CPUAccessFlags: D3D11_CPU_ACCESS_READ.0 as u32,
            ..description
        };
        Ok(Self {
            direct3d: direct3d.clone(),
            texture: direct3d.texture(&description)?,
            staging: direct3d.texture(&staging)?,
            size: Size { width: description.Width, height: description.Height },
            mapped: None,
        })
    }

    fn read_back(&mut self) -> Result<()> {
        self.unmap();
        let (context, mut mapped) = (self.direct3d.context(), Default::default());
        // SAFETY: the context is locked, and the textures are alike. Mapping waits for the copy.
        unsafe {
            context.CopyResource(&self.staging, &self.texture);
            context.Map(&self.staging, 0, D3D11_MAP_READ, 0, Some(&mut mapped))?;
        }
        self.mapped = Some(mapped);
        Ok(())
    }

    fn plane(&self) -> Option<PlaneRef<'_>> {
        let D3D11_MAPPED_SUBRESOURCE { pData: start, RowPitch: stride, .. } = self.mapped?;
        let (stride, Size { width, height }) = (stride as usize, self.size);
        let length = stride * (height as usize - 1) + 4 * width as usize;
        // SAFETY: both formats have four bytes to a pixel, and unmapping takes `&mut self`.
        let bytes = unsafe { std::slice::from_raw_parts(start.cast(), length) };
        Some(PlaneRef { bytes, stride })
    }

    fn unmap(&mut self) {
        if self.mapped.take().is_some() {
            // SAFETY: the context is locked, and nothing borrows the mapping.
            unsafe { self.direct3d.context().Unmap(&self.staging, 0) };
        }
    }
}

impl Drop for StagedTexture {
    fn drop(&mut self) {
        self.unmap();
    }
}
