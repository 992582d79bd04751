//! Video files in and out of the Ondine codec.
//!
//! [`VideoReader`] gives the pictures of any file, [`CodedReader`] the packets of an Ondine or
//! PyroWave file and [`AudioReader`] the sound. All three count time from the start of the video.
//!
//! ```no_run
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use ondine_codec::{Backend, BackendChoice};
//! use ondine_media::{VideoReader, Y4mWriter};
//!
//! let backend = Backend::open(BackendChoice::Auto, None, None)?;
//! let mut reader = VideoReader::open("capture.mkv".as_ref(), &backend)?;
//! let mut writer = Y4mWriter::new(std::io::stdout(), reader.info().rate, reader.info().pixel_aspect);
//! while let Some(frame) = reader.read()? {
//!     writer.write(&frame.picture())?;
//! }
//! # Ok(())
//! # }
//! ```

// Parts of the readers serve only `transcode`.
#![cfg_attr(not(feature = "ffmpeg"), allow(dead_code))]

mod coded;
#[cfg(feature = "ffmpeg")]
mod container;
mod convert;
mod crop;
mod cursor;
#[cfg_attr(not(feature = "ffmpeg"), path = "no_ffmpeg/demuxed.rs")]
mod demuxed;
pub mod error;
#[cfg_attr(not(feature = "ffmpeg"), path = "no_ffmpeg/ffmpeg.rs")]
mod ffmpeg;
mod fixed_format;
mod frame;
#[cfg(feature = "ffmpeg")]
mod frame_encoder;
mod image_files;
mod images;
mod info;
mod input;
mod output;
mod packet;
mod platform;
mod playlist;
mod png;
mod pyrowave;
mod read_options;
mod reader;
mod recording;
mod soundtrack;
mod stop;
mod time;
#[cfg(feature = "ffmpeg")]
pub mod transcode;
mod y4m;

pub use coded::{CodedReader, PacketDecoder};
pub use convert::Converter;
pub use error::{Error, Result};
pub use ffmpeg::AudioReader;
pub use frame::{Frame, Pixels, Sound};
pub use info::{Orientation, Ratio, Scan, Stated, VideoInfo, describe, sampling_name};
pub use output::{OutputFile, Outputs, abandon_unfinished};
pub use packet::{Coded, CodedPacket};
pub use read_options::{RawVideo, ReadOptions};
pub use reader::VideoReader;
#[cfg(feature = "ffmpeg")]
pub use recording::{CaptureFile, Replay, ReplayEvent, ReplayOptions};
pub use recording::{CaptureInfo, Captured, CapturedFrame, Recording};
pub use soundtrack::{Playhead, Soundtrack};
pub use time::Timed;
pub use y4m::Y4mWriter;
