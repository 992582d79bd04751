//! The caps that the decoder takes, and those that it gives.

use gst_video::{VideoCapsBuilder, VideoFormat, VideoInfo};
use ondine_codec::{Format, Parameters};

use crate::error::Error;
use crate::{FOURCC, MEDIA_TYPE, colour, matroska, raw};

/// The fields of caps that frames do not state, and that pass from the input to the output.
const CONTAINER_FIELDS: [&str; 9] = [
    "framerate",
    "max-framerate",
    "pixel-aspect-ratio",
    "interlace-mode",
    "field-order",
    "multiview-mode",
    "multiview-flags",
    "mastering-display-info",
    "content-light-level",
];

/// The encoder's own caps, and those that the demuxers of Matroska, AVI and QuickTime give to a
/// FourCC that they do not know.
pub fn input_caps() -> gst::Caps {
    let number = i32::from_le_bytes(FOURCC.as_bytes().try_into().expect("it has four letters"));
    gst::Caps::builder_full()
        .structure(gst::Structure::new_empty(MEDIA_TYPE))
        .structure(matroska::demuxer_caps())
        .structure(gst::Structure::builder("video/x-avi-unknown").field("fourcc", number).build())
        .structure(gst::Structure::new_empty(format!("video/x-gst-fourcc-{FOURCC}")))
        .build()
}

/// What is known about a stream apart from its frames.
pub struct Description(gst::Structure);

impl Description {
    /// That of the stream at `sink_pad`, which has these caps. Its first frame lasts for `duration`.
    pub fn new(sink_pad: &gst::Pad, caps: &gst::Caps, duration: Option<gst::ClockTime>) -> Self {
        let is_bare = |caps: &gst::StructureRef| {
            caps.can_intersect(&matroska::demuxer_caps()) && !caps.has_field("width")
        };
        let track = caps.iter().any(is_bare).then(|| matroska::track_caps(sink_pad)).flatten();
        let caps = track.as_ref().unwrap_or(caps);
        let mut fields = caps.structure(0).expect("caps in an event are fixed").to_owned();
        if !fields.has_field("framerate") {
            let guess = duration.and_then(gst_video::guess_framerate);
            fields.set("framerate", guess.unwrap_or(gst::Fraction::new(0, 1)));
        }
        Self(fields)
    }

    /// The container's copy of the first frame's parameters.
    pub fn parameters(&self) -> Option<Parameters> {
        let buffer = self.0.get::<gst::Buffer>("codec_data").ok()?;
        Parameters::parse(&buffer.map_readable().ok()?).ok()
    }

    /// The raw video to make of pictures in `coded`, for a peer that takes the caps `downstream`.
    pub fn output(
        &self,
        coded: &Format,
        downstream: &gst::Caps,
    ) -> Result<(VideoInfo, gst::Caps), Error> {
        let mut fields = gst::Structure::builder("video/x-raw")
            .field("format", preferred_format(coded, downstream).to_str())
            .field("width", coded.width as i32)
            .field("height", coded.height as i32)
            .field("pixel-aspect-ratio", gst::Fraction::new(1, 1))
            .field("interlace-mode", "progressive")
            .build();
        colour::describe(coded, &mut fields);
        for name in CONTAINER_FIELDS {
            if let Ok(value) = self.0.value(name) {
                fields.set_value(name, value.clone());
            }
        }
        let caps = gst::Caps::from(fields);
        Ok((VideoInfo::from_caps(&caps)?, caps))
    }
}

/// Of the formats that hold the very samples of `coded`, the one that downstream lists first.
fn preferred_format(coded: &Format, downstream: &gst::Caps) -> VideoFormat {
    let formats = raw::formats_for(coded);
    let accepted = downstream.iter_with_features().find_map(|(structure, features)| {
        let wanted = gst::Caps::from((structure.to_owned(), features.to_owned()));
        let caps_of = |format| VideoCapsBuilder::new().format(format).build();
        formats.iter().copied().find(|&format| wanted.can_intersect(&caps_of(format)))
    });
    // If none is taken, negotiation fails with the usual message.
    accepted.unwrap_or(formats[0])
}
