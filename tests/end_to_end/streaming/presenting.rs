//! What the player asks of a GPU, and how it fares on swapchains and screens that are out of the ordinary.

use ondine_tests::{Run, Running, Sandbox};
use x11rb::protocol::xproto::{ConnectionExt, ImageFormat};

use super::colour::Presenter;
use super::display::{Display, Screenshot, distance, key};
use super::{Host, make_clip};
use crate::faulty_driver::{FaultyDriver, traced_calls};

fn count(player: &Running, call: &str) -> usize {
    traced_calls(&player.output()).into_iter().filter(|&made| made == call).count()
}

/// Makes `still.mkv`, and returns its pixels in RGB.
fn make_still(sandbox: &Sandbox) -> Vec<u8> {
    sandbox
        .ffmpeg("-f lavfi -i testsrc2=s=256x96:r=10 -frames 1 -pix_fmt bgr0 -c:v ffv1 still.mkv");
    sandbox.ffmpeg("-i still.mkv -pix_fmt rgb24 -f rawvideo -")
}

#[test]
fn a_frame_is_decoded_and_presented_in_one_submission_with_no_copy_and_no_wait() {
    let sandbox = Sandbox::new();
    let (display, driver) =
        (Display::new(&sandbox, 1280, 720), FaultyDriver::new(&sandbox, "-DTRACE"));
    make_clip(&sandbox);
    let host = Host::start(&mut Host::pairing(&sandbox, "--source clip.y4m --loop"));
    let mut player = display.with(driver.with(host.player(&sandbox, ""))).start();
    display.wait_for(&mut player, |shot| shot.at(shot.size.0 / 2, 8) != [0; 3]);
    display.resize_player(160, 96);
    display.wait_for(&mut player, |shot| shot.size == (160, 96));
    let before = count(&player, "present");
    player.wait_until(|player| (count(player, "present") > before + 12).then_some(()));

    let output = player.output();
    let calls = traced_calls(&output);
    let frames: Vec<_> = calls.split(|&call| call == "present").skip(before + 3).take(10).collect();
    for frame in &frames {
        // The wait is for the frame before, which has been presented. Nothing is copied, so no pixel
        // reaches memory that the CPU reads, nor leaves memory that it writes.
        let ["wait", dispatches @ .., "submit"] = frame else { panic!("{frame:?}") };
        assert!(dispatches.iter().all(|&call| call == "dispatch"), "{frame:?}");
    }
    // Drawing the window takes one of these. The others are the decoder's.
    assert!(frames.iter().any(|frame| frame.len() > 3), "{frames:?}");
}

#[test]
fn a_swapchain_that_takes_only_copies_is_filled_and_a_suboptimal_one_is_replaced() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 640, 480);
    let driver = FaultyDriver::new(&sandbox, "-DTRACE -DNO_STORAGE");
    let source = make_still(&sandbox);
    let host = Host::start(&mut Host::pairing(&sandbox, "--source still.mkv --loop"));
    let player = Presenter::Vulkan.prepare(&sandbox, host.player(&sandbox, ""));
    let mut player = display.with(driver.with(player)).start();
    display.wait_for(&mut player, |shot| shot.pixels.as_flattened() == source);
    assert!(count(&player, "copy to image") > 0);

    let swapchains = count(&player, "swapchain");
    driver.spoil_swapchain();
    player.wait_until(|player| (count(player, "swapchain") > swapchains).then_some(()));
    display.wait_for(&mut player, |shot| shot.pixels.as_flattened() == source);
    assert!(!player.output().contains("Validation Error"), "{}", player.output());
}

#[test]
fn the_picture_shows_on_a_screen_of_depth_30_with_and_without_vulkan() {
    let sandbox = Sandbox::new();
    let display = Display::with_depth(&sandbox, 640, 480, 30);
    let source = make_still(&sandbox);
    let host = Host::start(&mut Host::pairing(&sandbox, "--source still.mkv --loop"));
    for presenter in [Presenter::Vulkan, Presenter::Software] {
        let mut player =
            display.with(presenter.prepare(&sandbox, host.player(&sandbox, ""))).start();
        display.wait_for(&mut player, |shot| shot.pixels.as_flattened() == source);
        // What the screen itself shows, in its own 10 bits a component.
        let (connection, window) = (&display.connection, display.player_window().unwrap());
        player.wait_until(|_| {
            let place = connection.get_geometry(window).unwrap().reply().unwrap();
            let format = ImageFormat::Z_PIXMAP;
            let image = connection.get_image(format, display.root, place.x, place.y, 256, 96, !0);
            let bytes = image.unwrap().reply().unwrap().data;
            let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
            let shown = words.flat_map(|word| [22, 12, 2].map(|shift| (word >> shift) as u8));
            shown.eq(source.iter().copied()).then_some(())
        });
        assert!(!player.output().contains("Validation Error"), "{}", player.output());
    }
}

#[test]
fn both_presenters_lay_a_notice_over_the_picture_alike() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 640, 480);
    sandbox
        .ffmpeg("-f lavfi -i testsrc2=s=400x200:r=1/1000 -frames 2 -pix_fmt bgr0 -c:v ffv1 in.mkv");
    let source = sandbox.ffmpeg("-i in.mkv -frames 1 -pix_fmt rgb24 -f rawvideo -");
    sandbox.ondine("encode in.mkv -o slow.mkv --lossless --backend cpu").succeeds();
    let paused = |presenter: Presenter, is_right: &dyn Fn(&Screenshot) -> bool| {
        let player = presenter.prepare(&sandbox, sandbox.ondine("play slow.mkv"));
        let mut player = display.with(player).start();
        display.wait_for(&mut player, |shot| shot.pixels.as_flattened() == source);
        display.tap(key::SPACE);
        let shot = display.wait_for(&mut player, is_right);
        assert!(!player.output().contains("Validation Error"), "{}", player.output());
        shot
    };
    let expected = paused(Presenter::Software, &|shot| shot.pixels.as_flattened() != source);
    paused(Presenter::Vulkan, &|shot| {
        shot.pixels.iter().zip(&expected.pixels).all(|(&a, &b)| distance(a, b) <= 1)
    });
}
