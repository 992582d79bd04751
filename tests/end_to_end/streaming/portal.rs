//! The Wayland path, with a real PipeWire video node behind a stand-in for the desktop's portal.

use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dbus::arg::{ArgType, PropMap, RefArg, Variant};
use dbus::blocking::Connection;
use dbus::{Message, MessageType, Path};
use ondine_stream::{Key, Limits, NoPicture, Status, ToHost};
use ondine_tests::{Run, Sandbox};
use pipewire::spa::param::ParamType;
use pipewire::spa::param::format::{FormatProperties, MediaSubtype, MediaType};
use pipewire::spa::param::video::VideoFormat;
use pipewire::spa::pod::serialize::PodSerializer;
use pipewire::spa::pod::{Object, Pod, Property, Value, object, property};
use pipewire::spa::sys;
use pipewire::spa::utils::{Direction, Fraction, Rectangle, SpaTypes};
use pipewire::stream::{Stream, StreamBox, StreamFlags};

use super::Host;
use super::client::Client;
use super::display::Display;
use super::pipewire::Session;

const HEIGHT: u32 = 100;
/// Wider than any row, as compositors pad theirs.
const STRIDE: u32 = 2048;
const POLL: Duration = Duration::from_millis(10);
/// Long enough for the host to take it that a dialog is open.
const DIALOG_TIME: Duration = Duration::from_millis(1100);

/// What the test, the compositor's thread and the portal's thread share.
#[derive(Default)]
pub struct Desktop {
    width: AtomicU32,
    node: AtomicU32,
    refuses: AtomicBool,
    /// Makes the user close the dialog about remote control, after a while.
    pub dismisses_control: AtomicBool,
    /// Makes the user accept that dialog after a while, without having it remembered.
    pub allows_control_once: AtomicBool,
    /// Makes the portal close the next session that is started, and never answer.
    abandons_start: AtomicBool,
    is_locked: AtomicBool,
    /// Makes the portal close its sessions.
    pub closes: AtomicBool,
    /// How many tokens the portal has given out.
    tokens: AtomicU32,
    /// The paths of the sessions that have started, whose clients are still on the bus.
    pub sessions: Mutex<Vec<String>>,
    /// The daemon's ends of the connections to PipeWire that sessions for control have opened.
    pub control_daemons: Mutex<Vec<UnixStream>>,
    /// The calls that a test may look for, each with its telling argument.
    calls: Mutex<Vec<String>>,
}

impl Desktop {
    pub fn calls(&self, start: &str) -> Vec<String> {
        let calls = self.calls.lock().unwrap();
        calls.iter().filter_map(|call| Some(call.strip_prefix(start)?.trim().into())).collect()
    }
}

fn pixel(x: usize, y: usize) -> [u8; 3] {
    [(x / 2) as u8, 2 * y as u8, 200]
}

fn socket(runtime: &std::path::Path) -> OwnedFd {
    UnixStream::connect(runtime.join("pipewire-0")).unwrap().into()
}

fn serialise(object: Object) -> Vec<u8> {
    PodSerializer::serialize(std::io::Cursor::new(Vec::new()), &Value::Object(object))
        .unwrap()
        .0
        .into_inner()
}

fn parameters(width: u32) -> [Vec<u8>; 2] {
    let format = object!(
        SpaTypes::ObjectParamFormat,
        ParamType::EnumFormat,
        property!(FormatProperties::MediaType, Id, MediaType::Video),
        property!(FormatProperties::MediaSubtype, Id, MediaSubtype::Raw),
        property!(FormatProperties::VideoFormat, Id, VideoFormat::BGRx),
        property!(FormatProperties::VideoSize, Rectangle, Rectangle { width, height: HEIGHT }),
        property!(FormatProperties::VideoFramerate, Fraction, Fraction { num: 0, denom: 1 }),
    );
    let buffers = object!(
        SpaTypes::ObjectParamBuffers,
        ParamType::Buffers,
        Property::new(sys::SPA_PARAM_BUFFERS_buffers, Value::Int(4)),
        Property::new(sys::SPA_PARAM_BUFFERS_blocks, Value::Int(1)),
        Property::new(sys::SPA_PARAM_BUFFERS_size, Value::Int((STRIDE * HEIGHT) as i32)),
        Property::new(sys::SPA_PARAM_BUFFERS_stride, Value::Int(STRIDE as i32)),
    );
    [format, buffers].map(serialise)
}

fn draw(stream: &Stream) {
    let Some(mut buffer) = stream.dequeue_buffer() else { return };
    let data = &mut buffer.datas_mut()[0];
    for (y, row) in data.data().unwrap().chunks_mut(STRIDE as usize).enumerate() {
        for (x, stored) in row.chunks_mut(4).enumerate() {
            let [red, green, blue] = pixel(x, y);
            stored.copy_from_slice(&[blue, green, red, 0]);
        }
    }
    (*data.chunk_mut().size_mut(), *data.chunk_mut().stride_mut()) =
        (STRIDE * HEIGHT, STRIDE as i32);
}

/// Offers a video node for as long as the test keeps the desktop.
fn run_compositor(runtime: &std::path::Path, desktop: &std::sync::Weak<Desktop>) {
    pipewire::init();
    let main_loop = pipewire::main_loop::MainLoopRc::new(None).unwrap();
    let context = pipewire::context::ContextRc::new(&main_loop, None).unwrap();
    let core = context.connect_fd_rc(socket(runtime), None).unwrap();
    let stream = StreamBox::new(
        &core,
        "monitor",
        pipewire::properties::properties! { "media.class" => "Video/Source", "node.name" => "gamescope" },
    )
    .unwrap();
    let _listener =
        stream.add_local_listener::<()>().process(|stream, ()| draw(stream)).register().unwrap();
    let mut width = 0;
    while let Some(desktop) = desktop.upgrade() {
        let previous = std::mem::replace(&mut width, desktop.width.load(Relaxed));
        let parameters = parameters(width);
        let mut pods = parameters.each_ref().map(|bytes| Pod::from_bytes(bytes).unwrap());
        if previous == 0 {
            stream
                .connect(
                    Direction::Output,
                    None,
                    StreamFlags::DRIVER | StreamFlags::MAP_BUFFERS,
                    &mut pods,
                )
                .unwrap();
        } else if previous != width {
            stream.update_params(&mut pods).unwrap();
        }
        while main_loop.loop_().iterate(pipewire::loop_::Timeout::Finite(POLL)) > 0 {}
        desktop.node.store(stream.node_id(), Relaxed);
        if stream.state() == pipewire::stream::StreamState::Streaming {
            stream.trigger_process().unwrap();
        }
    }
}

/// The path of a request or a session, which the portal's specification derives from the caller's
/// name on the bus and from a token among the call's options.
fn handle(call: &Message, kind: &str, token: &str) -> Path<'static> {
    let mut arguments = call.iter_init();
    while arguments.arg_type() != ArgType::Array {
        assert!(arguments.next(), "the call has no options");
    }
    let options: PropMap = arguments.read().unwrap();
    let sender = call.sender().unwrap()[1..].replace('.', "_");
    let token = options[token].as_str().unwrap();
    format!("/org/freedesktop/portal/desktop/{kind}/{sender}/{token}").into()
}

fn run_portal(bus: &Connection, runtime: &std::path::Path, desktop: &std::sync::Weak<Desktop>) {
    let value = |name: &str, value: Box<dyn RefArg>| (name.to_owned(), Variant(value));
    let mut control_sessions = Vec::new();
    while let Some(desktop) = desktop.upgrade() {
        let send = |message| bus.channel().send(message).map(drop).unwrap();
        let close = |session: String| {
            send(Message::new_signal(session, "org.freedesktop.portal.Session", "Closed").unwrap())
        };
        if desktop.closes.swap(false, Relaxed) {
            for session in desktop.sessions.lock().unwrap().drain(..) {
                close(session);
            }
        }
        let Ok(call) = bus.channel().blocking_pop_message(POLL) else { return };
        let Some(call) = call else { continue };
        let member = call.member().map(|member| member.to_string()).unwrap_or_default();
        let note =
            |argument: &str| desktop.calls.lock().unwrap().push(format!("{member} {argument}"));
        let fail = |text: &std::ffi::CStr| {
            send(call.error(&"org.freedesktop.DBus.Error.Failed".into(), text))
        };
        let respond = |code: u32, results: PropMap| {
            let request = handle(&call, "request", "handle_token");
            send(call.method_return().append1(&request));
            send(
                Message::signal(
                    &request,
                    &"org.freedesktop.portal.Request".into(),
                    &"Response".into(),
                )
                .append2(code, results),
            );
        };
        let is_control = || call.interface().unwrap().contains("RemoteDesktop");
        match member.as_str() {
            "NameOwnerChanged" => {
                let (name, _, owner): (&str, &str, &str) = call.read3().unwrap();
                let client = format!("/{}/", name.trim_start_matches(':').replace('.', "_"));
                desktop
                    .sessions
                    .lock()
                    .unwrap()
                    .retain(|path| !(owner.is_empty() && path.contains(&client)));
            }
            "Notify" => {
                let (_, _, _, summary): (&str, u32, &str, &str) = call.read4().unwrap();
                note(summary);
                send(call.method_return().append1(1u32));
            }
            "Inhibit" => {
                note("");
                send(call.method_return().append1(1u32));
            }
            "NotifyKeyboardKeycode" => {
                let (_, _, code, state): (Path, PropMap, i32, u32) = call.read4().unwrap();
                note(&format!("{code} {state}"));
                send(call.method_return());
            }
            "Get" => send(call.method_return().append1(Variant(7u32))),
            "GetAll" => {
                let names = [
                    "version",
                    "AvailableSourceTypes",
                    "AvailableCursorModes",
                    "AvailableDeviceTypes",
                ];
                let properties = PropMap::from(names.map(|name| value(name, Box::new(7u32))));
                send(call.method_return().append1(properties));
            }
            "CreateSession" if call.interface().unwrap().contains("Mutter") => {
                fail(if desktop.is_locked.load(Relaxed) {
                    c"Session creation inhibited"
                } else {
                    c"no"
                });
            }
            "CreateSession" => {
                let session = handle(&call, "session", "session_handle_token").to_string();
                if is_control() {
                    control_sessions.push(session.clone());
                }
                respond(0, [value("session_handle", Box::new(session))].into());
            }
            "SelectSources" | "SelectDevices" => {
                let (_, options): (Path, PropMap) = call.read2().unwrap();
                if options.contains_key("persist_mode") {
                    note(options.get("restore_token").and_then(RefArg::as_str).unwrap_or("dialog"));
                }
                respond(0, PropMap::new());
            }
            "Start" if desktop.refuses.load(Relaxed) => respond(1, PropMap::new()),
            "Start" if desktop.abandons_start.swap(false, Relaxed) => {
                send(call.method_return().append1(handle(&call, "request", "handle_token")));
                close(call.read1::<Path>().unwrap().to_string());
            }
            "Start" if desktop.dismisses_control.load(Relaxed) && is_control() => {
                std::thread::sleep(DIALOG_TIME);
                respond(2, PropMap::new());
            }
            "Start" => {
                desktop.sessions.lock().unwrap().push(call.read1::<Path>().unwrap().to_string());
                let streams = vec![(desktop.node.load(Relaxed), PropMap::new())];
                let token = (desktop.tokens.fetch_add(1, Relaxed) + 1).to_string();
                let mut results = PropMap::from([
                    value("streams", Box::new(streams)),
                    value("devices", Box::new(3u32)),
                    value("restore_token", Box::new(token)),
                ]);
                if desktop.allows_control_once.load(Relaxed) && is_control() {
                    std::thread::sleep(2 * DIALOG_TIME);
                    results.remove("restore_token");
                }
                respond(0, results);
            }
            "OpenPipeWireRemote"
                if control_sessions.contains(&call.read1::<Path>().unwrap().to_string()) =>
            {
                let (daemon, client) = UnixStream::pair().unwrap();
                desktop.control_daemons.lock().unwrap().push(daemon);
                send(call.method_return().append1(std::fs::File::from(OwnedFd::from(client))))
            }
            "OpenPipeWireRemote" => {
                send(call.method_return().append1(std::fs::File::from(socket(runtime))))
            }
            _ if call.msg_type() == MessageType::MethodCall => fail(c"no such method"),
            _ => {}
        }
    }
}

pub fn start_desktop(sandbox: &Sandbox) -> Arc<Desktop> {
    let desktop =
        Arc::new(Desktop { width: 320.into(), node: u32::MAX.into(), ..Desktop::default() });
    let bus =
        Connection::new_address(&format!("unix:path={}", sandbox.path("bus").display())).unwrap();
    for name in [
        "org.freedesktop.portal.Desktop",
        "org.freedesktop.Notifications",
        "org.freedesktop.ScreenSaver",
        "org.gnome.Mutter.RemoteDesktop",
    ] {
        bus.request_name(name, false, false, true).unwrap();
    }
    bus.add_match_no_cb("member=NameOwnerChanged").unwrap();
    let shared = || -> (PathBuf, _) { (sandbox.path(""), Arc::downgrade(&desktop)) };
    let (runtime, weak) = shared();
    std::thread::spawn(move || run_portal(&bus, &runtime, &weak));
    let (runtime, weak) = shared();
    let compositor = std::thread::spawn(move || run_compositor(&runtime, &weak));
    while desktop.node.load(Relaxed) == u32::MAX {
        assert!(!compositor.is_finished());
        std::thread::sleep(POLL);
    }
    desktop
}

pub fn wayland_host(sandbox: &Sandbox, words: &str) -> std::process::Command {
    let mut command = Host::pairing(sandbox, words);
    command.env("WAYLAND_DISPLAY", "wayland-0");
    command
}

#[test]
fn a_screencast_reaches_the_window_and_consent_is_remembered() {
    let session = Session::new();
    let sandbox = &session.sandbox;
    let host = || wayland_host(sandbox, "--view-only");
    assert!(host().fails().contains("install xdg-desktop-portal"));

    let desktop = start_desktop(sandbox);
    let display = Display::new(sandbox, 640, 480);
    let running = Host::start(&mut host());
    let mut player = display.with(running.player(sandbox, "--mute")).start();
    for (width, margin) in [(320, 0), (200, 60)] {
        desktop.width.store(width as u32, Relaxed);
        let expected = |index: usize| {
            (index % 320)
                .checked_sub(margin)
                .filter(|&x| x < width)
                .map_or([0; 3], |x| pixel(x, index / 320))
        };
        display.wait_for(&mut player, |shot| {
            shot.pixels.iter().copied().eq((0..320 * HEIGHT as usize).map(expected))
        });
    }

    player.wait_until(|_| desktop.calls("Notify ").first()?.ends_with("is watching").then_some(()));

    let saved = sandbox.read("host/screen-consent.json");
    desktop.refuses.store(true, Relaxed);
    assert!(host().fails().contains("refused"));
    // A capture that is slow to start is opened anew, with the next token.
    let tokens = (1..=desktop.tokens.load(Relaxed).max(2)).map(|token| token.to_string());
    let expected: Vec<_> = std::iter::once("dialog".into()).chain(tokens).collect();
    assert_eq!(desktop.calls("SelectSources"), expected);
    assert!(desktop.calls("SelectDevices").is_empty());
    assert_eq!(sandbox.read("host/screen-consent.json"), saved);
    let saved = sandbox.path("host/screen-consent.json").metadata().unwrap();
    assert_eq!(saved.permissions().mode() & 0o077, 0);
}

#[test]
fn sessions_last_only_while_needed_and_a_locked_screen_costs_no_token() {
    let session = Session::new();
    let desktop = start_desktop(&session.sandbox);
    let mut host = Host::start(&mut wayland_host(&session.sandbox, ""));
    let sessions = || desktop.sessions.lock().unwrap().len();
    let mut client = Client::connect(&session.sandbox, &mut host);
    client.wait_until(&mut host, |_| desktop.tokens.load(Relaxed) == 2 && sessions() == 0);
    assert!(desktop.calls("Inhibit").is_empty());

    client.send(ToHost::Play(Limits::default()));
    client.wait_until(&mut host, |client| {
        client.picture.is_some() && sessions() == 2 && desktop.calls("Inhibit").len() == 1
    });
    let given = desktop.tokens.load(Relaxed);
    desktop.is_locked.store(true, Relaxed);
    desktop.closes.store(true, Relaxed);
    client.wait_until(&mut host, |client| client.status.picture == Some(NoPicture::Locked));
    assert_eq!(desktop.tokens.load(Relaxed), given);

    // Nor can a session be restored while PipeWire is away.
    let socket = ["pipewire-0", "away"].map(|name| session.sandbox.path(name));
    std::fs::rename(&socket[0], &socket[1]).unwrap();
    desktop.is_locked.store(false, Relaxed);
    host.process.wait_for_line("PipeWire does not answer");
    assert_eq!(desktop.tokens.load(Relaxed), given);

    std::fs::rename(&socket[1], &socket[0]).unwrap();
    client.wait_until(&mut host, |client| client.status == Status::default() && sessions() >= 1);
    // Where uinput is allowed, it has taken over from the portal.
    if std::fs::File::options().write(true).open("/dev/uinput").is_err() {
        client.wait_until(&mut host, |client| {
            client.tap(Key(0x07_001a));
            desktop.calls("NotifyKeyboardKeycode").contains(&"17 1".into())
        });
    }
    drop(client);
    host.process.wait_until(|_| (sessions() == 0).then_some(()));

    let mut tokens = [desktop.calls("SelectSources"), desktop.calls("SelectDevices")].concat();
    let count = tokens.len();
    tokens.retain(|token| token != "dialog");
    tokens.dedup();
    assert_eq!(tokens.len(), count - 2, "each token serves once, after one dialog of each kind");
}

#[test]
fn a_session_that_is_closed_while_it_starts_is_asked_for_again() {
    let session = Session::new();
    let desktop = start_desktop(&session.sandbox);
    let mut host = Host::start(&mut wayland_host(&session.sandbox, "--view-only"));
    desktop.abandons_start.store(true, Relaxed);
    let mut client = Client::play(&session.sandbox, &mut host);
    client.wait_until(&mut host, |client| client.picture.is_some());
    assert!(!desktop.abandons_start.load(Relaxed));
}

#[test]
fn gamescope_is_captured_from_its_own_node() {
    let session = Session::new();
    let mut command = Host::pairing(&session.sandbox, "--view-only");
    command.env("XDG_CURRENT_DESKTOP", "gamescope");
    assert!(command.fails().contains("before gamescope"));

    let desktop = start_desktop(&session.sandbox);
    let mut host = Host::start(&mut command);
    let mut client = Client::play(&session.sandbox, &mut host);
    client.wait_until(&mut host, |client| client.colour_at(100, 40) == Some(pixel(100, 40)));
    assert_eq!(desktop.tokens.load(Relaxed), 0);
}
