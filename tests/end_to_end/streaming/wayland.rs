//! The player on real Wayland compositors with no screen. `scripts/test-player` runs this.

use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

use dbus::Path;
use dbus::arg::{AppendAll, PropMap, ReadAll, RefArg, Variant};
use dbus::blocking::Connection;
use dbus::blocking::stdintf::org_freedesktop_dbus::Properties;
use ondine_tests::{Run, Running, Sandbox, skip};

use super::Host;
use super::pipewire::Session;

const SOURCE: &str = "--backend cpu --source demo --size 64x64 --fps 1";
const BUS_TIMEOUT: Duration = Duration::from_secs(120);
/// Faster taps could fill the socket of a player that has stalled, and mutter would then close it.
const TAP_INTERVAL: Duration = Duration::from_millis(250);
const SCREEN_SAVER: &str = "org.freedesktop.ScreenSaver";
const REMOTE_DESKTOP: &str = "org.gnome.Mutter.RemoteDesktop";
const SCREEN_CAST: &str = "org.gnome.Mutter.ScreenCast";

fn session_bus(sandbox: &Sandbox) -> Connection {
    Connection::new_address(&format!("unix:path={}", sandbox.path("bus").display())).unwrap()
}

/// Starts a compositor, which must serve the display `wayland-1`.
fn start_compositor(sandbox: &Sandbox, command: &mut Command) -> Running {
    let no_bus = format!("unix:path={}", sandbox.path("no-system-bus").display());
    let mut compositor =
        command.env("HOME", sandbox.path("")).env("DBUS_SYSTEM_BUS_ADDRESS", no_bus).start();
    compositor.wait_until(|_| sandbox.path("wayland-1").exists().then_some(()));
    compositor
}

fn start_player(sandbox: &Sandbox, host: &Host) -> Running {
    let mut command = host.player(sandbox, "--backend cpu --mute --fullscreen --verbose");
    command.env("WAYLAND_DISPLAY", "wayland-1").start()
}

/// Whether sway holds off idling for any of its windows.
fn inhibits_idle(sandbox: &Sandbox) -> bool {
    let mut command = sandbox.command("swaymsg", "--socket sway.sock --raw --type get_tree");
    command.start().wait().text().contains(r#""inhibit_idle": true"#)
}

/// A desktop's screen saver on the bus.
struct ScreenSaver {
    bus: Connection,
    /// The connections that have asked for an inhibition. A player asks again after each stall of its host.
    askers: Vec<String>,
}

impl ScreenSaver {
    fn new(bus: Connection) -> Self {
        bus.request_name(SCREEN_SAVER, false, false, true).unwrap();
        Self { bus, askers: Vec::new() }
    }

    /// Grants what has been asked, and returns whether any who asked is still connected.
    fn is_inhibited(&mut self) -> bool {
        let channel = self.bus.channel();
        while let Some(call) = channel.blocking_pop_message(Duration::ZERO).unwrap() {
            if call.interface().as_deref() == Some(SCREEN_SAVER) {
                assert_eq!(call.member().as_deref(), Some("Inhibit"));
                assert_eq!(call.read2::<&str, &str>().unwrap().0, "ondine");
                channel.send(call.method_return().append1(1_u32)).unwrap();
                channel.flush();
                self.askers.push(call.sender().unwrap().to_string());
            }
        }
        let has_owner = "org.freedesktop.DBus.NameHasOwner";
        self.askers.iter().any(|asker| call::<(bool,)>(&self.bus, "/", has_owner, (asker,)).0)
    }
}

/// sway heeds the Wayland protocol. GNOME and KDE serve the name on the bus, for which the test stands in.
#[test]
#[ignore = "needs sway; run scripts/test-player"]
fn a_wayland_desktop_stays_awake_only_while_the_host_is_there() {
    let session = Session::new();
    let sandbox = &session.sandbox;
    sandbox.write("sway.conf", "xwayland disable\nswaybg_command -\noutput * mode 320x200\n");
    // sway refuses to run as root, or beside NVIDIA's driver even if it uses no GPU.
    let as_user =
        |words| sandbox.command("unshare", &format!("--map-user=1000 --map-group=1000 {words}"));
    if !as_user("true").start().wait().status.success() {
        return skip("this user cannot make user namespaces");
    }
    let mut sway = as_user("sway --unsupported-gpu --config sway.conf");
    sway.env("WLR_BACKENDS", "headless").env("WLR_RENDERER", "pixman");
    let _sway = start_compositor(sandbox, sway.env("SWAYSOCK", sandbox.path("sway.sock")));
    let mut saver = ScreenSaver::new(session_bus(sandbox));

    let host = Host::start(&mut Host::pairing(sandbox, SOURCE));
    let mut player = start_player(sandbox, &host);
    // Asking sway takes long enough to catch an inhibition that ends as soon as it is granted.
    player.wait_until(|_| {
        (saver.is_inhibited() && inhibits_idle(sandbox) && saver.is_inhibited()).then_some(())
    });
    host.process.signal("INT");
    player.wait_for_line("The host has quit");
    player.wait_until(|_| (!inhibits_idle(sandbox) && !saver.is_inhibited()).then_some(()));
}

/// A touch screen that mutter makes for remote control, which lasts as long as `bus`.
struct TouchScreen {
    bus: Connection,
    session: Path<'static>,
    stream: String,
}

fn call<R: ReadAll>(bus: &Connection, path: &str, method: &str, arguments: impl AppendAll) -> R {
    let (interface, member) = method.rsplit_once('.').unwrap();
    let service = interface.trim_end_matches(".Session");
    bus.with_proxy(service, path, BUS_TIMEOUT).method_call(interface, member, arguments).unwrap()
}

impl TouchScreen {
    fn new(bus: Connection) -> Self {
        let method = format!("{REMOTE_DESKTOP}.CreateSession");
        let (session,): (Path<'_>,) = call(&bus, "/org/gnome/Mutter/RemoteDesktop", &method, ());
        let proxy = bus.with_proxy(REMOTE_DESKTOP, &session, BUS_TIMEOUT);
        let id: String = proxy.get(&format!("{REMOTE_DESKTOP}.Session"), "SessionId").unwrap();
        let id = Variant(Box::new(id) as Box<dyn RefArg>);
        let options = (HashMap::from([("remote-desktop-session-id", id)]),);
        let method = format!("{SCREEN_CAST}.CreateSession");
        let (cast,): (Path<'_>,) = call(&bus, "/org/gnome/Mutter/ScreenCast", &method, options);
        let method = format!("{SCREEN_CAST}.Session.RecordMonitor");
        let (stream,): (Path<'_>,) = call(&bus, &cast, &method, ("", PropMap::new()));
        call::<()>(&bus, &session, &format!("{REMOTE_DESKTOP}.Session.Start"), ());
        Self { bus, session, stream: stream.to_string() }
    }

    fn tap(&self, (x, y): (f64, f64)) {
        let method = format!("{REMOTE_DESKTOP}.Session.NotifyTouch");
        call::<()>(&self.bus, &self.session, &format!("{method}Down"), (&self.stream, 0_u32, x, y));
        call::<()>(&self.bus, &self.session, &format!("{method}Up"), (0_u32,));
        std::thread::sleep(TAP_INTERVAL);
    }
}

#[test]
#[ignore = "needs mutter; run scripts/test-player"]
fn a_finger_alone_opens_the_menu_and_leaves_the_stream() {
    let session = Session::new();
    let sandbox = &session.sandbox;
    let words =
        "--headless --wayland --no-x11 --wayland-display wayland-1 --virtual-monitor 640x400";
    let mut mutter = sandbox.command("mutter", words);
    let _mutter = start_compositor(sandbox, mutter.env("GSETTINGS_BACKEND", "memory"));
    for name in [REMOTE_DESKTOP, SCREEN_CAST] {
        sandbox.command("gdbus", &format!("wait --session {name}")).succeeds();
    }
    let screen = TouchScreen::new(session_bus(sandbox));
    let host = Host::start(&mut Host::pairing(sandbox, SOURCE));
    let mut player = start_player(sandbox, &host);
    player.wait_for_line("Connected to");

    // One touch calls up the button, and the next is on it. Any further one falls beside the menu's rows.
    let (button, disconnect) = ((320.0, 56.0), (320.0, 220.0));
    player.wait_until(|player| {
        screen.tap(button);
        player.output().contains("page \"menu\"").then_some(())
    });
    player.wait_until(|player| {
        screen.tap(disconnect);
        player.child.try_wait().unwrap()
    });
    assert!(player.wait().status.success());
}
