//! From packets that may be lost, late or out of order to an unbroken run of samples.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ondine_stream::sound::{
    ChannelLayout, Decoder, DriftBuffer, Error, MOST_CONCEALED, Packet, RATE,
};

/// A jitter buffer between the network and a device. Clones share it, so that one can fill it
/// while another plays from it.
#[derive(Clone)]
pub struct Playout {
    layout: ChannelLayout,
    state: Arc<Mutex<State>>,
}

impl Playout {
    /// An empty buffer, which gives silence.
    pub fn new(layout: ChannelLayout) -> Result<Self, Error> {
        let buffer = DriftBuffer::new(layout.channels(), RATE);
        let state = State { buffer, decoder: Decoder::new(layout)?, expected: None, concealed: 0 };
        Ok(Self { layout, state: Arc::new(Mutex::new(state)) })
    }

    /// The channels that it takes and gives.
    pub fn layout(&self) -> ChannelLayout {
        self.layout
    }

    /// Queues a packet. One with other channels is ignored.
    pub fn receive(&self, packet: &Packet<'_>) {
        if packet.layout == self.layout {
            self.lock().receive(packet);
        }
    }

    /// Queues interleaved samples that need no decoding.
    pub fn push(&self, samples: &[f32]) {
        self.lock().buffer.push(samples);
    }

    /// Fills `output` with the next samples.
    pub fn pull(&self, output: &mut [f32]) {
        self.lock().pull(output);
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct State {
    buffer: DriftBuffer,
    decoder: Decoder,
    expected: Option<u32>,
    /// Packets guessed at since the last that came.
    concealed: u32,
}

impl State {
    fn receive(&mut self, packet: &Packet<'_>) {
        let Some(gap) = packet.gap_before(self.expected) else { return };
        for _ in self.concealed..gap {
            self.buffer.push(self.decoder.conceal());
        }
        self.buffer.push(self.decoder.decode(packet));
        (self.expected, self.concealed) = (Some(packet.number.wrapping_add(1)), 0);
    }

    fn pull(&mut self, output: &mut [f32]) {
        while self.expected.is_some()
            && self.concealed < MOST_CONCEALED
            && self.buffer.runs_dry(output)
        {
            self.buffer.push(self.decoder.conceal());
            self.concealed += 1;
        }
        self.buffer.pull(output);
    }
}

#[cfg(test)]
mod tests {
    use ondine_stream::sound::{Encoder, PACKET_SAMPLES};

    use super::*;

    #[test]
    fn lost_and_repeated_packets_leave_no_gap_in_a_tone() {
        let wave =
            |index: usize| ((index / 2 % 120) as f32 * std::f32::consts::TAU / 120.0).sin() / 2.0;
        let tone: Vec<_> = (0..400 * 2 * PACKET_SAMPLES).map(wave).collect();
        let mut packets = Vec::new();
        Encoder::new(ChannelLayout::Stereo)
            .unwrap()
            .push(&tone, |packet| packets.push(packet.to_vec()))
            .unwrap();
        let playout = Playout::new(ChannelLayout::Stereo).unwrap();
        for (number, packet) in packets.iter().enumerate() {
            let copies = match number % 40 {
                10 | 20..=22 => 0,
                30..=35 => 2,
                _ => 1,
            };
            (0..copies).for_each(|_| playout.receive(&Packet::parse(packet).unwrap()));
            let mut output = [0.0; 2 * PACKET_SAMPLES];
            playout.pull(&mut output);
            let peak = output.into_iter().fold(0.0, f32::max);
            assert!(number < 6 || peak > 0.1, "a gap at packet {number}");
        }
    }
}
