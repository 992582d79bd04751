//! Finding out whether Windows would discard our input. It does that, and reports no failure, while the
//! window in front belongs to a program with more rights. Microsoft calls this User Interface Privilege Isolation.

#![expect(unsafe_code, reason = "calls Windows")]

use windows::Win32::Foundation::HANDLE;
use windows::Win32::Security::{GetTokenInformation, TOKEN_ELEVATION, TOKEN_QUERY, TokenElevation};
use windows::Win32::System::Threading::{
    OpenProcess, OpenProcessToken, PROCESS_QUERY_LIMITED_INFORMATION,
};
use windows::Win32::UI::WindowsAndMessaging::{GetForegroundWindow, GetWindowThreadProcessId};
use windows::core::{Owned, Result};

/// Whether the program in front runs as administrator, and this one does not. In doubt, input is still sent.
pub fn is_foreground_protected() -> bool {
    let mut process = 0;
    // SAFETY: the pointer is to a local. With no window in front, the call fails and leaves it alone.
    unsafe { GetWindowThreadProcessId(GetForegroundWindow(), Some(&mut process)) };
    is_elevated(process) == Ok(true) && is_elevated(std::process::id()) == Ok(false)
}

fn is_elevated(process: u32) -> Result<bool> {
    let (mut token, mut elevation, mut written) =
        (HANDLE::default(), TOKEN_ELEVATION::default(), 0);
    // SAFETY: both handles are new, and the buffer has the size that is given with it.
    unsafe {
        let process = Owned::new(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, false, process)?);
        OpenProcessToken(*process, TOKEN_QUERY, &mut token)?;
        let (token, size) = (Owned::new(token), size_of_val(&elevation) as u32);
        let buffer = Some((&raw mut elevation).cast());
        GetTokenInformation(*token, TokenElevation, buffer, size, &mut written)?;
    }
    Ok(elevation.TokenIsElevated != 0)
}
