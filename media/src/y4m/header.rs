//! The first line of a Y4M file.
//!
//! The format has no tags for primaries, transfer or matrix. We add `XH273=P,T,M,S`, with those
//! three and the siting as ITU-T H.273 numbers them. Other programs skip it.

use ondine_codec::{Format, Matrix, Range, Sampling, Siting};

use crate::error::{Y4mExpected as Expected, Y4mHeaderError as HeaderError};
use crate::info::untagged_colour;
use crate::{Ratio, Scan, Stated, VideoInfo};

pub const SIGNATURE: &[u8] = b"YUV4MPEG2";
/// FFmpeg 5 refuses a longer line, newline included.
const MAX_PORTABLE_BYTES: usize = 96;

const SAMPLINGS: [(&str, Sampling); 4] = [
    ("mono", Sampling::Grey),
    ("420", Sampling::Yuv420),
    ("422", Sampling::Yuv422),
    ("444", Sampling::Yuv444),
];
const SITINGS: [(&str, Siting); 3] =
    [("mpeg2", Siting::Left), ("jpeg", Siting::Centre), ("paldv", Siting::TopLeft)];

/// Kinds that the codec has no sampling for. FFmpeg reads them.
const RARE_KINDS: [&str; 2] = ["411", "444alpha"];

/// What a header says.
#[derive(Debug, PartialEq, Eq)]
pub struct Header {
    pub info: VideoInfo,
    /// If not, the rate in `info` is the default.
    pub states_rate: bool,
}

/// The parameters of a header, in order.
struct Words<'a>(Vec<Word<'a>>);

/// One parameter of a header, such as `W1920`.
struct Word<'a> {
    /// The name, in capitals and with its variant spellings made alike.
    tag: String,
    value: &'a str,
    /// The whole word, as it was written.
    word: &'a str,
}

/// The values of the `XH273` extension.
#[derive(PartialEq)]
struct ColourCodes {
    primaries: u8,
    transfer: u8,
    matrix: Matrix,
    siting: Siting,
}

/// What the `C` parameter says.
struct PixelFormat {
    sampling: Sampling,
    depth: u8,
    /// `None` if the name does not imply one.
    siting: Option<Siting>,
}

impl<'a> Words<'a> {
    fn split(line: &'a str) -> Result<Self, HeaderError> {
        let split = |word: &'a str| {
            let (tag, value) = match word.split_at_checked(1) {
                Some(("X" | "x", _)) => word.split_once(['=', ':']).unwrap_or((word, "")),
                Some(parts) if "WHFIACwhfiac".contains(parts.0) => parts,
                _ => return Err(invalid(word, Expected::Tag)),
            };
            let tag = tag.to_ascii_uppercase().replace(['_', '-'], "").replace("COLOUR", "COLOR");
            Ok(Word { tag, value, word })
        };
        line.split_whitespace().map(split).collect::<Result<_, _>>().map(Self)
    }

    /// The value of `tag`, if it is there. `read` is given it in small letters.
    fn get<T: PartialEq>(
        &self,
        tag: &str,
        expected: Expected,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, HeaderError> {
        let mut found: Option<(T, &str)> = None;
        for &Word { value: text, word, .. } in self.0.iter().filter(|word| word.tag == tag) {
            let value = read(&text.to_ascii_lowercase()).ok_or_else(|| invalid(word, expected))?;
            if let Some((_, earlier)) = found.as_ref().filter(|(earlier, _)| *earlier != value) {
                return Err(HeaderError::Conflict((*earlier).into(), word.into()));
            }
            found = Some((value, word));
        }
        Ok(found.map(|(value, _)| value))
    }

    /// Fails for a nonstandard spelling. Our parser accepts these, but FFmpeg would silently
    /// misread them.
    fn check_standard(&self) -> Result<(), HeaderError> {
        let is_number = |text: &str| text.parse::<u32>().is_ok();
        let is_odd = |Word { tag, value, word }: &&Word| match &**tag {
            _ if !word.starts_with(tag) => true,
            "F" | "A" => !value.split_once(':').is_some_and(|(a, b)| is_number(a) && is_number(b)),
            "XCOLORRANGE" => !["XCOLORRANGE=FULL", "XCOLORRANGE=LIMITED"].contains(word),
            "C" => !RARE_KINDS.contains(value),
            _ => false,
        };
        let expected = Expected::StandardSpelling;
        self.0.iter().find(is_odd).map_or(Ok(()), |odd| Err(invalid(odd.word, expected)))
    }
}

fn invalid(word: &str, expected: Expected) -> HeaderError {
    HeaderError::Invalid { word: word.into(), expected }
}

/// Parses the header line, after its signature. A word that is not understood is an error, except
/// for an unknown extension, which is skipped. The size is not checked against the codec's limits
/// here.
pub fn parse(line: &str) -> Result<Header, HeaderError> {
    let words = Words::split(line)?;
    let side = |tag| words.get(tag, Expected::Size, |text| text.parse().ok());
    let width = side("W")?.ok_or(HeaderError::NoWidth)?;
    let height = side("H")?.ok_or(HeaderError::NoHeight)?;
    let rate = words.get("F", Expected::FrameRate, parse_rate)?.flatten();
    let aspect = words.get("A", Expected::PixelAspect, parse_ratio)?.flatten();
    let scan = words.get("I", Expected::FieldOrder, |text| match text {
        "p" | "?" => Some(Some(Scan::Progressive)),
        "t" => Some(Some(Scan::TopFirst)),
        "b" => Some(Some(Scan::BottomFirst)),
        _ => (text == "m").then_some(None),
    })?;
    let scan = scan.unwrap_or(Some(Scan::Progressive)).ok_or(HeaderError::MixedFields)?;
    let range = words.get("XCOLORRANGE", Expected::Range, |text| match text {
        "full" | "pc" | "jpeg" => Some(Some(Range::Full)),
        "limited" | "tv" | "mpeg" => Some(Some(Range::Limited)),
        _ => ["unknown", "unspecified"].contains(&text).then_some(None),
    })?;
    let codes = words.get("XH273", Expected::ColourCodes, parse_codes)?;

    let expected = Expected::PixelFormat;
    let known = |text: &str| {
        (RARE_KINDS.contains(&text) || parse_kind(text).is_some()).then(|| text.to_owned())
    };
    let kind = match words.get("C", expected, known)? {
        Some(kind) => kind,
        // Older programs say it only in this extension.
        None => words.get("XYSCSS", expected, known)?.unwrap_or("420".into()),
    };
    let Some(PixelFormat { sampling, depth, siting }) = parse_kind(&kind) else {
        return Err(words.check_standard().err().unwrap_or(HeaderError::RareKind(kind)));
    };

    let mut colour = untagged_colour(sampling);
    let range = range.flatten();
    let mut stated = Stated { siting: siting.is_some(), range: range.is_some(), matrix: None };
    (colour.siting, colour.range) =
        (siting.unwrap_or(colour.siting), range.unwrap_or(colour.range));
    if let Some(ColourCodes { primaries, transfer, matrix, siting }) = codes {
        colour = ondine_codec::Colour { primaries, transfer, matrix, siting, ..colour };
        stated = Stated::all(&colour);
    }
    let format = Format { width, height, depth, sampling, colour };
    let info = VideoInfo {
        stated,
        scan,
        pixel_aspect: aspect.unwrap_or(Ratio::ONE),
        ..VideoInfo::new("rawvideo", format, rate.unwrap_or(Ratio::DEFAULT_RATE))
    };
    Ok(Header { info, states_rate: rate.is_some() })
}

/// `30000:1001`, `30000/1001`, `30` or `29.97:1`. The inner `None` is the format's "unknown",
/// `0:0`.
fn parse_ratio(text: &str) -> Option<Option<Ratio>> {
    // A decimal number as a fraction, with few enough digits that the products below fit.
    let decimal = |text: &str| {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let is_digits = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
        let fraction = &fraction[..is_digits.then_some(fraction.len().min(6))?];
        let above: i64 =
            format!("{whole}{fraction}").parse().ok().filter(|&above| above < 1 << 40)?;
        Some((above, 10i64.pow(fraction.len() as u32)))
    };
    let (above, below) = text.split_once([':', '/']).unwrap_or((text, "1"));
    match (decimal(above)?, decimal(below)?) {
        ((0, _), _) => Some(None),
        ((a, b), (c, d)) => Ratio::new(a * d, b * c).map(Some),
    }
}

/// A rate with a decimal point is a rounding, and 29.97 means 30000/1001.
fn parse_rate(text: &str) -> Option<Option<Ratio>> {
    let rate = parse_ratio(text)?;
    Some(if text.contains('.') { rate.map(Ratio::snapped) } else { rate })
}

fn parse_codes(text: &str) -> Option<ColourCodes> {
    let codes: Vec<u8> = text.split(',').map(|code| code.parse().ok()).collect::<Option<_>>()?;
    let [primaries, transfer, matrix, siting] = codes[..] else { return None };
    let (matrix, siting) = (Matrix::from_code(matrix)?, *Siting::ALL.get(usize::from(siting))?);
    Some(ColourCodes { primaries, transfer, matrix, siting })
}

fn parse_kind(kind: &str) -> Option<PixelFormat> {
    let (sampling, rest) = SAMPLINGS
        .iter()
        .find_map(|&(name, sampling)| Some((sampling, kind.strip_prefix(name)?)))?;
    if let Some(&(_, siting)) = SITINGS.iter().find(|(name, _)| *name == rest) {
        return Some(PixelFormat { sampling, depth: 8, siting: Some(siting) });
    }
    if rest.is_empty() {
        let siting = (sampling == Sampling::Yuv420).then_some(Siting::Centre);
        return Some(PixelFormat { sampling, depth: 8, siting });
    }
    Some(PixelFormat { sampling, depth: rest.trim_start_matches('p').parse().ok()?, siting: None })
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
    if colour != assumed && line.len() + tags.len() < MAX_PORTABLE_BYTES {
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
                        assert!(line.len() <= MAX_PORTABLE_BYTES);
                        let info = parse(&line[SIGNATURE.len()..]).unwrap().info;
                        let read = (info.format, info.rate, info.pixel_aspect, info.scan);
                        assert_eq!(read, (format, rate, pixel_aspect, Scan::TopFirst), "{line}");
                    }
                }
            }
        }
    }

    #[test]
    fn a_bare_header_follows_the_conventions() {
        let Header { info, states_rate } = parse(" W3 H5 F0:0 A0:0\r\n").unwrap();
        assert!(!states_rate);
        let colour = info.format.colour;
        assert_eq!((info.rate, info.pixel_aspect), (Ratio::DEFAULT_RATE, Ratio::ONE));
        assert_eq!((colour.matrix, colour.range), (Matrix::Bt470Bg, Range::Limited));
        assert_eq!(info.stated.matrix, None);
        assert_eq!(parse(" W-3 H5"), Err(invalid("W-3", Expected::Size)));
        assert_eq!(parse(" W3 H5 C444alpha"), Err(HeaderError::RareKind("444alpha".into())));
    }
}
