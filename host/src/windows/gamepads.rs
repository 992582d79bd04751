//! Virtual Xbox 360 controllers, through the ViGEmBus driver.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use ondine_stream::{Input, MAX_PADS, Pad, Rumble};
use vigem_rust::{
    BusError, Client, ClientError, Pending, TargetHandle, X360Button, X360Report, Xbox360,
};

use crate::Error;
use crate::input::Injector;
use crate::windows_input::pad::{xinput_buttons, xinput_sticks};

/// The driver refuses a report until Windows has fetched the one before, so each has several tries.
const REPORT_RETRIES: usize = 20;
const REPORT_PAUSE: Duration = Duration::from_millis(1);

type SendRumble = Arc<dyn Fn(Rumble) + Send + Sync>;

/// One player's gamepads, each plugged in when it is first mentioned, and unplugged when this is dropped.
pub struct Gamepads {
    pads: [Option<VirtualPad>; MAX_PADS],
    driver: Option<Client>,
    send_rumble: SendRumble,
}

impl Gamepads {
    pub fn new(send_rumble: SendRumble) -> Self {
        Self { pads: Default::default(), driver: None, send_rumble }
    }
}

impl Injector for Gamepads {
    fn inject(&mut self, input: Input) -> Result<(), Error> {
        let Input::Pad { index, state } = input else { return Ok(()) };
        let driver = match &mut self.driver {
            Some(driver) => driver,
            none => none.insert(connect()?),
        };
        let pad = match &mut self.pads[usize::from(index)] {
            Some(pad) => pad,
            none => {
                let pad = driver.new_x360_target().plug().map_err(failure)?;
                let send = self.send_rumble.clone();
                let starting = Some(std::thread::spawn(move || start(pad, index, send)));
                none.insert(VirtualPad { starting, target: None, refused: Some(state) })
            }
        };
        // Waiting keeps a quick press from being replaced by its release. But a pad that Windows has
        // stopped reading must not hold up the keys and the mouse.
        let retries = if pad.refused.is_some() { 0 } else { REPORT_RETRIES };
        pad.submit(state)?;
        for _ in 0..retries {
            if pad.refused.is_some() {
                std::thread::sleep(REPORT_PAUSE);
                pad.submit(state)?;
            }
        }
        Ok(())
    }

    /// A player sends only changes, so a refused report would leave a button down or a stick pushed.
    fn flush(&mut self) -> Result<(), Error> {
        let mut pads = self.pads.iter_mut().flatten();
        pads.try_for_each(|pad| pad.refused.map_or(Ok(()), |state| pad.submit(state)))
    }
}

struct VirtualPad {
    /// Gives the target. Windows can take seconds to start a pad, and the keys and the mouse must not wait.
    starting: Option<JoinHandle<Result<TargetHandle<Xbox360>, Error>>>,
    target: Option<TargetHandle<Xbox360>>,
    /// The newest state, if the driver has not taken it yet.
    refused: Option<Pad>,
}

impl VirtualPad {
    fn submit(&mut self, state: Pad) -> Result<(), Error> {
        if let Some(started) = self.starting.take_if(|thread| thread.is_finished()) {
            self.target =
                Some(started.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        self.refused = match self.target.as_ref().map(|target| target.update(&report(state))) {
            Some(Ok(())) => None,
            None | Some(Err(ClientError::Bus(BusError::TargetNotReady { .. }))) => Some(state),
            Some(Err(error)) => return Err(failure(error)),
        };
        Ok(())
    }
}

pub fn connect() -> Result<Client, Error> {
    Client::connect().map_err(failure)
}

/// Waits until Windows has started a pad that was just plugged in, and from then on passes on its rumble.
fn start(
    pad: TargetHandle<Xbox360, Pending>,
    index: u8,
    send: SendRumble,
) -> Result<TargetHandle<Xbox360>, Error> {
    let pad = match pad.wait_for_ready() {
        // Windows installs a driver for a machine's first pad, and unplugging it would interrupt that.
        Err(ClientError::ReadyTimeout { .. }) => pad.assume_ready(),
        result => result.map_err(failure)?,
    };
    let requests = pad.register_notification().map_err(failure)?;
    // The requests end when the pad is unplugged.
    std::thread::spawn(move || {
        let mut last = [0; 2];
        while let Ok(request) = requests.recv() {
            // Many games set the motors in every frame, changed or not.
            let speeds = [request.large_motor, request.small_motor];
            if std::mem::replace(&mut last, speeds) != speeds {
                let [strong, weak] = speeds.map(|speed| u16::from_be_bytes([speed; 2]));
                send(Rumble { pad: index, strong, weak, milliseconds: 0 });
            }
        }
    });
    Ok(pad)
}

fn report(pad: Pad) -> X360Report {
    let buttons = X360Button::from_bits_retain(xinput_buttons(pad));
    let [left_trigger, right_trigger] = pad.triggers;
    let [thumb_lx, thumb_ly, thumb_rx, thumb_ry] = xinput_sticks(pad);
    X360Report { buttons, left_trigger, right_trigger, thumb_lx, thumb_ly, thumb_rx, thumb_ry }
}

fn failure(error: ClientError) -> Error {
    match error {
        ClientError::Bus(BusError::BusNotFound { .. }) => Error::NoViGEm,
        error => Error::ViGEm(error.into()),
    }
}
