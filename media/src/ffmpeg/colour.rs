//! Colour tags and field orders, between FFmpeg's terms and the codec's.

use std::ffi::c_int;
use std::ptr;

use ffmpeg_next::ffi::{self, AVFieldOrder};
use ffmpeg_next::frame::Video;
use ondine_codec::{Colour, Format, Matrix, Range, Sampling, Siting};

use crate::info::{UNSPECIFIED, untagged_colour};
use crate::{Scan, Stated};

// Code points of ITU-T H.273.
const RGB_MATRIX: c_int = 0;
const BT2020_PRIMARIES: u8 = 9;
const BT2020_CONSTANT_LUMINANCE: u8 = 10;
/// These say nothing about YCbCr samples: 0 and 3 are reserved, or as a matrix 0 means RGB.
const MEANINGLESS_CODES: [u8; 3] = [0, UNSPECIFIED, 3];

// FFmpeg's own numbers for the range. The siting uses `NOT_STATED` too.
const NOT_STATED: c_int = 0;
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

/// One of FFmpeg's colour enums. In C these are integers, and FFmpeg stores in them whatever number
/// a file holds, so they are read and written only as integers here.
///
/// # Safety
///
/// The type must have the size and the alignment of a `c_int`, and no padding.
unsafe trait ColourEnum: Sized {
    fn get(&self) -> c_int {
        // SAFETY: the reference is valid, and the type is laid out as a `c_int`.
        unsafe { ptr::from_ref(self).cast::<c_int>().read() }
    }

    /// The field must afterwards be read only by FFmpeg or by [`ColourEnum::get`].
    fn set(&mut self, value: c_int) {
        // SAFETY: as in `get`. The trait is private, and this module writes only to structs that
        // are on their way to a muxer or an encoder, so no Rust code reads the field as an enum.
        unsafe { ptr::from_mut(self).cast::<c_int>().write(value) }
    }
}

macro_rules! colour_enums {
    ($($name:ident),*) => {$(
        const _: () = assert!(size_of::<ffi::$name>() == size_of::<c_int>());
        const _: () = assert!(align_of::<ffi::$name>() == align_of::<c_int>());
        // SAFETY: the assertions check the layout, and an enum without fields has no padding.
        unsafe impl ColourEnum for ffi::$name {}
    )*};
}

colour_enums!(
    AVColorRange,
    AVColorSpace,
    AVColorPrimaries,
    AVColorTransferCharacteristic,
    AVChromaLocation
);

impl ColourTags {
    pub fn of_frame(frame: &ffi::AVFrame) -> Self {
        Self {
            range: frame.color_range.get(),
            matrix: frame.colorspace.get(),
            primaries: frame.color_primaries.get(),
            transfer: frame.color_trc.get(),
            siting: frame.chroma_location.get(),
        }
    }

    pub fn of_stream(parameters: &ffi::AVCodecParameters) -> Self {
        Self {
            range: parameters.color_range.get(),
            matrix: parameters.color_space.get(),
            primaries: parameters.color_primaries.get(),
            transfer: parameters.color_trc.get(),
            siting: parameters.chroma_location.get(),
        }
    }

    /// The tags for `format`, leaving out what its source did not state.
    pub fn new(format: &Format, stated: Stated) -> Self {
        let Colour { range, primaries, transfer, siting, .. } = format.colour;
        let rgb = format.sampling == Sampling::Rgb;
        let subsampled = matches!(format.sampling, Sampling::Yuv420 | Sampling::Yuv422);
        let range = if range == Range::Full { FULL } else { LIMITED };
        Self {
            range: if stated.range { range } else { NOT_STATED },
            matrix: if rgb { RGB_MATRIX } else { stated.matrix.unwrap_or(UNSPECIFIED).into() },
            primaries: primaries.into(),
            transfer: transfer.into(),
            siting: if stated.siting && subsampled { siting as c_int + 1 } else { NOT_STATED },
        }
    }

    pub fn write(self, parameters: &mut ffi::AVCodecParameters) {
        parameters.color_range.set(self.range);
        parameters.color_space.set(self.matrix);
        parameters.color_primaries.set(self.primaries);
        parameters.color_trc.set(self.transfer);
        parameters.chroma_location.set(self.siting);
    }

    pub fn write_to_encoder(self, encoder: &mut ffi::AVCodecContext) {
        encoder.color_range.set(self.range);
        encoder.colorspace.set(self.matrix);
        encoder.color_primaries.set(self.primaries);
        encoder.color_trc.set(self.transfer);
        encoder.chroma_sample_location.set(self.siting);
    }

    pub fn write_to_frame(self, frame: &mut ffi::AVFrame) {
        frame.color_range.set(self.range);
        frame.colorspace.set(self.matrix);
        frame.color_primaries.set(self.primaries);
        frame.color_trc.set(self.transfer);
        frame.chroma_location.set(self.siting);
    }

    /// Marks the range as full, as the `yuvj` pixel formats imply.
    pub fn with_full_range(self) -> Self {
        Self { range: FULL, ..self }
    }

    /// The meaning of samples with these tags, and how much of it the tags state.
    pub fn colour(self, sampling: Sampling) -> (Colour, Stated) {
        let code =
            |value| u8::try_from(value).ok().filter(|code| !MEANINGLESS_CODES.contains(code));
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

/// Sets the frame's field order. Encoders store it in every frame, and readers trust that over the
/// container.
pub fn mark_scan(frame: &mut Video, scan: Scan) {
    let (interlaced, top_first) =
        (i32::from(scan != Scan::Progressive), i32::from(scan == Scan::TopFirst));
    // SAFETY: the frame is valid and ours.
    let fields = unsafe { &mut *frame.as_mut_ptr() };
    #[cfg(ffmpeg_6_1)]
    {
        use ffmpeg_next::ffi::{AV_FRAME_FLAG_INTERLACED, AV_FRAME_FLAG_TOP_FIELD_FIRST};
        fields.flags |=
            interlaced * AV_FRAME_FLAG_INTERLACED + top_first * AV_FRAME_FLAG_TOP_FIELD_FIRST;
    }
    #[cfg(not(ffmpeg_6_1))]
    {
        (fields.interlaced_frame, fields.top_field_first) = (interlaced, top_first);
    }
}
