//! Keys by their position on the keyboard, as USB HID usages.

use std::ops::RangeInclusive;

use keycode::{KeyMap, KeyMappingCode};

/// The usages that keyboards have, in the order in which they are preferred when two name one key:
/// the Keyboard page, the Consumer page (media and browser keys) and the Generic Desktop page.
const KEYBOARD_USAGES: [RangeInclusive<u32>; 3] =
    [0x07_0004..=0x07_00e7, 0x0c_0001..=0x0c_02ff, 0x01_0081..=0x01_00b7];

/// Usages and evdev codes that the `keycode` table does not pair, with each usage's name in the HID
/// Usage Tables. They count only where that table has no answer.
const EXTRA_KEYS: [(u32, u16); 23] = [
    (0x07_008c, 95),  // International6, the comma of a Japanese keypad
    (0x07_0099, 222), // Alternate Erase
    (0x0c_0040, 139), // Menu
    (0x0c_0065, 212), // Snapshot
    (0x0c_0079, 230), // Keyboard Brightness Increment
    (0x0c_007a, 229), // Keyboard Brightness Decrement
    (0x0c_007c, 228), // Keyboard Backlight OOC
    (0x0c_0082, 241), // Mode Step
    (0x0c_00b1, 201), // Pause
    (0x0c_0191, 219), // AL Checkbook/Finance
    (0x0c_0199, 216), // AL Network Chat
    (0x0c_0209, 130), // AC Properties
    (0x0c_0233, 177), // AC Scroll Up
    (0x0c_0234, 178), // AC Scroll Down
    (0x0c_023d, 176), // AC Edit
    (0x0c_025f, 223), // AC Cancel
    (0x0c_02a2, 204), // AC Desktop Show All Applications
    // Linux has two codes for each of these keys, and a host presses the one in the table.
    (0x0c_00b0, 200), // Play
    (0x0c_00b8, 162), // Eject
    (0x0c_018a, 215), // AL Email Reader
    // USB has two usages for each of these keys, and a player may send either.
    (0x0c_00e2, 113), // Mute
    (0x0c_00e9, 115), // Volume Increment
    (0x0c_00ea, 114), // Volume Decrement
];

/// A key's position, as an extended USB HID usage: the page in the high 16 bits, and the usage
/// within that page in the low 16. The key that a US layout calls A is `Key(0x07_0004)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub u32);

impl Key {
    /// The key with this number in Linux's `input-event-codes.h`, if it has a usage.
    pub fn from_evdev(code: u16) -> Option<Self> {
        // The table's own search by evdev code does not tell the usage's page.
        let mut keys = KEYBOARD_USAGES.into_iter().flatten().map(Self);
        let extra = || EXTRA_KEYS.into_iter().find(|&(_, known)| known == code);
        keys.find(|key| key.code_in_table() == Some(code))
            .or_else(|| extra().map(|(usage, _)| Self(usage)))
    }

    /// The key that a browser's `KeyboardEvent.code` names, such as `KeyA`, if it has a usage.
    pub fn from_web_code(code: &str) -> Option<Self> {
        Self::from_evdev(KeyMap::from(code.parse::<KeyMappingCode>().ok()?).evdev)
    }

    /// The key's number in Linux's `input-event-codes.h`, if it has one.
    pub fn to_evdev(self) -> Option<u16> {
        let extra = || EXTRA_KEYS.into_iter().find(|&(usage, _)| usage == self.0);
        self.code_in_table().or_else(|| extra().map(|(_, code)| code))
    }

    /// The key with this scan code in Windows' key messages. An extended key has `0xe0` in the high byte.
    pub fn from_windows(scan_code: u16) -> Option<Self> {
        let mut keys = KEYBOARD_USAGES.into_iter().flatten().map(Self);
        keys.find(|key| key.scan_code_in_table() == Some(scan_code))
    }

    /// The key's scan code in Windows' key messages, if it has one.
    pub fn to_windows(self) -> Option<u16> {
        // Of two usages for one key, the table has only one.
        self.scan_code_in_table()
            .or_else(|| Self::from_evdev(self.to_evdev()?)?.scan_code_in_table())
    }

    fn scan_code_in_table(self) -> Option<u16> {
        let known = KeyMap::from_usb_code((self.0 >> 16) as u16, self.0 as u16).ok()?;
        Some(known.win).filter(|&code| code != 0)
    }

    fn code_in_table(self) -> Option<u16> {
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
    fn usages_and_windows_scan_codes_name_the_same_keys() {
        // A, both Enters, right Alt, Print Screen, Pause, Num Lock, Mute and Play/Pause.
        let pairs = [
            (0x07_0004, 0x001e),
            (0x07_0028, 0x001c),
            (0x07_0058, 0xe01c),
            (0x07_00e6, 0xe038),
            (0x07_0046, 0xe037),
            (0x07_0048, 0x0045),
            (0x07_0053, 0xe045),
            (0x07_007f, 0xe020),
            (0x0c_00cd, 0xe022),
        ];
        for (usage, code) in pairs {
            assert_eq!(Key::from_windows(code), Some(Key(usage)));
            assert_eq!(Key(usage).to_windows(), Some(code));
        }
        assert_eq!(Key(0x0c_00e2).to_windows(), Some(0xe020), "the other usage for Mute");
        assert_eq!((Key::from_windows(0), Key(u32::MAX).to_windows()), (None, None));
    }

    #[test]
    fn a_browser_names_keys_by_position() {
        let codes = ["KeyA", "Backslash", "IntlBackslash", "MetaLeft", "MediaPlayPause"];
        let usages = [0x07_0004, 0x07_0031, 0x07_0064, 0x07_00e3, 0x0c_00cd];
        assert_eq!(codes.map(Key::from_web_code), usages.map(|usage| Some(Key(usage))));
        assert_eq!(["", "Unidentified", "Fn"].map(Key::from_web_code), [None; 3]);
    }

    #[test]
    fn special_keys_reach_the_host() {
        let pressed = |code| Key::from_evdev(code)?.to_evdev();
        for code in [
            95, 130, 139, 155, 176, 177, 178, 201, 204, 212, 216, 219, 222, 223, 228, 229, 230, 241,
        ] {
            assert_eq!(pressed(code), Some(code));
        }
        // Linux's second codes for Play, Eject and Mail.
        assert_eq!([200, 162, 215].map(pressed), [207, 161, 155].map(Some));
    }

    #[test]
    fn volume_keys_are_taken_from_either_page() {
        for (keyboard, consumer, code) in
            [(0x07_007f, 0x0c_00e2, 113), (0x07_0080, 0x0c_00e9, 115), (0x07_0081, 0x0c_00ea, 114)]
        {
            assert_eq!(Key::from_evdev(code), Some(Key(keyboard)));
            assert_eq!(Key(consumer).to_evdev(), Some(code));
        }
    }

    #[test]
    fn every_key_of_a_full_keyboard_has_a_usage() {
        // From Escape to the Menu key, and F13 to F24. Linux leaves 84 unused, and no PC keyboard
        // has the keys numbered 101 and 112.
        let absent = [84, 101, 112];
        let codes = (1..=127).chain(183..=194).filter(|code| !absent.contains(code));
        let missing: Vec<_> = codes.filter(|&code| Key::from_evdev(code).is_none()).collect();
        assert_eq!(missing, [0; 0]);
    }
}
