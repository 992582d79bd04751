//! Sound from the monitor of PipeWire's default output.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use ondine_stream::sound::{ChannelLayout, DEVICE_SAMPLES, RATE};
use pipewire::properties::properties;
use pipewire::spa::param::audio::{AudioFormat, AudioInfoRaw};
use pipewire::spa::sys;
use pipewire::stream::{Stream, StreamListener};

use super::pipewire::{Connection, InputStream};
use crate::Error;
use crate::error::Cause;
use crate::sound::SoundSource;

/// In the order of [`ChannelLayout::Surround`], of which stereo is the first two.
const POSITIONS: [u32; 6] = [
    sys::SPA_AUDIO_CHANNEL_FL,
    sys::SPA_AUDIO_CHANNEL_FR,
    sys::SPA_AUDIO_CHANNEL_RL,
    sys::SPA_AUDIO_CHANNEL_RR,
    sys::SPA_AUDIO_CHANNEL_FC,
    sys::SPA_AUDIO_CHANNEL_LFE,
];

pub struct Monitor {
    _listener: StreamListener<()>,
    input: InputStream,
    samples: Rc<RefCell<Vec<f32>>>,
}

impl Monitor {
    /// PipeWire mixes and resamples whatever the output plays to `layout`.
    pub fn new(layout: ChannelLayout) -> Result<Self, Cause> {
        let properties = properties! {
            "media.type" => "Audio",
            "media.category" => "Capture",
            "stream.capture.sink" => "true",
            "node.latency" => format!("{DEVICE_SAMPLES}/{RATE}"),
        };
        let input = InputStream::new(Connection::new(None)?, properties)?;
        let samples = Rc::new(RefCell::new(Vec::new()));
        let collected = samples.clone();
        let process =
            move |stream: &Stream, (): &mut ()| collect(stream, &mut collected.borrow_mut());
        let listener = input.stream.add_local_listener().process(process).register()?;

        let mut format = AudioInfoRaw::new();
        format.set_format(AudioFormat::F32LE);
        format.set_rate(RATE);
        format.set_channels(layout as u32);
        format
            .set_position(std::array::from_fn(|index| POSITIONS.get(index).copied().unwrap_or(0)));
        input.connect(None, format.into())?;
        Ok(Self { _listener: listener, input, samples })
    }
}

impl SoundSource for Monitor {
    fn read(&mut self, timeout: Duration) -> Result<Vec<f32>, Error> {
        self.input.dispatch(timeout).map_err(Error::Sound)?;
        Ok(self.samples.take())
    }
}

fn collect(stream: &Stream, samples: &mut Vec<f32>) {
    while let Some(mut buffer) = stream.dequeue_buffer() {
        let Some(data) = buffer.datas_mut().first_mut() else { continue };
        let (offset, size) = (data.chunk().offset() as usize, data.chunk().size() as usize);
        if let Some(bytes) = data.data().and_then(|bytes| bytes.get(offset..offset + size)) {
            samples.extend(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes));
        }
    }
}
