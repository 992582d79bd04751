//! A GPU that is lost in mid-stream, at either end, or while a file plays.

use ondine_tests::{Run, Running, Sandbox};

use super::Host;
use super::display::{Display, key};
use crate::faulty_driver::FaultyDriver;

const SIZE: (u16, u16) = (256, 96);
const REOPENED: &str = "has been reopened";
const GIVEN_UP: &str = "so the CPU takes over";

/// A host's screen of one colour, which changes only when the test says so, and a player's screen.
struct Screens {
    host: Display,
    window: u32,
    player: Display,
}

impl Screens {
    fn new(sandbox: &Sandbox) -> Self {
        let host = Display::new(sandbox, SIZE.0, SIZE.1);
        let window = host.open_window(SIZE.0, SIZE.1);
        Self { host, window, player: Display::new(sandbox, 640, 480) }
    }

    /// Paints the host's screen once, and waits until the player shows exactly that.
    #[track_caller]
    fn show(&self, player: &mut Running, colour: [u8; 3]) {
        self.host.paint(self.window, colour);
        self.player.wait_for(player, |shot| {
            shot.size == (SIZE.0.into(), SIZE.1.into())
                && shot.at(8, 8) == colour
                && shot.at(250, 90) == colour
        });
    }
}

#[test]
fn a_player_reopens_its_gpu_and_takes_the_cpu_when_that_stays_away() {
    let sandbox = Sandbox::new();
    let (screens, driver) = (Screens::new(&sandbox), FaultyDriver::new(&sandbox, ""));
    let host = Host::start(&mut screens.host.with(Host::pairing(&sandbox, "--view-only")));
    let mut player = screens.player.with(driver.with(host.player(&sandbox, "--mute"))).start();
    screens.show(&mut player, [200, 30, 30]);

    driver.lose_device();
    screens.show(&mut player, [30, 200, 30]);
    player.wait_for_line(REOPENED);
    assert!(!player.output().contains(GIVEN_UP));

    driver.keep_device_away();
    driver.lose_device();
    screens.show(&mut player, [30, 30, 200]);
    player.wait_for_line(GIVEN_UP);
}

#[test]
fn a_host_reopens_its_gpu_and_takes_the_cpu_when_that_stays_away() {
    let sandbox = Sandbox::new();
    let (screens, driver) = (Screens::new(&sandbox), FaultyDriver::new(&sandbox, ""));
    let host = screens.host.with(Host::pairing(&sandbox, "--view-only"));
    let mut host = Host::start(&mut driver.with(host));
    let mut player = screens.player.with(host.player(&sandbox, "--mute")).start();
    screens.show(&mut player, [200, 30, 30]);

    driver.lose_device();
    screens.show(&mut player, [30, 200, 30]);
    host.process.wait_for_line(REOPENED);
    assert!(!host.process.output().contains(GIVEN_UP));

    driver.keep_device_away();
    driver.lose_device();
    screens.show(&mut player, [30, 30, 200]);
    host.process.wait_for_line(GIVEN_UP);
    assert!(!player.output().contains("econnecting"), "{}", player.output());
}

#[test]
fn a_player_that_was_told_to_use_the_gpu_says_when_that_stays_away() {
    let sandbox = Sandbox::new();
    let driver = FaultyDriver::new(&sandbox, "");
    super::make_clip(&sandbox);
    let host = Host::start(&mut Host::pairing(&sandbox, "--source clip.y4m --loop"));
    let mut player =
        driver.with(host.player(&sandbox, "--headless --backend gpu --record -")).start();
    player.wait_until(|player| player.output().contains("FRAME\n").then_some(()));
    driver.keep_device_away();
    driver.lose_device();
    let message = player.wait().error();
    assert!(message.contains("the GPU was lost"), "{message}");
}

#[test]
fn a_file_goes_on_from_its_frame_and_stays_paused() {
    let sandbox = Sandbox::new();
    let (display, driver) = (Display::new(&sandbox, 640, 480), FaultyDriver::new(&sandbox, ""));
    // Each frame is a grey of its own number, and lasts for longer than the test.
    sandbox.ffmpeg(
        "-f lavfi -i color=s=256x32:r=1/200,format=gray,geq=N+1 -frames 5 -color_range pc count.y4m",
    );
    sandbox.ondine("encode count.y4m -o count.mkv --lossless --keyframes 5").succeeds();
    let mut player =
        display.with(driver.ondine("play count.mkv --backend gpu --record shown.mkv")).start();
    display.wait_for(&mut player, |shot| {
        shot.size == (256, 32) && shot.at(0, 0) == [1; 3] && display.has_player_focus()
    });
    for grey in 2..=4 {
        if grey == 3 {
            driver.lose_device();
        }
        display.tap(key::PERIOD);
        // The notice that says "Paused" darkens the middle.
        display.wait_for(&mut player, |shot| {
            shot.at(0, 0) == [grey; 3] && shot.at(128, 8) != [grey; 3]
        });
    }
    player.wait_for_line(REOPENED);
}
