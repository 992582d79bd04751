//! Virtual Xbox 360 controllers, through the ViGEmBus driver.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use ondine_stream::{Input, MAX_PADS, Pad, Rumble};
use vigem_rust::{BusError, Client, ClientError, TargetHandle, X360Button, X360Report, Xbox360};

use crate::Error;
use crate::input::Injector;
use crate::windows_input::pad::{xinput_buttons, xinput_sticks};

/// The driver refuses a report until Windows has fetched the one before, so each has several tries.
const REPORT_RETRIES: usize = 20;
const REPORT_PAUSE: Duration = Duration::from_millis(1);

type SendRumble = Arc<dyn Fn(Rumble) + Send + Sync>;
type Target = TargetHandle<Xbox360>;

/// One player's gamepads, each plugged in when it is first mentioned, and unplugged when this is dropped.
pub struct Gamepads {
    driver: Client,
    pads: [VirtualPad; MAX_PADS],
    /// The pad that is being plugged in, and the thread that does so. Windows can take seconds over it, and
    /// the keys and the mouse must not wait. Pads take turns, so that games number them as the player does.
    starting: Option<(usize, JoinHandle<Result<Target, Error>>)>,
    send_rumble: SendRumble,
}

impl Gamepads {
    pub fn new(send_rumble: SendRumble) -> Result<Self, Error> {
        Ok(Self { driver: connect()?, pads: Default::default(), starting: None, send_rumble })
    }

    /// The first pad that has been used and is not plugged in yet.
    fn waiting(&self) -> Option<usize> {
        self.pads.iter().position(|pad| pad.target.is_none() && pad.refused.is_some())
    }

    /// The player is not told that its pads work until they all do.
    fn outcome(&self) -> Result<(), Error> {
        self.waiting().map_or(Ok(()), |_| Err(Error::Starting))
    }
}

impl Injector for Gamepads {
    fn inject(&mut self, input: Input) -> Result<(), Error> {
        let Input::Pad { index, state } = input else { return Ok(()) };
        let pad = &mut self.pads[usize::from(index)];
        // Waiting keeps a quick press from being replaced by its release. But a pad that Windows has
        // stopped reading must not hold up the keys and the mouse.
        let is_read = pad.target.is_some() && pad.refused.is_none();
        let retries = if is_read { REPORT_RETRIES } else { 0 };
        pad.submit(state)?;
        for _ in 0..retries {
            if pad.refused.is_some() {
                std::thread::sleep(REPORT_PAUSE);
                pad.submit(state)?;
            }
        }
        self.outcome()
    }

    fn flush(&mut self) -> Result<(), Error> {
        if let Some((index, thread)) = self.starting.take_if(|(_, thread)| thread.is_finished()) {
            let target = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            self.pads[index].target = Some(target);
        }
        if let (None, Some(index)) = (&self.starting, self.waiting()) {
            let (driver, send) = (self.driver.clone(), self.send_rumble.clone());
            let thread = std::thread::spawn(move || plug_in(&driver, index as u8, send));
            self.starting = Some((index, thread));
        }
        // A player sends only changes, so a refused report would leave a button down or a stick pushed.
        for pad in &mut self.pads {
            pad.refused.map_or(Ok(()), |state| pad.submit(state))?;
        }
        self.outcome()
    }
}

#[derive(Default)]
struct VirtualPad {
    target: Option<Target>,
    /// The newest state, if the driver has not taken it yet.
    refused: Option<Pad>,
}

impl VirtualPad {
    fn submit(&mut self, state: Pad) -> Result<(), Error> {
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

/// Plugs in a pad, waits until Windows has started it, and from then on passes on its rumble.
fn plug_in(driver: &Client, index: u8, send: SendRumble) -> Result<Target, Error> {
    let pad = driver.new_x360_target().plug().map_err(failure)?;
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
