//! What a screen recorder makes, on its way to a file.

use std::sync::Arc;
use std::time::Duration;

use crate::{Orientation, Ratio};

/// What stays the same throughout a capture.
#[derive(Clone, Debug)]
pub struct CaptureInfo {
    /// Every frame's time is a multiple of this rate's period.
    pub rate: Ratio,
    /// The title of each sound track.
    pub sound_tracks: Vec<&'static str>,
    /// Whether the sound is to keep 24 bits, and not 16.
    pub has_deep_sound: bool,
}

/// The next piece of a capture. The first is a key frame.
#[derive(Clone, Debug)]
pub enum Captured {
    /// A frame. All the sound before its time has come already, and none after it.
    Frame(CapturedFrame),
    /// For each track, equally many samples of interleaved stereo at [`Sound::RATE`](crate::Sound::RATE).
    /// They follow the last ones with no gap.
    Sound(Arc<[Vec<f32>]>),
    /// The user wants to keep what has just happened. The sound has come up to the end of the last frame.
    Mark,
}

/// An Ondine frame of a capture.
#[derive(Clone, Debug)]
pub struct CapturedFrame {
    /// The frames of a still screen share their bytes.
    pub packet: Arc<[u8]>,
    /// When it shows, from the start of the capture.
    pub time: Duration,
    /// How to turn it.
    pub orientation: Orientation,
}
