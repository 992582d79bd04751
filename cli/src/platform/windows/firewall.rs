//! Asking Windows Firewall whether players can reach a host.

use std::path::Path;

use windows::Win32::NetworkManagement::WindowsFirewall::{
    INetFwMgr, NET_FW_IP_PROTOCOL_UDP, NET_FW_IP_VERSION_ANY, NetFwMgr,
};
use windows::Win32::System::Com::{
    CLSCTX_INPROC_SERVER, COINIT_APARTMENTTHREADED, CoCreateInstance, CoInitializeEx,
};
use windows::Win32::System::Variant::VARIANT;
use windows::core::BSTR;

/// Whether the rules for the present network let packets in to `program` on a UDP port.
pub fn allows(program: &Path, port: u16) -> windows::core::Result<bool> {
    let (program, any_address) = (BSTR::from(&*program.to_string_lossy()), BSTR::new());
    let (mut allowed, mut restricted) = (VARIANT::default(), VARIANT::default());
    // SAFETY: every pointer is valid for its call. COM fails to start only if this thread has started it
    // in the other mode, which serves as well.
    unsafe {
        let _ = CoInitializeEx(None, COINIT_APARTMENTTHREADED);
        let manager: INetFwMgr = CoCreateInstance(&NetFwMgr, None, CLSCTX_INPROC_SERVER)?;
        let (version, protocol) = (NET_FW_IP_VERSION_ANY, NET_FW_IP_PROTOCOL_UDP);
        manager.IsPortAllowed(
            &program,
            version,
            port.into(),
            &any_address,
            protocol,
            &mut allowed,
            &mut restricted,
        )?;
    }
    bool::try_from(&allowed)
}

/// How to let players in. The rule names the program and no port, so it covers `--listen`, the page
/// of `--web` and mDNS. Dismissing Windows' own question leaves a blocking rule, which would win.
pub fn cure(program: &Path) -> String {
    let (netsh, program) = ("netsh advfirewall firewall", program.display());
    format!(
        "mark this network as private in Settings, and in an administrator's Command Prompt run \
         `{netsh} delete rule name=all dir=in program=\"{program}\"` and then \
         `{netsh} add rule name=Ondine dir=in action=allow profile=private program=\"{program}\"`"
    )
}
