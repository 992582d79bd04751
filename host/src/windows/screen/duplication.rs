//! Desktop Duplication. A process may duplicate a monitor only once, so all players share one, and
//! whichever of their threads asks first takes the next frame for all.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use ondine_codec::vulkan::Device;
use windows::Win32::Foundation::{E_ACCESSDENIED, E_NOINTERFACE, E_NOTIMPL};
use windows::Win32::Graphics::Dxgi::{
    DXGI_ERROR_ACCESS_DENIED, DXGI_ERROR_ACCESS_LOST, DXGI_ERROR_DEVICE_HUNG,
    DXGI_ERROR_DEVICE_REMOVED, DXGI_ERROR_DEVICE_RESET, DXGI_ERROR_NOT_CURRENTLY_AVAILABLE,
    DXGI_ERROR_NOT_FOUND, DXGI_ERROR_SESSION_DISCONNECTED, DXGI_ERROR_UNSUPPORTED,
};

use super::direct3d::Direct3d;
use super::output::Output;
use super::target::Target;
use super::{Monitor, lock};
use crate::source::Pixels;
use crate::windows_screen::{Duplication, PlacedPointer, Progress};
use crate::{DuplicationError, Error};

/// Windows holds the device's lock for as long as it waits for a frame, which would keep other players
/// from drawing. So with several players nobody waits there, and each asks this often instead.
const SHARED_POLL: Duration = Duration::from_millis(1);

/// Finds the duplication that other players have open.
#[derive(Default)]
pub struct SharedDuplication(Mutex<Latest>);

#[derive(Default)]
struct Latest {
    session: Weak<Session>,
    /// Finding that out takes a Direct3D device, which is slow to make where it is emulated.
    is_not_implemented: bool,
}

struct Session {
    monitor_name: String,
    direct3d: Arc<Direct3d>,
    /// An error replaces the output for every player, since no other can be opened while that exists.
    output: Mutex<Result<Output, DuplicationError>>,
}

impl SharedDuplication {
    pub fn join(&self, monitor: &Monitor) -> Result<Viewer, DuplicationError> {
        let mut latest = lock(&self.0);
        if latest.is_not_implemented {
            return Err(DuplicationError::NotImplemented);
        }
        let is_usable =
            |it: &Arc<Session>| it.monitor_name == monitor.name && lock(&it.output).is_ok();
        let session = match latest.session.upgrade().filter(is_usable) {
            Some(session) => session,
            None => Session::open(monitor).inspect_err(|&error| {
                latest.is_not_implemented = error == DuplicationError::NotImplemented;
            })?,
        };
        latest.session = Arc::downgrade(&session);
        Ok(Viewer { target: None, seen: Progress::default(), session })
    }
}

impl Session {
    fn open(monitor: &Monitor) -> Result<Arc<Self>, DuplicationError> {
        let output = Output::duplicate(monitor)?;
        let (monitor_name, direct3d) = (monitor.name.clone(), output.direct3d.clone());
        Ok(Arc::new(Self { monitor_name, direct3d, output: Mutex::new(Ok(output)) }))
    }
}

/// One player's part in a duplication.
pub struct Viewer {
    target: Option<Target>,
    seen: Progress,
    session: Arc<Session>,
}

impl Duplication for Viewer {
    fn update(&mut self, timeout: Duration) -> Result<Progress, DuplicationError> {
        let is_alone = Arc::strong_count(&self.session) == 1;
        if !is_alone {
            std::thread::sleep(timeout.min(SHARED_POLL));
        }
        let mut shared = lock(&self.session.output);
        let output = shared.as_mut().map_err(|error| *error)?;
        let may_wait = is_alone && output.progress == self.seen;
        match output.take_frame(if may_wait { timeout } else { Duration::ZERO }) {
            Ok(()) => self.seen = output.progress.clone(),
            Err(error) => *shared = Err(error.into()),
        }
        shared.as_ref().map(|_| self.seen.clone()).map_err(|error| *error)
    }

    fn draw(
        &mut self,
        pointer: Option<&PlacedPointer>,
        device: Option<&Arc<Device>>,
    ) -> Result<(), DuplicationError> {
        let desktop = lock(&self.session.output).as_mut().map_err(|error| *error)?.image();
        let desktop = desktop.ok_or(DuplicationError::Lost)?;
        let target = match self.target.take().filter(|target| target.suits(&desktop, device)) {
            Some(target) => target,
            None => Target::new(&self.session.direct3d, &desktop, device)?,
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
