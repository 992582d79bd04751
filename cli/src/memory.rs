//! Running out of memory, as an error like any other.
//!
//! Rust's own answer is to abort, and stable Rust has no hook for it. Pictures are allocated in too
//! many libraries for each to be made fallible, so the allocator itself ends the process tidily.

#![allow(unsafe_code, reason = "an allocator can only be written with it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::cures::media::OUT_OF_MEMORY;
use crate::terminal::printable;

#[global_allocator]
static ALLOCATOR: Reporting = Reporting;

/// The system's allocator, except that it never returns null.
struct Reporting;

// SAFETY: each method passes its arguments to the system's allocator, and either returns that
// one's result or ends the process without unwinding.
unsafe impl GlobalAlloc for Reporting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        checked(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller upholds the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() { report_and_exit() } else { block }
}

#[cold]
fn report_and_exit() -> ! {
    static REPORTED: AtomicBool = AtomicBool::new(false);
    thread_local!(static IS_REPORTING: Cell<bool> = const { Cell::new(false) });
    let mut log = std::io::stderr();
    // Naming the files needs a little memory too. If even that is lacking, the line just ends.
    if !IS_REPORTING.replace(true) {
        while REPORTED.swap(true, Ordering::Relaxed) {
            // Another thread is reporting, and is about to end the process.
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        // With standard error closed there is nobody left to tell.
        let _ = write!(log, "error: out of memory; {OUT_OF_MEMORY}");
        for file in ondine_media::abandon_unfinished() {
            let _ = write!(log, "; what was written is in {}", printable(&file.to_string_lossy()));
        }
    }
    let _ = writeln!(log);
    crate::platform::exit_at_once(1)
}
