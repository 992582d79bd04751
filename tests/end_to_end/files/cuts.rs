//! `cut`, which copies a span from the key frame that it needs.

use std::sync::LazyLock;

use ondine_tests::{Run, Sandbox};

use super::{all_packets, assert_mentions, packets, pattern, shell, tone};

/// Makes `in.mkv` of `source.mkv`: six seconds at ten frames a second, with a key frame each two.
fn predicted() -> Sandbox {
    const NAMES: [&str; 2] = ["source.mkv", "in.mkv"];
    static FILES: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
        let sandbox = Sandbox::without_vulkan();
        sandbox.write("words.srt", "1\n00:00:02,200 --> 00:00:02,400\nGo\n\n");
        let inputs = format!("{} {} -i words.srt", pattern("10", 6.0), tone(440, 6.0));
        sandbox.ffmpeg(&format!("{inputs} -s 32x32 -c:v ffv1 -c:a aac -aac_coder fast source.mkv"));
        sandbox.ondine("encode source.mkv -o in.mkv --keyframes 20").succeeds();
        NAMES.map(|name| sandbox.read(name))
    });
    let sandbox = Sandbox::without_vulkan();
    NAMES.iter().zip(&*FILES).for_each(|(name, bytes)| sandbox.write(name, bytes));
    sandbox
}

fn hashes(sandbox: &Sandbox, file: &str, streams: &str) -> Vec<String> {
    packets(sandbox, file, streams).into_iter().map(|packet| packet.hash).collect()
}

#[test]
fn a_cut_has_the_very_packets_from_the_key_frame_before() {
    let sandbox = predicted();
    let whole = hashes(&sandbox, "in.mkv", "v");
    for (span, frames, place) in [
        ("--start 3.25 --duration 1", 20..43, "2.000 s to 4.300 s; it starts 1.250 s early"),
        ("--start 3.95", 40..60, "4.000 s to 6.000 s\n"),
        ("--duration 0.3", 0..3, "0.000 s to 0.300 s\n"),
    ] {
        let log =
            sandbox.ondine(&format!("cut in.mkv -o out.mkv --force {span}")).succeeds().stderr;
        assert_mentions(&log, place);
        assert_eq!(hashes(&sandbox, "out.mkv", "v"), whole[frames]);
        sandbox.ondine("info out.mkv").succeeds();
    }
    assert_mentions(&sandbox.ondine("cut in.mkv -o late.mkv --start 7").fails(), "earlier --start");
    assert_mentions(&sandbox.ondine("cut source.mkv -o other.mkv").fails(), "not Ondine");
    let piped = "cat in.mkv | ondine cut - -o - --start";
    assert_mentions(&shell(&sandbox, &format!("{piped} 3")).fails(), "name a file");
    shell(&sandbox, &format!("{piped} 4")).succeeds();
}

#[test]
fn cuts_join_to_the_file_that_they_came_from() {
    let sandbox = predicted();
    // The second and third start at the first's key frame, the fourth is empty, and the fifth starts
    // within the third.
    let starts = [0.0, 0.5, 1.5, 2.52, 2.56, 4.0, 9.0];
    for (index, [start, end]) in starts.array_windows().enumerate() {
        let span = format!("--start {start} --duration {:.2}", end - start);
        sandbox.ondine(&format!("cut in.mkv -o {index}.mkv {span}")).succeeds();
    }
    let log =
        sandbox.ondine("join 5.mkv 0.mkv 3.mkv 1.mkv 4.mkv 2.mkv -o joined.mkv").succeeds().stderr;
    assert!(!log.contains("warning"), "{log}");
    let whole = all_packets(&sandbox, "in.mkv");
    assert_eq!(all_packets(&sandbox, "joined.mkv"), whole);
    // This cut holds the whole file, and is a piece all the same.
    sandbox.ondine("cut in.mkv -o rest.mkv --start 0.5").succeeds();
    sandbox.ondine("join 0.mkv rest.mkv -o both.mkv").succeeds();
    assert_eq!(all_packets(&sandbox, "both.mkv"), whole);
    let log = sandbox.ondine("join 0.mkv 4.mkv -o gap.mkv").succeeds().stderr;
    assert_mentions(&log, "no piece covers 0.500 s to 2.000 s");
    sandbox.ondine("info gap.mkv").succeeds();
}

#[test]
fn a_cut_does_not_read_what_lies_well_before_it() {
    let sandbox = predicted();
    let mut file = sandbox.read("in.mkv");
    let early = file.len() / 6;
    file[early] ^= 1;
    sandbox.write("damaged.mkv", file);
    sandbox.ondine("cut damaged.mkv -o late.mkv --start 5").succeeds();
    assert_mentions(&sandbox.ondine("cut damaged.mkv -o early.mkv --start 1.9").fails(), "damaged");
}
