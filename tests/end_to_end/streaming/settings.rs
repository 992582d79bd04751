//! `settings.toml`, as the commands find and use it.

use ondine_tests::{Run, Sandbox};

use super::{Host, make_clip, shown_frames};

#[test]
fn both_commands_take_their_defaults_from_the_config_folder() {
    let sandbox = Sandbox::new();
    make_clip(&sandbox);
    for folder in ["host", "player"] {
        std::fs::create_dir(sandbox.path(folder)).unwrap();
    }
    sandbox.write("host/settings.toml", "\u{feff}[host]\r\nsource = 'clip.y4m'\r\nloop = true\r\n");
    sandbox.write("player/settings.toml", "[play]\nheadless = true\nstats = 'shown.json'\n");
    let host = Host::start(&mut Host::pairing(&sandbox, "--no-loop"));
    host.player(&sandbox, "").succeeds();
    assert!((1..=10).contains(&shown_frames(&sandbox, "shown.json").len()));

    sandbox.write("host/settings.toml", "[host]\n\nfps = \"\\u001b[2J\"\n");
    let message = Host::command(&sandbox, "").start().wait().error();
    assert!(message.contains("settings.toml, line 3: fps cannot be") && !message.contains('\x1b'));
}
