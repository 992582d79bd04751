//! A failure gives one message with its real cause, and the documented status.

use std::io::Write;
use std::process::Stdio;

use ondine_tests::{Run, Running, Sandbox};

use super::{assert_mentions, pattern, shell, tone, y4m};

#[test]
fn running_out_of_memory_is_an_error_like_any_other() {
    let sandbox = Sandbox::without_vulkan();
    // The samples are a hole in the file, which takes no room on the disk.
    let header = "YUV4MPEG2 W8192 H4320 F1:1 C444p16\nFRAME\n";
    sandbox.write("in.y4m", header);
    let file = std::fs::File::options().write(true).open(sandbox.path("in.y4m")).unwrap();
    file.set_len(header.len() as u64 + 8192 * 4320 * 6).unwrap();
    sandbox.write("old.mkv", "an older file");
    for command in ["compare in.y4m in.y4m --plot new.svg", "encode in.y4m -o old.mkv --force"] {
        let capped = format!("ulimit -v 600000; ondine {command} --backend cpu --threads 1");
        assert_mentions(&shell(&sandbox, &capped).fails(), "out of memory");
    }
    assert_eq!(sandbox.read("old.mkv"), b"an older file");
    assert!(!sandbox.path("new.svg").exists() && !sandbox.path("old.partial.mkv").exists());
}

/// Sends SIGTERM once the program catches it, and gives the status that it then ends with.
fn terminate(mut running: Running) -> Option<i32> {
    let status = format!("/proc/{}/status", running.child.id());
    running.wait_until(|_| {
        let status = std::fs::read_to_string(&status).ok()?;
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let caught = u64::from_str_radix(field("SigCgt:")?, 16).ok()?;
        let is_waiting = field("State:")?.starts_with('S') && field("Name:")? == "ondine";
        (caught >> 14 & 1 == 1 && is_waiting).then_some(())
    });
    running.signal("TERM");
    running.wait().status.code()
}

#[test]
fn one_signal_ends_a_job_that_waits_on_a_pipe() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(100));
    sandbox.ondine("encode in.y4m -o coded.mkv --lossless").succeeds();
    shell(&sandbox, "mkfifo unopened unread").succeeds();
    let coded = sandbox.read("coded.mkv");
    for (command, sent, status) in [
        ("decode - -o a.y4m", &coded[..0], 130),
        ("decode - -o b.y4m", &coded[..coded.len() / 2], 130),
        ("encode - -o c.mkv --size 8x8 --pixel-format gray", &coded[..100], 130),
        ("encode unopened -o d.mkv", &[], 130),
        ("decode coded.mkv -o unopened", &[], 130),
        ("decode coded.mkv -o - 1<>unread", &[], 130),
        ("encode in.y4m -o - --lossless 1<>unread", &[], 130),
        ("play - --headless", &[], 0),
    ] {
        let line = format!("exec ondine {command} --backend cpu");
        let mut running = shell(&sandbox, &line).stdin(Stdio::piped()).start();
        running.child.stdin.as_mut().unwrap().write_all(sent).unwrap();
        assert_eq!(terminate(running), Some(status), "{command}");
    }
    assert!(!sandbox.path("a.y4m").exists() && !sandbox.path("d.mkv").exists());
}

#[test]
fn what_ffmpeg_cannot_read_or_open_is_not_called_damaged() {
    let sandbox = Sandbox::without_vulkan();
    // A whole file whose picture is a grid of tiles, as a phone's are.
    let atom = |kind: &str, data: &[u8]| {
        [&(8 + data.len() as u32).to_be_bytes(), kind.as_bytes(), data].concat()
    };
    let item = atom("infe", b"\x02\0\0\0\0\x01\0\0grid\0");
    let items = atom("iinf", &[b"\0\0\0\0\0\x01", &item[..]].concat());
    let handler = atom("hdlr", &[&[0; 8][..], b"pict", &[0; 13]].concat());
    let meta = atom("meta", &[&[0; 4], &handler[..], &items].concat());
    sandbox.write(
        "still.avif",
        [atom("ftyp", b"avif\0\0\0\0avifmif1"), meta, atom("mdat", &[0; 8])].concat(),
    );
    sandbox.ffmpeg(&format!("{} one.mkv", pattern("10", 0.2)));
    sandbox.write("first.txt", "ffconcat version 1.0\nfile gone.mkv\n");
    sandbox.write("second.txt", "ffconcat version 1.0\nfile one.mkv\nfile gone.mkv\n");
    for (input, cause) in [
        ("still.avif", "this FFmpeg cannot read"),
        ("first.txt", "gone.mkv: No such file"),
        ("second.txt", "gone.mkv: No such file"),
    ] {
        let message = sandbox.ondine(&format!("encode {input} -o -")).fails();
        assert!(message.contains(cause) && !message.contains("damaged"), "{message}");
    }
}

#[test]
fn aac_from_a_transport_stream_goes_to_a_pipe() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!("{} {} -c:a aac in.ts", pattern("10", 0.5), tone(440, 0.5)));
    sandbox.write("piped.mkv", sandbox.ondine("encode in.ts -o -").succeeds().stdout);
    let sound = |file: &str| sandbox.ffmpeg(&format!("-i {file} -vn -f s16le -"));
    assert!(sound("in.ts") == sound("piped.mkv"));
}
