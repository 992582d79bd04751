//! The way from a source to the encoder: limits that change, X screens, imports and privileges.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

use ondine_codec::Sampling;
use ondine_stream::{Fraction, Limits, Pointer, ToHost};
use ondine_tests::{Run, Running, Sandbox, skip};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{
    ChangeWindowAttributesAux, ConnectionExt as _, CreateGCAux, ImageFormat, Window,
};

use super::Host;
use super::client::Client;
use super::display::Display;
use crate::faulty_driver::{FaultyDriver, traced_calls};

/// Gives a window a cursor from X's own font: a red dot, or nothing at all, as games do.
fn set_cursor(connection: &impl Connection, window: Window, is_visible: bool) {
    let (name, glyph) = if is_visible { ("cursor", 38) } else { ("fixed", b' '.into()) };
    let [font, cursor] = [(); 2].map(|()| connection.generate_id().unwrap());
    connection.open_font(font, name.as_bytes()).unwrap();
    connection.create_glyph_cursor(cursor, font, font, glyph, glyph, !0, 0, 0, !0, 0, 0).unwrap();
    let attributes = ChangeWindowAttributesAux::new().cursor(cursor);
    connection.change_window_attributes(window, &attributes).unwrap().check().unwrap();
}

#[test]
fn every_source_obeys_limits_that_change_in_mid_stream() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 320, 180);
    display.paint(display.open_window(320, 180), [0, 0, 255]);
    // The second frame is due long after any test has ended.
    sandbox.ffmpeg(
        "-f lavfi -i color=blue:s=320x180:r=1/1000 -frames 2 -pix_fmt gbrp -c:v ffv1 blue.mkv",
    );
    for (source, whole, own_sampling, rate) in [
        ("screen", (320, 180), Sampling::Rgb, Some(5)),
        ("blue.mkv", (320, 180), Sampling::Rgb, None),
        ("demo --fps 10", (1280, 720), Sampling::Yuv420, Some(5)),
    ] {
        let mut host =
            Host::start(&mut display.with(Host::pairing(&sandbox, &format!("--source {source}"))));
        let mut client = Client::connect(&sandbox, &mut host);
        let frame_rate = Some(Fraction::whole(5));
        for (size, sampling, expected) in [
            ("4000x4000", None, (whole, own_sampling)),
            ("160x160", Some(Sampling::Yuv420), ((160, 90), Sampling::Yuv420)),
            ("200x54", Some(Sampling::Yuv422), ((96, 54), Sampling::Yuv422)),
        ] {
            let frame_rate = sampling.and(frame_rate);
            client.send(ToHost::Play(Limits {
                size: size.parse().ok(),
                sampling,
                frame_rate,
                ..Limits::default()
            }));
            client.wait_until(&mut host, |client| {
                let format = client.picture.as_ref().map(|picture| *picture.format());
                format.map(|it| ((it.width, it.height), it.sampling)) == Some(expected)
            });
        }
        let slowest = rate.map_or(Fraction { numerator: 1, denominator: 1000 }, Fraction::whole);
        assert_eq!(client.epochs.last().unwrap().1.frame_rate, slowest, "{source}");
        if own_sampling == Sampling::Rgb {
            // Blue has nearly the most Cb that there is.
            client.wait_until(&mut host, |client| client.colour_at(10, 10).unwrap()[1] >= 235);
        }
    }
}

#[test]
fn a_screen_of_depth_30_keeps_all_its_bits_and_its_cursor() {
    let sandbox = Sandbox::new();
    let display = Display::with_depth(&sandbox, 96, 64, 30);
    let window = display.open_window(96, 64);
    let colour = ChangeWindowAttributesAux::new().background_pixel(1001 << 20 | 514 << 10 | 3);
    display.connection.change_window_attributes(window, &colour).unwrap();
    display.connection.clear_area(false, window, 0, 0, 0, 0).unwrap();
    set_cursor(&display.connection, window, true);
    display.point_to(70, 40);
    let mut host = Host::start(&mut display.with(Host::pairing(&sandbox, "--view-only")));
    Client::play(&sandbox, &mut host).wait_until(&mut host, |client| {
        let at = |x, y| {
            Some(
                [0, 1, 2].map(
                    client
                        .picture
                        .as_ref()
                        .map(|it| move |component| it.view().sample(component, x, y))?,
                ),
            )
        };
        (at(10, 10), at(70, 40)) == (Some([1001, 514, 3]), Some([1023, 0, 0]))
    });
}

#[test]
fn a_still_screen_is_refined_without_asking_the_x_server() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 128, 96);
    let (window, connection) = (display.open_window(128, 96), &display.connection);
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<_> = std::iter::repeat_with(|| random.u8(..)).take(4 * 128 * 96).collect();
    let context = connection.generate_id().unwrap();
    connection.create_gc(context, window, &CreateGCAux::new()).unwrap();
    let put =
        connection.put_image(ImageFormat::Z_PIXMAP, window, context, 128, 96, 0, 0, 0, 24, &noise);
    put.unwrap().check().unwrap();
    let is_exact = |client: &Client| {
        let mut pixels = noise.chunks(4).enumerate();
        pixels
            .all(|(at, bgr)| client.colour_at(at % 128, at / 128) == Some([bgr[2], bgr[1], bgr[0]]))
    };

    let mut host = Host::start(&mut display.with(Host::pairing(&sandbox, "--bitrate 1M")));
    let mut client = Client::connect(&sandbox, &mut host);
    client.send(ToHost::LocalPointer(true));
    client.send(ToHost::Play(Limits::default()));
    client.wait_until(&mut host, |client| client.picture.is_some());
    // The server now answers no other program.
    connection.grab_server().unwrap().check().unwrap();
    assert!(!is_exact(&client));
    client.wait_until(&mut host, is_exact);
}

#[test]
fn no_pixel_passes_through_a_processor_and_each_end_submits_once() {
    let sandbox = Sandbox::new();
    let driver = FaultyDriver::new(&sandbox, "-DTRACE -DGUARD_IMPORTS");
    let (there, here) = (Display::new(&sandbox, 256, 96), Display::new(&sandbox, 640, 480));
    let game = there.open_window(256, 96);
    set_cursor(&there.connection, game, false);
    // The driver kills the host if it touches the screen's memory, except while the device works.
    let host = Host::start(&mut driver.with(there.with(Host::pairing(&sandbox, "--view-only"))));
    let mut player = here.with(driver.with(host.player(&sandbox, "--mute"))).start();
    let show = |player: &mut Running, colour| {
        there.paint(game, colour);
        here.wait_for(player, |shot| shot.size == (256, 96) && shot.at(8, 8) == colour);
    };
    (0..2).for_each(|step| show(&mut player, [step, 99, 200]));
    let calls_so_far = |program: &Running| traced_calls(&program.output()).len();
    let before = [&host.process, &player].map(calls_so_far);
    (2..8).for_each(|step| show(&mut player, [30 * step, 99, 200]));

    let output = host.process.output();
    let calls = traced_calls(&output);
    assert!(calls.contains(&"import"));
    for frame in whole_frames(&calls[before[0]..], "wait") {
        let [work @ .., "submit"] = frame else { panic!("{frame:?}") };
        let count = |name| work.iter().filter(|&&call| call == name).count();
        // That is every pass of a predicted frame. What is copied is its size and its blocks' states.
        assert!(
            count("dispatch") > 15 && count("dispatch") + 2 == work.len() && count("copy") == 2,
            "{frame:?}"
        );
    }
    let output = player.output();
    for frame in whole_frames(&traced_calls(&output)[before[1]..], "present") {
        let rest: Vec<_> =
            frame.iter().filter(|&&call| call != "dispatch" && call != "wait").collect();
        // A frame that is decoded and not shown, since a newer one has come, has a submission of its own.
        assert!(!rest.is_empty() && rest.iter().all(|&&call| call == "submit"), "{frame:?}");
    }
}

/// The calls of each frame, which `last` ends, without the two that may have been cut.
fn whole_frames<'a>(calls: &'a [&'a str], last: &str) -> Vec<&'a [&'a str]> {
    let mut frames: Vec<_> = calls.split(|&call| call == last).skip(1).collect();
    frames.pop();
    assert!(frames.len() >= 4, "{calls:?}");
    frames
}

#[test]
fn a_host_with_the_capability_for_priority_lets_a_portal_look_at_it() {
    const NOBODY: u32 = 65534;
    /// The entry of the auxiliary vector that says that starting a program gave it privileges.
    const AT_SECURE: u64 = 23;
    let sandbox = Sandbox::new();
    if sandbox.path("").metadata().unwrap().uid() != 0 {
        return skip("only root can give a file a capability");
    }
    std::fs::set_permissions(sandbox.path(""), PermissionsExt::from_mode(0o777)).unwrap();
    std::fs::copy(Sandbox::binary(), sandbox.path("ondine")).unwrap();
    sandbox.command("/usr/sbin/setcap", "cap_sys_nice+ep ondine").succeeds();
    let words = "host --source demo --listen 127.0.0.1:0 --config-dir host";
    let host = Host::start(sandbox.command(sandbox.path("ondine"), words).uid(NOBODY).gid(NOBODY));

    // A portal runs as the same user, and opens this folder to find out whether its caller is sandboxed.
    let process = format!("/proc/{}", host.process.child.id());
    let as_user = |program, words: String| {
        sandbox.command(program, &words).uid(NOBODY).gid(NOBODY).succeeds()
    };
    as_user("ls", format!("{process}/root/"));
    let vector = as_user("cat", format!("{process}/auxv")).stdout;
    let words: Vec<_> = vector.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect();
    assert!(words.as_chunks().0.contains(&[AT_SECURE, 1]), "the capability was not granted");
}

#[test]
fn a_cursor_whose_maker_has_exited_is_an_arrow_and_a_blank_one_is_hidden() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 96, 64);
    let game = display.open_window(96, 32);
    set_cursor(&display.connection, game, false);
    display.point_to(20, 10);
    let mut host = Host::start(&mut display.with(Host::pairing(&sandbox, "")));
    let mut client = Client::play(&sandbox, &mut host);
    client.send(ToHost::LocalPointer(true));
    client.wait_until(&mut host, |client| client.pointer == Pointer::Hidden);

    // This is what `xsetroot -cursor_name` does.
    let command = display.with(sandbox.ondine(""));
    let name = command.get_envs().find(|(name, _)| *name == "DISPLAY").unwrap().1.unwrap();
    let (setter, _) = x11rb::connect(name.to_str()).unwrap();
    set_cursor(&setter, display.root, true);
    let witness = setter.generate_id().unwrap();
    setter.create_pixmap(1, witness, display.root, 1, 1).unwrap().check().unwrap();
    drop(setter);
    host.process.wait_until(|_| display.connection.get_geometry(witness).unwrap().reply().err());

    display.point_to(20, 40);
    client.wait_until(&mut host, |client| matches!(client.pointer, Pointer::Shape(_)));
    client.send(ToHost::LocalPointer(false));
    client.wait_until(&mut host, |client| client.colour_at(22, 47) == Some([255; 3]));
}
