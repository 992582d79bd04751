//! What winit leaves out on X11 and Wayland: the keyboard grab, the lock keys, keeping the screen
//! awake, and an X server with no window manager.

mod screensaver;
mod wayland;
mod x11;

use std::error::Error;
use std::sync::Arc;

use ondine_stream::{Input, Key, Locks};
use winit::dpi::PhysicalSize;
use winit::event::KeyEvent;
use winit::event_loop::ActiveEventLoop;
use winit::platform::scancode::PhysicalKeyExtScancode;
use winit::platform::wayland::{ActiveEventLoopExtWayland, WindowAttributesExtWayland};
use winit::window::{Window, WindowAttributes};

use self::screensaver::Inhibitor;
use self::wayland::Wayland;
use self::x11::X11;
use crate::present::x11::with_usable_visual;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The name of the desktop entry, by which a desktop finds the window's icon.
const APP_ID: &str = "ondine";

pub struct Platform {
    server: Server,
    inhibitor: Option<Inhibitor>,
}

enum Server {
    X11(Box<X11>),
    Wayland(Box<Wayland>),
}

impl Platform {
    /// Opens a window with `attributes`.
    pub fn open(
        event_loop: &ActiveEventLoop,
        attributes: WindowAttributes,
    ) -> Result<(Arc<Window>, Self)> {
        // This names the window on X11 too.
        let attributes = with_usable_visual(attributes, event_loop).with_name(APP_ID, APP_ID);
        let window = Arc::new(event_loop.create_window(attributes)?);
        let server = if event_loop.is_wayland() {
            Server::Wayland(Box::new(Wayland::new(window.clone())?))
        } else {
            Server::X11(Box::new(X11::new(window.clone())?))
        };
        Ok((window, Self { server, inhibitor: None }))
    }

    /// Takes in what the server has sent. Call it whenever there are events.
    pub fn update(&mut self) {
        if let Server::Wayland(wayland) = &mut self.server {
            wayland.dispatch();
        }
    }

    /// Whether no window manager will size the window or give it the focus.
    pub fn is_unmanaged(&self) -> bool {
        matches!(&self.server, Server::X11(x11) if logged(x11.is_unmanaged()) == Some(true))
    }

    /// The most that the window's inside may take up, if it falls to the program to keep it on the screen.
    /// Here a window manager does that.
    pub fn room(&self) -> Option<PhysicalSize<u32>> {
        None
    }

    pub fn keep_on_screen(&self) {}

    /// What the host is told of a key. On Linux, winit's scan codes are the kernel's evdev codes.
    pub fn key_inputs(event: &KeyEvent) -> Vec<Input> {
        let code = event.physical_key.to_scancode().filter(|_| !event.repeat);
        let key = code.and_then(|code| Key::from_evdev(code.try_into().ok()?));
        key.map(|key| Input::Key { key, down: event.state.is_pressed() }).into_iter().collect()
    }

    /// Takes the focus if nothing else would give it, since winit drops keys until it has it.
    pub fn claim_focus(&self) {
        if let Server::X11(x11) = &self.server
            && self.is_unmanaged()
        {
            logged(x11.take_focus());
        }
    }

    /// Both servers take a cursor with premultiplied alpha, but winit converts it only for Wayland.
    pub fn needs_premultiplied_cursor(&self) -> bool {
        matches!(self.server, Server::X11(_))
    }

    /// Caps Lock and Num Lock, once they are known.
    pub fn locks(&mut self) -> Option<Locks> {
        // XKB gives these two modifiers the same bits in every keymap, on Wayland too.
        const LOCK: u32 = 1 << 1;
        const MOD2: u32 = 1 << 4;
        let modifiers = match &mut self.server {
            Server::X11(x11) => logged(x11.modifiers()),
            Server::Wayland(wayland) => wayland.locked_modifiers(),
        }?;
        Some(Locks { caps: modifiers & LOCK != 0, num: modifiers & MOD2 != 0 })
    }

    /// Asks for the keys that the desktop would keep for its shortcuts, or gives them back. Returns
    /// whether the window now has them. It may get them later, so call this again.
    pub fn grab_keyboard(&mut self, is_wanted: bool) -> bool {
        match &mut self.server {
            Server::X11(x11) => x11.grab_keyboard(is_wanted),
            Server::Wayland(wayland) => wayland.inhibit_shortcuts(is_wanted),
        }
    }

    /// Desktops differ in whether they heed the display server or the session bus, so both are told.
    pub fn keep_awake(&mut self, is_wanted: bool) {
        if is_wanted == self.inhibitor.is_some() {
            return;
        }
        self.inhibitor = is_wanted.then(Inhibitor::start);
        match &mut self.server {
            Server::X11(x11) => _ = logged(x11.suspend_screensaver(is_wanted)),
            Server::Wayland(wayland) => wayland.inhibit_idle(is_wanted),
        }
    }
}

/// None of these requests is essential, so playing goes on when one fails.
fn logged<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::debug!("a request to the desktop failed: {error}")).ok()
}
