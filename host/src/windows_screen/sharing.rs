//! Sharing one duplication among players. A process may duplicate a monitor only once, so whichever of
//! their threads asks first takes the next frame for all.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::{Monitor, Progress};
use crate::DuplicationError;
use crate::lock;

/// Windows holds the device's lock for as long as it waits for a frame, which would keep other players
/// from drawing. So with several players nobody waits there, and each asks this often instead.
const SHARED_POLL: Duration = Duration::from_millis(1);

/// A monitor that is being duplicated.
pub trait DuplicatedOutput {
    /// Waits for a frame for no longer than `timeout`, and adds what it brings to the progress.
    fn take_frame(&mut self, timeout: Duration) -> Result<(), DuplicationError>;

    fn progress(&self) -> &Progress;
}

/// Finds the duplication that other players have open.
pub struct OutputPool<O>(Mutex<Latest<O>>);

struct Latest<O> {
    shared: Weak<SharedOutput<O>>,
    /// Finding that out takes a Direct3D device, which is slow to make where it is emulated.
    is_not_implemented: bool,
    has_opened: bool,
}

struct SharedOutput<O> {
    monitor_name: String,
    /// An error replaces the output for every player, since no other can be opened while that exists.
    output: Mutex<Result<O, DuplicationError>>,
}

/// One player's use of an output, which is closed when the last player leaves.
pub struct OutputHandle<O> {
    shared: Arc<SharedOutput<O>>,
    seen: Progress,
}

impl<O> OutputPool<O> {
    pub fn new() -> Self {
        Self(Mutex::new(Latest {
            shared: Weak::new(),
            is_not_implemented: false,
            has_opened: false,
        }))
    }

    /// Whether any output has ever been opened.
    pub fn has_opened(&self) -> bool {
        lock(&self.0).has_opened
    }

    /// Calls `open` unless the monitor is being duplicated already.
    pub fn join(
        &self,
        monitor: &Monitor,
        open: impl FnOnce() -> Result<O, DuplicationError>,
    ) -> Result<OutputHandle<O>, DuplicationError> {
        let mut latest = lock(&self.0);
        if latest.is_not_implemented {
            return Err(DuplicationError::NotImplemented);
        }
        let usable = (latest.shared.upgrade())
            .filter(|it| it.monitor_name == monitor.name && lock(&it.output).is_ok());
        let shared = match usable {
            Some(shared) => shared,
            None => {
                let output = open().inspect_err(|&error| {
                    latest.is_not_implemented = error == DuplicationError::NotImplemented;
                })?;
                let monitor_name = monitor.name.clone();
                Arc::new(SharedOutput { monitor_name, output: Mutex::new(Ok(output)) })
            }
        };
        (latest.shared, latest.has_opened) = (Arc::downgrade(&shared), true);
        Ok(OutputHandle { shared, seen: Progress::default() })
    }
}

impl<O: DuplicatedOutput> OutputHandle<O> {
    /// Waits for news, for no longer than `timeout`.
    pub fn update(&mut self, timeout: Duration) -> Result<Progress, DuplicationError> {
        let is_alone = Arc::strong_count(&self.shared) == 1;
        if !is_alone {
            std::thread::sleep(timeout.min(SHARED_POLL));
        }
        self.seen = self.with(|output| {
            let may_wait = is_alone && *output.progress() == self.seen;
            output.take_frame(if may_wait { timeout } else { Duration::ZERO })?;
            Ok(output.progress().clone())
        })?;
        Ok(self.seen.clone())
    }

    /// Lends the output to `work`. If that fails, the output is closed for every player.
    pub fn with<T>(
        &self,
        work: impl FnOnce(&mut O) -> Result<T, DuplicationError>,
    ) -> Result<T, DuplicationError> {
        let mut output = lock(&self.shared.output);
        let result = output.as_mut().map_err(|error| *error).and_then(work);
        result.inspect_err(|&error| *output = Err(error))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::collections::VecDeque;

    use super::super::Area;
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(1);

    #[derive(Default)]
    struct Script {
        frames: VecDeque<Result<(), DuplicationError>>,
        timeouts: Vec<Duration>,
        is_open: bool,
    }

    struct Output<'a>(&'a RefCell<Script>, Progress);

    impl DuplicatedOutput for Output<'_> {
        fn take_frame(&mut self, timeout: Duration) -> Result<(), DuplicationError> {
            let mut script = self.0.borrow_mut();
            script.timeouts.push(timeout);
            self.1.pictures += u64::from(script.frames.pop_front().transpose()?.is_some());
            Ok(())
        }

        fn progress(&self) -> &Progress {
            &self.1
        }
    }

    impl Drop for Output<'_> {
        fn drop(&mut self) {
            self.0.borrow_mut().is_open = false;
        }
    }

    fn monitor() -> Monitor {
        Monitor::new("DISPLAY1", Area::default(), true)
    }

    fn join<'a>(
        pool: &OutputPool<Output<'a>>,
        script: &'a RefCell<Script>,
    ) -> OutputHandle<Output<'a>> {
        let open = || {
            assert!(!std::mem::replace(&mut script.borrow_mut().is_open, true), "opened twice");
            Ok(Output(script, Progress::default()))
        };
        pool.join(&monitor(), open).unwrap()
    }

    #[test]
    fn every_player_hears_of_every_picture_and_only_a_lone_one_waits_in_windows() {
        let script = RefCell::new(Script::default());
        let pool = OutputPool::new();
        let pictures = |handle: &mut OutputHandle<_>| handle.update(TIMEOUT).unwrap().pictures;
        let mut first = join(&pool, &script);
        script.borrow_mut().frames.push_back(Ok(()));
        assert_eq!(pictures(&mut first), 1);
        let mut second = join(&pool, &script);
        assert_eq!(pictures(&mut second), 1);
        script.borrow_mut().frames.push_back(Ok(()));
        assert_eq!(pictures(&mut first), 2);
        drop(first);
        // The picture that the other player took is not held back by a wait for the next.
        assert_eq!([pictures(&mut second), pictures(&mut second)], [2, 2]);
        let none = Duration::ZERO;
        assert_eq!(script.borrow().timeouts, [TIMEOUT, none, none, none, TIMEOUT]);
        drop(second);
        assert!(!script.borrow().is_open && pool.has_opened());
    }

    #[test]
    fn a_lost_duplication_can_be_opened_again_before_every_player_has_noticed() {
        let script = RefCell::new(Script::default());
        let pool = OutputPool::new();
        let (mut first, mut second) = (join(&pool, &script), join(&pool, &script));
        script.borrow_mut().frames.extend([Err(DuplicationError::Lost), Ok(())]);
        assert_eq!(first.update(TIMEOUT), Err(DuplicationError::Lost));
        first = join(&pool, &script);
        assert_eq!(first.update(TIMEOUT).unwrap().pictures, 1);
        assert_eq!(second.update(TIMEOUT), Err(DuplicationError::Lost));
        assert_eq!(join(&pool, &script).update(TIMEOUT).unwrap().pictures, 1);
    }

    #[test]
    fn only_a_system_with_no_duplication_is_never_asked_again() {
        use DuplicationError::{Busy, Denied, NotImplemented};
        let pool = OutputPool::<()>::new();
        let errors =
            [Busy, NotImplemented, Denied].map(|it| pool.join(&monitor(), || Err(it)).err());
        assert_eq!(errors, [Busy, NotImplemented, NotImplemented].map(Some));
        assert!(!pool.has_opened());
    }
}
