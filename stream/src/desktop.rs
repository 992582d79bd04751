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

    /// This program's, which is not known on this system.
    #[cfg(not(target_os = "linux"))]
    pub fn current() -> Option<Self> {
        None
    }
}
