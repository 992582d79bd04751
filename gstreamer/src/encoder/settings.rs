//! The encoder's properties.

use std::num::NonZeroU32;

use gst::glib;
use gst::prelude::*;
use ondine_codec::Rate;

use crate::backend::BackendSettings;

/// The frame rate that a bitrate is shared out at when the caps give none. `ondine encode` assumes it too.
const FALLBACK_FPS: u64 = 60;

#[derive(Default)]
pub struct Settings {
    pub coding: Coding,
    pub backend: BackendSettings,
}

/// The properties that may change from one frame to the next.
#[derive(Clone, Copy)]
pub struct Coding {
    quality: u32,
    /// In bits a second, or 0 for none.
    bitrate: u32,
    /// 0 for no limit.
    frame_bytes: u32,
    lossless: bool,
    keyframes: u32,
}

impl Default for Coding {
    fn default() -> Self {
        let quality = Rate::DEFAULT_QUALITY.into();
        Self { quality, bitrate: 0, frame_bytes: 0, lossless: false, keyframes: 1 }
    }
}

impl Coding {
    /// The rate for video with this many frames a second, which may be zero if it is not known.
    pub fn rate(&self, fps: gst::Fraction) -> Rate {
        let (frames, seconds) = match fps.numer() {
            ..=0 => (FALLBACK_FPS, 1),
            frames => (frames as u64, fps.denom() as u64),
        };
        let share = u64::from(self.bitrate) * seconds / (8 * frames);
        match *self {
            Self { lossless: true, .. } => Rate::Lossless,
            Self { frame_bytes: bytes @ 1.., .. } => Rate::Budget(bytes as usize),
            Self { bitrate: 1.., .. } => Rate::Budget(share.try_into().unwrap_or(usize::MAX)),
            Self { quality, .. } => Rate::Quality(quality as u8),
        }
    }

    pub fn keyframe_interval(&self) -> NonZeroU32 {
        NonZeroU32::new(self.keyframes).expect("GObject checks the range")
    }
}

impl Settings {
    pub fn properties() -> Vec<glib::ParamSpec> {
        let defaults = Coding::default();
        let mut properties = vec![
            glib::ParamSpecUInt::builder("quality")
                .nick("Quality")
                .blurb("The quality, unless bitrate, frame-bytes or lossless is set")
                .minimum(1)
                .maximum(100)
                .default_value(defaults.quality)
                .mutable_playing()
                .build(),
            glib::ParamSpecUInt::builder("bitrate")
                .nick("Bitrate")
                .blurb("Bits a second, of which each frame gets an equal share (0 = use quality)")
                .mutable_playing()
                .build(),
            glib::ParamSpecUInt::builder("frame-bytes")
                .nick("Frame bytes")
                .blurb("The most bytes in a frame (0 = use bitrate or quality)")
                .mutable_playing()
                .build(),
            glib::ParamSpecBoolean::builder("lossless")
                .nick("Lossless")
                .blurb("Keep every sample exactly, whatever the other properties say")
                .mutable_playing()
                .build(),
            glib::ParamSpecUInt::builder("keyframes")
                .nick("Key frame interval")
                .blurb("Every Nth frame stands alone, and the others are predicted")
                .minimum(1)
                .default_value(defaults.keyframes)
                .mutable_playing()
                .build(),
        ];
        properties.extend(BackendSettings::properties());
        properties
    }

    pub fn set(&mut self, name: &str, value: &glib::Value) {
        let (coding, number) = (&mut self.coding, || value.get().expect("GObject checks the type"));
        match name {
            "quality" => coding.quality = number(),
            "bitrate" => coding.bitrate = number(),
            "frame-bytes" => coding.frame_bytes = number(),
            "keyframes" => coding.keyframes = number(),
            "lossless" => coding.lossless = value.get().expect("GObject checks the type"),
            _ => self.backend.set(name, value),
        }
    }

    pub fn get(&self, name: &str) -> glib::Value {
        match name {
            "quality" => self.coding.quality.to_value(),
            "bitrate" => self.coding.bitrate.to_value(),
            "frame-bytes" => self.coding.frame_bytes.to_value(),
            "keyframes" => self.coding.keyframes.to_value(),
            "lossless" => self.coding.lossless.to_value(),
            _ => self.backend.get(name),
        }
    }
}
