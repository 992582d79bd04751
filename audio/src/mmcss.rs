//! Asking Windows' Multimedia Class Scheduler to run a thread ahead of a game that keeps every core busy.

#![expect(unsafe_code, reason = "calls Windows")]

use windows::Win32::Foundation::HANDLE;
use windows::Win32::System::Threading::{
    AvRevertMmThreadCharacteristics, AvSetMmThreadCharacteristicsW,
};
use windows::core::w;

/// The calling thread has the priority of sound until this is dropped.
pub(crate) struct AudioPriority(HANDLE);

impl AudioPriority {
    /// The service may be turned off, and sound plays without it too.
    pub fn request() -> Option<Self> {
        // SAFETY: the name ends with a zero, and an index of zero asks for a new task.
        let task = unsafe { AvSetMmThreadCharacteristicsW(w!("Pro Audio"), &mut 0) };
        task.inspect_err(|error| tracing::debug!("sound has no priority: {error}")).ok().map(Self)
    }
}

impl Drop for AudioPriority {
    fn drop(&mut self) {
        // SAFETY: the handle is this thread's task, since it cannot be sent to another.
        _ = unsafe { AvRevertMmThreadCharacteristics(self.0) };
    }
}
