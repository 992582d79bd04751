//! Frozen example bytes of every message. If one of these tests fails, the wire has changed.

use ondine_codec::{Colour, Format, Parameters, Sampling};
use ondine_stream::sound::{ChannelLayout, Packet};
use ondine_stream::{
    Button, Description, DisplayTransform, Error, Fraction, Input, Key, Malformed, Numbering, Pad,
    Rumble, SourceInfo, ToHost, ToPlayer,
};

const TO_HOST: [(ToHost, &str); 8] = [
    (ToHost::Ready, "01"),
    (ToHost::Listen(ChannelLayout::Surround), "02 06"),
    (ToHost::Input(Input::Key { key: Key(0x07_0004), down: true }), "10 00070004 01"),
    (ToHost::Input(Input::Button { button: Button::Right, down: false }), "11 02 00"),
    (ToHost::Input(Input::PointerPosition { x: 0x8000, y: 0x4000 }), "12 8000 4000"),
    (ToHost::Input(Input::MouseMotion { right: -3, down: 4 }), "13 fffd 0004"),
    (ToHost::Input(Input::Wheel { right: 0, up: -120 }), "14 0000 ff88"),
    (
        ToHost::Input(Input::Pad {
            index: 1,
            state: Pad { buttons: 0x0801, sticks: [32767, 0, 0, -32768], triggers: [0, 255] },
        }),
        "15 01 0801 7fff 0000 0000 8000 00 ff",
    ),
];
const RUMBLE: &str = "80 01 ffff 4000 00fa";
const SOUND: &str = "02 00000107 ecfffe";
/// The length, the codec's parameters, and the rest.
const DESCRIPTION: [&str; 4] = [
    "0034",
    "4f4e444e 01 00 0005 d002 08 0c 01 00 01 01 01 00",
    "080b0b0e0e0e1111111517171d242430 0b0e0e1118181c1c1c20212126000000 0000",
    "00007530 000003e9 00000004 00000003 00000002 01 0e",
];

/// Reads hexadecimal digits. Spaces separate the fields.
fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

fn with_later_fields(bytes: &[u8]) -> Vec<u8> {
    [bytes, b"fields of a later release"].concat()
}

fn description() -> Description {
    let format = Format {
        width: 1280,
        height: 720,
        depth: 8,
        sampling: Sampling::Yuv420,
        colour: Colour::BT709,
    };
    let source = SourceInfo {
        frame_rate: Fraction { numerator: 30_000, denominator: 1001 },
        transform: DisplayTransform {
            pixel_aspect: Fraction { numerator: 4, denominator: 3 },
            mirrored: true,
            quarter_turns: 1,
        },
        interactive: false,
        numbering: Numbering::BY_PICTURE,
    };
    Description { parameters: Parameters::new(format).unwrap(), source }
}

#[test]
fn the_protocols_page_shows_these_examples() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/protocol.md");
    let page = std::fs::read_to_string(page).unwrap();
    let messages = TO_HOST.map(|(_, bytes)| bytes).into_iter().chain([RUMBLE, SOUND]);
    for example in messages.map(|bytes| format!("`{bytes}`")).chain(DESCRIPTION.map(String::from)) {
        assert!(page.contains(&example), "docs/protocol.md lacks {example}");
    }
}

#[test]
fn messages_to_the_host_keep_their_bytes() {
    for (message, bytes) in TO_HOST {
        let bytes = hex(bytes);
        assert_eq!(message.to_bytes(), bytes);
        assert_eq!(ToHost::parse(&bytes), Ok(message));
        assert_eq!(ToHost::parse(&with_later_fields(&bytes)), Ok(message));
        for length in 0..bytes.len() {
            assert_eq!(ToHost::parse(&bytes[..length]), Err(Malformed::TooShort));
        }
    }
    assert_eq!(ToHost::Listen(ChannelLayout::Stereo).to_bytes(), hex("02 02"));
    let buttons = [Button::Left, Button::Right, Button::Middle, Button::Back, Button::Forward];
    for (number, button) in (1..).zip(buttons) {
        let pressed = ToHost::Input(Input::Button { button, down: true });
        assert_eq!(ToHost::parse(&[0x11, number, 1]), Ok(pressed));
    }
}

#[test]
fn a_rumble_keeps_its_bytes() {
    let rumble =
        ToPlayer::Rumble(Rumble { pad: 1, strong: 0xffff, weak: 0x4000, milliseconds: 250 });
    let bytes = hex(RUMBLE);
    assert_eq!(rumble.to_bytes(), bytes);
    assert_eq!(ToPlayer::parse(&with_later_fields(&bytes)), Ok(rumble));
    assert_eq!(ToPlayer::parse(&bytes[..bytes.len() - 1]), Err(Malformed::TooShort));
}

#[test]
fn a_sound_packet_keeps_its_bytes() {
    let packet = Packet { layout: ChannelLayout::Stereo, number: 263, opus: &[0xec, 0xff, 0xfe] };
    assert_eq!(packet.to_bytes(), hex(SOUND));
    assert_eq!(Packet::parse(&hex(SOUND)), Ok(packet));
}

#[test]
fn unknown_kinds_and_values_are_named() {
    assert_eq!(ToHost::parse(&hex("16 0102")), Err(Malformed::UnknownKind(0x16)));
    assert_eq!(ToHost::parse(&hex(RUMBLE)), Err(Malformed::UnknownKind(0x80)));
    assert_eq!(ToPlayer::parse(&hex("01")), Err(Malformed::UnknownKind(1)));
    let button = Malformed::OutOfRange { field: "button", value: 6 };
    assert_eq!(ToHost::parse(&hex("11 06 01")), Err(button));
    let channels = Malformed::OutOfRange { field: "channels", value: 8 };
    assert_eq!(ToHost::parse(&hex("02 08")), Err(channels));
    assert_eq!(Packet::parse(&hex("08 00000000 00")), Err(channels));
}

#[test]
fn a_description_keeps_its_bytes() {
    let bytes = hex(&DESCRIPTION.concat());
    assert_eq!(description().to_bytes(), bytes);
    assert_eq!(Description::parse(&with_later_fields(&bytes)).unwrap(), description());
    for length in 0..bytes.len() {
        let result = Description::parse(&bytes[..length]);
        assert!(matches!(result, Err(Error::Description(Malformed::TooShort))), "{result:?}");
    }
}

/// The example description, with other fields after the codec's parameters.
fn parse_with(fields: &str) -> Result<SourceInfo, Error> {
    Ok(Description::parse(&hex(&[&DESCRIPTION[..3].concat(), fields].concat()))?.source)
}

#[test]
fn unknown_flags_are_ignored() {
    let source = parse_with("0000003c 00000001 00000001 00000001 fffffffd 00 00").unwrap();
    assert_eq!(source, SourceInfo { interactive: true, ..SourceInfo::new(Fraction::whole(60)) });
}

#[test]
fn a_field_out_of_its_range_is_named() {
    for (fields, expected) in [
        ("00000000 00000001 00000001 00000001 00000000 00 00", "rate numerator cannot be 0"),
        ("00000001 80000000 00000001 00000001 00000000 00 00", "denominator cannot be 2147483648"),
        ("00000001 00000001 00000000 00000001 00000000 00 00", "pixel width cannot be 0"),
        ("00000001 00000001 00000001 00000000 00000000 00 00", "pixel height cannot be 0"),
        ("00000001 00000001 00000001 00000001 00000000 04 00", "quarter turns cannot be 4"),
        ("00000001 00000001 00000001 00000001 00000000 00 40", "refinement bits cannot be 64"),
    ] {
        let message = parse_with(fields).unwrap_err().to_string();
        assert!(message.ends_with(expected), "{message}");
    }
}

proptest::proptest! {
    #[test]
    fn whatever_parses_survives_a_round_trip(kind in 0u8..0x18, rest: [u8; 16]) {
        if let Ok(message) = ToHost::parse(&[&[kind], &rest[..]].concat()) {
            assert_eq!(ToHost::parse(&message.to_bytes()), Ok(message));
        }
    }

    #[test]
    fn a_changed_description_is_refused_or_survives_a_round_trip(at in 0usize..76, byte: u8) {
        let mut bytes = description().to_bytes();
        bytes[at] = byte;
        if let Ok(parsed) = Description::parse(&bytes) {
            assert_eq!(Description::parse(&parsed.to_bytes()).unwrap(), parsed);
        }
    }
}
