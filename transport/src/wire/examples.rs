//! Frozen example bytes of every control message and datagram. If one of these tests fails, the wire
//! has changed, and `docs/protocol.md` and the protocol's version must change with it.

use std::time::Duration;

use bytes::{Bytes, BytesMut};

use super::{
    Malformed,
    control::{Close, Control},
    downlink::{
        Anchor, Downlink, FrameHeader, MAX_HEADER_BYTES, Slice, SliceLayout, Status, encode_audio,
    },
    feedback::{Feedback, Sample},
    get_varint, put_varint,
};
use crate::erasure;

/// Reads hexadecimal digits. Spaces separate the fields.
fn hex(text: &str) -> Bytes {
    let digits = text.replace(' ', "");
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

#[test]
fn variable_length_integers_are_those_of_quic() {
    use quinn_proto::{VarInt, coding::Codec};
    for value in (0..=62).flat_map(|bits| [(1u64 << bits) - 1, 1 << bits]) {
        let (mut ours, mut quinns) = (Vec::new(), Vec::new());
        put_varint(&mut ours, value);
        let saturated = VarInt::from_u64(value).unwrap_or(VarInt::MAX);
        saturated.encode(&mut quinns);
        assert_eq!(ours, quinns);
        let mut bytes = Bytes::from(ours);
        assert_eq!(get_varint::<u64>(&mut bytes.slice(..bytes.len() - 1)), Err(Malformed));
        assert_eq!(get_varint(&mut bytes), Ok(saturated.into_inner()));
    }
    // A longer form than the value needs is valid too (RFC 9000, appendix A.1).
    assert_eq!(get_varint(&mut hex("4025")), Ok(37));
}

#[test]
fn control_messages_keep_their_bytes() {
    let hello =
        Control::Hello { trusts_host: true, receive_buffer_bytes: 212_992, name: "sofa".into() };
    for (message, bytes) in [
        (hello, "000c 01 0002 01 00034000 736f6661"),
        (Control::ForeignHello { version: 1 }, "0003 01 0001"),
        (Control::PinWanted, "0001 02"),
        (Control::KeyShare([0xab; 33]), &format!("0022 03 {}", "ab".repeat(33))),
        (Control::Proof([0xcd; 32]), &format!("0021 04 {}", "cd".repeat(32))),
        (Control::Welcome { name: "desk".into() }, "0005 05 6465736b"),
        (Control::Stream { epoch: 300, parameters: hex("010203") }, "0006 06 412c 010203"),
        (Control::Message(hex("0a0b")), "0003 07 0a0b"),
        (Control::End, "0001 08"),
        (
            Control::Challenge { key: [4; 65], nonce: [0xab; 32] },
            &format!("0062 09 {} {}", "04".repeat(65), "ab".repeat(32)),
        ),
        (
            Control::HostKey { key: [1; 32], nonce: [2; 32], signature: [3; 64] },
            &format!("0081 0a {} {} {}", "01".repeat(32), "02".repeat(32), "03".repeat(64)),
        ),
        (Control::Signature([0xcd; 64]), &format!("0041 0b {}", "cd".repeat(64))),
        (Control::Close { close: Close::WrongPin, version: 2 }, "0004 0c 04 0002"),
    ] {
        let mut stream = BytesMut::new();
        message.encode(&mut stream);
        assert_eq!(stream, hex(bytes), "{message:?}");
        assert_eq!(Control::take(&mut stream), Ok(Some(message)));
        assert!(stream.is_empty());
    }
}

#[test]
fn control_messages_of_unknown_kinds_are_skipped_up_to_the_largest_length() {
    let largest = format!("1009 ff {}", "00".repeat(4104));
    let mut stream =
        BytesMut::from(hex(&format!("0001 00 0003 7f 0102 {largest} 0001 08 0002 40")));
    assert_eq!(Control::take(&mut stream), Ok(Some(Control::End)));
    assert_eq!(Control::take(&mut stream), Ok(None));
    stream.extend_from_slice(&hex("00 0001 02"));
    assert_eq!(Control::take(&mut stream), Ok(Some(Control::PinWanted)));

    for wrong_length in ["0000", "100a ff", "0002 08 00"] {
        assert_eq!(Control::take(&mut hex(wrong_length).into()), Err(Malformed));
    }
}

#[test]
fn close_codes_keep_their_numbers() {
    use Close::*;
    let closes = [Leaving, Protocol, Version, NotPaired, WrongPin, Removed, Full, Store, Quit];
    for (code, close) in (0u32..).zip(closes) {
        assert_eq!((close.code(), Close::from_code(code.into())), (code, close));
    }
    assert_eq!(Close::from_code(9), Protocol);
}

#[test]
fn an_audio_datagram_keeps_its_bytes() {
    assert_eq!(encode_audio(&[0xfc, 0xff]), hex("01 fcff"));
    assert_eq!(Downlink::parse(hex("01 fcff")), Ok(Downlink::Audio(hex("fcff"))));
}

#[test]
fn a_status_keeps_its_bytes() {
    for (clock_offset, bytes) in [
        (None, "02 0102 80004e20 41f4 800249f0 028f"),
        (Some(0xfffe_7960), "02 0102 80004e20 41f4 800249f0 028f fffe7960"),
    ] {
        let status = Status {
            sequence: 258,
            round_trip_us: 20_000,
            queue_us: 500,
            target_kbits: 150_000,
            loss: 655,
            clock_offset,
        };
        assert_eq!(status.encode(), hex(bytes));
        assert_eq!(Downlink::parse(hex(bytes)), Ok(Downlink::Status(status)));
    }
}

#[test]
fn a_slice_keeps_its_bytes() {
    for (resend_offered, resent, kind) in
        [(false, false, "10"), (true, false, "11"), (false, true, "12"), (true, true, "13")]
    {
        let frame = FrameHeader {
            epoch: 1,
            number: 1000,
            tag: 0x0a0b_0c0d,
            captured: 1_000_000,
            encoding: Duration::from_micros(1600),
            waiting: Duration::from_micros(80),
            layout: SliceLayout {
                length: 4099,
                stride: 1024,
                parity: 3,
                coarse: 2,
                coarse_parity: 1,
            },
            resend_offered,
        };
        let anchor = Anchor::pack(Some(Anchor { tile: 37, offset: 1 }));
        let shard = [&anchor[..], b"abc"].concat().into();
        let slice = Slice { sequence: 258, frame, index: 4, resent, shard };
        let bytes = hex(&format!(
            "{kind} 0102 0004 01 43e8 0a0b0c0d 000f4240 4064 05 5003 4400 03 02 01 00012801 616263"
        ));
        assert_eq!(slice.encode(), bytes);
        assert_eq!(Downlink::parse(bytes), Ok(Downlink::Slice(slice)));
    }
    assert_eq!(Anchor::pack(None), [0xff; 4]);
}

#[test]
fn the_longest_slice_header_is_as_long_as_the_slicer_assumes() {
    let (length, stride) = (crate::MAX_FRAME_BYTES, 1024);
    let parity = SliceLayout::max_parity(length / stride);
    let frame = FrameHeader {
        epoch: (1 << 30) - 1,
        number: (1 << 62) - 1,
        tag: u32::MAX,
        captured: u32::MAX,
        encoding: Duration::MAX,
        waiting: Duration::MAX,
        layout: SliceLayout {
            length,
            stride,
            parity,
            coarse: length / stride,
            coarse_parity: parity,
        },
        resend_offered: true,
    };
    let slice = Slice { sequence: 0, frame, index: 0, resent: false, shard: Bytes::new() };
    assert_eq!(slice.encode().len(), MAX_HEADER_BYTES);
}

#[test]
fn a_slice_may_be_small_only_while_its_frame_has_few_enough() {
    let largest = crate::MAX_FRAME_BYTES;
    for (length, stride, is_valid) in
        [(1500, 256, true), (1500, 254, false), (largest, 1024, true), (largest, 1022, false)]
    {
        let frame = FrameHeader {
            epoch: 0,
            number: 0,
            tag: 0,
            captured: 0,
            encoding: Duration::ZERO,
            waiting: Duration::ZERO,
            layout: SliceLayout { length, stride, parity: 0, coarse: 0, coarse_parity: 0 },
            resend_offered: false,
        };
        let shard = vec![0; frame.layout.padded_bytes()].into();
        let slice = Slice { sequence: 0, frame, index: 0, resent: false, shard };
        assert_eq!(Downlink::parse(slice.encode()).is_ok(), is_valid, "{length} in {stride}");
    }
}

#[test]
fn parity_keeps_its_bytes() {
    let layout = SliceLayout { length: 6, stride: 2, parity: 2, coarse: 0, coarse_parity: 0 };
    let data = ["00000000 0102", "ffffffff 0304", "00000801 0506"].map(hex);
    let parity = erasure::protect(&layout.whole_group(), &data);
    assert_eq!(parity, ["e5dfb340 0501", "1a2044be 0201"].map(hex));
}

#[test]
fn feedback_keeps_its_bytes() {
    let feedback = Feedback {
        clock: 1_000_000,
        end: 258,
        received: (0..10).map(|at| at != 2 && at != 8).collect(),
        samples: vec![Sample { back: 10, age_us: 900 }, Sample { back: 1, age_us: 40 }],
        confirmed: vec![63, 64],
    };
    let bytes = hex("03 000f4240 0102 0a fb02 02 0a 4384 01 28 3f 4040");
    assert_eq!(feedback.encode(), bytes);
    assert_eq!(Feedback::parse(bytes), Ok(feedback));
}
