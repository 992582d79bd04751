//! One frame's orders, and the bytes that they commit however they resolve.
//!
//! A back end must fit its budget whichever slots turn out to have changed, so each slot that it may
//! give a record of its own is paid for in advance. A small budget cannot pay that for every slot
//! that the decoder holds. Such slots are *spliced*: the back end is told to leave them empty, and
//! they are called unchanged afterwards, once it is known how many runs that takes.

use std::ops::Range;

use super::Order;
use crate::geometry::Geometry;
use crate::syntax::record::{HEAD_BYTES, empty_runs};

const HEAD: u32 = HEAD_BYTES as u32;
/// This part of the budget is set aside for the runs that changes among spliced slots add.
const SPLICING_MARGIN: u32 = 32;

pub struct Schedule {
    orders: Vec<Order>,
    spliced: Vec<bool>,
    /// The slots that the back end may set apart from an empty run.
    paid: Vec<bool>,
    /// The bytes of the runs that leave every slot empty.
    least_bytes: u32,
    /// What is left of the budget.
    room: u32,
}

impl Schedule {
    pub fn new(geometry: &Geometry) -> Self {
        let runs = empty_runs(0..geometry.tiles).chain(empty_runs(geometry.blocks()));
        Self {
            orders: vec![Order::Empty; geometry.slots],
            spliced: vec![false; geometry.slots],
            paid: vec![false; geometry.slots],
            least_bytes: HEAD * runs.count() as u32,
            room: 0,
        }
    }

    /// Starts a frame in which every tile is coded and every block is empty.
    pub fn start(&mut self, geometry: &Geometry, budget: u32) {
        self.orders[..geometry.tiles].fill(Order::Code);
        self.orders[geometry.blocks()].fill(Order::Empty);
        self.spliced.fill(false);
        self.paid.fill(false);
        self.room = budget.saturating_sub(self.least_bytes);
    }

    pub fn orders(&self) -> &[Order] {
        &self.orders
    }

    pub fn room(&self) -> u32 {
        self.room
    }

    pub fn is_spliced(&self, slot: usize) -> bool {
        self.spliced[slot]
    }

    /// Leaves a tile empty unless it has changed.
    pub fn leave_empty(&mut self, tile: usize) {
        self.orders[tile] = Order::Empty;
    }

    /// Has a slot called unchanged, if it is, without the back end's knowing.
    pub fn splice(&mut self, slot: usize) {
        (self.orders[slot], self.spliced[slot]) = (Order::Empty, true);
    }

    /// Gives a slot an order that may need a record, if that leaves `floor` bytes of room.
    pub fn try_order(&mut self, slot: usize, order: Order, floor: u32) -> bool {
        let body = if let Order::Repeat(bytes) = order { bytes.into() } else { 0 };
        // A record has a head of its own and starts a run after it, unless a neighbour has paid.
        let has_paid = |slot: Option<usize>| slot.and_then(|at| self.paid.get(at)) == Some(&true);
        let heads = [slot.checked_sub(1), Some(slot + 1)].map(|at| u32::from(!has_paid(at)));
        let cost = body + HEAD * (heads[0] + heads[1]);
        let fits = self.room >= floor + cost;
        if fits {
            (self.orders[slot], self.spliced[slot], self.paid[slot]) = (order, false, true);
            self.room -= cost;
        }
        fits
    }

    /// Lets the back end keep all the spliced `slots` that are `wanted`, if that leaves `floor` bytes
    /// of room, and otherwise none of them.
    pub fn try_keep(&mut self, slots: Range<usize>, wanted: impl Fn(usize) -> bool, floor: u32) {
        let is_kept = |spliced: &[bool], slot| spliced[slot] && wanted(slot);
        let (mut heads, mut follows_kept) = (0, false);
        for slot in slots.clone() {
            let kept = is_kept(&self.spliced, slot);
            heads += u32::from(kept) * if follows_kept { 1 } else { 2 };
            follows_kept = kept;
        }
        if self.room < floor + HEAD * heads {
            return;
        }
        self.room -= HEAD * heads;
        for slot in slots {
            if is_kept(&self.spliced, slot) {
                (self.orders[slot], self.spliced[slot], self.paid[slot]) =
                    (Order::Keep, false, true);
            }
        }
    }

    /// Withholds from the back end the bytes that splicing will probably take, and returns them.
    pub fn reserve_for_splicing(&mut self) -> u32 {
        let spliced = self.spliced.iter().filter(|&&spliced| spliced).count() as u32;
        let edges = self.spliced.windows(2).filter(|pair| pair[0] != pair[1]).count() as u32;
        let likely = HEAD * edges + self.room / SPLICING_MARGIN;
        self.withhold(likely.min(2 * HEAD * spliced).min(self.room / 2))
    }

    /// Takes up to `bytes` from the room, and returns what it took.
    pub fn withhold(&mut self, bytes: u32) -> u32 {
        let taken = bytes.min(self.room);
        self.room -= taken;
        taken
    }
}
