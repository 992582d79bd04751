//! `compare`, `bench quality`, and the quality that `encode` holds by default.

use ondine_tests::{Run, Sandbox, test_data};
use serde_json::Value;

use super::{assert_mentions, pattern, y4m};

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn compare_agrees_with_ffmpeg_and_draws_a_plot() {
    let sandbox = Sandbox::new();
    sandbox.write("in.y4m", y4m(3));
    sandbox.ondine("encode in.y4m -o <b>.mkv --frame-bytes 900").succeeds();
    sandbox.ondine("decode <b>.mkv -o back.y4m").succeeds();
    let ours = sandbox.ondine("compare in.y4m <b>.mkv --json --plot plot.svg").succeeds().json();
    let theirs = String::from_utf8(
        sandbox.ffmpeg("-i in.y4m -i back.y4m -lavfi psnr=stats_file=- -f null -"),
    )
    .unwrap();
    assert_eq!((ours["frames"].as_array().unwrap().len(), theirs.lines().count()), (3, 3));
    for (frame, line) in theirs.lines().enumerate() {
        for (our_name, their_name) in
            [("psnr_y", "psnr_y:"), ("psnr_cb", "psnr_u:"), ("psnr_cr", "psnr_v:")]
        {
            let expected: f64 = line
                .split(' ')
                .find_map(|word| word.strip_prefix(their_name))
                .unwrap()
                .parse()
                .unwrap();
            assert!((number(&ours["frames"][frame][our_name]) - expected).abs() < 0.01, "{line}");
        }
    }
    assert_mentions(
        &String::from_utf8(sandbox.read("plot.svg")).unwrap(),
        "&lt;b&gt;.mkv against in.y4m",
    );
    assert_eq!(
        sandbox.ondine("compare back.y4m <b>.mkv --json").succeeds().json()["psnr_yuv"],
        100.0
    );

    sandbox.write("short.y4m", y4m(2));
    assert_mentions(
        &sandbox.ondine("compare in.y4m short.y4m").fails(),
        "ends first, after 2 frames",
    );
    sandbox.write("small.y4m", "YUV4MPEG2 W2 H2\nFRAME\n123456");
    assert_mentions(&sandbox.ondine("compare in.y4m small.y4m").fails(), "2x2");
}

#[test]
fn compare_bridges_rgb_and_samplings() {
    let sandbox = Sandbox::new();
    sandbox.ffmpeg(&format!("{} -frames:v 1 in.png -pix_fmt yuv444p in.y4m", pattern("10", 0.1)));
    // What subsampling takes from the chroma counts, from RGB as from 4:4:4.
    for (source, options, expected) in [
        ("in.png", "--lossless", 100.0..=100.0),
        ("in.png", "--quality 90", 50.0..=60.0),
        ("in.png", "--chroma 420 --quality 90", 25.0..=30.0),
        ("in.y4m", "--chroma 420 --quality 90", 30.0..=45.0),
    ] {
        sandbox.ondine(&format!("encode {source} -o coded.mkv --force {options}")).succeeds();
        let scores =
            sandbox.ondine(&format!("compare {source} coded.mkv --json")).succeeds().json();
        assert!(
            expected.contains(&number(&scores["psnr_cb"])) && number(&scores["psnr_y"]) >= 50.0,
            "{scores}"
        );
    }
}

#[test]
fn an_exact_copy_at_another_depth_is_identical() {
    let sandbox = Sandbox::new();
    sandbox.write("in.y4m", y4m(1));
    sandbox.ffmpeg("-i in.y4m -pix_fmt yuv420p10le -strict -1 deep.y4m");
    for pair in ["in.y4m deep.y4m", "deep.y4m in.y4m"] {
        let scores = sandbox.ondine(&format!("compare {pair} --json")).succeeds().json();
        assert_eq!(scores["psnr_yuv"], 100.0, "{pair}");
    }
}

#[test]
fn bench_quality_measures_what_encode_gives() {
    let sandbox = Sandbox::new();
    sandbox.write("in.y4m", y4m(2));
    let bench = "bench quality --input in.y4m --bits-per-pixel 4,1,2";
    let report = sandbox.ondine(&format!("{bench} --json --plot plot.svg")).succeeds().json();
    let points = report["curves"][0]["points"].as_array().unwrap();
    assert_eq!(
        points.iter().map(|point| number(&point["budget_bytes"])).collect::<Vec<_>>(),
        [384.0, 768.0, 1536.0]
    );
    sandbox.ondine("encode in.y4m -o coded.mkv --frame-bytes 768").succeeds();
    let scores = sandbox.ondine("compare in.y4m coded.mkv --json").succeeds().json();
    for metric in ["psnr_yuv", "ssim_db", "psnr_hvsm"] {
        assert!(points.is_sorted_by_key(|point| number(&point[metric])), "{metric}");
        assert_eq!(points[1][metric], scores[metric], "{metric}");
    }
    assert_mentions(&String::from_utf8(sandbox.read("plot.svg")).unwrap(), "PSNR-HVS-M");
    assert_eq!(sandbox.ondine(bench).succeeds().text().lines().count(), 5);
}

#[test]
fn the_default_quality_keeps_every_plane_of_every_still_above_40_db() {
    let Some(stills) = test_data("corpus/stills") else { return };
    let sandbox = Sandbox::new();
    sandbox.ondine("encode -o coded.mkv").arg(&stills).succeeds();
    let scores = sandbox.ondine("compare --json").arg(&stills).arg("coded.mkv").succeeds().json();
    for frame in scores["frames"].as_array().unwrap() {
        assert!(
            ["psnr_y", "psnr_cb", "psnr_cr"].iter().all(|plane| number(&frame[plane]) >= 40.0),
            "{frame}"
        );
    }
}
