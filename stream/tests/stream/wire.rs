//! Frozen example bytes of every message. If one of these tests fails, the wire has changed.

use ondine_codec::{Colour, Format, Parameters, Sampling};
use ondine_stream::sound::{ChannelLayout, Packet};
use ondine_stream::{
    App, AppFailure, AppName, Button, ClipboardText, Description, DesktopId, DisplayTransform,
    Error, Fraction, Input, Key, Limits, Locks, MAX_APPS, Malformed, NoInput, NoPicture, NoSound,
    Numbering, Offer, Pad, Pointer, PointerShape, Rumble, Size, SourceInfo, Status, ToHost,
    ToPlayer,
};
use proptest::sample::Index;

const LIMITS: Limits = Limits {
    bitrate: Some(50_000_000),
    frame_rate: None,
    refresh_rate: Some(Fraction::whole(90)),
    size: Some(Size { width: 1280, height: 800 }),
    sampling: Some(Sampling::Yuv420),
};

fn to_host() -> Vec<(ToHost, &'static str)> {
    let text = || ClipboardText::new("né".into()).unwrap();
    let pad = Pad { buttons: 0x0801, sticks: [32767, 0, 0, -32768], triggers: [0, 255] };
    vec![
        (ToHost::Ready, "01"),
        (ToHost::Listen(ChannelLayout::Surround), "02 06"),
        (
            ToHost::Play(LIMITS),
            "03 0000000002faf080 00000000 00000000 0000005a 00000001 0500 0320 02",
        ),
        (ToHost::Refresh, "04"),
        (ToHost::Desktop(DesktopId(1 << 120 | 2)), "05 01000000000000000000000000000002"),
        (ToHost::LocalPointer(true), "06 01"),
        (ToHost::Microphone(false), "07 00"),
        (ToHost::MeasureLink, "08"),
        (ToHost::Input(Input::Key { key: Key(0x07_0004), down: true }), "10 00070004 01"),
        (ToHost::Input(Input::Button { button: Button::Right, down: false }), "11 02 00"),
        (ToHost::Input(Input::PointerPosition { x: 0x8000, y: 0x4000 }), "12 8000 4000"),
        (ToHost::Input(Input::MouseMotion { right: -3, down: 4 }), "13 fffd 0004"),
        (ToHost::Input(Input::Wheel { right: 0, up: -120 }), "14 0000 ff88"),
        (
            ToHost::Input(Input::Pad { index: 1, state: pad }),
            "15 01 0801 7fff 0000 0000 8000 00 ff",
        ),
        (ToHost::Locks(Locks { caps: false, num: true }), "20 02"),
        (ToHost::ShareClipboard(true), "40 01"),
        (ToHost::Clipboard(text()), "41 00000003 6ec3a9"),
        (ToHost::Paste(text()), "42 00000003 6ec3a9"),
        (ToHost::StartApp(tux()), "50 03 747578"),
        (ToHost::EndApp(tux()), "51 03 747578"),
    ]
}

fn to_player() -> Vec<(ToPlayer, &'static str)> {
    let rumble = Rumble { pad: 1, strong: 0xffff, weak: 0x4000, milliseconds: 250 };
    let offer = Offer {
        limits: Limits {
            bitrate: Some(200_000_000),
            frame_rate: Some(Fraction::whole(60)),
            ..Limits::default()
        },
        input: true,
        sound: true,
        clipboard: false,
        microphone: true,
        apps: vec![App { name: tux(), running: true }],
    };
    let status = Status {
        picture: Some(NoPicture::Locked),
        input: None,
        gamepads: Some(NoInput::NotPermitted),
        sound: Some(NoSound::NoServer),
        microphone: None,
    };
    let dot = PointerShape::new(Size { width: 1, height: 1 }, (0, 0), 1920, vec![255, 0, 0, 128]);
    vec![
        (ToPlayer::Rumble(rumble), "80 01 ffff 4000 00fa"),
        (
            ToPlayer::Offer(offer),
            "81 000000000bebc200 0000003c 00000001 00000000 00000000 0000 0000 00 0b 0001 01 03 747578",
        ),
        (ToPlayer::Status(status), "82 04 00 04 02 00"),
        (
            ToPlayer::AppFailed { name: tux(), failure: AppFailure::Exited(3) },
            "83 03 747578 06 00000003",
        ),
        (ToPlayer::Pointer(Pointer::Hidden), "84 01"),
        (
            ToPlayer::Pointer(Pointer::Shape(dot.unwrap())),
            "84 02 0001 0001 0000 0000 0780 ff000080",
        ),
        (ToPlayer::Clipboard(ClipboardText::new("né".into()).unwrap()), "85 00000003 6ec3a9"),
    ]
}

fn examples() -> impl Iterator<Item = &'static str> {
    let to_host = to_host().into_iter().map(|(_, bytes)| bytes);
    to_host.chain(to_player().into_iter().map(|(_, bytes)| bytes))
}

fn tux() -> AppName {
    AppName::new("tux").unwrap()
}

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
    let messages = examples().chain([SOUND]);
    for example in messages.map(|bytes| format!("`{bytes}`")).chain(DESCRIPTION.map(String::from)) {
        assert!(page.contains(&example), "docs/protocol.md lacks {example}");
    }
}

#[test]
fn messages_to_the_host_keep_their_bytes() {
    for (message, bytes) in to_host() {
        let bytes = hex(bytes);
        assert_eq!(message.to_bytes(), bytes);
        assert_eq!(ToHost::parse(&bytes), Ok(message.clone()));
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
fn messages_to_the_player_keep_their_bytes() {
    for (message, bytes) in to_player() {
        let bytes = hex(bytes);
        assert_eq!(message.to_bytes(), bytes);
        assert_eq!(ToPlayer::parse(&with_later_fields(&bytes)), Ok(message));
        for length in 0..bytes.len() {
            assert_eq!(ToPlayer::parse(&bytes[..length]), Err(Malformed::TooShort));
        }
    }
}

#[test]
fn reasons_of_a_later_release_still_say_that_something_is_missing() {
    let (picture, sound) = (Some(NoPicture::Other), Some(NoSound::Other));
    let (input, microphone) = (Some(NoInput::Other), Some(ondine_stream::NoMicrophone::Other));
    let status = Status { picture, input, gamepads: None, sound, microphone };
    assert_eq!(ToPlayer::parse(&hex("82 ff ff 00 ff ff")), Ok(ToPlayer::Status(status)));
}

#[test]
fn names_text_and_shapes_are_bounded() {
    for name in ["", "a\x1b[2J", "two\nlines", "\u{202e}exe", "\u{9b}", &"n".repeat(129)] {
        assert!(AppName::new(name).is_err(), "{name:?}");
        let message = [&[0x50, name.len() as u8], name.as_bytes()].concat();
        assert!(ToHost::parse(&message).is_err(), "{name:?}");
    }
    assert_eq!(ToHost::parse(&hex("41 00000001 ff")), Err(Malformed::NotText { field: "text" }));
    assert!(ClipboardText::new("t".repeat(ClipboardText::MAX_BYTES + 1)).is_err());
    for fields in
        ["0101 0001 0000 0000 0780", "0000 0001 0000 0000 0780", "0001 0001 0000 0000 0000"]
    {
        let message = [hex("84 02"), hex(fields), vec![0; 2000]].concat();
        assert!(matches!(ToPlayer::parse(&message), Err(Malformed::OutOfRange { .. })), "{fields}");
    }
}

#[test]
fn the_longest_messages_fit_a_bulk_stream() {
    let side = PointerShape::MAX_SIDE;
    let image = vec![7; (4 * side * side) as usize];
    let shape =
        PointerShape::new(Size { width: side, height: side }, (side, 9), 640, image).unwrap();
    assert_eq!(shape.hotspot(), (side - 1, 9));
    let name = AppName::new(&"n".repeat(AppName::MAX_BYTES)).unwrap();
    let apps = vec![App { name, running: false }; MAX_APPS];
    for message in [
        ToPlayer::Clipboard(ClipboardText::new("t".repeat(ClipboardText::MAX_BYTES)).unwrap()),
        ToPlayer::Pointer(Pointer::Shape(shape)),
        ToPlayer::Offer(Offer { apps, ..Offer::default() }),
    ] {
        let bytes = message.to_bytes();
        assert!(bytes.len() <= ondine_transport::MAX_BULK_BYTES);
        assert_eq!(ToPlayer::parse(&bytes), Ok(message));
    }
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
    assert_eq!(ToHost::parse(&hex("80 01 ffff 4000 00fa")), Err(Malformed::UnknownKind(0x80)));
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
    fn a_changed_message_is_refused_or_survives_a_round_trip(changes: [(Index, u8); 2], rest: [u8; 8]) {
        for example in examples() {
            let mut bytes = [&hex(example)[..], &rest].concat();
            for (at, byte) in changes {
                *at.get_mut(&mut bytes) = byte;
            }
            if let Ok(message) = ToHost::parse(&bytes) {
                assert_eq!(ToHost::parse(&message.to_bytes()), Ok(message));
            }
            if let Ok(message) = ToPlayer::parse(&bytes) {
                assert_eq!(ToPlayer::parse(&message.to_bytes()), Ok(message));
            }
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
