//! Decoding to memory.

use std::mem::MaybeUninit;

use ondine_codec::{Decoder, Fragment, Layout, Picture, PictureRef, PlaneRef, convert};

use crate::context::OndineContext;
use crate::encoder::OndineFragment;
use crate::format::{OndineLayout, OndineParameters, layout_of, parameters_of};
use crate::pointer::{elements, need, slot};
use crate::status::{OndineStatus, destroy, guard};
use crate::tag;

/// One plane to write.
#[repr(C)]
pub struct OndineTargetPlane {
    pub data: *mut u8,
    /// The bytes at `data`. The last row needs no padding after it.
    pub size: usize,
    /// Bytes from the start of one row to the start of the next.
    pub stride: usize,
}

/// Turns the frames of one stream, or what arrived of them, into pictures.
pub struct OndineDecoder {
    pub(crate) decoder: Decoder,
    /// The picture in the last layout that needed converting.
    converted: Option<Picture>,
}

impl OndineDecoder {
    pub(crate) fn new(decoder: Decoder) -> Box<Self> {
        Box::new(Self { decoder, converted: None })
    }
}

/// Makes a decoder, and allocates its memory.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_decoder_create(
    context: Option<&OndineContext>,
    parameters: Option<&OndineParameters>,
    decoder: Option<&mut MaybeUninit<Option<Box<OndineDecoder>>>>,
) -> OndineStatus {
    guard(|| {
        let out = slot(decoder, "decoder")?;
        let decoder =
            Decoder::new(&need(context, "context")?.backend, &parameters_of(parameters)?)?;
        *out = Some(OndineDecoder::new(decoder));
        Ok(())
    })
}

/// Decodes a whole frame. One that is damaged, or is predicted from one that was not decoded whole, is
/// refused and leaves the decoder as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ondine_decoder_decode(
    decoder: Option<&mut OndineDecoder>,
    data: *const u8,
    size: usize,
) -> OndineStatus {
    guard(|| {
        // SAFETY: the caller vouches for the bytes.
        let frame = unsafe { elements(data, size, "data") }?;
        Ok(need(decoder, "decoder")?.decoder.decode(frame)?)
    })
}

/// Decodes what it can of a damaged or cut frame, and conceals the rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ondine_decoder_salvage(
    decoder: Option<&mut OndineDecoder>,
    data: *const u8,
    size: usize,
) -> OndineStatus {
    guard(|| {
        // SAFETY: the caller vouches for the bytes.
        let frame = unsafe { elements(data, size, "data") }?;
        Ok(need(decoder, "decoder")?.decoder.salvage(frame)?)
    })
}

/// Decodes the fragments that arrived of the frame with this tag, in any order, and conceals the rest.
/// If frames may be predicted and no fragment arrived, the last picture stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ondine_decoder_decode_fragments(
    decoder: Option<&mut OndineDecoder>,
    tag: u16,
    fragments: *const OndineFragment,
    fragment_count: usize,
) -> OndineStatus {
    guard(|| {
        // SAFETY: the caller vouches for the list.
        let fragments = unsafe { elements(fragments, fragment_count, "fragments") }?;
        let decoder = &mut need(decoder, "decoder")?.decoder;
        let parameters = *decoder.parameters();
        let unpack = |first_tile| match parameters.syntax().refers_to_earlier_frames() {
            true => tag::unpack(first_tile, tag),
            false => (first_tile, tag.into()),
        };
        let whole_tag = match fragments.first() {
            Some(first) => unpack(first.first_tile).1,
            // Only a fragment can say what the frame was predicted from.
            None if parameters.is_predicted() => return Ok(()),
            None => tag.into(),
        };
        let borrowed = fragments.iter().map(|&OndineFragment { data, size, first_tile }| {
            // SAFETY: the caller vouches for each fragment's bytes.
            unsafe { elements(data, size, "a fragment's data") }
                .map(|bytes| Fragment { first_tile: unpack(first_tile).0, bytes })
        });
        // A bad pointer must not leave half a frame behind.
        borrowed.clone().try_for_each(|fragment| fragment.map(drop))?;
        Ok(decoder.decode_fragments(whole_tag, borrowed.flatten())?)
    })
}

/// Copies the last picture into memory, in any layout, at the stream's depth.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ondine_decoder_read(
    decoder: Option<&mut OndineDecoder>,
    layout: OndineLayout,
    planes: *const OndineTargetPlane,
    plane_count: usize,
) -> OndineStatus {
    guard(|| {
        let OndineDecoder { decoder, converted } = need(decoder, "decoder")?;
        let (format, layout) = (decoder.parameters().format, layout_of(layout)?);
        // SAFETY: the caller vouches for the list.
        let planes = unsafe { elements(planes, plane_count, "planes") }?;
        let mut extents = [PlaneRef::default(); 3];
        for (extent, plane) in extents.iter_mut().zip(planes) {
            // SAFETY: the caller vouches for each plane. Only its length is looked at.
            let bytes = unsafe { elements(plane.data.cast_const(), plane.size, "a plane's data") }?;
            *extent = PlaneRef { bytes, stride: plane.stride };
        }
        PictureRef::new(format, layout, &extents)?;

        let mut picture = decoder.picture()?;
        if layout != Layout::Planar {
            let target = match converted.take().filter(|kept| kept.layout() == layout) {
                Some(kept) => converted.insert(kept),
                None => converted.insert(Picture::new(format, layout)?),
            };
            convert(&picture, target)?;
            picture = target.view();
        }
        for (index, plane) in planes.iter().enumerate().take(picture.planes().len()) {
            for (y, row) in picture.rows(index).enumerate() {
                // SAFETY: the plane was found to hold these rows, and it is not our memory.
                unsafe { plane.data.add(y * plane.stride).copy_from(row.as_ptr(), row.len()) };
            }
        }
        Ok(())
    })
}

/// Frees a decoder, once the work that it submitted has ended.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_decoder_destroy(decoder: Option<Box<OndineDecoder>>) {
    destroy(decoder);
}
