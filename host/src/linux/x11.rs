//! A connection to the X server, and the monitor that is being shared.

use x11rb::connection::Connection;
use x11rb::errors::{ConnectError, ConnectionError, ReplyError, ReplyOrIdError};
use x11rb::protocol::randr::{ConnectionExt as _, MonitorInfo};
use x11rb::protocol::xproto::{ConnectionExt as _, Rectangle, Window};
use x11rb::rust_connection::RustConnection;

use crate::Error;

macro_rules! x11_errors {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::X11(error.into())
            }
        }
    )*};
}
x11_errors!(ConnectError, ConnectionError, ReplyError, ReplyOrIdError);

pub struct Screen {
    pub connection: RustConnection,
    pub root: Window,
    monitor: Option<String>,
}

impl Screen {
    /// Connects to `DISPLAY`. With no `monitor` named, the primary one is meant.
    pub fn connect(monitor: Option<&str>) -> Result<Self, Error> {
        let (connection, index) = x11rb::connect(None)?;
        let root = connection.setup().roots[index].root;
        connection.randr_query_version(1, 5)?.reply()?;
        Ok(Self { connection, root, monitor: monitor.map(str::to_owned) })
    }

    /// Where the monitor now lies on the root window.
    pub fn area(&self) -> Result<Rectangle, Error> {
        let monitors = self.monitors()?;
        let monitor = match &self.monitor {
            None => monitors.iter().find(|monitor| monitor.primary).or(monitors.first()),
            Some(wanted) => {
                let name = self.connection.intern_atom(true, wanted.as_bytes())?.reply()?.atom;
                let Some(monitor) = monitors.iter().find(|monitor| monitor.name == name) else {
                    let present = self.monitor_names()?;
                    return Err(Error::NoMonitor { wanted: wanted.clone(), present });
                };
                Some(monitor)
            }
        };
        // A machine with no monitor plugged in still has a root window, and a monitor may overhang it.
        let root = self.connection.get_geometry(self.root)?.reply()?;
        let whole = Rectangle { x: 0, y: 0, width: root.width, height: root.height };
        let area = monitor.map(|&MonitorInfo { x, y, width, height, .. }| Rectangle {
            x,
            y,
            width,
            height,
        });
        // A user who names a monitor wants nothing else to be seen.
        let fallback = self.monitor.is_none().then_some(whole);
        area.and_then(|area| overlap(area, whole)).or(fallback).ok_or(Error::MonitorOff)
    }

    pub fn monitor_names(&self) -> Result<Vec<String>, Error> {
        let name = |monitor: &MonitorInfo| {
            let name = self.connection.get_atom_name(monitor.name)?.reply()?.name;
            Ok(String::from_utf8_lossy(&name).into_owned())
        };
        self.monitors()?.iter().map(name).collect()
    }

    fn monitors(&self) -> Result<Vec<MonitorInfo>, Error> {
        Ok(self.connection.randr_get_monitors(self.root, true)?.reply()?.monitors)
    }
}

/// The part that two rectangles share.
pub fn overlap(a: Rectangle, b: Rectangle) -> Option<Rectangle> {
    let side = |a: i16, a_length: u16, b: i16, b_length: u16| {
        let end = (i32::from(a) + i32::from(a_length)).min(i32::from(b) + i32::from(b_length));
        let length = end - i32::from(a.max(b));
        (length > 0).then_some((a.max(b), length as u16))
    };
    let (x, width) = side(a.x, a.width, b.x, b.width)?;
    let (y, height) = side(a.y, a.height, b.y, b.height)?;
    Some(Rectangle { x, y, width, height })
}
