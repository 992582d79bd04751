//! The programs that a host lets its players start. Only their names travel, never a command.

use std::str::FromStr;
use std::{fmt, io};

use bytes::{Buf, BufMut};

use crate::Malformed;
use crate::message::take;

/// The most apps that a host lists.
pub const MAX_APPS: usize = 256;

/// The name of an app. It holds nothing that a terminal would act on, so it can be shown as it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AppName(String);

impl AppName {
    /// The longest name, in bytes of UTF-8.
    pub const MAX_BYTES: usize = 128;

    /// Refuses a name that is empty or too long, or that has a control character.
    pub fn new(name: &str) -> Result<Self, Malformed> {
        Malformed::check_range("name's length", name.len(), 1..=Self::MAX_BYTES)?;
        // These ranges break the line, or reverse the text that follows.
        let is_control = |c: char| {
            c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        if name.contains(is_control) {
            return Err(Malformed::NotText { field: "name" });
        }
        Ok(Self(name.into()))
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.put_u8(self.0.len() as u8);
        out.put_slice(self.0.as_bytes());
    }

    pub(crate) fn read(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        let length = bytes.try_get_u8()?;
        let name = str::from_utf8(take(bytes, length.into())?);
        Self::new(name.map_err(|_| Malformed::NotText { field: "name" })?)
    }
}

impl FromStr for AppName {
    type Err = Malformed;

    fn from_str(name: &str) -> Result<Self, Malformed> {
        Self::new(name)
    }
}

impl fmt::Display for AppName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// An entry in a host's list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct App {
    /// What a player asks for it by.
    pub name: AppName,
    /// Whether the host has started it, and it has not ended.
    pub running: bool,
}

/// Why an app is not running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AppFailure {
    /// A reason that has no name here. It may come from a later release.
    #[error("the host could not start it")]
    Other,
    /// The name is not in the host's list.
    #[error("the host lists no such app")]
    NotListed,
    /// The host takes no input, so it starts nothing.
    #[error("the host is view-only")]
    ViewOnly,
    /// The program does not exist.
    #[error("its program was not found on the host")]
    NotFound,
    /// The program may not be run.
    #[error("the host may not run its program")]
    NotPermitted,
    /// The program ended with this status, which is not 0.
    #[error("it exited with status {0}")]
    Exited(i32),
    /// This signal ended the program.
    #[error("it was ended by signal {0}")]
    Killed(u8),
}

impl AppFailure {
    pub(crate) fn write(self, out: &mut Vec<u8>) {
        let (reason, detail) = match self {
            Self::Other => (1, 0),
            Self::NotListed => (2, 0),
            Self::ViewOnly => (3, 0),
            Self::NotFound => (4, 0),
            Self::NotPermitted => (5, 0),
            Self::Exited(status) => (6, status),
            Self::Killed(signal) => (7, signal.into()),
        };
        out.put_u8(reason);
        out.put_i32(detail);
    }

    pub(crate) fn read(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        Ok(match (bytes.try_get_u8()?, bytes.try_get_i32()?) {
            (2, _) => Self::NotListed,
            (3, _) => Self::ViewOnly,
            (4, _) => Self::NotFound,
            (5, _) => Self::NotPermitted,
            (6, status) => Self::Exited(status),
            (7, signal) => signal.try_into().map_or(Self::Other, Self::Killed),
            _ => Self::Other,
        })
    }
}

impl From<&io::Error> for AppFailure {
    fn from(error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::NotFound,
            io::ErrorKind::PermissionDenied => Self::NotPermitted,
            _ => Self::Other,
        }
    }
}
