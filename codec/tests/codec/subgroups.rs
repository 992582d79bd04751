//! The shaders give the same bytes and pixels at every subgroup size.

use std::process::Command;

use ondine_codec::*;

use crate::clips::Clip;
use crate::damage::{assert_decode_alike, random_records};
use crate::prediction::assert_clips_alike;
use crate::support::*;

/// Set in a copy of this program that runs on lavapipe with this many lanes.
const EXPECTED_LANES: &str = "ONDINE_TEST_LANES";

/// Dense, sparse and damaged trees, and a moving picture, through every shader that uses subgroups.
fn exercise(backend: Backend) {
    let backends = [backend];
    let format = format(100, 70, 16, Sampling::Rgb);
    for content in [Content::Patches, Content::Noise, Content::Checkerboard] {
        let picture = content.picture(format, Layout::Planar, 11);
        for rate in [Rate::Budget(3000), Rate::Quality(100), Rate::Lossless] {
            assert_agree(&backends, &picture, rate);
        }
    }
    assert_agree(
        &backends,
        &scene(crate::support::format(130, 70, 8, Sampling::Yuv420), 0),
        Rate::Budget(3000),
    );
    assert_decode_alike(&backends, &Parameters::new(format).unwrap(), 0x5040, &random_records(12));
    crate::streams::assert_streams_alike(&backends, format, 13, 8);
    let clip = Clip::planar(crate::support::format(170, 100, 16, Sampling::Rgb), 6);
    assert_clips_alike(&Backend::Reference, &backends, &clip, Rate::Budget(9000), 4);
    assert_silent();
}

/// Runs one test of this program again, with lavapipe's vectors this many bits wide.
fn rerun(test: &str, lanes: u32) {
    if !DEVICE.adapter().name.contains("llvmpipe") {
        return ondine_tests::skip("only lavapipe's subgroup size can be set");
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", test, "--nocapture"])
        .env("LP_NATIVE_VECTOR_WIDTH", (32 * lanes).to_string())
        .env(EXPECTED_LANES, lanes.to_string())
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("1 passed"), "{lanes} lanes: {said}");
}

#[test]
fn at_4_8_and_16_real_lanes() {
    match std::env::var(EXPECTED_LANES) {
        Ok(lanes) => {
            assert_eq!(DEVICE.adapter().subgroup_size.to_string(), lanes);
            exercise(GPU.clone());
        }
        Err(_) => [4, 8, 16]
            .into_iter()
            .for_each(|lanes| rerun("subgroups::at_4_8_and_16_real_lanes", lanes)),
    }
}

#[test]
fn at_32_64_and_128_emulated_lanes() {
    for lanes in [32, 64, 128] {
        exercise(Backend::Gpu(Gpu::emulating(DEVICE.clone(), lanes)));
    }
}
