//! A host on GNOME's real compositor and portal, with no screen. `scripts/test-gnome` runs this.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use ondine_stream::{Button, ClipboardText, Input, Key, Locks, NoInput, Pointer, ToHost, ToPlayer};
use ondine_tests::{Run, Running, Sandbox};
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{
    AtomEnum, BUTTON_PRESS_EVENT, BUTTON_RELEASE_EVENT, ConnectionExt as _, CreateWindowAux,
    EventMask, ImageFormat, KeyButMask, MapState, PropMode, WindowClass,
};
use x11rb::rust_connection::{DefaultStream, RustConnection};
use x11rb::wrapper::ConnectionExt as _;

use super::Host;
use super::client::Client;
use super::display::{Display, distance, key};
use super::pipewire::Session;

const TEAL: [u8; 3] = [20, 140, 160];
const KEY_W: Key = Key(0x07_001a);
/// The second monitor is the shared one. It is as small as a monitor that mutter scales by two can be.
const MONITORS: &str = "--virtual-monitor 640x480 --virtual-monitor 1600x960";
/// Where the shared monitor begins.
const LEFT_EDGE: i16 = 640;
/// Makes mutter measure the desktop in other units than pixels, as it does for fractional scaling.
const SETTINGS: &str = "[org/gnome/mutter]\nexperimental-features=['scale-monitor-framebuffer']\n";

/// Fixes the layout of the dialogs, whatever fonts the machine has.
const DIALOG_FONT: &str = "[Settings]\ngtk-font-name=DejaVu Sans 10\n";
const SCREEN_DIALOG: &str = "Screen Share";
const CONTROL_DIALOG: &str = "Remote desktop";
/// Places in those dialogs, which open at the screen's corner. A monitor's is on its check mark.
const SHARE_BUTTON: (i16, i16) = (420, 27);
const SECOND_MONITOR: (i16, i16) = (440, 235);
const SECOND_CONTROLLED_MONITOR: (i16, i16) = (440, 195);
const INTERACTION_SWITCH: (i16, i16) = (410, 280);
/// GTK drops a click that comes too soon after the pointer has moved or the dialog has changed.
const HOVER_TIME: Duration = Duration::from_millis(300);
const CLICK_RETRY_INTERVAL: Duration = Duration::from_secs(15);

/// In the order in which they must be dropped.
struct Gnome {
    xwayland: Xwayland,
    _daemons: Vec<Running>,
    /// Shows the portal's dialogs, where they can be clicked before any input is allowed.
    dialogs: Display,
    session: Session,
}

/// The X server of the desktop's own programs.
struct Xwayland {
    connection: RustConnection,
    name: String,
    authority: PathBuf,
}

impl Xwayland {
    fn connect(sandbox: &Sandbox, mutter: &mut Running) -> Self {
        let line = mutter.wait_for_line("Using public X11 display");
        let number = line.split("display :").nth(1).unwrap().split(',').next().unwrap();
        let mut files =
            std::fs::read_dir(sandbox.path("")).unwrap().map(|file| file.unwrap().path());
        let authority = files.find(|path| path.to_string_lossy().contains("Xwaylandauth")).unwrap();
        // That file ends with the cookie.
        let cookie = std::fs::read(&authority).unwrap().last_chunk::<16>().unwrap().into();
        let socket = UnixStream::connect(format!("/tmp/.X11-unix/X{number}")).unwrap();
        let (stream, kind) =
            (DefaultStream::from_unix_stream(socket).unwrap().0, "MIT-MAGIC-COOKIE-1".into());
        let connection =
            RustConnection::connect_to_stream_with_auth_info(stream, 0, kind, cookie).unwrap();
        Self { connection, name: format!(":{number}"), authority }
    }
}

/// `command`, set to run on the desktop that is in `sandbox`.
fn on_desktop(sandbox: &Sandbox, mut command: Command) -> Command {
    command.env("XDG_CURRENT_DESKTOP", "GNOME").env("XDG_SESSION_TYPE", "wayland");
    command.env("WAYLAND_DISPLAY", "wayland-0").env("GSETTINGS_BACKEND", "keyfile");
    command.env("HOME", sandbox.path("")).env("XDG_DATA_HOME", sandbox.path(".data"));
    let no_bus = format!("unix:path={}", sandbox.path("no-system-bus").display());
    command.env("DBUS_SYSTEM_BUS_ADDRESS", no_bus).env("LC_ALL", "C.UTF-8");
    command
}

impl Gnome {
    fn start() -> Self {
        let session = Session::new();
        let sandbox = &session.sandbox;
        let dialogs = Display::new(sandbox, 1920, 1080);
        std::fs::create_dir_all(sandbox.path(".config/glib-2.0/settings")).unwrap();
        sandbox.write(".config/glib-2.0/settings/keyfile", SETTINGS);
        std::fs::create_dir_all(sandbox.path(".config/gtk-4.0")).unwrap();
        sandbox.write(".config/gtk-4.0/settings.ini", DIALOG_FONT);
        let program = |name: &str, words: &str| on_desktop(sandbox, sandbox.command(name, words));
        let serve = |command: &mut Command, name: &str| {
            let mut daemon = command.start();
            let mut waiter = sandbox.command("gdbus", &format!("wait --session {name}")).start();
            daemon.wait_until(|_| waiter.child.try_wait().unwrap());
            daemon
        };
        let words = format!("--headless --wayland --wayland-display wayland-0 {MONITORS}");
        let mut mutter = serve(&mut program("mutter", &words), "org.gnome.Mutter.ScreenCast");
        let xwayland = Xwayland::connect(sandbox, &mut mutter);

        let mut store = program("/usr/libexec/xdg-permission-store", "");
        let mut back_end = dialogs.with(program("/usr/libexec/xdg-desktop-portal-gnome", ""));
        back_end.env("GDK_BACKEND", "x11").env("GSK_RENDERER", "cairo").env("GTK_A11Y", "none");
        let mut portal = program("/usr/libexec/xdg-desktop-portal", "");
        let mut daemons = vec![
            mutter,
            serve(&mut store, "org.freedesktop.impl.portal.PermissionStore"),
            serve(&mut back_end, "org.freedesktop.impl.portal.desktop.gnome"),
            serve(&mut portal, "org.freedesktop.portal.Desktop"),
        ];
        daemons.reverse();
        Self { xwayland, _daemons: daemons, dialogs, session }
    }

    fn sandbox(&self) -> &Sandbox {
        &self.session.sandbox
    }

    fn with(&self, command: Command) -> Command {
        let mut command = on_desktop(self.sandbox(), command);
        command.env("DISPLAY", &self.xwayland.name).env("XAUTHORITY", &self.xwayland.authority);
        command
    }

    fn has_dialog(&self, title: &str) -> bool {
        let Display { connection, root, .. } = &self.dialogs;
        connection.query_tree(*root).unwrap().reply().unwrap().children.into_iter().any(|window| {
            let name =
                connection.get_property(false, window, AtomEnum::WM_NAME, AtomEnum::ANY, 0, 64);
            let attributes = connection.get_window_attributes(window).unwrap().reply();
            name.unwrap().reply().is_ok_and(|name| name.value == title.as_bytes())
                && attributes.is_ok_and(|attributes| attributes.map_state == MapState::VIEWABLE)
        })
    }

    /// Whether any pixel of the dialog around `place` has a colour that `is_wanted`.
    fn shows(&self, (x, y): (i16, i16), is_wanted: impl Fn([u8; 3]) -> bool) -> bool {
        let Display { connection, root, .. } = &self.dialogs;
        let image = connection.get_image(ImageFormat::Z_PIXMAP, *root, x - 4, y - 4, 8, 8, !0);
        image
            .unwrap()
            .reply()
            .unwrap()
            .data
            .chunks(4)
            .any(|bgr| is_wanted([bgr[2], bgr[1], bgr[0]]))
    }

    #[track_caller]
    fn click_until(&self, host: &mut Running, (x, y): (i16, i16), is_done: impl Fn() -> bool) {
        self.dialogs.point_to(x, y);
        let mut due = Instant::now() + HOVER_TIME;
        host.wait_until(|_| {
            let is_done = is_done();
            if !is_done && due <= Instant::now() {
                self.dialogs.fake(BUTTON_PRESS_EVENT, 1, 0, 0);
                self.dialogs.fake(BUTTON_RELEASE_EVENT, 1, 0, 0);
                due = Instant::now() + CLICK_RETRY_INTERVAL;
            }
            is_done.then_some(())
        });
    }

    /// Picks a monitor in the dialog with this title, allows interaction if it asks, and accepts.
    #[track_caller]
    fn answer(&self, host: &mut Running, title: &str, monitor: (i16, i16)) {
        let is_blue = |[red, _, blue]: [u8; 3]| blue.saturating_sub(red) > 40;
        host.wait_until(|_| {
            (self.has_dialog(title) && self.shows(SHARE_BUTTON, is_blue)).then_some(())
        });
        self.click_until(host, monitor, || self.shows(monitor, |[red, ..]| red < 128));
        if title == CONTROL_DIALOG {
            self.click_until(host, INTERACTION_SWITCH, || self.shows(INTERACTION_SWITCH, is_blue));
        }
        self.click_until(host, SHARE_BUTTON, || !self.has_dialog(title));
    }

    #[track_caller]
    fn allow_control(&self, client: &mut Client, host: &mut Host) {
        client.wait_until(host, |client| client.status.input == Some(NoInput::AwaitingConsent));
        self.answer(&mut host.process, CONTROL_DIALOG, SECOND_CONTROLLED_MONITOR);
        // Programs take a moment to listen to the new devices.
        let connection = &self.xwayland.connection;
        let pointer =
            || connection.query_pointer(connection.setup().roots[0].root).unwrap().reply().unwrap();
        let (before, mut x) = (pointer().root_y, 0);
        client.wait_until(host, |client| {
            x ^= 1024;
            client.send(ToHost::Input(Input::PointerPosition { x: 4096 + x, y: 2048 }));
            client.status.input.is_none() && pointer().root_y != before
        });
    }

    /// Fills the shared monitor with the window of a stand-in for a game.
    fn start_game(&self) {
        let (connection, [red, green, blue]) = (&self.xwayland.connection, TEAL);
        let (window, root) = (connection.generate_id().unwrap(), connection.setup().roots[0].root);
        let attributes = CreateWindowAux::new()
            .background_pixel(u32::from_be_bytes([0, red, green, blue]))
            .event_mask(EventMask::KEY_PRESS | EventMask::BUTTON_PRESS);
        let (x, class) = (LEFT_EDGE + 100, WindowClass::INPUT_OUTPUT);
        connection
            .create_window(0, window, root, x, 100, 100, 100, 0, class, 0, &attributes)
            .unwrap();
        let placed = x11rb::properties::WmSizeHints {
            position: Some((
                x11rb::properties::WmSizeHintsSpecification::UserSpecified,
                x.into(),
                100,
            )),
            ..Default::default()
        };
        placed.set_normal_hints(connection, window).unwrap();
        let atom = |name: &[u8]| connection.intern_atom(false, name).unwrap().reply().unwrap().atom;
        let (state, fullscreen) = (atom(b"_NET_WM_STATE"), atom(b"_NET_WM_STATE_FULLSCREEN"));
        connection
            .change_property32(PropMode::REPLACE, window, state, AtomEnum::ATOM, &[fullscreen])
            .unwrap();
        connection.map_window(window).unwrap().check().unwrap();
    }

    #[track_caller]
    fn game_receives<T>(&self, host: &mut Host, pick: impl Fn(Event) -> Option<T>) -> T {
        host.process
            .wait_until(|_| self.xwayland.connection.poll_for_event().unwrap().and_then(&pick))
    }

    /// Returns the number of the next button that the game gets, and its place on the shared monitor.
    #[track_caller]
    fn next_click(&self, host: &mut Host) -> (u8, i16, i16) {
        self.game_receives(host, |event| match event {
            Event::ButtonPress(press) => {
                Some((press.detail, press.root_x - LEFT_EDGE, press.root_y))
            }
            _ => None,
        })
    }

    #[track_caller]
    fn next_key(&self, host: &mut Host, code: u8) -> KeyButMask {
        self.game_receives(host, |event| match event {
            Event::KeyPress(press) if press.detail == code => Some(press.state),
            _ => None,
        })
    }

    /// Puts the shared monitor to the right of the other. At any change, mutter closes its sessions.
    fn arrange_monitors(&self, scale: u8, quarter_turns: u8) {
        let call = |method: &str| {
            let name = "org.gnome.Mutter.DisplayConfig";
            let words = format!(
                "call --session -d {name} -o /org/gnome/Mutter/DisplayConfig -m {name}.{method}"
            );
            self.sandbox().command("gdbus", &words)
        };
        let state = call("GetCurrentState").succeeds().text();
        let serial = state.trim_start_matches("(uint32 ").split(',').next().unwrap();
        let layout = format!("[(0, 0, 1.0, 0, true, [('Meta-0', '640x480@60.000', {{}})]),
                       ({LEFT_EDGE}, 0, {scale}.0, {quarter_turns}, false, [('Meta-1', '1600x960@60.000', {{}})])]");
        call("ApplyMonitorsConfig").args([serial, "1", &layout, "{}"]).succeeds();
    }

    /// How many sessions mutter has that share a screen.
    fn casts(&self) -> usize {
        let words = "introspect --session -d org.gnome.Mutter.ScreenCast -o /org/gnome/Mutter/ScreenCast/Session";
        self.sandbox().command("gdbus", words).succeeds().text().matches("node u").count()
    }
}

fn click(client: &Client, button: Button, x: u16, y: u16) {
    client.send(ToHost::Input(Input::PointerPosition { x, y }));
    for down in [true, false] {
        client.send(ToHost::Input(Input::Button { button, down }));
    }
}

#[test]
#[ignore = "needs mutter and its portal; run scripts/test-gnome"]
fn gnome_is_seen_and_controlled_through_its_portal() {
    let uinput = std::fs::File::options().write(true).open("/dev/uinput");
    assert!(uinput.is_err(), "the host would type on this machine; run scripts/test-gnome");
    let gnome = Gnome::start();
    let sandbox = gnome.sandbox();
    gnome.arrange_monitors(1, 0);
    gnome.start_game();
    let doctor = || {
        gnome
            .with(sandbox.ondine("doctor --config-dir host"))
            .env("VK_ICD_FILENAMES", "none")
            .succeeds()
            .text()
    };
    assert!(doctor().contains("host screen: not tried"));

    let mut process = gnome.with(Host::pairing(sandbox, "")).start();
    process.wait_for_line("waiting for the desktop's dialog about sharing the screen");
    gnome.answer(&mut process, SCREEN_DIALOG, SECOND_MONITOR);
    let mut host = Host::listening(process);
    let mut client = Client::play(sandbox, &mut host);
    client.wait_until(&mut host, |client| client.picture.is_some());
    assert_eq!(client.epochs[0].0, (1600, 960));
    client.wait_for_colour(&mut host, TEAL);
    gnome.allow_control(&mut client, &mut host);

    // The mouse, the wheel, keys and locks.
    click(&client, Button::Left, 16_384, 49_152);
    assert_eq!(gnome.next_click(&mut host), (1, 400, 720));
    client.send(ToHost::Input(Input::MouseMotion { right: 30, down: -20 }));
    for (right, up, button) in [(0, 120, 4), (0, -120, 5), (-120, 0, 6), (120, 0, 7)] {
        client.send(ToHost::Input(Input::Wheel { right, up }));
        assert_eq!(gnome.next_click(&mut host), (button, 430, 700));
    }
    for (caps, expected) in
        [(true, KeyButMask::LOCK), (true, KeyButMask::LOCK), (false, KeyButMask::default())]
    {
        client.send(ToHost::Locks(Locks { caps, num: false }));
        client.tap(KEY_W);
        assert_eq!(gnome.next_key(&mut host, key::W), expected);
    }

    // The pointer leaves the picture for a player that draws it, and comes back.
    let has_pointer = |client: &Client| client.colour_at(432, 706) != Some(TEAL);
    client.wait_until(&mut host, has_pointer);
    client.send(ToHost::LocalPointer(true));
    client.wait_until(&mut host, |client| {
        matches!(client.pointer, Pointer::Shape(_)) && !has_pointer(client)
    });
    client.send(ToHost::LocalPointer(false));
    client.wait_until(&mut host, |client| {
        client.pointer == Pointer::InPicture && has_pointer(client)
    });

    // The clipboard, to and from a program that knows only Wayland.
    let text = |text: &str| ClipboardText::new(text.into()).unwrap();
    client.send(ToHost::ShareClipboard(true));
    client.send(ToHost::Clipboard(text("from the sofa")));
    let pasted = || gnome.with(sandbox.command("wl-paste", "--no-newline")).start().wait().text();
    host.process.wait_until(|_| (pasted() == "from the sofa").then_some(()));
    let owner = gnome.with(sandbox.command("wl-copy", "--foreground from the desk")).start();
    client.wait_until(&mut host, |client| {
        client.messages == [ToPlayer::Clipboard(text("from the desk"))]
    });
    drop(owner);

    // A second player gets the screen though it stands still.
    let mut second = gnome.dialogs.with(host.player(sandbox, "--mute")).start();
    gnome.dialogs.wait_for(&mut second, |shot| {
        distance(shot.at(shot.size.0 / 2, shot.size.1 / 3), TEAL) <= 2
    });
    second.signal("INT");
    assert!(second.wait().status.success());
    // A cast that was still starting when the monitors changed would use up the token.
    host.process.wait_for_line("disconnected");
    client.wait_until(&mut host, |_| gnome.casts() == 2);

    // The picture comes back with no dialog. This portal must ask again for control.
    gnome.arrange_monitors(2, 1);
    client.wait_until(&mut host, |client| client.epochs.last().unwrap().0 == (960, 1600));
    client.wait_for_colour(&mut host, TEAL);
    gnome.allow_control(&mut client, &mut host);
    for (x, y, expected) in [(8192, 16_384, (3, 60, 200)), (57_344, 49_152, (3, 420, 600))] {
        click(&client, Button::Right, x, y);
        assert_eq!(gnome.next_click(&mut host), expected);
    }

    // With no player, only the session for control stays, since it could not be had again unasked.
    drop(client);
    host.process.wait_until(|_| (gnome.casts() == 1).then_some(()));
    host.process.signal("INT");
    assert!(host.process.wait().status.success());
    assert!(doctor().contains("captured 960x1600"));
}
