//! Datagrams from host to player.

use std::{ops::Range, time::Duration};

use bytes::{Buf, BufMut, Bytes};

use super::{Malformed, get_varint, put_varint, require};
use crate::{MAX_AUDIO_BYTES, MAX_FRAME_BYTES};

const AUDIO: u8 = 0x01;
const STATUS: u8 = 0x02;
const CONTROL_COPY: u8 = 0x04;
const SLICE: u8 = 0x10;
const RESEND_OFFERED: u8 = 0x01;
const RESENT: u8 = 0x02;

/// The longest slice header, without the anchor.
pub const MAX_HEADER_BYTES: usize = 51;
/// The size of the anchor at the start of each data shard.
pub const ANCHOR_BYTES: usize = 4;
/// The most bytes of a frame in one slice. An anchor has 11 bits for the offset, and the largest
/// offset is kept to say that no tile starts in the slice.
pub const MAX_STRIDE: usize = 2046;
/// The fewest bytes of a frame in a slice, unless the whole frame has fewer or it is the last.
pub const MIN_STRIDE: usize = 256;
/// The most data slices in a frame. With their parity, they can be numbered in 16 bits.
pub const MAX_DATA_SLICES: usize = 1 << 15;
/// The largest tile number that an anchor's 21 bits hold.
pub const MAX_TILE: u32 = (1 << 21) - 1;
/// Stage times count in this unit, so that the usual ones take one or two bytes.
const TICK: Duration = Duration::from_micros(16);

/// The most ticks that a four-byte variable-length integer holds.
const MAX_TICKS: u32 = (1 << 30) - 1;

fn get_ticks(bytes: &mut Bytes) -> Result<Duration, Malformed> {
    Ok(TICK * get_varint::<u32>(bytes)?.min(MAX_TICKS))
}

/// The packet in a datagram of audio, which is the one kind that a player sends too.
pub fn parse_audio(datagram: &Bytes) -> Option<Bytes> {
    (datagram.first() == Some(&AUDIO) && datagram.len() <= 1 + MAX_AUDIO_BYTES)
        .then(|| datagram.slice(1..))
}

/// How a frame is divided into slices. The data slices are numbered first, then the parity over all
/// of them, then the parity over the coarse ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SliceLayout {
    /// Bytes in the frame.
    pub length: usize,
    /// Bytes of the frame in each data slice but the last.
    pub stride: usize,
    /// How many parity slices protect the whole frame.
    pub parity: usize,
    /// How many leading data slices the coarse parity protects.
    pub coarse: usize,
    /// How many parity slices protect only the coarse slices.
    pub coarse_parity: usize,
}

/// The slices of one Reed-Solomon code.
pub struct Group {
    /// It protects the data slices `0..data`.
    pub data: usize,
    /// The indices of its parity slices.
    pub parity: Range<usize>,
}

impl SliceLayout {
    /// The number of data slices.
    pub fn data(&self) -> usize {
        self.length.div_ceil(self.stride)
    }

    /// The number of slices, parity included.
    pub fn slices(&self) -> usize {
        self.data() + self.parity + self.coarse_parity
    }

    /// The code that protects the whole frame.
    pub fn whole_group(&self) -> Group {
        Group { data: self.data(), parity: self.data()..self.data() + self.parity }
    }

    /// The code that protects the coarse slices.
    pub fn coarse_group(&self) -> Group {
        Group { data: self.coarse, parity: self.data() + self.parity..self.slices() }
    }

    /// The size of a shard once padded for erasure coding.
    pub fn padded_bytes(&self) -> usize {
        ANCHOR_BYTES + self.stride
    }

    /// The size of a shard on the wire, where the last data shard is not padded.
    pub fn shard_bytes(&self, index: usize) -> usize {
        if index + 1 == self.data() {
            ANCHOR_BYTES + self.length - index * self.stride
        } else {
            self.padded_bytes()
        }
    }

    /// The most parity slices for this many data slices. The limit keeps a header from making the
    /// player's decoder allocate far more than the player has received.
    pub fn max_parity(data: usize) -> usize {
        data / 2 + 4
    }

    fn is_valid(&self) -> bool {
        (1..=MAX_FRAME_BYTES).contains(&self.length)
            && (self.length.min(MIN_STRIDE)..=MAX_STRIDE).contains(&self.stride)
            && self.stride.is_multiple_of(2)
            && self.data() <= MAX_DATA_SLICES
            && self.parity <= Self::max_parity(self.data())
            && self.coarse <= self.data()
            && self.coarse_parity <= self.coarse.min(self.parity)
    }
}

/// The first tile that starts in a slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Anchor {
    /// The tile's number.
    pub tile: u32,
    /// Bytes from the start of the slice's share of the frame.
    pub offset: usize,
}

impl Anchor {
    /// The bytes of an anchor, or those which say that no tile starts in the slice.
    pub fn pack(anchor: Option<Self>) -> [u8; ANCHOR_BYTES] {
        anchor.map_or(u32::MAX, |anchor| anchor.tile << 11 | anchor.offset as u32).to_be_bytes()
    }

    /// Splits a data shard into its anchor, if a tile starts in it, and its bytes of the frame.
    pub fn split(shard: &[u8]) -> (Option<Self>, &[u8]) {
        let Some((packed, bytes)) = shard.split_first_chunk() else { return (None, &[]) };
        let packed = u32::from_be_bytes(*packed);
        let anchor = Self { tile: packed >> 11, offset: (packed & 0x7ff) as usize };
        ((anchor.offset < bytes.len()).then_some(anchor), bytes)
    }
}

/// What every slice of a frame repeats, so that none of them is essential.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameHeader {
    /// The epoch whose parameters decode the frame.
    pub epoch: u32,
    /// The source's count of frames.
    pub number: u64,
    /// What the decoder needs to use any fragment of the frame.
    pub tag: u32,
    /// When the picture was taken, in microseconds on the host's clock.
    pub captured: u32,
    /// From capture to the end of encoding.
    pub encoding: Duration,
    /// From the end of encoding to the first slice.
    pub waiting: Duration,
    /// How the frame is divided.
    pub layout: SliceLayout,
    /// Whether the host will resend the slices that are reported lost.
    pub resend_offered: bool,
}

/// One datagram of a frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice {
    /// The low bits of the sequence number, which slices and statuses share.
    pub sequence: u16,
    /// The frame that it belongs to.
    pub frame: FrameHeader,
    /// Its place in the frame's layout.
    pub index: usize,
    /// Whether it has been sent before.
    pub resent: bool,
    /// The anchor and a share of the frame, or parity over both.
    pub shard: Bytes,
}

impl Slice {
    /// The datagram's bytes.
    pub fn encode(&self) -> Bytes {
        let (frame, layout) = (&self.frame, &self.frame.layout);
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
        for field in
            [layout.length, layout.stride, layout.parity, layout.coarse, layout.coarse_parity]
        {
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
            layout: SliceLayout {
                length: get_varint(&mut bytes)?,
                stride: get_varint(&mut bytes)?,
                parity: get_varint(&mut bytes)?,
                coarse: get_varint(&mut bytes)?,
                coarse_parity: get_varint(&mut bytes)?,
            },
            resend_offered: kind & RESEND_OFFERED != 0,
        };
        require(frame.layout.is_valid() && index < frame.layout.slices())?;
        require(bytes.len() == frame.layout.shard_bytes(index))?;
        Ok(Self { sequence, frame, index, resent: kind & RESENT != 0, shard: bytes })
    }
}

/// The host's view of the link. It is sent only between frames, so it also tells the player that
/// every earlier frame has been sent in full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// The low bits of the sequence number, which slices and statuses share.
    pub sequence: u16,
    /// The round trip, in microseconds.
    pub round_trip_us: u32,
    /// The part of it spent in queues on the way to the player.
    pub queue_us: u32,
    /// The rate that the host aims at, in kbit/s.
    pub target_kbits: u32,
    /// The share of datagrams lost, in 65,536ths.
    pub loss: u16,
    /// The player's clock minus the host's, once the host has measured it.
    pub clock_offset: Option<u32>,
}

impl Status {
    /// The datagram's bytes.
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

/// Bytes of the control stream that are sent a second time, in case the first packet is lost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ControlCopy {
    /// Where they lie in the stream.
    pub offset: u64,
    /// The bytes.
    pub bytes: Bytes,
}

impl ControlCopy {
    /// The datagram's bytes.
    pub fn encode(&self) -> Bytes {
        let mut out = vec![CONTROL_COPY];
        put_varint(&mut out, self.offset);
        out.put_slice(&self.bytes);
        out.into()
    }

    /// Reads a datagram, if it is of this kind.
    pub fn parse(datagram: &Bytes) -> Option<Self> {
        let mut bytes = (datagram.first() == Some(&CONTROL_COPY)).then(|| datagram.slice(1..))?;
        Some(Self { offset: get_varint(&mut bytes).ok()?, bytes })
    }
}

/// The datagram that carries an audio packet.
pub fn encode_audio(packet: &[u8]) -> Bytes {
    [&[AUDIO], packet].concat().into()
}

/// A datagram from host to player.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Downlink {
    /// An audio packet.
    Audio(Bytes),
    /// The host's view of the link.
    Status(Status),
    /// A part of a frame.
    Slice(Slice),
}

impl Downlink {
    /// Reads a datagram. One of an unknown kind is malformed too, and a player ignores both.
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
