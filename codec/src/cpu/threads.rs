//! Shares the work of one frame among threads.

use std::io;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bumpalo::Bump;
use bumpalo::collections::CollectIn;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::Error;
use crate::geometry::Geometry;

/// What one thread of a pool runs. It returns once the pool has been dropped.
pub type ThreadBody = Box<dyn FnOnce() + Send>;

/// A pool, or the caller's own thread alone.
#[derive(Clone)]
pub struct Threads(Option<Arc<ThreadPool>>);

impl Threads {
    pub const CALLER: Self = Self(None);

    pub fn new(count: NonZeroUsize) -> Result<Self, Error> {
        if count.get() == 1 {
            return Ok(Self::CALLER);
        }
        let builder = ThreadPoolBuilder::new().num_threads(count.get());
        let pool = builder.thread_name(|index| format!("ondine-cpu-{index}")).build();
        Ok(Self(Some(Arc::new(pool.map_err(|error| Error::Threads(error.into()))?))))
    }

    /// A pool of the calling thread and `others` more, for each of which `start` is given its work.
    pub fn with_caller(
        others: usize,
        mut start: impl FnMut(ThreadBody) -> io::Result<()>,
    ) -> Result<Self, Error> {
        if others == 0 {
            return Ok(Self::CALLER);
        }
        let builder = ThreadPoolBuilder::new().num_threads(others + 1).use_current_thread();
        let pool = builder.spawn_handler(|thread| start(Box::new(|| thread.run()))).build();
        Ok(Self(Some(Arc::new(pool.map_err(|error| Error::Threads(error.into()))?))))
    }

    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(1, |pool| pool.current_num_threads())
    }

    /// Runs `work` in the pool. Around a whole frame, this saves waking the caller between stages.
    pub fn enter<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.0 {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}

/// How far down the picture a task lies: a row of any kind, and how many such rows there are.
#[derive(Clone, Copy)]
pub struct Height(pub usize, pub usize);

impl Height {
    /// The height of the middle of these rows.
    pub fn of(rows: Range<usize>, all: usize) -> Self {
        Self(rows.start + rows.end.min(all), 2 * all)
    }

    /// Tasks that are the picture's `rows` in turn, each with its number.
    pub fn by_row<T>(
        tasks: impl Iterator<Item = T>,
        rows: usize,
    ) -> impl Iterator<Item = (Self, (usize, T))> {
        tasks.enumerate().map(move |task| (Self(task.0, rows), task))
    }

    /// The height of a tile or a block.
    pub fn of_slot(geometry: &Geometry, slot: usize) -> Self {
        if slot < geometry.tiles {
            let tiles = geometry.band_of(slot).tiles();
            return Self(slot - tiles.start, tiles.len());
        }
        let block = geometry.block(slot);
        Self(block.origin.1, geometry.planes[block.planes.start].size.1)
    }
}

/// The threads that one encoder or decoder may use, with working memory for each.
pub struct WorkerPool<W> {
    threads: Threads,
    pub workers: Vec<W>,
    /// Holds the tasks of one stage, whatever their type.
    arena: Bump,
}

impl<W: Send> WorkerPool<W> {
    /// A pool for pictures of this many tiles. Small ones cannot occupy many threads.
    pub fn new(threads: &Threads, tiles: usize, worker: impl FnMut() -> W) -> Self {
        let count = threads.count().min(tiles.div_ceil(8));
        Self {
            threads: threads.clone(),
            workers: std::iter::repeat_with(worker).take(count).collect(),
            // This is several times the size of any stage's list of tasks, so that no frame has to
            // allocate.
            arena: Bump::with_capacity(32 * tiles + (32 << 10) * count),
        }
    }

    /// How many runs of rows to cut a plane into. Starting a run costs four more rows of the
    /// transform, so a single thread takes the plane whole. With several threads each gets three
    /// runs, so that one that finishes early finds some to take over.
    pub fn runs(&self) -> usize {
        if self.workers.len() == 1 { 1 } else { 3 * self.workers.len() }
    }

    /// Does every task. Each thread starts with its own stripe of the picture, so that what one
    /// stage leaves in a core's cache is there for the next. It then steals the tasks that are
    /// left, so that a thread that starts late does not delay the frame.
    pub fn share<T: Send>(
        &mut self,
        tasks: impl Iterator<Item = (Height, T)>,
        work: impl Fn(&mut W, T) + Sync,
    ) {
        if let [worker] = &mut self.workers[..] {
            return tasks.for_each(|(_, task)| work(worker, task));
        }
        self.arena.reset();
        let stripes = self.workers.len();
        let tasks = tasks.map(|(Height(row, rows), task)| Some((row * stripes / rows, task)));
        let mut tasks: bumpalo::collections::Vec<_> = tasks.collect_in(&self.arena);
        let tasks = Mutex::new(&mut tasks[..]);
        let drain = |worker: &mut W| {
            let (stripe, mut passed) = (rayon_core::current_thread_index().unwrap_or(0), 0);
            let next = || {
                let mut tasks = tasks.lock().unwrap_or_else(PoisonError::into_inner);
                while let Some(task) = tasks.get_mut(passed) {
                    passed += 1;
                    if let Some((_, own)) = task.take_if(|(home, _)| *home == stripe) {
                        return Some(own);
                    }
                }
                std::iter::from_fn(|| tasks.split_off_last_mut())
                    .find_map(|last| Some(last.take()?.1))
            };
            std::iter::from_fn(next).for_each(|task| work(worker, task));
        };
        let workers = &mut self.workers;
        self.threads.enter(|| fork(workers, &drain));
    }
}

fn fork<W: Send>(workers: &mut [W], work: &(dyn Fn(&mut W) + Sync)) {
    if let [worker] = workers {
        return work(worker);
    }
    let (first, second) = workers.split_at_mut(workers.len() / 2);
    rayon_core::join(|| fork(first, work), || fork(second, work));
}
