//! The CPU back end: the reference's bytes and pixels from SIMD kernels. See `docs/cpu.md`.

mod block;
mod buffer;
mod colour;
mod conceal;
mod decoder;
mod encoder;
mod motion;
mod packed;
mod pairs;
mod prediction;
mod pyramid;
mod pyrowave;
pub(crate) mod samples;
mod scale;
pub(crate) mod simd;
mod strips;
mod threads;
mod tile;
mod tile_coder;
mod tile_store;
mod tree;
mod wavelet;
#[cfg(feature = "kernel-benchmarks")]
mod workloads;

use std::fmt;
use std::num::NonZeroUsize;

pub(crate) use colour::convert_to_ycbcr;
pub(crate) use conceal::conceal;
pub(crate) use decoder::CpuDecoder;
pub(crate) use encoder::encoder;
pub(crate) use motion::unpack_motion;
pub(crate) use prediction::CpuPredictedDecoder;
pub(crate) use scale::CpuScaler;
pub use simd::InstructionSet;
use threads::Threads;
use tile::Coder;
#[cfg(feature = "kernel-benchmarks")]
pub use workloads::each_kernel;

use crate::Error;

/// Beyond this many threads, a frame has too little work to share.
const MOST_THREADS_BY_DEFAULT: NonZeroUsize = NonZeroUsize::new(16).unwrap();

/// The CPU back end. Its encoders and decoders share its threads.
#[derive(Clone)]
pub struct Cpu {
    set: InstructionSet,
    threads: Threads,
}

impl Cpu {
    /// A back end whose `threads` share each frame: by default one a core, up to sixteen.
    /// With one, the work is done on the caller's own thread.
    pub fn new(set: InstructionSet, threads: Option<NonZeroUsize>) -> Result<Self, Error> {
        let cores = || std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        let count = threads.unwrap_or_else(|| cores().min(MOST_THREADS_BY_DEFAULT));
        Ok(Self { set, threads: Threads::new(count)? })
    }

    /// A back end for places where the standard library cannot start threads, such as a browser.
    ///
    /// The calling thread shares each frame with `others` more. `start` is given the work of each, and
    /// must have a thread run it. A thread can make only one such back end, and must be allowed to block.
    pub fn on_own_threads(
        set: InstructionSet,
        others: usize,
        start: impl FnMut(Box<dyn FnOnce() + Send>) -> std::io::Result<()>,
    ) -> Result<Self, Error> {
        Ok(Self { set, threads: Threads::with_caller(others, start)? })
    }

    /// The back end for one of `callers` threads that each code frames of their own at once.
    ///
    /// If they are enough to fill its cores, each works alone: a frame then stays in one core's
    /// cache, and no thread waits for another between stages.
    pub fn for_one_of(&self, callers: usize) -> Self {
        let alone = callers >= self.threads.count();
        Self { set: self.set, threads: if alone { Threads::CALLER } else { self.threads.clone() } }
    }

    pub(crate) fn instruction_set(&self) -> InstructionSet {
        self.set
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.threads.count();
        let plural = if count == 1 { "" } else { "s" };
        write!(formatter, "cpu ({}, {count} thread{plural})", self.set)
    }
}
