//! Checking a player's input before it reaches the host's devices.

use std::time::{Duration, Instant};

use ondine_stream::{HeldInputs, Input};

use crate::{Error, Warn};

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
}

/// Adds up fine movements of a wheel into whole notches.
#[derive(Debug, Default)]
pub struct Notches([i32; 2]);

impl Notches {
    /// No hand turns a wheel further in one event, and each notch is work for the host.
    const MOST: i32 = 10;

    /// The notches that `turn` completes along each axis.
    pub fn turn(&mut self, turn: [i16; 2]) -> [i32; 2] {
        std::array::from_fn(|axis| {
            let total = self.0[axis] + i32::from(turn[axis]);
            self.0[axis] = total % i32::from(Input::NOTCH);
            (total / i32::from(Input::NOTCH)).clamp(-Self::MOST, Self::MOST)
        })
    }
}

/// Validates and rate-limits one player's input, and leaves nothing held down when it is gone.
pub struct InputFilter {
    injectors: Vec<Box<dyn Injector>>,
    held: HeldInputs,
    /// The time up to which the allowance has been spent.
    spent: Instant,
    warn: Warn,
}

impl InputFilter {
    /// A filter in front of `injectors`. One that fails is reported to `warn`, and dropped.
    pub fn new(injectors: Vec<Box<dyn Injector>>, now: Instant, warn: Warn) -> Self {
        Self { injectors, held: HeldInputs::default(), spent: now, warn }
    }

    /// Passes `input` on, if it is valid and within the allowance. Letting go is always allowed.
    pub fn admit(&mut self, input: Input, now: Instant) {
        let spent = self.spent.max(now) + EVENT_COST;
        if spent <= now + BURST {
            self.spent = spent;
        } else if !self.held.is_released_by(input) {
            return;
        }
        if input.is_valid() && self.held.note(input) {
            self.inject(input);
        }
    }

    /// Lets go of every key, button and stick.
    pub fn release(&mut self) {
        self.held.release().for_each(|input| self.inject(input));
    }

    fn inject(&mut self, input: Input) {
        self.injectors.retain_mut(|injector| {
            let Err(error) = injector.inject(input) else { return true };
            (self.warn)(error.into());
            // This is the last chance to release what the failed device still holds down.
            self.held.clone().release().for_each(|input| drop(injector.inject(input)));
            false
        });
    }
}

impl Drop for InputFilter {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Receiver, Sender, channel};

    use ondine_stream::{Button, Key, Pad};

    use super::*;

    impl Injector for Sender<Input> {
        fn inject(&mut self, input: Input) -> Result<(), Error> {
            if input == FAILS {
                return Err(Error::NoDisplay);
            }
            self.send(input).ok();
            Ok(())
        }
    }

    const KEY_A: Key = Key(0x07_0004);
    const FAILS: Input = Input::PointerPosition { x: 0, y: 0 };
    const RELEASES: [Input; 3] = [
        Input::Key { key: KEY_A, down: false },
        Input::Button { button: Button::Left, down: false },
        Input::Pad { index: 1, state: Pad { buttons: 0, sticks: [0; 4], triggers: [0; 2] } },
    ];

    fn holding_everything(now: Instant) -> (InputFilter, Receiver<Input>) {
        let (sender, injected) = channel();
        let mut filter = InputFilter::new(vec![Box::new(sender)], now, drop);
        filter.admit(Input::Key { key: KEY_A, down: true }, now);
        filter.admit(Input::Button { button: Button::Left, down: true }, now);
        let state = Pad { sticks: [0, 20_000, 0, 0], ..Pad::default() };
        filter.admit(Input::Pad { index: 1, state }, now);
        assert_eq!(injected.try_iter().count(), 3);
        (filter, injected)
    }

    #[test]
    fn everything_is_let_go_when_the_player_leaves() {
        let (filter, injected) = holding_everything(Instant::now());
        drop(filter);
        assert!(injected.try_iter().eq(RELEASES));
    }

    #[test]
    fn a_device_that_fails_lets_go_before_it_is_dropped() {
        let (mut filter, injected) = holding_everything(Instant::now());
        filter.admit(FAILS, Instant::now());
        filter.admit(Input::MouseMotion { right: 1, down: 1 }, Instant::now());
        assert!(injected.try_iter().eq(RELEASES));
    }

    #[test]
    fn a_flood_is_cut_off_but_releases_still_pass() {
        let now = Instant::now();
        let (mut filter, injected) = holding_everything(now);
        (0..100_000).for_each(|_| filter.admit(Input::MouseMotion { right: 1, down: 1 }, now));
        assert_eq!(injected.try_iter().count(), 5000 - 3);
        RELEASES.iter().cycle().take(30).for_each(|&input| filter.admit(input, now));
        assert!(injected.try_iter().eq(RELEASES));
        filter.admit(Input::MouseMotion { right: 1, down: 1 }, now + BURST);
        assert_eq!(injected.try_iter().count(), 1);
    }

    #[test]
    fn invalid_and_repeated_input_is_dropped() {
        let now = Instant::now();
        let (mut filter, injected) = holding_everything(now);
        // No key, the key that is down, Power, Sleep, Wake Up, a key past X11's codes, and a button.
        for usage in [0, KEY_A.0, 0x07_0066, 0x01_0082, 0x01_0083, 0x0c_009c, 0x09_0001, u32::MAX] {
            filter.admit(Input::Key { key: Key(usage), down: true }, now);
        }
        filter.admit(Input::Pad { index: 4, state: Pad::default() }, now);
        assert_eq!(injected.try_iter().count(), 0);
    }
}
