//! A stream on Windows' WASAPI, in shared mode. Windows converts between our format and the device's.

use std::time::{Duration, Instant};

use ondine_stream::sound::{ChannelLayout, RATE};
use wasapi::{
    AudioCaptureClient, AudioClient, AudioRenderClient, Device, DeviceEnumerator, Direction,
    Handle, SampleType, StreamMode, WaveFormat,
};

use crate::channels::{mix_down, swap_wave_order};
use crate::mmcss::AudioPriority;
use crate::stream::{POLL_INTERVAL, Worker};
use crate::{Endpoint, Error};

/// How often a stream looks whether the user has chosen another default device.
const DEFAULT_CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// The buffers, in units of 100 ns. All of a playing stream's is delay, so it asks for the smallest.
/// A recording stream's only holds the sound while this thread is kept waiting.
const PLAYING_BUFFER: i64 = 0;
const RECORDING_BUFFER: i64 = 2_000_000;

// Bits of `dwChannelMask`. A stream's channels come in the order of their bits.
const FRONT_PAIR: u32 = 0x003;
const CENTRE_AND_BASS: u32 = 0x00c;
const BACK_PAIR: u32 = 0x030;
const SIDE_PAIR: u32 = 0x600;

/// Runs the stream on whichever device is the default, until it is stopped or fails.
pub(crate) fn run(worker: &mut Worker) -> Result<(), Error> {
    let direction = match worker.endpoint {
        Endpoint::Speakers | Endpoint::Monitor => Direction::Render,
        Endpoint::Microphone => Direction::Capture,
        Endpoint::VirtualMicrophone => return Err(Error::NoDevice),
    };
    // The thread is the stream's own, and COM lets go of it when it ends.
    wasapi::initialize_mta().ok().map_err(wasapi::WasapiError::from)?;
    let _priority = AudioPriority::request();
    let devices = DeviceEnumerator::new()?;
    let default = || devices.get_default_device(&direction).map_err(|_| Error::NoDevice);
    while !worker.is_stopped_within(Duration::ZERO) {
        let device = default()?;
        let id = device.get_id()?;
        let mut connection = Connection::open(&device, worker)?;
        worker.report(Ok(()));
        connection.serve(worker, DEFAULT_CHECK_INTERVAL)?;
        // A device that has worked fails when it is unplugged or given another format. The default one is
        // then opened at once, and only a failure of that is reported.
        while !worker.is_stopped_within(Duration::ZERO)
            && default()?.get_id()? == id
            && connection.serve(worker, DEFAULT_CHECK_INTERVAL).is_ok()
        {}
    }
    Ok(())
}

/// The running streams on one device.
struct Connection {
    /// Loopback delivers nothing while no program plays, so a monitor has this too, and plays silence.
    playing: Option<(Client, AudioRenderClient)>,
    recording: Option<(Client, AudioCaptureClient)>,
    /// The channels that Windows is given or gives.
    layout: ChannelLayout,
    samples: Vec<f32>,
    before_mixing: Vec<f32>,
}

impl Connection {
    fn open(device: &Device, worker: &Worker) -> Result<Self, Error> {
        let speakers = device.get_iaudioclient()?.get_mixformat()?;
        let mixes_down = worker.endpoint.is_output() && speakers.get_nchannels() <= 2;
        let layout = if mixes_down { ChannelLayout::Stereo } else { worker.layout };
        let mask = channel_mask(layout, speakers.get_dwchannelmask());
        let channels = layout.channels();
        let format =
            WaveFormat::new(32, 32, &SampleType::Float, RATE as usize, channels, Some(mask));
        let (mut playing, mut recording) = (None, None);
        if !worker.endpoint.is_output() {
            let client = Client::open(device, &format, Direction::Capture, RECORDING_BUFFER)?;
            let service = client.raw.get_audiocaptureclient()?;
            client.raw.start_stream()?;
            recording = Some((client, service));
        }
        if worker.endpoint != Endpoint::Microphone {
            let buffer = if recording.is_some() { RECORDING_BUFFER } else { PLAYING_BUFFER };
            let client = Client::open(device, &format, Direction::Render, buffer)?;
            let service = client.raw.get_audiorenderclient()?;
            client.raw.start_stream()?;
            playing = Some((client, service));
        }
        Ok(Self { playing, recording, layout, samples: Vec::new(), before_mixing: Vec::new() })
    }

    /// Plays or records for `time`, unless the stream is stopped before.
    fn serve(&mut self, worker: &Worker, time: Duration) -> Result<(), Error> {
        let end = Instant::now() + time;
        while Instant::now() < end && !worker.is_stopped_within(Duration::ZERO) {
            let recording = self.recording.as_ref().map(|(client, _)| client);
            if let Some(client) = recording.or(self.playing.as_ref().map(|(client, _)| client)) {
                // A device that has gone signals nothing, but fails the calls below.
                client.is_due.wait_for_event(POLL_INTERVAL.as_millis() as u32).ok();
            }
            self.record(worker)?;
            self.play(worker)?;
        }
        Ok(())
    }

    fn record(&mut self, worker: &Worker) -> Result<(), Error> {
        let Some((_, service)) = &self.recording else { return Ok(()) };
        let channels = self.layout.channels();
        while let Some(frames @ 1..) = service.get_next_packet_size()? {
            self.samples.resize(frames as usize * channels, 0.0);
            let (read, packet) =
                service.read_from_device(bytemuck::cast_slice_mut(&mut self.samples))?;
            let samples = &mut self.samples[..read as usize * channels];
            // The bytes of a packet with this flag may be anything.
            if packet.flags.silent {
                samples.fill(0.0);
            }
            if self.layout == ChannelLayout::Surround {
                swap_wave_order(samples);
            }
            worker.process.call_recorded(samples, Duration::from_secs(read.into()) / RATE);
        }
        Ok(())
    }

    fn play(&mut self, worker: &Worker) -> Result<(), Error> {
        let Some((client, service)) = &self.playing else { return Ok(()) };
        let frames = client.raw.get_available_space_in_frames()? as usize;
        self.samples.resize(frames * self.layout.channels(), 0.0);
        if frames == 0 || worker.endpoint == Endpoint::Monitor {
            self.samples.fill(0.0);
        } else if self.layout != worker.layout {
            self.before_mixing.resize(frames * worker.layout.channels(), 0.0);
            worker.process.call(&mut self.before_mixing);
            mix_down(&self.before_mixing, &mut self.samples);
        } else {
            worker.process.call(&mut self.samples);
            if self.layout == ChannelLayout::Surround {
                swap_wave_order(&mut self.samples);
            }
        }
        Ok(service.write_to_device(frames, bytemuck::cast_slice(&self.samples), None)?)
    }
}

struct Client {
    raw: AudioClient,
    /// Signalled once in each period. It comes last, so that it outlives the client that signals it.
    is_due: Handle,
}

impl Client {
    /// Recording from a device that plays is what Windows calls loopback.
    fn open(
        device: &Device,
        format: &WaveFormat,
        direction: Direction,
        buffer_duration_hns: i64,
    ) -> Result<Self, Error> {
        let mut raw = device.get_iaudioclient()?;
        let mode = StreamMode::EventsShared { autoconvert: true, buffer_duration_hns };
        raw.initialize_client(format, &direction, &mode)?;
        Ok(Self { is_due: raw.set_get_eventhandle()?, raw })
    }
}

/// Some 5.1 devices call their rear speakers the back pair, and some the side pair. The stream uses the
/// device's name for them, so that Windows has nothing to mix.
fn channel_mask(layout: ChannelLayout, device_mask: u32) -> u32 {
    let has_only_sides = device_mask & (BACK_PAIR | SIDE_PAIR) == SIDE_PAIR;
    match layout {
        ChannelLayout::Stereo => FRONT_PAIR,
        ChannelLayout::Surround if has_only_sides => FRONT_PAIR | CENTRE_AND_BASS | SIDE_PAIR,
        ChannelLayout::Surround => FRONT_PAIR | CENTRE_AND_BASS | BACK_PAIR,
    }
}
