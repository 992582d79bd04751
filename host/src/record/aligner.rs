//! Putting a device's sound on the recording's clock.
//!
//! A device counts its samples by a crystal of its own, which is up to a second an hour off. It may also
//! send nothing while it is silent, lose a period, or vanish. The track has exactly one sample for each
//! 1/48000 s of the picture's clock all the same, so that no program needs its timestamps to keep it in step.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::grid::samples_in;

pub const CHANNELS: usize = 2;
/// Sound is asked for this long after its time, so that it has arrived and its time can be judged.
pub const LOOK_AHEAD: Duration = Duration::from_millis(250);
/// Sound that is no further than this from its place is left exactly as it came.
const DRIFT_TOLERANCE: Duration = Duration::from_millis(2);
/// Sound that is further than this has a gap or an overlap, which is mended at once.
const JUMP_THRESHOLD: Duration = Duration::from_millis(10);
/// Drift is mended by one sample in about this many. That is ten times what a poor crystal needs, and
/// changes the pitch by a thirtieth of a semitone while it lasts.
const SAMPLES_PER_SLIP: usize = 512;

/// What a device gave at once.
struct Period {
    /// When its first sample was heard. This may be late, but is never early.
    heard: Instant,
    samples: Vec<f32>,
}

/// Takes a device's periods with their times, and gives an unbroken track.
pub struct Aligner {
    periods: VecDeque<Period>,
    /// The samples of each channel in those, and the most that there may be.
    waiting: i64,
    most_waiting: i64,
    /// The track from the sample `taken` on.
    ready: Vec<f32>,
    taken: i64,
    /// Whether the track ends with the period before the next, and not with a gap.
    is_continuous: bool,
}

impl Aligner {
    /// Sound that would wait for longer than `most_delay` becomes silence.
    pub fn new(most_delay: Duration) -> Self {
        Self {
            periods: VecDeque::new(),
            waiting: 0,
            most_waiting: samples_in(most_delay),
            ready: Vec::new(),
            taken: 0,
            is_continuous: false,
        }
    }

    /// Adds interleaved stereo, whose first sample was `heard` at that time or somewhat before.
    pub fn push(&mut self, samples: &[f32], heard: Instant) {
        let samples = &samples[..samples.len() / CHANNELS * CHANNELS];
        if !samples.is_empty() && self.waiting < self.most_waiting {
            self.waiting += count(samples);
            self.periods.push_back(Period { heard, samples: samples.into() });
        }
    }

    /// The track from the last call's `end` up to this one's, in samples from `origin`.
    pub fn take_until(&mut self, end: i64, origin: Instant) -> Vec<f32> {
        while self.position() < end {
            let error = self.next_start(origin).map_or(i64::MAX, |start| start - self.position());
            let threshold = if self.is_continuous { samples_in(JUMP_THRESHOLD) } else { 0 };
            match self.periods.pop_front_if(|_| error <= threshold) {
                Some(Period { samples, .. }) => self.append(&samples, error, threshold),
                None => {
                    let silence = error.min(end - self.position()) as usize * CHANNELS;
                    self.ready.resize(self.ready.len() + silence, 0.0);
                    self.is_continuous = false;
                }
            }
        }
        let wanted = (end - self.taken).max(0);
        self.taken += wanted;
        self.ready.drain(..wanted as usize * CHANNELS).collect()
    }

    /// Where the track has got to.
    fn position(&self) -> i64 {
        self.taken + count(&self.ready)
    }

    /// Adds a period that belongs `error` samples after the track's end.
    fn append(&mut self, samples: &[f32], error: i64, threshold: i64) {
        self.waiting -= count(samples);
        self.is_continuous = true;
        if error < -threshold {
            let rest = &samples[count(samples).min(-error) as usize * CHANNELS..];
            self.ready.extend_from_slice(rest);
            self.is_continuous = !rest.is_empty();
        } else if error.abs() > samples_in(DRIFT_TOLERANCE) {
            let slips = (samples.len() / CHANNELS).div_ceil(SAMPLES_PER_SLIP) as i64;
            stretch(samples, (count(samples) + slips * error.signum()) as usize, &mut self.ready);
        } else {
            self.ready.extend_from_slice(samples);
        }
    }

    /// The sample at which the next period belongs. Each of the periods after it sets a limit too, since
    /// it cannot have started before those between had ended. The least is that of the one which came soonest.
    fn next_start(&self, origin: Instant) -> Option<i64> {
        let limits = self.periods.iter().scan(0, |between, Period { heard, samples }| {
            let after = samples_in(heard.saturating_duration_since(origin));
            let before = samples_in(origin.saturating_duration_since(*heard));
            let limit = (*between < samples_in(LOOK_AHEAD)).then_some(after - before - *between);
            *between += count(samples);
            limit
        });
        limits.min()
    }
}

/// The samples in each channel.
fn count(samples: &[f32]) -> i64 {
    (samples.len() / CHANNELS) as i64
}

/// Resamples a period to a slightly different `length`. Its first and last samples stay as they are, so it
/// joins its neighbours with no click.
fn stretch(samples: &[f32], length: usize, output: &mut Vec<f32>) {
    let frames = samples.as_chunks::<CHANNELS>().0;
    let last = frames.len() - 1;
    for index in 0..length {
        let place = (index * last) as f32 / (length - 1).max(1) as f32;
        let [from, to] = [0, 1].map(|step| frames[(place as usize + step).min(last)]);
        output.extend(from.iter().zip(to).map(|(from, to)| from + (to - from) * place.fract()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: usize = 512;
    const RATE: f64 = 48_000.0;

    /// Records `seconds` from a device that started a second earlier, whose crystal runs at `speed`, and
    /// whose thread wakes up to 30 ms late. `period` gives the samples for a period with this true time of
    /// start, and `check` gets each half second of the left channel with its time.
    fn record(
        seconds: u32,
        speed: f64,
        period: impl Fn(f64) -> Option<Vec<f32>>,
        mut check: impl FnMut(f64, &[f32]),
    ) {
        let (started, mut aligner) = (Instant::now(), Aligner::new(Duration::from_secs(5)));
        let (origin, mut number) = (started + Duration::from_secs(1), 0u32);
        let start = |number: u32| f64::from(number) * PERIOD as f64 / RATE / speed;
        for half in 1..=2 * seconds {
            let end = f64::from(half) / 2.0;
            while start(number + 1) < 1.0 + end + LOOK_AHEAD.as_secs_f64() {
                let lateness = f64::from(number * 7 % 11) * 0.003;
                let heard = started + Duration::from_secs_f64(start(number) + lateness);
                aligner.push(&period(start(number) - 1.0).unwrap_or_default(), heard);
                number += 1;
            }
            let track = aligner.take_until((end * RATE) as i64, origin);
            assert_eq!(count(&track), 24_000);
            check(end - 0.5, &Vec::from_iter(track.into_iter().step_by(CHANNELS)));
        }
    }

    /// A period of the wave that has this value at each time.
    fn wave(start: f64, speed: f64, value: impl Fn(f64) -> f64) -> Option<Vec<f32>> {
        let sample = |index| [value(start + index as f64 / RATE / speed) as f32; CHANNELS];
        Some((0..PERIOD).flat_map(sample).collect())
    }

    #[test]
    fn sound_stays_in_step_whichever_way_its_crystal_is_off() {
        // At this speed it drifts by a tenth of a second, as an ordinary crystal does in an hour.
        for speed in [0.999, 1.001] {
            let period = |start: f64| Some(vec![start as f32; PERIOD * CHANNELS]);
            record(100, speed, period, |time, track| {
                let edge = (1..track.len()).find(|&at| track[at] > track[at - 1] + 0.005).unwrap();
                let error = time + edge as f64 / RATE - f64::from(track[edge]);
                assert!(error.abs() < 0.003, "{error} at {time}");
            });
        }
    }

    #[test]
    fn mending_drift_makes_no_click() {
        let step = std::f64::consts::TAU * 440.0;
        let tone = |start| wave(start, 1.0005, |time| (time * step).sin());
        record(10, 1.0005, tone, |time, track| {
            // A sample that is simply left out would bend the wave by 0.058.
            let bend = track.windows(3).map(|it| (it[0] - 2.0 * it[1] + it[2]).abs());
            assert!(bend.fold(0.0, f32::max) < 0.005, "at {time}");
        });
    }

    #[test]
    fn a_true_crystal_keeps_every_sample_and_gaps_become_silence() {
        let is_sent = |time: f64| (0.75..2.25).contains(&time) || time > 3.75;
        let period =
            |start| wave(start, 1.0, |time| (time * RATE).round()).filter(|_| is_sent(start));
        record(6, 1.0, period, |time, track| {
            if !is_sent(time) && !is_sent(time + 0.5) {
                assert!(track.iter().all(|&sample| sample == 0.0), "at {time}");
            } else if is_sent(time) && is_sent(time + 0.5) {
                let expected = (0..24_000).map(|index| (time * RATE) as f32 + index as f32);
                assert!(expected.eq(track.iter().copied()), "at {time}");
            }
        });
    }

    #[test]
    fn sound_that_nobody_takes_is_bounded() {
        let (mut aligner, now) = (Aligner::new(Duration::from_secs(1)), Instant::now());
        (0..1000).for_each(|_| aligner.push(&[0.0; 2 * 480], now));
        assert_eq!(aligner.periods.len(), 100);
    }
}
