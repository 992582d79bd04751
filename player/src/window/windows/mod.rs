//! What winit leaves out on Windows: the keyboard grab, the lock keys, keeping the screen awake, and
//! keeping the window on the screen.

#![expect(unsafe_code, reason = "calls Windows")]

mod hook;

use std::error::Error;
use std::sync::Arc;

use ondine_stream::{Input, Locks};
use windows::Win32::Foundation::{HWND, RECT};
use windows::Win32::Graphics::Gdi::{
    GetMonitorInfoW, MONITOR_DEFAULTTONEAREST, MONITORINFO, MonitorFromWindow,
};
use windows::Win32::System::DataExchange::GetClipboardSequenceNumber;
use windows::Win32::System::Power::{
    ES_CONTINUOUS, ES_DISPLAY_REQUIRED, ES_SYSTEM_REQUIRED, SetThreadExecutionState,
};
use windows::Win32::UI::Input::KeyboardAndMouse::{
    GetKeyState, VIRTUAL_KEY, VK_CAPITAL, VK_NUMLOCK,
};
use winit::dpi::{PhysicalPosition, PhysicalSize};
use winit::event::KeyEvent;
use winit::event_loop::ActiveEventLoop;
use winit::platform::scancode::PhysicalKeyExtScancode;
use winit::platform::windows::{IconExtWindows, WindowAttributesExtWindows};
use winit::raw_window_handle::{HasWindowHandle, RawWindowHandle};
use winit::window::{Icon, Window, WindowAttributes};

use self::hook::KeyboardHook;
use super::windows_keys;

/// The number of the icon among the program's resources.
const ICON_RESOURCE: u16 = 1;

pub struct Platform {
    hook: Option<KeyboardHook>,
    handle: HWND,
    window: Arc<Window>,
}

impl Platform {
    /// Opens a window with `attributes`.
    pub fn open(
        event_loop: &ActiveEventLoop,
        attributes: WindowAttributes,
    ) -> Result<(Arc<Window>, Self), Box<dyn Error>> {
        let icon = Icon::from_resource(ICON_RESOURCE, None).ok();
        let attributes = attributes.with_window_icon(icon.clone()).with_taskbar_icon(icon);
        let window = Arc::new(event_loop.create_window(attributes.with_drag_and_drop(false))?);
        let RawWindowHandle::Win32(handle) = window.window_handle()?.as_raw() else {
            return Err("the window is not Win32's".into());
        };
        let handle = HWND(handle.hwnd.get() as _);
        Ok((window.clone(), Self { hook: None, handle, window }))
    }

    /// Everything comes through winit's events.
    pub fn update(&mut self) {}

    pub fn is_unmanaged(&self) -> bool {
        false
    }

    /// The most that the window's inside may take up. Windows lets a window reach under the taskbar and
    /// off the screen.
    pub fn room(&self) -> Option<PhysicalSize<u32>> {
        let (area, outer) = (self.work_area()?, self.window.outer_size());
        let inner = self.window.inner_size();
        let left = |room: i32, frame: u32| (room as u32).saturating_sub(frame).max(1);
        Some(PhysicalSize::new(
            left(area.right - area.left, outer.width.saturating_sub(inner.width)),
            left(area.bottom - area.top, outer.height.saturating_sub(inner.height)),
        ))
    }

    /// Moves the window as little as it takes to show all of it.
    pub fn keep_on_screen(&self) {
        if self.window.fullscreen().is_none()
            && self.window.is_minimized() != Some(true)
            && !self.window.is_maximized()
            && let (Some(area), Ok(corner)) = (self.work_area(), self.window.outer_position())
        {
            let size = self.window.outer_size().cast::<i32>();
            self.window.set_outer_position(PhysicalPosition::new(
                corner.x.min(area.right - size.width).max(area.left),
                corner.y.min(area.bottom - size.height).max(area.top),
            ));
        }
    }

    /// The part of the window's monitor that the taskbar leaves free.
    fn work_area(&self) -> Option<RECT> {
        let mut info =
            MONITORINFO { cbSize: size_of::<MONITORINFO>() as u32, ..Default::default() };
        // SAFETY: the structure states its size.
        let is_known = unsafe {
            GetMonitorInfoW(MonitorFromWindow(self.handle, MONITOR_DEFAULTTONEAREST), &mut info)
        };
        is_known.as_bool().then_some(info.rcWork)
    }

    /// What the host is told of a key.
    pub fn key_inputs(event: &KeyEvent) -> Vec<Input> {
        let code = event.physical_key.to_scancode().filter(|_| !event.repeat);
        code.map_or(Vec::new(), |code| windows_keys::inputs(code as u16, event.state.is_pressed()))
    }

    /// Windows gives a new window the focus.
    pub fn claim_focus(&self) {}

    pub fn needs_premultiplied_cursor(&self) -> bool {
        false
    }

    /// Caps Lock and Num Lock.
    pub fn locks(&mut self) -> Option<Locks> {
        // SAFETY: the function takes only a number.
        let is_on = |key: VIRTUAL_KEY| unsafe { GetKeyState(key.0.into()) } & 1 != 0;
        Some(Locks { caps: is_on(VK_CAPITAL), num: is_on(VK_NUMLOCK) })
    }

    /// Takes the keys that Windows would keep for its shortcuts, or gives them back. Returns whether the
    /// window now has them.
    pub fn grab_keyboard(&mut self, is_wanted: bool) -> bool {
        if !is_wanted {
            self.hook = None;
        } else if self.hook.is_none() {
            let log = |error: &_| tracing::debug!("cannot take the keyboard: {error}");
            self.hook = KeyboardHook::install(self.handle).inspect_err(log).ok();
        }
        self.hook.is_some()
    }

    /// The request is this thread's, and ends with it.
    pub fn keep_awake(&mut self, is_wanted: bool) {
        let needs = is_wanted.then_some(ES_DISPLAY_REQUIRED | ES_SYSTEM_REQUIRED);
        // SAFETY: the function takes only flags.
        unsafe { SetThreadExecutionState(ES_CONTINUOUS | needs.unwrap_or_default()) };
    }
}

/// How often the clipboard has changed.
pub fn clipboard_changes() -> u32 {
    // SAFETY: the function has no arguments.
    unsafe { GetClipboardSequenceNumber() }
}
