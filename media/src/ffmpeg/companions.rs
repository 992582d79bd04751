//! The audio and subtitle packets that are copied beside the video.

use std::collections::{BTreeMap, VecDeque};

use ffmpeg_next::codec::Id;
use ffmpeg_next::format::context::Input;
use ffmpeg_next::format::stream::Disposition;
use ffmpeg_next::media::Type;
use ffmpeg_next::{Packet, Rational, Rescale, Stream, ffi};

use super::MILLISECONDS;
use super::adts::Setup;
use super::demux::bounded;
use super::edits::{LONGEST_OVERLAP, is_hidden};
use super::extras::{self, Track};
use super::input::{codec_parameters, extradata, set_extradata};
use crate::cursor::milliseconds;
use crate::error::Loss;

/// Listed for Matroska, but refused by its muxer.
const UNMUXABLE: [Id; 4] = [Id::ATRAC3, Id::COOK, Id::RA_288, Id::SIPR];
/// Hidden sound up to this long is an encoder's lead-in, and is all kept. HE-AAC's is 110 ms.
const LONGEST_LEAD_IN_MS: i64 = 150;
/// Anything longer is the pre-roll of a cut. Decoders need its end to start cleanly, but some
/// players would play all that is kept.
const KEPT_PRE_ROLL_MS: i64 = 40;

/// One packet of a copied track.
pub(crate) struct Companion {
    /// Counts the copied tracks from 0.
    pub track: usize,
    /// From the start of the video. An encoder's lead-in lies before it.
    pub time_ms: i64,
    /// Its duration is in milliseconds, and its own times are stale.
    pub(super) packet: Packet,
    /// Whether it had styles that SubRip was not given.
    is_styled: bool,
}

struct Copied {
    stream: usize,
    /// MP4's subtitles, which Matroska holds as SubRip.
    timed_text: bool,
    is_audio: bool,
    is_aac: bool,
    /// Whether it is AAC that has yet to say its rate and channels, which it does in each packet.
    lacks_setup: bool,
    /// The hidden packets at the start, until the first one that is played.
    lead_in: VecDeque<Packet>,
    /// What the AAC packets said of themselves when the first was taken.
    setup: Option<Setup>,
    has_been_taken: bool,
    /// The last packet's time and its end, in the stream's time base.
    last: Option<(i64, i64)>,
}

/// The tracks that are copied, and their packets that have been read, in order of time.
#[derive(Default)]
pub(crate) struct Companions {
    copied: Vec<Copied>,
    pub(super) tracks: Vec<Track>,
    /// The tracks that Matroska cannot hold.
    pub(super) dropped: Vec<Loss>,
    /// What reading has found that cannot be kept, and has not yet been asked for.
    found_lost: Vec<Loss>,
    queue: BTreeMap<(i64, u64), Companion>,
    count: u64,
    earliest_ms: Option<i64>,
}

impl Companions {
    /// Lists the tracks. Their packets are kept only if they are to be `copied`.
    pub(super) fn of(input: &Input, video: usize, copied: bool) -> Self {
        let mut companions = Self::default();
        for stream in input.streams().filter(|stream| stream.index() != video) {
            let (medium, codec) = (stream.parameters().medium(), stream.parameters().id());
            if fits_matroska(&stream) {
                let track = Copied {
                    stream: stream.index(),
                    timed_text: codec == Id::MOV_TEXT,
                    is_audio: medium == Type::Audio,
                    is_aac: codec == Id::AAC,
                    lacks_setup: codec == Id::AAC
                        && extradata(codec_parameters(&stream)).is_empty(),
                    lead_in: VecDeque::new(),
                    setup: None,
                    has_been_taken: false,
                    last: None,
                };
                companions.copied.extend(copied.then_some(track));
                companions.tracks.push(extras::track(&stream));
            } else if !is_kept_otherwise(&stream) {
                let (index, kind) = (stream.index(), medium_name(medium));
                companions.dropped.push(Loss::Track { index, kind, codec: codec.name() });
            }
        }
        companions
    }

    pub(super) fn has_tracks(&self) -> bool {
        !self.copied.is_empty()
    }

    pub(super) fn keeps(&self, stream: usize) -> bool {
        self.copied.iter().any(|copied| copied.stream == stream)
    }

    /// Whether a track cannot be described until its first packet has been read.
    pub(super) fn awaits_setup(&self) -> bool {
        self.copied.iter().any(|copied| copied.lacks_setup)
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

    /// Takes the names of what has turned up since the last call that cannot be kept.
    pub fn take_lost(&mut self) -> Vec<Loss> {
        std::mem::take(&mut self.found_lost)
    }

    pub(super) fn push(&mut self, packet: Packet, time_base: Rational, origin_ms: i64) {
        let Some(track) = self.copied.iter().position(|copied| copied.stream == packet.stream())
        else {
            return;
        };
        let copied = &mut self.copied[track];
        // A span that starts in mid-file is described by the packets near its start.
        let setup =
            packet.data().filter(|_| copied.is_aac).and_then(Setup::split).map(|split| split.0);
        if let Some(setup) =
            setup.filter(|&setup| !copied.has_been_taken && copied.setup != Some(setup))
        {
            copied.setup = Some(setup);
            if let Some(config) = setup.config() {
                set_extradata(&mut self.tracks[track].parameters, &config);
            }
        }
        copied.lacks_setup = false;
        let is_early = |hidden: &Packet, limit_ms: i64| {
            let gap = packet.pts().unwrap_or(0).saturating_sub(hidden.pts().unwrap_or(0));
            gap.saturating_sub(hidden.duration()).rescale(time_base, MILLISECONDS) >= limit_ms
        };
        if is_hidden(&packet) {
            if copied.is_audio && copied.last.is_none() {
                // The first stays, to show how long the hidden part is.
                if copied.lead_in.get(1).is_some_and(|old| is_early(old, LONGEST_LEAD_IN_MS)) {
                    copied.lead_in.remove(1);
                }
                copied.lead_in.push_back(packet);
            }
            return;
        }
        let mut lead_in = std::mem::take(&mut copied.lead_in);
        if lead_in.front().is_some_and(|first| is_early(first, LONGEST_LEAD_IN_MS)) {
            lead_in.retain(|hidden| !is_early(hidden, KEPT_PRE_ROLL_MS));
        }
        for packet in lead_in.into_iter().chain([packet]) {
            self.enqueue(track, packet, time_base, origin_ms);
        }
    }

    fn enqueue(&mut self, track: usize, mut packet: Packet, time_base: Rational, origin_ms: i64) {
        let copied = &mut self.copied[track];
        let restarts = |last: i64, time: i64| {
            last.saturating_sub(time).rescale(time_base, MILLISECONDS)
                > milliseconds(LONGEST_OVERLAP)
        };
        let time = match (packet.pts().or(packet.dts()), copied.last) {
            // Sound whose clock starts again follows on, as the video does.
            (Some(time), Some((last, end))) if copied.is_audio && restarts(last, time) => end,
            (Some(time), Some((last, _))) => time.max(last),
            (None, Some((_, end))) => end,
            (time, _) => time.unwrap_or(0),
        };
        let end = time.saturating_add(packet.duration());
        // A subtitle that is already showing at the start shows from there.
        let time = if copied.is_audio || origin_ms < 0 { time } else { time.max(0) };
        copied.last = Some((time, end));
        let in_milliseconds =
            |ticks: i64| bounded(ticks.rescale(time_base, MILLISECONDS), 1_000_000);
        let (time_ms, duration) =
            (in_milliseconds(time) - origin_ms, end.saturating_sub(time).max(0));
        let mut is_styled = false;
        if copied.timed_text {
            let text;
            (text, is_styled) = plain_text(packet.data().unwrap_or_default());
            packet = if text.is_empty() { Packet::empty() } else { Packet::copy(&text) };
        }
        packet.set_duration(in_milliseconds(duration));
        if packet.size() > 0 && self.earliest_ms.is_none_or(|earliest| time_ms >= earliest) {
            self.count += 1;
            self.queue
                .insert((time_ms, self.count), Companion { track, time_ms, packet, is_styled });
        }
    }

    /// Takes the packets read so far that start before `time_ms`.
    pub fn take_before(&mut self, time_ms: i64) -> Vec<Companion> {
        let later = self.queue.split_off(&(time_ms, 0));
        let mut taken: Vec<_> = std::mem::replace(&mut self.queue, later).into_values().collect();
        for Companion { track, packet, is_styled, .. } in &mut taken {
            let copied = &mut self.copied[*track];
            copied.has_been_taken = true;
            let split = packet.data().and_then(Setup::split);
            if let Some((described, (setup, frame))) = copied.setup.zip(split) {
                if described.config().is_some() {
                    let mut bare = Packet::copy(frame);
                    bare.set_flags(packet.flags());
                    bare.set_duration(packet.duration());
                    *packet = bare;
                }
                if !described.plays(setup) {
                    self.note_lost(Loss::AacConfigChange);
                }
            }
            if *is_styled {
                self.note_lost(Loss::SubtitleStyles);
            }
        }
        taken
    }

    /// Drops every packet, read or still to come, that starts before `time_ms`.
    pub fn forget_before(&mut self, time_ms: i64) {
        self.queue = self.queue.split_off(&(time_ms, 0));
        self.earliest_ms = Some(time_ms);
    }

    /// Follows a video whose start has moved `by_ms` earlier.
    pub(super) fn delay(&mut self, by_ms: i64) {
        for ((time_ms, count), mut companion) in std::mem::take(&mut self.queue) {
            companion.time_ms += by_ms;
            self.queue.insert((time_ms + by_ms, count), companion);
        }
    }

    /// Prepares for packets from another place in the file.
    pub(super) fn restart(&mut self) {
        self.queue.clear();
        for copied in &mut self.copied {
            (copied.last, copied.lead_in) = Default::default();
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

/// Attachments and cover art become attachments, a timecode a tag, and MP4's chapter text chapters.
fn is_kept_otherwise(stream: &Stream) -> bool {
    let tag = codec_parameters(stream).codec_tag.to_le_bytes();
    match stream.parameters().medium() {
        Type::Attachment => true,
        Type::Data => matches!(&tag, b"tmcd" | b"text"),
        _ => stream.disposition().contains(Disposition::ATTACHED_PIC),
    }
}

/// A timed-text sample's text in UTF-8, and whether it is styled. The sample is a big-endian length,
/// the text, then boxes. No text marks a pause.
fn plain_text(sample: &[u8]) -> (Vec<u8>, bool) {
    let split = |(&length, rest): (&[u8; 2], _)| {
        <[u8]>::split_at_checked(rest, u16::from_be_bytes(length).into())
    };
    let (text, boxes) = sample.split_first_chunk().and_then(split).unwrap_or_default();
    // QuickTime adds a box of twelve bytes that only names the encoding.
    let names_encoding = boxes.len() == 12 && &boxes[4..8] == b"encd";
    let is_styled = !text.is_empty() && !boxes.is_empty() && !names_encoding;
    let Some(wide) = text.strip_prefix(&[0xfe, 0xff]) else { return (text.into(), is_styled) };
    let units: Vec<_> = wide.as_chunks().0.iter().map(|&unit| u16::from_be_bytes(unit)).collect();
    (String::from_utf16_lossy(&units).into(), is_styled)
}

#[test]
fn timed_text_becomes_utf_8() {
    assert_eq!(plain_text(b"\0\x06\xfe\xff\0\xc7\0a"), ("Ça".into(), false));
    assert_eq!(plain_text(b"\0\x02Go\0\0\0\x0cencd\0\0\x01\0"), ("Go".into(), false));
    assert_eq!(plain_text(b"\0\x09Go"), (Vec::new(), false));
}
