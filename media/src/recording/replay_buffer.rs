//! The latest stretch of a capture, in bounded memory.

use std::collections::VecDeque;
use std::time::Duration;

use super::Captured;

/// About what a piece takes beside its packet or its samples.
const PIECE_OVERHEAD_BYTES: usize = 128;

/// A key frame, with the frames and the sound up to the next.
struct Group {
    start: Duration,
    pieces: Vec<Captured>,
    bytes: usize,
    /// The part of those that is sound.
    sound_bytes: usize,
}

/// Keeps the fewest whole groups that reach back by its length, or as many as fit its bound.
pub struct ReplayBuffer {
    length: Duration,
    most_bytes: usize,
    groups: VecDeque<Group>,
    bytes: usize,
    /// The time of the newest frame.
    newest: Duration,
    /// Whether the bound has ever cost a group that the length would have kept.
    has_overflowed: bool,
}

impl ReplayBuffer {
    pub fn new(length: Duration, most_bytes: usize) -> Self {
        let (groups, newest) = Default::default();
        Self { length, most_bytes, groups, bytes: 0, newest, has_overflowed: false }
    }

    pub fn push(&mut self, piece: Captured) {
        let (bytes, is_sound) = match &piece {
            Captured::Frame(frame) => {
                self.newest = frame.time;
                if ondine_codec::is_key_frame(&frame.packet) {
                    let (start, pieces) = (frame.time, Vec::new());
                    self.groups.push_back(Group { start, pieces, bytes: 0, sound_bytes: 0 });
                }
                (frame.packet.len(), false)
            }
            Captured::Sound(tracks) => (tracks.iter().map(|it| size_of_val(&it[..])).sum(), true),
            Captured::Mark => return,
        };
        let Some(group) = self.groups.back_mut() else { return };
        let bytes = bytes + PIECE_OVERHEAD_BYTES;
        group.pieces.push(piece);
        group.bytes += bytes;
        group.sound_bytes += if is_sound { bytes } else { 0 };
        self.bytes += bytes;
        // A process that was stopped for long has any amount of silence to give before its next key frame.
        if group.sound_bytes > self.most_bytes / 2 {
            self.groups.clear();
            self.bytes = 0;
        }
        self.trim();
    }

    /// The time from the first frame that is kept to the last.
    pub fn span(&self) -> Duration {
        self.groups.front().map_or(Duration::ZERO, |oldest| self.newest - oldest.start)
    }

    pub fn has_overflowed(&self) -> bool {
        self.has_overflowed
    }

    /// All that is kept. It shares the packets and the samples with the buffer.
    pub fn snapshot(&self) -> Vec<Captured> {
        self.groups.iter().flat_map(|group| &group.pieces).cloned().collect()
    }

    fn trim(&mut self) {
        while let Some(second) = self.groups.get(1) {
            let is_needed = self.newest - second.start < self.length;
            if is_needed && self.bytes <= self.most_bytes {
                return;
            }
            self.has_overflowed |= is_needed;
            self.bytes -= self.groups.pop_front().map_or(0, |oldest| oldest.bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use ondine_codec::{Backend, Colour, Encoder, Format, Layout, Picture, Rate, Sampling};

    use super::*;
    use crate::{CapturedFrame, Orientation};

    /// Gives `buffer` a frame and 1000 bytes of sound for each second, with a key frame in every four.
    fn fill(buffer: &mut ReplayBuffer, seconds: u64) {
        let (sampling, colour) = (Sampling::Grey, Colour::SRGB);
        let format = Format { width: 8, height: 8, depth: 8, sampling, colour };
        let (picture, interval) = (Picture::new(format, Layout::Planar), NonZeroU32::new(4));
        let (picture, backend) = (picture.unwrap(), Backend::Reference);
        let mut encoder = Encoder::with_keyframes(
            &backend,
            format,
            Layout::Planar,
            Rate::Lossless,
            interval.unwrap(),
        )
        .unwrap();
        for time in (0..seconds).map(Duration::from_secs) {
            let mut packet = encoder.encode(&picture.view()).unwrap().bytes().to_vec();
            packet.resize(3000 - 2 * PIECE_OVERHEAD_BYTES, 0);
            let (packet, orientation) = (packet.into(), Orientation::default());
            buffer.push(Captured::Frame(CapturedFrame { packet, time, orientation }));
            buffer.push(Captured::Sound([vec![0.0; 250]].into()));
            assert!(buffer.bytes <= buffer.most_bytes);
        }
    }

    fn first_second(buffer: &ReplayBuffer) -> u64 {
        let Captured::Frame(first) = &buffer.snapshot()[0] else { panic!("it starts with sound") };
        assert!(ondine_codec::is_key_frame(&first.packet));
        first.time.as_secs()
    }

    #[test]
    fn it_reaches_back_to_the_key_frame_before_its_length() {
        for (seconds, first) in [(3, 0), (14, 0), (15, 4), (100, 88)] {
            let mut buffer = ReplayBuffer::new(Duration::from_secs(10), 1 << 20);
            fill(&mut buffer, seconds);
            assert_eq!((first_second(&buffer), buffer.has_overflowed()), (first, false));
            assert_eq!(buffer.snapshot().len() as u64, 2 * (seconds - first));
        }
    }

    #[test]
    fn at_its_bound_it_loses_the_oldest_groups() {
        let mut buffer = ReplayBuffer::new(Duration::from_secs(60), 40_000);
        fill(&mut buffer, 102);
        assert_eq!((first_second(&buffer), buffer.has_overflowed()), (92, true));
        for _ in 0..100 {
            buffer.push(Captured::Sound([vec![0.0; 250]].into()));
            assert!(buffer.bytes <= 40_000);
        }
    }
}
