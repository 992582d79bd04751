//! Frame threading: several frames are in flight at once, and are written in order.
//!
//! Each worker is a thread that reads a frame, processes it and writes it. Workers take turns to
//! read and to write, but process their frames at the same time. The stages therefore overlap with
//! no queues and no copies between them, and each worker holds only one frame. A single worker is a
//! plain loop on the caller's thread.
//!
//! A worker that finishes before its turn leaves its frame for the worker before it to write, and
//! starts on another. Otherwise a fast core would be held to the speed of a slow or busy one. Only
//! one frame can wait like this, which bounds the memory.
//!
//! Predicted frames must pass through one encoder or decoder in order. The workers then share it, and
//! each locks it while it still has the turn to read, which keeps the order. Only reading and writing
//! overlap with the coding. Giving each worker a run of frames instead would mean holding whole runs in
//! memory.

use std::num::NonZeroUsize;
use std::sync::{Condvar, Mutex, PoisonError};

use ondine_codec::Backend;

use crate::Result;

/// Two workers let one code a frame while the other reads or writes a picture. The codec already
/// spreads each frame over the cores, and a third worker would cost 55 MB more at 4K.
const MAX_WORKERS: usize = 2;

/// How a job's threads are shared out.
pub struct Plan {
    pub workers: usize,
    /// The back end for each worker. On the CPU it is limited to that worker's share of the cores.
    backend: Backend,
}

impl Plan {
    /// No `threads` means one for each core.
    pub fn new(backend: &Backend, threads: Option<NonZeroUsize>) -> Self {
        let threads = threads.or_else(|| std::thread::available_parallelism().ok());
        let workers = threads.map_or(1, usize::from).min(MAX_WORKERS);
        let backend = match backend {
            Backend::Cpu(cpu) => Backend::Cpu(cpu.for_one_of(workers)),
            other => other.clone(),
        };
        Self { workers, backend }
    }

    /// Makes the state of each worker.
    pub fn workers<Worker>(&self, new: impl Fn(&Backend) -> Worker) -> Vec<Worker> {
        (0..self.workers).map(|_| new(&self.backend)).collect()
    }
}

struct Reading<R> {
    read: R,
    frames_read: u64,
    ended: bool,
}

struct Writing<W, Output> {
    write: W,
    /// The index of the next frame to write.
    turn: u64,

    early: Option<Early<Output>>,
    result: Result<()>,
    /// A worker has panicked, and its turn will never come.
    abandoned: bool,
}

/// A frame that was finished before its turn.
struct Early<Output> {
    index: u64,
    output: Result<Output>,
}

impl<W, Output> Writing<W, Output> {
    fn has_ended(&self) -> bool {
        self.abandoned || self.result.is_err()
    }

    /// Writes the frame whose turn it is, and then the early one if that is next.
    fn advance<Worker>(&mut self, worker: &mut Worker, output: Result<Output>)
    where
        W: FnMut(&mut Worker, Output) -> Result<()>,
    {
        self.result = output.and_then(|output| (self.write)(worker, output));
        self.turn += 1;
        let is_due = |early: &mut Early<_>| early.index == self.turn && self.result.is_ok();
        if let Some(Early { output, .. }) = self.early.take_if(is_due) {
            self.advance(worker, output);
        }
    }
}

/// Runs until `read` has no more, or to the first failure in the order of the frames. Everything
/// before that failure has been written, and nothing after it.
///
/// `write` is given the worker that made the output, and may take data from it, such as a decoder's
/// picture. The exception is an output that was finished early, which another worker writes. It
/// first goes through `detach`, which must copy that data into it.
pub fn run<Worker: Send, Input, Output: Send>(
    workers: impl IntoIterator<Item = Worker>,
    read: impl FnMut() -> Option<Input> + Send,
    work: impl Fn(&mut Worker, Input) -> Result<Output> + Sync,
    detach: impl Fn(&mut Worker, Output) -> Result<Output> + Sync,
    write: impl FnMut(&mut Worker, Output) -> Result<()> + Send,
) -> Result<()> {
    let reading = Mutex::new(Reading { read, frames_read: 0, ended: false });
    let writing =
        Mutex::new(Writing { write, turn: 0, early: None, result: Ok(()), abandoned: false });
    let turned = Condvar::new();
    let next = || {
        let mut reading = reading.lock().ok().filter(|reading| !reading.ended)?;
        let input = (reading.read)();
        reading.ended = input.is_none();
        reading.frames_read += 1;
        Some((reading.frames_read - 1, input?))
    };
    let run_worker = |mut worker: Worker| {
        let _wake_others = scopeguard::guard_on_unwind((), |()| {
            writing.lock().unwrap_or_else(PoisonError::into_inner).abandoned = true;
            turned.notify_all();
        });
        while let Some((index, input)) = next() {
            let output = work(&mut worker, input);
            let waiting = |writing: &mut Writing<_, _>| {
                writing.turn != index && writing.early.is_some() && !writing.has_ended()
            };
            let turn = writing.lock().and_then(|writing| turned.wait_while(writing, waiting));
            let Some(mut writing) = turn.ok().filter(|writing| !writing.has_ended()) else {
                return;
            };
            if writing.turn != index {
                let output = output.and_then(|output| detach(&mut worker, output));
                writing.early = Some(Early { index, output });
                continue;
            }
            writing.advance(&mut worker, output);
            turned.notify_all();
            if writing.has_ended() {
                return;
            }
        }
    };
    std::thread::scope(|scope| {
        let mut workers = workers.into_iter();
        let own = workers.next().expect("there is at least one worker");
        // A thread that cannot start, for lack of memory, leaves its share to the others.
        let spawn = |worker| std::thread::Builder::new().spawn_scoped(scope, || run_worker(worker));
        workers.for_each(|worker| drop(spawn(worker)));
        run_worker(own);
    });
    writing.into_inner().expect("a panic has left through the scope").result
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
    fn a_worker_goes_on_past_a_slow_frame() {
        let (mut numbers, mut written) = (0..20, Vec::new());
        let (third_started, started) = (Mutex::new(false), Condvar::new());
        let work = |held: &mut u32, number| {
            *held = number;
            let mut third = third_started.lock().unwrap();
            *third |= number == 2;
            started.notify_all();
            let timeout = Duration::from_secs(60);
            let waited = started.wait_timeout_while(third, timeout, |third| number == 0 && !*third);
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
