//! The first line of a Y4M file.
//!
//! The format has no tags for primaries, transfer or matrix. We add `XH273=P,T,M,S`, with those
//! three and the siting as ITU-T H.273 numbers them. Other programs skip it.

use ondine_codec::{Format, Matrix, Range, Sampling, Siting};

use crate::info::untagged_colour;
use crate::{Ratio, Scan, Stated, VideoInfo};

pub const SIGNATURE: &[u8] = b"YUV4MPEG2";
/// FFmpeg 5 refuses a longer line, newline included.
const LONGEST_PORTABLE: usize = 96;

const SAMPLINGS: [(&str, Sampling); 4] = [
    ("mono", Sampling::Grey),
    ("420", Sampling::Yuv420),
    ("422", Sampling::Yuv422),
    ("444", Sampling::Yuv444),
];
const SITINGS: [(&str, Siting); 3] =
    [("mpeg2", Siting::Left), ("jpeg", Siting::Centre), ("paldv", Siting::TopLeft)];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum HeaderError {
    #[error("its Y4M header has no valid {0}")]
    Field(&'static str),
    #[error("Y4M of the kind C{0} can be read from a file but not from a pipe")]
    Sampling(String),
}

/// Reads the line after its signature. The size is not yet checked against the codec's limits.
pub fn parse(line: &str) -> Result<VideoInfo, HeaderError> {
    let field = |name: &str| line.split_ascii_whitespace().find_map(|word| word.strip_prefix(name));
    let side = |name, meaning| {
        field(name).and_then(|text| text.parse().ok()).ok_or(HeaderError::Field(meaning))
    };
    let ratio = |name| {
        let (above, below) = field(name)?.split_once(':')?;
        Ratio::new(above.parse().ok()?, below.parse().ok()?)
    };
    let (width, height) = (side("W", "width")?, side("H", "height")?);
    let kind = field("C").unwrap_or("420");
    let (sampling, depth, siting) =
        parse_kind(kind).ok_or_else(|| HeaderError::Sampling(kind.into()))?;

    let mut colour = untagged_colour(sampling);
    let mut stated = Stated { siting: siting.is_some(), ..Stated::default() };
    colour.siting = siting.unwrap_or(colour.siting);
    if let Some(range @ ("FULL" | "LIMITED")) = field("XCOLORRANGE=") {
        colour.range = if range == "FULL" { Range::Full } else { Range::Limited };
        stated.range = true;
    }
    let codes: Vec<u8> =
        field("XH273=").unwrap_or("").split(',').map_while(|code| code.parse().ok()).collect();
    if let [primaries, transfer, matrix, siting] = codes[..]
        && let (Some(matrix), Some(&siting)) =
            (Matrix::from_code(matrix), Siting::ALL.get(usize::from(siting)))
    {
        (colour.primaries, colour.transfer) = (primaries, transfer);
        (colour.matrix, colour.siting) = (matrix, siting);
        stated = Stated::all(&colour);
    }

    let format = Format { width, height, depth, sampling, colour };
    let scan = match field("I") {
        Some("t") => Scan::TopFirst,
        Some("b") => Scan::BottomFirst,
        _ => Scan::Progressive,
    };
    Ok(VideoInfo {
        stated,
        scan,
        pixel_aspect: ratio("A").unwrap_or(Ratio::ONE),
        ..VideoInfo::new("rawvideo", format, ratio("F").unwrap_or(Ratio::DEFAULT_RATE))
    })
}

fn parse_kind(kind: &str) -> Option<(Sampling, u8, Option<Siting>)> {
    let (sampling, rest) = SAMPLINGS
        .iter()
        .find_map(|&(name, sampling)| Some((sampling, kind.strip_prefix(name)?)))?;
    if let Some(&(_, siting)) = SITINGS.iter().find(|(name, _)| *name == rest) {
        return Some((sampling, 8, Some(siting)));
    }
    if rest.is_empty() {
        return Some((sampling, 8, (sampling == Sampling::Yuv420).then_some(Siting::Centre)));
    }
    Some((sampling, rest.trim_start_matches('p').parse().ok()?, None))
}

/// The whole line for `format`, which must not be RGB.
pub fn line(format: &Format, rate: Ratio, pixel_aspect: Ratio, scan: Scan) -> String {
    let Format { width, height, depth, sampling, colour } = *format;
    let name = SAMPLINGS.iter().find(|known| known.1 == sampling).expect("RGB was converted").0;
    let siting = SITINGS.iter().find(|known| known.1 == colour.siting).unwrap_or(&SITINGS[0]);
    let (detail, siting_is_said) = match (sampling, depth) {
        (Sampling::Yuv420, 8) => (siting.0.into(), siting.1 == colour.siting),
        (_, 8) => (String::new(), false),
        (Sampling::Grey, _) => (depth.to_string(), false),
        _ => (format!("p{depth}"), false),
    };
    let scan = match scan {
        Scan::Progressive => 'p',
        Scan::TopFirst => 't',
        Scan::BottomFirst => 'b',
    };
    let range = if colour.range == Range::Full { "FULL" } else { "LIMITED" };
    let [rate, aspect] = [rate, pixel_aspect].map(|ratio| ratio.to_string().replace('/', ":"));
    let mut line = format!(
        "YUV4MPEG2 W{width} H{height} F{rate} I{scan} A{aspect} C{name}{detail} XCOLORRANGE={range}"
    );

    let mut assumed = ondine_codec::Colour { range: colour.range, ..untagged_colour(sampling) };
    if siting_is_said {
        assumed.siting = colour.siting;
    }
    let (matrix, siting) = (colour.matrix as u8, colour.siting as u8);
    let tags = format!(" XH273={},{},{matrix},{siting}", colour.primaries, colour.transfer);
    if colour != assumed && line.len() + tags.len() < LONGEST_PORTABLE {
        line += &tags;
    }
    line + "\n"
}

#[cfg(test)]
mod tests {
    use ondine_codec::Colour;

    use super::*;

    #[test]
    fn every_format_comes_back_from_its_line() {
        let rate = Ratio::new(60000, 1001).unwrap();
        let pixel_aspect = Ratio::new(4, 3).unwrap();
        for (_, sampling) in SAMPLINGS {
            for depth in 8..=16 {
                for colour in [Colour::HDR10, Colour::SRGB, untagged_colour(sampling)] {
                    for siting in Siting::ALL {
                        let colour = Colour { siting, ..colour };
                        let format = Format { width: 8192, height: 4320, depth, sampling, colour };
                        let line = line(&format, rate, pixel_aspect, Scan::TopFirst);
                        assert!(line.len() <= LONGEST_PORTABLE);
                        let info = parse(&line[SIGNATURE.len()..]).unwrap();
                        let read = (info.format, info.rate, info.pixel_aspect, info.scan);
                        assert_eq!(read, (format, rate, pixel_aspect, Scan::TopFirst), "{line}");
                    }
                }
            }
        }
    }

    #[test]
    fn a_bare_header_follows_the_conventions() {
        let info = parse(" W3 H5 F0:0 A0:0\r\n").unwrap();
        let colour = info.format.colour;
        assert_eq!((info.rate, info.pixel_aspect), (Ratio::DEFAULT_RATE, Ratio::ONE));
        assert_eq!((colour.matrix, colour.range), (Matrix::Bt470Bg, Range::Limited));
        assert_eq!(info.stated.matrix, None);
        assert_eq!(parse(" W-3 H5"), Err(HeaderError::Field("width")));
        assert_eq!(parse(" W3 H5 C444alpha"), Err(HeaderError::Sampling("444alpha".into())));
    }
}
