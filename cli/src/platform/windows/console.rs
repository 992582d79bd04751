//! The console: its escape codes, its Ctrl-C, and leaving one that nobody asked for.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use windows::Win32::Foundation::HANDLE;
use windows::Win32::System::Console::{
    CONSOLE_MODE, CTRL_BREAK_EVENT, CTRL_C_EVENT, ENABLE_VIRTUAL_TERMINAL_PROCESSING, FreeConsole,
    GetConsoleMode, GetConsoleProcessList, GetStdHandle, STD_ERROR_HANDLE, STD_HANDLE,
    STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetConsoleCtrlHandler, SetConsoleMode, SetStdHandle,
};
use windows::core::BOOL;

/// The flags that an interruption sets.
static STOPS: Mutex<Vec<Arc<AtomicBool>>> = Mutex::new(Vec::new());

/// The older console prints escape codes as text unless it is asked. Text needs no such request,
/// since Rust writes it to a console as UTF-16.
pub fn enable_escape_codes() {
    for (handle, mode) in [STD_OUTPUT_HANDLE, STD_ERROR_HANDLE].into_iter().filter_map(console) {
        // SAFETY: the call takes no pointers.
        let _ = unsafe { SetConsoleMode(handle, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) };
    }
}

/// Whether Windows opened the console for this process alone, as it does on a double click. A program
/// that started us and reads our output does not count.
pub fn is_own() -> bool {
    // SAFETY: the call is given the length of the list.
    console(STD_OUTPUT_HANDLE).is_some() && unsafe { GetConsoleProcessList(&mut [0; 2]) } == 1
}

/// Closes the console's window, unless a shell shares it.
pub fn leave_own_console() {
    if !is_own() {
        return;
    }
    // The numbers of these handles will be reused, perhaps for a file, which logs must not go to.
    for stream in [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE] {
        if console(stream).is_some() {
            // SAFETY: Rust takes a null handle as a stream that discards what it is given.
            let _ = unsafe { SetStdHandle(stream, HANDLE::default()) };
        }
    }
    // SAFETY: nothing holds the console's handles.
    let _ = unsafe { FreeConsole() };
}

/// Has the first Ctrl-C or Ctrl-Break set `stop`, and a second one end the process. Closing the console
/// sets it too.
pub fn set_on_interrupt(stop: &Arc<AtomicBool>) -> io::Result<()> {
    let mut stops = STOPS.lock().unwrap_or_else(PoisonError::into_inner);
    if stops.is_empty() {
        // SAFETY: the handler may be called from any thread, for as long as the process lives.
        unsafe { SetConsoleCtrlHandler(Some(on_event), true) }?;
    }
    stops.push(stop.clone());
    Ok(())
}

/// Windows calls this on a thread of its own, and ends the process if it returns false.
extern "system" fn on_event(event: u32) -> BOOL {
    let mut was_stopping = false;
    for stop in STOPS.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        was_stopping |= stop.swap(true, Ordering::SeqCst);
    }
    if matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT) {
        return (!was_stopping).into();
    }
    // The console is closing, and Windows ends the process when this returns, or after five seconds.
    // A host needs that time to release its players' keys, and a recording to finish its file.
    loop {
        std::thread::park();
    }
}

/// The handle and the mode of a standard stream, if it is a console.
fn console(stream: STD_HANDLE) -> Option<(HANDLE, CONSOLE_MODE)> {
    let mut mode = CONSOLE_MODE::default();
    // SAFETY: any handle may be asked for its mode.
    unsafe {
        let handle = GetStdHandle(stream).ok()?;
        GetConsoleMode(handle, &mut mode).ok().map(|()| (handle, mode))
    }
}
