//! Datagrams of any bytes, through the slice parser and reassembly.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| ondine_transport::harness::fuzz_slices(input));
