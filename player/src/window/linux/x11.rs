//! Requests to an X server.

#![expect(unsafe_code, reason = "a keyboard grab must be made on winit's own Xlib connection")]

use std::ptr::NonNull;
use std::sync::Arc;

use winit::raw_window_handle::{
    HasDisplayHandle, HasWindowHandle, RawDisplayHandle, RawWindowHandle,
};
use winit::window::Window;
use x11_dl::xlib::{self, Xlib};
use x11rb::connection::Connection as _;
use x11rb::protocol::screensaver::ConnectionExt as _;
use x11rb::protocol::xproto::{ConnectionExt as _, EventMask, InputFocus};
use x11rb::rust_connection::RustConnection;

use super::Result;

pub struct X11 {
    /// A connection beside winit's, for the requests that any client may make.
    connection: RustConnection,
    root: u32,
    xlib: Xlib,
    display: NonNull<xlib::Display>,
    id: xlib::Window,
    is_grabbed: bool,
    /// Keeps `display` open.
    _window: Arc<Window>,
}

impl X11 {
    pub fn new(window: Arc<Window>) -> Result<Self> {
        let handles = (window.display_handle()?.as_raw(), window.window_handle()?.as_raw());
        let (RawDisplayHandle::Xlib(display), RawWindowHandle::Xlib(handle)) = handles else {
            return Err("the window is not Xlib's".into());
        };
        let (connection, screen) = x11rb::connect(None)?;
        Ok(Self {
            root: connection.setup().roots[screen].root,
            connection,
            xlib: Xlib::open()?,
            display: display.display.ok_or("the window has no display")?.cast(),
            id: handle.window,
            is_grabbed: false,
            _window: window,
        })
    }

    pub fn is_unmanaged(&self) -> Result<bool> {
        let root = self.connection.get_window_attributes(self.root)?.reply()?;
        Ok(!root.all_event_masks.contains(EventMask::SUBSTRUCTURE_REDIRECT))
    }

    pub fn take_focus(&self) -> Result<()> {
        let (server, id) = (&self.connection, u32::try_from(self.id)?);
        Ok(server.set_input_focus(InputFocus::POINTER_ROOT, id, x11rb::CURRENT_TIME)?.check()?)
    }

    pub fn modifiers(&self) -> Result<u32> {
        Ok(self.connection.query_pointer(self.root)?.reply()?.mask.into())
    }

    pub fn suspend_screensaver(&self, is_suspended: bool) -> Result<()> {
        Ok(self.connection.screensaver_suspend(is_suspended.into())?.check()?)
    }

    /// Grabbed keys go to the client that grabbed them, which therefore has to be winit's.
    pub fn grab_keyboard(&mut self, is_wanted: bool) -> bool {
        let (display, mode, now) = (self.display.as_ptr(), xlib::GrabModeAsync, xlib::CurrentTime);
        if is_wanted && !self.is_grabbed {
            // SAFETY: the window keeps the display open, and winit has set Xlib up for threads.
            let status = unsafe { (self.xlib.XGrabKeyboard)(display, self.id, 1, mode, mode, now) };
            self.is_grabbed = status == xlib::GrabSuccess;
        } else if !is_wanted && std::mem::take(&mut self.is_grabbed) {
            // SAFETY: as above.
            unsafe {
                (self.xlib.XUngrabKeyboard)(display, now);
                (self.xlib.XFlush)(display);
            }
        }
        self.is_grabbed
    }
}
