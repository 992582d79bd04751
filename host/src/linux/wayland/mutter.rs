//! What GNOME's compositor knows and the portal does not tell.

use ashpd::zbus::wire::OwnedObjectPath;
use ashpd::zbus::{self, Proxy, block_on};
use ondine_stream::Locks;

use crate::linux::bus;

const REMOTE_DESKTOP: &str = "org.gnome.Mutter.RemoteDesktop";

#[derive(Clone, Copy, PartialEq)]
pub enum Mutter {
    /// The compositor is another.
    Absent,
    /// The screen is locked, and mutter shares nothing meanwhile.
    Locked,
    /// It would share the screen. Its keyboard's locks are as given.
    Ready(Locks),
}

/// Makes a session that is never started, which shows nothing on the desktop and grants nothing.
pub fn ask() -> Mutter {
    match read_locks() {
        Ok(locks) => Mutter::Ready(locks),
        // The error's name differs between releases, while its text does not.
        Err(error) if error.to_string().contains("inhibited") => Mutter::Locked,
        Err(_) => Mutter::Absent,
    }
}

fn read_locks() -> zbus::Result<Locks> {
    let bus = bus::connect()?;
    let path: OwnedObjectPath =
        bus::call(&bus, REMOTE_DESKTOP, "CreateSession", &())?.body().deserialize()?;
    block_on(async {
        let interface = format!("{REMOTE_DESKTOP}.Session");
        let session = Proxy::new(&bus, REMOTE_DESKTOP, path, interface).await?;
        Ok(Locks {
            caps: session.get_property("CapsLockState").await?,
            num: session.get_property("NumLockState").await?,
        })
    })
}
