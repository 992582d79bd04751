//! Who is who: identities, the paired peers, and how two strangers become paired.

mod folder;
mod identity;
mod keystore;
pub(crate) mod pairing;
mod pin;
pub(crate) mod tls;

pub use identity::Fingerprint;
pub(crate) use identity::Identity;
pub use keystore::{Invitation, Keystore, Peer, Role};
pub use pin::Pin;
pub(crate) use pin::{LIFETIME as PIN_LIFETIME, Offer};

const MAX_NAME_CHARS: usize = 48;

/// This machine's name, to go by among peers.
pub fn machine_name() -> String {
    printable_name(&gethostname::gethostname().to_string_lossy())
}

/// A name that is only text wherever it is shown, and can be typed as one argument of a command.
pub(crate) fn printable_name(name: &str) -> String {
    let keep = |letter: char| letter.is_alphanumeric() || "-_.".contains(letter);
    let words: Vec<_> =
        name.split(|letter| !keep(letter)).filter(|word| !word.is_empty()).collect();
    let name: String =
        words.join("-").trim_start_matches('-').chars().take(MAX_NAME_CHARS).collect();
    if name.is_empty() { "unnamed".into() } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        for (given, shown) in [
            ("deck.local", "deck.local"),
            ("Zoë's 客厅 PC", "Zoë-s-客厅-PC"),
            ("\x1b]0;title\x07\r\n", "0-title"),
            ("abc\u{202e}cba", "abc-cba"),
            ("--force; $(reboot) <b>", "force-reboot-b"),
            ("\0", "unnamed"),
        ] {
            assert_eq!(printable_name(given), shown);
            assert_eq!(printable_name(shown), shown);
        }
        assert_eq!(printable_name(&"é".repeat(5000)).chars().count(), MAX_NAME_CHARS);
    }
}
