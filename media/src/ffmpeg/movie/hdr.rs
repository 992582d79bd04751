//! HDR levels, as the settings that make x264 and x265 write them into the video itself. FFmpeg
//! passes them on by itself only from version 7.

use ffmpeg_next::codec::packet::side_data::Type;

use super::MovieCodec;
use crate::ffmpeg::side_data::SideData;

// The units of the mastering display's message in H.264 and HEVC.
const CHROMATICITY_UNITS: f64 = 50_000.0;
const UNITS_PER_NIT: f64 = 10_000.0;

/// Settings of the form `name=value`.
pub fn settings(side_data: &[SideData], codec: MovieCodec) -> impl Iterator<Item = String> {
    let (display, levels) = match codec {
        MovieCodec::Hevc => ("master-display", "max-cll"),
        _ => ("mastering-display", "cll"),
    };
    side_data.iter().filter_map(move |SideData { kind, bytes }| {
        let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(i32::from_ne_bytes).collect();
        match (kind, &words[..]) {
            (Type::MasteringDisplayMetadata, words) => {
                Some(format!("{display}={}", mastering_display(words)?))
            }
            (Type::ContentLightLevel, [peak, average]) => {
                Some(format!("{levels}={peak},{average}"))
            }
            _ => None,
        }
    })
}

/// Reads an `AVMasteringDisplayMetadata`. That is ten fractions: x and y of red, green, blue and
/// white, and the least and the most luminance. Two flags then say which of them are known.
fn mastering_display(words: &[i32]) -> Option<String> {
    let &[ref fractions @ .., 1, 1] = words.first_chunk::<22>()? else { return None };
    let value = |index: usize, units: f64| {
        (f64::from(fractions[2 * index]) / f64::from(fractions[2 * index + 1]) * units).round()
            as u32
    };
    let [red, green, blue, white] = [0, 2, 4, 6].map(|x| {
        format!("({},{})", value(x, CHROMATICITY_UNITS), value(x + 1, CHROMATICITY_UNITS))
    });
    let [least, most] = [8, 9].map(|index| value(index, UNITS_PER_NIT));
    Some(format!("G{green}B{blue}R{red}WP{white}L({most},{least})"))
}
