//! The decoder's memory: the last payload received for each slot.
//!
//! Keeping payloads, not coefficients, lets concealment work alike on every back end. So do the
//! unchanged runs of version 1, which the format allows but Ondine's encoders do not write.

use std::ops::Range;

use crate::conceal::{Conceal, Evidence};
use crate::geometry::Geometry;
use crate::slots::{Arrival, Entry, Slots};
use crate::syntax::record::{Kind, Records};
use crate::{Fragment, Sampling};

#[derive(Default)]
struct SlotBuffer {
    entries: Vec<Entry>,
    data: Vec<u8>,
}

impl SlotBuffer {
    fn new(geometry: &Geometry) -> Self {
        let data = Vec::with_capacity(usual_payload_bytes(geometry));
        Self { entries: vec![Entry::default(); geometry.slots], data }
    }

    fn slots(&self) -> Slots<'_> {
        Slots { entries: &self.entries, data: &self.data }
    }

    fn clear(&mut self) {
        self.data.clear();
        self.entries.fill(Entry::default());
    }

    fn put(&mut self, slot: usize, step: u8, payload: &[u8]) {
        let (offset, bytes) = (self.data.len() as u32, payload.len() as u16);
        self.entries[slot] = Entry { offset, bytes, step, present: 1 };
        self.data.extend_from_slice(payload);
    }
}

/// The bytes to reserve for one picture's payloads. It is more than pure noise takes at any rate,
/// so only a contrived frame makes the buffer grow.
pub fn usual_payload_bytes(geometry: &Geometry) -> usize {
    let samples: usize = geometry.planes.iter().map(|plane| plane.padded.0 * plane.padded.1).sum();
    samples * usize::from(geometry.parameters.precision + 4) / 8
}

pub struct Store {
    held: SlotBuffer,
    /// The frame that is being taken in. Until that is finished, it changes nothing but this and `arrivals`.
    incoming: SlotBuffer,
    arrivals: Vec<Arrival>,
    /// Slots that went missing, and whose held payload no longer fits the picture.
    hidden: Vec<bool>,
    /// See [`Evidence::was_changing`].
    was_changing: Vec<bool>,
    conceal: Conceal,
    shown: Vec<Entry>,
}

impl Store {
    pub fn new(geometry: &Geometry, conceal: Conceal) -> Self {
        Self {
            held: SlotBuffer::new(geometry),
            incoming: SlotBuffer::new(geometry),
            arrivals: vec![Arrival::Missing; geometry.slots],
            hidden: vec![false; geometry.slots],
            was_changing: vec![false; geometry.tiles],
            conceal,
            shown: vec![Entry::default(); geometry.slots],
        }
    }

    /// Forgets every frame.
    pub fn clear(&mut self) {
        self.held.clear();
        self.hidden.fill(false);
        self.was_changing.fill(false);
    }

    /// Takes in what arrived of a frame of version 1, and returns the payloads to show.
    ///
    /// A fragment counts up to its first invalid record, and of two records for a slot the first counts.
    pub fn update<'a>(
        &mut self,
        geometry: &Geometry,
        steps: [u8; 2],
        fragments: impl IntoIterator<Item = Fragment<'a>>,
    ) -> Slots<'_> {
        self.start_frame();
        for Fragment { first_tile, bytes } in fragments {
            for record in Records::new(geometry, steps, first_tile as usize, bytes).flatten() {
                let arrival =
                    if record.kind == Kind::Held { Arrival::Unchanged } else { Arrival::New };
                if !self.claim(record.slots.clone(), arrival) {
                    break;
                }
                if !record.kind.is_run() {
                    self.put(geometry, record.slots.start, record.step, &bytes[record.payload]);
                }
            }
        }
        self.finish_frame(geometry)
    }

    /// Starts a frame, of which nothing has arrived yet.
    pub fn start_frame(&mut self) {
        self.incoming.clear();
        self.arrivals.fill(Arrival::Missing);
    }

    /// Notes that a record for `slots` has arrived. Refuses if one for any of them has already.
    pub fn claim(&mut self, slots: Range<usize>, arrival: Arrival) -> bool {
        let arrivals = &mut self.arrivals[slots];
        let is_first = arrivals.iter().all(|&arrival| arrival == Arrival::Missing);
        if is_first {
            arrivals.fill(arrival);
        }
        is_first
    }

    /// Holds a payload for a slot that has been claimed.
    pub fn put(&mut self, geometry: &Geometry, slot: usize, step: u8, payload: &[u8]) {
        self.incoming.put(
            slot,
            step,
            &payload[..payload.len().min(geometry.max_payload_bytes(slot))],
        );
    }

    /// What has arrived of the frame so far.
    pub fn arrivals(&self) -> &[Arrival] {
        &self.arrivals
    }

    /// The payloads that have arrived so far. They are the start of those that the finished frame shows.
    pub fn incoming_payloads(&self) -> &[u8] {
        &self.incoming.data
    }

    /// Conceals what has not arrived, and returns the payloads to show.
    pub fn finish_frame(&mut self, geometry: &Geometry) -> Slots<'_> {
        self.unhide_what_arrived();
        for (slot, &arrival) in self.arrivals.iter().enumerate() {
            if arrival != Arrival::New
                && let Some((step, payload)) = self.held.slots().get(slot)
            {
                self.incoming.put(slot, step, payload);
            }
        }

        self.hide_what_moved(geometry);
        std::mem::swap(&mut self.held, &mut self.incoming);
        for ((shown, &held), &hidden) in
            self.shown.iter_mut().zip(&self.held.entries).zip(&self.hidden)
        {
            *shown = if hidden { Entry::default() } else { held };
        }
        Slots { entries: &self.shown, data: &self.held.data }
    }

    /// Ends a frame that is not shown. What arrived of it is all that is held afterwards.
    pub fn pass_over_frame(&mut self) {
        self.unhide_what_arrived();
        std::mem::swap(&mut self.held, &mut self.incoming);
    }

    fn unhide_what_arrived(&mut self) {
        for (hidden, &arrival) in self.hidden.iter_mut().zip(&self.arrivals) {
            *hidden &= arrival == Arrival::Missing;
        }
    }

    /// Conceals the slots that are missing, and notes which tiles changed for the next frame's sake.
    fn hide_what_moved(&mut self, geometry: &Geometry) {
        let (arrivals, earlier, now) = (&self.arrivals, self.held.slots(), self.incoming.slots());
        if arrivals.contains(&Arrival::Missing) {
            let was_changing = &self.was_changing;
            (self.conceal)(
                Evidence { geometry, arrivals, earlier, now, was_changing },
                &mut self.hidden,
            );
        }
        for (tile, was_changing) in self.was_changing.iter_mut().enumerate() {
            match arrivals[tile] {
                Arrival::Missing => {}
                Arrival::Unchanged => *was_changing = false,
                Arrival::New => {
                    *was_changing = now.get(tile).is_some() && earlier.get(tile) != now.get(tile);
                }
            }
        }
    }

    /// Holds these tiles' payloads and nothing else. Of two for one tile, the first counts.
    pub fn replace<'a>(&mut self, tiles: impl Iterator<Item = (usize, &'a [u8])>) -> Slots<'_> {
        self.held.clear();
        for (tile, payload) in tiles {
            if self.held.entries[tile].present == 0 {
                self.held.put(tile, 0, payload);
            }
        }
        self.held.slots()
    }

    /// The share of the samples shown that come from exact blocks.
    pub fn exact_share(&self, geometry: &Geometry) -> f32 {
        let exact = geometry.blocks().filter(|&slot| self.shown[slot].present != 0);
        let samples: usize = exact.map(|slot| geometry.block(slot).size).map(|(w, h)| w * h).sum();
        let shared = geometry.parameters.format.sampling == Sampling::Rgb;
        let planes = geometry.planes.iter().take(if shared { 1 } else { 3 });
        samples as f32 / planes.map(|plane| plane.size.0 * plane.size.1).sum::<usize>() as f32
    }
}
