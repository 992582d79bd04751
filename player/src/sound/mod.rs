//! Playing sound on the default device.

mod buffer;
mod playout;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};
use cpal::{BufferSize, StreamConfig, SupportedBufferSize};
use ondine_stream::sound::{ChannelLayout, DEVICE_SAMPLES, Packet, RATE};

use self::playout::Playout;
use crate::SoundError;

/// An open sound device.
pub struct SoundOutput {
    _stream: cpal::Stream,
    layout: ChannelLayout,
    playout: Arc<Mutex<Playout>>,
}

impl SoundOutput {
    /// Opens the default device.
    pub fn open(layout: ChannelLayout) -> Result<Self, SoundError> {
        let device = cpal::default_host().default_output_device().ok_or(SoundError::NoDevice)?;
        let buffer_size = match *device.default_output_config()?.buffer_size() {
            SupportedBufferSize::Range { min, max } => {
                BufferSize::Fixed(DEVICE_SAMPLES.max(min).min(max))
            }
            SupportedBufferSize::Unknown => BufferSize::Default,
        };
        let config = StreamConfig { channels: layout as u16, sample_rate: RATE, buffer_size };
        let playout = Arc::new(Mutex::new(Playout::new(layout)?));
        let shared = playout.clone();
        let fill = move |output: &mut [f32], _: &_| lock(&shared).pull(output);
        let stream = device.build_output_stream(
            config,
            fill,
            |error| tracing::debug!("sound: {error}"),
            None,
        )?;
        stream.play()?;
        Ok(Self { _stream: stream, layout, playout })
    }

    pub fn layout(&self) -> ChannelLayout {
        self.layout
    }

    /// Queues a packet that has this device's channel layout.
    pub fn play_packet(&self, packet: &Packet<'_>) {
        lock(&self.playout).receive(packet);
    }

    pub fn play_samples(&self, samples: &[f32]) {
        lock(&self.playout).buffer.push(samples);
    }
}

fn lock(playout: &Mutex<Playout>) -> MutexGuard<'_, Playout> {
    playout.lock().unwrap_or_else(PoisonError::into_inner)
}
