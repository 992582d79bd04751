//! Keys and mouse on Wayland, through the `RemoteDesktop` portal or through uinput.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ashpd::desktop::remote_desktop::{Axis, KeyState};
use ashpd::zbus::block_on;
use evdev::KeyCode;
use ondine_stream::{Button, Input, Key, Locks};

use super::SharedMonitor;
use super::consent::PortalSession;
use super::monitors::{self, Monitor, StreamPlace};
use super::mutter::{self, Mutter};
use super::placement::{Area, Motion, Point, PointerStream, motions};
use super::portal::Control;
use crate::Error;
use crate::input::{Injector, Notches};
use crate::linux::uinput::KeyboardAndMouse;

const CAPS_LOCK: Key = Key(0x07_0039);
const NUM_LOCK: Key = Key(0x07_0053);
/// How long the compositor has to act on a lock key.
const LOCK_TIMEOUT: Duration = Duration::from_millis(250);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// After the player's pointer has rested this long, something else may have moved the host's.
const POSITION_LIFETIME: Duration = Duration::from_millis(500);
/// How long a list of the monitors is relied on.
const MONITORS_LIFETIME: Duration = Duration::from_secs(1);

/// Input through the portal. It may reorder calls that overlap, so each is waited for, and movements
/// that arrive meanwhile are merged.
pub struct PortalInput {
    control: Arc<Control>,
    monitor: Arc<SharedMonitor>,
    streams: Vec<PointerStream>,
    unsent: Option<Movement>,
    /// Where the pointer was last put, and when.
    placed: Option<(Point, Instant)>,
    buttons_down: u8,
    notches: Notches,
}

#[derive(Clone, Copy)]
enum Movement {
    To([u16; 2]),
    By(Point),
}

impl PortalInput {
    pub fn new(control: Arc<Control>, monitor: Arc<SharedMonitor>) -> Self {
        let monitors = monitors::list().unwrap_or_default();
        let is_mutter = mutter::ask() != Mutter::Absent;
        if is_mutter {
            // A failure here shows again at the first real input.
            block_on(create_devices(&control)).ok();
        }
        let streams = control.streams.iter().map(|stream| {
            let place = StreamPlace::from(stream);
            let shown = place.monitor(&monitors, "");
            PointerStream {
                node: stream.pipe_wire_node_id(),
                area: shown.map_or(place.area, |shown| shown.area),
                scale: shown.filter(|_| is_mutter).map_or(1.0, Monitor::scale),
            }
        });
        let (streams, notches) = (streams.collect(), Notches::default());
        Self { control, monitor, streams, unsent: None, placed: None, buttons_down: 0, notches }
    }

    async fn send(&mut self, input: Input) -> ashpd::Result<()> {
        let movement = match (input, self.unsent) {
            (Input::PointerPosition { x, y }, _) => Some(Movement::To([x, y])),
            (Input::MouseMotion { right, down }, Some(Movement::By([x, y]))) => {
                Some(Movement::By([x + f64::from(right), y + f64::from(down)]))
            }
            (Input::MouseMotion { right, down }, _) => {
                self.send_movement().await?;
                Some(Movement::By([right.into(), down.into()]))
            }
            _ => self.send_movement().await.map(|()| None)?,
        };
        self.unsent = movement;

        let Control { remote, session, .. } = &*self.control;
        let state = |down| if down { KeyState::Pressed } else { KeyState::Released };
        match input {
            Input::Key { key, down } => {
                let Some(code) = key.to_evdev().map(i32::from) else { return Ok(()) };
                remote.notify_keyboard_keycode(session, code, state(down), Default::default()).await
            }
            Input::Button { button, down } => {
                self.buttons_down =
                    self.buttons_down.saturating_add_signed(if down { 1 } else { -1 });
                let code = button_code(button).code().into();
                remote.notify_pointer_button(session, code, state(down), Default::default()).await
            }
            Input::Wheel { right, up } => {
                let [right, up] = self.notches.turn([right, up]);
                for (axis, steps) in [(Axis::Horizontal, right), (Axis::Vertical, -up)] {
                    if steps != 0 {
                        let options = Default::default();
                        remote.notify_pointer_axis_discrete(session, axis, steps, options).await?;
                    }
                }
                Ok(())
            }
            Input::PointerPosition { .. } | Input::MouseMotion { .. } | Input::Pad { .. } => Ok(()),
        }
    }

    async fn send_movement(&mut self) -> ashpd::Result<()> {
        let motions = match (self.unsent.take(), self.monitor.last_seen()) {
            (Some(Movement::To(position)), Some(shared)) => {
                let point = shared.area.point_at(position);
                let from = self.placed.replace((point, Instant::now())).filter(|(_, time)| {
                    self.buttons_down > 0 || time.elapsed() < POSITION_LIFETIME
                });
                motions(&self.streams, from.map(|(point, _)| point), point)
            }
            (Some(Movement::By(step)), _) => {
                self.placed = None;
                vec![Motion::Relative(step)]
            }
            _ => Vec::new(),
        };
        let Control { remote, session, .. } = &*self.control;
        for motion in motions {
            match motion {
                Motion::Absolute { node, position: [x, y] } => {
                    let options = Default::default();
                    remote.notify_pointer_motion_absolute(session, node, x, y, options).await?;
                }
                Motion::Relative([right, down]) => {
                    remote.notify_pointer_motion(session, right, down, Default::default()).await?;
                }
            }
        }
        Ok(())
    }
}

impl Injector for PortalInput {
    fn inject(&mut self, input: Input) -> Result<(), Error> {
        block_on(self.send(input)).map_err(|error| Error::Portal(error.into()))
    }

    fn flush(&mut self) -> Result<(), Error> {
        if self.control.is_closed() {
            return Err(Error::SessionClosed);
        }
        block_on(self.send_movement()).map_err(|error| Error::Portal(error.into()))
    }

    fn set_locks(&mut self, locks: Locks) -> Result<(), Error> {
        toggle_locks(self, locks)
    }

    fn wake(&mut self) -> Result<(), Error> {
        jiggle(self)
    }
}

/// Mutter makes each virtual device at its first event. On a host with no real keyboard or mouse,
/// programs are not listening before then and would miss that event, so it is one that does nothing.
async fn create_devices(Control { remote, session, .. }: &Control) -> ashpd::Result<()> {
    let no_key = KeyCode::KEY_RESERVED.code().into();
    for state in [KeyState::Pressed, KeyState::Released] {
        remote.notify_keyboard_keycode(session, no_key, state, Default::default()).await?;
    }
    remote.notify_pointer_motion(session, 0.0, 0.0, Default::default()).await
}

fn button_code(button: Button) -> KeyCode {
    match button {
        Button::Left => KeyCode::BTN_LEFT,
        Button::Right => KeyCode::BTN_RIGHT,
        Button::Middle => KeyCode::BTN_MIDDLE,
        Button::Back => KeyCode::BTN_SIDE,
        Button::Forward => KeyCode::BTN_EXTRA,
    }
}

/// Input through virtual devices, whose pointer spans all of the desktop's monitors.
pub struct UinputInput {
    devices: KeyboardAndMouse,
    monitor: Arc<SharedMonitor>,
    monitors: Vec<Monitor>,
    monitors_expire: Instant,
}

impl UinputInput {
    pub fn new(monitor: Arc<SharedMonitor>) -> Result<Self, Error> {
        let devices = KeyboardAndMouse::new()?;
        Ok(Self { devices, monitor, monitors: Vec::new(), monitors_expire: Instant::now() })
    }

    fn position_on_desktop(&mut self, position: [u16; 2]) -> Option<[u16; 2]> {
        if self.monitors_expire <= Instant::now() {
            self.monitors = monitors::list().unwrap_or_default();
            self.monitors_expire = Instant::now() + MONITORS_LIFETIME;
        }
        let name = self.monitor.last_seen()?.name?;
        let shared = self.monitors.iter().find(|monitor| monitor.name == name)?;
        let desktop = self.monitors.iter().map(|monitor| monitor.area).reduce(Area::union)?;
        Some(desktop.position_of(shared.area.point_at(position)))
    }
}

impl Injector for UinputInput {
    fn inject(&mut self, mut input: Input) -> Result<(), Error> {
        if let Input::PointerPosition { x, y } = &mut input {
            [*x, *y] = self.position_on_desktop([*x, *y]).unwrap_or([*x, *y]);
        }
        self.devices.inject(input)
    }

    fn set_locks(&mut self, locks: Locks) -> Result<(), Error> {
        toggle_locks(self, locks)
    }

    fn wake(&mut self) -> Result<(), Error> {
        jiggle(self)
    }
}

/// Moves the mouse away and back.
fn jiggle(injector: &mut dyn Injector) -> Result<(), Error> {
    [1, -1].into_iter().try_for_each(|right| {
        injector.inject(Input::MouseMotion { right, down: 0 })?;
        injector.flush()
    })
}

/// Wayland has no way to set a lock but to press its key.
fn toggle_locks(injector: &mut dyn Injector, wanted: Locks) -> Result<(), Error> {
    let Some(locks) = read_locks().filter(|&locks| locks != wanted) else { return Ok(()) };
    for (key, differs) in
        [(CAPS_LOCK, locks.caps != wanted.caps), (NUM_LOCK, locks.num != wanted.num)]
    {
        if differs {
            injector.inject(Input::Key { key, down: true })?;
            injector.inject(Input::Key { key, down: false })?;
        }
    }
    // A second request that came before the compositor had acted would undo this one.
    let deadline = Instant::now() + LOCK_TIMEOUT;
    while read_locks() != Some(wanted) && Instant::now() < deadline {
        std::thread::sleep(LOCK_POLL_INTERVAL);
    }
    Ok(())
}

/// Other compositors than mutter show the locks only by the lights of their keyboards.
fn read_locks() -> Option<Locks> {
    if let Mutter::Ready(locks) = mutter::ask() {
        return Some(locks);
    }
    Some(Locks { caps: is_lit("::capslock")?, num: is_lit("::numlock")? })
}

/// Whether any keyboard has this light on, or nothing if none has such a light.
fn is_lit(suffix: &str) -> Option<bool> {
    let lights = std::fs::read_dir("/sys/class/leds").ok()?.flatten();
    lights
        .filter(|light| light.file_name().to_string_lossy().ends_with(suffix))
        .filter_map(|light| std::fs::read_to_string(light.path().join("brightness")).ok())
        .map(|brightness| brightness.trim() != "0")
        .max()
}
