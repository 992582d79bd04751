//! The codec's thread pool, on Web Workers that share the module's memory.
//!
//! A browser starts a worker only while its parent is idle, so Rust cannot start one and then wait for it.
//! `page/module.ts` starts them first. Each calls [`run_thread`], which waits until [`start_pool`] has work for it.

use std::sync::{Condvar, Mutex, OnceLock, PoisonError};

use ondine_codec::{Backend, Cpu, InstructionSet};
use wasm_bindgen::prelude::*;

/// The pool's threads that no worker has taken yet.
static UNCLAIMED: Mutex<Vec<Box<dyn FnOnce() + Send>>> = Mutex::new(Vec::new());
static OFFERED: Condvar = Condvar::new();
static POOL: OnceLock<Cpu> = OnceLock::new();

/// Makes the calling worker a thread of the pool. It never returns.
#[wasm_bindgen(js_name = runThread)]
pub fn run_thread() {
    let unclaimed = UNCLAIMED.lock().unwrap_or_else(PoisonError::into_inner);
    let unclaimed = OFFERED.wait_while(unclaimed, |unclaimed| unclaimed.is_empty());
    let body = unclaimed.unwrap_or_else(PoisonError::into_inner).pop();
    body.expect("the wait ends only when there is one")();
}

/// Makes a pool of the calling worker and `others` more, which are in `runThread` or about to be.
#[wasm_bindgen(js_name = startPool)]
pub fn start_pool(others: usize) -> Result<(), JsError> {
    let cpu = Cpu::on_own_threads(InstructionSet::best(), others, |body| {
        UNCLAIMED.lock().unwrap_or_else(PoisonError::into_inner).push(body);
        OFFERED.notify_one();
        Ok(())
    })?;
    POOL.set(cpu).map_err(|_| JsError::new("the pool has already been started"))
}

/// The CPU back end, on the pool if that has been started, and otherwise on the calling thread alone.
pub fn backend() -> Backend {
    let alone = || {
        Cpu::new(InstructionSet::best(), Some(std::num::NonZeroUsize::MIN))
            .expect("only starting a thread can fail")
    };
    Backend::Cpu(POOL.get().cloned().unwrap_or_else(alone))
}
