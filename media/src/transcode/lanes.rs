//! Several frames in flight, in order, with no queue between the stages.
//!
//! Each lane is a thread that reads a frame, works on it and writes it. Lanes take turns to read and
//! to write, and work at the same time. So the stages overlap, nothing is copied from one to the
//! next, memory is one frame a lane, and a single lane is a plain loop on the caller's thread.

use std::num::NonZeroUsize;
use std::sync::{Condvar, Mutex, PoisonError};

use crate::Result;

/// One to code while the other moves a whole picture in or out; the coded side is a tenth of that.
/// The codec spreads each frame over the cores itself, and a third lane would cost 55 MB at 4K.
const MOST_LANES: usize = 2;

/// How many lanes `threads` allows.
pub fn count(threads: Option<NonZeroUsize>) -> usize {
    let threads = threads.or_else(|| std::thread::available_parallelism().ok());
    threads.map_or(1, usize::from).min(MOST_LANES)
}

struct Reading<R> {
    read: R,
    tickets: u64,
    ended: bool,
}

struct Writing<W> {
    write: W,
    turn: u64,
    result: Result<()>,
    /// A lane has panicked, and its turn will never come.
    abandoned: bool,
}

/// Runs until `read` has no more, or to the first failure in the order of the frames. Everything
/// before that failure has been written, and nothing after it.
pub fn run<Lane: Send, Input, Output>(
    lanes: impl IntoIterator<Item = Lane>,
    read: impl FnMut() -> Option<Input> + Send,
    work: impl Fn(&mut Lane, Input) -> Result<Output> + Sync,
    write: impl FnMut(&mut Lane, Output) -> Result<()> + Send,
) -> Result<()> {
    let reading = Mutex::new(Reading { read, tickets: 0, ended: false });
    let writing = Mutex::new(Writing { write, turn: 0, result: Ok(()), abandoned: false });
    let turned = Condvar::new();
    let next = || {
        let mut reading = reading.lock().ok().filter(|reading| !reading.ended)?;
        let input = (reading.read)();
        reading.ended = input.is_none();
        reading.tickets += 1;
        Some((reading.tickets - 1, input?))
    };
    let run_lane = |mut lane: Lane| {
        let _release = OnPanic(|| {
            writing.lock().unwrap_or_else(PoisonError::into_inner).abandoned = true;
            turned.notify_all();
        });
        while let Some((ticket, input)) = next() {
            let output = work(&mut lane, input);
            let waiting = |writing: &mut Writing<_>| writing.turn != ticket && !writing.abandoned;
            let turn = writing.lock().and_then(|writing| turned.wait_while(writing, waiting));
            let Some(mut writing) = turn.ok().filter(|writing| !writing.abandoned) else { return };
            if writing.result.is_ok() {
                writing.result = output.and_then(|output| (writing.write)(&mut lane, output));
            }
            writing.turn += 1;
            turned.notify_all();
            if writing.result.is_err() {
                return;
            }
        }
    };
    std::thread::scope(|scope| {
        let mut lanes = lanes.into_iter();
        let own = lanes.next().expect("there is at least one lane");
        lanes.for_each(|lane| drop(scope.spawn(|| run_lane(lane))));
        run_lane(own);
    });
    writing.into_inner().expect("a panic has left through the scope").result
}

struct OnPanic<F: Fn()>(F);

impl<F: Fn()> Drop for OnPanic<F> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;
    use crate::Error;

    #[test]
    fn frames_overlap_stay_in_order_and_end_at_the_first_failure() {
        let (mut numbers, mut written) = (0.., Vec::new());
        // The first three frames pass this only if they are in flight together.
        let together = Barrier::new(3);
        let work = |(): &mut (), number| match number {
            0..3 => Ok((together.wait(), number).1),
            50 => Err(Error::Stopped),
            51.. => Err(Error::SizeChanged),
            _ => Ok(number),
        };
        let write = |(): &mut (), number| {
            written.push(number);
            Ok(())
        };
        assert!(matches!(run([(); 3], || numbers.next(), work, write), Err(Error::Stopped)));
        assert_eq!(written, Vec::from_iter(0..50));
    }
}
