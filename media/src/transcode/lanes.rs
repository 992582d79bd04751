//! Several frames in flight, in order, with no queue between the stages.
//!
//! Each lane is a thread that reads a frame, works on it and writes it. Lanes take turns to read and
//! to write, and work at the same time. So the stages overlap, nothing is copied from one to the
//! next, memory is one frame a lane, and a single lane is a plain loop on the caller's thread.
//!
//! One frame that is done early is set aside for the lane before it to write. Without that, a fast
//! core would keep the pace of a slow or busy one.

use std::num::NonZeroUsize;
use std::sync::{Condvar, Mutex, PoisonError};

use ondine_codec::Backend;

use crate::Result;

/// One to code while the other moves a whole picture in or out; the coded side is a tenth of that.
/// The codec spreads each frame over the cores itself, and a third lane would cost 55 MB at 4K.
const MOST_LANES: usize = 2;

/// How many lanes `threads` allows, and the back end that each is to use.
pub fn plan(backend: &Backend, threads: Option<NonZeroUsize>) -> (usize, Backend) {
    let threads = threads.or_else(|| std::thread::available_parallelism().ok());
    let count = threads.map_or(1, usize::from).min(MOST_LANES);
    match backend {
        Backend::Cpu(cpu) => (count, Backend::Cpu(cpu.for_one_of(count))),
        other => (count, other.clone()),
    }
}

struct Reading<R> {
    read: R,
    tickets: u64,
    ended: bool,
}

struct Writing<W, Output> {
    write: W,
    turn: u64,
    /// A frame that was done before its turn, with its ticket.
    early: Option<(u64, Result<Output>)>,
    result: Result<()>,
    /// A lane has panicked, and its turn will never come.
    abandoned: bool,
}

impl<W, Output> Writing<W, Output> {
    fn has_ended(&self) -> bool {
        self.abandoned || self.result.is_err()
    }

    /// Writes the frame whose turn it is, and then the early one if that is next.
    fn advance<Lane>(&mut self, lane: &mut Lane, output: Result<Output>)
    where
        W: FnMut(&mut Lane, Output) -> Result<()>,
    {
        self.result = output.and_then(|output| (self.write)(lane, output));
        self.turn += 1;
        let is_due = |(ticket, _): &mut (u64, _)| *ticket == self.turn && self.result.is_ok();
        if let Some((_, output)) = self.early.take_if(is_due) {
            self.advance(lane, output);
        }
    }
}

/// Runs until `read` has no more, or to the first failure in the order of the frames. Everything
/// before that failure has been written, and nothing after it.
///
/// An output is written with the lane that made it, unless it has been through `detach`, which must
/// copy into it whatever `write` would take from that lane.
pub fn run<Lane: Send, Input, Output: Send>(
    lanes: impl IntoIterator<Item = Lane>,
    read: impl FnMut() -> Option<Input> + Send,
    work: impl Fn(&mut Lane, Input) -> Result<Output> + Sync,
    detach: impl Fn(&mut Lane, Output) -> Result<Output> + Sync,
    write: impl FnMut(&mut Lane, Output) -> Result<()> + Send,
) -> Result<()> {
    let reading = Mutex::new(Reading { read, tickets: 0, ended: false });
    let writing =
        Mutex::new(Writing { write, turn: 0, early: None, result: Ok(()), abandoned: false });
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
            let waiting = |writing: &mut Writing<_, _>| {
                writing.turn != ticket && writing.early.is_some() && !writing.has_ended()
            };
            let turn = writing.lock().and_then(|writing| turned.wait_while(writing, waiting));
            let Some(mut writing) = turn.ok().filter(|writing| !writing.has_ended()) else {
                return;
            };
            if writing.turn != ticket {
                writing.early = Some((ticket, output.and_then(|output| detach(&mut lane, output))));
                continue;
            }
            writing.advance(&mut lane, output);
            turned.notify_all();
            if writing.has_ended() {
                return;
            }
        }
    };
    std::thread::scope(|scope| {
        let mut lanes = lanes.into_iter();
        let own = lanes.next().expect("there is at least one lane");
        // A thread that cannot start, for lack of memory, leaves its share to the others.
        let spawn = |lane| std::thread::Builder::new().spawn_scoped(scope, || run_lane(lane));
        lanes.for_each(|lane| drop(spawn(lane)));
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
    use std::time::Duration;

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
        let result = run([(); 3], || numbers.next(), work, |(), number| Ok(number), write);
        assert!(matches!(result, Err(Error::Stopped)));
        assert_eq!(written, Vec::from_iter(0..50));
    }

    #[test]
    fn a_lane_goes_on_past_a_slow_frame() {
        let (mut numbers, mut written) = (0..20, Vec::new());
        let (third_started, started) = (Mutex::new(false), Condvar::new());
        let work = |held: &mut u32, number| {
            *held = number;
            let mut third = third_started.lock().unwrap();
            *third |= number == 2;
            started.notify_all();
            let patience = Duration::from_secs(60);
            let waited =
                started.wait_timeout_while(third, patience, |third| number == 0 && !*third);
            assert!(!waited.unwrap().1.timed_out());
            Ok(None)
        };
        let write = |held: &mut u32, copy: Option<u32>| {
            written.push(copy.unwrap_or(*held));
            Ok(())
        };
        run([0; 2], || numbers.next(), work, |held, _| Ok(Some(*held)), write).unwrap();
        assert_eq!(written, Vec::from_iter(0..20));
    }
}
