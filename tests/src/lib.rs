//! Support for the end-to-end tests in `tests/end_to_end`, which drive the real binary.
//!
//! Run them with `cargo test -p ondine --test end_to_end`. They belong to the binary's package
//! because that is what makes Cargo build it first.

mod process;
mod sandbox;

use std::io::Write;
use std::path::PathBuf;

pub use process::{Finished, Run, Running, eventually};
pub use sandbox::Sandbox;

/// `relative` under `$ONDINE_TEST_DATA`, or `None` after saying that the test is skipped.
pub fn test_data(relative: &str) -> Option<PathBuf> {
    let Some(folder) = std::env::var_os("ONDINE_TEST_DATA") else {
        skip(&format!("set ONDINE_TEST_DATA to a folder that holds {relative}"));
        return None;
    };
    let path = PathBuf::from(folder).join(relative);
    assert!(path.exists(), "ONDINE_TEST_DATA is set, but {} is missing", path.display());
    Some(path)
}

/// Says that the calling test is skipped, where the harness cannot capture it.
#[allow(clippy::explicit_write, reason = "the harness captures `eprintln!`")]
pub fn skip(reason: &str) {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    writeln!(std::io::stderr(), "SKIPPED {test}: {reason}").unwrap();
}
