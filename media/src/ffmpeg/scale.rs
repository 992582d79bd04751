//! Resampling through swscale, told the range, matrix and siting at both ends.

use std::ffi::{CStr, c_int};
use std::ptr::{self, NonNull};

use ffmpeg_next::ffi;
use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video;
use ondine_codec::{Format, Layout, Picture, PictureRef, Range, Sampling};

use super::pixel_format::{copy_into_frame, pixel_name, planar_pixel, stored_plane};
use super::{check, lacks_memory, log, new_frame};
use crate::error::ConversionError;
use crate::{Error, Result};

// The settings that leave a picture as it is, in swscale's 16.16 fixed point.
const NEUTRAL_BRIGHTNESS: c_int = 0;
const NEUTRAL_CONTRAST: c_int = 1 << 16;
const NEUTRAL_SATURATION: c_int = 1 << 16;
/// swscale places chroma in 256ths of a luma sample.
const HALF_SAMPLE: u32 = 128;

/// The pictures that go into a conversion, or come out of it.
#[derive(Clone, Copy, PartialEq)]
struct ImageSpec {
    pixel: Pixel,
    format: Format,
}

/// A converter that keeps its filters and memory while the formats stay the same.
///
/// swscale reads and writes whole vectors past the end of a row, so it sees only FFmpeg's own
/// padded frames.
#[derive(Default)]
pub(crate) struct Scaler {
    padded: Option<Video>,
    prepared: Option<Conversion>,
}

/// A context, and the frame that it writes to.
struct Conversion {
    from: ImageSpec,
    to: ImageSpec,
    context: Context,
    scaled: Video,
}

impl Scaler {
    /// Fills the planar `target` from `source`.
    pub fn scale(&mut self, source: &PictureRef, target: &mut Picture) -> Result<()> {
        let format = *source.format();
        let pixel = match (source.layout(), format.depth) {
            (Layout::Planar, depth) => planar_pixel(format.sampling, depth),
            (Layout::PlanarRgb, depth) => planar_pixel(Sampling::Rgb, depth),
            (Layout::Rgba, 8) => Some(Pixel::RGBZ),
            (Layout::Bgra, 8) => Some(Pixel::BGRZ),
            (Layout::Rgba, 16) => Some(Pixel::RGBA64LE),
            (Layout::Bgra, 16) => Some(Pixel::BGRA64LE),
            _ => None,
        };
        let shape = (pixel.ok_or_else(|| unsupported(&format))?, format.width, format.height);
        let kept = self
            .padded
            .take()
            .filter(|frame| (frame.format(), frame.width(), frame.height()) == shape);
        let mut padded = kept.map_or_else(|| new_frame(shape.0, &format), Ok)?;
        copy_into_frame(source, &mut padded);
        let result = self.scale_frame(&padded, &format, target);
        self.padded = Some(padded);
        result
    }

    /// Fills the planar `target` from `frame`, whose size and colour are those of `format`.
    pub(super) fn scale_frame(
        &mut self,
        frame: &Video,
        format: &Format,
        target: &mut Picture,
    ) -> Result<()> {
        let (from, format) =
            (ImageSpec { pixel: frame.format(), format: *format }, *target.format());
        assert_eq!((frame.width(), frame.height()), (from.format.width, from.format.height));
        let pixel =
            planar_pixel(format.sampling, format.depth).ok_or_else(|| unsupported(&format))?;
        let to = ImageSpec { pixel, format };
        let failed = |error| match lacks_memory(error) {
            true => Error::OutOfMemory,
            false => ConversionError::Scaling {
                from: pixel_name(from.pixel),
                to: pixel_name(pixel),
                cause: error.into(),
            }
            .into(),
        };
        let prepared = match self.prepared.take().filter(|old| old.from == from && old.to == to) {
            Some(prepared) => prepared,
            None => {
                let context = Context::new(from, to).map_err(failed)?;
                Conversion { from, to, context, scaled: new_frame(pixel, &format)? }
            }
        };
        let Conversion { context, scaled, .. } = self.prepared.insert(prepared);
        // SAFETY: both frames have the size and format that the context was made for.
        let rows = unsafe {
            let (from, to) = (&*frame.as_ptr(), &*scaled.as_mut_ptr());
            let (planes, strides) = (from.data.as_ptr().cast(), from.linesize.as_ptr());
            let (context, scaled_planes) = (context.0.as_ptr(), to.data.as_ptr());
            ffi::sws_scale(
                context,
                planes,
                strides,
                0,
                from.height,
                scaled_planes,
                to.linesize.as_ptr(),
            )
        };
        check(rows).map_err(failed)?;
        for plane in 0..format.sampling.planes() {
            let stored = stored_plane(scaled, plane);
            let row_bytes = Layout::Planar.plane_extent(&format, plane).0;
            let rows = scaled.data(stored).chunks(scaled.stride(stored));
            for (row, scaled) in target.plane_mut(plane).chunks_exact_mut(row_bytes).zip(rows) {
                row.copy_from_slice(&scaled[..row_bytes]);
            }
        }
        Ok(())
    }
}

fn unsupported(format: &Format) -> Error {
    ConversionError::NoPixelFormat { depth: format.depth, sampling: format.sampling }.into()
}

struct Context(NonNull<ffi::SwsContext>);

// SAFETY: a context has no tie to the thread that made it.
unsafe impl Send for Context {}

impl Context {
    fn new(from: ImageSpec, to: ImageSpec) -> Result<Self, ffmpeg_next::Error> {
        log::start();
        // SAFETY: allocates, and takes nothing.
        let context =
            Self(NonNull::new(unsafe { ffi::sws_alloc_context() }).expect("out of memory"));
        let source =
            [c"srcw", c"srch", c"src_format", c"src_range", c"src_h_chr_pos", c"src_v_chr_pos"];
        let target =
            [c"dstw", c"dsth", c"dst_format", c"dst_range", c"dst_h_chr_pos", c"dst_v_chr_pos"];
        for (names, end) in [(source, from), (target, to)] {
            for (name, value) in names.into_iter().zip(end.settings()) {
                context.set(name, &value.to_string())?;
            }
        }
        context
            .set(c"sws_flags", "bicubic+accurate_rnd+full_chroma_int+full_chroma_inp+bitexact")?;
        // SAFETY: the context is ours, and the tables of coefficients are static.
        unsafe {
            check(ffi::sws_init_context(context.0.as_ptr(), ptr::null_mut(), ptr::null_mut()))?;
            let [(from_matrix, from_range), (to_matrix, to_range)] = [from, to].map(|end| {
                (
                    ffi::sws_getCoefficients(end.format.colour.matrix as c_int),
                    end.full_range().into(),
                )
            });
            // The result is ignored. This reports a failure whenever there is no matrix to apply,
            // although it has still set the ranges.
            let context = context.0.as_ptr();
            ffi::sws_setColorspaceDetails(
                context,
                from_matrix,
                from_range,
                to_matrix,
                to_range,
                NEUTRAL_BRIGHTNESS,
                NEUTRAL_CONTRAST,
                NEUTRAL_SATURATION,
            );
        }
        Ok(context)
    }

    fn set(&self, name: &CStr, value: &str) -> Result<(), ffmpeg_next::Error> {
        let value = std::ffi::CString::new(value).expect("settings are numbers and names");
        // SAFETY: the context is valid, and both strings end with a zero.
        check(unsafe { ffi::av_opt_set(self.0.as_ptr().cast(), name.as_ptr(), value.as_ptr(), 0) })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the context is ours and is not used again.
        unsafe { ffi::sws_freeContext(self.0.as_ptr()) };
    }
}

impl ImageSpec {
    fn full_range(self) -> bool {
        self.format.colour.range == Range::Full
    }

    /// Width, height, pixel format, range, and chroma's place across and down in 256ths of a pixel.
    fn settings(self) -> [i64; 6] {
        let (across, down) = self.format.sampling.shifts(1);
        let (right, below) = self.format.colour.siting.half_samples();
        [
            self.format.width.into(),
            self.format.height.into(),
            ffi::AVPixelFormat::from(self.pixel) as i64,
            self.full_range().into(),
            (HALF_SAMPLE * right * across).into(),
            (HALF_SAMPLE * below * down).into(),
        ]
    }
}
