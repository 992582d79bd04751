//! Keeping the DLL loaded.

use std::ffi::c_void;

/// `GET_MODULE_HANDLE_EX_FLAG_PIN` and `GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS`.
const PIN_BY_ADDRESS: u32 = 1 | 4;

// One call does not justify building the bindings of all Windows with this small library.
#[link(name = "kernel32")]
unsafe extern "system" {
    fn GetModuleHandleExW(flags: u32, address: *const c_void, module: *mut *mut c_void) -> i32;
}

/// A context's threads end shortly after it does, so `FreeLibrary` must leave their code mapped.
pub fn stay_loaded() {
    let mut module = std::ptr::null_mut();
    // SAFETY: the address lies in this module, and is not read.
    unsafe { GetModuleHandleExW(PIN_BY_ADDRESS, stay_loaded as *const c_void, &mut module) };
}
