//! Measures the time from a key press to a changed pixel.
//!
//! `key_to_pixel GAME_DISPLAY USER_DISPLAY` opens a window on the first X display that changes its
//! colour at each key. It then presses keys on the second and watches a pixel there. Give one display
//! twice for the local figure, or a host's and its player's for the streamed one.

use std::error::Error;
use std::time::{Duration, Instant};

use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{
    ChangeWindowAttributesAux, ConnectionExt as _, CreateWindowAux, EventMask, ImageFormat,
    InputFocus, KEY_PRESS_EVENT, KEY_RELEASE_EVENT, WindowClass,
};
use x11rb::protocol::xtest::ConnectionExt as _;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const PRESSES: u64 = 300;
const SPACE: u8 = 65;
const WINDOW_SIDE: u16 = 256;
const PATIENCE: Duration = Duration::from_secs(10);

fn run_game(display: &str) -> Result<()> {
    let (x11, screen) = x11rb::connect(Some(display))?;
    let (root, window) = (x11.setup().roots[screen].root, x11.generate_id()?);
    let attributes = CreateWindowAux::new()
        .event_mask(EventMask::KEY_PRESS)
        .background_pixel(0)
        .override_redirect(1);
    x11.create_window(
        0,
        window,
        root,
        0,
        0,
        WINDOW_SIDE,
        WINDOW_SIDE,
        0,
        WindowClass::INPUT_OUTPUT,
        0,
        &attributes,
    )?;
    x11.map_window(window)?;
    x11.set_input_focus(InputFocus::POINTER_ROOT, window, x11rb::CURRENT_TIME)?.check()?;
    let mut colour = 0;
    loop {
        if let Event::KeyPress(_) = x11.wait_for_event()? {
            colour ^= 0xff_ffff;
            x11.change_window_attributes(
                window,
                &ChangeWindowAttributesAux::new().background_pixel(colour),
            )?;
            x11.clear_area(false, window, 0, 0, 0, 0)?;
            x11.flush()?;
        }
    }
}

fn measure(display: &str) -> Result<Vec<Duration>> {
    let (x11, screen) = x11rb::connect(Some(display))?;
    let root = x11.setup().roots[screen].root;
    let is_bright = || -> Result<bool> {
        let middle = WINDOW_SIDE as i16 / 2;
        Ok(x11.get_image(ImageFormat::Z_PIXMAP, root, middle, middle, 1, 1, !0)?.reply()?.data[1]
            > 127)
    };
    let mut times = Vec::new();
    for press in 0..PRESSES {
        // Uneven pauses keep the presses out of step with any frame rate.
        std::thread::sleep(Duration::from_micros(150_000 + press * 7919 % 100_000));
        let (was_bright, start) = (is_bright()?, Instant::now());
        for kind in [KEY_PRESS_EVENT, KEY_RELEASE_EVENT] {
            x11.xtest_fake_input(kind, SPACE, x11rb::CURRENT_TIME, root, 0, 0, 0)?;
        }
        while is_bright()? == was_bright {
            if start.elapsed() > PATIENCE {
                return Err(
                    "the pixel does not change; put the player at the top left, with the focus"
                        .into(),
                );
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        times.push(start.elapsed());
    }
    Ok(times)
}

fn main() -> Result<()> {
    let displays: Vec<_> = std::env::args().skip(1).collect();
    let [game, user] =
        displays.try_into().map_err(|_| "usage: key_to_pixel GAME_DISPLAY USER_DISPLAY")?;
    let game = std::thread::spawn(move || run_game(&game));
    std::thread::sleep(Duration::from_secs(2));
    if game.is_finished() {
        return game.join().expect("the game returns its errors");
    }
    let mut times = measure(&user)?;
    times.sort();
    let counts = times.iter().map(|&time| (time, 1));
    let [p50, p99] = [50, 99]
        .map(|percent| ondine_stream::percentile(percent, counts.clone()).unwrap_or_default());
    println!("{PRESSES} presses: p50 {p50:.1?}, p99 {p99:.1?}");
    Ok(())
}
