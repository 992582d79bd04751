//! A sender whose player reports anything.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| ondine_transport::harness::fuzz_feedback(input));
