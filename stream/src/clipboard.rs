//! Text from a clipboard.

use std::fmt;

use bytes::{Buf, BufMut};

use crate::Malformed;
use crate::message::take;

/// Text from a clipboard. It may be a password, so `Debug` shows only its length.
#[derive(Clone, PartialEq, Eq)]
pub struct ClipboardText(String);

impl ClipboardText {
    /// The longest text, in bytes of UTF-8.
    pub const MAX_BYTES: usize = 1 << 20;

    /// Refuses text that is too long. Half of it would be worse than none.
    pub fn new(text: String) -> Result<Self, Malformed> {
        Malformed::check_range("text's length", text.len(), 0..=Self::MAX_BYTES)?;
        Ok(Self(text))
    }

    /// The text that was read from this system's clipboard. Windows' line ends travel as plain LF.
    pub fn from_native(text: String) -> Result<Self, Malformed> {
        Self::new(if cfg!(windows) { with_lf(&text) } else { text })
    }

    /// The text for this system's clipboard.
    pub fn into_native(self) -> String {
        if cfg!(windows) { with_crlf(&self.0) } else { self.0 }
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The text.
    pub fn into_string(self) -> String {
        self.0
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.put_u32(self.0.len() as u32);
        out.put_slice(self.0.as_bytes());
    }

    pub(crate) fn read(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        let length = bytes.try_get_u32()?;
        let text = str::from_utf8(take(bytes, length as usize)?);
        Self::new(text.map_err(|_| Malformed::NotText { field: "text" })?.into())
    }
}

fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

fn with_crlf(text: &str) -> String {
    with_lf(text).replace('\n', "\r\n")
}

impl fmt::Debug for ClipboardText {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "ClipboardText({} bytes)", self.0.len())
    }
}

#[test]
fn line_ends_are_converted_once_however_they_are_mixed() {
    let mixed = "one\ntwo\r\nthree\rfour\n\n";
    assert_eq!(with_crlf(mixed), "one\r\ntwo\r\nthree\rfour\r\n\r\n");
    assert_eq!(with_lf(mixed), "one\ntwo\nthree\rfour\n\n");
}
