//! A stream on PipeWire.

use std::time::{Duration, Instant};

use ondine_stream::sound::{ChannelLayout, DEVICE_SAMPLES, RATE};
use pipewire::properties::{PropertiesBox, properties};
use pipewire::spa::param::ParamType;
use pipewire::spa::param::audio::{AudioFormat, AudioInfoRaw};
use pipewire::spa::pod::serialize::PodSerializer;
use pipewire::spa::pod::{Object, Pod, Value};
use pipewire::spa::sys;
use pipewire::spa::utils::{Direction, SpaTypes};
use pipewire::stream::{Stream, StreamFlags, StreamRc, StreamState};

use crate::stream::{POLL_INTERVAL, Process, Worker};
use crate::{Endpoint, Error, EventLoop};

/// In the order of [`ChannelLayout::Surround`], of which stereo is the first two.
const POSITIONS: [u32; 6] = [
    sys::SPA_AUDIO_CHANNEL_FL,
    sys::SPA_AUDIO_CHANNEL_FR,
    sys::SPA_AUDIO_CHANNEL_RL,
    sys::SPA_AUDIO_CHANNEL_RR,
    sys::SPA_AUDIO_CHANNEL_FC,
    sys::SPA_AUDIO_CHANNEL_LFE,
];
/// With no session manager, nothing links a stream to a device, and nothing says so.
const LINK_TIMEOUT: Duration = Duration::from_secs(5);
const SAMPLE_BYTES: usize = size_of::<f32>();

/// Runs the stream until it is stopped or fails.
pub(crate) fn run(worker: &mut Worker) -> Result<(), Error> {
    let refused = |error: pipewire::Error| Error::PipeWire(error.to_string());
    let event_loop = EventLoop::new().map_err(|_| Error::NotInstalled)?;
    let context = event_loop.context().map_err(|_| Error::NotInstalled)?;
    let core = context.connect_rc(None).map_err(|_| Error::NoServer)?;
    let stream = StreamRc::new(core, "ondine", describe(worker)).map_err(refused)?;

    let (endpoint, layout, process) = (worker.endpoint, worker.layout, worker.process.clone());
    let on_period = move |stream: &Stream, samples: &mut Vec<f32>| match endpoint.is_output() {
        true => play(stream, layout, samples, &process),
        false => record(stream, layout, samples, &process),
    };
    let _listener = stream.add_local_listener().process(on_period).register().map_err(refused)?;
    let direction = if endpoint.is_output() { Direction::Output } else { Direction::Input };
    let is_device = endpoint == Endpoint::VirtualMicrophone;
    let mut flags = StreamFlags::MAP_BUFFERS;
    flags.set(StreamFlags::AUTOCONNECT, !is_device);
    let format = format(layout);
    let format = Pod::from_bytes(&format).expect("it was serialised as one");
    stream.connect(direction, None, flags, &mut [format]).map_err(refused)?;

    let mut link_by = Some(Instant::now() + LINK_TIMEOUT);
    while !worker.is_stopped_within(Duration::ZERO) {
        event_loop.dispatch(POLL_INTERVAL);
        let is_running = match stream.state() {
            StreamState::Error(reason) => return Err(Error::PipeWire(reason)),
            StreamState::Unconnected => return Err(Error::NoServer),
            StreamState::Connecting => false,
            // A device is paused until some program records it.
            StreamState::Paused => is_device,
            StreamState::Streaming => true,
        };
        if is_running {
            link_by = None;
            worker.report(Ok(()));
        } else if link_by.is_some_and(|deadline| Instant::now() > deadline) {
            return Err(Error::NoDevice);
        }
    }
    Ok(())
}

fn describe(&Worker { endpoint, period, .. }: &Worker) -> PropertiesBox {
    let mut properties = properties! {
        "application.name" => "Ondine",
        "media.type" => "Audio",
        "media.category" => if endpoint.is_output() { "Playback" } else { "Capture" },
        "node.latency" => format!("{period}/{RATE}"),
        // Older releases drop the bass channel when they mix down, unless they are asked not to.
        "channelmix.mix-lfe" => "true",
    };
    match endpoint {
        Endpoint::Speakers | Endpoint::Microphone => {}
        Endpoint::Monitor => {
            properties.insert("stream.capture.sink", "true");
            // Whether stereo spreads to more speakers is for the machine that has them to decide.
            properties.insert("channelmix.upmix", "false");
        }
        Endpoint::VirtualMicrophone => {
            properties.insert("media.class", "Audio/Source");
            properties.insert("node.name", "ondine-microphone");
            properties.insert("node.description", "Ondine microphone");
        }
    }
    properties
}

fn format(layout: ChannelLayout) -> Vec<u8> {
    let mut format = AudioInfoRaw::new();
    format.set_format(AudioFormat::F32LE);
    format.set_rate(RATE);
    format.set_channels(layout as u32);
    format.set_position(std::array::from_fn(|index| POSITIONS.get(index).copied().unwrap_or(0)));
    let (type_, id) = (SpaTypes::ObjectParamFormat.as_raw(), ParamType::EnumFormat.as_raw());
    let object = Value::Object(Object { type_, id, properties: format.into() });
    let written = PodSerializer::serialize(std::io::Cursor::new(Vec::new()), &object);
    written.expect("writing to memory cannot fail").0.into_inner()
}

fn play(stream: &Stream, layout: ChannelLayout, samples: &mut Vec<f32>, process: &Process) {
    let Some(mut buffer) = stream.dequeue_buffer() else { return };
    let wanted = match buffer.requested() {
        0 => DEVICE_SAMPLES as usize,
        frames => frames as usize,
    };
    let Some(data) = buffer.datas_mut().first_mut() else { return };
    let Some(bytes) = data.data() else { return };
    let stride = layout.channels() * SAMPLE_BYTES;
    let frames = wanted.min(bytes.len() / stride);
    samples.resize(frames * layout.channels(), 0.0);
    process.call(samples);
    for (bytes, sample) in bytes.as_chunks_mut().0.iter_mut().zip(samples) {
        *bytes = sample.to_le_bytes();
    }
    let chunk = data.chunk_mut();
    *chunk.offset_mut() = 0;
    *chunk.stride_mut() = stride as i32;
    *chunk.size_mut() = (frames * stride) as u32;
}

fn record(stream: &Stream, layout: ChannelLayout, samples: &mut Vec<f32>, process: &Process) {
    while let Some(mut buffer) = stream.dequeue_buffer() {
        let Some(data) = buffer.datas_mut().first_mut() else { continue };
        let (offset, size) = (data.chunk().offset() as usize, data.chunk().size() as usize);
        if let Some(bytes) = data.data().and_then(|bytes| bytes.get(offset..offset + size)) {
            samples.clear();
            samples.extend(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes));
            let length = Duration::from_secs((samples.len() / layout.channels()) as u64) / RATE;
            process.call_recorded(samples, length + device_delay(stream));
        }
    }
}

/// How long a sample takes from the device to this stream, beyond the period that it comes in.
fn device_delay(stream: &Stream) -> Duration {
    let delay = stream.time().ok().and_then(|time| {
        let ticks = u32::try_from(time.delay()).ok()?;
        (Duration::from_secs(time.rate().num.into()) * ticks).checked_div(time.rate().denom)
    });
    delay.unwrap_or_default()
}
