//! The subclass of `GstVideoEncoder`.

use std::sync::{LazyLock, Mutex};

use gst::glib;
use gst::subclass::prelude::*;
use gst_video::prelude::*;
use gst_video::subclass::prelude::*;
use gst_video::video_codec_state::Readable;
use gst_video::{
    VideoCapsBuilder, VideoCodecFrame, VideoCodecFrameFlags, VideoCodecState, VideoFormat,
    VideoFrameRef, VideoInfo,
};
use ondine_codec::{Backend, Format, Picture};

use super::settings::Settings;
use super::stream::{Configuration, StreamEncoder};
use crate::backend::OnBackend;
use crate::error::Error;
use crate::{AUTHOR, MEDIA_TYPE, colour, matroska, raw};

static CAT: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    gst::DebugCategory::new("ondineenc", gst::DebugColorFlags::empty(), Some("Ondine encoder"))
});

#[derive(Default)]
pub struct OndineEnc {
    settings: Mutex<Settings>,
    /// It exists between `start` and `stop`. Only the streaming thread uses it meanwhile.
    state: Mutex<Option<State>>,
}

struct State {
    encoder: StreamEncoder,
    /// The raw video, and the format that it is coded in.
    input: Option<(VideoInfo, Format)>,
    /// Room for a picture that the codec cannot read in place.
    scratch: Option<Picture>,
    /// The video that the caps describe, if they are those for `matroskamux`.
    track: Option<VideoInfo>,
    has_sent_frames: bool,
}

impl OnBackend for State {
    fn release_backend(&mut self) -> &Backend {
        self.encoder.release_backend()
    }
}

impl OndineEnc {
    /// What the properties ask for now.
    fn configuration(&self, info: &VideoInfo, format: Format) -> Configuration {
        let coding = self.settings.lock().unwrap().coding;
        Configuration {
            format,
            layout: raw::layout_of(info.format()),
            rate: coding.rate(info.fps()),
            keyframe_interval: coding.keyframe_interval(),
        }
    }

    /// Makes an encoder for new input, and tells downstream what it will get.
    fn configure(
        &self,
        state: &mut State,
        input: &VideoCodecState<'static, Readable>,
    ) -> Result<(), Error> {
        let (element, info) = (self.obj(), input.info());
        let (sampling, depth) = raw::samples_of(info.format());
        let colour = colour::of_video(info, sampling)?;
        let format = Format { width: info.width(), height: info.height(), depth, sampling, colour };
        let configuration = self.configuration(info, format);
        let parameters = state.surviving_device_loss(self, |state| {
            Ok(*state.encoder.configured(configuration)?.parameters())
        })?;
        state.input = Some((info.clone(), format));

        let downstream = element.src_pad().peer_query_caps(None);
        let own_caps = gst::Caps::new_empty_simple(MEDIA_TYPE);
        let caps = match &state.track {
            _ if downstream.can_intersect(&own_caps) => {
                state.track = None;
                own_caps
            }
            _ if !matroska::takes_muxer_caps(element.src_pad(), &downstream) => {
                return Err(Error::Downstream);
            }
            // The muxer fails if caps change once it has written its header. They need not change,
            // since every frame states its own size, format and colour.
            Some(track) if state.has_sent_frames => {
                self.warn_of_changes(track, info);
                return Ok(());
            }
            _ => {
                state.track = Some(info.clone());
                matroska::muxer_caps_for(&parameters, input.caps())
            }
        };
        state.has_sent_frames = false;
        // The base class adds the size, the rate, the colour and the rest from the input.
        let output = element.set_output_state(caps, Some(input))?;
        element.negotiate(output)?;
        Ok(())
    }

    /// Warns if `info` differs from a Matroska track's header in something that frames do not state.
    fn warn_of_changes(&self, track: &VideoInfo, info: &VideoInfo) {
        let shape = |info: &VideoInfo| (info.par(), info.interlace_mode(), info.field_order());
        if shape(track) != shape(info) {
            gst::element_imp_warning!(
                self,
                gst::StreamError::Format,
                ("Ondine: the pixel aspect or the interlacing has changed, but Matroska keeps the first")
            );
        }
    }

    /// Gives `frame` its output buffer.
    fn encode(&self, state: &mut State, frame: &mut VideoCodecFrame) -> Result<(), Error> {
        let (info, format) = state.input.as_ref().ok_or(gst::FlowError::NotNegotiated)?;
        let input = frame.input_buffer_owned().expect("a new frame has its input");
        let mapped = VideoFrameRef::from_buffer_ref_readable(&input, info)?;
        let picture = raw::read(&mapped, *format, &mut state.scratch)?;
        let encoder = state.encoder.configured(self.configuration(info, *format))?;
        let coded = encoder.encode(&picture)?;

        let mut buffer = gst::Buffer::from_mut_slice(coded.bytes().to_vec());
        buffer.make_mut().set_video_flags(input.video_flags() & raw::FIELD_FLAGS);
        frame.set_output_buffer(buffer);
        frame.set_dts(frame.pts());
        if coded.is_key() {
            frame.set_flags(VideoCodecFrameFlags::SYNC_POINT);
        }
        state.has_sent_frames = true;
        Ok(())
    }
}

#[glib::object_subclass]
impl ObjectSubclass for OndineEnc {
    const NAME: &'static str = "GstOndineEnc";
    type Type = super::OndineEnc;
    type ParentType = gst_video::VideoEncoder;
}

impl ObjectImpl for OndineEnc {
    fn constructed(&self) {
        self.parent_constructed();
        self.obj().sink_pad().set_pad_flags(gst::PadFlags::ACCEPT_TEMPLATE);
    }

    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(Settings::properties);
        &PROPERTIES
    }

    fn set_property(&self, _id: usize, value: &glib::Value, spec: &glib::ParamSpec) {
        self.settings.lock().unwrap().set(spec.name(), value);
    }

    fn property(&self, _id: usize, spec: &glib::ParamSpec) -> glib::Value {
        self.settings.lock().unwrap().get(spec.name())
    }
}

impl GstObjectImpl for OndineEnc {}

impl ElementImpl for OndineEnc {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "Ondine encoder",
                "Codec/Encoder/Video",
                "Encodes video with the Ondine wavelet codec, on a GPU or the CPU",
                AUTHOR,
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<Vec<gst::PadTemplate>> = LazyLock::new(|| {
            let mut coded = gst::Caps::new_empty_simple(MEDIA_TYPE);
            coded.merge(matroska::muxer_caps());
            crate::pad_templates(&raw::caps(), &coded)
        });
        &TEMPLATES
    }
}

impl VideoEncoderImpl for OndineEnc {
    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let settings = self.settings.lock().unwrap().backend.clone();
        let backend = settings.open()?;
        gst::info!(CAT, imp = self, "Encoding on {backend}");
        *self.state.lock().unwrap() = Some(State {
            encoder: StreamEncoder::new(backend),
            input: None,
            scratch: None,
            track: None,
            has_sent_frames: false,
        });
        // Each frame leaves before the next one arrives.
        self.obj().set_latency(gst::ClockTime::ZERO, gst::ClockTime::ZERO);
        self.obj().merge_tags(Some(&crate::codec_tags()), gst::TagMergeMode::Replace);
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.state.lock().unwrap() = None;
        Ok(())
    }

    fn flush(&self) -> bool {
        if let Some(state) = self.state.lock().unwrap().as_mut() {
            state.encoder.request_keyframe();
        }
        true
    }

    fn set_format(
        &self,
        input: &VideoCodecState<'static, Readable>,
    ) -> Result<(), gst::LoggableError> {
        let mut state = self.state.lock().unwrap();
        let state = state.as_mut().ok_or_else(|| gst::loggable_error!(CAT, "Not started"))?;
        self.configure(state, input).map_err(|error| {
            let flow = error.post(self, gst::StreamError::Encode);
            gst::loggable_error!(CAT, "Cannot encode {:?}: {flow}", input.caps())
        })
    }

    fn caps(&self, filter: Option<&gst::Caps>) -> gst::Caps {
        // Sources list their formats with 16-bit RGB first, and that order survives an intersection.
        // A structure of its own in front has a source that can make any format make ordinary video.
        let any = self.parent_caps(filter);
        let ordinary = VideoCapsBuilder::new().format(VideoFormat::I420).build();
        let mut caps = any.intersect_with_mode(&ordinary, gst::CapsIntersectMode::First);
        caps.merge(any);
        caps
    }

    fn propose_allocation(
        &self,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        // Any strides and offsets will do, so upstream need not copy to remove padding.
        query.add_allocation_meta::<gst_video::VideoMeta>(None);
        self.parent_propose_allocation(query)
    }

    fn handle_frame(&self, mut frame: VideoCodecFrame) -> Result<gst::FlowSuccess, gst::FlowError> {
        let element = self.obj();
        let is_forced = frame.flags().contains(VideoCodecFrameFlags::FORCE_KEYFRAME);
        // A frame that is finished with no output is dropped, and reported in a QoS message.
        if is_forced || element.max_encode_time(&frame) >= 0 {
            let mut state = self.state.lock().unwrap();
            let state = state.as_mut().ok_or(gst::FlowError::Flushing)?;
            if is_forced {
                state.encoder.request_keyframe();
            }
            state
                .surviving_device_loss(self, |state| self.encode(state, &mut frame))
                .map_err(|error| error.post(self, gst::StreamError::Encode))?;
        }
        element.finish_frame(frame)
    }
}
