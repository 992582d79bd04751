//! GStreamer's formats of raw video, and moving samples between its buffers and the codec's pictures.

use gst_video::prelude::*;
use gst_video::{VideoBufferFlags, VideoCapsBuilder, VideoFormat, VideoFormatInfo, VideoFrameRef};
use ondine_codec::{Format, Layout, Picture, PictureRef, PlaneRef, Range, Sampling};

use crate::error::Error;

/// The flags of a buffer that say how its fields are shown.
pub const FIELD_FLAGS: VideoBufferFlags = VideoBufferFlags::INTERLACED
    .union(VideoBufferFlags::TFF)
    .union(VideoBufferFlags::RFF)
    .union(VideoBufferFlags::ONEFIELD);

/// The formats that both elements take, each with the layout in which the codec reads it in place, if
/// there is one. Of those that hold the same samples, the one that is cheapest to write comes first.
const FORMATS: [(VideoFormat, Option<Layout>); 34] = [
    (VideoFormat::I420, Some(Layout::Planar)),
    (VideoFormat::Yv12, Some(Layout::Planar)),
    (VideoFormat::Nv12, Some(Layout::SemiPlanar)),
    (VideoFormat::Nv21, None),
    (VideoFormat::I42010le, Some(Layout::Planar)),
    (VideoFormat::P01010le, Some(Layout::SemiPlanar)),
    (VideoFormat::I42012le, Some(Layout::Planar)),
    (VideoFormat::P012Le, Some(Layout::SemiPlanar)),
    (VideoFormat::P016Le, Some(Layout::SemiPlanar)),
    (VideoFormat::Y42b, Some(Layout::Planar)),
    (VideoFormat::Nv16, Some(Layout::SemiPlanar)),
    (VideoFormat::Yuy2, None),
    (VideoFormat::Uyvy, None),
    (VideoFormat::I42210le, Some(Layout::Planar)),
    (VideoFormat::I42212le, Some(Layout::Planar)),
    (VideoFormat::V216, None),
    (VideoFormat::Y444, Some(Layout::Planar)),
    (VideoFormat::Nv24, Some(Layout::SemiPlanar)),
    (VideoFormat::Y44410le, Some(Layout::Planar)),
    (VideoFormat::Y44412le, Some(Layout::Planar)),
    (VideoFormat::Y44416le, Some(Layout::Planar)),
    (VideoFormat::Gbr, Some(Layout::Planar)),
    (VideoFormat::Bgrx, Some(Layout::Bgra)),
    (VideoFormat::Rgbx, Some(Layout::Rgba)),
    (VideoFormat::Rgb, Some(Layout::Rgb)),
    (VideoFormat::Bgr, Some(Layout::Bgr)),
    (VideoFormat::Bgra, Some(Layout::Bgra)),
    (VideoFormat::Rgba, Some(Layout::Rgba)),
    (VideoFormat::Gbr10le, Some(Layout::Planar)),
    (VideoFormat::Gbr12le, Some(Layout::Planar)),
    (VideoFormat::Rgba64Le, Some(Layout::Rgba)),
    (VideoFormat::Bgra64Le, Some(Layout::Bgra)),
    (VideoFormat::Gray8, Some(Layout::Planar)),
    (VideoFormat::Gray16Le, Some(Layout::Planar)),
];

/// The caps of all the raw video that the elements take and give.
pub fn caps() -> gst::Caps {
    let sides = 1..=Format::MAX_SIDE as i32;
    VideoCapsBuilder::new()
        .format_list(FORMATS.map(|(format, _)| format))
        .width_range(sides.clone())
        .height_range(sides)
        .build()
}

/// The sampling and the depth of one of the [`FORMATS`].
pub fn samples_of(format: VideoFormat) -> (Sampling, u8) {
    let info = VideoFormatInfo::from_format(format);
    let sampling = match (info.w_sub(), info.h_sub()) {
        _ if info.is_gray() => Sampling::Grey,
        _ if info.is_rgb() => Sampling::Rgb,
        (_, [_, 1, ..]) => Sampling::Yuv420,
        ([_, 1, ..], _) => Sampling::Yuv422,
        _ => Sampling::Yuv444,
    };
    (sampling, info.depth()[0] as u8)
}

/// The formats that hold every sample of `coded`, at the least depth that does.
pub fn formats_for(coded: &Format) -> Vec<VideoFormat> {
    let with_depth = |depth| {
        let formats = FORMATS.into_iter().map(|(format, _)| format);
        formats.filter(|&format| samples_of(format) == (coded.sampling, depth)).collect::<Vec<_>>()
    };
    (coded.depth..=16).map(with_depth).find(|formats| !formats.is_empty()).unwrap_or_default()
}

fn layout_in_place(format: VideoFormat) -> Option<Layout> {
    FORMATS.into_iter().find(|&(known, _)| known == format)?.1
}

/// The layout of the pictures that [`read`] gives for this format.
pub fn layout_of(format: VideoFormat) -> Layout {
    layout_in_place(format).unwrap_or(Layout::Planar)
}

/// The picture in `frame`, whose samples have `format`. It is copied, into `scratch`, only if the codec
/// cannot read it in place.
pub fn read<'a>(
    frame: &'a VideoFrameRef<&gst::BufferRef>,
    format: Format,
    scratch: &'a mut Option<Picture>,
) -> Result<PictureRef<'a>, Error> {
    if let Some(&stride) = frame.plane_stride().iter().find(|&&stride| stride <= 0) {
        return Err(Error::Stride(stride));
    }
    let Some(layout) = layout_in_place(frame.format()) else {
        let reusable = scratch.take().filter(|picture| *picture.format() == format);
        let picture = reusable.map_or_else(|| Picture::new(format, Layout::Planar), Ok)?;
        let picture = scratch.insert(picture);
        deinterleave(frame, picture)?;
        return Ok(picture.view());
    };
    let mut planes = [PlaneRef::default(); 3];
    for (index, plane) in (0..frame.n_planes()).zip(&mut planes) {
        // The codec wants planes in the order of their components, which YV12 and GBR do not keep.
        let index = if layout == Layout::Planar { frame.comp_plane(index) } else { index };
        plane.bytes = frame.plane_data(index)?;
        plane.stride = frame.plane_stride()[index as usize] as usize;
    }
    Ok(PictureRef::new(format, layout, &planes)?)
}

/// Copies each component of `frame`, whose samples fill their bytes, to its plane of `picture`.
fn deinterleave(
    frame: &VideoFrameRef<&gst::BufferRef>,
    picture: &mut Picture,
) -> Result<(), Error> {
    let format = *picture.format();
    for component in 0..frame.n_components() {
        let (plane, step) = (component as usize, frame.comp_pstride(component) as usize);
        let rows = frame.comp_data(component)?.chunks(frame.comp_stride(component) as usize);
        let row_bytes = Layout::Planar.plane_extent(&format, plane).0;
        for (to, from) in picture.plane_mut(plane).chunks_mut(row_bytes).zip(rows) {
            if format.depth == 8 {
                to.iter_mut().zip(from.iter().step_by(step)).for_each(|(to, from)| *to = *from);
            } else {
                let samples = from.as_chunks::<2>().0.iter().step_by(step / 2);
                to.as_chunks_mut().0.iter_mut().zip(samples).for_each(|(to, from)| *to = *from);
            }
        }
    }
    Ok(())
}

/// Copies a planar picture into a frame that has one of the [`formats_for`] it.
pub fn write(
    picture: &PictureRef<'_>,
    frame: &mut VideoFrameRef<&mut gst::BufferRef>,
) -> Result<(), Error> {
    let (format, info) = (picture.format(), frame.format_info());
    if info.is_rgb() && info.n_planes() == 1 {
        // This makes any fourth sample of a pixel opaque.
        frame.plane_data_mut(0)?.fill(u8::MAX);
    }
    for plane in 0..format.sampling.planes() {
        let (step, stride) = (info.pixel_stride()[plane] as usize, frame.comp_stride(plane as u32));
        let (depth, shift) = (info.depth()[plane] as u8, info.shift()[plane]);
        // GStreamer gives the offset of Cr in P010 and its kin as 1 byte, where it is 2.
        let offset = (info.poffset()[plane] as usize).next_multiple_of(format.sample_bytes());
        let rows = frame.plane_data_mut(info.plane()[plane])?[offset..].chunks_mut(stride as usize);
        let rows = rows.zip(picture.rows(plane));
        if (step, depth, shift) == (format.sample_bytes(), format.depth, 0) {
            rows.for_each(|(to, from)| to[..from.len()].copy_from_slice(from));
        } else if format.depth == 8 {
            for (to, from) in rows {
                to.iter_mut().step_by(step).zip(from).for_each(|(to, from)| *to = *from);
            }
        } else {
            let stored = |value| (deepen(value, format, plane, depth) << shift).to_le_bytes();
            let table: Vec<_> = (0..=format.max_sample()).map(stored).collect();
            for (to, from) in rows {
                let places = to.as_chunks_mut().0.iter_mut().step_by(step / 2);
                for (to, &from) in places.zip(from.as_chunks().0) {
                    *to = table[usize::from(u16::from_le_bytes(from))];
                }
            }
        }
    }
    Ok(())
}

/// The code value at a greater `depth` that means what `value` does in `plane` of `format`, by ITU-T H.273.
fn deepen(value: u16, format: &Format, plane: usize, depth: u8) -> u16 {
    let is_rgb = format.sampling == Sampling::Rgb;
    let extra_bits = depth - format.depth;
    if format.colour.range == Range::Limited && !is_rgb {
        return value << extra_bits;
    }
    let zero: i64 = if plane > 0 && !is_rgb { 1 << (format.depth - 1) } else { 0 };
    let (from_max, to_max) = (i64::from(format.max_sample()), (1 << depth) - 1);
    let scaled = (2 * (i64::from(value) - zero) * to_max + from_max).div_euclid(2 * from_max);
    ((zero << extra_bits) + scaled).clamp(0, to_max) as u16
}
