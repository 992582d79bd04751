//! The subclass of `GstVideoDecoder`.

use std::fmt::Display;
use std::sync::{LazyLock, Mutex};

use gst::glib;
use gst::subclass::prelude::*;
use gst_video::prelude::*;
use gst_video::subclass::prelude::*;
use gst_video::video_codec_state::Readable;
use gst_video::{
    VideoCodecFrame, VideoCodecState, VideoDecoderRequestSyncPointFlags, VideoFrameRef, VideoInfo,
};
use ondine_codec::{Backend, Format};

use super::caps::{Description, input_caps};
use super::stream::{Decoded, StreamDecoder};
use crate::backend::{BackendSettings, OnBackend};
use crate::error::Error;
use crate::{AUTHOR, matroska, raw};

static CAT: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    gst::DebugCategory::new("ondinedec", gst::DebugColorFlags::empty(), Some("Ondine decoder"))
});

/// Matroska rounds times to the millisecond but not durations, so one frame may seem to end this much
/// before or after the next one starts.
const TIME_ROUNDING: gst::ClockTime = gst::ClockTime::MSECOND;

type FlowResult = Result<gst::FlowSuccess, gst::FlowError>;

#[derive(Default)]
pub struct OndineDec {
    settings: Mutex<BackendSettings>,
    /// It exists between `start` and `stop`. Only the streaming thread uses it meanwhile.
    state: Mutex<Option<State>>,
}

struct State {
    decoder: StreamDecoder,
    caps: Option<gst::Caps>,
    /// It is made at the first frame after new caps or the start of a stream.
    description: Option<Description>,
    /// The coded format that the output was negotiated for, and the raw video that was agreed on.
    output: Option<(Format, VideoInfo)>,
    held: Option<HeldFrame>,
    /// Whether the decoder's picture is less than the one that the encoder meant.
    is_damaged: bool,
    /// Whether a warning has been posted since the last whole frame.
    has_warned: bool,
    has_been_flushed: bool,
}

/// The frame whose picture the decoder has, if by its own times it ends before the segment starts.
///
/// It may be what shows at the place of a seek all the same. A recording has no frames while the screen
/// stands still, and only the next frame tells how long that lasts.
struct HeldFrame {
    number: u32,
    segment_start: gst::ClockTime,
}

/// What to do with a frame once it has been through the decoder.
enum Action {
    Finish,
    Hold(HeldFrame),
    /// Leave it out because its time has passed, and say so in a QoS message.
    Drop,
    /// Leave it out without a word.
    Release,
}

impl OnBackend for State {
    fn release_backend(&mut self) -> &Backend {
        self.decoder.release_backend()
    }
}

impl OndineDec {
    /// Does `work` on the state, and posts any error that it has.
    fn with_state(
        &self,
        work: impl FnOnce(&mut State) -> Result<gst::FlowSuccess, Error>,
    ) -> FlowResult {
        let mut state = self.state.lock().unwrap();
        work(state.as_mut().ok_or(gst::FlowError::Flushing)?)
            .map_err(|error| error.post(self, gst::StreamError::Decode))
    }

    fn decode(&self, state: &mut State, frame: &mut VideoCodecFrame) -> Result<Action, Error> {
        let element = self.obj();
        let input = frame.input_buffer_owned().expect("a new frame has its input");
        let bytes = input.map_readable()?;
        let is_late = element.max_decode_time(frame) < 0;
        if is_late && state.decoder.may_skip(&bytes) {
            return Ok(Action::Drop);
        }
        match state.decoder.decode(&bytes)? {
            Decoded::Whole => (state.is_damaged, state.has_warned) = (false, false),
            Decoded::Damaged(damage) => {
                state.is_damaged = true;
                self.report_damage(state, frame, ondine_codec::Error::from(damage))?;
            }
            Decoded::Unreadable(error) => {
                self.report_damage(state, frame, error)?;
                return Ok(Action::Release);
            }
            Decoded::BeforeKeyFrame => {
                // After a seek, a demuxer may well start a little before the key frame.
                if !state.has_been_flushed {
                    self.warn(state, frame, "the video starts at the next key frame");
                }
                return Ok(Action::Release);
            }
        }
        if let Some(segment_start) = self.segment_start_after(frame) {
            return Ok(Action::Hold(HeldFrame {
                number: frame.system_frame_number(),
                segment_start,
            }));
        }
        if is_late { Ok(Action::Drop) } else { self.write_picture(state, frame) }
    }

    /// Warns of a damaged frame, and fails if the property `max-errors` allows no more.
    fn report_damage(
        &self,
        state: &mut State,
        frame: &VideoCodecFrame,
        error: ondine_codec::Error,
    ) -> FlowResult {
        self.warn(state, frame, &error);
        gst_video::video_decoder_error!(
            self.obj(),
            1,
            gst::StreamError::Decode,
            ("Ondine: {error}")
        )
    }

    /// Posts a warning and asks upstream for a key frame, once for each run of frames that are not whole.
    fn warn(&self, state: &mut State, frame: &VideoCodecFrame, problem: impl Display) {
        if !std::mem::replace(&mut state.has_warned, true) {
            let at = frame.pts().map(|time| format!("at {time:.3}, ")).unwrap_or_default();
            gst::element_imp_warning!(self, gst::StreamError::Decode, ("Ondine: {at}{problem}"));
            self.obj().request_sync_point(frame, VideoDecoderRequestSyncPointFlags::empty());
        }
    }

    /// The start of the segment, if it plays forwards and `frame` is over by then.
    fn segment_start_after(&self, frame: &VideoCodecFrame) -> Option<gst::ClockTime> {
        let segment = self.obj().input_segment().downcast::<gst::ClockTime>().ok()?;
        let (start, time) = (segment.start()?, frame.pts()?);
        let end = time.saturating_add(frame.duration().unwrap_or_default());
        (segment.rate() > 0.0 && time < start && end < start.saturating_add(TIME_ROUNDING))
            .then_some(start)
    }

    /// Whether a frame is held, and its segment has not started by `time`.
    fn is_before_held_segment(&self, time: gst::ClockTime) -> bool {
        let state = self.state.lock().unwrap();
        let held = state.as_ref().and_then(|state| state.held.as_ref());
        held.is_some_and(|held| time < held.segment_start.saturating_add(TIME_ROUNDING))
    }

    /// Shows the held frame from the start of its segment to `until`, if that leaves it any time.
    fn settle_held_frame(
        &self,
        state: &mut State,
        until: Option<gst::ClockTime>,
        otherwise: Action,
    ) -> Result<gst::FlowSuccess, Error> {
        let element = self.obj();
        let Some(HeldFrame { number, segment_start }) = state.held.take() else {
            return Ok(gst::FlowSuccess::Ok);
        };
        let Some(mut frame) = element.frame(number as i32) else { return Ok(gst::FlowSuccess::Ok) };
        let duration = until.and_then(|until| until.checked_sub(segment_start));
        let action = if duration.is_some_and(|duration| duration >= TIME_ROUNDING) {
            frame.set_pts(segment_start);
            frame.set_duration(duration);
            state.surviving_device_loss(self, |state| self.write_picture(state, &mut frame))?
        } else {
            otherwise
        };
        Ok(self.act(state, frame, action)?)
    }

    /// Gives `frame` an output buffer with the decoder's picture.
    fn write_picture(
        &self,
        state: &mut State,
        frame: &mut VideoCodecFrame,
    ) -> Result<Action, Error> {
        let element = self.obj();
        let Some(picture) = state.decoder.picture()? else { return Ok(Action::Release) };
        let format = *picture.format();
        let is_settled = !element.src_pad().needs_reconfigure();
        let info = match state.output.take() {
            Some((negotiated, info)) if negotiated == format && is_settled => info,
            _ => {
                let description =
                    state.description.as_ref().ok_or(gst::FlowError::NotNegotiated)?;
                self.negotiate_output(description, &format)?
            }
        };
        let (_, info) = state.output.insert((format, info));

        let field_flags = frame.input_buffer().map(|input| input.video_flags() & raw::FIELD_FLAGS);
        element.allocate_output_frame(frame, None)?;
        let buffer = frame.output_buffer_mut().expect("it has just been allocated");
        if let Some(flags) = field_flags.filter(|_| info.is_interlaced()) {
            buffer.set_video_flags(flags);
        }
        if state.is_damaged {
            buffer.set_flags(gst::BufferFlags::CORRUPTED);
        }
        raw::write(&picture, &mut VideoFrameRef::from_buffer_ref_writable(buffer, info)?)?;
        Ok(Action::Finish)
    }

    fn negotiate_output(
        &self,
        description: &Description,
        format: &Format,
    ) -> Result<VideoInfo, Error> {
        let element = self.obj();
        let (info, caps) = description.output(format, &element.src_pad().peer_query_caps(None))?;
        gst::debug!(CAT, imp = self, "Decoding {format:?} to {caps}");
        let mut output =
            element.set_output_state(info.format(), info.width(), info.height(), None)?;
        output.set_info(info.clone());
        output.set_caps(&caps);
        match element.negotiate(output) {
            Ok(()) => Ok(info),
            Err(_) if element.src_pad().pad_flags().contains(gst::PadFlags::FLUSHING) => {
                Err(gst::FlowError::Flushing.into())
            }
            Err(flow) => Err(flow.into()),
        }
    }

    fn act(&self, state: &mut State, frame: VideoCodecFrame, action: Action) -> FlowResult {
        match action {
            Action::Finish => return self.obj().finish_frame(frame),
            Action::Drop => return self.obj().drop_frame(frame),
            Action::Hold(held) => state.held = Some(held),
            Action::Release => self.obj().release_frame(frame),
        }
        Ok(gst::FlowSuccess::Ok)
    }
}

/// Gives a buffer that has only a time of decoding that same time of showing, since Ondine never reorders
/// frames. Demuxers cannot know that, and the base class needs the time before it calls the subclass.
fn complete_timestamp(_: &gst::Pad, probe: &mut gst::PadProbeInfo) -> gst::PadProbeReturn {
    if let Some(buffer) = probe.buffer_mut().filter(|buffer| buffer.pts().is_none()) {
        let time = buffer.dts();
        buffer.make_mut().set_pts(time);
    }
    gst::PadProbeReturn::Ok
}

/// The same event, with `image-orientation` if it has tags that say how to turn the picture.
fn with_orientation(event: gst::Event) -> gst::Event {
    let gst::EventView::Tag(tag) = event.view() else { return event };
    let Some(orientation) = matroska::orientation(tag.tag()) else { return event };
    let mut tags = tag.tag_owned();
    tags.make_mut()
        .add::<gst::tags::ImageOrientation>(&orientation.as_str(), gst::TagMergeMode::Keep);
    gst::event::Tag::builder(tags).seqnum(event.seqnum()).build()
}

#[glib::object_subclass]
impl ObjectSubclass for OndineDec {
    const NAME: &'static str = "GstOndineDec";
    type Type = super::OndineDec;
    type ParentType = gst_video::VideoDecoder;
}

impl ObjectImpl for OndineDec {
    fn constructed(&self) {
        self.parent_constructed();
        let element = self.obj();
        element.set_needs_format(true);
        element.set_use_default_pad_acceptcaps(true);
        element.sink_pad().set_pad_flags(gst::PadFlags::ACCEPT_TEMPLATE);
        element.sink_pad().add_probe(gst::PadProbeType::BUFFER, complete_timestamp);
    }

    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: LazyLock<Vec<glib::ParamSpec>> =
            LazyLock::new(BackendSettings::properties);
        &PROPERTIES
    }

    fn set_property(&self, _id: usize, value: &glib::Value, spec: &glib::ParamSpec) {
        self.settings.lock().unwrap().set(spec.name(), value);
    }

    fn property(&self, _id: usize, spec: &glib::ParamSpec) -> glib::Value {
        self.settings.lock().unwrap().get(spec.name())
    }
}

impl GstObjectImpl for OndineDec {}

impl ElementImpl for OndineDec {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "Ondine decoder",
                "Codec/Decoder/Video",
                "Decodes video in the Ondine wavelet codec, on a GPU or the CPU",
                AUTHOR,
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<Vec<gst::PadTemplate>> =
            LazyLock::new(|| crate::pad_templates(&input_caps(), &raw::caps()));
        &TEMPLATES
    }
}

impl VideoDecoderImpl for OndineDec {
    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let settings = self.settings.lock().unwrap().clone();
        let backend = settings.open()?;
        gst::info!(CAT, imp = self, "Decoding on {backend}");
        *self.state.lock().unwrap() = Some(State {
            decoder: StreamDecoder::new(backend),
            caps: None,
            description: None,
            output: None,
            held: None,
            is_damaged: false,
            has_warned: false,
            has_been_flushed: false,
        });
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.state.lock().unwrap() = None;
        Ok(())
    }

    fn flush(&self) -> bool {
        if let Some(state) = self.state.lock().unwrap().as_mut() {
            state.decoder.restart();
            (state.held, state.has_warned, state.has_been_flushed) = (None, false, true);
        }
        true
    }

    fn set_format(
        &self,
        input: &VideoCodecState<'static, Readable>,
    ) -> Result<(), gst::LoggableError> {
        // Each picture leaves before the next frame arrives. Saying so posts a message, which would
        // deadlock `decodebin3` if it were done in `start`.
        self.obj().set_latency(gst::ClockTime::ZERO, gst::ClockTime::ZERO);
        let mut state = self.state.lock().unwrap();
        let state = state.as_mut().ok_or_else(|| gst::loggable_error!(CAT, "Not started"))?;
        (state.caps, state.description) = (input.caps_owned(), None);
        Ok(())
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        let flow = match event.view() {
            // All Matroska files have the same caps, so `set_format` is not called for the next one.
            gst::EventView::StreamStart(_) => self.with_state(|state| {
                state.description = None;
                Ok(gst::FlowSuccess::Ok)
            }),
            gst::EventView::SegmentDone(_) => self.finish(),
            gst::EventView::Gap(gap) => {
                let (time, duration) = gap.get();
                let end = time.saturating_add(duration.unwrap_or_default());
                if self.is_before_held_segment(end) {
                    return true;
                }
                self.with_state(|state| self.settle_held_frame(state, Some(end), Action::Release))
            }
            _ => Ok(gst::FlowSuccess::Ok),
        };
        // A failure to push a frame recurs with the next, and the base class must still see the event.
        if let Err(flow) = flow {
            gst::debug!(CAT, imp = self, "Before {event:?}: {flow}");
        }
        self.parent_sink_event(with_orientation(event))
    }

    fn decide_allocation(
        &self,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        self.parent_decide_allocation(query)?;
        // This lets downstream's pool choose the strides, so that it need not copy the picture again.
        let pool = query.allocation_pools().next().and_then(|(pool, ..)| pool);
        if let Some(pool) = pool
            && query.find_allocation_meta::<gst_video::VideoMeta>().is_some()
        {
            let mut config = pool.config();
            config.add_option(gst_video::BUFFER_POOL_OPTION_VIDEO_META);
            if pool.set_config(config).is_err() {
                gst::debug!(CAT, imp = self, "The pool keeps the default strides");
            }
        }
        Ok(())
    }

    fn handle_frame(&self, mut frame: VideoCodecFrame) -> FlowResult {
        self.with_state(|state| {
            if state.description.is_none() {
                let caps = state.caps.as_ref().ok_or(gst::FlowError::NotNegotiated)?;
                let description = Description::new(self.obj().sink_pad(), caps, frame.duration());
                state.decoder.expect(description.parameters());
                (state.description, state.output) = (Some(description), None);
                self.obj().merge_tags(Some(&crate::codec_tags()), gst::TagMergeMode::Replace);
            }
            self.settle_held_frame(state, frame.pts(), Action::Release)?;
            let action =
                state.surviving_device_loss(self, |state| self.decode(state, &mut frame))?;
            Ok(self.act(state, frame, action)?)
        })
    }

    fn finish(&self) -> FlowResult {
        // A demuxer stops before a frame that lies after the segment, so the held one shows throughout.
        let segment = self.obj().input_segment().downcast::<gst::ClockTime>().ok();
        let stop = segment.and_then(|segment| segment.stop());
        // After a seek past the end, the base class would report an error if all frames were released.
        self.with_state(|state| self.settle_held_frame(state, stop, Action::Drop))
    }
}
