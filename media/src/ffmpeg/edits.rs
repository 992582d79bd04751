//! What a container tells a player to leave out: margins, and whatever comes before its start.
//!
//! A file that was cut without encoding again begins at a key frame before the cut. MP4 hides that
//! pre-roll with an edit list, Matroska gives it negative times, and an ffconcat list has an
//! `inpoint`. In all three it is decoded, and then neither shown nor played.

use std::collections::BTreeSet;
use std::time::Duration;

use ffmpeg_next::codec::packet::side_data::Type;
use ffmpeg_next::codec::packet::{Mut, Ref};
use ffmpeg_next::format::context::Input;
use ffmpeg_next::{Packet, Rational, Rescale, ffi};

use super::time::{NANOSECONDS, to_milliseconds};
use crate::container::Validator;

/// Where two cuts meet, their times may overlap by this much. A clock that goes back further has
/// started again.
pub const MAX_OVERLAP: Duration = Duration::from_millis(500);

/// Matroska rounds times to the millisecond, so a frame at a cut may seem this much too early.
const ROUNDING_US: i64 = 1000;

/// How a container's times map to what is shown.
pub struct Timeline {
    /// Whether nothing before time zero is shown.
    pub starts_at_zero: bool,
    /// What to add to the container's times so that nothing that is shown has a negative one.
    pub lift_ms: i64,
    last_block: Option<RestoredBlock>,
}

/// A Matroska block whose negative time has been restored. A laced block holds several frames, and
/// each of them starts where the one before ends.
#[derive(Clone, Copy)]
struct RestoredBlock {
    /// Its offset in the file.
    position: u64,
    /// When the last frame that was read from it ends, in the stream's time base.
    end: i64,
}

impl Timeline {
    /// Also gives the container's time of the start of the `video`, in milliseconds.
    pub fn new(
        input: &Input,
        video: usize,
        validator: &Validator,
        clock_wraps: bool,
    ) -> (Self, i64) {
        let stream = input.stream(video).expect("the video stream was just found");
        let in_milliseconds = |time: i64, time_base: Rational| match time {
            ffi::AV_NOPTS_VALUE => 0,
            time => to_milliseconds(time, time_base),
        };
        let starts_at_zero = validator.is_matroska() || input.format().name() == "concat";
        let origin_ms = match in_milliseconds(stream.start_time(), stream.time_base()) {
            // FFmpeg has guessed the first times.
            _ if validator.has_negative_video() => 0,
            start if starts_at_zero => start.max(0),
            start => start,
        };
        // SAFETY: the context is open.
        let earliest = unsafe { (*input.as_ptr()).start_time };
        let earliest_ms = in_milliseconds(earliest, ffmpeg_next::rescale::TIME_BASE);
        let lift_ms = if clock_wraps { -earliest_ms.min(0) } else { 0 };
        (Self { starts_at_zero, lift_ms, last_block: None }, origin_ms)
    }

    /// Prepares for packets from another place in the file.
    pub fn restart(&mut self) {
        self.last_block = None;
    }

    /// Gives `packet` its true time, and marks it if it is not shown or played.
    pub fn apply(
        &mut self,
        packet: &mut Packet,
        time_base: Rational,
        is_video: bool,
        validator: &Validator,
    ) {
        // FFmpeg reads a negative time as none, and then guesses one as if the file began there.
        let position = packet.position() as u64;
        if let Some(nanoseconds) = validator.negative_time(position) {
            let laced =
                self.last_block.filter(|last| last.position == position).map(|last| last.end);
            let time = laced.unwrap_or(nanoseconds.rescale(NANOSECONDS, time_base));
            let end = time.saturating_add(packet.duration());
            self.last_block = Some(RestoredBlock { position, end });
            packet.set_pts(Some(time));
            packet.set_dts(None);
            // Video is not hidden here. A picture stays on screen until the next one, whatever its
            // duration says, so that decision needs the next frame and is left to the reader.
            if end <= 0 && !is_video {
                hide(packet);
            }
        } else if let Some((time, start_us)) = packet.pts().zip(concat_start_us(packet)) {
            let end = time.saturating_add(if is_video { 0 } else { packet.duration() });

            if end.rescale(time_base, ffmpeg_next::rescale::TIME_BASE)
                < start_us.saturating_sub(ROUNDING_US)
            {
                hide(packet);
            }
        }
    }
}

/// Whether `packet` is to be decoded but not shown or played, because later packets depend on it.
pub fn is_hidden(packet: &Packet) -> bool {
    // SAFETY: a `Packet` always holds a valid struct.
    unsafe { (*packet.as_ptr()).flags & ffi::AV_PKT_FLAG_DISCARD != 0 }
}

/// Makes the decoder return the hidden frames at the start of the video, so that we can drop them
/// ourselves. The decoder would drop them silently, and with them the flags that say whether later
/// frames are predicted from a damaged one.
#[derive(Default)]
pub struct HiddenStart {
    times: BTreeSet<i64>,
    /// A decoded frame is recognised as hidden by its timestamp. So packets are revealed only if
    /// they come before this, where no frame that is shown can have the same timestamp.
    earliest_shown: Option<i64>,
}

impl HiddenStart {
    /// Clears the discard flag of `packet`, if it has one and comes before everything that is
    /// shown.
    pub fn reveal(&mut self, packet: &mut Packet) {
        let Some(time) = packet.pts() else { return };
        if self.earliest_shown.is_some_and(|earliest| earliest <= time) {
            return;
        }
        if is_hidden(packet) {
            self.times.insert(time);
            // SAFETY: a `Packet` always holds a valid struct, and its flags are the owner's to set.
            unsafe { (*packet.as_mut_ptr()).flags &= !ffi::AV_PKT_FLAG_DISCARD };
        } else {
            self.earliest_shown = Some(time);
        }
    }

    /// Whether the frame at `time` is one that was revealed.
    pub fn take(&mut self, time: Option<i64>) -> bool {
        time.is_some_and(|time| self.times.remove(&time))
    }
}

fn hide(packet: &mut Packet) {
    // SAFETY: a `Packet` always holds a valid struct, and its flags are the owner's to set.
    unsafe { (*packet.as_mut_ptr()).flags |= ffi::AV_PKT_FLAG_DISCARD };
}

/// The time at which the file that `packet` comes from starts to play in an ffconcat list.
fn concat_start_us(packet: &Packet) -> Option<i64> {
    let tags = packet.side_data().find(|data| data.kind() == Type::StringsMetadata)?;
    let mut words = tags.data().split(|&byte| byte == 0);
    words.find(|&name| name == b"lavf.concatdec.start_time")?;
    str::from_utf8(words.next()?).ok()?.parse().ok()
}
