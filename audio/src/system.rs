//! A stream on the system's own API, which on Linux is ALSA.

use std::sync::{Once, mpsc};

use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};
use cpal::{BufferSize, ErrorKind, StreamConfig, SupportedBufferSize};
use ondine_stream::sound::{ChannelLayout, RATE};

use crate::Error;
use crate::channels::mix_down;
use crate::stream::{POLL_INTERVAL, Worker};

/// Runs the stream on the default device until it is stopped or fails.
pub(crate) fn run(worker: &mut Worker) -> Result<(), Error> {
    silence_library();
    let (report, failures) = mpsc::sync_channel(1);
    let on_error = move |error: cpal::Error| match error.kind() {
        ErrorKind::Xrun | ErrorKind::DeviceChanged | ErrorKind::RealtimeDenied => {}
        _ => drop(report.try_send(error)),
    };
    let (host, process, mut samples) = (cpal::default_host(), worker.process.clone(), Vec::new());
    // The callbacks run on another thread.
    let silenced = Once::new();
    let stream = if worker.endpoint.is_output() {
        let device = host.default_output_device().ok_or(Error::NoDevice)?;
        let mixes_down = worker.layout == ChannelLayout::Surround && !routes_surround();
        let layout = if mixes_down { ChannelLayout::Stereo } else { worker.layout };
        let config = config(layout, worker.period, *device.default_output_config()?.buffer_size());
        let play = move |output: &mut [f32], _: &_| {
            silenced.call_once(silence_library);
            if mixes_down {
                samples.resize(output.len() / 2 * ChannelLayout::Surround.channels(), 0.0);
                process.call(&mut samples);
                mix_down(&samples, output);
            } else {
                process.call(output);
            }
        };
        device.build_output_stream(config, play, on_error, None)?
    } else {
        let device = host.default_input_device().ok_or(Error::NoDevice)?;
        let config =
            config(worker.layout, worker.period, *device.default_input_config()?.buffer_size());
        let record = move |input: &[f32], info: &cpal::InputCallbackInfo| {
            silenced.call_once(silence_library);
            input.clone_into(&mut samples);
            let cpal::InputStreamTimestamp { callback, capture } = info.timestamp();
            process.call_recorded(&mut samples, callback.saturating_duration_since(capture));
        };
        device.build_input_stream(config, record, on_error, None)?
    };
    stream.play()?;
    while !worker.is_stopped_within(POLL_INTERVAL) {
        if let Ok(error) = failures.try_recv() {
            return Err(error.into());
        }
        worker.report(Ok(()));
    }
    Ok(())
}

fn config(layout: ChannelLayout, period: u32, supported: SupportedBufferSize) -> StreamConfig {
    let buffer_size = match supported {
        SupportedBufferSize::Range { min, max } => BufferSize::Fixed(period.max(min).min(max)),
        SupportedBufferSize::Unknown => BufferSize::Default,
    };
    StreamConfig { channels: layout as u16, sample_rate: RATE, buffer_size }
}

/// Whether the default output takes six channels to their speakers. PulseAudio does. ALSA's own
/// default accepts any number, and silently drops those that the card lacks.
#[cfg(target_os = "linux")]
fn routes_surround() -> bool {
    let info =
        alsa::PCM::new("default", alsa::Direction::Playback, true).and_then(|pcm| pcm.info());
    info.is_ok_and(|info| info.get_name().is_ok_and(|name| name.contains("PulseAudio")))
}

#[cfg(not(target_os = "linux"))]
fn routes_surround() -> bool {
    false
}

/// ALSA writes its troubles to the terminal as well as returning them. This keeps it from that on
/// the calling thread.
fn silence_library() {
    #[cfg(target_os = "linux")]
    drop(alsa::Output::local_error_handler());
}
