//! `doctor`, and what happens when Vulkan is missing or wrong.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use ondine_tests::{Run, Sandbox};

use crate::faulty_driver::{FaultyDriver, traced_calls};

fn without_drivers(mut command: Command) -> Command {
    command
        .env("VK_ICD_FILENAMES", "/nonexistent.json")
        .env("VK_DRIVER_FILES", "/nonexistent.json");
    command
}

fn with_a_clip() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ffmpeg("-f lavfi -i testsrc2=size=160x90 -frames:v 2 -pix_fmt yuv420p in.y4m");
    sandbox
}

#[test]
fn doctor_lists_devices_and_auto_never_takes_a_software_one() {
    let report = Sandbox::new().ondine("doctor --json").succeeds().json();
    let devices = report["devices"].as_array().unwrap();
    assert!(
        devices
            .iter()
            .any(|device| device["usable"] == true && device["subgroup_size"].as_u64() >= Some(4))
    );
    let has_gpu =
        devices.iter().any(|device| device["usable"] == true && device["software"] == false);
    assert!(
        report["backend"].as_str().unwrap().starts_with(if has_gpu { "gpu" } else { "cpu" }),
        "{report}"
    );
}

#[test]
fn a_missing_driver_gives_its_cure_and_leaves_the_cpu() {
    let sandbox = with_a_clip();
    let report = without_drivers(sandbox.ondine("doctor")).succeeds().text();
    assert!(report.contains("mesa-vulkan-drivers") && report.contains("Back end: cpu"), "{report}");
    let message = without_drivers(sandbox.ondine("encode in.y4m -o out.mkv --backend gpu")).fails();
    assert!(message.contains("mesa-vulkan-drivers"), "{message}");
    without_drivers(sandbox.ondine("encode in.y4m -o out.mkv")).succeeds();
}

#[test]
fn an_unknown_device_is_answered_with_those_there_are() {
    let message =
        with_a_clip().ondine("encode in.y4m -o out.mkv --backend gpu --device voodoo").fails();
    assert!(message.contains("voodoo") && message.contains("choose among 0 ("), "{message}");
}

#[test]
fn a_device_that_computes_wrongly_is_never_used() {
    let sandbox = with_a_clip();
    // Without the fault the device is chosen, so it is the fault and not the layer that rules it out.
    let report = FaultyDriver::new(&sandbox, "").ondine("doctor --json").succeeds().json();
    assert!(report["backend"].as_str().unwrap().starts_with("gpu"), "{report}");

    let driver = FaultyDriver::new(&sandbox, "-DMISCOMPILE");
    let faulty = |words| driver.ondine(words);
    let report = faulty("doctor --json").succeeds().json();
    assert!(report["backend"].as_str().unwrap().starts_with("cpu"), "{report}");
    assert_eq!(report["devices"][0]["usable"], false, "{report}");
    let message = faulty("encode in.y4m -o out.mkv --backend gpu").fails();
    assert!(message.contains("computes wrongly"), "{message}");
    assert!(!sandbox.path("out.mkv").exists());
    faulty("encode in.y4m -o out.mkv").succeeds();
}

#[test]
fn a_device_that_searches_wrongly_never_predicts_but_does_the_rest() {
    let sandbox = with_a_clip();
    let driver = FaultyDriver::new(&sandbox, "-DMISSHUFFLE -DTRACE");
    driver.ondine("encode in.y4m -o alone.mkv --backend gpu").succeeds();
    let message = driver.ondine("encode in.y4m -o gpu.mkv --keyframes 2 --backend gpu").fails();
    assert!(message.contains("computes wrongly"), "{message}");

    let said = driver.ondine("encode in.y4m -o auto.mkv --keyframes 2").succeeds().stderr;
    assert_eq!(said.matches("so the CPU does that work").count(), 1, "{said}");
    sandbox.ondine("encode in.y4m -o cpu.mkv --keyframes 2 --backend cpu").succeeds();
    sandbox.ondine("decode cpu.mkv -o cpu.y4m --backend cpu").succeeds();
    let said = driver.ondine("decode auto.mkv -o auto.y4m").succeeds().stderr;
    assert!(traced_calls(&said).contains(&"dispatch") && !said.contains("CPU"), "{said}");
    assert!(sandbox.read("auto.y4m") == sandbox.read("cpu.y4m"));
}

#[test]
fn compiled_pipelines_are_kept_and_a_damaged_cache_is_mended() {
    let sandbox = with_a_clip();
    let encode = || sandbox.ondine("encode in.y4m -o out.mkv --backend gpu --force").succeeds();
    let cached = || -> BTreeMap<_, _> {
        let entries = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let files = entries(sandbox.path(".cache/ondine/pipelines")).flat_map(entries);
        files.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    };
    encode();
    let whole = cached();
    assert!(whole.len() > 10, "{:?}", whole.keys());
    for (index, (path, bytes)) in whole.iter().enumerate() {
        let damaged = [&bytes[..bytes.len() / 2], b"another program's file", b""];
        fs::write(path, damaged[index % 3]).unwrap();
    }
    encode();
    let sizes = |files: BTreeMap<_, Vec<u8>>| files.into_iter().map(|(path, it)| (path, it.len()));
    assert!(sizes(cached()).eq(sizes(whole)));

    // A folder that cannot be made costs only time.
    fs::remove_dir_all(sandbox.path(".cache")).unwrap();
    sandbox.write(".cache", "");
    assert!(!encode().stderr.contains("warning"));
}
