//! `host --web`, as far as it can be seen without a browser.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use ondine_tests::{Run, Sandbox};

use super::Host;

/// A host of the demo scene with a page of one file.
fn host(sandbox: &Sandbox, words: &str) -> Command {
    std::fs::create_dir_all(sandbox.path("page")).unwrap();
    sandbox.write("page/index.html", "<p>page");
    let mut command = Host::pairing(sandbox, &format!("--source demo --backend cpu {words}"));
    command.env("ONDINE_PAGE_DIR", sandbox.path("page"));
    command
}

/// How many of the process's sockets are TCP sockets.
fn tcp_sockets(host: &Host) -> usize {
    let process = format!("/proc/{}", host.process.child.id());
    let read =
        |table| std::fs::read_to_string(format!("{process}/net/{table}")).unwrap_or_default();
    let tables = read("tcp") + &read("tcp6");
    let inodes: Vec<_> = tables.lines().filter_map(|row| row.split_whitespace().nth(9)).collect();
    let files = std::fs::read_dir(format!("{process}/fd")).unwrap();
    let targets = files.filter_map(|file| file.ok()?.path().read_link().ok());
    targets.filter(|it| inodes.iter().any(|inode| *it == *format!("socket:[{inode}]"))).count()
}

#[test]
fn the_page_is_served_only_when_asked_for_and_under_a_lasting_certificate() {
    let sandbox = Sandbox::new();
    let plain = Host::start(&mut host(&sandbox, ""));
    assert_eq!(tcp_sockets(&plain), 0);
    assert!(!sandbox.path("host/web.pem").exists());

    let mut web = Host::start(&mut host(&sandbox, "--web"));
    let fingerprint = web.process.wait_for_line("fingerprint");
    let output = web.process.output();
    assert!(output.contains(&format!("https://{}/", web.address)) && output.contains("█ ▄▄▄▄▄ █"));
    assert_eq!(tcp_sockets(&web), 1);
    let (mut stream, mut response) = (TcpStream::connect(&web.address).unwrap(), String::new());
    write!(stream, "GET / HTTP/1.1\r\nHost: {}\r\n\r\n", web.address).unwrap();
    stream.read_to_string(&mut response).unwrap();
    assert!(response.contains(&format!("location: https://{}/", web.address)), "{response}");
    web.player(&sandbox, "--headless --backend cpu --size 160x90 --duration 0.01").succeeds();

    sandbox.write("host/settings.toml", "[host]\nweb = true\n");
    let mut again = Host::start(&mut host(&sandbox, ""));
    assert_eq!(again.process.wait_for_line("fingerprint"), fingerprint);
    assert_eq!(tcp_sockets(&Host::start(&mut host(&sandbox, "--no-web"))), 0);
    let mut own = Host::start(&mut host(&sandbox, "--web-certificate host/web.pem"));
    assert_eq!(own.process.wait_for_line("fingerprint"), fingerprint);
}

#[test]
fn what_keeps_the_page_from_being_served_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "no certificate");
    for (words, cause) in [
        ("--web-certificate absent.pem", "absent.pem"),
        ("--web-certificate notes.txt", "holds no readable X.509"),
        ("--web-key notes.txt", "add --web-certificate"),
    ] {
        let error = host(&sandbox, &format!("--web {words}")).fails();
        assert!(error.contains(cause), "{error}");
    }
    // Another test may have the UDP port of that number, and the cure is then the same.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let words =
        format!("host --source demo --backend cpu --web --config-dir host --listen {address}");
    let error = sandbox.ondine(&words).env("ONDINE_PAGE_DIR", sandbox.path("page")).fails();
    assert!(
        error.contains(&format!("port {} is in use", address.port())) && error.contains("--listen")
    );
}
