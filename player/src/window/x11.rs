//! Getting keys on an X server that has no window manager.

use winit::raw_window_handle::{HasWindowHandle, RawWindowHandle};
use winit::window::Window;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConnectionExt, EventMask, InputFocus};

/// winit drops keys until its window is given the focus, and only a manager would give it.
pub fn focus_if_unmanaged(window: &Window) -> Result<(), Box<dyn std::error::Error>> {
    let RawWindowHandle::Xlib(handle) = window.window_handle()?.as_raw() else { return Ok(()) };
    if window.has_focus() {
        return Ok(());
    }
    let (connection, screen) = x11rb::connect(None)?;
    let root = connection.get_window_attributes(connection.setup().roots[screen].root)?.reply()?;
    if !root.all_event_masks.contains(EventMask::SUBSTRUCTURE_REDIRECT) {
        let window = u32::try_from(handle.window)?;
        connection
            .set_input_focus(InputFocus::POINTER_ROOT, window, x11rb::CURRENT_TIME)?
            .check()?;
    }
    Ok(())
}
