//! Puts frames together from slices, repairs them, and gives up on them in time.
//!
//! Memory is allocated only for slices that have arrived, so a header that claims a large frame
//! costs nothing.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use bytes::Bytes;
use web_time::Instant;

use crate::{
    Content, Fragment, MAX_FRAME_BYTES, erasure,
    wire::downlink::{Anchor, FrameHeader, Group, Slice},
};

/// Unfinished frames, and their bytes. Past either limit the oldest is given up on. The oldest may
/// also hold a copy of its leading bytes.
const MAX_PENDING_FRAMES: usize = 8;
const MAX_PENDING_BYTES: usize = 2 * MAX_FRAME_BYTES;
/// An incomplete frame is given up on after this long without a slice, even with no sign that the
/// host has sent all of it.
const SILENCE: Duration = Duration::from_millis(100);
/// Leading bytes are handed over in steps of at least this many. Each step wakes a thread, and a decoder
/// takes some tens of microseconds over what is left of the last.
const LEADING_STEP_BYTES: usize = 32 << 10;

/// How long to wait for a frame's missing slices once later ones have come.
#[derive(Clone, Copy, Default)]
pub(crate) struct Timeouts {
    pub reordering: Duration,
    pub resending: Duration,
}

pub(crate) struct Assembled {
    pub header: FrameHeader,
    pub content: Content,
    pub repaired: bool,
    pub arrived: Instant,
    pub assembled: Instant,
}

/// How many shards of each kind a frame has, whether received or restored.
#[derive(Clone, Copy, Default)]
struct ShardCounts {
    /// All data shards, the coarse ones included.
    data: usize,
    coarse: usize,
    parity: usize,
    coarse_parity: usize,
}

/// A frame of which some slices have arrived.
struct Pending {
    header: FrameHeader,
    shards: BTreeMap<usize, Bytes>,
    counts: ShardCounts,
    /// How many data shards it has from the first on, without a gap.
    leading_shards: usize,
    /// The bytes of those that have been handed over.
    joined: Vec<u8>,
    repaired: bool,
    arrived: Instant,
    /// The highest sequence number among its slices.
    sequence: u64,
    /// When it became known that the host had sent all of it.
    ended: Option<Instant>,
}

impl Pending {
    fn insert(&mut self, index: usize, shard: Bytes) -> bool {
        let layout = self.header.layout;
        if self.shards.contains_key(&index) {
            return false;
        }
        self.shards.insert(index, shard);
        if index < layout.data() {
            self.counts.data += 1;
            self.counts.coarse += usize::from(index < layout.coarse);
            while self.leading_shards < layout.data()
                && self.shards.contains_key(&self.leading_shards)
            {
                self.leading_shards += 1;
            }
        } else if index < layout.data() + layout.parity {
            self.counts.parity += 1;
        } else {
            self.counts.coarse_parity += 1;
        }
        true
    }

    fn is_whole(&self) -> bool {
        self.counts.data == self.header.layout.data()
    }

    fn repair(&mut self) {
        let layout = self.header.layout;
        let ShardCounts { data, coarse, parity, coarse_parity } = self.counts;
        // Restoring the coarse shards first may give the whole frame's code the shards it lacks.
        if data + parity < layout.data()
            && coarse < layout.coarse
            && coarse + coarse_parity >= layout.coarse
        {
            self.restore(layout.coarse_group());
        }
        let data = self.counts.data;
        if data < layout.data() && data + parity >= layout.data() {
            self.restore(layout.whole_group());
        }
    }

    fn restore(&mut self, group: Group) {
        let layout = self.header.layout;
        let present =
            self.shards.range(..group.data).chain(self.shards.range(group.parity.clone()));
        let present = present.map(|(&index, shard)| (index, shard));
        for (index, shard) in
            erasure::restore(&group, layout.padded_bytes(), present).unwrap_or_default()
        {
            self.repaired |= self.insert(index, shard.slice(..layout.shard_bytes(index)));
        }
    }

    fn deadline(&self, timeouts: Timeouts) -> Instant {
        match self.ended {
            Some(ended) if self.header.resend_offered => {
                ended + timeouts.reordering + timeouts.resending
            }
            Some(ended) => ended + timeouts.reordering,
            None => self.arrived + SILENCE,
        }
    }

    fn bytes(&self) -> usize {
        self.shards.len() * self.header.layout.padded_bytes()
    }

    fn has_leading_step(&self) -> bool {
        self.leading_shards * self.header.layout.stride >= self.joined.len() + LEADING_STEP_BYTES
    }

    /// Adds the leading shards that are new to `joined`. Every data shard but the last is full.
    fn join(&mut self) {
        let layout = self.header.layout;
        self.joined.reserve_exact(layout.length - self.joined.len());
        for (_, shard) in self.shards.range(self.joined.len() / layout.stride..self.leading_shards)
        {
            self.joined.extend_from_slice(Anchor::split(shard).1);
        }
    }

    fn content(&mut self) -> Content {
        if self.is_whole() {
            self.join();
            return Content::Whole(std::mem::take(&mut self.joined).into());
        }
        let data = self.shards.range(..self.header.layout.data());
        let mut runs: Vec<(u32, Vec<u8>)> = Vec::new();
        let mut continues_at = None;
        for (&index, shard) in data {
            let (anchor, share) = Anchor::split(shard);
            match (runs.last_mut(), anchor) {
                (Some((_, run)), _) if continues_at == Some(index) => run.extend_from_slice(share),
                (_, Some(anchor)) => runs.push((anchor.tile, share[anchor.offset..].to_vec())),
                (_, None) => continue,
            }
            continues_at = Some(index + 1);
        }
        let fragment =
            |(first_tile, run): (u32, Vec<u8>)| Fragment { first_tile, bytes: run.into() };
        Content::Fragments(runs.into_iter().map(fragment).collect())
    }
}

#[derive(Default)]
pub(crate) struct Reassembler {
    pending: BTreeMap<u64, Pending>,
    /// Frames below this number are finished or passed over.
    next_number: u64,
    /// By rising number. The caller takes them all after each call that may finish one.
    finished: VecDeque<Assembled>,
}

impl Reassembler {
    pub fn insert(&mut self, now: Instant, arrived: Instant, sequence: u64, slice: Slice) {
        let number = slice.frame.number;
        if number < self.next_number {
            return;
        }
        // A host whose path shrinks cuts the frame again, into smaller slices.
        if self
            .pending
            .get(&number)
            .is_some_and(|old| slice.frame.layout.stride < old.header.layout.stride)
        {
            self.pending.remove(&number);
        }
        let frame = self.pending.entry(number).or_insert_with(|| Pending {
            header: slice.frame,
            shards: BTreeMap::new(),
            counts: ShardCounts::default(),
            leading_shards: 0,
            joined: Vec::new(),
            repaired: false,
            arrived,
            sequence,
            ended: None,
        });
        if frame.header != slice.frame || !frame.insert(slice.index, slice.shard) {
            return;
        }
        frame.arrived = frame.arrived.max(arrived);
        frame.sequence = frame.sequence.max(sequence);
        frame.repaired |= slice.resent;
        frame.repair();
        if slice.index + 1 == frame.header.layout.slices() {
            frame.ended.get_or_insert(now);
        }
        if frame.is_whole() {
            self.finish_through(now, number);
        }
        for (_, older) in self.pending.range_mut(..number) {
            older.ended.get_or_insert(now);
        }
        while let Some(&oldest) = self.pending.keys().next()
            && (self.pending.len() > MAX_PENDING_FRAMES || self.bytes() > MAX_PENDING_BYTES)
        {
            self.finish_through(now, oldest);
        }
    }

    pub fn bytes(&self) -> usize {
        self.pending.values().map(Pending::bytes).sum()
    }

    /// Takes the sequence number of a status. The host sends those only between frames, so it has
    /// sent all of every earlier frame.
    pub fn end_before(&mut self, now: Instant, sequence: u64) {
        for frame in self.pending.values_mut().filter(|frame| frame.sequence < sequence) {
            frame.ended.get_or_insert(now);
        }
    }

    pub fn deadline(&self, timeouts: Timeouts) -> Option<Instant> {
        self.pending.values().map(|frame| frame.deadline(timeouts)).min()
    }

    /// Gives up on the frames whose time has passed.
    pub fn expire(&mut self, now: Instant, timeouts: Timeouts) {
        let overdue = self.pending.iter().rev().find(|(_, frame)| frame.deadline(timeouts) <= now);
        if let Some((&number, _)) = overdue {
            self.finish_through(now, number);
        }
    }

    /// Finishes every frame up to this number with the slices that it has.
    pub fn finish_through(&mut self, now: Instant, number: u64) {
        while let Some(entry) = self.pending.first_entry().filter(|entry| *entry.key() <= number) {
            let mut frame = entry.remove();
            self.next_number = frame.header.number + 1;
            self.finished.push_back(Assembled {
                header: frame.header,
                content: frame.content(),
                repaired: frame.repaired,
                arrived: frame.arrived,
                assembled: now,
            });
        }
    }

    /// The epoch of the frame that will be finished next, if enough of its leading bytes are new.
    pub fn leading_epoch(&self) -> Option<u32> {
        let oldest = self.pending.values().next()?;
        oldest.has_leading_step().then_some(oldest.header.epoch)
    }

    /// The offset of those bytes, and a copy of them.
    pub fn take_leading(&mut self) -> Option<(usize, Vec<u8>)> {
        let oldest = self.pending.values_mut().next()?;
        let offset = oldest.joined.len();
        oldest.join();
        Some((offset, oldest.joined[offset..].to_vec()))
    }

    pub fn pop(&mut self) -> Option<Assembled> {
        self.finished.pop_front()
    }
}
