//! A notification, for a user at the host who may not be looking at its log.
//!
//! Windows holds notifications back during a game, and removes one with its icon. So the icon stays in the
//! notification area for as long as the player does, and names the player when it is pointed at.

#![expect(unsafe_code, reason = "calls Windows")]

use std::time::Duration;

use windows::Win32::Foundation::E_FAIL;
use windows::Win32::UI::Shell::{
    NIF_ICON, NIF_INFO, NIF_TIP, NIIF_INFO, NIM_ADD, NIM_DELETE, NOTIFYICONDATAW, Shell_NotifyIconW,
};
use windows::Win32::UI::WindowsAndMessaging::{
    CreateWindowExW, DestroyWindow, HWND_MESSAGE, IDI_INFORMATION, LoadIconW,
};
use windows::core::{Result, w};

use crate::Pause;

/// Shows a notification, and its icon until `pause` says to stop.
pub fn show(summary: &str, body: &str, pause: Pause<'_>) -> Result<()> {
    // An icon must belong to a window. One that is only for messages is never shown or broadcast to.
    let (class, parent) = (w!("STATIC"), Some(HWND_MESSAGE));
    let (ex_style, style) = Default::default();
    // SAFETY: the class is one of the system's own, and takes no further data.
    let window = unsafe {
        CreateWindowExW(ex_style, class, None, style, 0, 0, 0, 0, parent, None, None, None)
    }?;
    // SAFETY: this thread has made the window, and uses it no further.
    scopeguard::defer!(_ = unsafe { DestroyWindow(window) });
    let icon = NOTIFYICONDATAW {
        cbSize: size_of::<NOTIFYICONDATAW>() as u32,
        hWnd: window,
        uFlags: NIF_ICON | NIF_TIP | NIF_INFO,
        // SAFETY: the name is that of one of the system's icons, which are never freed.
        hIcon: unsafe { LoadIconW(None, IDI_INFORMATION) }?,
        szTip: terminated(&format!("Ondine: {summary}")),
        szInfoTitle: terminated(summary),
        szInfo: terminated(body),
        dwInfoFlags: NIIF_INFO,
        ..Default::default()
    };
    // SAFETY: the structure states its size, and each of its texts ends with a zero.
    let tell_shell = |action| unsafe { Shell_NotifyIconW(action, &icon) }.as_bool();
    if !tell_shell(NIM_ADD) {
        return Err(E_FAIL.into());
    }
    while pause(Duration::from_secs(60)) {}
    tell_shell(NIM_DELETE);
    Ok(())
}

/// As much of `text` as fits in front of a zero.
fn terminated<const N: usize>(text: &str) -> [u16; N] {
    let mut units = text.encode_utf16().take(N - 1);
    std::array::from_fn(|_| units.next().unwrap_or(0))
}
