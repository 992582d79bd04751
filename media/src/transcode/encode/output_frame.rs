//! A frame on its way from an encoding thread to the output.

use crate::error::{FrameDamage, Loss};
use crate::frame_encoder::EncodedFrame;
use crate::{Frame, Timed};

/// An encoded frame, with what its source had to report.
pub struct OutputFrame {
    pub encoded: EncodedFrame,
    pub damage: Option<FrameDamage>,
    /// What the input holds at this frame that the output cannot.
    pub lost: Vec<Loss>,
}

impl OutputFrame {
    /// Replaces the picture of `source`, whose memory goes back to the reader, with `encoded`.
    pub fn replacing(source: Frame, encoded: EncodedFrame, mut lost: Vec<Loss>) -> Timed<Self> {
        let Timed { number, time, duration, content } = source;
        lost.extend(content.dropped);
        let content = Self { encoded, damage: content.damage, lost };
        Timed { number, time, duration, content }
    }
}
