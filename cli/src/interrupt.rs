//! Ctrl-C as a request to stop tidily.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// A flag that the first Ctrl-C sets, as does the system's own request to end. A second Ctrl-C ends
/// the process at once.
pub fn flag() -> std::io::Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    crate::platform::set_on_interrupt(&stop)?;
    Ok(stop)
}
