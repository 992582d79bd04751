//! Which frames the player has confirmed that it decoded whole.

use std::collections::VecDeque;

use crate::InvalidInput;

/// The most confirmations that wait to be taken. Beyond it the oldest is dropped.
const MAX_WAITING: usize = 256;

#[derive(Default)]
pub(super) struct Confirmations {
    /// The number of the last frame that the application handed in.
    last_frame: Option<u64>,
    /// Frames below this number are confirmed already, or belong to an earlier epoch.
    first_unconfirmed: u64,
    waiting: VecDeque<u64>,
}

impl Confirmations {
    pub fn on_frame(&mut self, number: u64) -> Result<(), InvalidInput> {
        if let Some(last) = self.last_frame.filter(|&last| number <= last) {
            return Err(InvalidInput::FrameNumberNotRising { number, last });
        }
        self.last_frame = Some(number);
        Ok(())
    }

    /// The encoder must not build on a frame of an earlier epoch, so those are never reported.
    pub fn on_new_epoch(&mut self) {
        self.first_unconfirmed = self.last_frame.map_or(0, |number| number + 1);
        self.waiting.clear();
    }

    /// Ignores a number that is a repeat, out of order, or later than any frame that was sent.
    pub fn on_confirmed(&mut self, number: u64) {
        if number >= self.first_unconfirmed && Some(number) <= self.last_frame {
            self.first_unconfirmed = number + 1;
            if self.waiting.len() == MAX_WAITING {
                self.waiting.pop_front();
            }
            self.waiting.push_back(number);
        }
    }

    pub fn take(&mut self) -> Vec<u64> {
        self.waiting.drain(..).collect()
    }
}
