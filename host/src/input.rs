//! What stands between a player's input and the host's devices.

use std::time::{Duration, Instant};

use ondine_remote::{Held, Input};

use crate::Error;

/// 10,000 events a second is more than the fastest mouse and four gamepads make together.
const EVENT_COST: Duration = Duration::from_micros(100);
/// What a stall held up arrives at once, so this much of the allowance may be saved.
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
pub struct Gate {
    injectors: Vec<Box<dyn Injector>>,
    held: Held,
    /// The time up to which the allowance has been spent.
    spent: Instant,
}

impl Gate {
    /// A gate before `injectors`.
    pub fn new(injectors: Vec<Box<dyn Injector>>, now: Instant) -> Self {
        Self { injectors, held: Held::default(), spent: now }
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
            tracing::warn!("{error}");
            // It may still be able to let go, and will never be asked again.
            self.held.clone().release().for_each(|input| drop(injector.inject(input)));
            false
        });
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Receiver, Sender, channel};

    use ondine_remote::{Button, Pad};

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

    const FAILS: Input = Input::PointTo(0, 0);
    const RELEASES: [Input; 3] = [
        Input::Key { code: 30, down: false },
        Input::Button { button: Button::Left, down: false },
        Input::Pad(1, Pad { buttons: 0, sticks: [0; 4], triggers: [0; 2] }),
    ];

    fn holding_everything(now: Instant) -> (Gate, Receiver<Input>) {
        let (sender, injected) = channel();
        let mut gate = Gate::new(vec![Box::new(sender)], now);
        gate.admit(Input::Key { code: 30, down: true }, now);
        gate.admit(Input::Button { button: Button::Left, down: true }, now);
        gate.admit(Input::Pad(1, Pad { sticks: [0, 20_000, 0, 0], ..Pad::default() }), now);
        assert_eq!(injected.try_iter().count(), 3);
        (gate, injected)
    }

    #[test]
    fn everything_is_let_go_when_the_player_leaves() {
        let (gate, injected) = holding_everything(Instant::now());
        drop(gate);
        assert!(injected.try_iter().eq(RELEASES));
    }

    #[test]
    fn a_device_that_fails_lets_go_before_it_is_dropped() {
        let (mut gate, injected) = holding_everything(Instant::now());
        gate.admit(FAILS, Instant::now());
        gate.admit(Input::MoveBy(1, 1), Instant::now());
        assert!(injected.try_iter().eq(RELEASES));
    }

    #[test]
    fn a_flood_is_cut_off_but_releases_still_pass() {
        let now = Instant::now();
        let (mut gate, injected) = holding_everything(now);
        (0..100_000).for_each(|_| gate.admit(Input::MoveBy(1, 1), now));
        assert_eq!(injected.try_iter().count(), 5000 - 3);
        RELEASES.iter().cycle().take(30).for_each(|&input| gate.admit(input, now));
        assert!(injected.try_iter().eq(RELEASES));
        gate.admit(Input::MoveBy(1, 1), now + BURST);
        assert_eq!(injected.try_iter().count(), 1);
    }

    #[test]
    fn invalid_and_repeated_input_is_dropped() {
        let now = Instant::now();
        let (mut gate, injected) = holding_everything(now);
        for code in [0, 30, 116, 248, 0x110, u16::MAX] {
            gate.admit(Input::Key { code, down: true }, now);
        }
        gate.admit(Input::Pad(4, Pad::default()), now);
        assert_eq!(injected.try_iter().count(), 0);
    }
}
