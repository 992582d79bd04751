//! Encoding from memory.

use std::mem::MaybeUninit;
use std::num::NonZeroU32;

use ondine_codec::{
    Backend, CodedFrame, Encoder, Error, Format, Layout, PictureRef, PlaneRef, Rate, Syntax,
};

use crate::context::OndineContext;
use crate::format::*;
use crate::pointer::{elements, need, slot};
use crate::status::{Failure, OndineStatus, destroy, guard};
use crate::tag;

/// What decides a frame's size.
pub type OndineRate = u32;
/// At most `budget` bytes, everything included.
pub const ONDINE_RATE_BUDGET: OndineRate = 0;
/// As many bytes as `quality` takes.
pub const ONDINE_RATE_QUALITY: OndineRate = 1;
/// As many bytes as the very samples take. Ondine's syntax only.
pub const ONDINE_RATE_LOSSLESS: OndineRate = 2;
/// At most `budget` bytes, for one decoder that confirms frames. Frames are predicted only from those that
/// it has confirmed, and still areas become exact if the budget holds a block; 10 kB holds any. Ondine's
/// syntax only.
pub const ONDINE_RATE_STREAM: OndineRate = 3;
/// The same with no motion search. Whatever changes is coded afresh, in less time and more bytes.
pub const ONDINE_RATE_INDEPENDENT_STREAM: OndineRate = 4;

/// What an encoder is made from.
#[repr(C)]
pub struct OndineEncoderConfig {
    pub syntax: OndineSyntax,
    pub format: OndineFormat,
    /// Of the planes or images that it will be given.
    pub layout: OndineLayout,
    pub rate: OndineRate,
    /// From 1 to 100, or 0 for one that keeps every plane above 40 dB.
    pub quality: u32,
    /// The most bytes that a frame will ever be allowed.
    pub budget: usize,
    /// If not 0, frames also come cut into packets of up to this size.
    pub packet_size: usize,
}

/// One plane to read.
#[repr(C)]
pub struct OndinePlane {
    pub data: *const u8,
    /// The bytes at `data`. The last row needs no padding after it.
    pub size: usize,
    /// Bytes from the start of one row to the start of the next.
    pub stride: usize,
}

/// A place in a frame where decoding can start.
#[repr(C)]
pub struct OndineBoundary {
    /// Bytes from the start of the frame.
    pub offset: u32,
    /// What `OndineFragment` calls `first_tile`. It means something only to a decoder, which needs all
    /// of its 32 bits.
    pub tile: u32,
}

/// Bytes of a frame that travel together. They start at a boundary and may end anywhere.
#[repr(C)]
pub struct OndineFragment {
    pub data: *const u8,
    pub size: usize,
    pub first_tile: u32,
}

/// A coded frame. What it points to lasts until its encoder starts another or is destroyed.
#[repr(C)]
pub struct OndineFrame {
    pub data: *const u8,
    pub size: usize,
    /// How many leading bytes hold the coarsest levels, whose loss hurts most.
    pub coarse_size: usize,
    /// Every boundary, in order.
    pub boundaries: *const OndineBoundary,
    pub boundary_count: usize,
    /// The frame cut at boundaries, if `packet_size` was set. A tile larger than that goes alone.
    /// In PyroWave's syntax, their bytes are the packets of that format.
    pub packets: *const OndineFragment,
    pub packet_count: usize,
    /// What `ondine_encoder_confirm` takes, in a stream.
    pub number: u64,
    /// What must reach the decoder with any fragment.
    pub tag: u16,
}

/// Turns pictures of one format and layout into frames.
pub struct OndineEncoder {
    pub(crate) encoder: Encoder,
    pub(crate) index: FrameIndex,
    layout: Layout,
}

/// What an `OndineFrame` points to beside its bytes.
#[derive(Default)]
pub(crate) struct FrameIndex {
    syntax: Syntax,
    packet_size: usize,
    boundaries: Vec<OndineBoundary>,
    packets: Vec<OndineFragment>,
}

impl FrameIndex {
    pub(crate) fn describe(&mut self, frame: &CodedFrame<'_>, number: u64) -> OndineFrame {
        let (bytes, tag) = (frame.bytes(), frame.tag());
        self.boundaries.clear();
        self.boundaries.extend(
            frame
                .boundaries()
                .map(|at| OndineBoundary { offset: at.offset, tile: tag::pack(at.tile, tag) }),
        );
        self.packets.clear();
        if self.packet_size > 0 {
            self.cut(frame);
        }
        OndineFrame {
            data: bytes.as_ptr(),
            size: bytes.len(),
            coarse_size: frame.coarse_bytes(),
            boundaries: self.boundaries.as_ptr(),
            boundary_count: self.boundaries.len(),
            packets: self.packets.as_ptr(),
            packet_count: self.packets.len(),
            number,
            tag: tag as u16,
        }
    }

    fn cut(&mut self, frame: &CodedFrame<'_>) {
        let mut start = 0;
        for packet in frame.packets(self.packet_size) {
            let end = start + packet.len();
            let first = self.boundaries.partition_point(|at| (at.offset as usize) < start);
            // An Ondine frame's header lies before its first boundary, and no fragment needs it.
            let (from, first_tile) = match self.boundaries.get(first) {
                Some(at) if !self.syntax.sends_header_in_packets() => (at.offset as usize, at.tile),
                at => (start, at.map_or(0, |at| at.tile)),
            };
            if from < end {
                let bytes = &frame.bytes()[from..end];
                self.packets.push(OndineFragment {
                    data: bytes.as_ptr(),
                    size: bytes.len(),
                    first_tile,
                });
            }
            start = end;
        }
    }
}

impl OndineEncoder {
    fn new(
        backend: &Backend,
        config: &OndineEncoderConfig,
        keyframe_interval: NonZeroU32,
    ) -> Result<Box<Self>, Failure> {
        let (syntax, layout) = (syntax_of(config.syntax)?, layout_of(config.layout)?);
        let format = format_of(&config.format)?;
        let budget = || checked_budget(syntax, &format, config.budget);
        let check_predicts =
            || syntax.refers_to_earlier_frames().then_some(()).ok_or(Failure::NoPrediction(syntax));
        let has_keyframes = keyframe_interval > NonZeroU32::MIN;
        let at = |rate| {
            if !has_keyframes {
                return Ok::<_, Failure>(Encoder::with_syntax(
                    backend, syntax, format, layout, rate,
                )?);
            }
            check_predicts()?;
            Ok(Encoder::with_keyframes(backend, format, layout, rate, keyframe_interval)?)
        };
        let stream = |new: fn(&Backend, Format, Layout, usize) -> Result<Encoder, Error>| {
            check_predicts()?;
            if has_keyframes {
                return Err(Failure::KeyframesInStream);
            }
            Ok(new(backend, format, layout, budget()?)?)
        };
        let encoder = match config.rate {
            ONDINE_RATE_BUDGET => at(Rate::Budget(budget()?)),
            ONDINE_RATE_QUALITY if config.quality == 0 => at(Rate::Quality(Rate::DEFAULT_QUALITY)),
            ONDINE_RATE_QUALITY => at(Rate::Quality(narrow(config.quality, "quality")?)),
            ONDINE_RATE_LOSSLESS => at(Rate::Lossless),
            ONDINE_RATE_STREAM => stream(Encoder::for_stream),
            ONDINE_RATE_INDEPENDENT_STREAM => stream(Encoder::for_independent_stream),
            other => Err(Failure::Argument("rate", other.into())),
        }?;
        let index = FrameIndex { syntax, packet_size: config.packet_size, ..FrameIndex::default() };
        Ok(Box::new(Self { encoder, index, layout }))
    }
}

/// The codec lets independent frames have a few bytes less, but C is told of one minimum.
fn checked_budget(syntax: Syntax, format: &Format, budget: usize) -> Result<usize, Error> {
    let minimum = minimum_budget(syntax, format)?;
    if budget < minimum { Err(Error::BudgetTooSmall { budget, minimum }) } else { Ok(budget) }
}

/// Makes an encoder, and allocates its memory. Unless it is for a stream, each frame decodes alone.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_encoder_create(
    context: Option<&OndineContext>,
    config: Option<&OndineEncoderConfig>,
    encoder: Option<&mut MaybeUninit<Option<Box<OndineEncoder>>>>,
) -> OndineStatus {
    ondine_encoder_create_with_keyframes(context, config, 1, encoder)
}

/// Makes an encoder for a file. Every `interval`th frame, from the first, is a key frame, and each of the
/// others is predicted from the frame before, so they must all be decoded in order. An interval of 1 gives
/// `ondine_encoder_create`. Any other needs Ondine's syntax, and a rate that is not a stream's.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_encoder_create_with_keyframes(
    context: Option<&OndineContext>,
    config: Option<&OndineEncoderConfig>,
    interval: u32,
    encoder: Option<&mut MaybeUninit<Option<Box<OndineEncoder>>>>,
) -> OndineStatus {
    guard(|| {
        let out = slot(encoder, "encoder")?;
        let (backend, config) = (&need(context, "context")?.backend, need(config, "config")?);
        let interval =
            NonZeroU32::new(interval).ok_or(Failure::Argument("key frame interval", 0))?;
        *out = Some(OndineEncoder::new(backend, config, interval)?);
        Ok(())
    })
}

/// The parameters of an encoder's stream.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_encoder_parameters(
    encoder: Option<&OndineEncoder>,
    parameters: Option<&mut MaybeUninit<OndineParameters>>,
) -> OndineStatus {
    guard(|| {
        need(parameters, "parameters")?
            .write(need(encoder, "encoder")?.encoder.parameters().into());
        Ok(())
    })
}

/// Changes the budget of the frames to come, up to the one that the encoder was made with.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_encoder_set_budget(
    encoder: Option<&mut OndineEncoder>,
    budget: usize,
) -> OndineStatus {
    guard(|| {
        let encoder = &mut need(encoder, "encoder")?.encoder;
        let parameters = encoder.parameters();
        Ok(encoder.set_budget(checked_budget(parameters.syntax(), &parameters.format, budget)?)?)
    })
}

/// Takes planes and images of this format from now on, and scales them to the one that is coded. It may
/// differ from that in size, by any ratio, and in how its chroma is subsampled. The stream goes on as it
/// was. With images, call it while no frame is under way.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_encoder_set_source_format(
    encoder: Option<&mut OndineEncoder>,
    format: Option<&OndineFormat>,
) -> OndineStatus {
    guard(|| {
        let encoder = &mut need(encoder, "encoder")?.encoder;
        Ok(encoder.set_source_format(format_of(need(format, "format")?)?)?)
    })
}

/// Makes the next frame a key frame, and counts the interval from there. It has no effect on a stream.
/// With images, call it while no frame is under way.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_encoder_request_keyframe(
    encoder: Option<&mut OndineEncoder>,
) -> OndineStatus {
    guard(|| need(encoder, "encoder").map(|encoder| encoder.encoder.request_keyframe()))
}

/// Codes a picture in memory, which has as many planes as the encoder's layout.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ondine_encoder_encode(
    encoder: Option<&mut OndineEncoder>,
    planes: *const OndinePlane,
    plane_count: usize,
    frame: Option<&mut MaybeUninit<OndineFrame>>,
) -> OndineStatus {
    guard(|| {
        let OndineEncoder { encoder, index, layout } = need(encoder, "encoder")?;
        let out = need(frame, "frame")?;
        let mut borrowed = [PlaneRef::default(); 3];
        // SAFETY: the caller vouches for the list and for each plane in it.
        unsafe {
            for (borrowed, plane) in
                borrowed.iter_mut().zip(elements(planes, plane_count, "planes")?)
            {
                let bytes = elements(plane.data, plane.size, "a plane's data")?;
                *borrowed = PlaneRef { bytes, stride: plane.stride };
            }
        }
        let picture = PictureRef::new(*encoder.source_format(), *layout, &borrowed)?;
        let number = encoder.next_frame();
        out.write(index.describe(&encoder.encode(&picture)?, number));
        Ok(())
    })
}

/// Tells a stream's encoder that its decoder has decoded all of a frame. Confirmations may be lost, late
/// or repeated, but the decoder must never go back to an older frame.
/// Pass on each one, since only some frames can be predicted from.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_encoder_confirm(
    encoder: Option<&mut OndineEncoder>,
    number: u64,
) -> OndineStatus {
    guard(|| need(encoder, "encoder").map(|encoder| encoder.encoder.confirm(number)))
}

/// Whether a stream's decoder is known to hold the last picture exactly, so that nothing need be sent
/// until the picture changes.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_encoder_settled(
    encoder: Option<&OndineEncoder>,
    settled: Option<&mut MaybeUninit<bool>>,
) -> OndineStatus {
    guard(|| {
        need(settled, "settled")?.write(need(encoder, "encoder")?.encoder.settled());
        Ok(())
    })
}

/// Frees an encoder, once the work that it submitted has ended.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_encoder_destroy(encoder: Option<Box<OndineEncoder>>) {
    destroy(encoder);
}
