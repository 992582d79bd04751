//! All that a container's header holds beside the video's format.

use ffmpeg_next::codec::packet::side_data::Type as SideDataType;
use ffmpeg_next::codec::{Id, Parameters};
use ffmpeg_next::format::context::Input;
use ffmpeg_next::format::stream::Disposition;
use ffmpeg_next::media::Type;
use ffmpeg_next::{DictionaryRef, Stream, ffi};

use super::input::{codec_parameters, extradata};
use super::side_data::SideData;
use crate::error::Loss;

/// FFmpeg 5 cannot write a rotation into Matroska, so these video tags say it too.
pub const ROTATE_TAG: &str = "ROTATE";
pub const MIRROR_TAG: &str = "MIRROR";
pub const ICC_TYPE: &str = "application/vnd.iccprofile";

/// Names and values. Names are compared without regard to case.
#[derive(Clone, Debug, Default)]
pub struct Tags(pub(super) Vec<(String, String)>);

impl Tags {
    pub(super) fn of(dictionary: DictionaryRef) -> Self {
        // ffmpeg-next does not check that the bytes are UTF-8, and old files' tags are not.
        let checked = |text: &str| String::from_utf8_lossy(text.as_bytes()).into_owned();
        let tags = dictionary.iter().map(|(name, value)| (checked(name), checked(value)));
        // Drop the duration tags. The muxer would write a copied duration into the header at once,
        // and the file of a killed job would then look finished.
        let is_length = |name: &str| name.split('-').next() == Some("DURATION");
        Self(tags.filter(|(name, _)| !is_length(&name.to_ascii_uppercase())).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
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

    /// Whether a decoder that is set up for this track can also decode the packets of `other`.
    pub fn can_be_followed_by(&self, other: &Self) -> bool {
        // SAFETY: `Parameters` always holds a valid struct.
        let [ours, theirs] = [self, other].map(|track| unsafe { &*track.parameters.as_ptr() });
        let headers = [ours, theirs].map(extradata);
        // FLAC's headers always differ, since they hold the count and a hash of the samples. That
        // does not matter, because each FLAC frame describes itself.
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
pub(crate) struct Metadata {
    pub tags: Tags,
    pub video_tags: Tags,
    pub tracks: Vec<Track>,
    pub chapters: Vec<Chapter>,
    pub(super) attachments: Vec<Attachment>,
    pub(super) video_side_data: Vec<SideData>,
    /// What Matroska cannot hold.
    pub dropped: Vec<Loss>,
}

impl Metadata {
    pub fn has_hdr_levels(&self) -> bool {
        let levels = [SideDataType::MasteringDisplayMetadata, SideDataType::ContentLightLevel];
        self.video_side_data.iter().any(|data| levels.contains(&data.kind))
    }

    /// Whether both have the same mastering display, 3D layout and projection. The content light
    /// levels are not compared, because they describe the pictures and may differ between parts of
    /// one video.
    pub fn has_same_display(&self, other: &Self) -> bool {
        let is_fixed = |data: &&SideData| data.kind != SideDataType::ContentLightLevel;
        self.video_side_data
            .iter()
            .filter(is_fixed)
            .eq(other.video_side_data.iter().filter(is_fixed))
    }

    /// Adds the attachments of `other` that this lacks, and raises the content light levels to
    /// those of `other` where they are higher.
    pub fn merge(&mut self, other: &Self) {
        let is_levels = |data: &SideData| data.kind == SideDataType::ContentLightLevel;
        if let Some(SideData { bytes: ours, .. }) =
            self.video_side_data.iter_mut().find(|data| is_levels(data))
            && let Some(SideData { bytes: theirs, .. }) =
                other.video_side_data.iter().find(|data| is_levels(data))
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

pub(super) fn is_icc_profile(file: &Attachment) -> bool {
    file.tags.get("mimetype") == Some(ICC_TYPE)
}

pub(super) fn attachments(input: &Input) -> impl Iterator<Item = Attachment> {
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
