//! A TLS hello, an HTTP/3 request or a WebTransport stream of any bytes.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| ondine_transport::harness::fuzz_web(input));
