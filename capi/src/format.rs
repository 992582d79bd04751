//! What a picture and a stream are.

use std::mem::MaybeUninit;

use ondine_codec::{
    Colour, Encoder, Error, Format, Layout, Matrix, Parameters, Range, Sampling, Siting, Syntax,
};

use crate::pointer::{choose, elements, need};
use crate::status::{Failure, OndineStatus, guard};

/// How frames are written.
pub type OndineSyntax = u32;
/// Ondine's own, which takes the fewest bytes.
pub const ONDINE_SYNTAX_ONDINE: OndineSyntax = 0;
/// PyroWave version 1, for 4:2:0 of even size and 4:4:4.
pub const ONDINE_SYNTAX_PYROWAVE: OndineSyntax = 1;

/// Which planes are coded.
pub type OndineSampling = u32;
/// Luma alone.
pub const ONDINE_SAMPLING_GREY: OndineSampling = 0;
/// YCbCr with chroma halved across and down. Halved sides round up.
pub const ONDINE_SAMPLING_420: OndineSampling = 1;
/// YCbCr with chroma halved across.
pub const ONDINE_SAMPLING_422: OndineSampling = 2;
/// YCbCr at full size.
pub const ONDINE_SAMPLING_444: OndineSampling = 3;
/// Full-range RGB, which lossless frames and still screens keep exactly.
pub const ONDINE_SAMPLING_RGB: OndineSampling = 4;

/// How samples lie in memory. One takes a byte at depth 8, and otherwise a little-endian `uint16_t`.
/// The RGB layouts are full range, and go with any sampling.
pub type OndineLayout = u32;
/// The sampling's own planes, with values in the low bits.
pub const ONDINE_LAYOUT_PLANAR: OndineLayout = 0;
/// Y, then Cb and Cr interleaved, with values in the high bits: NV12, P010 and their kin.
pub const ONDINE_LAYOUT_SEMI_PLANAR: OndineLayout = 1;
/// Planes of R, G and B, with values in the low bits.
pub const ONDINE_LAYOUT_PLANAR_RGB: OndineLayout = 2;
/// R, G, B and alpha, with values in the low bits. Alpha is ignored, and comes back opaque.
pub const ONDINE_LAYOUT_RGBA: OndineLayout = 3;
/// The same with B first.
pub const ONDINE_LAYOUT_BGRA: OndineLayout = 4;
/// R, G and B for each pixel, with values in the low bits.
pub const ONDINE_LAYOUT_RGB: OndineLayout = 5;
/// The same with B first.
pub const ONDINE_LAYOUT_BGR: OndineLayout = 6;
/// A little-endian `uint32_t` for each pixel, at depth 10: R in its low ten bits, then G, then B.
pub const ONDINE_LAYOUT_RGB10: OndineLayout = 7;
/// The same with B in the low bits.
pub const ONDINE_LAYOUT_BGR10: OndineLayout = 8;

/// The bytes in `OndineParameters`.
pub const ONDINE_PARAMETERS_SIZE: usize = 52;

/// How samples become light, in the numbers of ITU-T H.273.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct OndineColour {
    /// 0 for limited range, 1 for full.
    pub full_range: u8,
    /// 1 is BT.709, 5 and 6 are BT.601, and 9 is BT.2020. Also 4 and 7.
    pub matrix: u8,
    /// 1 is BT.709, 2 unspecified, 9 BT.2020.
    pub primaries: u8,
    /// 1 is BT.709, 2 unspecified, 13 sRGB, 16 PQ, 18 HLG.
    pub transfer: u8,
    /// Where chroma lies: 0 is left, 1 centre, 2 top left, and so on to 5.
    pub siting: u8,
}

/// Everything about a picture but its samples.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct OndineFormat {
    /// From 1 to 16384, with an area of at most 8192x4320.
    pub width: u32,
    pub height: u32,
    /// Bits in a sample, from 8 to 16.
    pub depth: u32,
    pub sampling: OndineSampling,
    pub colour: OndineColour,
}

/// All that a decoder needs to know about a stream. The bytes can be sent as they are.
#[repr(C)]
pub struct OndineParameters {
    pub bytes: [u8; ONDINE_PARAMETERS_SIZE],
}

/// Bytes that someone else owns.
#[repr(C)]
pub struct OndineBytes {
    pub data: *const u8,
    pub size: usize,
}

impl From<&[u8]> for OndineBytes {
    fn from(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr(), size: bytes.len() }
    }
}

impl From<&Parameters> for OndineParameters {
    fn from(parameters: &Parameters) -> Self {
        Self { bytes: parameters.to_bytes() }
    }
}

impl From<Colour> for OndineColour {
    fn from(Colour { range, matrix, primaries, transfer, siting }: Colour) -> Self {
        Self {
            full_range: range as u8,
            matrix: matrix as u8,
            primaries,
            transfer,
            siting: siting as u8,
        }
    }
}

impl From<Format> for OndineFormat {
    fn from(Format { width, height, depth, sampling, colour }: Format) -> Self {
        Self {
            width,
            height,
            depth: depth.into(),
            sampling: sampling as u32,
            colour: colour.into(),
        }
    }
}

pub(crate) fn format_of(format: &OndineFormat) -> Result<Format, Failure> {
    let OndineColour { full_range, matrix, primaries, transfer, siting } = format.colour;
    let colour = Colour {
        range: choose(&[Range::Limited, Range::Full], full_range.into(), "range")?,
        matrix: Matrix::from_code(matrix).ok_or(Failure::Argument("matrix", matrix.into()))?,
        primaries,
        transfer,
        siting: choose(&Siting::ALL, siting.into(), "siting")?,
    };
    Ok(Format {
        width: format.width,
        height: format.height,
        depth: narrow(format.depth, "depth")?,
        sampling: choose(&Sampling::ALL, format.sampling, "sampling")?,
        colour,
    })
}

pub(crate) fn narrow(number: u32, name: &'static str) -> Result<u8, Failure> {
    number.try_into().map_err(|_| Failure::Argument(name, number.into()))
}

pub(crate) fn layout_of(number: OndineLayout) -> Result<Layout, Failure> {
    use Layout::*;
    choose(&[Planar, SemiPlanar, PlanarRgb, Rgba, Bgra, Rgb, Bgr, Rgb10, Bgr10], number, "layout")
}

pub(crate) fn syntax_of(number: OndineSyntax) -> Result<Syntax, Failure> {
    choose(&Syntax::ALL, number, "syntax")
}

pub(crate) fn parameters_of(parameters: Option<&OndineParameters>) -> Result<Parameters, Failure> {
    Ok(Parameters::parse(&need(parameters, "parameters")?.bytes)?)
}

pub(crate) fn minimum_budget(syntax: Syntax, format: &Format) -> Result<usize, Error> {
    Parameters::with_syntax(syntax, *format)?;
    Ok(match syntax {
        Syntax::Ondine => Encoder::minimum_budget(format),
        Syntax::PyroWave => syntax.minimum_budget(format),
    })
}

/// Ordinary HD video.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_colour_bt709() -> OndineColour {
    Colour::BT709.into()
}

/// Screens and still pictures.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_colour_srgb() -> OndineColour {
    Colour::SRGB.into()
}

/// HDR10 video.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_colour_hdr10() -> OndineColour {
    Colour::HDR10.into()
}

/// The least budget for a frame, at any rate that has one. It holds little more than the header.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_minimum_budget(
    syntax: OndineSyntax,
    format: Option<&OndineFormat>,
    budget: Option<&mut MaybeUninit<usize>>,
) -> OndineStatus {
    guard(|| {
        let (syntax, format) = (syntax_of(syntax)?, format_of(need(format, "format")?)?);
        let minimum = minimum_budget(syntax, &format)?;
        need(budget, "budget")?.write(minimum);
        Ok(())
    })
}

/// Reads the parameters at the start of an Ondine frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ondine_parameters_parse(
    data: *const u8,
    size: usize,
    parameters: Option<&mut MaybeUninit<OndineParameters>>,
) -> OndineStatus {
    guard(|| {
        // SAFETY: the caller vouches for the bytes.
        let parsed = Parameters::parse(unsafe { elements(data, size, "data") }?)?;
        need(parameters, "parameters")?.write((&parsed).into());
        Ok(())
    })
}

/// Says whether decoding can start at a frame of either syntax. It reads only the header, so the answer
/// for a damaged frame may be wrong.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ondine_is_key_frame(
    data: *const u8,
    size: usize,
    is_key: Option<&mut MaybeUninit<bool>>,
) -> OndineStatus {
    guard(|| {
        // SAFETY: the caller vouches for the bytes.
        let frame = unsafe { elements(data, size, "data") }?;
        need(is_key, "is_key")?.write(ondine_codec::is_key_frame(frame));
        Ok(())
    })
}

/// Reads the header in a PyroWave frame or packet. That has no depth, so `depth` is the one to decode to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ondine_parameters_parse_pyrowave(
    data: *const u8,
    size: usize,
    depth: u32,
    parameters: Option<&mut MaybeUninit<OndineParameters>>,
) -> OndineStatus {
    guard(|| {
        // SAFETY: the caller vouches for the bytes.
        let frame = unsafe { elements(data, size, "data") }?;
        let parsed = Parameters::of_pyrowave_frame(frame, narrow(depth, "depth")?)?;
        need(parameters, "parameters")?.write((&parsed).into());
        Ok(())
    })
}

/// The format of a stream's pictures.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_parameters_format(
    parameters: Option<&OndineParameters>,
    format: Option<&mut MaybeUninit<OndineFormat>>,
) -> OndineStatus {
    guard(|| {
        need(format, "format")?.write(parameters_of(parameters)?.format.into());
        Ok(())
    })
}
