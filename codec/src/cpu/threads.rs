//! Shares the work of one frame among threads.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::Error;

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

/// The threads that one encoder or decoder may use, with working memory for each.
pub struct Crew<W> {
    threads: Threads,
    pub workers: Vec<W>,
}

impl<W: Send> Crew<W> {
    /// A crew for pictures of this many tiles. Small ones cannot occupy many threads.
    pub fn new(threads: &Threads, tiles: usize, worker: impl FnMut() -> W) -> Self {
        let count = threads.count().min(tiles.div_ceil(8));
        Self {
            threads: threads.clone(),
            workers: std::iter::repeat_with(worker).take(count).collect(),
        }
    }

    /// How many runs of rows to cut a plane into. Starting one costs four more rows of the
    /// transform, so a single thread takes the plane whole.
    pub fn runs(&self) -> usize {
        4 * self.workers.len() - 3
    }

    /// Does every task. Each thread takes the next when it is free, so a late one delays nobody.
    pub fn share<T>(
        &mut self,
        tasks: impl Iterator<Item = T> + Send,
        work: impl Fn(&mut W, T) + Sync,
    ) {
        let tasks = Mutex::new(tasks.fuse());
        let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let drain = |worker: &mut W| std::iter::from_fn(next).for_each(|task| work(worker, task));
        self.threads.enter(|| fork(&mut self.workers, &drain));
    }
}

fn fork<W: Send>(workers: &mut [W], work: &(dyn Fn(&mut W) + Sync)) {
    if let [worker] = workers {
        return work(worker);
    }
    let (first, second) = workers.split_at_mut(workers.len() / 2);
    rayon_core::join(|| fork(first, work), || fork(second, work));
}
