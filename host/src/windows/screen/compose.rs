//! The pass that makes a player's picture from the duplicated desktop. Its shaders are in compose.hlsl.

use std::sync::{Arc, LazyLock};

use ondine_stream::Size;
use windows::Win32::Foundation::E_POINTER;
use windows::Win32::Graphics::Direct3D::D3D_PRIMITIVE_TOPOLOGY_TRIANGLELIST;
use windows::Win32::Graphics::Direct3D::Fxc::D3DCompile;
use windows::Win32::Graphics::Direct3D11::{
    D3D11_BIND_CONSTANT_BUFFER, D3D11_BIND_SHADER_RESOURCE, D3D11_BUFFER_DESC, D3D11_VIEWPORT,
    ID3D11Buffer, ID3D11PixelShader, ID3D11RenderTargetView, ID3D11ShaderResourceView,
    ID3D11VertexShader,
};
use windows::Win32::Graphics::Dxgi::Common::DXGI_FORMAT_R8G8B8A8_UNORM;
use windows::core::{PCSTR, Result, s};

use super::direct3d::{Direct3d, created, describe_texture};
use crate::source::Cursor;
use crate::windows_screen::{PlacedPointer, Rotation};

/// The shaders are compiled at first use, by the compiler that is part of Windows.
static VERTEX: LazyLock<Result<Vec<u8>>> =
    LazyLock::new(|| compile(s!("cover_target"), s!("vs_4_0")));
static SDR: LazyLock<Result<Vec<u8>>> = LazyLock::new(|| compile(s!("compose_sdr"), s!("ps_4_0")));
static HDR: LazyLock<Result<Vec<u8>>> = LazyLock::new(|| compile(s!("compose_hdr"), s!("ps_4_0")));

/// A picture of the desktop as Windows gives it, and what it takes to read it.
#[derive(Clone)]
pub struct DesktopImage {
    pub view: ID3D11ShaderResourceView,
    pub size: Size,
    pub rotation: Rotation,
    /// The value of SDR programs' white, if the picture is scRGB. Otherwise it is sRGB.
    pub sdr_white: Option<f32>,
}

impl DesktopImage {
    pub fn upright_size(&self) -> Size {
        self.rotation.upright_size(self.size)
    }

    pub fn is_hdr(&self) -> bool {
        self.sdr_white.is_some()
    }
}

/// The shaders' constant buffer. Its size must be a multiple of 16 bytes.
#[repr(C, align(16))]
struct Constants {
    texel_matrix: [[f32; 4]; 2],
    pointer_corner: [f32; 2],
    sdr_white: f32,
}

pub struct Compose {
    vertex_shader: ID3D11VertexShader,
    pixel_shader: ID3D11PixelShader,
    constants: ID3D11Buffer,
    /// The last shape that was drawn, and its texture.
    pointer: Option<(Arc<Cursor>, ID3D11ShaderResourceView)>,
}

impl Compose {
    pub fn new(direct3d: &Direct3d, is_hdr: bool) -> Result<Self> {
        let (vertex, pixel) = (VERTEX.clone()?, if is_hdr { HDR.clone()? } else { SDR.clone()? });
        let buffer = D3D11_BUFFER_DESC {
            ByteWidth: size_of::<Constants>() as u32,
            BindFlags: D3D11_BIND_CONSTANT_BUFFER.0 as u32,
            ..Default::default()
        };
        let device = &direct3d.device;
        // SAFETY: the code comes from the compiler, and Direct3D checks the description.
        unsafe {
            Ok(Self {
                vertex_shader: created(|it| device.CreateVertexShader(&vertex, None, it))?,
                pixel_shader: created(|it| device.CreatePixelShader(&pixel, None, it))?,
                constants: created(|it| device.CreateBuffer(&buffer, None, it))?,
                pointer: None,
            })
        }
    }

    /// Queues the drawing. `target` has the desktop's upright size.
    pub fn draw(
        &mut self,
        direct3d: &Direct3d,
        desktop: &DesktopImage,
        pointer: Option<&PlacedPointer>,
        target: &ID3D11RenderTargetView,
    ) -> Result<()> {
        let pointer_view = pointer.map(|it| self.pointer_view(direct3d, &it.cursor)).transpose()?;
        let (x, y) = pointer.map_or((0, 0), |it| it.corner);
        let matrix = desktop.rotation.texel_matrix(desktop.size);
        let constants = Constants {
            texel_matrix: matrix.map(|[a, b, c]| [a as f32, b as f32, c as f32, 0.0]),
            pointer_corner: [x as f32, y as f32],
            sdr_white: desktop.sdr_white.unwrap_or(1.0),
        };
        let Size { width, height } = desktop.upright_size();
        let (width, height) = (width as f32, height as f32);
        let viewport =
            D3D11_VIEWPORT { Width: width, Height: height, MaxDepth: 1.0, ..Default::default() };
        let context = direct3d.context();
        // SAFETY: the context is locked, everything is of its device, and the buffer has the size of
        // `constants`.
        unsafe {
            context.UpdateSubresource(
                &self.constants,
                0,
                None,
                (&raw const constants).cast(),
                0,
                0,
            );
            context.IASetPrimitiveTopology(D3D_PRIMITIVE_TOPOLOGY_TRIANGLELIST);
            context.VSSetShader(&self.vertex_shader, None);
            context.RSSetViewports(Some(&[viewport]));
            context.PSSetShader(&self.pixel_shader, None);
            context.PSSetConstantBuffers(0, Some(&[Some(self.constants.clone())]));
            context.PSSetShaderResources(0, Some(&[Some(desktop.view.clone()), pointer_view]));
            context.OMSetRenderTargets(Some(&[Some(target.clone())]), None);
            context.Draw(3, 0);
            // Whatever stayed bound would stay alive, after its player had left.
            context.ClearState();
        }
        Ok(())
    }

    fn pointer_view(
        &mut self,
        direct3d: &Direct3d,
        cursor: &Arc<Cursor>,
    ) -> Result<ID3D11ShaderResourceView> {
        if let Some((_, view)) = self.pointer.as_ref().filter(|(known, _)| known == cursor) {
            return Ok(view.clone());
        }
        let size = Size { width: cursor.width as u32, height: cursor.height() as u32 };
        let description =
            describe_texture(size, DXGI_FORMAT_R8G8B8A8_UNORM, D3D11_BIND_SHADER_RESOURCE.0);
        let texels = &cursor.pixels[..cursor.width * cursor.height()];
        let view = direct3d.shader_view(&direct3d.filled_texture(&description, texels)?)?;
        self.pointer = Some((cursor.clone(), view.clone()));
        Ok(view)
    }
}

fn compile(entry: PCSTR, profile: PCSTR) -> Result<Vec<u8>> {
    let source = include_str!("compose.hlsl");
    let (text, length, mut code) = (source.as_ptr().cast(), source.len(), None);
    // SAFETY: the source has that length, the names end with a zero, and the blob has the size it gives.
    unsafe {
        D3DCompile(text, length, None, None, None, entry, profile, 0, 0, &mut code, None)?;
        let code = code.ok_or(E_POINTER)?;
        Ok(std::slice::from_raw_parts(code.GetBufferPointer().cast(), code.GetBufferSize())
            .to_vec())
    }
}
