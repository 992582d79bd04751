//! Keeping a thread on the desktop that is on the screen. Capture and input work only from there.

#![expect(unsafe_code, reason = "calls Windows")]

use std::cell::Cell;

use windows::Win32::Foundation::{E_ACCESSDENIED, GENERIC_ALL, HANDLE};
use windows::Win32::System::StationsAndDesktops::{
    DESKTOP_ACCESS_FLAGS, GetThreadDesktop, GetUserObjectInformationW, HDESK, OpenInputDesktop,
    SetThreadDesktop, UOI_NAME,
};
use windows::Win32::System::Threading::GetCurrentThreadId;
use windows::core::Owned;

use crate::Error;

thread_local! {
    static VISIT: Cell<Option<Visit>> = const { Cell::new(None) };
}

/// A thread's stay on another desktop than its own.
struct Visit {
    home: HDESK,
    _desktop: Owned<HDESK>,
}

impl Drop for Visit {
    /// Windows does not close a desktop while a thread is on it.
    fn drop(&mut self) {
        // SAFETY: the desktop that a thread started on stays open.
        unsafe { SetThreadDesktop(self.home) }.ok();
    }
}

/// Moves the calling thread to the desktop that takes input, if it is not there. Only the system's own
/// account may enter the secure desktop, which has the lock screen and the prompts for permission.
pub fn attach() -> Result<(), Error> {
    follow_input().map_err(|error| match error.code() {
        E_ACCESSDENIED => Error::SecureDesktop,
        _ => Error::WindowsScreen(error.into()),
    })
}

fn follow_input() -> windows::core::Result<()> {
    let access = DESKTOP_ACCESS_FLAGS(GENERIC_ALL.0);
    // SAFETY: the handle that is opened is ours to close, and is kept for as long as the thread uses it.
    unsafe {
        let input = Owned::new(OpenInputDesktop(Default::default(), false, access)?);
        if name(*input)? != name(GetThreadDesktop(GetCurrentThreadId())?)? {
            drop(VISIT.take());
            let home = GetThreadDesktop(GetCurrentThreadId())?;
            SetThreadDesktop(*input)?;
            VISIT.set(Some(Visit { home, _desktop: input }));
        }
    }
    Ok(())
}

fn name(desktop: HDESK) -> windows::core::Result<[u16; 260]> {
    let mut name = [0u16; _];
    let (buffer, bytes) = (Some(name.as_mut_ptr().cast()), size_of_val(&name) as u32);
    // SAFETY: the buffer has that many bytes.
    unsafe { GetUserObjectInformationW(HANDLE(desktop.0), UOI_NAME, buffer, bytes, None) }?;
    Ok(name)
}
