//! Getting Ondine video through `matroskamux` and `matroskademux`, neither of which knows the codec.
//!
//! An Ondine track has the codec ID `V_MS/VFW/FOURCC` and the FourCC `ONDN`.

use std::fs::File;
use std::io::Read;

use gst::glib;
use gst::prelude::*;
use gst_video::VideoMasteringDisplayInfo;
use ondine_codec::Parameters;

use crate::FOURCC;

/// The list of tracks lies within this many bytes of a file's start. Muxers write it before the
/// attachments, so it is long only if subtitles have very large headers.
const MAX_HEADER_BYTES: u64 = 1 << 20;
/// The FourCC of a codec that `matroskademux` knows, and for which it has no special treatment.
const KNOWN_FOURCC: &[u8; 4] = b"HFYU";

/// The caps that make `matroskamux` write an Ondine track.
///
/// It takes only caps that it knows, but for this media type it writes whichever FourCC `format` names.
/// Nothing else of these caps reaches the file, so no player takes that for Windows Media. The version
/// is there because the muxer requires one.
pub fn muxer_caps() -> gst::Caps {
    gst::Caps::builder("video/x-wmv").field("wmvversion", 1).field("format", FOURCC).build()
}

/// The same for a track whose first frame has these parameters, and is coded from video with `raw` caps.
pub fn muxer_caps_for(parameters: &Parameters, raw: Option<&gst::CapsRef>) -> gst::Caps {
    let mut caps = muxer_caps();
    caps.make_mut().set("codec_data", gst::Buffer::from_slice(parameters.to_bytes()));
    // Up to 1.29.2 at least, the muxer divides luminance by 50,000 where its unit is 1/10,000 cd/m². A
    // display of 1,000 cd/m² would be stored as one of 200.
    if gst::version() < (1, 29, 3, 0)
        && let Some(Ok(mut display)) = raw.map(VideoMasteringDisplayInfo::from_caps)
    {
        let (least, most) =
            (display.min_display_mastering_luminance(), display.max_display_mastering_luminance());
        display.set_min_display_mastering_luminance(least.saturating_mul(5));
        display.set_max_display_mastering_luminance(most.saturating_mul(5));
        display.add_to_caps(caps.make_mut());
    }
    caps
}

/// Whether [`muxer_caps`] may be sent from `src_pad`, whose peer takes the caps `downstream`.
///
/// Other elements take that media type too, but as Windows Media. So either the application has asked
/// for the FourCC by name, or the caps are all those of `matroskamux`, which alone also lists both Theora
/// and RealVideo. A filter that asks for real Windows Media meets neither condition.
pub fn takes_muxer_caps(src_pad: &gst::Pad, downstream: &gst::Caps) -> bool {
    let lists = |name| downstream.iter().any(|structure| structure.has_name(name));
    let is_named = downstream.iter().any(|structure| structure.get::<&str>("format") == Ok(FOURCC));
    downstream.can_intersect(&muxer_caps())
        && (is_named || lists("video/x-theora") && lists("video/x-pn-realvideo"))
        && !feeds_other_muxer(src_pad)
}

/// Whether buffers from `src_pad` reach a muxer other than `matroskamux`. It would ignore the FourCC,
/// even if the application has named it, and write a track that nothing can play.
fn feeds_other_muxer(src_pad: &gst::Pad) -> bool {
    let Some(peer) = src_pad.peer() else { return false };
    // A bin such as `splitmuxsink` calls itself a muxer, but the real one is inside it.
    let element = peer.parent_element().filter(|element| !element.is::<gst::Bin>());
    match element.and_then(|element| element.factory()) {
        Some(factory) if factory.has_type(gst::ElementFactoryType::MUXER) => {
            factory.name() != "matroskamux"
        }
        _ => peer.iterate_internal_links().into_iter().flatten().any(|pad| feeds_other_muxer(&pad)),
    }
}

/// The caps that `matroskademux` gives an Ondine track.
pub fn demuxer_caps() -> gst::Structure {
    gst::Structure::builder("video/x-unknown")
        .field("codec-id", "V_MS/VFW/FOURCC")
        .field("fourcc", FOURCC)
        .build()
}

/// What the header of the file says about the track that arrives at `sink_pad`, if the file is local.
///
/// For a FourCC that it does not know, `matroskademux` leaves everything out of the caps. Size and colour
/// are in each frame too, but the pixel aspect, the interlacing and the HDR levels would be lost. So
/// a second demuxer is given the start of the same file, in which the track has a FourCC that it knows.
pub fn track_caps(sink_pad: &gst::Pad) -> Option<gst::Caps> {
    let mut header = read_header(sink_pad)?;
    reword_for_demuxer(&mut header);
    let demuxer = gst::ElementFactory::make("matroskademux").build().ok()?;
    let input = demuxer.static_pad("sink")?;
    // With no source to pull from, it starts no thread and does its work within these calls. It has
    // no bus either, so the application hears nothing of it.
    if demuxer.set_state(gst::State::Paused).is_ok() {
        let segment = gst::FormattedSegment::<gst::format::Bytes>::new();
        input.send_event(gst::event::StreamStart::new("header"));
        input.send_event(gst::event::Segment::new(&segment));
        // This fails at the first frame, which has nowhere to go. The pads are there by then.
        let _ = input.chain(gst::Buffer::from_mut_slice(header));
    }
    let wanted = track_id(sink_pad);
    let pad = demuxer.src_pads().into_iter().find(|pad| track_id(pad) == wanted);
    let caps = pad.and_then(|pad| pad.current_caps());
    demuxer.set_state(gst::State::Null).ok().and(caps)
}

fn read_header(sink_pad: &gst::Pad) -> Option<Vec<u8>> {
    let mut query = gst::query::Uri::new();
    let uri = sink_pad.peer_query(&mut query).then(|| query.uri())??;
    let (path, _) = glib::filename_from_uri(&uri).ok()?;
    // Reading a pipe would take its bytes away from the real demuxer.
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    let mut header = Vec::new();
    file.take(MAX_HEADER_BYTES).read_to_end(&mut header).ok()?;
    Some(header)
}

/// Changes what `matroskademux` would not understand in a file's header into terms that it does.
fn reword_for_demuxer(header: &mut [u8]) {
    let mut rest = header;
    while !rest.is_empty() {
        match rest {
            // In a BITMAPINFOHEADER, the FourCC follows the number of planes and that of bits.
            [1, 0, _, _, b'O', b'N', b'D', b'N', ..] => rest[4..8].copy_from_slice(KNOWN_FOURCC),
            // These are FlagInterlaced and FieldOrder. Matroska has two numbers for the top field first
            // and two for the bottom field, and the demuxer knows only one of each.
            [0x9a, 0x81, 1, 0x9d, 0x81, order @ 1, ..] => *order = 9,
            [0x9a, 0x81, 1, 0x9d, 0x81, order @ 6, ..] => *order = 14,
            _ => {}
        }
        rest = &mut rest[1..];
    }
}

/// The track's number and its random UID, with which `matroskademux` ends a stream's ID.
fn track_id(pad: &gst::Pad) -> Option<String> {
    Some(pad.stream_id()?.rsplit_once('/')?.1.to_owned())
}

/// The value of GStreamer's `image-orientation` for the track tags `ROTATE` and `MIRROR`, if there are any.
/// `matroskademux` passes on tags that it does not know as comments.
pub fn orientation(tags: &gst::TagListRef) -> Option<String> {
    let number = |prefix| {
        let mut comments = tags.iter_tag::<gst::tags::ExtendedComment>();
        comments.find_map(|comment| comment.get().strip_prefix(prefix)?.parse::<f64>().ok())
    };
    let degrees = number("ROTATE=").unwrap_or(0.0).rem_euclid(360.0);
    let flip = if number("MIRROR=") == Some(1.0) { "flip-" } else { "" };
    let is_turned = degrees != 0.0 || !flip.is_empty();
    (is_turned && degrees % 90.0 == 0.0).then(|| format!("{flip}rotate-{}", degrees as u32))
}
