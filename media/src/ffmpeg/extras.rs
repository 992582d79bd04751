//! All that a container's header holds beside the video's format.

use ffmpeg_next::codec::packet::side_data::Type as SideDataType;
use ffmpeg_next::codec::{Id, Parameters};
use ffmpeg_next::format::context::Input;
use ffmpeg_next::format::stream::Disposition;
use ffmpeg_next::media::Type;
use ffmpeg_next::{DictionaryRef, Rescale, Stream, ffi};

use super::demux::bounded;
use super::input::{codec_parameters, extradata};
use super::side_data::{self, SideData};
use super::{Demuxer, MILLISECONDS};
use crate::Orientation;
use crate::error::Loss;

/// FFmpeg 5 cannot write a rotation into Matroska, so these video tags say it too.
pub const ROTATE_TAG: &str = "ROTATE";
pub const MIRROR_TAG: &str = "MIRROR";
pub const ICC_TYPE: &str = "application/vnd.iccprofile";
/// Video tags that describe the old coding, or that are written anew.
const STALE_TAGS: [&str; 7] =
    ["ENCODER", "BPS", "NUMBER_OF_", "_STATISTICS_", "ALPHA_MODE", ROTATE_TAG, MIRROR_TAG];

/// Names and values. Names are compared without regard to case.
#[derive(Clone, Debug, Default)]
pub struct Tags(pub(super) Vec<(String, String)>);

impl Tags {
    fn of(dictionary: DictionaryRef) -> Self {
        // ffmpeg-next does not check that the bytes are UTF-8, and old files' tags are not.
        let checked = |text: &str| String::from_utf8_lossy(text.as_bytes()).into_owned();
        let tags = dictionary.iter().map(|(name, value)| (checked(name), checked(value)));
        // The muxer would put a copied length in the header, where a killed job would seem finished.
        let is_length = |name: &str| name.split('-').next() == Some("DURATION");
        Self(tags.filter(|(name, _)| !is_length(&name.to_ascii_uppercase())).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|tag| tag.0.eq_ignore_ascii_case(name)).map(|tag| tag.1.as_str())
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        let index = self.0.iter().position(|tag| tag.0.eq_ignore_ascii_case(name))?;
        Some(self.0.remove(index).1)
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.take(name);
        self.0.push((name.into(), value.to_string()));
    }

    pub fn into_pairs(self) -> Vec<(String, String)> {
        self.0
    }

    pub(super) fn dictionary(&self) -> ffmpeg_next::Dictionary<'static> {
        self.0.iter().collect()
    }
}

/// An audio or subtitle track.
#[derive(Clone)]
pub struct Track {
    pub(super) parameters: Parameters,
    pub(super) disposition: i32,
    pub tags: Tags,
}

impl Track {
    /// `audio` or `subtitle`.
    pub fn kind(&self) -> &'static str {
        if self.parameters.medium() == Type::Audio { "audio" } else { "subtitle" }
    }

    pub fn codec(&self) -> &'static str {
        self.parameters.id().name()
    }

    /// Whether one decoder can go from this track's packets on to `other`'s.
    pub fn continues_as(&self, other: &Self) -> bool {
        // SAFETY: `Parameters` always holds a valid struct.
        let [ours, theirs] = [self, other].map(|track| unsafe { &*track.parameters.as_ptr() });
        let headers = [ours, theirs].map(extradata);
        // FLAC's header counts the samples and hashes them; its frames describe themselves.
        let same_header = headers[0] == headers[1]
            || headers.contains(&&[][..])
            || self.parameters.id() == Id::FLAC;
        let shape = |track: &ffi::AVCodecParameters| {
            (track.codec_id, track.sample_rate, track.ch_layout.nb_channels)
        };
        shape(ours) == shape(theirs) && same_header
    }
}

/// A named stretch, in milliseconds from the start of the video.
#[derive(Clone, Debug)]
pub struct Chapter {
    pub id: i64,
    pub start_ms: i64,
    pub end_ms: i64,
    pub tags: Tags,
}

/// A font, a cover or another file.
#[derive(Clone)]
pub(super) struct Attachment {
    pub bytes: Vec<u8>,
    pub tags: Tags,
}

impl Attachment {
    pub fn new(bytes: Vec<u8>, mut tags: Tags, name: &str, media_type: &str) -> Self {
        for (tag, value) in [("filename", name), ("mimetype", media_type)] {
            if tags.get(tag).is_none() {
                tags.set(tag, value);
            }
        }
        Self { bytes, tags }
    }
}

/// All that a container's header holds beside the video's format.
#[derive(Clone, Default)]
pub(crate) struct Extras {
    pub tags: Tags,
    pub video_tags: Tags,
    pub tracks: Vec<Track>,
    pub chapters: Vec<Chapter>,
    pub(super) attachments: Vec<Attachment>,
    pub(super) video_side_data: Vec<SideData>,
    /// What Matroska cannot hold.
    pub dropped: Vec<Loss>,
}

impl Extras {
    pub fn has_hdr_levels(&self) -> bool {
        let levels = [SideDataType::MasteringDisplayMetadata, SideDataType::ContentLightLevel];
        self.video_side_data.iter().any(|(kind, _)| levels.contains(kind))
    }

    /// Whether both state the same mastering display and the like. Light levels go with the content.
    pub fn shows_like(&self, other: &Self) -> bool {
        let is_fixed = |(kind, _): &&SideData| *kind != SideDataType::ContentLightLevel;
        self.video_side_data
            .iter()
            .filter(is_fixed)
            .eq(other.video_side_data.iter().filter(is_fixed))
    }

    /// Adds those of `other`'s attachments that this lacks, and takes its light levels where higher.
    pub fn absorb(&mut self, other: &Self) {
        let is_levels = |(kind, _): &SideData| *kind == SideDataType::ContentLightLevel;
        if let Some((_, ours)) = self.video_side_data.iter_mut().find(|data| is_levels(data))
            && let Some((_, theirs)) = other.video_side_data.iter().find(|data| is_levels(data))
        {
            for (ours, &theirs) in ours.as_chunks_mut().0.iter_mut().zip(theirs.as_chunks().0) {
                *ours = u32::from_ne_bytes(*ours).max(u32::from_ne_bytes(theirs)).to_ne_bytes();
            }
        }
        for file in &other.attachments {
            if self.attachments.iter().all(|held| held.bytes != file.bytes) {
                self.attachments.push(file.clone());
            }
        }
    }
}

impl Demuxer {
    pub fn extras(&self) -> Extras {
        let video = self.stream();
        let mut video_tags = Tags::of(video.metadata());
        let mut dropped = self.companions.dropped.clone();
        // WebM keeps it beside each frame, where FFmpeg's own decoders do not look.
        if video_tags.get("ALPHA_MODE") == Some("1") {
            dropped.push(Loss::WebmAlpha);
        }
        video_tags.0.retain(|(name, _)| {
            !STALE_TAGS.iter().any(|stale| name.to_ascii_uppercase().starts_with(stale))
        });
        let mut dictionaries = vec![self.input.metadata()];
        let streams: Vec<_> = self.input.streams().collect();
        dictionaries.extend(streams.iter().map(Stream::metadata));
        let is_utf8 = |(_, value): (&str, &str)| str::from_utf8(value.as_bytes()).is_ok();
        if !dictionaries.iter().all(|dictionary| dictionary.iter().all(is_utf8)) {
            dropped.push(Loss::TagEncoding);
        }
        if self.edits.has_ordered_chapters {
            dropped.push(Loss::OrderedChapters);
        }
        if self.edits.has_differing_crops {
            dropped.push(Loss::PlaylistCrops);
        }
        if self.orientation().is_none() {
            dropped.push(Loss::OddRotation);
        }
        let chapters = self.input.chapters().map(|chapter| {
            let [start_ms, end_ms] = [chapter.start(), chapter.end()].map(|ticks| {
                bounded(ticks.rescale(chapter.time_base(), MILLISECONDS), 1_000_000)
                    - self.origin_ms
            });
            // Matroska's own identifiers are kept, so that the pieces of a chapter know each other.
            let id = if self.holds_ondine() { chapter.id() } else { chapter.index() as i64 + 1 };
            Chapter { id, start_ms, end_ms, tags: Tags::of(chapter.metadata()) }
        });
        Extras {
            tags: Tags::of(self.input.metadata()),
            video_tags,
            tracks: self.companions.tracks.clone(),
            chapters: chapters.collect(),
            attachments: attachments(&self.input).filter(|file| !is_icc_profile(file)).collect(),
            video_side_data: self.video_side_data.clone(),
            dropped,
        }
    }

    /// `None` if the video is turned by an odd angle.
    pub(super) fn orientation(&self) -> Option<Orientation> {
        let video = self.stream();
        if let Some(matrix) = side_data::of_stream(&video, SideDataType::DisplayMatrix) {
            return side_data::orientation(&matrix);
        }
        let tags = Tags::of(video.metadata());
        let degrees: f64 = tags.get(ROTATE_TAG).and_then(|text| text.parse().ok()).unwrap_or(0.0);
        let quarter_turns = (degrees / 90.0).rem_euclid(4.0) as u8;
        let mirrored = tags.get(MIRROR_TAG) == Some("1");
        (degrees % 90.0 == 0.0).then_some(Orientation { quarter_turns, mirrored })
    }
}

pub(super) fn track(stream: &Stream) -> Track {
    let mut parameters = stream.parameters().clone();
    if parameters.id() == Id::MOV_TEXT {
        parameters = Parameters::new();
        parameters.set_medium(Type::Subtitle);
        parameters.set_id(Id::SUBRIP);
    }
    // SAFETY: the copy is ours. Another container's tag would be refused by Matroska's muxer.
    unsafe { (*parameters.as_mut_ptr()).codec_tag = 0 };
    Track {
        parameters,
        disposition: stream.disposition().bits(),
        tags: Tags::of(stream.metadata()),
    }
}

pub(super) fn icc_profile(input: &Input) -> Option<Vec<u8>> {
    attachments(input).find(is_icc_profile).map(|file| file.bytes)
}

fn is_icc_profile(file: &Attachment) -> bool {
    file.tags.get("mimetype") == Some(ICC_TYPE)
}

fn attachments(input: &Input) -> impl Iterator<Item = Attachment> {
    input.streams().filter_map(|stream| {
        let (tags, codec) = (Tags::of(stream.metadata()), stream.parameters().id());
        if stream.parameters().medium() == Type::Attachment {
            let bytes = extradata(codec_parameters(&stream)).into();
            return Some(Attachment::new(bytes, tags, "attachment", "application/octet-stream"));
        }
        // SAFETY: the stream is valid, and its picture is empty or holds `size` bytes.
        let bytes = unsafe {
            let picture = &(*stream.as_ptr()).attached_pic;
            let is_cover = stream.disposition().contains(Disposition::ATTACHED_PIC);
            (is_cover && picture.size > 0)
                .then(|| std::slice::from_raw_parts(picture.data, picture.size as usize).into())?
        };
        let kind = if codec == Id::MJPEG { "jpeg" } else { codec.name() };
        Some(Attachment::new(bytes, tags, &format!("cover.{kind}"), &format!("image/{kind}")))
    })
}
