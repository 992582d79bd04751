//! Keeping Windows from turning the monitor off and from sleeping. It takes neither watching nor a
//! gamepad for activity.

#![expect(unsafe_code, reason = "calls Windows")]

use std::time::Duration;

use windows::Win32::System::Power::{
    ES_CONTINUOUS, ES_DISPLAY_REQUIRED, ES_SYSTEM_REQUIRED, SetThreadExecutionState,
};

use crate::Pause;

/// Keeps the desktop awake until `pause` says to stop. The request is this thread's, so not even a crash
/// leaves it behind.
pub fn keep_awake(pause: Pause<'_>) {
    // SAFETY: the function takes only flags.
    let request = |state| unsafe { SetThreadExecutionState(state) };
    // Without `ES_CONTINUOUS` the request counts as activity, which turns on a monitor that is off already.
    request(ES_DISPLAY_REQUIRED);
    request(ES_CONTINUOUS | ES_DISPLAY_REQUIRED | ES_SYSTEM_REQUIRED);
    while pause(Duration::from_secs(60)) {}
    request(ES_CONTINUOUS);
}
