//! Everything that calls FFmpeg's libraries.

#![allow(unsafe_code, reason = "ffmpeg-next wraps only part of what keeps a file whole")]

mod adts;
mod audio;
mod channels;
mod colour;
mod decoder;
mod demux;
mod discontinuity;
mod edits;
mod encoder;
mod ffv1;
mod input;
mod log;
mod metadata;
mod movie;
mod mux;
mod packets;
mod pictures;
mod pixel_format;
mod pixels;
mod probe;
mod raw;
mod scale;
mod side_data;
mod sound_encoder;
mod stream_copy;
mod time;
mod timed_text;
mod video_decoder;

use std::io;

use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video;

pub use audio::AudioReader;
pub(crate) use demux::{Demuxer, open, open_pipe};
pub(crate) use ffv1::Ffv1Writer;
pub(crate) use metadata::{Metadata, Track};
pub(crate) use movie::{MovieCodec, MovieOptions, MovieWriter};
pub(crate) use mux::Muxer;
pub(crate) use packets::Packets;
pub(crate) use pictures::Pictures;
pub(crate) use raw::RawWriter;
pub(crate) use scale::Scaler;
pub(crate) use sound_encoder::{SoundCodec, SoundEncoder, SoundPacket};
pub(crate) use stream_copy::CopiedPacket;

use crate::error::FfmpegError;

/// Ondine's FourCC in Matroska's `V_MS/VFW/FOURCC` tracks.
const FOURCC: u32 = u32::from_le_bytes(*b"ONDN");

/// Turns a C function's negative result into an error.
fn check(result: std::ffi::c_int) -> Result<(), ffmpeg_next::Error> {
    if result < 0 { Err(result.into()) } else { Ok(()) }
}

impl From<ffmpeg_next::Error> for FfmpegError {
    fn from(error: ffmpeg_next::Error) -> Self {
        Self { code: Some(error.into()), message: error.to_string() }
    }
}

fn io_error(error: ffmpeg_next::Error) -> io::Error {
    let known = match error {
        ffmpeg_next::Error::Other { errno } => crate::platform::errno_error(errno),
        _ => None,
    };
    known.unwrap_or_else(|| io::Error::other(error))
}

/// Whether a call failed for lack of memory. `EAGAIN` counts, because it is what creating a thread
/// returns when there is no memory for its stack.
fn lacks_memory(error: ffmpeg_next::Error) -> bool {
    use ffmpeg_next::error::{EAGAIN, ENOMEM};
    matches!(error, ffmpeg_next::Error::Other { errno: ENOMEM | EAGAIN })
}

/// Allocates a frame. ffmpeg-next does not report a failure to allocate, so that is checked here.
fn new_frame(pixel: Pixel, format: &ondine_codec::Format) -> crate::Result<Video> {
    let frame = Video::new(pixel, format.width, format.height);
    // SAFETY: it only reads the first pointer of a valid frame.
    if unsafe { frame.is_empty() } { Err(crate::Error::OutOfMemory) } else { Ok(frame) }
}

fn rational(ratio: crate::Ratio) -> ffmpeg_next::Rational {
    ffmpeg_next::Rational(ratio.numerator as i32, ratio.denominator as i32)
}

fn ratio(rational: impl Into<ffmpeg_next::Rational>) -> Option<crate::Ratio> {
    let ffmpeg_next::Rational(numerator, denominator) = rational.into();
    crate::Ratio::new(numerator.into(), denominator.into())
}
