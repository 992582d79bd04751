//! Colour tags and pixel formats, between FFmpeg's terms and the codec's.

use std::ffi::c_int;

use ffmpeg_next::ffi::{self, AVFieldOrder};
use ffmpeg_next::format::Pixel;
use ondine_codec::{Colour, Format, Matrix, Range, Sampling, Siting};

use crate::info::{UNSPECIFIED, untagged_colour};
use crate::{Scan, Stated};

const RGB_MATRIX: c_int = 0;
const BT2020_PRIMARIES: u8 = 9;
const BT2020_CONSTANT_LUMINANCE: u8 = 10;
const LIMITED: c_int = 1;
const FULL: c_int = 2;

/// FFmpeg's five colour fields as numbers. Files hold values that its enums do not list, so the
/// fields are never touched as enums.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColourTags {
    range: c_int,
    matrix: c_int,
    primaries: c_int,
    transfer: c_int,
    /// One more than H.273's number; zero for none.
    siting: c_int,
}

/// Reads a field that C declares as an enum.
fn number<T>(field: *const T) -> c_int {
    const { assert!(size_of::<T>() == size_of::<c_int>()) };
    // SAFETY: callers in this module pass a field of a struct that they have borrowed.
    unsafe { field.cast::<c_int>().read() }
}

fn set_number<T>(field: *mut T, value: c_int) {
    const { assert!(size_of::<T>() == size_of::<c_int>()) };
    // SAFETY: callers in this module pass a field of a struct that they have borrowed mutably.
    unsafe { field.cast::<c_int>().write(value) }
}

impl ColourTags {
    pub fn of_frame(frame: &ffi::AVFrame) -> Self {
        Self {
            range: number(&raw const frame.color_range),
            matrix: number(&raw const frame.colorspace),
            primaries: number(&raw const frame.color_primaries),
            transfer: number(&raw const frame.color_trc),
            siting: number(&raw const frame.chroma_location),
        }
    }

    pub fn of_stream(parameters: &ffi::AVCodecParameters) -> Self {
        Self {
            range: number(&raw const parameters.color_range),
            matrix: number(&raw const parameters.color_space),
            primaries: number(&raw const parameters.color_primaries),
            transfer: number(&raw const parameters.color_trc),
            siting: number(&raw const parameters.chroma_location),
        }
    }

    /// The tags for `format`, leaving out what its source did not state.
    pub fn new(format: &Format, stated: Stated) -> Self {
        let Colour { range, primaries, transfer, siting, .. } = format.colour;
        let rgb = format.sampling == Sampling::Rgb;
        let subsampled = matches!(format.sampling, Sampling::Yuv420 | Sampling::Yuv422);
        let range = if range == Range::Full { FULL } else { LIMITED };
        Self {
            range: if stated.range { range } else { 0 },
            matrix: if rgb { RGB_MATRIX } else { stated.matrix.unwrap_or(UNSPECIFIED).into() },
            primaries: primaries.into(),
            transfer: transfer.into(),
            siting: if stated.siting && subsampled { siting as c_int + 1 } else { 0 },
        }
    }

    pub fn write(self, parameters: &mut ffi::AVCodecParameters) {
        set_number(&raw mut parameters.color_range, self.range);
        set_number(&raw mut parameters.color_space, self.matrix);
        set_number(&raw mut parameters.color_primaries, self.primaries);
        set_number(&raw mut parameters.color_trc, self.transfer);
        set_number(&raw mut parameters.chroma_location, self.siting);
    }

    /// Marks the range as full, as the `yuvj` pixel formats imply.
    pub fn with_full_range(self) -> Self {
        Self { range: FULL, ..self }
    }

    /// The meaning of samples with these tags, and how much of it the tags state.
    pub fn colour(self, sampling: Sampling) -> (Colour, Stated) {
        // Zero is reserved for primaries and transfer. As a matrix it means RGB, which YCbCr is not.
        let code = |value| u8::try_from(value).ok().filter(|code| ![0, 2, 3].contains(code));
        let mut colour = Colour {
            primaries: code(self.primaries).unwrap_or(UNSPECIFIED),
            transfer: code(self.transfer).unwrap_or(UNSPECIFIED),
            ..untagged_colour(sampling)
        };
        if sampling == Sampling::Rgb {
            if colour.primaries == BT2020_PRIMARIES {
                colour.matrix = Matrix::Bt2020;
            }
            return (colour, Stated::all(&colour));
        }
        let range = match self.range {
            LIMITED => Some(Range::Limited),
            FULL => Some(Range::Full),
            _ => None,
        };
        let siting = Siting::ALL.into_iter().find(|&siting| siting as c_int + 1 == self.siting);
        let matrix = code(self.matrix);
        colour.range = range.unwrap_or(colour.range);
        colour.siting = siting.unwrap_or(colour.siting);
        colour.matrix = match matrix {
            Some(BT2020_CONSTANT_LUMINANCE) => Matrix::Bt2020,
            _ => matrix.and_then(Matrix::from_code).unwrap_or(colour.matrix),
        };
        (colour, Stated { matrix, range: range.is_some(), siting: siting.is_some() })
    }
}

/// FFmpeg's planar format for these samples, if it has one. Its RGB planes go G, B, R.
pub fn planar_pixel(sampling: Sampling, depth: u8) -> Option<Pixel> {
    let family = match sampling {
        Sampling::Grey => "gray",
        Sampling::Yuv420 => "yuv420p",
        Sampling::Yuv422 => "yuv422p",
        Sampling::Yuv444 => "yuv444p",
        Sampling::Rgb => "gbrp",
    };
    if depth == 8 { family.parse() } else { format!("{family}{depth}le").parse() }.ok()
}

pub fn scan(order: AVFieldOrder) -> Scan {
    match order {
        AVFieldOrder::AV_FIELD_TT | AVFieldOrder::AV_FIELD_TB => Scan::TopFirst,
        AVFieldOrder::AV_FIELD_BB | AVFieldOrder::AV_FIELD_BT => Scan::BottomFirst,
        _ => Scan::Progressive,
    }
}

pub fn field_order(scan: Scan) -> AVFieldOrder {
    match scan {
        Scan::Progressive => AVFieldOrder::AV_FIELD_PROGRESSIVE,
        Scan::TopFirst => AVFieldOrder::AV_FIELD_TT,
        Scan::BottomFirst => AVFieldOrder::AV_FIELD_BB,
    }
}
