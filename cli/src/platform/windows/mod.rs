//! The process on Windows.

#![allow(unsafe_code, reason = "the standard library has none of these calls")]

mod console;
#[cfg(feature = "streaming")]
pub mod firewall;

use std::ffi::OsString;
use std::io;
use std::os::windows::process::CommandExt;
use std::process::Command;

pub use console::{leave_own_console, set_on_interrupt};
use windows::Win32::Media::timeBeginPeriod;
use windows::Win32::System::Threading::{
    DETACHED_PROCESS, GetCurrentProcess, PROCESS_POWER_THROTTLING_CURRENT_VERSION,
    PROCESS_POWER_THROTTLING_EXECUTION_SPEED, PROCESS_POWER_THROTTLING_IGNORE_TIMER_RESOLUTION,
    PROCESS_POWER_THROTTLING_STATE, ProcessPowerThrottling, SetProcessInformation,
    TerminateProcess,
};

/// The default of `--config-dir`, as the help gives it.
pub const CONFIG_FOLDER: &str = r"%LOCALAPPDATA%\ondine";

/// Sets the process up, and returns its command line. A double click counts as `ondine play`.
pub fn start() -> Vec<OsString> {
    keep_timeouts_precise();
    console::enable_escape_codes();
    let mut words: Vec<_> = std::env::args_os().collect();
    if cfg!(feature = "streaming") && words.len() == 1 && console::is_own() {
        words.push("play".into());
    }
    words
}

/// Windows has no limit on file size that would end the process.
pub fn catch_file_size_limit() -> io::Result<()> {
    Ok(())
}

/// Ends the process with nothing flushed or unwound.
pub fn exit_at_once(status: u8) -> ! {
    // SAFETY: the call takes no pointers.
    let _ = unsafe { TerminateProcess(GetCurrentProcess(), status.into()) };
    std::process::abort()
}

/// Starts `command` with no console, to go on after this process ends.
pub fn hand_over_to(command: &mut Command) -> io::Result<()> {
    command.creation_flags(DETACHED_PROCESS.0).spawn().map(drop)
}

/// Timeouts on channels and condition variables are rounded up to the process's tick, which by default
/// is 15.6 ms, or about a frame. This asks for 1 ms, until the process ends.
fn keep_timeouts_precise() {
    // SAFETY: the call takes no pointers.
    unsafe { timeBeginPeriod(1) };
    // Windows 11 ignores that request, and prefers its slow cores, for a process with no window in
    // sight, such as a host behind a game. Windows 10 refuses the whole call if it has the newer flag.
    let speed = PROCESS_POWER_THROTTLING_EXECUTION_SPEED;
    for controlled in [speed, speed | PROCESS_POWER_THROTTLING_IGNORE_TIMER_RESOLUTION] {
        let off = PROCESS_POWER_THROTTLING_STATE {
            Version: PROCESS_POWER_THROTTLING_CURRENT_VERSION,
            ControlMask: controlled,
            StateMask: 0,
        };
        let (start, size) = ((&raw const off).cast(), size_of_val(&off) as u32);
        // SAFETY: the structure is the one that this class reads.
        let _ = unsafe {
            SetProcessInformation(GetCurrentProcess(), ProcessPowerThrottling, start, size)
        };
    }
}
