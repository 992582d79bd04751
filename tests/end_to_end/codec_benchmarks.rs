//! What `bench codec` and its kin report, and the limits on the shaders and on the bytes.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use ondine_tests::{Run, Sandbox, skip, test_data};

use crate::faulty_driver::FaultyDriver;

#[test]
fn bench_codec_reports_times_within_the_limit_on_dispatches() {
    let sandbox = Sandbox::new();
    let words = "bench codec --backend gpu --size 256x144 --duration 0.01 --json";
    let report = sandbox.ondine(&format!("{words} --plot codec.svg")).succeeds().json();
    let number = |value: &serde_json::Value| value.as_f64().unwrap();
    assert!(report["device"].as_str().unwrap().starts_with("gpu ("));
    assert!(
        number(&report["frame_bytes"]) <= number(&report["budget"])
            && number(&report["psnr_y"]) > 25.0
    );
    let stream = sandbox.ondine(&format!("{words} --stream")).succeeds().json();
    // A stream also searches, compensates and rebuilds.
    for (direction, most, most_in_stream) in [("encode", 9.0, 32.0), ("decode", 5.0, 8.0)] {
        let dispatches = format!("{direction}_dispatches");
        assert!((1.0..=most).contains(&number(&report[&dispatches])));
        assert!(number(&stream[&dispatches]) <= most_in_stream);
        assert!(number(&report[format!("{direction}_us")]) > 0.0);
        assert_eq!(report[format!("{direction}_us")], report[direction]["device_us"]["p50"]);
    }
    assert!(sandbox.read("codec.svg").starts_with(b"<svg"));
}

#[test]
fn bench_codec_times_predicted_frames_beside_independent_ones() {
    let words =
        "bench codec --backend cpu --size 256x144 --frame-bytes 2000 --duration 0.01 --json";
    let [alone, predicted] = ["", " --predicted"]
        .map(|more| Sandbox::new().ondine(&format!("{words}{more}")).succeeds().json());
    assert!(alone.as_object().unwrap().keys().all(|field| predicted.get(field).is_some()));
    let number = |pointer: &str| predicted.pointer(pointer).unwrap().as_f64().unwrap();
    assert!(number("/frame_bytes") <= 2000.0 && number("/decode/frames_per_second") > 0.0);
    assert!(number("/psnr_y") > number("/independent/psnr_y") + 1.0, "{predicted}");
}

#[test]
fn a_pyrowave_of_an_unknown_version_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("peer.c", "void pyrowave_get_api_version(unsigned *a, unsigned *b, unsigned *c) { *a = 0; *b = 9; *c = 0; }");
    sandbox.command("cc", "-shared -fPIC peer.c -o peer.so").succeeds();
    assert!(sandbox.ondine("bench codec --pyrowave peer.so").fails().contains("version 0.9"));
    assert!(
        sandbox.ondine("bench codec --pyrowave absent.so").fails().contains("cannot load PyroWave")
    );
}

#[test]
fn bench_exactness_checks_every_mode() {
    let report = Sandbox::new().ondine("bench exactness --backend cpu --json").succeeds().json();
    let checks = report["checks"].as_array().unwrap();
    assert!(
        checks.len() >= 56
            && checks
                .iter()
                .all(|check| check["same_bytes"] == true && check["same_pixels"] == true)
    );
}

fn gpu_report(sandbox: &Sandbox) -> Command {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/gpu-report");
    let mut command = sandbox.command(script, "--quick");
    command.env("ONDINE", Sandbox::binary());
    command
}

#[test]
fn the_gpu_report_runs_to_its_verdict() {
    let report = gpu_report(&Sandbox::new()).succeeds().text();
    let section = |title: &str| {
        let found = report.split("\n## ").find(|section| section.starts_with(title));
        found.unwrap_or_else(|| panic!("no {title} in {report}"))
    };
    assert!(section("Devices").contains("passes the known-answer check"), "{report}");
    assert_eq!(section("Exactness").matches("bytes same   pixels same").count(), 7, "{report}");
    assert!(section("Independent frames").contains("dispatches"), "{report}");
    assert!(section("Predicted frames").contains("compensate"), "{report}");
    assert!(section("A stream").contains("after the last slice"), "{report}");
    // Which rate it holds depends on this machine's load.
    for end in ["As a host, it holds ", "As a player, it holds "] {
        assert!(
            section("Verdict").contains(end) && section("Verdict").contains("128x72"),
            "{report}"
        );
    }
}

#[test]
fn the_gpu_report_gives_no_times_for_a_device_that_computes_wrongly() {
    let sandbox = Sandbox::new();
    let driver = FaultyDriver::new(&sandbox, "-DMISCOMPILE");
    let finished = driver.with(gpu_report(&sandbox)).start().wait();
    let report = finished.text();
    assert!(!finished.status.success() && !report.contains("microseconds"), "{report}");
    assert!(
        report.contains("computes wrongly") && report.ends_with("use `--backend cpu`.\n"),
        "{report}"
    );
}

#[test]
fn no_pipeline_spills_or_needs_more_than_64_vector_registers_on_amd() {
    for family in ["navi21", "vangogh"] {
        let run = |words: &str| {
            Sandbox::new().ondine(words).env("RADV_FORCE_FAMILY", family).start().wait()
        };
        let finished = run("bench shaders --device null --json");
        if !finished.status.success() && finished.error().contains("no Vulkan device matches") {
            return skip("this machine has no RADV with a null device");
        }
        let report = finished.json();
        assert!(report["pipelines"].as_object().unwrap().len() > 30);
        for (name, figures) in report["pipelines"].as_object().unwrap() {
            assert!(figures["VGPRs"].as_f64().unwrap() <= 64.0, "{name} on {family}: {figures}");
            assert!(
                figures["Spilled VGPRs"] == 0.0 && figures["Spilled SGPRs"] == 0.0,
                "{name} on {family}: {figures}"
            );
        }
    }
}

#[test]
fn no_pipeline_spills_on_intel() {
    // This library stands in for the kernel's driver, so that Mesa compiles for a GPU that is not there.
    let Some(mock) = test_data("tools/i915_mock.c") else { return };
    let driver = Path::new("/usr/share/vulkan/icd.d/intel_icd.x86_64.json");
    if !driver.exists() {
        return skip("this machine has no Vulkan driver for Intel GPUs");
    }
    let sandbox = Sandbox::new();
    sandbox.command("cc", "-shared -fPIC -w -I/usr/include/libdrm -o mock.so").arg(mock).succeeds();
    // The driver maps its buffers from this file, which takes no room until they are written.
    File::create(sandbox.path("node")).unwrap().set_len(8 << 30).unwrap();
    let tiger_lake = [
        ("LD_PRELOAD", "./mock.so"),
        ("NODE", "node"),
        ("DEVID", "9a49"),
        ("INTEL_NO_HW", "1"),
        ("NODEVICE_SELECT", "1"),
        ("MESA_SHADER_CACHE_DISABLE", "true"),
    ];
    let mut command = sandbox.ondine("bench shaders --device TGL --json");
    let report = command.envs(tiger_lake).env("VK_ICD_FILENAMES", driver).succeeds().json();
    assert!(report["pipelines"].as_object().unwrap().len() > 30);
    for (name, figures) in report["pipelines"].as_object().unwrap() {
        assert_eq!(figures["Spill Count"], 0.0, "{name}: {figures}");
    }
}

/// The logarithm of PyroWave's bytes for `score`, along a curve of its scores and bytes.
fn peer_log_bytes(curve: &[(f64, f64)], score: f64) -> f64 {
    let above = curve.partition_point(|&(reached, _)| reached < score).clamp(1, curve.len() - 1);
    let ((low, fewer), (high, more)) = (curve[above - 1], curve[above]);
    fewer.ln() + (more / fewer).ln() * ((score - low) / (high - low)).clamp(0.0, 1.0)
}

#[test]
fn the_corpus_takes_at_most_72_percent_of_pyrowaves_bytes() {
    let (Some(stills), Some(curves)) =
        (test_data("corpus/stills"), test_data("peers/pyrowave.csv"))
    else {
        return;
    };
    let curves = std::fs::read_to_string(curves).unwrap();
    let rows: Vec<Vec<&str>> = curves.lines().map(|line| line.split(',').collect()).collect();
    let sandbox = Sandbox::new();
    let metrics = ["psnr_yuv", "ssim_db", "psnr_hvsm"];
    let mut log_ratios = metrics.map(|_| Vec::new());
    for still in std::fs::read_dir(stills).unwrap().map(|entry| entry.unwrap().path()) {
        std::fs::copy(&still, sandbox.path("still.png")).unwrap();
        // The conversion that the curves were measured on.
        let scale = "scale=out_color_matrix=bt709:out_range=tv:flags=bicubic+accurate_rnd+full_chroma_int+bitexact";
        sandbox.ffmpeg(&format!("-i still.png -vf {scale},format=yuv420p still.y4m"));
        let words =
            "bench quality --input still.y4m --bits-per-pixel 0.6,1.2,2 --backend cpu --json";
        let report = sandbox.ondine(words).succeeds().json();
        let peer =
            rows.iter().filter(|row| still.file_stem().unwrap() == row[0] && row[1] == "420");
        for (metric, log_ratios) in metrics.iter().zip(&mut log_ratios) {
            let column = rows[0].iter().position(|name| name == metric).unwrap();
            let curve: Vec<_> = peer
                .clone()
                .map(|row| (row[column].parse().unwrap(), row[2].parse().unwrap()))
                .collect();
            for point in report["curves"][0]["points"].as_array().unwrap() {
                let (bytes, score) =
                    (point["bytes"].as_f64().unwrap(), point[metric].as_f64().unwrap());
                log_ratios.push(bytes.ln() - peer_log_bytes(&curve, score));
            }
        }
    }
    let ratios = log_ratios.map(|logs| (logs.iter().sum::<f64>() / logs.len() as f64).exp());
    assert!(ratios.iter().all(|ratio| (0.4..=0.72).contains(ratio)), "{metrics:?}: {ratios:?}");
}
