//! Uncompressed video in Matroska, which is what a pipe to another program wants.

use ffmpeg_next::codec::{Id, Parameters};
use ffmpeg_next::ffi;
use ffmpeg_next::media::Type;
use ondine_codec::{PictureRef, Sampling};

use super::pixel_format::planar_pixel;
use super::{Metadata, Muxer};
use crate::error::ConversionError;
use crate::{Error, OutputFile, Result, VideoInfo};

pub(crate) struct RawWriter {
    pub muxer: Muxer,
    bytes: Vec<u8>,
}

impl RawWriter {
    /// Starts a file of pictures in `info`'s format.
    pub fn new(file: &OutputFile, info: &VideoInfo, metadata: &Metadata) -> Result<Self> {
        let (depth, sampling) = (info.format.depth, info.format.sampling);
        // SAFETY: it looks the format up in a static table.
        let tag = planar_pixel(sampling, depth)
            .map(|pixel| unsafe { ffi::avcodec_pix_fmt_to_codec_tag(pixel.into()) });
        let tag = tag.filter(|&tag| tag != 0);
        let mut video = Parameters::new();
        video.set_medium(Type::Video);
        video.set_id(Id::RAWVIDEO);
        let tag = tag.ok_or(ConversionError::NoPixelFormat { depth, sampling })?;
        // SAFETY: the struct is ours. Matroska stores this tag, which names the pixel format.
        unsafe { (*video.as_mut_ptr()).codec_tag = tag };
        Ok(Self { muxer: Muxer::new(file, video, info, metadata)?, bytes: Vec::new() })
    }

    /// Adds a planar picture of the file's format.
    pub fn write(&mut self, picture: &PictureRef, time_ms: i64) -> Result<()> {
        // FFmpeg's planar RGB goes G, B, R.
        let order = if picture.format().sampling == Sampling::Rgb { [1, 2, 0] } else { [0, 1, 2] };
        self.bytes.clear();
        for row in
            order.into_iter().take(picture.planes().len()).flat_map(|plane| picture.rows(plane))
        {
            self.bytes.try_reserve(row.len()).map_err(|_| Error::OutOfMemory)?;
            self.bytes.extend_from_slice(row);
        }
        self.muxer.write_video(&self.bytes, time_ms)
    }
}
