//! Nothing is lost to Ctrl-C, a kill, a full disk or a slip of the hand.

use std::io::Write;
use std::process::Stdio;

use ondine_tests::{Run, Running, Sandbox};

use super::{assert_mentions, y4m};

const OLD: &[u8] = b"an older file";

/// Starts a lossless encode from a pipe that stalls after five frames, and waits for them in `file`.
fn stalled_encode(sandbox: &Sandbox, file: &str) -> Running {
    let mut encode =
        sandbox.ondine("encode - -o out.mkv --lossless --force").stdin(Stdio::piped()).start();
    encode.child.stdin.as_mut().unwrap().write_all(&y4m(5)).unwrap();
    encode.wait_until(|_| {
        let written = std::fs::read(sandbox.path(file)).ok()?;
        // The signature is in the track's header twice, and then in each frame.
        (written.windows(4).filter(|word| word == b"ONDN").count() == 7).then_some(())
    });
    encode
}

#[test]
fn ctrl_c_leaves_a_valid_shorter_file_and_says_so() {
    let sandbox = Sandbox::without_vulkan();
    let encode = stalled_encode(&sandbox, "out.mkv");
    encode.signal("INT");
    let finished = encode.wait();
    assert_eq!(finished.status.code(), Some(130));
    assert_mentions(&finished.stderr, "out.mkv is valid, and holds the first 5 frames");
    assert_eq!(sandbox.ffprobe("-show_format out.mkv")["format"]["duration"], "0.084000");
    assert!(sandbox.ondine("decode out.mkv -o -").succeeds().stdout == y4m(5));
}

#[test]
fn after_a_kill_the_frames_are_readable_and_the_old_file_is_unharmed() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("out.mkv", OLD);
    let encode = stalled_encode(&sandbox, "out.partial.mkv");
    encode.signal("KILL");
    encode.wait();
    assert_eq!(sandbox.read("out.mkv"), OLD);
    assert_mentions(
        &sandbox.ondine("decode out.partial.mkv -o saved.y4m").fails(),
        "never finished",
    );
    assert!(sandbox.read("saved.y4m") == y4m(5));
    assert_mentions(&sandbox.ondine("info out.partial.mkv").fails(), "never finished");
    sandbox.ondine("encode out.partial.mkv -o mended.mkv --lossless").fails();
    assert!(sandbox.ondine("decode mended.mkv -o -").succeeds().stdout == y4m(5));
    assert_mentions(
        &sandbox.ondine("join out.partial.mkv -o joined.mkv").fails(),
        "never finished",
    );
}

#[test]
fn after_a_full_disk_the_frames_are_readable_and_the_old_file_is_unharmed() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(20));
    sandbox.write("out.mkv", OLD);
    let limited = r#"ulimit -f 40; exec "$0" encode in.y4m -o out.mkv --lossless --force"#;
    let message = sandbox.command("sh", "-c").arg(limited).arg(Sandbox::binary()).fails();
    assert_eq!(sandbox.read("out.mkv"), OLD);
    let saved = sandbox.ondine("decode out.partial.mkv -o -").start().wait().stdout;
    let frames = (1..20).find(|&frames| saved == y4m(frames)).unwrap();
    assert_mentions(
        &message,
        &format!("the first {frames} frames can be read from out.partial.mkv"),
    );
    assert_mentions(&sandbox.ondine("encode in.y4m -o /dev/full").fails(), "No space left");
}

#[test]
fn a_file_is_replaced_only_with_force_and_never_when_it_is_the_input() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(2));
    sandbox.write("out.mkv", OLD);
    assert_mentions(&sandbox.ondine("encode in.y4m -o out.mkv").fails(), "--force");
    sandbox.ondine("encode in.y4m -o out.mkv --force --frame-bytes 9").fails();
    assert_eq!(sandbox.read("out.mkv"), OLD);
    sandbox.ondine("encode in.y4m -o out.mkv --force").succeeds();
    assert!(!sandbox.path("out.partial.mkv").exists());

    let coded = sandbox.read("out.mkv");
    std::fs::hard_link(sandbox.path("out.mkv"), sandbox.path("hard.mkv")).unwrap();
    std::os::unix::fs::symlink("out.mkv", sandbox.path("soft.mkv")).unwrap();
    for command in
        ["encode out.mkv -o ./out.mkv", "decode out.mkv -o hard.mkv", "join out.mkv -o soft.mkv"]
    {
        assert_mentions(&sandbox.ondine(&format!("{command} --force")).fails(), "also the input");
    }
    assert_eq!(sandbox.read("out.mkv"), coded);
}

#[test]
fn a_killed_job_does_not_take_its_length_from_the_source() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(20));
    sandbox.ffmpeg("-i in.y4m -c:v ffv1 in.mkv");
    let limited = r#"ulimit -f 40; exec "$0" encode in.mkv -o out.mkv --lossless"#;
    sandbox.command("sh", "-c").arg(limited).arg(Sandbox::binary()).fails();
    assert_mentions(&sandbox.ondine("join out.mkv -o joined.mkv").fails(), "never finished");
}

#[test]
fn damage_that_hides_the_rest_of_the_input_leaves_the_old_file() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(5));
    sandbox.ffmpeg("-i in.y4m %d.png");
    sandbox.ondine("encode in.y4m -o in.pwv").succeeds();
    sandbox.ondine("encode in.y4m -o two.pwv --duration 30ms").succeeds();
    for (file, third_frame) in [("in.y4m", y4m(2).len()), ("in.pwv", sandbox.read("two.pwv").len())]
    {
        let mut bytes = sandbox.read(file);
        bytes[third_frame..][..4].fill(0xff);
        sandbox.write(file, bytes);
    }
    sandbox.write("3.png", &sandbox.read("3.png")[..300]);
    for input in ["in.y4m", "in.pwv", "%d.png"] {
        sandbox.write("out.mkv", OLD);
        let message = sandbox.ondine(&format!("encode {input} -o out.mkv --force")).fails();
        assert_mentions(&message, "the first 2 frames can be read from out.partial");
        assert_eq!(sandbox.read("out.mkv"), OLD, "{input}");
    }
}

#[test]
fn a_failed_job_leaves_a_link_and_a_plot_replaces_no_image() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(1));
    std::os::unix::fs::symlink("later.mkv", sandbox.path("link.mkv")).unwrap();
    sandbox.ondine("encode in.y4m -o link.mkv --frame-bytes 9").fails();
    assert!(sandbox.path("link.mkv").is_symlink() && !sandbox.path("later.mkv").exists());
    sandbox.ffmpeg("-i in.y4m %d.png");
    assert_mentions(&sandbox.ondine("compare %d.png in.y4m --plot 1.png --force").fails(), ".svg");
}

#[test]
fn decoding_into_a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(100));
    sandbox.ondine("encode in.y4m -o coded.mkv --frame-bytes 200").succeeds();
    let pipeline = r#"("$0" decode coded.mkv -o -; echo $? >&2) | head -c 20000"#;
    assert_eq!(
        sandbox.command("sh", "-c").arg(pipeline).arg(Sandbox::binary()).succeeds().stderr,
        "141\n"
    );
}

#[test]
fn progress_shows_on_a_terminal_and_nowhere_else() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(4));
    // As on a server, where Mesa would complain that there is no desktop session.
    let piped =
        sandbox.ondine("encode in.y4m -o out.mkv").env_remove("XDG_RUNTIME_DIR").succeeds().stderr;
    assert!(
        piped.starts_with("encoded 4 frames")
            && piped.lines().count() == 1
            && !piped.contains('\r'),
        "{piped:?}"
    );
    assert_eq!(sandbox.ondine("encode in.y4m -o out.mkv --force --quiet").succeeds().stderr, "");
    let mut terminal = sandbox.command("script", "-qe /dev/null -c");
    terminal.arg(r#""$ONDINE" encode in.y4m -o out.mkv --force"#).env("ONDINE", Sandbox::binary());
    let shown = terminal.env("TERM", "xterm").succeeds().text();
    assert!(
        shown.contains(" fps, ") && shown.contains(" left") && shown.contains("encoded 4 frames"),
        "{shown:?}"
    );
}
