//! Back ends, and GPUs that are missing or lost.

use std::io::Write;
use std::process::Stdio;

use ondine_tests::{Run, Sandbox, eventually};

use crate::faulty_driver::FaultyDriver;
use crate::pipeline::*;

const VIDEO: &str = "videotestsrc num-buffers=4 pattern=ball ! video/x-raw,width=64,height=48";

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn loading_the_plugin_leaves_vulkan_alone() {
    let sandbox = Sandbox::new();
    let loads_vulkan = |name, words: &str| {
        let log = tool(&sandbox, name, words).env("VK_LOADER_DEBUG", "all").succeeds().stderr;
        log.contains("Vulkan Loader")
    };
    assert!(!loads_vulkan("inspect", "ondineenc") && !loads_vulkan("inspect", "ondinedec"));
    assert!(!loads_vulkan("launch", &format!("{VIDEO} ! {ENCODER} ! {DECODER} ! fakesink")));
    assert!(loads_vulkan("launch", &format!("{VIDEO} ! ondineenc ! fakesink")));
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn without_a_driver_the_cpu_works_and_the_gpu_is_an_error() {
    let sandbox = Sandbox::new();
    let launch = |elements| {
        let mut command = tool(&sandbox, "launch", &format!("{VIDEO} ! {elements} ! fakesink"));
        command
            .env("VK_ICD_FILENAMES", "none.json")
            .env("VK_DRIVER_FILES", "none.json")
            .start()
            .wait()
    };
    assert!(launch("ondineenc ! ondinedec").status.success());
    for elements in ["ondineenc backend=gpu", "ondineenc ! ondinedec device=0"] {
        let failed = launch(elements);
        assert!(failed.status.code().is_some_and(|code| code != 0), "{failed:?}");
        assert!(
            failed.stderr.contains("Ondine: ") && failed.stderr.contains("Vulkan"),
            "{failed:?}"
        );
    }
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn the_work_goes_on_when_the_gpu_is_lost() {
    const FRAME_BYTES: usize = 96 * 64 * 3 / 2;
    let source: Vec<_> = small_video(4).iter().map(bytes).collect();
    for (encoder, decoder) in [("gpu", "cpu"), ("cpu", "gpu")] {
        let sandbox = Sandbox::new();
        let driver = FaultyDriver::new(&sandbox, "");
        let words = format!(
            "fdsrc ! rawvideoparse width=96 height=64 ! ondineenc lossless=true backend={encoder} \
            ! ondinedec backend={decoder} ! filesink buffer-mode=unbuffered location=out.yuv"
        );
        let (reader, mut writer) = std::io::pipe().unwrap();
        let running =
            driver.with(tool(&sandbox, "launch", &words)).stdin(Stdio::from(reader)).start();
        writer.write_all(&source[..2].concat()).unwrap();
        let written =
            || std::fs::metadata(sandbox.path("out.yuv")).map_or(0, |it| it.len() as usize);
        eventually(|| (written() >= FRAME_BYTES).then_some(()));
        driver.lose_device();
        writer.write_all(&source[2..].concat()).unwrap();
        drop(writer);

        let finished = running.wait();
        assert!(finished.status.success(), "{finished:?}");
        let log = finished.text() + &finished.stderr;
        assert_eq!(log.matches("the GPU was lost").count(), 1, "{log}");
        assert!(sandbox.read("out.yuv") == source.concat());
    }
}
