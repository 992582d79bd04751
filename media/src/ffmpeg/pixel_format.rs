//! FFmpeg's pixel formats, and how they correspond to the codec's formats and layouts.

use std::ffi::c_int;

use ffmpeg_next::ffi::{self, AVPixFmtDescriptor};
use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video;
use ondine_codec::{Format, Layout, PictureRef, Sampling};

/// How a frame's samples are arranged.
#[derive(Clone, Copy)]
pub struct PixelFormat {
    pub pixel: Pixel,
    pub descriptor: &'static AVPixFmtDescriptor,
}

impl PixelFormat {
    pub fn of(frame: &Video) -> Self {
        let descriptor = frame.format().descriptor().expect("a decoded frame has a pixel format");
        // SAFETY: descriptors are in a static table.
        Self { pixel: frame.format(), descriptor: unsafe { &*descriptor.as_ptr() } }
    }

    pub fn has(self, flags: c_int) -> bool {
        self.descriptor.flags & flags as u64 != 0
    }

    pub fn name(self) -> &'static str {
        pixel_name(self.pixel)
    }

    /// Whether the samples cannot be copied exactly into integers of at most 16 bits, and must be
    /// converted by swscale.
    pub fn is_inexact(self) -> bool {
        self.has(ffi::AV_PIX_FMT_FLAG_FLOAT | ffi::AV_PIX_FMT_FLAG_BAYER)
            || self.name().starts_with("xyz")
            || self.descriptor.comp[0].depth > 16
            // Its samples do not lie evenly apart, whatever its description says.
            || self.pixel == Pixel::UYYVYY411
    }

    pub fn shifts(self) -> (u32, u32) {
        (self.descriptor.log2_chroma_w.into(), self.descriptor.log2_chroma_h.into())
    }

    /// The smallest of the codec's samplings that holds every sample. For example, 4:1:1 becomes
    /// 4:2:2.
    pub fn sampling(self) -> Sampling {
        let rgb = self.has(ffi::AV_PIX_FMT_FLAG_RGB | ffi::AV_PIX_FMT_FLAG_PAL);
        match self.shifts() {
            _ if rgb || self.name().starts_with("xyz") => Sampling::Rgb,
            _ if self.descriptor.nb_components < 3 => Sampling::Grey,
            (0, _) => Sampling::Yuv444,
            (_, 0) => Sampling::Yuv422,
            _ => Sampling::Yuv420,
        }
    }

    pub fn depth(self) -> u8 {
        if self.is_inexact() { 16 } else { self.descriptor.comp[0].depth.max(8) as u8 }
    }

    /// The layout in which the codec can read `format` straight from the frame, if any.
    pub fn layout(self, format: &Format) -> Option<Layout> {
        match self.pixel {
            Pixel::RGBA | Pixel::RGBZ | Pixel::RGBA64LE => return Some(Layout::Rgba),
            Pixel::BGRA | Pixel::BGRZ | Pixel::BGRA64LE => return Some(Layout::Bgra),
            _ => {}
        }
        let alone = |component: &ffi::AVComponentDescriptor| {
            let expected = (format.sample_bytes() as c_int, 0, 0, format.depth.into());
            (component.step, component.offset, component.shift, component.depth) == expected
        };
        let planar = self.descriptor.comp[..format.sampling.planes()].iter().all(alone)
            && self.shifts() == format.sampling.shifts(1)
            && !self.has(ffi::AV_PIX_FMT_FLAG_BE | ffi::AV_PIX_FMT_FLAG_PAL);
        (planar && !self.is_inexact()).then_some(Layout::Planar)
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

/// FFmpeg's name for a pixel format, such as `yuv420p`.
pub fn pixel_name(pixel: Pixel) -> &'static str {
    pixel.descriptor().map_or("", |descriptor| descriptor.name())
}

/// Where `frame` keeps the codec's `plane`. FFmpeg's planar RGB goes G, B, R.
pub fn stored_plane(frame: &Video, plane: usize) -> usize {
    PixelFormat::of(frame).descriptor.comp[plane].plane as usize
}

/// Copies `picture` into a frame of the same size and pixel format.
pub fn copy_into_frame(picture: &PictureRef, frame: &mut Video) {
    for plane in 0..picture.planes().len() {
        let stored = stored_plane(frame, plane);
        let stride = frame.stride(stored);
        for (copy, row) in frame.data_mut(stored).chunks_mut(stride).zip(picture.rows(plane)) {
            copy[..row.len()].copy_from_slice(row);
        }
    }
}
