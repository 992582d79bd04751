//! Listing the monitors.

use std::sync::Once;

use windows::Win32::Foundation::{LPARAM, RECT};
use windows::Win32::Graphics::Gdi::{
    EnumDisplayMonitors, GetMonitorInfoW, HDC, HMONITOR, MONITORINFOEXW,
};
use windows::Win32::UI::HiDpi::{
    DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2, SetProcessDpiAwarenessContext,
};
use windows::Win32::UI::WindowsAndMessaging::MONITORINFOF_PRIMARY;
use windows::core::BOOL;

use super::{Area, Monitor, text};

/// Every monitor that is part of the desktop.
pub fn monitors() -> Vec<Monitor> {
    use_physical_pixels();
    let mut found = Vec::<Monitor>::new();
    // SAFETY: `add` is called only during this call, and is given the list that it expects.
    let _ = unsafe { EnumDisplayMonitors(None, None, Some(add), LPARAM(&raw mut found as isize)) };
    found
}

/// Otherwise Windows scales every size and position by the user's setting, gives GDI a blurred picture,
/// and refuses `DuplicateOutput1`.
fn use_physical_pixels() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: it takes a constant. It fails if the manifest or a window library has done the same.
        unsafe { SetProcessDpiAwarenessContext(DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2) }.ok();
    });
}

/// # Safety
///
/// `list` points to a `Vec<Monitor>` that nothing else uses.
unsafe extern "system" fn add(monitor: HMONITOR, _: HDC, _: *mut RECT, list: LPARAM) -> BOOL {
    let mut info = MONITORINFOEXW::default();
    info.monitorInfo.cbSize = size_of_val(&info) as u32;
    // SAFETY: the structure gives its size. The call fails for a monitor that has just gone.
    if unsafe { GetMonitorInfoW(monitor, (&raw mut info).cast()) }.as_bool() {
        let RECT { left, top, right, bottom } = info.monitorInfo.rcMonitor;
        let area = Area { left, top, width: right.abs_diff(left), height: bottom.abs_diff(top) };
        let is_primary = info.monitorInfo.dwFlags & MONITORINFOF_PRIMARY != 0;
        // SAFETY: this is the caller's promise.
        let list = unsafe { &mut *(list.0 as *mut Vec<Monitor>) };
        list.push(Monitor::new(&text(&info.szDevice), area, is_primary));
    }
    true.into()
}
