//! The audio and subtitle packets that are copied beside the video.

use std::collections::BTreeMap;

use ffmpeg_next::codec::Id;
use ffmpeg_next::format::context::Input;
use ffmpeg_next::format::stream::Disposition;
use ffmpeg_next::media::Type;
use ffmpeg_next::{Packet, Rational, Rescale, Stream, ffi};

use super::MILLISECONDS;
use super::demux::bounded;
use super::extras::{self, Track};
use super::input::codec_parameters;

/// Listed for Matroska, but refused by its muxer.
const UNMUXABLE: [Id; 4] = [Id::ATRAC3, Id::COOK, Id::RA_288, Id::SIPR];

/// One packet of a copied track.
pub(crate) struct Companion {
    /// Counts the copied tracks from 0.
    pub track: usize,
    /// From the start of the video. An encoder's lead-in lies before it.
    pub time_ms: i64,
    /// Its duration is in milliseconds, and its own times are stale.
    pub(super) packet: Packet,
}

struct Copied {
    stream: usize,
    /// MP4's subtitles, which Matroska holds as SubRip.
    timed_text: bool,
    /// The last packet's time and its end, in the stream's time base.
    last: Option<(i64, i64)>,
}

/// The tracks that are copied, and their packets that have been read, in order of time.
#[derive(Default)]
pub(crate) struct Companions {
    copied: Vec<Copied>,
    pub(super) tracks: Vec<Track>,
    /// The tracks that Matroska cannot hold.
    pub(super) dropped: Vec<String>,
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
                let timed_text = codec == Id::MOV_TEXT;
                let track = Copied { stream: stream.index(), timed_text, last: None };
                companions.copied.extend(copied.then_some(track));
                companions.tracks.push(extras::track(&stream));
            } else if !is_kept_otherwise(&stream) {
                let kind = format!("{medium:?}").to_lowercase();
                let (index, codec) = (stream.index(), codec.name());
                companions.dropped.push(format!("track {index} ({kind}, {codec})"));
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

    pub(super) fn push(&mut self, mut packet: Packet, time_base: Rational, origin_ms: i64) {
        let Some(track) = self.copied.iter().position(|copied| copied.stream == packet.stream())
        else {
            return;
        };
        let copied = &mut self.copied[track];
        let time = match (packet.pts().or(packet.dts()), copied.last) {
            (Some(time), Some((last, _))) => time.max(last),
            (None, Some((_, end))) => end,
            (time, None) => time.unwrap_or(0),
        };
        copied.last = Some((time, time.saturating_add(packet.duration())));
        let in_milliseconds =
            |ticks: i64| bounded(ticks.rescale(time_base, MILLISECONDS), 1_000_000);
        let (time_ms, duration) = (in_milliseconds(time) - origin_ms, packet.duration());
        if copied.timed_text {
            packet = plain_text(&packet);
        }
        packet.set_duration(in_milliseconds(duration));
        if packet.size() > 0 && self.earliest_ms.is_none_or(|earliest| time_ms >= earliest) {
            self.count += 1;
            self.queue.insert((time_ms, self.count), Companion { track, time_ms, packet });
        }
    }

    /// Takes the packets read so far that start before `time_ms`.
    pub fn take_before(&mut self, time_ms: i64) -> Vec<Companion> {
        let later = self.queue.split_off(&(time_ms, 0));
        std::mem::replace(&mut self.queue, later).into_values().collect()
    }

    /// Drops every packet, read or still to come, that starts before `time_ms`.
    pub fn forget_before(&mut self, time_ms: i64) {
        self.take_before(time_ms);
        self.earliest_ms = Some(time_ms);
    }

    /// Prepares for packets from another place in the file.
    pub(super) fn restart(&mut self) {
        self.queue.clear();
        self.copied.iter_mut().for_each(|copied| copied.last = None);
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

/// A timed-text sample is a big-endian length, the text, then styles. No text marks a pause.
fn plain_text(sample: &Packet) -> Packet {
    let parts = sample.data().and_then(<[u8]>::split_first_chunk);
    let text = parts.and_then(|(&length, rest)| rest.get(..u16::from_be_bytes(length).into()));
    text.filter(|text| !text.is_empty()).map_or_else(Packet::empty, Packet::copy)
}
