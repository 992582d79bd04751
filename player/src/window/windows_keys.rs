//! The keys whose presses and releases Windows does not report in pairs.
//!
//! What is sent twice here does no harm, since the controls pass on only changes. winit has already left
//! out the left Ctrl that Windows adds to AltGr.

use ondine_stream::{Input, Key};

const PRINT_SCREEN: Key = Key(0x07_0046);
const SHIFTS: [Key; 2] = [Key(0x07_00e1), Key(0x07_00e5)];
/// The keys of a Korean keyboard that switch to Hangul and to Hanja, with the scan codes of its layout.
const KOREAN_KEYS: [(u16, Key); 2] = [(0xe0f2, Key(0x07_0090)), (0xe0f1, Key(0x07_0091))];

/// What the host is told when Windows reports this key.
pub fn inputs(scan_code: u16, down: bool) -> Vec<Input> {
    let tap = |key| [true, false].map(|down| Input::Key { key, down }).into();
    // These are never released.
    if let Some(&(_, key)) = KOREAN_KEYS.iter().find(|(code, _)| *code == scan_code) {
        return if down { tap(key) } else { Vec::new() };
    }
    match Key::from_windows(scan_code) {
        // Windows keeps its press, unless the keyboard is grabbed.
        Some(PRINT_SCREEN) if !down => tap(PRINT_SCREEN),
        // When both are down, only the release of the last is reported.
        Some(key) if SHIFTS.contains(&key) && !down => {
            SHIFTS.map(|key| Input::Key { key, down }).into()
        }
        Some(key) => vec![Input::Key { key, down }],
        None => Vec::new(),
    }
}

#[test]
fn every_key_is_pressed_and_released_on_the_host() {
    let told = |events: &[(u16, bool)]| {
        let mut held = ondine_stream::HeldInputs::default();
        let inputs = events.iter().flat_map(|&(code, down)| inputs(code, down));
        inputs.filter(|&input| held.note(input)).collect::<Vec<_>>()
    };
    let tap = |usage| [true, false].map(|down| Input::Key { key: Key(usage), down });
    assert_eq!(told(&[(0x1e, true), (0x1e, false)]), tap(0x07_0004));
    assert_eq!(told(&[(0xe037, false)]), tap(0x07_0046));
    assert_eq!(told(&[(0xe037, true), (0xe037, false)]), tap(0x07_0046));
    assert_eq!(told(&[(0xe0f2, true)]), tap(0x07_0090));
    assert_eq!(told(&[(0xe0f2, true), (0xe0f2, false)]), tap(0x07_0090));
    let (left, right) = (tap(0x07_00e1), tap(0x07_00e5));
    let both = told(&[(0x2a, true), (0x36, true), (0x36, false)]);
    assert_eq!(both, [left[0], right[0], left[1], right[1]]);
}
