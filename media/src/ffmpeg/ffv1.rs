//! FFV1 in Matroska: lossless video that any program built on FFmpeg can read.

use std::path::PathBuf;

use ffmpeg_next::codec::{self, Id, threading};
use ffmpeg_next::format::Pixel;
use ffmpeg_next::frame::Video;
use ffmpeg_next::{Dictionary, Packet, encoder};
use ondine_codec::{PictureRef, Sampling};

use super::colour::planar_pixel;
use super::scale::stored_plane;
use super::{Extras, MILLISECONDS, Muxer, check, log};
use crate::{Error, OutputFile, Result, VideoInfo};

/// Below this a picture cannot be cut into the slices that version 3 needs.
const LEAST_SLICED_SIDE: u32 = 16;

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
        extras: &Extras,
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
            let sliced = format.width.min(format.height) >= LEAST_SLICED_SIDE;
            settings.set("level", if sliced { "3" } else { "1" });
            encoder.open_with(settings)
        });
        let encoder = encoder.map_err(|error| {
            let (depth, sampling) = (format.depth, format.sampling);
            let detail =
                format!("FFV1 refuses {depth}-bit {sampling:?} ({error}); decode to .y4m or .png");
            Error::Output { path: path.clone(), detail }
        })?;
        let muxer = Muxer::new(file, (&encoder).into(), info, extras)?;
        let frame = Video::new(pixel, format.width, format.height);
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
        coded.map_err(|error| Error::Output {
            path: self.path.clone(),
            detail: error.to_string(),
        })?;
        self.count += 1;
        self.muxer.write_video(packet.data().unwrap_or_default(), time_ms)
    }

    fn fill(&mut self, picture: &PictureRef) -> Result<(), ffmpeg_next::Error> {
        // SAFETY: the frame is valid. The encoder may still hold a reference to its buffers.
        check(unsafe { ffmpeg_next::ffi::av_frame_make_writable(self.frame.as_mut_ptr()) })?;
        let packed = self.frame.format() == Pixel::BGRZ;
        for plane in 0..picture.planes().len() {
            let stored = if packed { 0 } else { stored_plane(picture.format().sampling, plane) };
            let stride = self.frame.stride(stored);
            for (out, row) in
                self.frame.data_mut(stored).chunks_mut(stride).zip(picture.rows(plane))
            {
                if packed {
                    let pixels = out.as_chunks_mut::<4>().0.iter_mut().zip(row);
                    pixels.for_each(|(pixel, &sample)| pixel[2 - plane] = sample);
                } else {
                    out[..row.len()].copy_from_slice(row);
                }
            }
        }
        Ok(())
    }
}
