//! An X server of a test's own, with the eyes and hands of a user.

use std::process::Command;

use ondine_tests::{Run, Running, Sandbox};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{
    AtomEnum, ChangeWindowAttributesAux, ConfigureWindowAux, ConnectionExt as _, CreateWindowAux,
    EventMask, ImageFormat, InputFocus, KEY_PRESS_EVENT, KEY_RELEASE_EVENT, MOTION_NOTIFY_EVENT,
    Window, WindowClass,
};
use x11rb::protocol::xtest::ConnectionExt as _;
use x11rb::rust_connection::RustConnection;

/// X's key codes.
pub mod key {
    pub const ESCAPE: u8 = 9;
    pub const TAB: u8 = 23;
    pub const Q: u8 = 24;
    pub const W: u8 = 25;
    pub const O: u8 = 32;
    pub const ENTER: u8 = 36;
    pub const S: u8 = 39;
    pub const F: u8 = 41;
    pub const SEMICOLON: u8 = 47;
    pub const SHIFT: u8 = 50;
    pub const Z: u8 = 52;
    pub const V: u8 = 55;
    pub const M: u8 = 58;
    pub const COMMA: u8 = 59;
    pub const PERIOD: u8 = 60;
    pub const SPACE: u8 = 65;
    pub const CAPS_LOCK: u8 = 66;
    pub const NUM_LOCK: u8 = 77;
    pub const HOME: u8 = 110;
    pub const RIGHT: u8 = 114;
    pub const DOWN: u8 = 116;
    pub const CONTROL_ALT_SHIFT: [u8; 3] = [37, 64, 50];
}

pub struct Display {
    pub connection: RustConnection,
    pub root: Window,
    pub name: String,
    server: Running,
}

/// Pixels as red, green and blue.
#[derive(PartialEq)]
pub struct Screenshot {
    pub size: (usize, usize),
    pub pixels: Vec<[u8; 3]>,
}

impl Screenshot {
    pub fn at(&self, x: usize, y: usize) -> [u8; 3] {
        self.pixels[y * self.size.0 + x]
    }

    /// Whether any pixel has about this colour. Thin letters may not reach theirs exactly.
    pub fn has(&self, colour: [u8; 3]) -> bool {
        self.pixels.iter().any(|&pixel| distance(pixel, colour) <= 24)
    }
}

/// The largest difference in any component.
pub fn distance(a: [u8; 3], b: [u8; 3]) -> u8 {
    (0..3).map(|index| a[index].abs_diff(b[index])).max().unwrap()
}

impl Display {
    /// A server with no window manager.
    pub fn new(sandbox: &Sandbox, width: u16, height: u16) -> Self {
        Self::with_depth(sandbox, width, height, 24)
    }

    /// The same with this many bits in a pixel.
    pub fn with_depth(sandbox: &Sandbox, width: u16, height: u16, depth: u8) -> Self {
        Self::start(sandbox, "", (width, height, depth))
    }

    /// A server whose name no other test will take, so that another can follow it under the same name.
    pub fn with_own_name(sandbox: &Sandbox, width: u16, height: u16) -> Self {
        Self::start(
            sandbox,
            &format!(":{}", 1000 + std::process::id() % 50_000),
            (width, height, 24),
        )
    }

    fn start(sandbox: &Sandbox, name: &str, (width, height, depth): (u16, u16, u8)) -> Self {
        let words = format!(
            "{name} -displayfd 1 -nolisten tcp -noreset -extension GLX -screen 0 {width}x{height}x{depth}"
        );
        let mut server = sandbox.command("Xvfb", &words).start();
        let number =
            server.wait_until(|server| server.output().split_once('\n')?.0.parse::<u32>().ok());
        let name = format!(":{number}");
        let (connection, screen) = x11rb::connect(Some(&name)).unwrap();
        Self { root: connection.setup().roots[screen].root, connection, name, server }
    }

    /// `command`, set to run on this display.
    pub fn with(&self, mut command: Command) -> Command {
        command.env("DISPLAY", &self.name);
        command
    }

    pub fn player_window(&self) -> Option<Window> {
        let windows = self.connection.query_tree(self.root).unwrap().reply().unwrap().children;
        windows.into_iter().find(|&window| {
            let title = self.connection.get_property(
                false,
                window,
                AtomEnum::WM_NAME,
                AtomEnum::ANY,
                0,
                64,
            );
            title.unwrap().reply().is_ok_and(|title| title.value.starts_with(b"ondine"))
        })
    }

    /// The player's window, if it is wholly on the screen.
    fn screenshot(&self) -> Option<Screenshot> {
        let window = self.player_window()?;
        let size = self.connection.get_geometry(window).unwrap().reply().ok()?;
        let image = self.connection.get_image(
            ImageFormat::Z_PIXMAP,
            window,
            0,
            0,
            size.width,
            size.height,
            !0,
        );
        let pixels = image
            .unwrap()
            .reply()
            .ok()?
            .data
            .chunks(4)
            .map(|bgr| [bgr[2], bgr[1], bgr[0]])
            .collect();
        Some(Screenshot { size: (size.width.into(), size.height.into()), pixels })
    }

    /// Waits until the window of `player` looks `right`.
    #[track_caller]
    pub fn wait_for(
        &self,
        player: &mut Running,
        right: impl Fn(&Screenshot) -> bool,
    ) -> Screenshot {
        player.wait_until(|_| self.screenshot().filter(&right))
    }

    pub fn resize_player(&self, width: u32, height: u32) {
        let size = ConfigureWindowAux::new().width(width).height(height);
        self.connection
            .configure_window(self.player_window().unwrap(), &size)
            .unwrap()
            .check()
            .unwrap();
    }

    /// Takes the window away without asking, as `xdotool windowclose` does.
    pub fn destroy_player_window(&self) {
        self.connection.destroy_window(self.player_window().unwrap()).unwrap().check().unwrap();
    }

    /// Opens a window of our own with the focus, whose input comes to `connection`.
    pub fn open_window(&self, width: u16, height: u16) -> Window {
        let window = self.connection.generate_id().unwrap();
        let events =
            CreateWindowAux::new().event_mask(EventMask::KEY_PRESS | EventMask::BUTTON_PRESS);
        let class = WindowClass::INPUT_OUTPUT;
        self.connection
            .create_window(0, window, self.root, 0, 0, width, height, 0, class, 0, &events)
            .unwrap();
        self.connection.map_window(window).unwrap();
        self.focus(window);
        window
    }

    pub fn focus(&self, window: Window) {
        self.connection
            .set_input_focus(InputFocus::NONE, window, x11rb::CURRENT_TIME)
            .unwrap()
            .check()
            .unwrap();
    }

    pub fn has_player_focus(&self) -> bool {
        Some(self.connection.get_input_focus().unwrap().reply().unwrap().focus)
            == self.player_window()
    }

    pub fn paint(&self, window: Window, [red, green, blue]: [u8; 3]) {
        let colour = ChangeWindowAttributesAux::new()
            .background_pixel(u32::from_be_bytes([0, red, green, blue]));
        self.connection.change_window_attributes(window, &colour).unwrap();
        self.connection.clear_area(false, window, 0, 0, 0, 0).unwrap().check().unwrap();
    }

    pub fn fake(&self, kind: u8, detail: u8, x: i16, y: i16) {
        self.connection
            .xtest_fake_input(kind, detail, 0, self.root, x, y, 0)
            .unwrap()
            .check()
            .unwrap();
    }

    pub fn set_key(&self, key: u8, down: bool) {
        self.fake(if down { KEY_PRESS_EVENT } else { KEY_RELEASE_EVENT }, key, 0, 0);
    }

    /// Sends both halves together, so that no stall between them makes the key repeat.
    pub fn tap(&self, key: u8) {
        self.connection.xtest_fake_input(KEY_PRESS_EVENT, key, 0, self.root, 0, 0, 0).unwrap();
        self.set_key(key, false);
    }

    /// Taps one of the player's own keys.
    pub fn tap_chord(&self, key: u8) {
        key::CONTROL_ALT_SHIFT.iter().for_each(|&modifier| self.set_key(modifier, true));
        self.tap(key);
        key::CONTROL_ALT_SHIFT.iter().for_each(|&modifier| self.set_key(modifier, false));
    }

    pub fn keys_down(&self) -> Vec<u8> {
        let keys = self.connection.query_keymap().unwrap().reply().unwrap().keys;
        (0..=255).filter(|key| keys[usize::from(key / 8)] >> (key % 8) & 1 == 1).collect()
    }

    pub fn point_to(&self, x: i16, y: i16) {
        self.fake(MOTION_NOTIFY_EVENT, 0, x, y);
    }

    pub fn pointer(&self) -> (i16, i16) {
        let pointer = self.connection.query_pointer(self.root).unwrap().reply().unwrap();
        (pointer.root_x, pointer.root_y)
    }
}

impl Drop for Display {
    /// Lets the server remove its socket.
    fn drop(&mut self) {
        self.server.signal("TERM");
        self.server.child.wait().ok();
    }
}
