//! PINs, and how long one lasts.

use std::{
    fmt,
    str::FromStr,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use crate::Error;

pub(crate) const LIFETIME: Duration = Duration::from_secs(5 * 60);
const GUESSES: u8 = 3;

/// The secret that pairs a player with a host: 6 to 32 digits.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Pin(String);

impl Pin {
    /// Six digits from the system's source of randomness.
    pub fn random() -> Self {
        let bytes = ring::rand::generate(&ring::rand::SystemRandom::new());
        let bytes = bytes.expect("the system has a source of randomness").expose();
        Self(format!("{:06}", u128::from_le_bytes(bytes) % 1_000_000))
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

/// A PIN that a host takes for five minutes, three wrong guesses or one success.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub pin: Pin,
    pub opened: SystemTime,
    guesses: u8,
}

impl Offer {
    pub fn new(pin: Pin, now: SystemTime) -> Self {
        Self { pin, opened: now, guesses: GUESSES }
    }

    pub fn is_open(&self, now: SystemTime) -> bool {
        // A clock that is set back must not lengthen the PIN's life.
        self.guesses > 0 && now.duration_since(self.opened).is_ok_and(|age| age < LIFETIME)
    }

    /// Counts a guess that was made at `tried`. Returns false if that offer is no longer open, so
    /// guesses made in parallel gain nothing.
    pub fn count_guess(&mut self, tried: &Offer, correct: bool, now: SystemTime) -> bool {
        let counts = self.is_open(now) && self.opened == tried.opened && self.pin == tried.pin;
        if counts {
            self.guesses = if correct { 0 } else { self.guesses - 1 };
        }
        counts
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

    #[test]
    fn a_pin_lasts_five_minutes() {
        let now = SystemTime::now();
        let mut offer = Offer::new(Pin::random(), now);
        assert!(offer.is_open(now + Duration::from_secs(299)));
        assert!(!offer.is_open(now - Duration::from_secs(1)));
        assert!(!offer.count_guess(&offer.clone(), true, now + Duration::from_secs(300)));
    }

    #[test]
    fn guesses_begun_together_still_number_three() {
        let now = SystemTime::now();
        let mut offer = Offer::new(Pin::random(), now);
        let begun = offer.clone();
        let counted =
            [false, false, false, true].map(|right| offer.count_guess(&begun, right, now));
        assert_eq!(counted, [true, true, true, false]);
    }
}
