//! Whether a frame uses the motion that the search found.

/// What becomes of a frame's motion, once its size is known. The shaders use the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Nothing is predicted: there is no reference, or it does not help, as after a cut.
    Alone = 0,
    /// The frame has the field that was found.
    Searched = 1,
    /// That field is too large for the budget, so every block is [`STILL`](super::Motion::STILL).
    Still = 2,
}

/// The sums over a frame that its [`Verdict`] follows from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub gain: i32,
    pub copies: u32,
    pub blocks: u32,
    /// For each motion tile that has a payload, its bytes and four more for the heads that it may add.
    pub bytes: u32,
}

impl Totals {
    /// The gain that a byte of motion must bring, which is its own bits. With half of this some cuts
    /// are missed, and with twice as much a racing game is coded alone at low rates.
    pub const GAIN_FOR_A_BYTE: i32 = 8;

    /// The verdict when the motion may take `room` bytes.
    pub fn verdict(&self, room: u32) -> Verdict {
        if self.gain < Self::GAIN_FOR_A_BYTE * self.bytes as i32 {
            Verdict::Alone
        } else if self.bytes <= room {
            Verdict::Searched
        } else if 2 * self.copies >= self.blocks {
            Verdict::Still
        } else {
            Verdict::Alone
        }
    }
}
