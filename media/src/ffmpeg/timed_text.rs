//! MP4's subtitles (3GPP timed text), which Matroska can hold only as SubRip.

/// Returns the text of a sample in UTF-8, and whether the sample has styles. A sample is a
/// big-endian length, then the text, then boxes that style it. An empty text marks a gap between
/// subtitles.
pub fn plain_text(sample: &[u8]) -> (Vec<u8>, bool) {
    let split = |(&length, rest): (&[u8; 2], _)| {
        <[u8]>::split_at_checked(rest, u16::from_be_bytes(length).into())
    };
    let (text, boxes) = sample.split_first_chunk().and_then(split).unwrap_or_default();
    // QuickTime adds a box of twelve bytes that only names the encoding.
    let names_encoding = boxes.len() == 12 && &boxes[4..8] == b"encd";
    let is_styled = !text.is_empty() && !boxes.is_empty() && !names_encoding;
    let Some(wide) = text.strip_prefix(&[0xfe, 0xff]) else { return (text.into(), is_styled) };
    let units: Vec<_> = wide.as_chunks().0.iter().map(|&unit| u16::from_be_bytes(unit)).collect();
    (String::from_utf16_lossy(&units).into(), is_styled)
}

#[test]
fn timed_text_becomes_utf_8() {
    assert_eq!(plain_text(b"\0\x06\xfe\xff\0\xc7\0a"), ("Ça".into(), false));
    assert_eq!(plain_text(b"\0\x02Go\0\0\0\x0cencd\0\0\x01\0"), ("Go".into(), false));
    assert_eq!(plain_text(b"\0\x09Go"), (Vec::new(), false));
}
