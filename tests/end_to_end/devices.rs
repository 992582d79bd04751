//! `doctor`, and what happens when Vulkan is missing or wrong.

use std::process::Command;

use ondine_tests::{Run, Sandbox, skip};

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
    // At this width Mesa 22's lavapipe claims 32 lanes and runs 16.
    let too_wide = |words: &str| {
        let mut command = sandbox.ondine(words);
        command.env("LP_NATIVE_VECTOR_WIDTH", "1024");
        command
    };
    let report = too_wide("doctor --json").succeeds().json();
    let is_faulty = |device: &&serde_json::Value| {
        device["subgroup_size"] == 32
            && device["driver"].as_str().unwrap().contains("llvmpipe Mesa 22.")
    };
    let Some(device) = report["devices"].as_array().unwrap().iter().find(is_faulty) else {
        return skip("this lavapipe cannot be made to compute wrongly");
    };
    assert_eq!(device["usable"], false);
    let message = too_wide("encode in.y4m -o out.mkv --backend gpu --device llvmpipe").fails();
    assert!(message.contains("computes wrongly"), "{message}");
    assert!(!sandbox.path("out.mkv").exists());
}
