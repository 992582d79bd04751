//! A short queue of samples between two clocks that never quite agree.

use std::collections::VecDeque;

/// Each sample is interpolated from this many.
const TAPS: usize = 4;
/// The queue is judged by its lowest level over this long.
const WINDOW_MS: usize = 500;
/// The margin is how much sound should still be queued at that lowest level. It grows by a step each
/// time the queue runs dry, and then shrinks slowly, within these bounds.
const LEAST_MARGIN_MS: usize = 10;
const MOST_MARGIN_MS: usize = 80;
const MARGIN_STEP_MS: usize = 5;
/// This much beyond the margin can only come from a stall, and is dropped rather than played faster.
const SURPLUS_MS: usize = 30;
/// The most that is queued if the device stops taking samples. The oldest samples are dropped.
const CAPACITY_MS: usize = 400;
/// A smaller difference from the margin is corrected over this long, by a change of pitch too small to hear.
const SETTLING_SECONDS: f64 = 2.0;
const MOST_SPEED_CHANGE: f64 = 0.002;

/// Keeps its delay small and bounded by playing slightly faster or slower.
pub struct DriftBuffer {
    samples: VecDeque<f32>,
    channels: usize,
    /// Lengths below are in frames of one sample a channel, and this many make a millisecond.
    millisecond: usize,
    /// The place between the second and third frame that plays next.
    phase: f64,
    speed: f64,
    margin: usize,
    /// Silent until the margin has built up.
    filling: bool,
    /// The device has not been taking samples, so most of those that are queued are stale.
    overflowed: bool,
    window: Window,
}

struct Window {
    played: usize,
    lowest: usize,
    ran_dry: bool,
}

impl Window {
    const NEW: Self = Self { played: 0, lowest: usize::MAX, ran_dry: false };
}

impl DriftBuffer {
    /// An empty buffer, for `rate` samples a second in each channel.
    pub fn new(channels: usize, rate: u32) -> Self {
        let millisecond = rate as usize / 1000;
        let margin = LEAST_MARGIN_MS * millisecond;
        let samples = VecDeque::with_capacity(2 * CAPACITY_MS * millisecond * channels);
        Self {
            samples,
            channels,
            millisecond,
            phase: 0.0,
            speed: 1.0,
            margin,
            filling: true,
            overflowed: false,
            window: Window::NEW,
        }
    }

    fn frames(&self) -> usize {
        self.samples.len() / self.channels
    }

    fn skip(&mut self, frames: usize) {
        self.samples.drain(..frames * self.channels);
    }

    fn frames_for(&self, output: &[f32]) -> usize {
        (self.phase + (output.len() / self.channels) as f64 * self.speed) as usize + TAPS
    }

    /// Queues interleaved samples.
    pub fn push(&mut self, samples: &[f32]) {
        self.samples.extend(samples);
        let excess = self.frames().saturating_sub(CAPACITY_MS * self.millisecond);
        self.overflowed |= excess > 0;
        self.skip(excess);
    }

    /// Whether sound that is playing would run out within `output`, which widens the margin.
    pub fn runs_dry(&mut self, output: &[f32]) -> bool {
        let dry = !self.filling && self.frames() < self.frames_for(output);
        if dry && !std::mem::replace(&mut self.window.ran_dry, true) {
            let wider = self.margin + MARGIN_STEP_MS * self.millisecond;
            self.margin = wider.min(MOST_MARGIN_MS * self.millisecond);
        }
        dry
    }

    /// Fills `output` with the next interleaved samples, or with silence if there are too few.
    pub fn pull(&mut self, output: &mut [f32]) {
        if std::mem::take(&mut self.overflowed) {
            self.skip(self.frames().saturating_sub(self.frames_for(output) + self.margin));
        }
        let waiting = self.filling && self.frames() < self.frames_for(output) + self.margin;
        self.filling = waiting || self.runs_dry(output);
        if self.filling {
            return output.fill(0.0);
        }
        for frame in output.chunks_exact_mut(self.channels) {
            let first = self.phase as usize;
            let fraction = (self.phase - first as f64) as f32;
            for (channel, sample) in frame.iter_mut().enumerate() {
                let tap = |tap| self.samples[(first + tap) * self.channels + channel];
                *sample = catmull_rom([tap(0), tap(1), tap(2), tap(3)], fraction);
            }
            self.phase += self.speed;
        }
        self.skip(self.phase as usize);
        self.phase = self.phase.fract();
        self.window.played += output.len() / self.channels;
        self.window.lowest = self.window.lowest.min(self.frames());
        if self.window.played >= WINDOW_MS * self.millisecond {
            self.steer();
        }
    }

    fn steer(&mut self) {
        let mut lowest = std::mem::replace(&mut self.window, Window::NEW).lowest.min(self.frames());
        if lowest > self.margin + SURPLUS_MS * self.millisecond {
            self.skip(lowest - self.margin);
            lowest = self.margin;
        }
        let error_seconds = (lowest as f64 - self.margin as f64) / (1000 * self.millisecond) as f64;
        self.speed =
            1.0 + (error_seconds / SETTLING_SECONDS).clamp(-MOST_SPEED_CHANGE, MOST_SPEED_CHANGE);
        let narrower = self.margin - self.millisecond.div_ceil(4);
        self.margin = narrower.max(LEAST_MARGIN_MS * self.millisecond);
    }
}

fn catmull_rom([a, b, c, d]: [f32; TAPS], t: f32) -> f32 {
    b + 0.5 * t * (c - a + t * (2.0 * a - 5.0 * b + 4.0 * c - d + t * (3.0 * (b - c) + d - a)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A low sample rate keeps the hour short to simulate; the buffer counts in time.
    #[test]
    fn an_hour_with_clocks_apart_and_a_stall_keeps_the_delay_bounded() {
        const RATE: u32 = 4000;
        let stall = 1800.0..1802.0;
        for host_speed in [1.0002, 0.9998] {
            let mut buffer = DriftBuffer::new(1, RATE);
            let (mut sent, mut output) = (0u32, [0.0; 40]);
            for now in (0..360_000).map(|period| f64::from(period) * 0.01) {
                let jitter = |packet: u32| f64::from(packet.wrapping_mul(7919) % 40) * 1e-4;
                while !stall.contains(&now)
                    && f64::from(sent) * 0.005 / host_speed + jitter(sent) <= now
                {
                    buffer.push(&[1.0; 20]);
                    sent += 1;
                }
                buffer.pull(&mut output);
                let delay_ms = buffer.frames() / buffer.millisecond;
                assert!(delay_ms <= CAPACITY_MS);
                if now > 1.0 && !(stall.start..stall.end + 1.5).contains(&now) {
                    assert!(delay_ms <= 30, "{delay_ms} ms of delay at {now} s");
                    assert!(output.iter().all(|&sample| sample == 1.0), "a gap at {now} s");
                }
            }
        }
    }

    #[test]
    fn a_device_that_starts_late_plays_the_newest_sound() {
        let mut buffer = DriftBuffer::new(1, 48_000);
        buffer.push(&[0.25; 48_000]);
        buffer.push(&[1.0; 960]);
        let mut output = [0.0; 256];
        buffer.pull(&mut output);
        assert_eq!(output, [1.0; 256]);
    }

    #[test]
    fn a_tone_stays_smooth_while_the_speed_changes() {
        let mut buffer = DriftBuffer::new(2, 48_000);
        let step = std::f32::consts::TAU / 48.0;
        let mut tone = (0..).flat_map(|index| [((index % 48) as f32 * step).sin(), 0.0]);
        let mut played = Vec::new();
        for period in 0..300 {
            buffer.push(
                &tone.by_ref().take(if period == 0 { 4000 } else { 960 }).collect::<Vec<_>>(),
            );
            let mut output = [0.0; 960];
            buffer.pull(&mut output);
            assert!(output.iter().skip(1).step_by(2).all(|&right| right == 0.0));
            played.extend(output.into_iter().step_by(2));
        }
        assert!(buffer.speed > 1.001);
        // Each sample of a pure tone follows from the two before it.
        assert!(played.windows(3).all(|s| (s[0] + s[2] - 2.0 * step.cos() * s[1]).abs() < 0.002));
    }
}
