//! Files that are empty, cut, damaged, absurd or not video.

use std::process::Command;

use ondine_tests::{Run, Sandbox};

use super::{Y4M_HEADER, Y4M_SAMPLES, assert_mentions, packets, pattern, tone, y4m};

/// `ondine` with at most 2 GB of memory.
fn capped(sandbox: &Sandbox, words: &str) -> Command {
    let mut command = sandbox.command("sh", "-c");
    command
        .arg(format!(r#"ulimit -v 2000000; exec "$0" {words} --threads 2"#))
        .arg(Sandbox::binary());
    command
}

#[test]
fn each_kind_of_bad_file_gets_a_message_with_its_cause() {
    let sandbox = Sandbox::without_vulkan();
    let outputs = "-map 0 whole.mp4 -map 0 -c:v ffv1 whole.avi -map 0 -frames:v 1 whole.png -map 1 sound.flac";
    sandbox.ffmpeg(&format!("{} {} {outputs}", pattern("10", 0.3), tone(440, 0.1)));
    sandbox.write("empty.mp4", "");
    sandbox.write("notes.txt", "Remember to record the race.\n".repeat(200));
    sandbox.write("notes.mkv", "Remember to record the race.\n");
    sandbox.write("cut.mp4", &sandbox.read("whole.mp4")[..1000]);
    sandbox.write("cut.png", &sandbox.read("whole.png")[..300]);
    sandbox.write("header.y4m", Y4M_HEADER);
    sandbox.write("huge.y4m", "YUV4MPEG2 W2000000000 H2000000000 C444p16\nFRAME\n");
    sandbox.write("huge.pgm", "P5 16000 16000 65535\nabc");
    let mut avi = sandbox.read("whole.avi");
    let size = avi.windows(4).position(|name| name == b"strf").unwrap() + 12;
    avi[size..][..8].copy_from_slice(&[60_000u32; 2].map(u32::to_le_bytes).concat());
    sandbox.write("huge.avi", avi);
    for (file, cause) in [
        ("missing.mp4", "No such file"),
        ("empty.mp4", "is empty"),
        ("notes.txt", "not a video"),
        ("notes.mkv", "not a video"),
        ("sound.flac", "only audio"),
        ("cut.mp4", "cut short"),
        ("cut.png", "cut short"),
        ("header.y4m", "no frames"),
        ("huge.y4m", "outside the limits"),
        ("huge.pgm", "16000x16000"),
        ("huge.avi", "outside the limits"),
        ("- </dev/null", "standard input is empty"),
        ("- <whole.mp4", "must carry Y4M"),
    ] {
        assert_mentions(&capped(&sandbox, &format!("encode {file} -o out.mkv")).fails(), cause);
        assert!(!sandbox.path("out.mkv").exists(), "{file}");
    }
    assert_mentions(
        &sandbox.ondine("decode whole.mp4 -o out.y4m").fails(),
        "h264 video, not Ondine",
    );
    assert_mentions(&sandbox.ondine("decode empty.mp4 -o out.y4m").fails(), "is empty");
    assert_mentions(&sandbox.ondine("info notes.mkv").fails(), "not a video");
    assert_mentions(&sandbox.ondine("encode whole.mp4 -o out.mp4").fails(), ".mkv");
    assert_mentions(&sandbox.ondine("decode whole.mp4 -o out.gif").fails(), ".y4m");
}

#[test]
fn a_cut_file_gives_its_whole_frames_and_a_message() {
    let sandbox = Sandbox::without_vulkan();
    let source = y4m(10);
    sandbox.write("in.y4m", &source);
    sandbox.ffmpeg("-i in.y4m -c:v ffv1 in.mkv -c:v utvideo in.avi -c:v libx264 -qp 0 -g 1 -movflags faststart in.mp4");
    sandbox.ondine("encode in.y4m -o in.ondine.mkv --lossless").succeeds();
    let samples = |y4m: &[u8]| y4m.splitn(2, |&byte| byte == b'\n').nth(1).unwrap().to_vec();
    let six_frames = samples(&y4m(6));
    for file in ["in.y4m", "in.mkv", "in.avi", "in.mp4", "in.ondine.mkv"] {
        let seventh =
            &sandbox.ffprobe(&format!("-show_entries packet=pos {file}"))["packets"][6]["pos"];
        let end = seventh.as_str().unwrap().parse::<usize>().unwrap() + 500;
        sandbox.write(file, &sandbox.read(file)[..end]);
        let message = sandbox.ondine(&format!("encode {file} -o {file}.mkv --lossless")).fails();
        assert!(message.contains("cut short") && message.contains("6 frames"), "{message}");
        assert!(
            samples(&sandbox.ondine(&format!("decode {file}.mkv -o -")).succeeds().stdout)
                == six_frames,
            "{file}"
        );
    }
    assert_mentions(&sandbox.ondine("info in.ondine.mkv").fails(), "cut short");
    assert_mentions(&sandbox.ondine("decode in.ondine.mkv -o back.y4m").fails(), "cut short");
    assert!(samples(&sandbox.read("back.y4m")) == six_frames);
}

#[test]
fn damaged_frames_are_reported_by_number_and_the_rest_are_decoded() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(8));
    sandbox.ondine("encode in.y4m -o coded.mkv").succeeds();
    let clean = sandbox.ondine("decode coded.mkv -o -").succeeds().stdout;
    let listing = sandbox.ffprobe("-show_entries packet=pos coded.mkv");
    let mut file = sandbox.read("coded.mkv");
    // After a block's four bytes: the signature of one frame, the width of another, a tile of a third.
    for (frame, offset) in [(0, 4), (3, 11), (5, 400)] {
        file[listing["packets"][frame]["pos"].as_str().unwrap().parse::<usize>().unwrap()
            + offset] ^= 0x15;
    }
    sandbox.write("coded.mkv", file);

    let info = sandbox.ondine("info coded.mkv --json").start().wait();
    assert_mentions(&info.error(), "0, 3, 5");
    assert_eq!(info.json()["damaged_frames"].to_string(), "[0,3,5]");
    sandbox.ondine("info coded.mkv --quick").succeeds();
    let [alone, shared] = [1, 3].map(|threads| {
        sandbox.ondine(&format!("decode coded.mkv -o - --threads {threads}")).start().wait()
    });
    assert_mentions(&alone.error(), "0, 3, 5");
    assert!(alone.stdout == shared.stdout && alone.stdout.len() == clean.len());
    let frames = |y4m: &'_ [u8]| {
        y4m[Y4M_HEADER.len()..].chunks(Y4M_SAMPLES + 6).map(Vec::from).collect::<Vec<_>>()
    };
    for (number, (saved, clean)) in
        frames(&alone.stdout).into_iter().zip(frames(&clean)).enumerate()
    {
        // A header is mended from its neighbours'.
        assert_eq!(saved == clean, number != 5, "frame {number}");
    }
    assert_mentions(&sandbox.ondine("encode coded.mkv -o again.mkv").fails(), "0, 3, 5");
    assert_eq!(packets(&sandbox, "again.mkv", "v").len(), 8);
}

#[test]
fn damage_to_the_container_is_reported() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(8));
    sandbox.ondine("encode in.y4m -o coded.mkv").succeeds();
    let mut file = sandbox.read("coded.mkv");
    let clusters = file.windows(4).enumerate().filter(|(_, id)| *id == [0x1f, 0x43, 0xb6, 0x75]);
    let fourth = clusters.map(|(at, _)| at).nth(3).unwrap();
    file[fourth..][..32].fill(0);
    sandbox.write("coded.mkv", file);
    let message = sandbox.ondine("decode coded.mkv -o back.y4m").fails();
    assert!(message.contains("damaged") && message.contains("7 frames"), "{message}");
}

#[test]
fn a_cut_photograph_is_reported() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!("{} whole.jpg", pattern("10", 0.1)));
    let whole = sandbox.read("whole.jpg");
    sandbox.write("cut.jpg", &whole[..whole.len() / 2]);
    assert_mentions(&sandbox.ondine("encode cut.jpg -o out.mkv").fails(), "frame 0 is damaged");
    // FFmpeg calls a segment this short an error, but the samples are sound.
    sandbox.write("odd.jpg", [&whole[..2], b"\xff\xec\0\x04ab", &whole[2..]].concat());
    sandbox.ondine("encode odd.jpg -o odd.mkv").succeeds();
}

#[test]
fn a_damaged_timestamp_is_reported() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(8));
    sandbox.ondine("encode in.y4m -o coded.mkv").succeeds();
    let mut file = sandbox.read("coded.mkv");
    // The element that says that a cluster starts at 50 ms.
    let time = file.windows(3).position(|element| element == [0xe7, 0x81, 50]).unwrap();
    file[time + 2] |= 0x80;
    sandbox.write("coded.mkv", file);
    assert_mentions(&sandbox.ondine("info coded.mkv").fails(), "timestamps go back");
}

#[test]
fn a_frame_of_a_newer_version_is_refused_wherever_it_lies() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(4));
    sandbox.ondine("encode in.y4m -o coded.mkv").succeeds();
    let third = &sandbox.ffprobe("-show_entries packet=pos,size coded.mkv")["packets"][2];
    let [at, size] = ["pos", "size"].map(|key| third[key].as_str().unwrap().parse().unwrap());
    let mut file = sandbox.read("coded.mkv");
    let (covered, checksum) = file[at + 4usize..][..size].split_last_chunk_mut().unwrap();
    covered[4] = 3;
    *checksum = crc32fast::hash(covered).to_le_bytes();
    sandbox.write("coded.mkv", file);
    assert_mentions(&sandbox.ondine("decode coded.mkv -o back.y4m").fails(), "a newer Ondine");
}
