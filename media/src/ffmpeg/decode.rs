//! The pictures of a file that FFmpeg decodes.

use std::time::Duration;

use ffmpeg_next::codec::{self, threading};
use ffmpeg_next::frame::Video;
use ffmpeg_next::frame::side_data::Type;
use ffmpeg_next::{Dictionary, decoder};

use super::input::MOST_PIXELS;
use super::pixels::{Importer, format_of};
use super::{Demuxer, log, ratio, side_data};
use crate::cursor::{Cursor, Source, milliseconds};
use crate::{Error, Pixels, Ratio, ReadOptions, Result, Scan, VideoInfo};

struct Pictures {
    demuxer: Demuxer,
    decoder: decoder::Opened,
    importer: Importer,
    /// A frame that a seek has decoded.
    ahead: Option<Video>,
    /// Whether the decoder has had a key frame. A recording may start between two.
    keyed: bool,
    /// Why the decoder refused a packet since the last frame.
    refusal: Option<String>,
    /// What the decoder found wrong with the frame that is `ahead`, and did not mark on it.
    flaw: Option<String>,
    last_time: Option<Duration>,
    frame_duration: Duration,
    /// The first that a frame states.
    pixel_aspect: Option<Ratio>,
}

impl Demuxer {
    /// Decodes the video with FFmpeg.
    pub fn into_pictures(self, options: &ReadOptions) -> Result<(VideoInfo, Cursor<Pixels>)> {
        let (path, codec) = (self.path.clone(), self.stream().parameters().id().name());
        let decoder = self.open_decoder(options.threads.map_or(0, usize::from))?;
        let mut source = Pictures {
            demuxer: self,
            decoder,
            importer: Importer::default(),
            ahead: None,
            keyed: false,
            refusal: None,
            flaw: None,
            last_time: None,
            frame_duration: Duration::ZERO,
            pixel_aspect: None,
        };
        let (first, complaints) = log::capture(|| source.decode());
        let Some(first) = first? else {
            source.demuxer.check_whole()?;
            return Err(match complaints.first.or(source.refusal) {
                Some(detail) => Error::NotVideo { path, detail },
                None => Error::NoFrames { path },
            });
        };

        let flaw = complaints.jpeg_scan.filter(|_| codec == "mjpeg");
        source.flaw = flaw.map(|flaw| format!("it is cut short or corrupt ({flaw})"));

        let (format, stated) = format_of(&first);
        let mut info = source.demuxer.info(codec, format, stated);
        source.demuxer.video_side_data = side_data::kept(&source.demuxer.stream(), Some(&first));
        if first.is_interlaced() {
            // The container's word for it is often a guess.
            info.scan = if first.is_top_first() { Scan::TopFirst } else { Scan::BottomFirst };
        }
        // A photograph's orientation and profile come with its frame.
        let attached = |kind| first.side_data(kind).map(|data| data.data().to_vec());
        let turned =
            attached(Type::DisplayMatrix).and_then(|matrix| side_data::orientation(&matrix));
        info.orientation = turned.unwrap_or(info.orientation);
        info.icc_profile = attached(Type::IccProfile).or(info.icc_profile);
        (source.frame_duration, source.ahead) = (info.rate.time_of(1), Some(first));
        let cursor = Cursor::new(&path, Box::new(source), info.rate)?;
        Ok((info, cursor))
    }

    /// A decoder for the stream that is read. No `threads` means one for each core.
    pub(super) fn open_decoder(&self, threads: usize) -> Result<decoder::Opened> {
        let (stream, id) = (self.stream(), self.stream().parameters().id());
        let (decoder, complaints) = log::capture(|| {
            let mut decoder = codec::Context::from_parameters(stream.parameters())?.decoder();
            decoder.set_packet_time_base(stream.time_base());
            // FFmpeg itself advises against more.
            decoder.set_threading(threading::Config::count(threads.min(16)));
            let mut settings = Dictionary::new();
            settings.set("thread_type", "frame+slice");
            settings.set("max_pixels", &MOST_PIXELS.to_string());
            decoder.open_as_with(decoder::find(id), settings)
        });
        decoder.map_err(|error| {
            let cause = complaints.first.unwrap_or(error.to_string());
            let detail = format!("this FFmpeg cannot decode its codec, {} ({cause})", id.name());
            Error::Unsupported { path: self.path.clone(), detail }
        })
    }
}

impl Pictures {
    fn decode(&mut self) -> Result<Option<Video>> {
        let mut frame = Video::empty();
        let mut ended = false;
        loop {
            let failure = match self.decoder.receive_frame(&mut frame) {
                Ok(()) => return Ok(Some(frame)),
                Err(ffmpeg_next::Error::Eof) => return Ok(None),
                Err(ffmpeg_next::Error::Other { errno: ffmpeg_next::error::EAGAIN }) if ended => {
                    return Ok(None);
                }
                Err(ffmpeg_next::Error::Other { errno: ffmpeg_next::error::EAGAIN }) => {
                    match self.demuxer.read()? {
                        // An empty packet repeats the last frame in AVI, but would end the decoder.
                        Some(packet) if packet.size() == 0 => None,
                        Some(packet) => {
                            self.keyed |= packet.is_key();
                            self.decoder.send_packet(&packet).err()
                        }
                        None => {
                            ended = true;
                            self.decoder.send_eof().err()
                        }
                    }
                }
                Err(error) => Some(error),
            };
            if let Some(error) = failure.filter(|_| self.keyed) {
                self.refusal = Some(error.to_string());
            }
        }
    }

    /// The frame's own time, unless it has none or that goes back.
    fn time_of(&self, frame: &Video) -> Duration {
        let own = frame.timestamp().map(|timestamp| self.demuxer.time(timestamp));
        match self.last_time {
            Some(last) => own.filter(|&own| own >= last).unwrap_or(last + self.frame_duration),
            None => own.unwrap_or_default(),
        }
    }

    fn restart(&mut self) {
        self.decoder.flush();
        (self.ahead, self.keyed, self.refusal, self.last_time) = (None, false, None, None);
    }
}

impl Source<Pixels> for Pictures {
    fn read(&mut self) -> Result<Option<(Duration, Pixels)>> {
        let Some(frame) =
            self.ahead.take().map_or_else(|| self.decode(), |frame| Ok(Some(frame)))?
        else {
            if let Some(refusal) = self.refusal.take() {
                self.demuxer.complain(format_args!("its last frame does not decode ({refusal})"));
            }
            return self.demuxer.check_whole().map(|()| None);
        };
        format_of(&frame).0.check().map_err(Error::picture_in(&self.demuxer.path))?;
        let damage = match self.refusal.take() {
            Some(refusal) => Some(format!("a frame before it does not decode ({refusal})")),
            None => (self.keyed && (frame.has_decode_errors() || frame.is_corrupt()))
                .then(|| "FFmpeg concealed a part of it".into()),
        };
        let damage = self.flaw.take().or(damage);
        let time = self.time_of(&frame);
        self.last_time = Some(time);
        let aspect = ratio(frame.aspect_ratio());
        let mut pixels = Pixels { damage, ..self.importer.import(frame)? };
        if aspect.is_some_and(|aspect| *self.pixel_aspect.get_or_insert(aspect) != aspect) {
            pixels.dropped.push("a change in the shape of the pixels");
        }
        Ok(Some((time, pixels)))
    }

    fn seek(&mut self, time: Duration) -> Result<()> {
        self.restart();
        self.demuxer.seek(time)?;
        // Frames that lean on those before the key frame are refused; they are not wanted anyway.
        let first = log::capture(|| self.decode()).0?;
        let shown = first.as_ref().and_then(|frame| frame.timestamp());
        if shown.is_some_and(|shown| milliseconds(self.demuxer.time(shown)) <= milliseconds(time)) {
            (self.ahead, self.refusal) = (first, None);
            return Ok(());
        }
        // The index misled, or there are no times to go by: only the start is certain.
        self.restart();
        self.demuxer.reopen()
    }

    fn demuxer(&mut self) -> Option<&mut Demuxer> {
        Some(&mut self.demuxer)
    }
}
