//! Taking frames and pointers from a duplicated DXGI output.

use std::sync::Arc;
use std::time::Duration;

use ondine_stream::Size;
use windows::Win32::Foundation::{E_NOTIMPL, E_POINTER};
use windows::Win32::Graphics::Direct3D11::{
    D3D11_BIND_SHADER_RESOURCE, D3D11_TEXTURE2D_DESC, ID3D11ShaderResourceView, ID3D11Texture2D,
};
use windows::Win32::Graphics::Dxgi::Common::{
    DXGI_COLOR_SPACE_RGB_FULL_G2084_NONE_P2020, DXGI_FORMAT_B8G8R8A8_UNORM,
    DXGI_FORMAT_R16G16B16A16_FLOAT, DXGI_MODE_ROTATION_ROTATE90, DXGI_MODE_ROTATION_ROTATE180,
    DXGI_MODE_ROTATION_ROTATE270,
};
use windows::Win32::Graphics::Dxgi::{
    CreateDXGIFactory1, DXGI_ERROR_ACCESS_LOST, DXGI_ERROR_NOT_FOUND, DXGI_ERROR_UNSUPPORTED,
    DXGI_ERROR_WAIT_TIMEOUT, DXGI_OUTDUPL_FRAME_INFO, DXGI_OUTDUPL_POINTER_SHAPE_INFO,
    DXGI_OUTDUPL_POINTER_SHAPE_TYPE, DXGI_OUTDUPL_POINTER_SHAPE_TYPE_COLOR,
    DXGI_OUTDUPL_POINTER_SHAPE_TYPE_MASKED_COLOR, DXGI_OUTDUPL_POINTER_SHAPE_TYPE_MONOCHROME,
    IDXGIAdapter1, IDXGIFactory1, IDXGIOutput, IDXGIOutput6, IDXGIOutputDuplication, IDXGIResource,
};
use windows::core::{Interface, Result};

use super::compose::DesktopImage;
use super::direct3d::{Direct3d, describe_texture};
use super::white_level::WhiteLevel;
use super::{Monitor, priority, text};
use crate::DuplicationError;
use crate::source::Cursor;
use crate::windows_screen::shape::{self, Header, Kind};
use crate::windows_screen::sharing::DuplicatedOutput;
use crate::windows_screen::{PointerPosition, Progress, Rotation};

pub struct Output {
    pub direct3d: Arc<Direct3d>,
    progress: Progress,
    factory: IDXGIFactory1,
    duplication: IDXGIOutputDuplication,
    rotation: Rotation,
    white_level: WhiteLevel,
    copy: DesktopCopy,
}

impl Output {
    pub fn duplicate(monitor: &Monitor) -> Result<Self> {
        // SAFETY: it takes nothing.
        let factory = unsafe { CreateDXGIFactory1::<IDXGIFactory1>() };
        // That is how Wine says that it has no Direct3D at all. No choice of GPU would help.
        let factory = factory.map_err(|error| match error.code() {
            DXGI_ERROR_UNSUPPORTED => E_NOTIMPL.into(),
            _ => error,
        })?;
        let (adapter, output) = find_output(&factory, monitor)?;
        let (direct3d, output) = (Direct3d::new(&adapter)?, output.cast::<IDXGIOutput6>()?);
        // SAFETY: the device is of the output's adapter.
        let (duplication, rotation) = unsafe {
            // Windows converts to a format that is listed. It clips HDR to make 8 bits of it, and
            // its 10-bit format is clipped in the same way, so HDR is taken as scRGB.
            let formats: &[_] = match output.GetDesc1()?.ColorSpace {
                DXGI_COLOR_SPACE_RGB_FULL_G2084_NONE_P2020 => {
                    &[DXGI_FORMAT_R16G16B16A16_FLOAT, DXGI_FORMAT_B8G8R8A8_UNORM]
                }
                _ => &[DXGI_FORMAT_B8G8R8A8_UNORM],
            };
            let duplication = output.DuplicateOutput1(&direct3d.device, 0, formats)?;
            let rotation = duplication.GetDesc().Rotation;
            (duplication, rotation)
        };
        priority::raise(&direct3d.device);
        Ok(Self {
            direct3d: Arc::new(direct3d),
            progress: Progress::default(),
            factory,
            duplication,
            rotation: match rotation {
                DXGI_MODE_ROTATION_ROTATE90 => Rotation::Quarter,
                DXGI_MODE_ROTATION_ROTATE180 => Rotation::Half,
                DXGI_MODE_ROTATION_ROTATE270 => Rotation::ThreeQuarters,
                _ => Rotation::None,
            },
            white_level: WhiteLevel::new(monitor),
            copy: DesktopCopy::default(),
        })
    }

    /// The newest picture, once there has been one.
    pub fn image(&mut self) -> Option<DesktopImage> {
        self.copy.image(self.rotation, || self.white_level.get())
    }

    fn acquire_frame(&mut self, timeout: Duration) -> Result<()> {
        // Turning HDR on or off, or adding a GPU, need not end the duplication, but ends the factory.
        // SAFETY: it takes nothing.
        if !unsafe { self.factory.IsCurrent() }.as_bool() {
            return Err(DXGI_ERROR_ACCESS_LOST.into());
        }
        let milliseconds = timeout.as_micros().div_ceil(1000) as u32;
        let (mut info, mut resource) = Default::default();
        let acquired = {
            let _context = self.direct3d.context();
            // SAFETY: the last frame has been released, and the context that DXGI uses is locked.
            unsafe { self.duplication.AcquireNextFrame(milliseconds, &mut info, &mut resource) }
        };
        match acquired {
            Err(error) if error.code() == DXGI_ERROR_WAIT_TIMEOUT => return Ok(()),
            other => other?,
        }
        let result = self.read_frame(&info, resource);
        // Microsoft suggests holding a frame until the next is wanted, but that makes motion uneven.
        let _context = self.direct3d.context();
        // SAFETY: a frame is held, and its texture is not used again.
        result.and(unsafe { self.duplication.ReleaseFrame() })
    }

    fn read_frame(
        &mut self,
        info: &DXGI_OUTDUPL_FRAME_INFO,
        resource: Option<IDXGIResource>,
    ) -> Result<()> {
        // Each time is zero if that part has not changed, and the part is then not to be read.
        if info.LastPresentTime != 0 {
            self.copy.update(&self.direct3d, &resource.ok_or(E_POINTER)?.cast()?)?;
            self.progress.pictures += 1;
        }
        if info.LastMouseUpdateTime != 0 {
            let (point, is_visible) =
                (info.PointerPosition.Position, info.PointerPosition.Visible.as_bool());
            self.progress.position =
                Some(PointerPosition { corner: (point.x, point.y), is_visible });
        }
        if info.PointerShapeBufferSize > 0 {
            self.progress.cursor = self.read_shape(info.PointerShapeBufferSize)?.map(Arc::new);
        }
        self.progress.has_masked_content |= info.ProtectedContentMaskedOut.as_bool();
        Ok(())
    }

    fn read_shape(&self, size: u32) -> Result<Option<Cursor>> {
        let (mut bytes, mut needed) = (vec![0u8; size as usize], 0);
        let (buffer, mut info) =
            (bytes.as_mut_ptr().cast(), DXGI_OUTDUPL_POINTER_SHAPE_INFO::default());
        // SAFETY: a frame is held, and the buffer has that size.
        unsafe { self.duplication.GetFramePointerShape(size, buffer, &mut needed, &mut info) }?;
        let header = Header {
            kind: match DXGI_OUTDUPL_POINTER_SHAPE_TYPE(info.Type as i32) {
                DXGI_OUTDUPL_POINTER_SHAPE_TYPE_MONOCHROME => Kind::Monochrome,
                DXGI_OUTDUPL_POINTER_SHAPE_TYPE_COLOR => Kind::Colour,
                DXGI_OUTDUPL_POINTER_SHAPE_TYPE_MASKED_COLOR => Kind::MaskedColour,
                _ => return Ok(None),
            },
            width: info.Width as usize,
            height: info.Height as usize,
            stride: info.Pitch as usize,
            hotspot: (info.HotSpot.x.max(0) as u32, info.HotSpot.y.max(0) as u32),
        };
        Ok(shape::from_duplication(header, &bytes))
    }
}

impl DuplicatedOutput for Output {
    fn take_frame(&mut self, timeout: Duration) -> std::result::Result<(), DuplicationError> {
        Ok(self.acquire_frame(timeout)?)
    }

    fn progress(&self) -> &Progress {
        &self.progress
    }
}

/// The output that is this monitor, and the GPU that drives it.
pub fn find_output(
    factory: &IDXGIFactory1,
    monitor: &Monitor,
) -> Result<(IDXGIAdapter1, IDXGIOutput)> {
    // SAFETY: each list ends with an error.
    unsafe {
        for adapter in (0..).map_while(|index| factory.EnumAdapters1(index).ok()) {
            for output in (0..).map_while(|index| adapter.EnumOutputs(index).ok()) {
                if monitor.is_named(&text(&output.GetDesc()?.DeviceName)) {
                    return Ok((adapter, output));
                }
            }
        }
    }
    Err(DXGI_ERROR_NOT_FOUND.into())
}

/// A copy of the newest frame. The frame itself goes back to Windows at once, but the picture is needed
/// again when the pointer moves or a player joins.
#[derive(Default)]
pub struct DesktopCopy(Option<(ID3D11Texture2D, D3D11_TEXTURE2D_DESC, ID3D11ShaderResourceView)>);

impl DesktopCopy {
    pub fn update(&mut self, direct3d: &Direct3d, frame: &ID3D11Texture2D) -> Result<()> {
        let mut given = D3D11_TEXTURE2D_DESC::default();
        // SAFETY: it fills the description.
        unsafe { frame.GetDesc(&mut given) };
        // A game that fills the screen can change the size and the format from one frame to the next.
        let size = Size { width: given.Width, height: given.Height };
        let wanted = describe_texture(size, given.Format, D3D11_BIND_SHADER_RESOURCE.0);
        let copy = match self.0.take().filter(|(_, description, _)| *description == wanted) {
            Some(copy) => copy,
            None => {
                let texture = direct3d.texture(&wanted)?;
                let view = direct3d.shader_view(&texture)?;
                (texture, wanted, view)
            }
        };
        // SAFETY: the context is locked, and the textures are alike.
        unsafe { direct3d.context().CopyResource(&self.0.insert(copy).0, frame) };
        Ok(())
    }

    pub fn image(
        &self,
        rotation: Rotation,
        sdr_white: impl FnOnce() -> f32,
    ) -> Option<DesktopImage> {
        let (_, description, view) = self.0.as_ref()?;
        Some(DesktopImage {
            view: view.clone(),
            size: Size { width: description.Width, height: description.Height },
            rotation,
            sdr_white: (description.Format == DXGI_FORMAT_R16G16B16A16_FLOAT).then(sdr_white),
        })
    }
}
