//! Taking the keys of Windows' own shortcuts, such as Alt+Tab, before Windows acts on them.
//!
//! A low-level hook hides those keys from the system and posts them to the window, where winit reports them
//! as it does any other. No hook can take Ctrl+Alt+Delete or Win+L.

use std::cell::Cell;

use windows::Win32::Foundation::{HWND, LPARAM, LRESULT, WPARAM};
use windows::Win32::System::LibraryLoader::GetModuleHandleW;
use windows::Win32::UI::Input::KeyboardAndMouse::{
    GetAsyncKeyState, VIRTUAL_KEY, VK_ESCAPE, VK_F4, VK_LWIN, VK_RWIN, VK_SNAPSHOT, VK_TAB,
};
use windows::Win32::UI::Input::{RAWINPUTDEVICE, RIDEV_REMOVE, RegisterRawInputDevices};
use windows::Win32::UI::WindowsAndMessaging::{
    CallNextHookEx, GetForegroundWindow, HC_ACTION, HHOOK, KBDLLHOOKSTRUCT, KF_EXTENDED, KF_REPEAT,
    KF_UP, LLKHF_EXTENDED, LLKHF_UP, PostMessageW, SetWindowsHookExW, WH_KEYBOARD_LL, WM_KEYDOWN,
    WM_KEYUP,
};
use windows::core::{Owned, Result};

/// Each of the shortcuts needs one of these keys.
const TAKEN: [VIRTUAL_KEY; 6] = [VK_LWIN, VK_RWIN, VK_TAB, VK_ESCAPE, VK_F4, VK_SNAPSHOT];
/// The HID usage of keyboards, by which raw input names them.
const GENERIC_DESKTOP_PAGE: u16 = 1;
const KEYBOARD_USAGE: u16 = 6;

thread_local! {
    // Windows calls the hook on the thread that installed it, and passes it no data.
    static WINDOW: Cell<HWND> = Cell::default();
}

/// The keys are taken until this is dropped.
pub struct KeyboardHook {
    _hook: Owned<HHOOK>,
}

impl KeyboardHook {
    /// Call it on the thread that runs the events of `window`.
    pub fn install(window: HWND) -> Result<Self> {
        WINDOW.set(window);
        // Windows does not call the hook of a program that is in front and reads keys as raw input.
        // winit asks for those, though only its raw mouse is used here.
        let keyboards = RAWINPUTDEVICE {
            usUsagePage: GENERIC_DESKTOP_PAGE,
            usUsage: KEYBOARD_USAGE,
            dwFlags: RIDEV_REMOVE,
            hwndTarget: HWND::default(),
        };
        // SAFETY: the size is the structure's, and the hook is a function of this program's.
        unsafe {
            _ = RegisterRawInputDevices(&[keyboards], size_of_val(&keyboards) as u32);
            let program = Some(GetModuleHandleW(None)?.into());
            let hook = SetWindowsHookExW(WH_KEYBOARD_LL, Some(on_key), program, 0)?;
            Ok(Self { _hook: Owned::new(hook) })
        }
    }
}

/// # Safety
///
/// Only Windows calls this, as a `LowLevelKeyboardProc`.
unsafe extern "system" fn on_key(code: i32, message: WPARAM, event: LPARAM) -> LRESULT {
    // SAFETY: with this code, `event` points to the key's description. Any other is only passed on.
    unsafe {
        if code == HC_ACTION as i32 && take(&*(event.0 as *const KBDLLHOOKSTRUCT)) {
            return LRESULT(1);
        }
        CallNextHookEx(None, code, message, event)
    }
}

/// Posts the key to the window if it is one to take, and returns whether it did.
fn take(key: &KBDLLHOOKSTRUCT) -> bool {
    let window = WINDOW.get();
    // Windows must see the release of a key that it saw pressed, or the key would stay down. Its state of
    // the keys is that before this event, and knows nothing of the presses that were taken.
    // SAFETY: the functions take only numbers.
    let is_ours = TAKEN.iter().any(|it| u32::from(it.0) == key.vkCode)
        && unsafe { GetAsyncKeyState(key.vkCode as i32) >= 0 && GetForegroundWindow() == window };
    if !is_ours {
        return false;
    }
    let is_up = key.flags.contains(LLKHF_UP);
    let extended = if key.flags.contains(LLKHF_EXTENDED) { KF_EXTENDED } else { 0 };
    let flags = extended | if is_up { KF_UP | KF_REPEAT } else { 0 };
    // A key message has the flags and the scan code in its high word, and a count of one in the low.
    let details = LPARAM(((flags | key.scanCode & 0xff) << 16 | 1) as isize);
    let message = if is_up { WM_KEYUP } else { WM_KEYDOWN };
    // SAFETY: the message holds no pointer.
    unsafe { PostMessageW(Some(window), message, WPARAM(key.vkCode as usize), details) }.is_ok()
}
