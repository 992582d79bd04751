//! Keys and mouse on Windows, through `SendInput`.

#![expect(unsafe_code, reason = "calls Windows")]

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ondine_stream::{Button, Input, Key, Locks};
use windows::Win32::UI::Input::KeyboardAndMouse::*;
use windows::Win32::UI::WindowsAndMessaging::{
    GetForegroundWindow, GetSystemMetrics, GetWindowThreadProcessId, SM_CXVIRTUALSCREEN,
    SM_CYVIRTUALSCREEN, SM_SWAPBUTTON, SM_XVIRTUALSCREEN, SM_YVIRTUALSCREEN, SPI_GETKEYBOARDDELAY,
    SPI_GETKEYBOARDSPEED, SYSTEM_METRICS_INDEX, SYSTEM_PARAMETERS_INFO_ACTION,
    SystemParametersInfoW, XBUTTON1, XBUTTON2,
};

use super::{elevation, input_desktop, screen};
use crate::Error;
use crate::input::{Injector, MOST_NOTCHES};
use crate::windows_input::pointer::on_desktop;
use crate::windows_input::repeat::KeyRepeat;
use crate::windows_screen::Area;

/// How often the host looks whether its input would arrive.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);

const CAPS_LOCK: Key = Key(0x07_0039);
const PAUSE: Key = Key(0x07_0048);
const NUM_LOCK: Key = Key(0x07_0053);
/// The usages of a keyboard's keys, from A to the right Windows key.
const KEYBOARD: RangeInclusive<u32> = 0x07_0004..=0x07_00e7;

/// The keypad's 1 to 9, 0 and point.
const KEYPAD: RangeInclusive<u32> = 0x07_0059..=0x07_0063;
/// Their virtual keys while Num Lock is on. [`virtual_key`] gives the ones that they have while it is off.
const KEYPAD_WITH_NUM_LOCK: [VIRTUAL_KEY; 11] = [
    VK_NUMPAD1, VK_NUMPAD2, VK_NUMPAD3, VK_NUMPAD4, VK_NUMPAD5, VK_NUMPAD6, VK_NUMPAD7, VK_NUMPAD8,
    VK_NUMPAD9, VK_NUMPAD0, VK_DECIMAL,
];

/// Whether Windows may hold something down that no player does. It discards the release of a key or a
/// button that brings up a protected window, and a host that was killed has released nothing.
/// At other times, what is down belongs to another player or to the user at the host.
static MAY_BE_STUCK: AtomicBool = AtomicBool::new(true);

pub struct KeyboardAndMouse {
    monitor: Option<String>,
    repeat: KeyRepeat,
    check_at: Instant,
}

impl KeyboardAndMouse {
    pub fn new(monitor: Option<String>) -> Result<Self, Error> {
        check_access()?;
        if MAY_BE_STUCK.swap(false, Ordering::Relaxed) {
            release_everything()?;
        }
        let repeat = KeyRepeat::new(setting(SPI_GETKEYBOARDDELAY), setting(SPI_GETKEYBOARDSPEED));
        Ok(Self { monitor, repeat, check_at: Instant::now() + CHECK_INTERVAL })
    }

    fn point_at(&self, place: [u16; 2]) -> Result<(), Error> {
        // Keys and buttons go on working while the monitor is away.
        let Ok(monitor) = screen::monitor(self.monitor.as_deref()) else { return Ok(()) };
        let desktop = Area {
            left: metric(SM_XVIRTUALSCREEN),
            top: metric(SM_YVIRTUALSCREEN),
            width: metric(SM_CXVIRTUALSCREEN) as u32,
            height: metric(SM_CYVIRTUALSCREEN) as u32,
        };
        let flags = MOUSEEVENTF_MOVE | MOUSEEVENTF_ABSOLUTE | MOUSEEVENTF_VIRTUALDESK;
        send_mouse(flags, on_desktop(place, monitor.area, desktop), 0)
    }
}

impl Injector for KeyboardAndMouse {
    fn inject(&mut self, input: Input) -> Result<(), Error> {
        match input {
            Input::Key { key, down } => {
                // A keyboard does not repeat this one either.
                if key != PAUSE {
                    self.repeat.note(key, down, Instant::now());
                }
                send_key(key, down)
            }
            Input::Button { button, down } => send_button(button, down),
            Input::PointerPosition { x, y } => self.point_at([x, y]),
            Input::MouseMotion { right, down } => {
                send_mouse(MOUSEEVENTF_MOVE, [right.into(), down.into()], 0)
            }
            Input::Wheel { right, up } => {
                send_wheel(MOUSEEVENTF_HWHEEL, right).and(send_wheel(MOUSEEVENTF_WHEEL, up))
            }
            Input::Pad { .. } => Ok(()),
        }
    }

    fn flush(&mut self) -> Result<(), Error> {
        let now = Instant::now();
        if now >= self.check_at {
            self.check_at = now + CHECK_INTERVAL;
            check_access()?;
        }
        self.repeat.take_due(now).map_or(Ok(()), |key| send_key(key, true))
    }

    fn next_flush(&self) -> Option<Instant> {
        self.repeat.due()
    }

    /// Windows has no way to set a lock but to press its key.
    fn set_locks(&mut self, wanted: Locks) -> Result<(), Error> {
        let Locks { caps, num } = read_locks();
        let changes = [(CAPS_LOCK, caps != wanted.caps), (NUM_LOCK, num != wanted.num)];
        let mut keys = changes.into_iter().filter(|&(_, differs)| differs);
        keys.try_for_each(|(key, _)| send_key(key, true).and(send_key(key, false)))
    }

    fn wake(&mut self) -> Result<(), Error> {
        [1, -1].into_iter().try_for_each(|right| send_mouse(MOUSEEVENTF_MOVE, [right, 0], 0))
    }
}

fn check_access() -> Result<(), Error> {
    let refusal = match input_desktop::attach() {
        Err(Error::SecureDesktop) => Error::SecureDesktop,
        _ if elevation::is_foreground_protected() => Error::ElevatedWindow,
        // After any other failure the input may still arrive, and `SendInput` says so if it does not.
        _ => return Ok(()),
    };
    MAY_BE_STUCK.store(true, Ordering::Relaxed);
    Err(refusal)
}

/// Lets go of every key and button that Windows takes to be down.
fn release_everything() -> Result<(), Error> {
    // SAFETY: the function takes only a number.
    let is_down = |key: VIRTUAL_KEY| unsafe { GetAsyncKeyState(key.0.into()) } < 0;
    let is_held = |key: &Key| key.to_windows().is_some_and(|code| is_down(virtual_key(code)));
    let digits = KEYPAD.zip(KEYPAD_WITH_NUM_LOCK).filter(|&(_, digit)| is_down(digit));
    let mut keys = KEYBOARD.map(Key).filter(is_held).chain(digits.map(|(usage, _)| Key(usage)));
    keys.try_for_each(|key| send_key(key, false))?;
    // Both functions name the buttons as they are before any swap.
    let buttons = [
        (VK_LBUTTON, MOUSEEVENTF_LEFTUP, 0),
        (VK_RBUTTON, MOUSEEVENTF_RIGHTUP, 0),
        (VK_MBUTTON, MOUSEEVENTF_MIDDLEUP, 0),
        (VK_XBUTTON1, MOUSEEVENTF_XUP, XBUTTON1),
        (VK_XBUTTON2, MOUSEEVENTF_XUP, XBUTTON2),
    ];
    let mut held = buttons.into_iter().filter(|&(button, ..)| is_down(button));
    held.try_for_each(|(_, release, number)| send_mouse(release, [0, 0], number.into()))
}

fn read_locks() -> Locks {
    // SAFETY: the function takes only a number.
    let is_on = |key: VIRTUAL_KEY| unsafe { GetKeyState(key.0.into()) } & 1 != 0;
    Locks { caps: is_on(VK_CAPITAL), num: is_on(VK_NUMLOCK) }
}

/// Games read keys by scan code, and the host's layout gives a scan code its meaning.
fn send_key(key: Key, down: bool) -> Result<(), Error> {
    let Some(scan_code) = key.to_windows() else { return Ok(()) };
    let (virtual_key, mut flags) = match key {
        // Sent as a scan code, each of these would be taken for another key: a keyboard sends 0x45 for
        // Num Lock, and the same behind a prefix that `SendInput` cannot express for Pause.
        PAUSE => (VK_PAUSE, KEYBD_EVENT_FLAGS(0)),
        NUM_LOCK => (VK_NUMLOCK, KEYBD_EVENT_FLAGS(0)),
        // Windows ignores the virtual key beside a scan code, but Wine needs it.
        _ => (virtual_key(scan_code), KEYEVENTF_SCANCODE),
    };
    let [prefix, code] = scan_code.to_be_bytes();
    if prefix != 0 {
        flags |= KEYEVENTF_EXTENDEDKEY;
    }
    if !down {
        flags |= KEYEVENTF_KEYUP;
    }
    let ki =
        KEYBDINPUT { wVk: virtual_key, wScan: code.into(), dwFlags: flags, ..Default::default() };
    send(INPUT { r#type: INPUT_KEYBOARD, Anonymous: INPUT_0 { ki } })
}

/// What the key means in the layout of the window in front.
fn virtual_key(scan_code: u16) -> VIRTUAL_KEY {
    // SAFETY: the functions take only numbers and handles, which they check.
    unsafe {
        let layout = GetKeyboardLayout(GetWindowThreadProcessId(GetForegroundWindow(), None));
        VIRTUAL_KEY(MapVirtualKeyExW(scan_code.into(), MAPVK_VSC_TO_VK_EX, Some(layout)) as u16)
    }
}

/// The player's desktop has swapped the buttons already if its user is left-handed, so the host's own
/// swap is undone.
fn send_button(button: Button, down: bool) -> Result<(), Error> {
    let is_swapped = metric(SM_SWAPBUTTON) != 0;
    let (press, release, number) = match button {
        Button::Left | Button::Right if (button == Button::Left) != is_swapped => {
            (MOUSEEVENTF_LEFTDOWN, MOUSEEVENTF_LEFTUP, 0)
        }
        Button::Left | Button::Right => (MOUSEEVENTF_RIGHTDOWN, MOUSEEVENTF_RIGHTUP, 0),
        Button::Middle => (MOUSEEVENTF_MIDDLEDOWN, MOUSEEVENTF_MIDDLEUP, 0),
        Button::Back => (MOUSEEVENTF_XDOWN, MOUSEEVENTF_XUP, XBUTTON1),
        Button::Forward => (MOUSEEVENTF_XDOWN, MOUSEEVENTF_XUP, XBUTTON2),
    };
    send_mouse(if down { press } else { release }, [0, 0], number.into())
}

/// Windows too counts 120 to a notch, and passes on less than one.
fn send_wheel(axis: MOUSE_EVENT_FLAGS, turn: i16) -> Result<(), Error> {
    let most = MOST_NOTCHES * i32::from(Input::NOTCH);
    if turn == 0 { Ok(()) } else { send_mouse(axis, [0, 0], i32::from(turn).clamp(-most, most)) }
}

fn send_mouse(flags: MOUSE_EVENT_FLAGS, [dx, dy]: [i32; 2], data: i32) -> Result<(), Error> {
    let mi = MOUSEINPUT { dx, dy, mouseData: data as u32, dwFlags: flags, ..Default::default() };
    send(INPUT { r#type: INPUT_MOUSE, Anonymous: INPUT_0 { mi } })
}

fn send(event: INPUT) -> Result<(), Error> {
    // SAFETY: each caller fills the member of the union that the event's type names.
    let is_taken = || unsafe { SendInput(&[event], size_of::<INPUT>() as i32) } == 1;
    if is_taken() {
        return Ok(());
    }
    // Another desktop may have come to the front since this thread last looked.
    check_access()?;
    if is_taken() { Ok(()) } else { Err(Error::SendInput(std::io::Error::last_os_error())) }
}

fn metric(index: SYSTEM_METRICS_INDEX) -> i32 {
    // SAFETY: the function takes only a number.
    unsafe { GetSystemMetrics(index) }
}

/// One of the user's settings for repeating keys.
fn setting(action: SYSTEM_PARAMETERS_INFO_ACTION) -> u32 {
    let mut value = 0u32;
    // SAFETY: both of those settings are one 32-bit number.
    _ = unsafe {
        SystemParametersInfoW(action, 0, Some((&raw mut value).cast()), Default::default())
    };
    value
}
