//! A Windows host's screen. Wine has no Desktop Duplication, so the pictures come through GDI.

use ondine_stream::{Pointer, ToHost};
use ondine_tests::{Run, Sandbox};

use super::super::client::Client;
use super::super::display::Display;
use super::super::{Host, PIN};
use super::Wine;

/// Odd, and wide enough for a player to fit its window to it.
const WIDTH: usize = 257;
const HEIGHT: usize = 97;
const HOST: &str = "host --listen 127.0.0.1:0 --config-dir host --backend cpu";

/// The places at which a picture differs from what `chart.c` paints.
fn flaws(colour_at: impl Fn(usize, usize) -> Option<[u8; 3]>) -> Vec<(usize, usize)> {
    let places = (0..HEIGHT).flat_map(|y| (0..WIDTH).map(move |x| (x, y)));
    places.filter(|&(x, y)| colour_at(x, y) != Some([x as u8, y as u8, 200])).collect()
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn a_linux_player_shows_a_window_exactly_through_gdi_and_the_host_says_why() {
    let sandbox = Sandbox::new();
    let there = Display::new(&sandbox, WIDTH as u16, HEIGHT as u16);
    let here = Display::new(&sandbox, 640, 480);
    let wine = Wine::on(&sandbox, &there);
    let mut chart = wine.command(wine.compile("tests/wine/chart.c", "-lgdi32"), "").start();
    chart.wait_for_line("ready");

    let refusal = wine.ondine(&format!("{HOST} --monitor HDMI-1")).fails();
    assert!(refusal.contains(r#"give --monitor one of ["DISPLAY1"]"#), "{refusal}");
    let mut host = Host::start(&mut wine.ondine(&format!("{HOST} --pin {PIN} --monitor display1")));

    // The host draws the pointer in until it is asked not to. Its tip is the first pixel that differs.
    let mut client = Client::play(&sandbox, &mut host);
    for tip in [(40, 20), (200, 50)] {
        there.point_to(tip.0 as i16, tip.1 as i16);
        client.wait_until(&mut host, |client| {
            let flaws = flaws(|x, y| client.colour_at(x, y));
            let is_near = |&(x, y): &(usize, usize)| x.abs_diff(tip.0) < 32 && y < tip.1 + 32;
            flaws.first() == Some(&tip) && flaws.iter().all(is_near)
        });
    }
    client.send(ToHost::LocalPointer(true));
    client.wait_until(&mut host, |client| {
        matches!(&client.pointer, Pointer::Shape(shape) if shape.screen_width() == WIDTH as u32)
            && flaws(|x, y| client.colour_at(x, y)).is_empty()
    });
    drop(client);

    // Whether this player has control yet, and so draws the pointer itself, does not matter here.
    let mut player = here.with(host.player(&sandbox, "--mute")).start();
    here.wait_for(&mut player, |shot| {
        shot.size == (WIDTH, HEIGHT)
            && flaws(|x, y| Some(shot.at(x, y))).iter().all(|&(x, y)| x >= 200 && y >= 50)
    });
    let output = host.process.output();
    assert_eq!(output.matches("the screen is captured through GDI").count(), 1, "{output}");
}
