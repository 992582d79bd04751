//! Checking a player's input before it reaches the host's devices.

use std::time::{Duration, Instant};

use ondine_stream::{HeldInputs, Input, Locks};

use crate::Error;

/// How much of the allowance an event uses. That allows 10,000 events a second, which is more than
/// the fastest mouse and four gamepads make together.
const EVENT_COST: Duration = Duration::from_micros(100);
/// Input that a stall in the network held up arrives all at once. So unused allowance is saved, up to
/// this much time's worth.
const BURST: Duration = Duration::from_millis(500);

/// A device that acts on the kinds of input that it knows, and ignores the rest.
pub trait Injector {
    /// Acts on `input`, which is valid.
    fn inject(&mut self, input: Input) -> Result<(), Error>;

    /// Sends any movement that was held back to be merged with the next, and fails if the device has
    /// gone. It is called whenever no more input is waiting, and many times a second besides.
    fn flush(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// When [`Self::flush`] has something to do, if that cannot wait for its next turn.
    fn next_flush(&self) -> Option<Instant> {
        None
    }

    /// Turns Caps Lock and Num Lock on or off.
    fn set_locks(&mut self, _locks: Locks) -> Result<(), Error> {
        Ok(())
    }

    /// Wakes the screen, on desktops where only input does that.
    fn wake(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

/// No hand turns a wheel by more notches in one event, and each is work for the host.
pub const MOST_NOTCHES: i32 = 10;

/// Adds up fine movements of a wheel into whole notches.
#[cfg(target_os = "linux")]
#[derive(Debug, Default)]
pub struct Notches([i32; 2]);

#[cfg(target_os = "linux")]
impl Notches {
    /// The notches that `turn` completes along each axis.
    pub fn turn(&mut self, turn: [i16; 2]) -> [i32; 2] {
        std::array::from_fn(|axis| {
            let total = self.0[axis] + i32::from(turn[axis]);
            self.0[axis] = total % i32::from(Input::NOTCH);
            (total / i32::from(Input::NOTCH)).clamp(-MOST_NOTCHES, MOST_NOTCHES)
        })
    }
}

/// Validates and rate-limits one player's input, and tracks what it holds down.
pub struct InputFilter {
    held: HeldInputs,
    /// The time up to which the allowance has been spent.
    spent: Instant,
}

impl InputFilter {
    pub fn new(now: Instant) -> Self {
        Self { held: HeldInputs::default(), spent: now }
    }

    /// Whether `input` is valid and within the allowance. Letting go is always allowed.
    pub fn admit(&mut self, input: Input, now: Instant) -> bool {
        let spent = self.spent.max(now) + EVENT_COST;
        if spent <= now + BURST {
            self.spent = spent;
        } else if !self.held.is_released_by(input) {
            return false;
        }
        input.is_valid() && self.held.note(input)
    }

    pub fn held(&self) -> &HeldInputs {
        &self.held
    }

    /// Forgets what is held, and returns the input that lets go of it.
    pub fn release(&mut self) -> impl Iterator<Item = Input> + use<> {
        self.held.release()
    }
}
