//! The process on Linux.

use std::ffi::OsString;
use std::io;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// The default of `--config-dir`, as the help gives it.
pub const CONFIG_FOLDER: &str = "~/.config/ondine";
/// `timeout` sends its signal twice, to the program and then to its group. Signals this close together
/// count as one.
const ECHO_MS: u64 = 100;

/// Sets the process up, and returns its command line. It must be the first thing that `main` does.
pub fn start() -> Vec<OsString> {
    #[cfg(target_os = "linux")]
    quieten_mesa();
    std::env::args_os().collect()
}

/// A desktop's menu starts the launcher with no terminal, so there is none to leave.
pub fn leave_own_console() {}

/// Has the first SIGINT or SIGTERM set `stop`, and a second one end the process.
#[allow(unsafe_code, reason = "signal-hook's safe handlers cannot read the clock")]
pub fn set_on_interrupt(stop: &Arc<AtomicBool>) -> io::Result<()> {
    let (started, first_ms) = (Instant::now(), Arc::new(AtomicU64::new(u64::MAX)));
    for signal in [SIGINT, SIGTERM] {
        let (stop, first_ms) = (stop.clone(), first_ms.clone());
        let handler = move || {
            let now_ms = started.elapsed().as_millis() as u64;
            if now_ms.saturating_sub(first_ms.fetch_min(now_ms, Ordering::SeqCst)) > ECHO_MS {
                let _ = low_level::emulate_default_handler(signal);
            }
            stop.store(true, Ordering::SeqCst);
        };
        // SAFETY: the handler only reads the clock, changes atomics and raises a signal, all of which
        // a signal handler may do.
        unsafe { low_level::register(signal, handler) }?;
    }
    // These two never end the process at once. A closing terminal may send its signal twice, and a
    // host must still release the keys that its players hold down.
    #[cfg(target_os = "linux")]
    for signal in [signal_hook::consts::SIGHUP, signal_hook::consts::SIGQUIT] {
        if !is_ignored(signal) {
            flag::register(signal, stop.clone())?;
        }
    }
    Ok(())
}

/// Makes a limit on file size an error to report like a full disk, and not a core dump.
pub fn catch_file_size_limit() -> io::Result<()> {
    flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
    Ok(())
}

/// Ends the process with nothing flushed or unwound.
pub fn exit_at_once(status: u8) -> ! {
    low_level::exit(status.into())
}

/// Runs `command` in place of this process, which whatever started it may be waiting for.
pub fn hand_over_to(command: &mut Command) -> io::Result<()> {
    Err(std::os::unix::process::CommandExt::exec(command))
}

/// Mesa's device-select layer asks Wayland which GPU drives the screen. Outside a desktop session,
/// as on any server, that prints errors over ours, so the layer is turned off there.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "the Vulkan loader takes this setting only from the environment")]
fn quieten_mesa() {
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: this is the first thing that `main` does, so there is no other thread.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

/// Whether whoever started us, such as `nohup`, wants `signal` to have no effect.
#[cfg(target_os = "linux")]
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
