//! A recording's sound devices.

use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use ondine_audio::{Endpoint, Stream};
use ondine_stream::sound::ChannelLayout;

use super::Warning;
use super::aligner::{Aligner, LOOK_AHEAD};
use super::backlog::OUTPUT_DELAY;
use crate::lock;

/// Sound waits with the frames. Those can be older than their own length, where some have been dropped.
const MOST_DELAY: Duration = OUTPUT_DELAY.saturating_mul(4);
/// A device that states a longer delay is taken to have this one, or its sound would always come too late.
const MOST_AGE: Duration = LOOK_AHEAD.saturating_sub(Duration::from_millis(30));

/// Where a sound track comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SoundDevice {
    /// Whatever the default output plays.
    Desktop,
    /// The default input.
    Microphone,
}

impl SoundDevice {
    /// The title of its track.
    pub fn title(self) -> &'static str {
        match self {
            Self::Desktop => "Desktop",
            Self::Microphone => "Microphone",
        }
    }
}

impl std::fmt::Display for SoundDevice {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Desktop => "the desktop's sound",
            Self::Microphone => "the microphone",
        })
    }
}

/// A device that is being recorded. One that fails gives silence until it is back.
pub struct SoundTrack {
    pub device: SoundDevice,
    aligner: Arc<Mutex<Aligner>>,
    _stream: Stream,
}

impl SoundTrack {
    /// Waits until the device runs. If it cannot, `warn` is told and there is no track.
    pub fn open(device: SoundDevice, warn: fn(Warning)) -> Option<Self> {
        let aligner = Arc::new(Mutex::new(Aligner::new(MOST_DELAY)));
        let shared = aligner.clone();
        let collect = move |samples: &[f32], heard: Instant| {
            let earliest = Instant::now().checked_sub(MOST_AGE).unwrap_or(heard);
            lock(&shared).push(samples, heard.max(earliest));
        };
        let (first, first_state) = mpsc::channel();
        let mut first = Some(first);
        let report = move |state| match (first.take(), state) {
            (Some(first), state) => drop(first.send(state)),
            (None, Err(cause)) => warn(Warning::SoundLost { device, cause }),
            (None, Ok(())) => tracing::info!("{device} is back"),
        };
        let endpoint = match device {
            SoundDevice::Desktop => Endpoint::Monitor,
            SoundDevice::Microphone => Endpoint::Microphone,
        };
        let stream = Stream::record(endpoint, ChannelLayout::Stereo, collect, report);
        first_state.recv().ok()?.map_err(|cause| warn(Warning::NoSound { device, cause })).ok()?;
        Some(Self { device, aligner, _stream: stream })
    }

    /// See [`Aligner::take_until`].
    pub fn take_until(&self, end: i64, origin: Instant) -> Vec<f32> {
        lock(&self.aligner).take_until(end, origin)
    }
}
