//! FFmpeg's frames as the codec's pictures.
//!
//! The usual pixel formats are borrowed as they are. The rest are unpacked by their description,
//! sample for sample, because swscale sends some of them through YCbCr or dithers them.

use std::ffi::c_int;

use ffmpeg_next::ffi;
use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video;
use ffmpeg_next::frame::side_data::Type;
use ondine_codec::{Format, Layout, Picture, PictureRef, PlaneRef};

use super::Scaler;
use super::colour::ColourTags;
use super::pixel_format::{PixelFormat, stored_plane};
use crate::error::Loss;
use crate::frame::{Pixels, Pool, Samples};
use crate::{Result, Stated};

/// What frames carry beside their samples, and Ondine's do not.
const DROPPED: [(Type, Loss); 3] = [
    (Type::DYNAMIC_HDR_PLUS, Loss::Hdr10Plus),
    (Type::DOVI_RPU_BUFFER, Loss::DolbyVision),
    (Type::A53CC, Loss::ClosedCaptions),
];

/// Where red, green, blue and alpha are in an entry of a palette.
const PALETTE_SHIFTS: [u32; 4] = [16, 8, 0, 24];
/// The component of a paletted frame that is alpha.
const PALETTE_ALPHA: usize = 3;

fn fields(frame: &Video) -> &ffi::AVFrame {
    // SAFETY: a `Video` always holds a valid frame.
    unsafe { &*frame.as_ptr() }
}

/// The format that `frame` is read as, and which of its colour tags the file states.
pub fn format_of(frame: &Video) -> (Format, Stated) {
    let pixel_format = PixelFormat::of(frame);
    let (sampling, tags) = (pixel_format.sampling(), ColourTags::of_frame(fields(frame)));
    let tags = if pixel_format.name().starts_with("yuvj") { tags.with_full_range() } else { tags };
    let (colour, stated) = tags.colour(sampling);
    let (width, height, depth) = (frame.width(), frame.height(), pixel_format.depth());
    (Format { width, height, depth, sampling, colour }, stated)
}

/// Turns frames into pictures.
#[derive(Default)]
pub struct Importer {
    pool: Pool,
    scaler: Scaler,
    row: Vec<u16>,
}

impl Importer {
    /// The frame's size must have been checked.
    pub fn import(&mut self, frame: Video) -> Result<Pixels> {
        let (pixel_format, (format, _)) = (PixelFormat::of(&frame), format_of(&frame));
        let carried = DROPPED.into_iter().filter(|&(kind, _)| frame.side_data(kind).is_some());
        let mut dropped: Vec<_> = carried.map(|(_, loss)| loss).collect();
        if pixel_format.is_inexact() {
            dropped.push(Loss::InexactSamples);
        } else if !self.is_opaque(&frame) {
            dropped.push(Loss::Alpha);
        }
        // Bottom-up pictures have a negative stride.
        let top_down = fields(&frame).linesize.iter().all(|&stride| stride >= 0);
        if let Some(layout) = pixel_format.layout(&format).filter(|_| top_down) {
            return Ok(Pixels { dropped, ..Pixels::new(Borrowed { frame, format, layout }) });
        }
        if has_stray_bits(&frame) {
            dropped.push(Loss::StrayBits);
        }
        let mut pooled = self.pool.take(format)?;
        if pixel_format.is_inexact() {
            self.scaler.scale_frame(&frame, &format, pooled.picture_mut())?;
        } else {
            self.unpack(&frame, pooled.picture_mut());
        }
        Ok(Pixels { dropped, ..Pixels::new(pooled) })
    }

    fn is_opaque(&mut self, frame: &Video) -> bool {
        let pixel_format = PixelFormat::of(frame);
        let alpha = match pixel_format.descriptor.nb_components {
            _ if pixel_format.has(ffi::AV_PIX_FMT_FLAG_PAL) => PALETTE_ALPHA,
            count if pixel_format.has(ffi::AV_PIX_FMT_FLAG_ALPHA) => usize::from(count) - 1,
            _ => return true,
        };
        let opaque = ((1u32 << pixel_format.depth()) - 1) as u16;
        (0..frame.height() as usize).all(|y| {
            read_row(frame, alpha, y, frame.width() as usize, &mut self.row);
            self.row.iter().fold(opaque, |all, value| all & value) == opaque
        })
    }

    fn unpack(&mut self, frame: &Video, target: &mut Picture) {
        let (pixel_format, format) = (PixelFormat::of(frame), *target.format());
        for plane in 0..format.sampling.planes() {
            let own = if plane > 0 { pixel_format.shifts() } else { (0, 0) };
            let coded = format.sampling.shifts(plane);
            // Chroma that is subsampled more than the codec's is upsampled by repetition, which
            // loses nothing.
            let (across, down) = (own.0 - coded.0, own.1 - coded.1);
            let width = format.plane_size(plane).0;
            let rows = target.plane_mut(plane).chunks_exact_mut(width * format.sample_bytes());
            for (y, row) in rows.enumerate() {
                read_row(frame, plane, y >> down, width.div_ceil(1 << across), &mut self.row);
                if across > 0 {
                    self.row.resize(width, 0);
                    (0..width).rev().for_each(|x| self.row[x] = self.row[x >> across]);
                }
                if format.depth == 8 {
                    row.iter_mut().zip(&self.row).for_each(|(byte, &value)| *byte = value as u8);
                } else {
                    let pairs = row.as_chunks_mut().0.iter_mut().zip(&self.row);
                    pairs.for_each(|(bytes, value)| *bytes = value.to_le_bytes());
                }
            }
        }
    }
}

/// For formats that store 9 to 15 bits in a 16-bit word, whether any of the unused bits is set.
fn has_stray_bits(frame: &Video) -> bool {
    let (pixel_format, fields) = (PixelFormat::of(frame), fields(frame));
    let components = &pixel_format.descriptor.comp[..pixel_format.sampling().planes()];
    let has_words = |place: &ffi::AVComponentDescriptor| {
        (9..16).contains(&place.depth) && [0, 16 - place.depth].contains(&place.shift)
    };
    components.iter().all(has_words)
        && components.iter().enumerate().any(|(component, place)| {
            let (across, down) = if component > 0 { pixel_format.shifts() } else { (0, 0) };
            let (width, step) = (frame.width().div_ceil(1 << across) as usize, place.step as usize);
            let unused = !(((1u16 << place.depth) - 1) << place.shift);
            let [low, high] = match pixel_format.has(ffi::AV_PIX_FMT_FLAG_BE) {
                true => unused.to_be_bytes(),
                false => unused.to_le_bytes(),
            };
            (0..frame.height().div_ceil(1 << down) as isize).any(|y| {
                // SAFETY: by the format's description, the row holds `width` words `step` bytes
                // apart.
                let row = unsafe {
                    let plane = place.plane as usize;
                    let offset = y * fields.linesize[plane] as isize + place.offset as isize;
                    let length = (width - 1) * step + 2;
                    std::slice::from_raw_parts(fields.data[plane].offset(offset), length)
                };
                row.chunks(step).fold(0, |stray, word| stray | word[0] & low | word[1] & high) != 0
            })
        })
}

/// Reads `width` values of `component` (Y, Cb, Cr or R, G, B, then alpha), at 8 bits or more.
/// The row and the width must lie within that component's own grid.
fn read_row(frame: &Video, component: usize, y: usize, width: usize, row: &mut Vec<u16>) {
    let (pixel_format, fields) = (PixelFormat::of(frame), fields(frame));
    let paletted = pixel_format.has(ffi::AV_PIX_FMT_FLAG_PAL);
    let place = pixel_format.descriptor.comp[if paletted { 0 } else { component }];
    let (plane, step) = (place.plane as usize, place.step as usize);
    row.resize(width, 0);
    if place.depth == 8 && place.shift == 0 {
        // SAFETY: by the format's description, the row holds `width` samples `step` bytes apart.
        let bytes = unsafe {
            let offset = y as isize * fields.linesize[plane] as isize + place.offset as isize;
            std::slice::from_raw_parts(fields.data[plane].offset(offset), (width - 1) * step + 1)
        };
        row.iter_mut().enumerate().for_each(|(x, value)| *value = bytes[x * step].into());
    } else {
        // SAFETY: the frame is valid, the row lies within it, and `row` has room for `width`
        // values.
        unsafe {
            let (planes, strides) =
                (fields.data.as_ptr().cast_mut().cast(), fields.linesize.as_ptr());
            let [y, component, width] = [y, component, width].map(|number| number as c_int);
            let descriptor = pixel_format.descriptor;
            ffi::av_read_image_line(
                row.as_mut_ptr(),
                planes,
                strides,
                descriptor,
                0,
                y,
                component,
                width,
                0,
            );
        }
    }
    if paletted {
        // SAFETY: a paletted frame's second plane is 256 aligned words of alpha, red, green and
        // blue.
        let palette = unsafe { &*fields.data[1].cast::<[u32; 256]>() };
        let shift = PALETTE_SHIFTS[component];
        row.iter_mut()
            .for_each(|value| *value = (palette[usize::from(*value)] >> shift) as u8 as u16);
    } else if place.depth < 8 {
        let largest = (1 << place.depth) - 1;
        let flip = if pixel_format.pixel == Pixel::MonoWhite { 1 } else { 0 };
        row.iter_mut().for_each(|value| *value = ((*value ^ flip) * 255 + largest / 2) / largest);
    }
}

/// A frame whose planes the codec reads in place.
struct Borrowed {
    frame: Video,
    format: Format,
    layout: Layout,
}

impl Samples for Borrowed {
    fn view(&self) -> PictureRef<'_> {
        let fields = fields(&self.frame);
        let mut planes = [PlaneRef::default(); 3];
        for (index, plane) in planes.iter_mut().enumerate().take(self.layout.planes(&self.format)) {
            let stored = stored_plane(&self.frame, index);
            let (row_bytes, rows) = self.layout.plane_extent(&self.format, index);
            plane.stride = fields.linesize[stored] as usize;
            let length = plane.stride * (rows - 1) + row_bytes;
            // SAFETY: the frame holds a reference to a buffer with these rows, which nobody writes.
            plane.bytes = unsafe { std::slice::from_raw_parts(fields.data[stored], length) };
        }
        PictureRef::new(self.format, self.layout, &planes).expect("the size was checked")
    }
}
