//! Keys by their position on the keyboard, as USB HID usages.

use std::ops::RangeInclusive;

use keycode::KeyMap;

/// The usages that keyboards have, in the order in which they are preferred when two name one key:
/// the Keyboard page, the Consumer page (media and browser keys) and the Generic Desktop page.
const KEYBOARD_USAGES: [RangeInclusive<u32>; 3] =
    [0x07_0004..=0x07_00e7, 0x0c_0001..=0x0c_02ff, 0x01_0081..=0x01_00b7];

/// A key's position, as an extended USB HID usage: the page in the high 16 bits, and the usage
/// within that page in the low 16. The key that a US layout calls A is `Key(0x07_0004)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub u32);

impl Key {
    /// The key with this number in Linux's `input-event-codes.h`, if it has a usage.
    pub fn from_evdev(code: u16) -> Option<Self> {
        // The table's own search by evdev code does not tell the usage's page.
        KEYBOARD_USAGES.into_iter().flatten().map(Self).find(|key| key.to_evdev() == Some(code))
    }

    /// The key's number in Linux's `input-event-codes.h`, if it has one.
    pub fn to_evdev(self) -> Option<u16> {
        let known = KeyMap::from_usb_code((self.0 >> 16) as u16, self.0 as u16).ok()?;
        Some(known.evdev).filter(|&code| code != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usages_and_evdev_codes_name_the_same_keys() {
        // A, Enter, the backslash, the ISO key beside left Shift, right Alt and Play/Pause.
        let pairs = [
            (0x07_0004, 30),
            (0x07_0028, 28),
            (0x07_0031, 43),
            (0x07_0064, 86),
            (0x07_00e6, 100),
            (0x0c_00cd, 164),
        ];
        for (usage, code) in pairs {
            assert_eq!(Key::from_evdev(code), Some(Key(usage)));
            assert_eq!(Key(usage).to_evdev(), Some(code));
        }
        assert_eq!(
            (Key::from_evdev(0), Key(0).to_evdev(), Key(u32::MAX).to_evdev()),
            (None, None, None)
        );
    }

    #[test]
    fn every_key_of_a_full_keyboard_has_a_usage() {
        // From Escape to the Menu key, and F13 to F24. Linux leaves 84 unused, and no PC keyboard
        // has the keys numbered 95, 101 and 112.
        let absent = [84, 95, 101, 112];
        let codes = (1..=127).chain(183..=194).filter(|code| !absent.contains(code));
        let missing: Vec<_> = codes.filter(|&code| Key::from_evdev(code).is_none()).collect();
        assert_eq!(missing, [0; 0]);
    }
}
