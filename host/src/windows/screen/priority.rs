//! Asking that our work on the GPU go before a game's. Windows may grant that only to an administrator.

use windows::Wdk::Graphics::Direct3D::{
    D3DKMT_SCHEDULINGPRIORITYCLASS_HIGH, D3DKMTSetProcessSchedulingPriorityClass,
};
use windows::Win32::Foundation::HANDLE;
use windows::Win32::Graphics::Direct3D11::ID3D11Device;
use windows::Win32::Graphics::Dxgi::IDXGIDevice;
use windows::Win32::Security::{
    AdjustTokenPrivileges, LookupPrivilegeValueW, SE_INC_BASE_PRIORITY_NAME, SE_PRIVILEGE_ENABLED,
    TOKEN_ADJUST_PRIVILEGES, TOKEN_PRIVILEGES,
};
use windows::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};
use windows::core::{Interface, Owned, Result};

/// The highest that `SetGPUThreadPriority` takes.
const THREAD_PRIORITY: i32 = 7;

/// The real-time class is not asked for, since it is known to freeze NVIDIA's driver.
pub fn raise(device: &ID3D11Device) {
    let privilege = enable_privilege();
    // SAFETY: both take constants, and the handle of our own process.
    let (process, thread) = unsafe {
        let class = D3DKMT_SCHEDULINGPRIORITYCLASS_HIGH;
        (
            D3DKMTSetProcessSchedulingPriorityClass(GetCurrentProcess(), class).ok(),
            device.cast::<IDXGIDevice>().and_then(|it| it.SetGPUThreadPriority(THREAD_PRIORITY)),
        )
    };
    if let Err(error) = privilege.and(process).and(thread) {
        tracing::debug!("the GPU's priority may stay as it is: {error}");
    }
}

/// An administrator's process has the privilege of raising priorities, but starts with it turned off.
/// For any other process this does nothing.
fn enable_privilege() -> Result<()> {
    let mut wanted = TOKEN_PRIVILEGES { PrivilegeCount: 1, ..Default::default() };
    wanted.Privileges[0].Attributes = SE_PRIVILEGE_ENABLED;
    let mut token = HANDLE::default();
    // SAFETY: the results go to live variables, the list has one entry, and the token is ours to close.
    unsafe {
        LookupPrivilegeValueW(None, SE_INC_BASE_PRIORITY_NAME, &mut wanted.Privileges[0].Luid)?;
        OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &mut token)?;
        let token = Owned::new(token);
        AdjustTokenPrivileges(*token, false, Some(&wanted), 0, None, None)
    }
}
