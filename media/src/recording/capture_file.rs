//! Writing a screen capture to Matroska as it happens.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ondine_codec::Parameters;

use super::{CaptureInfo, Captured, CapturedFrame};
use crate::ffmpeg::{Metadata, Muxer, SoundCodec, SoundEncoder, SoundPacket};
use crate::info::ONDINE_CODEC;
use crate::time::milliseconds;
use crate::transcode::check_matroska_name;
use crate::{OutputFile, Outputs, Ratio, Result, VideoInfo};

const CHANNELS: usize = 2;

/// A Matroska file in which each frame, with the sound before it, goes to the operating system at once.
///
/// The sound is FLAC, since a capture is nearly always coded once more on its way to an audience. FLAC also
/// has no priming, so a track starts and ends on the very sample.
pub struct CaptureFile {
    file: OutputFile,
    rate: Ratio,
    metadata: Metadata,
    sound: Vec<SoundEncoder>,
    /// The muxer waits for the first frame, which gives its format. The file's times count from that frame's.
    started: Option<(Muxer, Duration)>,
}

impl CaptureFile {
    /// Fails if a capture could not be written to `path`, and leaves no file.
    pub fn check(path: &Path, force: bool) -> Result<()> {
        check_matroska_name(path)?;
        Outputs::new::<&Path>(&[], force, Arc::default()).check(path)
    }

    /// Writes nothing until the first frame.
    pub fn new(file: OutputFile, info: &CaptureInfo) -> Result<Self> {
        let codec = if info.has_deep_sound { SoundCodec::Flac24 } else { SoundCodec::Flac16 };
        let (mut metadata, mut sound) = (Metadata::default(), Vec::new());
        for title in &info.sound_tracks {
            let encoder = SoundEncoder::new(codec, CHANNELS)?;
            let mut track = encoder.track(sound.is_empty());
            track.tags.set("title", title);
            metadata.tracks.push(track);
            sound.push(encoder);
        }
        Ok(Self { file, rate: info.rate, metadata, sound, started: None })
    }

    /// Adds the next piece.
    pub fn write(&mut self, piece: &Captured) -> Result<()> {
        match piece {
            Captured::Frame(frame) => self.write_frame(frame),
            Captured::Sound(tracks) => {
                self.write_sound(|track, encoder| encoder.encode(&tracks[track]))
            }
            Captured::Mark => Ok(()),
        }
    }

    /// Ends the file. One that has had no frame is removed from `outputs`.
    pub fn finish(mut self, outputs: &mut Outputs) -> Result<()> {
        self.write_sound(|_, encoder| encoder.finish())?;
        match self.started {
            Some((muxer, _)) => muxer.finish()?,
            None => outputs.discard(self.file),
        }
        Ok(())
    }

    fn write_frame(&mut self, frame: &CapturedFrame) -> Result<()> {
        let (muxer, origin) = match &mut self.started {
            Some(started) => started,
            empty => {
                let parameters = Parameters::parse(&frame.packet)?;
                let info = VideoInfo::new(ONDINE_CODEC, parameters.format, self.rate);
                let info = VideoInfo { orientation: frame.orientation, ..info };
                let muxer = Muxer::for_ondine(&self.file, &parameters, &info, &self.metadata)?;
                empty.insert((muxer, frame.time))
            }
        };
        muxer.write_video(&frame.packet, milliseconds(frame.time.saturating_sub(*origin)))
    }

    /// Writes the packets that `encode` gets from each track's encoder.
    fn write_sound(
        &mut self,
        encode: impl Fn(usize, &mut SoundEncoder) -> Result<Vec<SoundPacket>>,
    ) -> Result<()> {
        let Some((muxer, _)) = &mut self.started else { return Ok(()) };
        let mut packets = Vec::new();
        for (track, encoder) in self.sound.iter_mut().enumerate() {
            packets.extend(encode(track, encoder)?.into_iter().map(|it| it.into_copied(track)));
        }
        packets.sort_by_key(|packet| packet.time_ms);
        muxer.write_copied(packets, 0)
    }
}
