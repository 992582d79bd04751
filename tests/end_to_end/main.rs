//! Tests of the real `ondine` binary, one module a topic.
//!
//! They run on Linux. Those in `streaming::wine` drive the Windows build from there.
#![cfg(target_os = "linux")]

mod bench_stream;
mod codec_benchmarks;
mod command_line;
mod devices;
mod faulty_driver;
mod files;
mod refinement;
mod still_screens;
mod streaming;
