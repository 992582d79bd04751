//! FFV1 in Matroska: lossless video that any program built on FFmpeg can read.

use std::path::PathBuf;

use ffmpeg_next::codec::{self, Id, threading};
use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video;
use ffmpeg_next::{Dictionary, Packet, encoder};
use ondine_codec::{PictureRef, Sampling};

use super::colour::mark_scan;
use super::pixel_format::{copy_into_frame, planar_pixel};
use super::time::MILLISECONDS;
use super::{Metadata, Muxer, check, lacks_memory, log, new_frame};
use crate::error::OutputError;
use crate::{Error, OutputFile, Result, VideoInfo};

/// Below this a picture cannot be cut into the slices that version 3 needs.
const MIN_SLICED_SIDE: u32 = 16;

pub(crate) struct Ffv1Writer {
    pub muxer: Muxer,
    path: PathBuf,
    encoder: encoder::Video,
    frame: Video,
    count: i64,
}

impl Ffv1Writer {
    /// Starts a file of pictures in `info`'s format. No `threads` means one for each core.
    pub fn new(
        file: &OutputFile,
        info: &VideoInfo,
        metadata: &Metadata,
        threads: usize,
    ) -> Result<Self> {
        let (format, path) = (info.format, PathBuf::from(file.path()));
        let pixel = match (format.sampling, format.depth) {
            (Sampling::Rgb, 8) => Pixel::BGRZ,
            (sampling, depth) => planar_pixel(sampling, depth).unwrap_or(Pixel::None),
        };
        let (encoder, _) = log::capture(|| {
            let codec = encoder::find(Id::FFV1).ok_or(ffmpeg_next::Error::EncoderNotFound)?;
            let mut encoder = codec::Context::new_with_codec(codec).encoder().video()?;
            encoder.set_width(format.width);
            encoder.set_height(format.height);
            encoder.set_format(pixel);
            encoder.set_time_base(MILLISECONDS);
            encoder.set_gop(1);
            encoder.set_threading(threading::Config::count(threads));
            let mut settings = Dictionary::new();
            settings.set("thread_type", "slice");
            let sliced = format.width.min(format.height) >= MIN_SLICED_SIDE;
            settings.set("level", if sliced { "3" } else { "1" });
            encoder.open_with(settings)
        });
        let encoder = encoder.map_err(|error| {
            if lacks_memory(error) {
                return Error::OutOfMemory;
            }
            let (depth, sampling) = (format.depth, format.sampling);
            Error::output(&path, OutputError::Ffv1Format { depth, sampling, cause: error.into() })
        })?;
        let muxer = Muxer::new(file, (&encoder).into(), info, metadata)?;
        let mut frame = new_frame(pixel, &format)?;
        mark_scan(&mut frame, info.scan);
        Ok(Self { muxer, path, encoder, frame, count: 0 })
    }

    /// Adds a planar picture of the file's format.
    pub fn write(&mut self, picture: &PictureRef, time_ms: i64) -> Result<()> {
        let mut packet = Packet::empty();
        let coded = self.fill(picture).and_then(|()| {
            self.frame.set_pts(Some(self.count));
            self.encoder.send_frame(&self.frame)?;
            // FFV1 holds nothing back, so each frame gives its packet at once.
            self.encoder.receive_packet(&mut packet)
        });
        coded.map_err(|error| match lacks_memory(error) {
            true => Error::OutOfMemory,
            false => Error::output(&self.path, OutputError::Ffmpeg(error.into())),
        })?;
        self.count += 1;
        self.muxer.write_video(packet.data().unwrap_or_default(), time_ms)
    }

    fn fill(&mut self, picture: &PictureRef) -> Result<(), ffmpeg_next::Error> {
        // SAFETY: the frame is valid. The encoder may still hold a reference to its buffers.
        check(unsafe { ffmpeg_next::ffi::av_frame_make_writable(self.frame.as_mut_ptr()) })?;
        if self.frame.format() != Pixel::BGRZ {
            copy_into_frame(picture, &mut self.frame);
            return Ok(());
        }
        let stride = self.frame.stride(0);
        for (y, row) in self.frame.data_mut(0).chunks_mut(stride).enumerate() {
            let [red, green, blue] = [0, 1, 2].map(|plane| picture.row(plane, y));
            for (x, pixel) in row.as_chunks_mut().0[..red.len()].iter_mut().enumerate() {
                *pixel = [blue[x], green[x], red[x], 0];
            }
        }
        Ok(())
    }
}
