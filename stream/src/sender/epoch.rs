//! One encoder, and the frames of it that the player may yet confirm.

use std::collections::VecDeque;

use ondine_codec::{Encoder, Format, Layout};

use super::Purpose;

/// How many frames are remembered in case the player confirms them. That is several seconds at any
/// frame rate. Older ones are forgotten, which costs only some bytes that are sent again.
const MAX_UNCONFIRMED: usize = 1024;

/// A run of frames that share one description and one encoder.
pub(super) struct Epoch {
    pub encoder: Encoder,
    layout: Layout,
    /// Oldest first.
    unconfirmed: VecDeque<SentFrame>,
}

/// The two numbers of one frame. The encoder counts its own frames from 0 without gaps, while the
/// numbers on the wire follow the source and go on through epochs.
struct SentFrame {
    on_wire: u64,
    in_encoder: u64,
    purpose: Purpose,
}

impl Epoch {
    pub fn new(encoder: Encoder, layout: Layout) -> Self {
        Self { encoder, layout, unconfirmed: VecDeque::new() }
    }

    /// Whether the encoder takes pictures of this kind.
    pub fn takes(&self, format: &Format, layout: Layout) -> bool {
        self.encoder.parameters().format == *format && self.layout == layout
    }

    /// Notes that the encoder's next frame will have this number on the wire.
    pub fn expect_confirmation(&mut self, on_wire: u64, purpose: Purpose) {
        let in_encoder = self.encoder.next_frame();
        // If the last attempt made no frame, its number in the encoder is used again.
        self.unconfirmed.pop_back_if(|frame| frame.in_encoder == in_encoder);
        if self.unconfirmed.len() == MAX_UNCONFIRMED {
            self.unconfirmed.pop_front();
        }
        self.unconfirmed.push_back(SentFrame { on_wire, in_encoder, purpose });
    }

    /// What the player has yet to confirm: the newest picture, only refinements of it, or nothing.
    pub fn unconfirmed(&self) -> Option<Purpose> {
        let picture = self.unconfirmed.iter().rfind(|frame| frame.purpose == Purpose::NewPicture);
        picture.or(self.unconfirmed.back()).map(|frame| frame.purpose)
    }

    /// Passes the player's confirmations on to the encoder. They come in rising order, so a frame
    /// that they pass over will never be confirmed.
    pub fn confirm(&mut self, numbers: &[u64]) {
        let Some(&newest) = numbers.last() else { return };
        while let Some(frame) = self.unconfirmed.pop_front_if(|frame| frame.on_wire <= newest) {
            if numbers.contains(&frame.on_wire) {
                self.encoder.confirm(frame.in_encoder);
            }
        }
    }
}
