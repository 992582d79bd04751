//! Stream copy: the audio and subtitle packets that go to the output without being decoded.

use std::collections::{BTreeMap, VecDeque};

use ffmpeg_next::codec::Id;
use ffmpeg_next::format::context::Input;
use ffmpeg_next::format::stream::Disposition;
use ffmpeg_next::media::Type;
use ffmpeg_next::{Packet, Rational, Stream, ffi};

use super::adts::AudioConfig;
use super::edits::{MAX_OVERLAP, is_hidden};
use super::input::{codec_parameters, extradata, set_extradata};
use super::metadata::{self, Track};
use super::time::{Interval, to_milliseconds};
use super::timed_text;
use crate::error::Loss;
use crate::read_options::OtherTracks;
use crate::time::milliseconds;

/// FFmpeg lists these codecs as valid in Matroska, but its muxer refuses them.
const UNMUXABLE: [Id; 4] = [Id::ATRAC3, Id::COOK, Id::RA_288, Id::SIPR];
/// Sound that the container hides at the start, if it is no longer than this, is the audio
/// encoder's priming and is all kept. HE-AAC has 110 ms of it.
const MAX_PRIMING_MS: i64 = 150;
/// Longer hidden sound is what came before a cut, and only this much of its end is kept. Decoders
/// need that to start cleanly. Keeping more would be wrong, because some players play all that is
/// there.
const KEPT_PRE_ROLL_MS: i64 = 40;

/// One packet of a copied track.
pub(crate) struct CopiedPacket {
    /// Counts the copied tracks from 0.
    pub track: usize,
    /// Counted from the start of the video. It is negative for an audio encoder's priming.
    pub time_ms: i64,
    /// Its duration is in milliseconds, and its own times are stale.
    pub(super) packet: Packet,
    /// Whether it had styles that SubRip was not given.
    is_styled: bool,
}

impl CopiedPacket {
    pub(super) fn new(track: usize, time_ms: i64, packet: Packet) -> Self {
        Self { track, time_ms, packet, is_styled: false }
    }
}

/// What is known of a track that is being copied.
struct TrackState {
    stream: usize,
    /// MP4's subtitles, which Matroska holds as SubRip.
    timed_text: bool,
    is_audio: bool,
    is_aac: bool,
    /// Whether it is AAC with no configuration in the track's header, and whose first packet, which
    /// holds that, has not been read yet.
    lacks_config: bool,
    /// The hidden packets at the start, until the first one that is played.
    priming: VecDeque<Packet>,
    /// The configuration in the ADTS header of the first AAC packet that goes to the output.
    config: Option<AudioConfig>,
    has_been_taken: bool,
    /// The last packet's time and its end, in the stream's time base.
    last: Option<Interval>,
}

impl TrackState {
    /// Returns the AAC configuration of `packet`, if it replaces the track's. It does so until a packet
    /// has gone to the output, so that a span that starts in mid-file gets the one that applies there.
    fn update_config(&mut self, packet: &Packet) -> Option<AudioConfig> {
        self.lacks_config = false;
        let (config, _) = AudioConfig::split(packet.data().filter(|_| self.is_aac)?)?;
        if self.has_been_taken || self.config == Some(config) {
            return None;
        }
        self.config = Some(config);
        self.config
    }

    /// Keeps a hidden packet if it is sound that comes before anything that is played.
    fn hold_hidden(&mut self, packet: Packet, time_base: Rational) {
        if !self.is_audio || self.last.is_some() {
            return;
        }
        // Drop old packets as new ones come, but keep the very first, whose time shows how long the
        // hidden part is.
        if self.priming.get(1).is_some_and(|old| gap_ms(old, &packet, time_base) >= MAX_PRIMING_MS)
        {
            self.priming.remove(1);
        }
        self.priming.push_back(packet);
    }

    /// Takes the hidden packets that a decoder needs before `played`.
    fn take_priming(&mut self, played: &Packet, time_base: Rational) -> VecDeque<Packet> {
        let mut priming = std::mem::take(&mut self.priming);
        if priming.front().is_some_and(|first| gap_ms(first, played, time_base) >= MAX_PRIMING_MS) {
            priming.retain(|hidden| gap_ms(hidden, played, time_base) < KEPT_PRE_ROLL_MS);
        }
        priming
    }
}

/// The time from the end of `earlier` to the start of `later`.
fn gap_ms(earlier: &Packet, later: &Packet, time_base: Rational) -> i64 {
    let distance = later.pts().unwrap_or(0).saturating_sub(earlier.pts().unwrap_or(0));
    to_milliseconds(distance.saturating_sub(earlier.duration()), time_base)
}

/// The tracks that are copied, and their packets that have been read, in order of time.
#[derive(Default)]
pub(crate) struct StreamCopy {
    copied: Vec<TrackState>,
    pub(super) tracks: Vec<Track>,
    /// The tracks that Matroska cannot hold.
    pub(super) dropped: Vec<Loss>,
    /// The losses that reading has found since the last call of [`StreamCopy::take_lost`].
    found_lost: Vec<Loss>,
    /// Keyed by time in milliseconds, and then by `count`, so that equal times keep their order.
    queue: BTreeMap<(i64, u64), CopiedPacket>,
    /// How many packets have been queued.
    count: u64,
    /// Packets before this time are dropped.
    earliest_ms: Option<i64>,
    /// Whether those that reach to within [`KEPT_PRE_ROLL_MS`] of that time are kept all the same.
    keeps_pre_roll: bool,
}

impl StreamCopy {
    /// Lists the tracks other than the `video`, whether or not their packets are to be copied.
    pub(super) fn of(input: &Input, video: usize, other_tracks: OtherTracks) -> Self {
        let keeps_pre_roll = other_tracks == OtherTracks::CopyWithPreRoll;
        let mut copy = Self { keeps_pre_roll, ..Self::default() };
        for stream in input.streams().filter(|stream| stream.index() != video) {
            let (medium, codec) = (stream.parameters().medium(), stream.parameters().id());
            if fits_matroska(&stream) {
                let track = TrackState {
                    stream: stream.index(),
                    timed_text: codec == Id::MOV_TEXT,
                    is_audio: medium == Type::Audio,
                    is_aac: codec == Id::AAC,
                    lacks_config: codec == Id::AAC
                        && extradata(codec_parameters(&stream)).is_empty(),
                    priming: VecDeque::new(),
                    config: None,
                    has_been_taken: false,
                    last: None,
                };
                copy.copied.extend((other_tracks != OtherTracks::Discard).then_some(track));
                copy.tracks.push(metadata::track(&stream));
            } else if !is_kept_otherwise(&stream) {
                let (index, kind) = (stream.index(), medium_name(medium));
                copy.dropped.push(Loss::Track { index, kind, codec: codec.name() });
            }
        }
        copy
    }

    pub(super) fn has_tracks(&self) -> bool {
        !self.copied.is_empty()
    }

    pub(super) fn keeps(&self, stream: usize) -> bool {
        self.copied.iter().any(|copied| copied.stream == stream)
    }

    /// Whether a track cannot be described until its first packet has been read.
    pub(super) fn awaits_config(&self) -> bool {
        self.copied.iter().any(|copied| copied.lacks_config)
    }

    /// Notes a packet of a track that was not there when the output's header was written.
    pub(super) fn note_late_track(&mut self, stream: usize, medium: Type) {
        if matches!(medium, Type::Video | Type::Audio | Type::Subtitle) {
            self.note_lost(Loss::LateTrack { index: stream, kind: medium_name(medium) });
        }
    }

    fn note_lost(&mut self, what: Loss) {
        if !self.found_lost.contains(&what) {
            self.found_lost.push(what);
        }
    }

    /// Takes the losses that have been found since the last call.
    pub fn take_lost(&mut self) -> Vec<Loss> {
        std::mem::take(&mut self.found_lost)
    }

    /// Queues a packet that has been read, if its track is copied.
    pub(super) fn push(&mut self, packet: Packet, time_base: Rational, origin_ms: i64) {
        let Some(track) = self.copied.iter().position(|copied| copied.stream == packet.stream())
        else {
            return;
        };
        let copied = &mut self.copied[track];
        if let Some(bytes) = copied.update_config(&packet).and_then(AudioConfig::to_bytes) {
            set_extradata(&mut self.tracks[track].parameters, &bytes);
        }
        if is_hidden(&packet) {
            return copied.hold_hidden(packet, time_base);
        }
        for packet in copied.take_priming(&packet, time_base).into_iter().chain([packet]) {
            self.enqueue(track, packet, time_base, origin_ms);
        }
    }

    fn enqueue(&mut self, track: usize, mut packet: Packet, time_base: Rational, origin_ms: i64) {
        let copied = &mut self.copied[track];
        let restarts = |last: i64, time: i64| {
            to_milliseconds(last.saturating_sub(time), time_base) > milliseconds(MAX_OVERLAP)
        };
        let time = match (packet.pts().or(packet.dts()), copied.last) {
            // If the sound's timestamps jump back, continue from the end of the last packet, as the
            // video does.
            (Some(time), Some(last)) if copied.is_audio && restarts(last.start, time) => last.end,
            (Some(time), Some(last)) => time.max(last.start),
            (None, Some(last)) => last.end,
            (time, _) => time.unwrap_or(0),
        };
        let end = time.saturating_add(packet.duration());
        // A subtitle that is already showing at the start shows from there.
        let time = if copied.is_audio || origin_ms < 0 { time } else { time.max(0) };
        copied.last = Some(Interval { start: time, end });
        let time_ms = to_milliseconds(time, time_base) - origin_ms;
        let duration_ms = to_milliseconds(end.saturating_sub(time).max(0), time_base);
        let mut is_styled = false;
        if copied.timed_text {
            let text;
            (text, is_styled) = timed_text::plain_text(packet.data().unwrap_or_default());
            packet = if text.is_empty() { Packet::empty() } else { Packet::copy(&text) };
        }
        packet.set_duration(duration_ms);
        let copied = CopiedPacket { track, time_ms, packet, is_styled };
        if copied.packet.size() > 0 && self.is_wanted(&copied) {
            self.count += 1;
            self.queue.insert((time_ms, self.count), copied);
        }
    }

    fn is_wanted(&self, CopiedPacket { time_ms, packet, .. }: &CopiedPacket) -> bool {
        let reach_ms = match self.keeps_pre_roll {
            true => packet.duration().saturating_add(KEPT_PRE_ROLL_MS),
            false => 0,
        };
        self.earliest_ms.is_none_or(|earliest| time_ms.saturating_add(reach_ms) >= earliest)
    }

    /// Takes the packets read so far that start before `time_ms`.
    pub fn take_before(&mut self, time_ms: i64) -> Vec<CopiedPacket> {
        let later = self.queue.split_off(&(time_ms, 0));
        let mut taken: Vec<_> = std::mem::replace(&mut self.queue, later).into_values().collect();
        for CopiedPacket { track, packet, is_styled, .. } in &mut taken {
            let copied = &mut self.copied[*track];
            copied.has_been_taken = true;
            let split = packet.data().and_then(AudioConfig::split);
            if let Some((described, (config, frame))) = copied.config.zip(split) {
                // The track's header holds the configuration, so the packet's ADTS header is
                // removed.
                if described.to_bytes().is_some() {
                    let mut bare = Packet::copy(frame);
                    bare.set_flags(packet.flags());
                    bare.set_duration(packet.duration());
                    *packet = bare;
                }
                if !described.can_decode(config) {
                    self.note_lost(Loss::AacConfigChange);
                }
            }
            if *is_styled {
                self.note_lost(Loss::SubtitleStyles);
            }
        }
        taken
    }

    /// Drops every packet, read or still to come, that starts before `time_ms` and is not pre-roll.
    pub fn forget_before(&mut self, time_ms: i64) {
        self.earliest_ms = Some(time_ms);
        let mut queue = std::mem::take(&mut self.queue);
        queue.retain(|_, copied| self.is_wanted(copied));
        self.queue = queue;
    }

    /// Adjusts the queued packets after the start of the video has moved `by_ms` earlier.
    pub(super) fn delay(&mut self, by_ms: i64) {
        for ((time_ms, count), mut packet) in std::mem::take(&mut self.queue) {
            packet.time_ms += by_ms;
            self.queue.insert((time_ms + by_ms, count), packet);
        }
    }

    /// Prepares for packets from another place in the file.
    pub(super) fn restart(&mut self) {
        self.queue.clear();
        for copied in &mut self.copied {
            (copied.last, copied.priming) = Default::default();
        }
    }
}

fn medium_name(medium: Type) -> &'static str {
    match medium {
        Type::Video => "video",
        Type::Audio => "audio",
        Type::Subtitle => "subtitle",
        Type::Data => "data",
        Type::Attachment => "attachment",
        Type::Unknown => "unknown",
    }
}

fn fits_matroska(stream: &Stream) -> bool {
    let (codec, parameters) = (stream.parameters().id(), codec_parameters(stream));
    // SAFETY: these look the codec up in FFmpeg's static tables; the list of tables ends with null.
    let (native, as_wave) = unsafe {
        let muxer = ffi::av_guess_format(c"matroska".as_ptr(), std::ptr::null(), std::ptr::null());
        let tables = [ffi::avformat_get_riff_audio_tags(), std::ptr::null()];
        let native = ffi::avformat_query_codec(muxer, codec.into(), ffi::FF_COMPLIANCE_NORMAL);
        (native == 1, ffi::av_codec_get_tag(tables.as_ptr(), codec.into()) != 0)
    };
    match stream.parameters().medium() {
        Type::Audio => {
            (native || as_wave) && !UNMUXABLE.contains(&codec) && parameters.sample_rate > 0
        }
        Type::Subtitle => native || codec == Id::MOV_TEXT,
        _ => false,
    }
}

/// Whether a stream that is not copied as a track reaches the output in another form. Attachments
/// and cover art become attachments, a timecode becomes a tag, and MP4's chapter text becomes
/// chapters.
fn is_kept_otherwise(stream: &Stream) -> bool {
    let tag = codec_parameters(stream).codec_tag.to_le_bytes();
    match stream.parameters().medium() {
        Type::Attachment => true,
        Type::Data => matches!(&tag, b"tmcd" | b"text"),
        _ => stream.disposition().contains(Disposition::ATTACHED_PIC),
    }
}
