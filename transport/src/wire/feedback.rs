//! The one datagram from player to host: what arrived, when, and what was decoded.

use bytes::{Buf, BufMut, Bytes};

use super::{Malformed, get_varint, put_varint, require};

const FEEDBACK: u8 = 0x03;

// With these three limits the largest feedback fits any QUIC path.

/// The most datagrams that one feedback reports on.
pub const MAX_REPORTED: usize = 4096;
/// The most arrival times in one feedback.
pub const MAX_SAMPLES: usize = 32;
/// The most confirmed frames in one feedback.
pub const MAX_CONFIRMED: usize = 8;

/// When one datagram arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// Its sequence number is `end - back`.
    pub back: u16,
    /// It arrived at `clock - age_us`.
    pub age_us: u32,
}

/// A player's report to its host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Feedback {
    /// The player's clock when it sent this.
    pub clock: u32,
    /// The sequence number after the last one reported.
    pub end: u16,
    /// Whether each datagram before `end` arrived, oldest first.
    pub received: Vec<bool>,
    /// The arrival times of some of them, oldest first.
    pub samples: Vec<Sample>,
    /// Frames lately decoded whole, oldest first.
    pub confirmed: Vec<u64>,
}

impl Feedback {
    /// The datagram's bytes.
    pub fn encode(&self) -> Bytes {
        let mut out = vec![FEEDBACK];
        out.put_u32(self.clock);
        out.put_u16(self.end);
        put_varint(&mut out, self.received.len() as u64);
        for bits in self.received.chunks(8) {
            out.put_u8(bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit)));
        }
        out.put_u8(self.samples.len() as u8);
        for sample in &self.samples {
            put_varint(&mut out, sample.back.into());
            put_varint(&mut out, sample.age_us.into());
        }
        for &number in &self.confirmed {
            put_varint(&mut out, number);
        }
        out.into()
    }

    /// Reads a datagram.
    pub fn parse(mut bytes: Bytes) -> Result<Self, Malformed> {
        require(bytes.try_get_u8()? == FEEDBACK)?;
        let mut feedback =
            Self { clock: bytes.try_get_u32()?, end: bytes.try_get_u16()?, ..Self::default() };
        let count: usize = get_varint(&mut bytes)?;
        require(count <= MAX_REPORTED && count.div_ceil(8) <= bytes.len())?;
        feedback.received = (0..count).map(|bit| bytes[bit / 8] >> (bit % 8) & 1 == 1).collect();
        bytes.advance(count.div_ceil(8));
        let samples = bytes.try_get_u8()?.into();
        require(samples <= MAX_SAMPLES)?;
        for _ in 0..samples {
            let sample = Sample { back: get_varint(&mut bytes)?, age_us: get_varint(&mut bytes)? };
            require((1..=count).contains(&sample.back.into()))?;
            require(feedback.samples.last().is_none_or(|last| last.back > sample.back))?;
            feedback.samples.push(sample);
        }
        while !bytes.is_empty() {
            require(feedback.confirmed.len() < MAX_CONFIRMED)?;
            feedback.confirmed.push(get_varint(&mut bytes)?);
        }
        Ok(feedback)
    }
}
