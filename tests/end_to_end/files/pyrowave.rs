//! `.pwv` and `.wave` files.

use ondine_tests::{Run, Sandbox, test_data};

use super::{assert_mentions, pattern, psnr, tone, y4m};

const HEADER_BYTES: usize = 24;

fn frames(file: &[u8]) -> Vec<&[u8]> {
    let mut rest = &file[HEADER_BYTES..];
    let next = || {
        let size = u32::from_le_bytes(rest.split_off(..4)?.try_into().unwrap());
        rest.split_off(..size as usize)
    };
    std::iter::from_fn(next).collect()
}

fn with_frames(file: &[u8], frames: &[&[u8]]) -> Vec<u8> {
    let sized =
        frames.iter().flat_map(|frame| [&(frame.len() as u32).to_le_bytes(), *frame].concat());
    file[..HEADER_BYTES].iter().copied().chain(sized).collect()
}

fn samples(sandbox: &Sandbox, file: &str) -> Vec<u8> {
    sandbox.ffmpeg(&format!("-i {file} -f rawvideo -"))
}

#[test]
fn a_pwv_file_keeps_its_budget_and_counts_its_frames_on_any_number_of_threads() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(10));
    sandbox.ondine("encode in.y4m -o one.pwv --frame-bytes 4000 --threads 1").succeeds();
    sandbox.ondine("encode in.y4m -o three.PWV --frame-bytes 4000 --threads 3").succeeds();
    let file = sandbox.read("one.pwv");
    assert_eq!(file, sandbox.read("three.PWV"));
    assert_eq!(
        file[..HEADER_BYTES],
        *b"PWV1\x3f\xc0\x0b\0\0\0\0\xc0\x3c\0\0\0\x01\0\0\0\x08\x01\0\0"
    );
    for (number, frame) in (0..).zip(frames(&file)) {
        assert!((3800..=4000).contains(&frame.len()), "{} bytes", frame.len());
        assert_eq!(frame[3] >> 4, 8 + number % 8);
    }

    let info = sandbox.ondine("info one.pwv --json").succeeds().json();
    assert_eq!((&info["codec"], &info["frames"]), (&"pyrowave".into(), &10.into()));
    sandbox.ondine("decode one.pwv -o out.y4m").succeeds();
    assert!(psnr(&samples(&sandbox, "in.y4m"), &samples(&sandbox, "out.y4m")) > 20.0);
    sandbox.ondine("encode one.pwv -o copy.mkv --lossless").succeeds();
    let comparison = sandbox.ondine("compare out.y4m copy.mkv --json").succeeds().json();
    assert_eq!(comparison["psnr_yuv"], 100.0);
}

#[test]
fn the_vectors_match_pyrowaves_decoder_though_their_colour_bits_are_zero() {
    let Some(vectors) = test_data("peers/vectors") else { return };
    let sandbox = Sandbox::without_vulkan();
    for name in ["village-354x202-420-old.wave", "forest-320x180-420-16bit.pwv"] {
        let path = vectors.join(name);
        sandbox.write("coded", std::fs::read(&path).unwrap());
        sandbox.write("theirs.y4m", std::fs::read(path.with_extension("y4m")).unwrap());
        let comparison = sandbox.ondine("compare theirs.y4m coded --json").succeeds().json();
        assert!(comparison["psnr_yuv"].as_f64().unwrap() > 55.0, "{name}: {comparison}");
    }
}

#[test]
fn colours_survive_from_rgb_from_another_matrix_and_at_twelve_bits() {
    let sandbox = Sandbox::without_vulkan();
    let bars = "-f lavfi -i color=0x20c040:size=64x48:duration=0.04,format=rgb24";
    let tagged = |matrix, format| {
        format!(
            "-vf scale=out_color_matrix={matrix},format={format} -colorspace {matrix} -c:v ffv1"
        )
    };
    let (old, deep) = (tagged("smpte170m", "yuv420p"), tagged("bt709", "yuv444p12"));
    sandbox.ffmpeg(&format!("{bars} rgb.png {old} old.mkv {deep} deep.mkv"));
    for source in ["rgb.png", "old.mkv", "deep.mkv"] {
        sandbox.ondine(&format!("encode {source} -o out.pwv --quality 90 --force")).succeeds();
        sandbox.ondine("decode out.pwv -o out.png --force").succeeds();
        let pixels = sandbox.ffmpeg("-i out.png -pix_fmt rgb24 -f rawvideo -");
        let near = |(&a, b): (&u8, &u8)| a.abs_diff(*b) <= 3;
        assert!(
            pixels.iter().zip([0x20, 0xc0, 0x40].iter().cycle()).all(near),
            "{source}: {:?}",
            &pixels[..3]
        );
    }
}

#[test]
fn what_a_pwv_file_cannot_hold_is_refused_or_named() {
    let sandbox = Sandbox::without_vulkan();
    let formats = "-pix_fmt yuv422p 422.y4m -pix_fmt gray grey.y4m -s 95x63 odd.y4m";
    sandbox.ffmpeg(&format!("{} {formats}", pattern("25", 0.1)));
    for (source, reason) in [("422", "4:2:2"), ("grey", "grey"), ("odd", "even sides")] {
        let message = sandbox.ondine(&format!("encode {source}.y4m -o {source}.pwv")).fails();
        assert_mentions(&message, reason);
        assert_mentions(&message, "code the picture as");
        assert_mentions(&message, "a .mkv file can hold it");
        assert!(!sandbox.path(format!("{source}.pwv")).exists());
        sandbox.ondine(&format!("encode {source}.y4m -o {source}.pwv --chroma 444")).succeeds();
    }
    sandbox.ffmpeg(&format!(
        "{} {} -c:v ffv1 -c:a flac in.mkv",
        pattern("25", 0.1),
        tone(440, 0.1)
    ));
    assert_mentions(&sandbox.ondine("encode in.mkv -o out.pwv --lossless").fails(), "no lossless");
    assert_mentions(
        &sandbox.ondine("encode in.mkv -o out.pwv --frame-bytes 7").fails(),
        "at least 8",
    );
    assert!(!sandbox.path("out.pwv").exists());
    assert_mentions(&sandbox.ondine("encode in.mkv -o out.pwv").succeeds().stderr, "the audio");
}

#[test]
fn lost_packets_are_ordinary_but_damage_and_cuts_are_reported() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(3));
    sandbox.ondine("encode in.y4m -o whole.pwv --frame-bytes 2000").succeeds();
    let file = sandbox.read("whole.pwv");
    let [first, second, third] = frames(&file)[..] else { panic!("three frames") };
    let frame_count = |name: &str| samples(&sandbox, name).len() / super::Y4M_SAMPLES;

    sandbox.write("lossy.pwv", with_frames(&file, &[first, &second[8..], &[], third]));
    let said = sandbox.ondine("decode lossy.pwv -o lossy.y4m").succeeds().stderr;
    assert_mentions(&said, "frame 1 lacks some packets");
    assert_eq!(frame_count("lossy.y4m"), 4);

    sandbox.write("damaged.pwv", with_frames(&file, &[first, &[0; 64], third]));
    assert_mentions(&sandbox.ondine("info damaged.pwv").fails(), "frame 1 is damaged");
    assert_mentions(
        &sandbox.ondine("decode damaged.pwv -o damaged.y4m").fails(),
        "frame 1 is damaged",
    );
    assert_eq!(frame_count("damaged.y4m"), 3);

    let huge = [with_frames(&file, &[first, second]), vec![255; 40]].concat();
    for (broken, cause) in [(&file[..file.len() - 1], "cut short"), (&huge, "cannot be reached")] {
        sandbox.write("cut.pwv", broken);
        assert_mentions(&sandbox.ondine("decode cut.pwv -o cut.y4m").fails(), cause);
        assert_eq!(frame_count("cut.y4m"), 2);
        std::fs::remove_file(sandbox.path("cut.y4m")).unwrap();
    }
    for (length, cause) in [(10, "PyroWave header"), (HEADER_BYTES, "no frames")] {
        sandbox.write("cut.pwv", &file[..length]);
        assert_mentions(&sandbox.ondine("info cut.pwv").fails(), cause);
    }
}
