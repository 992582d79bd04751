//! Turning pictures into packets: when a key frame is due, and what a still screen can repeat.
//!
//! A still screen is coded twice, as a key frame and as a frame that changes nothing. From then on those two
//! packets are written again as they are, which takes no work. A decoder accepts a repeated frame, since
//! the picture that it is predicted from is still kept.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use ondine_codec::{Backend, Encoder, Format, Layout, Rate, Sampling, is_key_frame};
use ondine_stream::{DisplayTransform, Limits};

use super::Options;
use super::capture::Shot;
use super::grid::Grid;
use crate::Error;
use crate::encoding::{coded_format, encode, encoder_layout};
use crate::source::Pixels;

/// Under a budget, a still picture is coded again until a frame takes no more than the budget divided by this.
const REFINED_DIVISOR: usize = 16;

/// When the next key frame is due. The first limit that is reached decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyframeLimits {
    /// After this many frames of the file. With 1, no frame is predicted.
    pub frames: Option<NonZeroU32>,
    /// At each multiple of this time.
    pub time: Option<Duration>,
    /// Takes the place of `time` while the picture is still that of the last key frame. If a multiple of `time`
    /// has passed meanwhile, the first frame that changes is a key frame.
    pub still_time: Option<Duration>,
    /// Once the frames from the last key frame on have this many bytes.
    pub bytes: Option<usize>,
}

impl KeyframeLimits {
    /// Every so many frames of the file, and at no other time.
    pub fn every(frames: NonZeroU32) -> Self {
        Self { frames: Some(frames), time: None, still_time: None, bytes: None }
    }
}

impl Default for KeyframeLimits {
    /// Every two seconds, or every minute on a still screen.
    fn default() -> Self {
        let [time, still_time] = [2, 60].map(|seconds| Some(Duration::from_secs(seconds)));
        Self { frames: None, time, still_time, bytes: None }
    }
}

/// A packet and its slot.
pub type Packet = (u64, Arc<[u8]>);

/// The frames from the last key frame on.
#[derive(Default)]
struct Group {
    frames: u32,
    bytes: usize,
    key_slot: u64,
    last_slot: u64,
    /// Whether any of them shows another picture than the key frame.
    has_changed: bool,
}

/// Packets that show the newest picture, and can be repeated.
#[derive(Default)]
struct Repeats {
    /// A key frame, after which the encoder has made no other frame than `unchanged`.
    key: Option<Arc<[u8]>>,
    /// The encoder's last frame, if its picture was the same as the one before.
    unchanged: Option<Arc<[u8]>>,
    /// Whether the file ends with `key`, while the encoder would predict from `unchanged`.
    is_file_behind: bool,
}

pub struct Coder {
    backend: Backend,
    rate: Rate,
    limits: Limits,
    keyframes: KeyframeLimits,
    grid: Grid,
    /// With the layout that it was made for.
    encoder: Option<(Encoder, Layout)>,
    /// There is none if the next frame must be a key frame.
    group: Option<Group>,
    repeats: Repeats,
    is_refining: bool,
}

impl Coder {
    pub fn new(backend: &Backend, options: &Options) -> Self {
        Self {
            backend: backend.clone(),
            rate: options.rate,
            limits: Limits { size: options.size, sampling: options.sampling, ..Limits::default() },
            keyframes: options.keyframes,
            grid: Grid(options.frame_rate),
            encoder: None,
            group: None,
            repeats: Repeats::default(),
            is_refining: false,
        }
    }

    /// Makes the encoder and has it code a key frame and a predicted one, which are thrown away. Its shaders
    /// and its memory are then ready before the clock starts. Returns the format that is coded.
    pub fn warm_up(
        &mut self,
        pixels: Pixels<'_>,
        transform: DisplayTransform,
    ) -> Result<Format, Error> {
        for is_key in [true, false] {
            self.encode(pixels, transform, is_key)?;
        }
        Ok(self.format(&pixels, transform))
    }

    /// Drops the encoder, so that the next frame is the key frame of a new one.
    pub fn restart(&mut self) {
        (self.encoder, self.group, self.repeats) = Default::default();
    }

    /// Whether a budget was too small for the last frame, so that the same picture is worth coding again.
    pub fn is_refining(&self) -> bool {
        self.is_refining
    }

    /// The packet for `shot`. Another may come before it, for a slot that had none.
    pub fn code(&mut self, shot: &Shot, pixels: Pixels<'_>) -> Result<Vec<Packet>, Error> {
        let (mut packets, mut is_key) = (Vec::new(), self.is_key_due(shot));
        let repeated = match is_key {
            _ if shot.is_new => None,
            true => self.repeats.key.clone(),
            false => self.repeats.unchanged.clone().filter(|_| !self.is_refining),
        };
        if let Some(packet) = repeated {
            self.repeats.is_file_behind = is_key && self.repeats.unchanged.is_some();
            return Ok(vec![self.count(shot.slot, packet, false)]);
        }
        if self.repeats.is_file_behind && !is_key {
            let has_room = self.group.as_ref().is_some_and(|it| it.last_slot + 1 < shot.slot);
            let missing = self.repeats.unchanged.clone().filter(|_| has_room);
            packets.extend(missing.map(|packet| self.count(shot.slot - 1, packet, false)));
            is_key = packets.is_empty() || self.is_key_due(shot);
        }

        let packet = self.encode(pixels, shot.transform, is_key)?;
        let Repeats { key, unchanged, .. } = std::mem::take(&mut self.repeats);
        if is_key_frame(&packet) {
            self.repeats.key = Some(packet.clone());
        } else if !shot.is_new {
            self.repeats.key = key.filter(|_| unchanged.is_none());
            self.repeats.unchanged = Some(packet.clone());
        }
        self.is_refining = self.keyframes.frames != Some(NonZeroU32::MIN)
            && matches!(self.rate, Rate::Budget(budget) if packet.len() > budget / REFINED_DIVISOR);
        packets.push(self.count(shot.slot, packet, shot.is_new));
        Ok(packets)
    }

    fn format(&self, pixels: &Pixels<'_>, transform: DisplayTransform) -> Format {
        let format = coded_format(pixels.kind().0, transform, &self.limits);
        // A stream takes RGB for 4:4:4, but on the CPU that costs a conversion each way in every frame.
        match (format.sampling, self.limits.sampling) {
            (Sampling::Rgb, Some(sampling)) => Format { sampling, ..format },
            _ => format,
        }
    }

    fn is_key_due(&self, shot: &Shot) -> bool {
        let KeyframeLimits { frames, time, still_time, bytes } = self.keyframes;
        self.group.as_ref().is_none_or(|group| {
            let time = if group.has_changed || shot.is_new { time } else { still_time.or(time) };
            frames.is_some_and(|frames| group.frames >= frames.get())
                || time.is_some_and(|time| self.grid.crosses(time, group.key_slot, shot.slot))
                || bytes.is_some_and(|bytes| group.bytes >= bytes)
        })
    }

    /// Notes that `packet` goes into the file.
    fn count(&mut self, slot: u64, packet: Arc<[u8]>, is_new: bool) -> Packet {
        let group = match self.group.take().filter(|_| !is_key_frame(&packet)) {
            Some(group) => Group { has_changed: group.has_changed || is_new, ..group },
            None => Group { key_slot: slot, ..Group::default() },
        };
        let (frames, bytes) = (group.frames.saturating_add(1), group.bytes + packet.len());
        self.group = Some(Group { frames, bytes, last_slot: slot, ..group });
        (slot, packet)
    }

    /// A picture of another size or format gets a new encoder, and so becomes a key frame.
    fn encode(
        &mut self,
        pixels: Pixels<'_>,
        transform: DisplayTransform,
        is_key: bool,
    ) -> Result<Arc<[u8]>, Error> {
        let format = self.format(&pixels, transform);
        let layout = encoder_layout(&pixels, &format);
        self.encoder
            .take_if(|(it, made_for)| (it.parameters().format, *made_for) != (format, layout));
        let (encoder, _) = match &mut self.encoder {
            Some(encoder) => encoder,
            empty => {
                let interval = self.keyframes.frames.unwrap_or(NonZeroU32::MAX);
                let new =
                    Encoder::with_keyframes(&self.backend, format, layout, self.rate, interval);
                empty.insert((new?, layout))
            }
        };
        if is_key {
            encoder.request_keyframe();
        }
        Ok(encode(encoder, pixels)?.bytes().into())
    }
}
