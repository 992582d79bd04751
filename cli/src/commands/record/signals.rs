//! The signals of a recording, beside those that end it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// Has SIGUSR1 set `mark`. Whoever sends it has often put the recorder in the background, where reading
/// the terminal would stop it. So that is made an error instead.
#[expect(
    unsafe_code,
    reason = "signal-hook cannot ignore a signal, and a handler would restart the read"
)]
pub fn set_on_request(mark: &Arc<AtomicBool>) -> std::io::Result<()> {
    // SAFETY: this installs no handler, and nothing else in the process uses the signal.
    unsafe { libc::signal(libc::SIGTTIN, libc::SIG_IGN) };
    signal_hook::flag::register(libc::SIGUSR1, mark.clone()).map(drop)
}
