//! Moving a demuxer to the key frame from which a time can be decoded.

use std::time::Duration;

use ffmpeg_next::{Packet, Rescale, ffi};

use super::{Demuxer, MAX_HELD_BYTES, MAX_INTERLEAVE_DELTA};
use crate::error::Unsupported;
use crate::ffmpeg::time::{NANOSECONDS, NS_PER_MS, clamp_ns};
use crate::ffmpeg::{input, log};
use crate::time::milliseconds;
use crate::{Error, Result};

/// How much earlier the second attempt to find a key frame starts. It doubles with each attempt.
const FIRST_STEP_BACK: Duration = Duration::from_secs(1);
/// Reading ahead in Ondine video only looks for a later key frame, which would save some decoding. It
/// stops after this many bytes, so that a long interval takes no more memory than a short one.
const MAX_HELD_ONDINE_BYTES: usize = 8 << 20;

/// How to tell key frames, and how much to hold after one.
#[derive(Clone, Copy)]
struct KeyFrames {
    is_key: fn(&Packet) -> bool,
    max_held_bytes: usize,
}

impl KeyFrames {
    const BY_CONTAINER: Self = Self { is_key: Packet::is_key, max_held_bytes: MAX_HELD_BYTES };
    const BY_FRAME_HEADERS: Self = Self {
        is_key: |packet| {
            let frame = packet.data().unwrap_or_default();
            ondine_codec::is_key_frame(frame) && ondine_codec::verify(frame).is_ok()
        },
        max_held_bytes: MAX_HELD_ONDINE_BYTES,
    };
}

impl Demuxer {
    /// Moves to the last key frame at or before `time`, or failing that somewhere near.
    pub(in crate::ffmpeg) fn seek(&mut self, time: Duration) -> Result<()> {
        self.stream_copy.forget_before(milliseconds(time));
        if !(self.is_pipe() || self.jump(self.interleaved_start(time))) {
            self.reopen()?;
        }
        self.read_ahead(time, KeyFrames::BY_CONTAINER, false).map(drop)
    }

    /// Moves to an intact key frame of Ondine video at or before `time`, or else to the start. Another
    /// program may have written the container, so its flags and its index are taken only as hints.
    pub(in crate::ffmpeg) fn seek_by_frame_headers(&mut self, time: Duration) -> Result<()> {
        self.stream_copy.forget_before(milliseconds(time));
        if !self.is_pipe() {
            let (mut start, mut step) = (self.interleaved_start(time), FIRST_STEP_BACK);
            while self.jump(start) {
                if self.read_ahead(time, KeyFrames::BY_FRAME_HEADERS, true)? {
                    return Ok(());
                } else if start.is_zero() {
                    break;
                }
                (start, step) = (start.saturating_sub(step), 2 * step);
            }
            self.reopen()?;
        }
        self.read_ahead(time, KeyFrames::BY_FRAME_HEADERS, false).map(drop)
    }

    /// A pipe can only be read forward.
    pub fn is_pipe(&self) -> bool {
        self.path == *"-" || !self.path.is_file()
    }

    /// Fails if this is a pipe whose frame at `last` has been read, and `time` lies before that.
    pub(in crate::ffmpeg) fn check_reachable(
        &self,
        time: Duration,
        last: Option<Duration>,
    ) -> Result<()> {
        if self.is_pipe() && last.is_some_and(|last| time < last) {
            return Err(Error::unsupported(&self.path, Unsupported::PipeCannotRewind));
        }
        Ok(())
    }

    fn reads_only_video(&self) -> bool {
        self.wanted == self.video && !self.stream_copy.has_tracks()
    }

    /// The other tracks' packets for `time` may lie earlier in the file than the video's.
    fn interleaved_start(&self, time: Duration) -> Duration {
        if self.reads_only_video() { time } else { time.saturating_sub(MAX_INTERLEAVE_DELTA) }
    }

    /// Reads up to `time`, and holds the packets from the last key frame on. Returns whether it met
    /// one. If it `needs_key_frame`, it holds nothing until then.
    fn read_ahead(
        &mut self,
        time: Duration,
        key_frames: KeyFrames,
        needs_key_frame: bool,
    ) -> Result<bool> {
        let (mut held_bytes, mut has_key_frame) = (0, false);
        while let Some(packet) = self.read_from_file()? {
            let shown = packet.pts().map(|pts| self.time(pts));
            if shown.is_some_and(|shown| shown <= time) && (key_frames.is_key)(&packet) {
                self.held.clear();
                (held_bytes, has_key_frame) = (0, true);
                self.damage.forget_before(&packet);
            }
            if has_key_frame || !needs_key_frame {
                held_bytes += packet.size();
                self.held.push_back(packet);
            }
            let is_full = held_bytes > key_frames.max_held_bytes && self.held.len() > 1;
            if shown.is_none_or(|shown| shown >= time) || is_full {
                break;
            }
        }
        Ok(has_key_frame)
    }

    /// Asks the container's index for `time`. If this fails, the file must be read again from its start.
    fn jump(&mut self, time: Duration) -> bool {
        // Where timestamps may restart, the index cannot find a time. And other tracks may begin before
        // the first place that it has.
        if self.discontinuities.is_some() || time.is_zero() && !self.reads_only_video() {
            return false;
        }
        let time_base = self.input.stream(self.video).expect("streams never go away").time_base();
        let nanoseconds = clamp_ns(time.as_nanos() as i64) + self.origin_ms * NS_PER_MS;
        let target = nanoseconds.rescale(NANOSECONDS, time_base);
        self.reset();
        // SAFETY: the context is open and has this stream.
        let (result, _) = log::capture(|| unsafe {
            let (context, backward) = (self.input.as_mut_ptr(), ffi::AVSEEK_FLAG_BACKWARD);
            ffi::av_seek_frame(context, self.video as i32, target, backward)
        });
        self.validator.resume(input::position(&self.input));
        result >= 0
    }
}
