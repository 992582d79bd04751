//! The names that peers go by.

const MAX_NAME_CHARS: usize = 48;

/// Removes from a name whatever a terminal or a shell would act on, so that it is safe to show and
/// can be typed as one argument of a command.
pub fn printable_name(name: &str) -> String {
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
