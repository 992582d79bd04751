//! Real slices that are lost, repeated, delayed and cut.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| ondine_transport::harness::fuzz_reassembly(input));
