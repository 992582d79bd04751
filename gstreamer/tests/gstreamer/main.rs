//! The plugin in real pipelines, beside the `ondine` binary. `scripts/test-gstreamer` runs these tests.

mod damage;
mod devices;
mod encoding;
#[allow(dead_code, reason = "the binary's tests use the rest")]
#[path = "../../../tests/end_to_end/faulty_driver.rs"]
mod faulty_driver;
mod files;
mod formats;
mod pipeline;
mod seeking;
