//! A queue of one, for passing frames between threads without ever building up delay.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Instant;

use crate::lock;

/// Holds the newest value put in it. An older value that nobody took is displaced.
pub struct Mailbox<T> {
    value: Mutex<Option<T>>,
    filled: Condvar,
}

impl<T> Default for Mailbox<T> {
    fn default() -> Self {
        Self { value: Mutex::new(None), filled: Condvar::new() }
    }
}

impl<T> Mailbox<T> {
    /// Stores `value`, and returns the one that it displaced.
    pub fn put(&self, value: T) -> Option<T> {
        let displaced = lock(&self.value).replace(value);
        self.filled.notify_one();
        displaced
    }

    /// Takes the value, waiting for one until `deadline`.
    pub fn take(&self, deadline: Instant) -> Option<T> {
        let value = lock(&self.value);
        let wait = deadline.saturating_duration_since(Instant::now());
        let waited = self.filled.wait_timeout_while(value, wait, |value| value.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_newest_value_is_taken() {
        let mailbox = Mailbox::default();
        assert_eq!(mailbox.put(1), None);
        assert_eq!(mailbox.put(2), Some(1));
        assert_eq!(mailbox.take(Instant::now()), Some(2));
        assert_eq!(mailbox.take(Instant::now()), None);
    }
}
