//! Resampling through swscale, told the range, matrix and siting at both ends.

use std::ffi::{CStr, c_int};
use std::ptr::{self, NonNull};

use ffmpeg_next::ffi;
use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video;
use ondine_codec::{Format, Layout, Picture, PictureRef, Range, Sampling};

use super::colour::planar_pixel;
use super::{check, log};
use crate::{Error, Result};

type Planes = ([*const u8; 4], [c_int; 4]);

/// One end of a conversion.
#[derive(Clone, Copy, PartialEq)]
struct End {
    pixel: Pixel,
    format: Format,
}

/// A converter that keeps its filters while the formats stay the same.
#[derive(Default)]
pub(crate) struct Scaler(Option<([End; 2], Context)>);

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
        let from = End { pixel: pixel.ok_or_else(|| unsupported(&format))?, format };
        let planes = source.planes().iter().map(|plane| (plane.bytes.as_ptr(), plane.stride));
        self.run(from, in_ffmpeg_order(planes, source.layout().holds_rgb(&format)), target)
    }

    /// Fills the planar `target` from `frame`, whose size and colour are those of `format`.
    pub(super) fn scale_frame(
        &mut self,
        frame: &Video,
        format: &Format,
        target: &mut Picture,
    ) -> Result<()> {
        // SAFETY: a `Video` always holds a valid frame.
        let ffi::AVFrame { data, linesize, .. } = unsafe { &*frame.as_ptr() };
        let planes =
            (std::array::from_fn(|i| data[i].cast_const()), std::array::from_fn(|i| linesize[i]));
        self.run(End { pixel: frame.format(), format: *format }, planes, target)
    }

    fn run(&mut self, from: End, source: Planes, target: &mut Picture) -> Result<()> {
        let format = *target.format();
        let pixel =
            planar_pixel(format.sampling, format.depth).ok_or_else(|| unsupported(&format))?;
        let ends = [from, End { pixel, format }];
        let failed = |error| Error::Conversion(format!("{:?} to {pixel:?}: {error}", from.pixel));
        let context = match self.0.take().filter(|(made_for, _)| *made_for == ends) {
            Some((_, context)) => context,
            None => Context::new(ends).map_err(failed)?,
        };
        let context = self.0.insert((ends, context)).1.0.as_ptr();

        // swscale writes whole vectors past the end of a row, so it gets a padded frame of FFmpeg's.
        let mut scaled = Video::new(pixel, format.width, format.height);
        // SAFETY: the source's planes have the size and format that the context was made for, as has
        // `scaled`, and all of them outlive the call.
        let rows = unsafe {
            let ffi::AVFrame { data, linesize, .. } = &*scaled.as_mut_ptr();
            let (planes, strides, height) =
                (source.0.as_ptr(), source.1.as_ptr(), from.format.height);
            ffi::sws_scale(
                context,
                planes,
                strides,
                0,
                height as c_int,
                data.as_ptr(),
                linesize.as_ptr(),
            )
        };
        check(rows).map_err(failed)?;
        for plane in 0..format.sampling.planes() {
            let stored = stored_plane(format.sampling, plane);
            let row_bytes = Layout::Planar.plane_extent(&format, plane).0;
            let rows = scaled.data(stored).chunks(scaled.stride(stored));
            for (row, scaled) in target.plane_mut(plane).chunks_exact_mut(row_bytes).zip(rows) {
                row.copy_from_slice(&scaled[..row_bytes]);
            }
        }
        Ok(())
    }
}

/// Where FFmpeg keeps the codec's `plane`: its RGB goes G, B, R.
pub(super) fn stored_plane(sampling: Sampling, plane: usize) -> usize {
    if sampling == Sampling::Rgb { (plane + 2) % 3 } else { plane }
}

fn in_ffmpeg_order(planes: impl ExactSizeIterator<Item = (*const u8, usize)>, rgb: bool) -> Planes {
    let sampling = if rgb && planes.len() == 3 { Sampling::Rgb } else { Sampling::Yuv444 };
    let mut ordered = ([ptr::null(); 4], [0; 4]);
    for (plane, (start, stride)) in planes.enumerate() {
        let stored = stored_plane(sampling, plane);
        (ordered.0[stored], ordered.1[stored]) = (start, stride as c_int);
    }
    ordered
}

fn unsupported(format: &Format) -> Error {
    Error::Conversion(format!("{}-bit {:?} pictures", format.depth, format.sampling))
}

struct Context(NonNull<ffi::SwsContext>);

// SAFETY: a context has no tie to the thread that made it.
unsafe impl Send for Context {}

impl Context {
    fn new([from, to]: [End; 2]) -> Result<Self, ffmpeg_next::Error> {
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
            // It reports failure where there is no matrix to apply, having set the ranges all the same.
            let (context, unchanged) = (context.0.as_ptr(), 1 << 16);
            ffi::sws_setColorspaceDetails(
                context,
                from_matrix,
                from_range,
                to_matrix,
                to_range,
                0,
                unchanged,
                unchanged,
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

impl End {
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
            (128 * right * across).into(),
            (128 * below * down).into(),
        ]
    }
}
