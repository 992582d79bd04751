//! `ondine bench stream`

use ondine_tests::{Run, Sandbox};

#[test]
fn loopback_gives_every_stage_and_a_plot() {
    let sandbox = Sandbox::new();
    let words =
        "bench stream --backend cpu --size 320x180 --bitrate 4M --duration 3 --json --plot out.svg";
    let json = sandbox.ondine(words).succeeds().json();
    let run = &json["runs"][0];
    let stages = run["stages"].as_array().unwrap();
    let names: Vec<_> = stages.iter().map(|stage| stage["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["encode", "queue", "wire", "reassembly", "decode", "present"]);
    assert!(run["latency"]["p50_us"].as_u64() > stages[0]["p50_us"].as_u64());
    assert!(run["whole"].as_f64() > Some(0.0) && run["frame_bitrate"].as_f64() > Some(0.0));
    assert!(String::from_utf8(sandbox.read("out.svg")).unwrap().contains("reassembly"));
}

#[test]
fn a_scenario_tells_how_the_stream_met_each_change() {
    let words = "bench stream --scenario outage --scale 0.1 --duration 6 --json";
    let json = Sandbox::new().ondine(words).succeeds().json();
    let responses = &json["runs"][0]["responses"];
    assert!(responses[0]["whole_frame_ms"].is_null());
    assert!((20.0..100.0).contains(&responses[1]["whole_frame_ms"].as_f64().unwrap()));
}

#[test]
fn a_screen_that_stops_is_coded_for_real_and_goes_idle_once_it_is_exact() {
    let words = "bench stream --scenario policer --motion 0.5,1.5 --size 320x180 --duration 4 --backend cpu --json";
    let run = &Sandbox::new().ondine(words).succeeds().json()["runs"][0];
    let pauses = run["exact_after_s"].as_array().unwrap();
    assert!(pauses.len() == 2 && pauses.iter().all(|time| time.as_f64().unwrap() < 1.0), "{run}");
    assert!((60..150).contains(&run["frames"].as_u64().unwrap()), "{run}");
}

#[test]
fn concealment_betters_the_frames_that_bursts_damage() {
    let sandbox = Sandbox::new();
    sandbox.ffmpeg("-f lavfi -i testsrc2=size=640x360:rate=60 -frames:v 20 in.y4m");
    let words = "bench stream --scenario bursts --scale 0.1 --duration 3 --input in.y4m --concealment --backend cpu --json";
    let measured = &sandbox.ondine(words).succeeds().json()["runs"][0]["concealment"];
    let [whole, concealed, unconcealed] =
        ["whole_db", "concealed_db", "unconcealed_db"].map(|key| measured[key].as_f64().unwrap());
    assert!(whole > concealed && concealed > unconcealed, "{measured}");
}

#[test]
fn prediction_betters_the_picture_on_a_slow_lossy_link_and_keeps_the_frame_rate() {
    let sandbox = Sandbox::new();
    sandbox.ffmpeg("-f lavfi -i mandelbrot=size=960x540 -vf trim=end_frame=1,loop=29:1,crop=640:360:5*n:3*n -pix_fmt yuv420p in.y4m");
    let [predicted, independent] = ["", "--independent"].map(|option| {
        let words = format!("bench stream --scenario internet --scale 0.25 --seed 2 --duration 5 --input in.y4m --psnr --backend cpu --json {option}");
        sandbox.ondine(&words).succeeds().json()["runs"][0].take()
    });
    assert!(predicted["shown"] == 1.0 && predicted["whole"].as_f64() >= Some(0.97), "{predicted}");
    let [ours, theirs] =
        [predicted, independent].map(|run| run["concealment"]["whole_db"].as_f64().unwrap());
    assert!(ours > theirs + 3.0, "{ours} dB against {theirs}");
}

#[test]
fn what_cannot_run_is_refused_with_its_cure() {
    let sandbox = Sandbox::new();
    for (words, cure) in [
        ("--scenario cubic --relay", "drop --relay"),
        ("--scenario clean --bitrate 100k", "at least 500k"),
        ("--scenario clean --motion 3", "two times"),
        ("--scenario clean --duration 0", "--duration"),
        ("--scenario clean --size 100000x100000", "limits"),
    ] {
        assert!(sandbox.ondine(&format!("bench stream {words}")).fails().contains(cure));
    }
}
