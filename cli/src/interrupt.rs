//! Ctrl-C as a request to stop tidily.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// A flag that the first Ctrl-C or SIGTERM sets. A second one ends the process at once.
pub fn flag() -> std::io::Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, stop.clone())?;
        flag::register(signal, stop.clone())?;
    }
    // These two never end the process at once. A closing terminal may send its signal twice, and a
    // host must still release the keys that its players hold down.
    #[cfg(target_os = "linux")]
    for signal in [signal_hook::consts::SIGHUP, signal_hook::consts::SIGQUIT] {
        if !is_ignored(signal) {
            flag::register(signal, stop.clone())?;
        }
    }
    Ok(stop)
}

/// Makes a limit on file size an error to report like a full disk, and not a core dump.
pub fn catch_file_size_limit() -> std::io::Result<()> {
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
    Ok(())
}

/// Whether whoever started us, such as `nohup`, wants `signal` to have no effect.
#[cfg(target_os = "linux")]
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
