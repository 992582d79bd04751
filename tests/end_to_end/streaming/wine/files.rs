//! The file commands, with the Linux build as the judge.

use std::io::Write;
use std::process::Stdio;

use ondine_tests::{Run, Sandbox, eventually};

use super::Wine;
use crate::streaming::make_clip;

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn captures_with_names_in_any_script_give_the_same_pictures_as_on_linux() {
    let sandbox = Sandbox::new();
    let wine = Wine::new(&sandbox);
    // The whole path is longer than the 260 characters of Windows' older calls.
    let folder = format!("Видео/{0}/{0}/映像🎮", "long".repeat(35));
    std::fs::create_dir_all(sandbox.path(&folder)).unwrap();
    let sources = [
        ("mp4", "-c:v libx264 -c:a aac"),
        ("ts", "-c:v libx265 -x265-params log-level=error -c:a ac3"),
        ("webm", "-c:v libaom-av1 -cpu-used 8 -c:a libopus"),
        ("avi", "-c:v utvideo -c:a pcm_s16le"),
        ("bmp", "-frames 1"),
    ];
    for (extension, codecs) in sources {
        let (source, coded) = (format!("{folder}/é.{extension}"), format!("{folder}/λ.mkv"));
        sandbox.ffmpeg(&format!(
            "-f lavfi -i testsrc2=s=96x64 -f lavfi -i sine -t 0.2 {codecs} {source}"
        ));
        let on_windows = |words: String| wine.ondine(&words.replace('/', "\\")).succeeds();
        on_windows(format!("encode {source} -o {coded} --keyframes 3 --force"));
        sandbox.ondine(&format!("encode {source} -o linux.mkv --keyframes 3 --force")).succeeds();
        let expected = sandbox.ondine("decode linux.mkv -o -").succeeds().stdout;
        assert!(on_windows(format!("decode {coded} -o -")).stdout == expected, "{extension}");
        let tracks =
            |name: &str| sandbox.ffprobe(&format!("-show_entries stream=codec_name {name}"));
        assert_eq!(tracks(&coded), tracks("linux.mkv"), "{extension}");
    }
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn a_file_is_replaced_only_with_force_and_never_if_it_is_the_input() {
    let sandbox = Sandbox::new();
    let wine = Wine::new(&sandbox);
    make_clip(&sandbox);
    sandbox.write("clip.mkv", "old");
    assert!(wine.ondine("encode clip.y4m -o CLIP.mkv").fails().contains("--force"));
    assert_eq!(sandbox.read("clip.mkv"), b"old");
    wine.ondine("encode clip.y4m -o clip.mkv --force").succeeds();
    assert!(!sandbox.path("clip.partial.mkv").exists());

    let coded = sandbox.read("clip.mkv");
    std::fs::hard_link(sandbox.path("clip.mkv"), sandbox.path("link.mkv")).unwrap();
    for name in ["CLIP.MKV", ".\\clip.mkv", "link.mkv"] {
        let message = wine.ondine(&format!("decode clip.mkv -o {name} --force")).fails();
        assert!(message.contains("input"), "{message}");
    }
    let redirected =
        wine.command("cmd", "/c ondine decode - -o clip.mkv --force < clip.mkv").fails();
    assert!(redirected.contains("input"), "{redirected}");
    assert!(sandbox.read("clip.mkv") == coded);
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn windows_own_pipes_carry_every_byte() {
    let sandbox = Sandbox::new();
    let wine = Wine::new(&sandbox);
    make_clip(&sandbox);
    sandbox.ondine("encode clip.y4m -o clip.mkv --lossless").succeeds();
    let expected = sandbox.ondine("decode clip.mkv -o -").succeeds().stdout;
    let pipe = wine.compile("tests/wine/pipe.c", "");
    let piped = |writer, reader| wine.command(&pipe, "").args([writer, reader]).succeeds();
    piped("ondine decode clip.mkv -o -", "ondine encode - -o piped.mkv --lossless");
    assert!(sandbox.ondine("decode piped.mkv -o -").succeeds().stdout == expected);
    assert!(
        piped("ondine encode clip.y4m -o - --lossless", "ondine decode - -o -").stdout == expected
    );

    // A reader that has had enough ends the writer quietly, as a shell's SIGPIPE would.
    for writer in ["ondine decode clip.mkv -o -", "ondine encode clip.y4m -o - --lossless"] {
        let finished = wine.command(&pipe, "").args([writer, "ondine --version"]).start().wait();
        assert!(
            finished.status.code() == Some(141) && !finished.stderr.contains("error"),
            "{finished:?}"
        );
    }
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn ctrl_c_at_a_stalled_pipe_leaves_a_valid_file() {
    let sandbox = Sandbox::new();
    let wine = Wine::new(&sandbox);
    make_clip(&sandbox);
    let mut encoding = wine.ondine("encode - -o short.mkv").stdin(Stdio::piped()).start();
    let mut pipe = encoding.child.stdin.take().unwrap();
    pipe.write_all(&sandbox.read("clip.y4m")).unwrap();
    eventually(|| sandbox.path("short.mkv").metadata().ok().filter(|file| file.len() > 0));
    encoding.signal("INT");
    let finished = encoding.wait();
    assert_eq!(finished.status.code(), Some(130), "{finished:?}");
    wine.ondine("info short.mkv").succeeds();
}
