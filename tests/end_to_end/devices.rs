//! `doctor`, and what happens when Vulkan is missing or wrong.

use std::process::Command;

use ondine_tests::{Run, Sandbox};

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

/// Builds the layer in `faulty_driver.c` with these compiler flags, and gives a way to run under it.
fn under_layer(sandbox: &Sandbox, flags: &str) -> impl Fn(&str) -> Command {
    const NAME: &str = "VK_LAYER_ONDINE_faulty_driver";
    sandbox.write("layer.c", include_str!("faulty_driver.c"));
    sandbox
        .command("cc", &format!("-shared -fPIC -Wall -Werror {flags} layer.c -o layer.so"))
        .succeeds();
    let manifest = serde_json::json!({
        "file_format_version": "1.0.0",
        "layer": {
            "name": NAME,
            "type": "GLOBAL",
            "library_path": "./layer.so",
            "api_version": "1.3.0",
            "implementation_version": "1",
            "description": "A faulty driver, for tests",
            "functions": {
                "vkGetInstanceProcAddr": "layer_instance_function",
                "vkGetDeviceProcAddr": "layer_device_function",
            },
        },
    });
    sandbox.write("layer.json", manifest.to_string());
    move |words| {
        let mut command = sandbox.ondine(words);
        command.env("VK_LAYER_PATH", sandbox.path("")).env("VK_INSTANCE_LAYERS", NAME);
        command
    }
}

#[test]
fn a_device_that_computes_wrongly_is_never_used() {
    let sandbox = with_a_clip();
    // Without the fault the device is chosen, so it is the fault and not the layer that rules it out.
    let report = under_layer(&sandbox, "")("doctor --json").succeeds().json();
    assert!(report["backend"].as_str().unwrap().starts_with("gpu"), "{report}");

    let faulty = under_layer(&sandbox, "-DMISCOMPILE");
    let report = faulty("doctor --json").succeeds().json();
    assert!(report["backend"].as_str().unwrap().starts_with("cpu"), "{report}");
    assert_eq!(report["devices"][0]["usable"], false, "{report}");
    let message = faulty("encode in.y4m -o out.mkv --backend gpu").fails();
    assert!(message.contains("computes wrongly"), "{message}");
    assert!(!sandbox.path("out.mkv").exists());
    faulty("encode in.y4m -o out.mkv").succeeds();
}

#[test]
fn a_device_that_searches_wrongly_never_predicts() {
    let sandbox = Sandbox::new();
    let faulty = under_layer(&sandbox, "-DMISSHUFFLE");
    let words = "bench codec --backend gpu --size 64x64 --frame-bytes 2000 --duration 0.01";
    faulty(words).succeeds();
    let message = faulty(&format!("{words} --predicted")).fails();
    assert!(message.contains("computes wrongly"), "{message}");
}
