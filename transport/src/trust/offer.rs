//! How long a host takes a PIN.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Pin;

pub(crate) const LIFETIME: Duration = Duration::from_secs(5 * 60);
const GUESSES: u8 = 3;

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
