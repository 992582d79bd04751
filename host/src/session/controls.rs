//! A player's keyboard, mouse and gamepads on the host, each of which may fail and come back.

use std::time::Instant;

use ondine_stream::{HeldInputs, Input, Key, Locks};

use super::RETRY_INTERVAL;
use crate::Error;
use crate::input::{Injector, InputFilter};

/// Shift and Insert. Unlike Ctrl+V, they paste in terminals too, and in every keyboard layout.
const PASTE_KEYS: [Key; 2] = [Key(0x07_00e1), Key(0x07_0049)];

/// Passes on what the filter admits, and leaves nothing held down when it is gone.
pub struct Controls<'a> {
    filter: InputFilter,
    keyboard_and_mouse: Device<'a>,
    gamepads: Device<'a>,
    /// The player's locks, until there is a keyboard to set them on.
    unset_locks: Option<Locks>,
}

impl<'a> Controls<'a> {
    /// Gamepads are opened only when one is used.
    pub fn new(keyboard_and_mouse: Device<'a>, gamepads: Device<'a>) -> Self {
        let filter = InputFilter::new(Instant::now());
        Self { filter, keyboard_and_mouse, gamepads, unset_locks: None }
    }

    pub fn admit(&mut self, input: Input, now: Instant) {
        if self.filter.admit(input, now) {
            self.inject(input, now);
        }
    }

    pub fn set_locks(&mut self, locks: Locks, now: Instant) {
        self.unset_locks = Some(locks);
        self.flush(now);
    }

    /// Sends what the devices have held back, and notices if the keyboard and mouse have gone or come.
    pub fn flush(&mut self, now: Instant) {
        self.keyboard_and_mouse.act(now, self.filter.held(), |injector| {
            self.unset_locks.take().map_or(Ok(()), |locks| injector.set_locks(locks))?;
            injector.flush()
        });
        if self.gamepads.injector.is_some() {
            self.gamepads.act(now, self.filter.held(), |injector| injector.flush());
        }
    }

    /// See [`Injector::next_flush`].
    pub fn next_flush(&self) -> Option<Instant> {
        self.keyboard_and_mouse.injector.as_ref()?.next_flush()
    }

    /// Wakes a sleeping screen. Returns false if there is no mouse to do that with yet.
    pub fn wake(&mut self, now: Instant) -> bool {
        self.keyboard_and_mouse.act(now, self.filter.held(), |injector| injector.wake());
        self.keyboard_and_mouse.injector.is_some()
    }

    /// Presses the keys that paste, after letting go of the chord that asked for it.
    pub fn paste(&mut self, now: Instant) {
        self.release(now);
        let presses = PASTE_KEYS.map(|key| Input::Key { key, down: true });
        let releases = PASTE_KEYS.map(|key| Input::Key { key, down: false });
        presses.into_iter().chain(releases.into_iter().rev()).for_each(|it| self.admit(it, now));
    }

    /// Lets go of every key, button and stick.
    pub fn release(&mut self, now: Instant) {
        self.filter.release().for_each(|input| self.inject(input, now));
    }

    /// Lets go of everything and removes the devices. Using one opens it again, if that is allowed.
    pub fn close(&mut self) {
        self.keyboard_and_mouse.close(self.filter.held());
        self.gamepads.close(self.filter.held());
    }

    fn inject(&mut self, input: Input, now: Instant) {
        let device = match input {
            Input::Pad { .. } => &mut self.gamepads,
            _ => &mut self.keyboard_and_mouse,
        };
        device.act(now, self.filter.held(), |injector| injector.inject(input));
    }
}

impl Drop for Controls<'_> {
    fn drop(&mut self) {
        self.close();
    }
}

/// An injector that is opened when it is needed, and again a while after it has failed.
pub struct Device<'a> {
    open: Box<dyn Fn() -> Result<Box<dyn Injector>, Error> + 'a>,
    report: Box<dyn Fn(Result<(), Error>) + 'a>,
    injector: Option<Box<dyn Injector>>,
    retry_at: Option<Instant>,
}

impl<'a> Device<'a> {
    /// `report` hears how each use went.
    pub fn new(
        open: impl Fn() -> Result<Box<dyn Injector>, Error> + 'a,
        report: impl Fn(Result<(), Error>) + 'a,
    ) -> Self {
        Self { open: Box::new(open), report: Box::new(report), injector: None, retry_at: None }
    }

    /// Does nothing while the injector cannot be had.
    fn act(
        &mut self,
        now: Instant,
        held: &HeldInputs,
        action: impl FnOnce(&mut dyn Injector) -> Result<(), Error>,
    ) {
        if self.retry_at.is_some_and(|time| now < time) {
            return;
        }
        let injector = self.injector.take().map_or_else(&self.open, Ok);
        match injector.and_then(|injector| action(&mut **self.injector.insert(injector))) {
            Ok(()) => (self.report)(Ok(())),
            Err(Error::Starting) => {}
            Err(error) => {
                self.close(held);
                self.retry_at = Some(now + RETRY_INTERVAL);
                (self.report)(Err(error));
            }
        }
    }

    /// This is the last chance to let go of what the injector holds down, even if it has failed.
    fn close(&mut self, held: &HeldInputs) {
        if let Some(mut injector) = self.injector.take() {
            held.clone().release().for_each(|input| drop(injector.inject(input)));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Receiver, Sender, channel};

    use ondine_stream::{Button, Pad};

    use super::*;

    /// Like a real injector, it ignores the input of the other kind of device.
    struct Recorder {
        injected: Sender<Input>,
        is_gamepad: bool,
    }

    impl Injector for Recorder {
        fn inject(&mut self, input: Input) -> Result<(), Error> {
            if input == FAILS {
                return Err(Error::NoDisplay);
            }
            if self.is_gamepad == matches!(input, Input::Pad { .. }) {
                self.injected.send(input).ok();
            }
            Ok(())
        }
    }

    const KEY_A: Key = Key(0x07_0004);
    const FAILS: Input = Input::PointerPosition { x: 0, y: 0 };
    const MOTION: Input = Input::MouseMotion { right: 1, down: 1 };
    const RELEASES: [Input; 3] = [
        Input::Key { key: KEY_A, down: false },
        Input::Button { button: Button::Left, down: false },
        Input::Pad { index: 1, state: Pad { buttons: 0, sticks: [0; 4], triggers: [0; 2] } },
    ];

    fn holding_everything() -> (Controls<'static>, Receiver<Input>, Instant) {
        let (sender, injected) = channel();
        let device = |is_gamepad| {
            let sender = sender.clone();
            Device::new(
                move || Ok(Box::new(Recorder { injected: sender.clone(), is_gamepad })),
                drop,
            )
        };
        let (mut controls, now) = (Controls::new(device(false), device(true)), Instant::now());
        controls.admit(Input::Key { key: KEY_A, down: true }, now);
        controls.admit(Input::Button { button: Button::Left, down: true }, now);
        let state = Pad { sticks: [0, 20_000, 0, 0], ..Pad::default() };
        controls.admit(Input::Pad { index: 1, state }, now);
        assert_eq!(injected.try_iter().count(), 3);
        (controls, injected, now)
    }

    #[test]
    fn everything_is_let_go_when_the_player_leaves() {
        let (controls, injected, _) = holding_everything();
        drop(controls);
        assert!(injected.try_iter().eq(RELEASES));
    }

    #[test]
    fn a_device_that_fails_lets_go_and_comes_back() {
        let (mut controls, injected, now) = holding_everything();
        controls.admit(FAILS, now);
        controls.admit(MOTION, now);
        assert_eq!(injected.try_iter().collect::<Vec<_>>(), RELEASES[..2]);
        controls.admit(MOTION, now + RETRY_INTERVAL);
        assert!(injected.try_iter().eq([MOTION]));
    }

    #[test]
    fn gamepads_are_flushed_but_not_opened_for_it() {
        let (uses, now) = (std::cell::Cell::new(0), Instant::now());
        let open = || -> Result<Box<dyn Injector>, Error> {
            Ok(Box::new(Recorder { injected: channel().0, is_gamepad: true }))
        };
        let gamepads = Device::new(open, |_| uses.set(uses.get() + 1));
        let mut controls = Controls::new(Device::new(open, drop), gamepads);
        controls.flush(now);
        assert_eq!(uses.get(), 0);
        controls.admit(RELEASES[2], now);
        controls.flush(now);
        assert_eq!(uses.get(), 2);
    }

    #[test]
    fn a_flood_is_cut_off_but_releases_still_pass() {
        let (mut controls, injected, now) = holding_everything();
        (0..100_000).for_each(|_| controls.admit(MOTION, now));
        assert_eq!(injected.try_iter().count(), 5000 - 3);
        RELEASES.iter().cycle().take(30).for_each(|&input| controls.admit(input, now));
        assert!(injected.try_iter().eq(RELEASES));
        controls.admit(MOTION, now + std::time::Duration::from_millis(500));
        assert_eq!(injected.try_iter().count(), 1);
    }

    #[test]
    fn invalid_and_repeated_input_is_dropped() {
        let (mut controls, injected, now) = holding_everything();
        // No key, the key that is down, Power, Sleep, Wake Up, a key past X11's codes, and a button.
        for usage in [0, KEY_A.0, 0x07_0066, 0x01_0082, 0x01_0083, 0x0c_009c, 0x09_0001, u32::MAX] {
            controls.admit(Input::Key { key: Key(usage), down: true }, now);
        }
        controls.admit(Input::Pad { index: 4, state: Pad::default() }, now);
        assert_eq!(injected.try_iter().count(), 0);
    }
}
