//! The jitter buffer in front of the speakers, for the page's `AudioWorklet`.

use ondine_stream::sound::{ChannelLayout, DriftBuffer, RATE};
use wasm_bindgen::prelude::*;

const CHANNELS: usize = ChannelLayout::Stereo.channels();

/// Stereo sound at 48 kHz, held for a short and bounded time.
#[wasm_bindgen]
pub struct SoundBuffer {
    buffer: DriftBuffer,
    interleaved: Vec<f32>,
}

#[wasm_bindgen]
impl SoundBuffer {
    /// An empty buffer, which gives silence.
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self { buffer: DriftBuffer::new(CHANNELS, RATE), interleaved: Vec::new() }
    }

    /// Queues samples.
    pub fn push(&mut self, left: &[f32], right: &[f32]) {
        self.interleaved.clear();
        self.interleaved.extend(left.iter().zip(right).flat_map(|(&left, &right)| [left, right]));
        self.buffer.push(&self.interleaved);
    }

    /// Fills both channels with the next samples.
    pub fn pull(&mut self, left: &mut [f32], right: &mut [f32]) {
        self.interleaved.resize(CHANNELS * left.len(), 0.0);
        self.buffer.pull(&mut self.interleaved);
        for ((left, right), pair) in left.iter_mut().zip(right).zip(self.interleaved.as_chunks().0)
        {
            [*left, *right] = *pair;
        }
    }
}
