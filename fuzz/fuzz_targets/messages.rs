//! A message of any bytes, from a player or from a host.
#![no_main]

use ondine_stream::{Limits, Size, ToHost, ToPlayer};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(message) = ToHost::parse(input) {
        if let ToHost::Play(limits) = message {
            let fitted = limits.under(Limits::default()).fit(Size { width: 3840, height: 2160 });
            assert!((1..=3840).contains(&fitted.width) && (1..=2160).contains(&fitted.height));
        }
        assert_eq!(ToHost::parse(&message.to_bytes()), Ok(message));
    }
    if let Ok(message) = ToPlayer::parse(input) {
        assert_eq!(ToPlayer::parse(&message.to_bytes()), Ok(message));
    }
});
