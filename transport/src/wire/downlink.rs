//! Datagrams from host to player.

use std::{ops::Range, time::Duration};

use bytes::{Buf, BufMut, Bytes};

use super::{Malformed, get_varint, put_varint, require};
use crate::{MAX_AUDIO_BYTES, MAX_FRAME_BYTES};

const AUDIO: u8 = 0x01;
const STATUS: u8 = 0x02;
const SLICE: u8 = 0x10;
const RESEND_OFFERED: u8 = 0x01;
const RESENT: u8 = 0x02;

/// The longest slice header, without the anchor.
pub(crate) const MAX_HEADER_BYTES: usize = 51;
pub(crate) const ANCHOR_BYTES: usize = 4;
/// An anchor has 11 bits for the offset, and all ones says that no tile starts in the slice.
pub(crate) const MAX_STRIDE: usize = 2046;
/// Any QUIC path takes slices of this many bytes, which keeps the largest frame under 2^15 slices.
pub(crate) const MIN_STRIDE: usize = 1024;
pub(crate) const MAX_TILE: u32 = (1 << 21) - 1;
/// Stage times count in this unit, so that the usual ones take one or two bytes.
const TICK: Duration = Duration::from_micros(16);

const MAX_TICKS: u32 = (1 << 30) - 1;

fn get_ticks(bytes: &mut Bytes) -> Result<Duration, Malformed> {
    Ok(TICK * get_varint::<u32>(bytes)?.min(MAX_TICKS))
}

/// How a frame is cut. Data slices are numbered first, then the frame's parity, then the parity of
/// its coarse slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cut {
    /// Bytes in the frame.
    pub length: usize,
    /// Bytes of the frame in each data slice but the last.
    pub stride: usize,
    pub parity: usize,
    /// How many leading data slices the coarse parity protects.
    pub coarse: usize,
    pub coarse_parity: usize,
}

/// Data slices `0..data` and the parity slices that protect them.
pub(crate) struct Group {
    pub data: usize,
    pub parity: Range<usize>,
}

impl Cut {
    pub fn data(&self) -> usize {
        self.length.div_ceil(self.stride)
    }

    pub fn slices(&self) -> usize {
        self.data() + self.parity + self.coarse_parity
    }

    pub fn whole_group(&self) -> Group {
        Group { data: self.data(), parity: self.data()..self.data() + self.parity }
    }

    pub fn coarse_group(&self) -> Group {
        Group { data: self.coarse, parity: self.data() + self.parity..self.slices() }
    }

    /// The size of a shard once padded for erasure coding.
    pub fn padded_bytes(&self) -> usize {
        ANCHOR_BYTES + self.stride
    }

    /// The size of a shard as it travels.
    pub fn shard_bytes(&self, index: usize) -> usize {
        if index + 1 == self.data() {
            ANCHOR_BYTES + self.length - index * self.stride
        } else {
            self.padded_bytes()
        }
    }

    /// Limits parity by data, so that repair costs no more than what was received justifies.
    pub fn most_parity(data: usize) -> usize {
        data / 2 + 4
    }

    fn is_valid(&self) -> bool {
        (1..=MAX_FRAME_BYTES).contains(&self.length)
            && (self.length.min(MIN_STRIDE)..=MAX_STRIDE).contains(&self.stride)
            && self.stride.is_multiple_of(2)
            && self.parity <= Self::most_parity(self.data())
            && self.coarse <= self.data()
            && self.coarse_parity <= self.coarse.min(self.parity)
    }
}

/// The first tile that starts in a slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Anchor {
    pub tile: u32,
    /// Bytes from the start of the slice's share of the frame.
    pub offset: usize,
}

impl Anchor {
    pub fn pack(anchor: Option<Self>) -> [u8; ANCHOR_BYTES] {
        anchor.map_or(u32::MAX, |anchor| anchor.tile << 11 | anchor.offset as u32).to_be_bytes()
    }

    /// A shard's anchor, if it points within the shard, and its share of the frame.
    pub fn split(shard: &[u8]) -> (Option<Self>, &[u8]) {
        let Some((packed, bytes)) = shard.split_first_chunk() else { return (None, &[]) };
        let packed = u32::from_be_bytes(*packed);
        let anchor = Self { tile: packed >> 11, offset: (packed & 0x7ff) as usize };
        ((anchor.offset < bytes.len()).then_some(anchor), bytes)
    }
}

/// What every slice of a frame repeats, so that none of them is essential.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FrameHeader {
    pub epoch: u32,
    pub number: u64,
    pub tag: u32,
    /// On the host's clock.
    pub captured: u32,
    /// From capture to the end of encoding.
    pub encoding: Duration,
    /// From there to the first slice.
    pub waiting: Duration,
    pub cut: Cut,
    /// The host will resend what it hears to be lost.
    pub resend_offered: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Slice {
    pub sequence: u16,
    pub frame: FrameHeader,
    pub index: usize,
    pub resent: bool,
    /// The anchor and a share of the frame, or parity over both.
    pub shard: Bytes,
}

impl Slice {
    pub fn encode(&self) -> Bytes {
        let (frame, cut) = (&self.frame, &self.frame.cut);
        let ticks =
            |time: Duration| (time.as_micros() / TICK.as_micros()).min(MAX_TICKS.into()) as u64;
        let flag = |set: bool, flag: u8| if set { flag } else { 0 };
        let mut out = Vec::with_capacity(MAX_HEADER_BYTES + self.shard.len());
        out.put_u8(SLICE | flag(frame.resend_offered, RESEND_OFFERED) | flag(self.resent, RESENT));
        out.put_u16(self.sequence);
        out.put_u16(self.index as u16);
        put_varint(&mut out, frame.epoch.into());
        put_varint(&mut out, frame.number);
        out.put_u32(frame.tag);
        out.put_u32(frame.captured);
        put_varint(&mut out, ticks(frame.encoding));
        put_varint(&mut out, ticks(frame.waiting));
        for field in [cut.length, cut.stride, cut.parity, cut.coarse, cut.coarse_parity] {
            put_varint(&mut out, field as u64);
        }
        out.put_slice(&self.shard);
        out.into()
    }

    fn parse(kind: u8, mut bytes: Bytes) -> Result<Self, Malformed> {
        let sequence = bytes.try_get_u16()?;
        let index = bytes.try_get_u16()?.into();
        let frame = FrameHeader {
            epoch: get_varint(&mut bytes)?,
            number: get_varint(&mut bytes)?,
            tag: bytes.try_get_u32()?,
            captured: bytes.try_get_u32()?,
            encoding: get_ticks(&mut bytes)?,
            waiting: get_ticks(&mut bytes)?,
            cut: Cut {
                length: get_varint(&mut bytes)?,
                stride: get_varint(&mut bytes)?,
                parity: get_varint(&mut bytes)?,
                coarse: get_varint(&mut bytes)?,
                coarse_parity: get_varint(&mut bytes)?,
            },
            resend_offered: kind & RESEND_OFFERED != 0,
        };
        require(frame.cut.is_valid() && index < frame.cut.slices())?;
        require(bytes.len() == frame.cut.shard_bytes(index))?;
        Ok(Self { sequence, frame, index, resent: kind & RESENT != 0, shard: bytes })
    }
}

/// The host's view of the link. It is sent only between frames, so it also ends those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Status {
    pub sequence: u16,
    pub round_trip_us: u32,
    pub queue_us: u32,
    pub target_kbits: u32,
    /// In 65,536ths.
    pub loss: u16,
    /// The player's clock minus the host's, once the host has measured it.
    pub clock_offset: Option<u32>,
}

impl Status {
    pub fn encode(&self) -> Bytes {
        let mut out = vec![STATUS];
        out.put_u16(self.sequence);
        for field in [self.round_trip_us, self.queue_us, self.target_kbits] {
            put_varint(&mut out, field.into());
        }
        out.put_u16(self.loss);
        if let Some(offset) = self.clock_offset {
            out.put_u32(offset);
        }
        out.into()
    }

    fn parse(mut bytes: Bytes) -> Result<Self, Malformed> {
        let status = Self {
            sequence: bytes.try_get_u16()?,
            round_trip_us: get_varint(&mut bytes)?,
            queue_us: get_varint(&mut bytes)?,
            target_kbits: get_varint(&mut bytes)?,
            loss: bytes.try_get_u16()?,
            clock_offset: bytes.try_get_u32().ok(),
        };
        require(bytes.is_empty())?;
        Ok(status)
    }
}

pub(crate) fn encode_audio(packet: &[u8]) -> Bytes {
    [&[AUDIO], packet].concat().into()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Downlink {
    Audio(Bytes),
    Status(Status),
    Slice(Slice),
}

impl Downlink {
    pub fn parse(mut bytes: Bytes) -> Result<Self, Malformed> {
        match bytes.try_get_u8()? {
            AUDIO if bytes.len() <= MAX_AUDIO_BYTES => Ok(Self::Audio(bytes)),
            STATUS => Status::parse(bytes).map(Self::Status),
            kind if kind & !(RESEND_OFFERED | RESENT) == SLICE => {
                Slice::parse(kind, bytes).map(Self::Slice)
            }
            _ => Err(Malformed),
        }
    }
}
