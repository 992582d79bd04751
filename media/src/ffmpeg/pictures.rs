//! The pictures of a file that FFmpeg decodes.

use std::time::Duration;

use ffmpeg_next::codec::Id;
use ffmpeg_next::error::{EAGAIN, ENOMEM};
use ffmpeg_next::frame::Video;
use ffmpeg_next::frame::side_data::Type;
use ffmpeg_next::{Packet, picture};

use super::decoder::Ffv1Checksums;
use super::edits::{HiddenStart, MAX_OVERLAP};
use super::input::not_video;
use super::pixels::{Importer, format_of};
use super::video_decoder::VideoDecoder;
use super::{Demuxer, log, ratio, side_data};
use crate::error::{Corruption, FfmpegError, FrameDamage, Loss};
use crate::frame::Pool;
use crate::time::milliseconds;
use crate::{Error, Pixels, Ratio, ReadOptions, Result, Scan, VideoInfo};

/// Decodes a demuxer's video with FFmpeg.
pub(crate) struct Pictures {
    pub demuxer: Demuxer,
    decoder: VideoDecoder,
    importer: Importer,
    cropped: Pool,
    /// A frame that opening or a seek has decoded.
    ahead: Option<Video>,
    recovery: Recovery,
    hidden: HiddenStart,
    /// The decoder's last error that counted as a lost frame.
    decode_error: Option<ffmpeg_next::Error>,
    /// Whether the next frame was decoded only at a second, lenient attempt.
    is_salvaged: bool,
    /// Whether a frame that others may be predicted from was damaged since the last key frame.
    has_damaged_reference: bool,
    ffv1: Ffv1Checksums,
    last_time: Option<Duration>,
    frame_duration: Duration,
    /// The first that a frame states.
    pixel_aspect: Option<Ratio>,
}

/// Whether the decoder has reached a point from which every frame should decode. Only after that
/// does a decoding error count as a lost frame.
///
/// With frame threads, an error is returned several packets late, but always in order with the
/// frames. So the state follows the frames that have come out, and not the packets that have gone
/// in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Recovery {
    /// No packet has been decoded.
    NotStarted,
    /// The recording starts between key frames, or a seek has left frames without their references.
    /// Errors are expected until the first frame decodes.
    AwaitingFrame,
    /// Every frame from here on should decode.
    Recovered,
}

impl Pictures {
    /// Decodes the first frame, which completes what the container says about the video.
    pub fn open(demuxer: Demuxer, options: &ReadOptions) -> Result<(Self, VideoInfo)> {
        let (path, codec) = (demuxer.path.clone(), demuxer.stream().parameters().id().name());
        let decoder = VideoDecoder::open(&demuxer, options.threads.map_or(0, usize::from))?;
        let mut source = Self {
            demuxer,
            decoder,
            importer: Importer::default(),
            cropped: Pool::default(),
            ahead: None,
            recovery: Recovery::NotStarted,
            hidden: HiddenStart::default(),
            decode_error: None,
            is_salvaged: false,
            has_damaged_reference: false,
            ffv1: Ffv1Checksums::default(),
            last_time: None,
            frame_duration: Duration::ZERO,
            pixel_aspect: None,
        };
        let (first, logged) = log::capture(|| source.decode());
        let Some(first) = first? else {
            let cause = logged.first.or(source.decode_error.map(FfmpegError::from));
            return Err(match (source.demuxer.check_whole(), cause) {
                (_, Some(cause)) if source.decode_error.is_some() => not_video(&path, cause.into()),
                (Err(error), _) => error,
                (Ok(()), Some(cause)) => not_video(&path, cause.into()),
                (Ok(()), None) => Error::NoFrames { path },
            });
        };
        if let Some(timestamp) = first.timestamp() {
            source.demuxer.start_at(timestamp);
        }

        let (format, stated) = format_of(&first);
        let mut info = source.demuxer.info(codec, format, stated);
        source.demuxer.video_side_data = side_data::kept(&source.demuxer.stream(), Some(&first));
        if first.is_interlaced() {
            // Trust the frame over the container, whose field order is often a guess.
            let scan = if first.is_top_first() { Scan::TopFirst } else { Scan::BottomFirst };
            info.scan = source.demuxer.crop_for(&format).map_or(scan, |crop| crop.scan(scan));
        }
        // A photograph's orientation and profile come with its frame.
        let attached = |kind| first.side_data(kind).map(|data| data.data().to_vec());
        let orientation =
            attached(Type::DisplayMatrix).and_then(|matrix| side_data::orientation(&matrix));
        info.orientation = orientation.unwrap_or(info.orientation);
        info.icc_profile = attached(Type::IccProfile).or(info.icc_profile);
        (source.frame_duration, source.ahead) = (info.rate.time_of(1), Some(first));
        Ok((source, info))
    }

    fn decode(&mut self) -> Result<Option<Video>> {
        let mut frame = Video::empty();
        let mut ended = false;
        loop {
            let failure = match self.decoder.receive(&mut frame) {
                Ok(()) => {
                    self.recovery = Recovery::Recovered;
                    if !self.hidden.take(frame.pts()) {
                        return Ok(Some(frame));
                    }
                    // It is not shown, but later frames may be predicted from it.
                    self.damage(&frame);
                    None
                }
                Err(ffmpeg_next::Error::Eof) => return Ok(None),
                Err(ffmpeg_next::Error::Other { errno: EAGAIN }) if ended => return Ok(None),
                Err(ffmpeg_next::Error::Other { errno: EAGAIN }) => match self.demuxer.read()? {
                    // An empty packet repeats the last frame in AVI, but would end the decoder.
                    Some(packet) if packet.size() == 0 => None,
                    Some(packet) => self.send(packet).err(),
                    None => {
                        ended = true;
                        self.decoder.send(Packet::empty()).err()
                    }
                },
                Err(error) => Some(error),
            };
            match failure {
                Some(ffmpeg_next::Error::Other { errno: ENOMEM })
                    if self.recovery == Recovery::Recovered =>
                {
                    return Err(Error::OutOfMemory);
                }
                Some(error) if self.recovery == Recovery::Recovered => {
                    let after = self.last_time.unwrap_or_default();
                    self.demuxer.note_damage_after(after, Corruption::Undecodable(error.into()));
                    (self.decode_error, self.has_damaged_reference) = (Some(error), true);
                }
                _ => {}
            }
        }
    }

    fn send(&mut self, mut packet: Packet) -> Result<(), ffmpeg_next::Error> {
        let codec = self.decoder.id();
        // Most decoders skip frames whose references are missing. These two would predict them from
        // a grey picture, so they get nothing before the first key frame.
        if self.recovery == Recovery::NotStarted
            && !packet.is_key()
            && matches!(codec, Id::HEVC | Id::MPEG4)
        {
            return Ok(());
        }
        if self.recovery == Recovery::NotStarted {
            self.recovery =
                if packet.is_key() { Recovery::Recovered } else { Recovery::AwaitingFrame };
        }
        if codec == Id::FFV1 && self.ffv1.finds_damage(packet.data().unwrap_or_default()) {
            let time = packet.dts().map(|dts| self.demuxer.time(dts)).unwrap_or_default();
            self.demuxer.note_damage_after(time, Corruption::Ffv1Checksum);
        }
        self.hidden.reveal(&mut packet);
        self.is_salvaged |= self.decoder.send(packet)?;
        Ok(())
    }

    /// What is wrong with a frame that has just come out of the decoder.
    fn damage(&mut self, frame: &Video) -> Option<FrameDamage> {
        self.has_damaged_reference &= !frame.is_key();
        if std::mem::take(&mut self.is_salvaged) || frame.has_decode_errors() || frame.is_corrupt()
        {
            self.has_damaged_reference |= frame.kind() != picture::Type::B;
            return Some(FrameDamage::Concealed);
        }
        self.has_damaged_reference.then_some(FrameDamage::DamagedReference)
    }

    /// The frame's own time, unless it has none or that goes back.
    fn time_of(&self, frame: &Video) -> Duration {
        let own = frame.timestamp().map(|timestamp| self.demuxer.time(timestamp));
        let Some(last) = self.last_time else { return own.unwrap_or_default() };
        match own {
            Some(own) if own >= last => own,
            // Frames that overlap the ones before follow at once, so that they catch up with the
            // sound.
            Some(own) if own + MAX_OVERLAP >= last => last + Duration::from_millis(1),
            _ => last + self.frame_duration,
        }
    }

    fn restart(&mut self, recovery: Recovery) {
        self.decoder.flush();
        self.hidden = HiddenStart::default();
        (self.ahead, self.recovery, self.last_time) = (None, recovery, None);
        (self.is_salvaged, self.has_damaged_reference) = (false, false);
    }

    /// The next frame and its time. At the end, this fails if the file was not intact.
    pub fn read(&mut self) -> Result<Option<(Duration, Pixels)>> {
        let next = self.ahead.take().map_or_else(|| self.decode(), |frame| Ok(Some(frame)));
        let Some(frame) = next? else { return self.demuxer.check_whole().map(|()| None) };
        let format = format_of(&frame).0;
        format.check().map_err(Error::picture_in(&self.demuxer.path))?;
        let damage = self.damage(&frame);
        let time = self.time_of(&frame);
        self.last_time = Some(time);
        let aspect = ratio(frame.aspect_ratio());
        let mut pixels = Pixels { damage, ..self.importer.import(frame)? };
        if let Some(crop) = self.demuxer.crop_for(&format) {
            pixels.samples = Box::new(crop.copy(&pixels.samples.view(), &self.cropped)?);
        }
        if aspect.is_some_and(|aspect| *self.pixel_aspect.get_or_insert(aspect) != aspect) {
            pixels.dropped.push(Loss::PixelAspectChange);
        }
        Ok(Some((time, pixels)))
    }

    /// Moves to the frame that shows at `time`, or to one before it.
    pub fn seek(&mut self, time: Duration) -> Result<()> {
        self.demuxer.check_reachable(time, self.last_time)?;
        if self.demuxer.is_pipe() {
            // The key frame before `time` may have been read already, so decoding just goes on.
            self.demuxer.stream_copy.forget_before(milliseconds(time));
            return Ok(());
        }
        self.restart(Recovery::AwaitingFrame);
        self.demuxer.seek(time)?;
        let first = log::capture(|| self.decode()).0?;
        let shown = first.as_ref().and_then(|frame| frame.timestamp());
        if shown.is_some_and(|shown| milliseconds(self.demuxer.time(shown)) <= milliseconds(time)) {
            self.ahead = first;
            return Ok(());
        }
        // The seek went past the target, or the frames have no timestamps. Reading from the start
        // of the file is then the only way to find the right frame.
        self.restart(Recovery::NotStarted);
        self.demuxer.reopen()
    }
}
