//! Giving up the capability that lets the encoder's queue go before a game's.

use rustix::process::{DumpableBehavior, getegid, geteuid, getgid, getuid, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

/// Drops `CAP_SYS_NICE`, if that is the one privilege that this process has.
///
/// A portal finds out who is calling by looking into the caller's folder in `/proc`. The kernel forbids
/// that for a process with a capability that the portal lacks, and for one that is not dumpable, as is
/// any that was started from a file with a capability. So the portal would refuse us.
///
/// Call it on the main thread, after opening the GPU and before starting threads. Capabilities belong to
/// threads, so those that the driver has started keep this one. A queue keeps the priority that it was
/// made with, but a device that is reopened later gets only what any process may have.
pub fn drop_privileges() -> std::io::Result<()> {
    // Becoming dumpable lets the user's other programs debug this one, and so reach the driver's threads.
    // That must not lead them to anything more than a priority.
    let is_own_user = (getuid(), getgid()) == (geteuid(), getegid());
    if !is_own_user || capabilities(None)?.permitted != CapabilitySet::SYS_NICE {
        return Ok(());
    }
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    Ok(set_dumpable_behavior(DumpableBehavior::Dumpable)?)
}
