//! Telling whether a player runs on its host's own desktop, where its sound would echo.

/// A number that two programs share only if they use the same sound server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DesktopId(pub u128);

impl DesktopId {
    /// This program's. It joins the kernel's random number for this boot to the identity of the
    /// folder that holds the sound server's socket.
    #[cfg(target_os = "linux")]
    pub fn current() -> Option<Self> {
        use std::os::unix::fs::MetadataExt;

        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        let boot = u128::from_str_radix(&boot.trim().replace('-', ""), 16).ok()?;
        let variables = ["PIPEWIRE_RUNTIME_DIR", "XDG_RUNTIME_DIR"];
        let folder = std::fs::metadata(variables.into_iter().find_map(std::env::var_os)?).ok()?;
        Some(Self(boot ^ (u128::from(folder.dev()) << 64 | u128::from(folder.ino()))))
    }

    /// This program's. It joins the random number of this installation of Windows to the number of
    /// the session, and to the machine's name, which tells apart the clones of one disk.
    #[cfg(all(windows, feature = "quic"))]
    #[allow(unsafe_code, reason = "the standard library knows neither number")]
    pub fn current() -> Option<Self> {
        use windows::Win32::System::Registry::{HKEY_LOCAL_MACHINE, RRF_RT_REG_SZ, RegGetValueW};
        use windows::Win32::System::RemoteDesktop::ProcessIdToSessionId;
        use windows::core::w;

        let (key, value) = (w!(r"SOFTWARE\Microsoft\Cryptography"), w!("MachineGuid"));
        let (mut text, mut session) = ([0u16; 64], 0);
        let (mut size, start) = (size_of_val(&text) as u32, Some(text.as_mut_ptr().cast()));
        // SAFETY: `size` is that of the buffer at `start`.
        unsafe {
            let found = RegGetValueW(
                HKEY_LOCAL_MACHINE,
                key,
                value,
                RRF_RT_REG_SZ,
                None,
                start,
                Some(&mut size),
            );
            found.ok().and(ProcessIdToSessionId(std::process::id(), &mut session)).ok()?;
        }
        let digits = String::from_utf16_lossy(&text).replace(['-', '{', '}', '\0'], "");
        let installation = u128::from_str_radix(&digits, 16).ok()?;
        let mix = |id: u128, byte| id.rotate_left(8) ^ u128::from(byte);
        let name = ondine_transport::machine_name().bytes().fold(0, mix);
        Some(Self(installation ^ name ^ u128::from(session) << 96))
    }

    /// This program's, which is not known on this system.
    #[cfg(not(any(target_os = "linux", all(windows, feature = "quic"))))]
    pub fn current() -> Option<Self> {
        None
    }
}
