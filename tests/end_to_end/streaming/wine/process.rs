//! Windows' own habits: its sockets, its private files, its console and its libraries.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use ondine_tests::{Run, Sandbox};
use x11rb::protocol::xproto::{ConnectionExt, MapState};

use super::{Display, Wine};
use crate::streaming::{Host, PIN, make_clip, shown_frames};

/// Wine stores an access control list as a mode, and gives the group whatever it gives the user.
#[track_caller]
fn assert_private(path: &Path) {
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o007, 0, "{}", path.display());
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn keys_and_pairings_are_private_under_the_local_profile() {
    let sandbox = Sandbox::new();
    let wine = Wine::new(&sandbox);
    assert!(wine.ondine("peers add").succeeds().text().starts_with("PIN: "));
    let folder = wine.local_app_data().join("ondine");
    assert_private(&folder);
    let files: Vec<_> = folder.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), 3, "{files:?}");
    files.iter().for_each(|file| assert_private(file));

    // A key that is copied into a folder that anyone can read.
    let key = sandbox.path("ключи/identity.key");
    std::fs::create_dir(key.parent().unwrap()).unwrap();
    std::fs::write(&key, std::fs::read(folder.join("identity.key")).unwrap()).unwrap();
    std::fs::set_permissions(&key, PermissionsExt::from_mode(0o644)).unwrap();
    wine.ondine("peers add --config-dir ключи").succeeds();
    assert_private(&key);
    assert_private(&key.with_file_name("peers.json"));
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn a_host_streams_on_each_kind_of_socket_and_stops_at_ctrl_c() {
    let sandbox = Sandbox::new();
    let wine = Wine::new(&sandbox);
    make_clip(&sandbox);
    let has_ipv6 = std::net::UdpSocket::bind("[::1]:0").is_ok();
    for (index, address) in ["127.0.0.1", "[::1]", "[::ffff:127.0.0.1]"].into_iter().enumerate() {
        if address.starts_with('[') && !has_ipv6 {
            return ondine_tests::skip("this machine has no IPv6");
        }
        let folder = format!("--config-dir host{index}");
        let words = format!("host --source clip.y4m --loop --pin {PIN} {folder} --listen");
        let mut host = Host::start(&mut wine.ondine(&format!("{words} {address}:0")));
        assert!(host.address.starts_with(address), "{}", host.address);
        assert!(wine.ondine(&format!("{words} {}", host.address)).fails().contains("--listen"));

        let reached = host.address.replace("[::ffff:127.0.0.1]", "127.0.0.1");
        let play = format!(
            "play {reached} --pin {PIN} --config-dir player{index} --headless --duration 0.5"
        );
        wine.ondine(&format!("{play} --stats stats.json --force")).succeeds();
        assert!(shown_frames(&sandbox, "stats.json").iter().any(|frame| frame["whole"] == true));

        let listed = wine.ondine(&format!("peers {folder}")).succeeds().text();
        let name = listed.split_once("  player").expect(&listed).0;
        wine.ondine(&format!("peers remove {folder}")).arg(name).succeeds();
        assert_eq!(wine.ondine(&format!("peers {folder}")).succeeds().text(), "");

        assert!(host.process.child.try_wait().unwrap().is_none());
        host.process.signal("INT");
        let finished = host.process.wait();
        assert!(finished.status.success(), "{finished:?}");
    }
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn the_demo_runs_and_doctor_names_the_firewall_rule() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 320, 240);
    let wine = Wine::on(&sandbox, &display);
    wine.ondine("demo --headless --duration 0.5 --stats demo.json").succeeds();
    assert!(shown_frames(&sandbox, "demo.json").iter().any(|frame| frame["whole"] == true));

    let report = wine.ondine("doctor --json").succeeds().json();
    assert_eq!(report["devices"][0]["encodes"], true, "{report}");
    let findings = report["findings"].as_array().unwrap();
    let firewall = findings.iter().find(|finding| finding["topic"] == "host firewall").unwrap();
    let detail = firewall["detail"].as_str().unwrap();
    assert!(
        detail.contains("add rule name=Ondine") && detail.contains("\\ondine.exe\""),
        "{detail}"
    );
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn a_double_click_opens_the_launcher_and_leaves_no_console() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 1280, 720);
    let Some(wine) = Wine::offline_on(&sandbox, &display) else { return };
    assert!(wine.ondine("").start().wait().stderr.contains("Usage:"));

    let shown_windows = || {
        let windows =
            display.connection.query_tree(display.root).unwrap().reply().unwrap().children;
        let is_shown = |window: &u32| {
            let attributes = display.connection.get_window_attributes(*window).unwrap().reply();
            attributes.is_ok_and(|attributes| attributes.map_state == MapState::VIEWABLE)
        };
        windows.into_iter().filter(is_shown).collect::<Vec<_>>()
    };
    // As Explorer does, `start` gives the program a console of its own.
    let mut starter = wine.command("start", "/wait ondine.exe").start();
    starter.wait_until(|_| display.player_window().filter(|&window| shown_windows() == [window]));
}

/// Wine would find one of MinGW's own DLLs on this machine, where a user's Windows would not.
#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn only_dlls_of_windows_or_of_the_build_are_needed() {
    let sandbox = Sandbox::new();
    let build = Wine::build_folder();
    let mut pending = vec![build.join("ondine.exe"), build.join("ondine.dll")];
    while let Some(file) = pending.pop() {
        let headers =
            sandbox.command("x86_64-w64-mingw32-objdump", "-p").arg(&file).succeeds().text();
        let needed: Vec<_> =
            headers.lines().filter_map(|line| line.strip_prefix("\tDLL Name: ")).collect();
        assert!(!needed.is_empty());
        for name in needed {
            assert!(
                !name.starts_with("lib") && !name.starts_with("zlib"),
                "{} needs {name}",
                file.display()
            );
            pending.extend(Some(build.join(name)).filter(|path| path.exists()));
        }
    }
}
