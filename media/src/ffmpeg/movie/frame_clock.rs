//! Exact times for frames whose own have been rounded to Matroska's milliseconds.
//!
//! At 60 frames a second those are 16 or 17 ms apart, which editors take for a variable rate. So a
//! frame that is within a millisecond of its place at the nominal rate is put there. Any other
//! keeps its own time, and the places of the frames after it are counted from that.

use crate::Ratio;

/// A track's times have 31 bits from one frame to the next, which at this rate is over four hours.
const MAX_TICKS_PER_SECOND: u32 = 120_000;
/// The usual clock of MPEG, for a rate whose frames no clock under the limit counts exactly.
const FALLBACK_TICKS_PER_SECOND: u32 = 90_000;

pub struct FrameClock {
    rate: Ratio,
    ticks_per_second: u32,
    /// The time that frames are counted from.
    origin: i64,
    /// The last frame's time, in ticks and as it was given in milliseconds.
    last: Option<(i64, i64)>,
}

impl FrameClock {
    pub fn new(rate: Ratio) -> Self {
        let multiples = [1000, 100, 10, 1].map(|factor| rate.numerator.saturating_mul(factor));
        let exact = multiples.into_iter().find(|&ticks| ticks <= MAX_TICKS_PER_SECOND);
        let ticks_per_second = exact.unwrap_or(FALLBACK_TICKS_PER_SECOND);
        Self { rate, ticks_per_second, origin: 0, last: None }
    }

    pub fn ticks_per_second(&self) -> u32 {
        self.ticks_per_second
    }

    /// The time of the next frame, which is always after the last one's.
    pub fn next(&mut self, time_ms: i64) -> i64 {
        let (own, earliest) = (self.ticks(time_ms), self.last.map(|(last, _)| last + 1));
        let on_grid = self.whole_frames(own - self.origin).map(|length| self.origin + length);
        let time = match on_grid.zip(earliest) {
            Some((time, earliest)) if time >= earliest => time,
            _ => {
                self.origin = own.max(earliest.unwrap_or(0));
                self.origin
            }
        };
        self.last = Some((time, time_ms));
        time
    }

    /// The time at which the last frame ends, if it shows until `end_ms`.
    pub fn end(&self, end_ms: i64) -> i64 {
        let (last, last_ms) = self.last.unwrap_or_default();
        let length = self.ticks(end_ms - last_ms);
        last + self.whole_frames(length).filter(|&exact| exact > 0).unwrap_or(length).max(1)
    }

    fn ticks(&self, time_ms: i64) -> i64 {
        rounded(i128::from(time_ms) * i128::from(self.ticks_per_second), 1000)
    }

    /// The exact length of a whole number of frames, if `length` is within a millisecond of one.
    fn whole_frames(&self, length: i64) -> Option<i64> {
        // A frame lasts `frame / numerator` ticks.
        let frame = i128::from(self.ticks_per_second) * i128::from(self.rate.denominator);
        let numerator = i128::from(self.rate.numerator);
        let frames = rounded(i128::from(length) * numerator, frame);
        let exact = rounded(i128::from(frames) * frame, numerator);
        ((exact - length).abs() <= self.ticks(1)).then_some(exact)
    }
}

fn rounded(numerator: i128, denominator: i128) -> i64 {
    (numerator + denominator / 2).div_euclid(denominator) as i64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::milliseconds;

    #[test]
    fn steady_frames_are_evenly_spaced_wherever_a_piece_starts() {
        for (above, below, step) in [(60000, 1001, 1001), (24000, 1001, 1001), (144, 1, 100)] {
            let rate = Ratio::new(above, below).unwrap();
            let time_ms = |number| milliseconds(rate.time_of(number));
            for first in 0..30 {
                let mut clock = FrameClock::new(rate);
                for count in 0..3000 {
                    let time = clock.next(time_ms(first + count) - time_ms(first));
                    assert_eq!(time, count as i64 * step);
                }
                assert_eq!(clock.end(time_ms(first + 3000) - time_ms(first)), 3000 * step);
            }
        }
    }

    #[test]
    fn other_frames_keep_their_times_and_their_order() {
        let mut clock = FrameClock::new(Ratio::DEFAULT_RATE);
        let times = [0, 17, 25, 42, 58, 58, 9000].map(|time_ms| clock.next(time_ms));
        assert_eq!(times, [0, 1000, 1500, 2500, 3500, 3501, 540_000]);
        assert_eq!(clock.end(9005), 540_300);
    }
}
