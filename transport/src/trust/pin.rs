//! PINs.

use std::{fmt, str::FromStr};

use crate::Error;

/// The secret that pairs a player with a host: 6 to 32 digits.
#[derive(Clone, PartialEq, Eq)]
#[cfg_attr(feature = "quic", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "quic", serde(try_from = "String"))]
pub struct Pin(String);

impl Pin {
    /// Six digits from the system's source of randomness.
    pub fn random() -> Self {
        Self(format!("{:06}", u128::from_le_bytes(super::random()) % 1_000_000))
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl FromStr for Pin {
    type Err = Error;

    /// Spaces and hyphens between the digits mean nothing.
    fn from_str(text: &str) -> Result<Self, Error> {
        let digits = text.replace(|letter: char| letter.is_whitespace() || letter == '-', "");
        let is_pin = (6..=32).contains(&digits.len()) && digits.bytes().all(|b| b.is_ascii_digit());
        if is_pin { Ok(Self(digits)) } else { Err(Error::Pin) }
    }
}

impl TryFrom<String> for Pin {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Keeps the digits out of logs.
impl fmt::Debug for Pin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Pin(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pins_are_read_as_people_type_them() {
        for text in ["012345", "012 345", " 012-345\r\n", "012\u{a0}345"] {
            assert_eq!(text.parse::<Pin>().unwrap().to_string(), "012345");
        }
        for text in ["", "12345", "12345a", "１２３４５６", &"1".repeat(33)] {
            assert!(text.parse::<Pin>().is_err(), "{text}");
        }
        assert!(Pin::random().to_string().parse::<Pin>().is_ok());
    }
}
