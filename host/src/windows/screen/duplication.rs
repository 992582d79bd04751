//! One player's view of a duplicated monitor, and what Windows' errors mean for it.

use std::sync::Arc;
use std::time::Duration;

use ondine_codec::vulkan::Device;
use windows::Win32::Foundation::{E_ACCESSDENIED, E_NOINTERFACE, E_NOTIMPL};
use windows::Win32::Graphics::Dxgi::{
    DXGI_ERROR_ACCESS_DENIED, DXGI_ERROR_ACCESS_LOST, DXGI_ERROR_DEVICE_HUNG,
    DXGI_ERROR_DEVICE_REMOVED, DXGI_ERROR_DEVICE_RESET, DXGI_ERROR_NOT_CURRENTLY_AVAILABLE,
    DXGI_ERROR_NOT_FOUND, DXGI_ERROR_SESSION_DISCONNECTED, DXGI_ERROR_UNSUPPORTED,
};

use super::output::Output;
use super::target::Target;
use crate::source::Pixels;
use crate::windows_screen::sharing::{OutputHandle, OutputPool};
use crate::windows_screen::{Duplication, Monitor, PlacedPointer, Progress};
use crate::{DuplicationError, Error};

pub struct Viewer {
    target: Option<Target>,
    output: OutputHandle<Output>,
}

impl Viewer {
    pub fn join(pool: &OutputPool<Output>, monitor: &Monitor) -> Result<Self, DuplicationError> {
        Ok(Self { target: None, output: pool.join(monitor, || Ok(Output::duplicate(monitor)?))? })
    }
}

impl Duplication for Viewer {
    fn update(&mut self, timeout: Duration) -> Result<Progress, DuplicationError> {
        self.output.update(timeout)
    }

    fn draw(
        &mut self,
        pointer: Option<&PlacedPointer>,
        device: Option<&Arc<Device>>,
    ) -> Result<(), DuplicationError> {
        let (direct3d, desktop) = self.output.with(|output| {
            Ok((output.direct3d.clone(), output.image().ok_or(DuplicationError::Lost)?))
        })?;
        let target = match self.target.take().filter(|target| target.suits(&desktop, device)) {
            Some(target) => target,
            None => Target::new(&direct3d, &desktop, device)?,
        };
        Ok(self.target.insert(target).draw(&desktop, pointer)?)
    }

    fn pixels(&self) -> Result<Pixels<'_>, Error> {
        self.target.as_ref().ok_or(Error::NoPicture)?.pixels()
    }
}

impl From<windows::core::Error> for DuplicationError {
    fn from(error: windows::core::Error) -> Self {
        match error.code() {
            E_NOTIMPL | E_NOINTERFACE => Self::NotImplemented,
            DXGI_ERROR_UNSUPPORTED => Self::Unsupported,
            DXGI_ERROR_NOT_FOUND | DXGI_ERROR_SESSION_DISCONNECTED => Self::NoOutput,
            E_ACCESSDENIED | DXGI_ERROR_ACCESS_DENIED => Self::Denied,
            DXGI_ERROR_NOT_CURRENTLY_AVAILABLE => Self::Busy,
            DXGI_ERROR_ACCESS_LOST => Self::Lost,
            DXGI_ERROR_DEVICE_REMOVED | DXGI_ERROR_DEVICE_RESET | DXGI_ERROR_DEVICE_HUNG => {
                Self::DeviceRemoved
            }
            other => Self::Other(other.0 as u32),
        }
    }
}
