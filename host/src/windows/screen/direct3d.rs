//! A Direct3D 11 device on the GPU that drives a monitor.

use std::sync::{Mutex, MutexGuard};

use ondine_stream::Size;
use windows::Win32::Foundation::{E_POINTER, HMODULE};
use windows::Win32::Graphics::Direct3D::D3D_DRIVER_TYPE_UNKNOWN;
use windows::Win32::Graphics::Direct3D11::{
    D3D11_CREATE_DEVICE_BGRA_SUPPORT, D3D11_SDK_VERSION, D3D11_SUBRESOURCE_DATA,
    D3D11_TEXTURE2D_DESC, D3D11CreateDevice, ID3D11Device, ID3D11DeviceContext, ID3D11Multithread,
    ID3D11ShaderResourceView, ID3D11Texture2D,
};
use windows::Win32::Graphics::Dxgi::Common::{DXGI_FORMAT, DXGI_SAMPLE_DESC};
use windows::Win32::Graphics::Dxgi::IDXGIAdapter1;
use windows::core::{Interface, Result};

use crate::lock;

pub struct Direct3d {
    pub device: ID3D11Device,
    context: Mutex<ID3D11DeviceContext>,
    /// Tells the GPU from others, in the form that Vulkan gives it.
    pub luid: [u8; 8],
}

impl Direct3d {
    pub fn new(adapter: &IDXGIAdapter1) -> Result<Self> {
        let mut context = None;
        // SAFETY: the results go to live variables. With an adapter, the type must be "unknown".
        let device = created(|device| unsafe {
            D3D11CreateDevice(
                adapter,
                D3D_DRIVER_TYPE_UNKNOWN,
                HMODULE::default(),
                D3D11_CREATE_DEVICE_BGRA_SUPPORT,
                None,
                D3D11_SDK_VERSION,
                device,
                None,
                Some(&mut context),
            )
        })?;
        let context = context.ok_or(E_POINTER)?;
        // Our lock covers our own calls. DXGI may use the context in any call on a duplication, even as
        // that is released, while another player draws.
        // SAFETY: it takes a constant.
        let _ = unsafe { context.cast::<ID3D11Multithread>()?.SetMultithreadProtected(true) };
        // SAFETY: it takes nothing.
        let luid = unsafe { adapter.GetDesc1() }?.AdapterLuid;
        let luid = (i64::from(luid.HighPart) << 32 | i64::from(luid.LowPart)).to_le_bytes();
        Ok(Self { device, context: Mutex::new(context), luid })
    }

    /// The device is safe to use from any thread, but its context is for one thread at a time.
    pub fn context(&self) -> MutexGuard<'_, ID3D11DeviceContext> {
        lock(&self.context)
    }

    /// A texture with undefined contents.
    pub fn texture(&self, description: &D3D11_TEXTURE2D_DESC) -> Result<ID3D11Texture2D> {
        // SAFETY: Direct3D checks the description.
        created(|texture| unsafe { self.device.CreateTexture2D(description, None, texture) })
    }

    /// A texture that holds `texels`, which have the size that its format gives them.
    pub fn filled_texture<T>(
        &self,
        description: &D3D11_TEXTURE2D_DESC,
        texels: &[T],
    ) -> Result<ID3D11Texture2D> {
        assert_eq!(texels.len(), description.Width as usize * description.Height as usize);
        let data = D3D11_SUBRESOURCE_DATA {
            pSysMem: texels.as_ptr().cast(),
            SysMemPitch: description.Width * size_of::<T>() as u32,
            SysMemSlicePitch: 0,
        };
        // SAFETY: there is a row of that pitch for each of the texture's.
        created(|texture| unsafe { self.device.CreateTexture2D(description, Some(&data), texture) })
    }

    /// What a shader reads a texture through. It keeps the texture alive.
    pub fn shader_view(&self, texture: &ID3D11Texture2D) -> Result<ID3D11ShaderResourceView> {
        // SAFETY: Direct3D checks the texture.
        created(|view| unsafe { self.device.CreateShaderResourceView(texture, None, view) })
    }
}

/// A plain texture in the GPU's memory, which can be used as `bind_flags` say.
pub fn describe_texture(size: Size, format: DXGI_FORMAT, bind_flags: i32) -> D3D11_TEXTURE2D_DESC {
    D3D11_TEXTURE2D_DESC {
        Width: size.width,
        Height: size.height,
        MipLevels: 1,
        ArraySize: 1,
        Format: format,
        SampleDesc: DXGI_SAMPLE_DESC { Count: 1, Quality: 0 },
        BindFlags: bind_flags as u32,
        ..Default::default()
    }
}

/// The object that `create` returns through its last parameter.
pub fn created<T>(create: impl FnOnce(Option<*mut Option<T>>) -> Result<()>) -> Result<T> {
    let mut object = None;
    create(Some(&mut object))?;
    Ok(object.ok_or(E_POINTER)?)
}
