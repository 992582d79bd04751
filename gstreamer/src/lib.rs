//! The GStreamer plugin `ondine`, with the elements `ondineenc` and `ondinedec`.
//!
//! `docs/gstreamer.md` is its manual.

mod backend;
mod colour;
mod decoder;
mod encoder;
mod error;
mod matroska;
mod raw;

use gst::glib;

/// The media type of whole Ondine frames, one to a buffer.
const MEDIA_TYPE: &str = "video/x-ondine";
/// The code by which containers know Ondine.
const FOURCC: &str = "ONDN";
/// The name that players show for the codec.
const CODEC_NAME: &str = "Ondine";
const AUTHOR: &str = "The Ondine authors";

fn plugin_init(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    // Every plugin in Rust has its own copy of the bindings, which makes its allocator at first use. Two
    // that do so at the same moment choose the same name and one panics, so this must not wait for streaming.
    gst::rust_allocator();
    decoder::register(plugin)?;
    encoder::register(plugin)
}

/// The entry points that GStreamer looks for.
#[allow(missing_docs, reason = "the macro does not document what it defines")]
mod definition {
    use super::plugin_init;

    gst::plugin_define!(
        ondine,
        env!("CARGO_PKG_DESCRIPTION"),
        plugin_init,
        env!("CARGO_PKG_VERSION"),
        // GStreamer knows only a few names of licences, and has none for a choice of two.
        "MIT/X11",
        env!("CARGO_PKG_NAME"),
        "Ondine",
        "Unknown package origin"
    );
}

pub use definition::plugin_register_static;

/// The two pad templates of an element that has one input and one output.
fn pad_templates(sink: &gst::Caps, source: &gst::Caps) -> Vec<gst::PadTemplate> {
    let pads = [("sink", gst::PadDirection::Sink, sink), ("src", gst::PadDirection::Src, source)];
    let template = |(name, direction, caps)| {
        gst::PadTemplate::new(name, direction, gst::PadPresence::Always, caps)
            .expect("the name has no wildcard")
    };
    pads.map(template).into()
}

/// The tags that name the codec.
fn codec_tags() -> gst::TagList {
    let mut tags = gst::TagList::new();
    tags.make_mut().add::<gst::tags::VideoCodec>(&CODEC_NAME, gst::TagMergeMode::Replace);
    tags
}
