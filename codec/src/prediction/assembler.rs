//! Turns what arrived of a frame of version 2 into a back end's work, and keeps track of the pictures
//! and the hidden blocks that a decoder holds.
//!
//! A frame is started, taken in piece by piece, and finished. Only finishing it changes what the decoder
//! holds, so one that is still arriving can be given up for another.

use std::ops::Range;

use crate::geometry::{Geometry, TILE_AREA};
use crate::job::Compensation;
use crate::motion::coding::{self, Differences};
use crate::motion::{Field, Motion};
use crate::slots::{Arrival, Slots};
use crate::store::Store;
use crate::syntax::record::{Coding, Kind, Record, Records};
use crate::syntax::tag::{PictureId, REFERENCE_PLACES, Tag};
use crate::{Boundary, Fragment};

/// The most frames in a row that are passed over to keep an exact picture from being spoilt.
const MOST_PASSED_OVER: u32 = 15;

/// Reads the three trees of a motion tile's payload.
pub type UnpackMotion = Box<dyn FnMut(&[u8], &mut Differences) + Send>;

#[derive(Clone, Default)]
struct HiddenBlock {
    /// With no bytes, it is a block of zeros.
    payload: Vec<u8>,
    /// Whether the last record for the block showed this.
    is_shown: bool,
}

/// What the frame that is being taken in has brought, beside the payloads in the store.
struct Incoming {
    field: Field,
    has_motion: Vec<bool>,
    /// The kind and the slots of each record for blocks, and where its payload lies in `hidden_payloads`.
    blocks: Vec<(Kind, Range<usize>, Range<usize>)>,
    hidden_payloads: Vec<u8>,
}

pub struct Assembler {
    unpack_motion: UnpackMotion,
    /// A motion tile that is lost stays as it was in the frame before.
    field: Field,
    incoming: Incoming,
    hidden: Vec<HiddenBlock>,
    /// In each place, the picture that is kept there and its buffer.
    kept: [Option<(PictureId, usize)>; REFERENCE_PLACES],
    /// The buffer of the picture that is shown.
    shown: Option<usize>,
    /// Whether the last frame had a reference.
    was_predicted: bool,
    /// The [`Tag::exactness`] of the picture that is shown.
    exactness: u8,
    /// How many frames in a row have left that picture as it was.
    passed_over: u32,
}

impl Assembler {
    pub fn new(geometry: &Geometry, unpack_motion: UnpackMotion) -> Self {
        Self {
            unpack_motion,
            field: Field::new(&geometry.parameters.format),
            incoming: Incoming {
                field: Field::new(&geometry.parameters.format),
                has_motion: vec![false; geometry.motion_tiles],
                blocks: Vec::new(),
                hidden_payloads: Vec::new(),
            },
            hidden: vec![HiddenBlock::default(); geometry.blocks().len()],
            kept: [None; REFERENCE_PLACES],
            shown: None,
            was_predicted: false,
            exactness: 0,
            passed_over: 0,
        }
    }

    /// Whether the decoder has the picture that a frame with this tag is predicted from, if any.
    pub fn has_reference(&self, tag: Tag) -> bool {
        tag.reference.is_none_or(|id| self.buffer_of(id).is_some())
    }

    /// Lets go of every earlier picture, vector and hidden block, so that none of them can show in
    /// what follows.
    pub fn forget(&mut self) {
        (self.kept, self.shown, self.exactness) = ([None; REFERENCE_PLACES], None, 0);
        self.field.cells.fill(Motion::default());
        self.hidden.fill(HiddenBlock::default());
    }

    /// The share of the picture that the encoder says is exact.
    pub fn exact_share(&self) -> f32 {
        f32::from(self.exactness) / f32::from(Tag::ALL_EXACT)
    }

    /// Starts a frame with this tag, and gives up any that has not been finished.
    pub fn start(&mut self, store: &mut Store, tag: Tag) {
        store.start_frame();
        let Incoming { field, has_motion, blocks, hidden_payloads } = &mut self.incoming;
        field.cells.copy_from_slice(&self.field.cells);
        has_motion.fill(tag.reference.is_none());
        blocks.clear();
        hidden_payloads.clear();
    }

    /// Finishes the frame. Returns the work that makes its picture, or none if the last picture is better
    /// left as it is.
    ///
    /// The picture is kept for later frames only if the bytes are `sound` and nothing is missing, so an
    /// error is never passed on unnoticed.
    pub fn finish<'s>(
        &'s mut self,
        store: &'s mut Store,
        geometry: &Geometry,
        tag: Tag,
        is_sound: bool,
    ) -> Option<(Slots<'s>, Compensation<'s>)> {
        let is_predicted = tag.reference.is_some();
        // An old payload can stand in for a missing one only if both describe whole pictures.
        if std::mem::replace(&mut self.was_predicted, is_predicted) || is_predicted {
            store.clear();
        }
        std::mem::swap(&mut self.field, &mut self.incoming.field);
        self.update_hidden_blocks(store, geometry);

        let has_all_motion = !self.incoming.has_motion.contains(&false);
        let has_all_blocks = !store.arrivals()[geometry.blocks()].contains(&Arrival::Missing);
        let is_whole = is_sound
            && has_all_motion
            && self.has_reference(tag)
            && !store.arrivals().contains(&Arrival::Missing);
        let reference = tag.reference.and_then(|id| self.buffer_of(id).or(self.shown));
        if let Some(id) = tag.kept {
            self.kept[id.place()] = None;
        }

        // Without its motion or its blocks, a frame would take a desktop back to how the reference had it.
        let is_mostly_exact = self.exactness.min(tag.exactness) > Tag::ALL_EXACT / 2;
        if is_mostly_exact
            && !(has_all_motion && has_all_blocks)
            && self.passed_over < MOST_PASSED_OVER
        {
            self.passed_over += 1;
            store.pass_over_frame();
            return None;
        }
        // A held block whose record is lost goes on being shown. Only missing slots can be claimed.
        for (slot, block) in geometry.blocks().zip(&self.hidden) {
            if block.is_shown && store.claim(slot..slot + 1, Arrival::New) {
                store.put(geometry, slot, Coding::Alone as u8, &block.payload);
            }
        }

        let is_free = |&buffer: &usize| {
            Some(buffer) != reference && self.kept.iter().flatten().all(|kept| kept.1 != buffer)
        };
        let target = (0..).find(is_free).expect("only a few buffers are in use");
        if let Some(id) = tag.kept.filter(|_| is_whole) {
            self.kept[id.place()] = Some((id, target));
        }
        (self.shown, self.passed_over) = (Some(target), 0);
        self.exactness = if is_whole { tag.exactness } else { tag.exactness.min(self.exactness) };
        let reference = reference.map(|buffer| (buffer, &self.field));
        Some((store.finish_frame(geometry), Compensation { target, reference }))
    }

    fn buffer_of(&self, id: PictureId) -> Option<usize> {
        self.kept[id.place()].filter(|kept| kept.0 == id).map(|kept| kept.1)
    }

    /// Takes in a fragment of the frame, up to its first record that is cut or invalid, or is for a place
    /// that has had one. Returns where in the fragment that is.
    pub fn take(
        &mut self,
        store: &mut Store,
        geometry: &Geometry,
        tag: Tag,
        Fragment { first_tile, bytes }: Fragment<'_>,
    ) -> Boundary {
        let mut end = Boundary { offset: 0, tile: first_tile };
        for record in Records::new(geometry, tag.steps, first_tile as usize, bytes).flatten() {
            let Record { kind, slots, step, payload } = record;
            let next = Boundary { offset: payload.end as u32, tile: end.tile + slots.len() as u32 };
            let payload = &bytes[payload];
            if kind.is_motion() {
                let has_motion = &mut self.incoming.has_motion[slots.clone()];
                if has_motion.contains(&true) {
                    break;
                }
                has_motion.fill(true);
                slots.for_each(|tile| self.take_motion(kind, tile, payload));
            } else {
                if !store.claim(slots.clone(), Arrival::New) {
                    break;
                }
                if !kind.is_run() && kind != Kind::HiddenBlock {
                    store.put(geometry, slots.start, step, payload);
                }
                if slots.end > geometry.tiles {
                    self.note_blocks(geometry, kind, slots, payload);
                }
            }
            end = next;
        }
        end
    }

    fn note_blocks(
        &mut self,
        geometry: &Geometry,
        kind: Kind,
        slots: Range<usize>,
        payload: &[u8],
    ) {
        let Incoming { blocks, hidden_payloads, .. } = &mut self.incoming;
        let start = hidden_payloads.len();
        if kind == Kind::HiddenBlock {
            let length = payload.len().min(geometry.max_payload_bytes(slots.start));
            hidden_payloads.extend_from_slice(&payload[..length]);
        }
        blocks.push((
            kind,
            slots.start.max(geometry.tiles)..slots.end,
            start..hidden_payloads.len(),
        ));
    }

    /// Keeps the hidden blocks that the frame brought, and shows those that it asks for.
    fn update_hidden_blocks(&mut self, store: &mut Store, geometry: &Geometry) {
        for (kind, slots, payload) in self.incoming.blocks.drain(..) {
            for slot in slots {
                let block = &mut self.hidden[slot - geometry.tiles];
                block.is_shown = kind == Kind::Held;
                if block.is_shown {
                    store.put(geometry, slot, Coding::Alone as u8, &block.payload);
                } else if kind == Kind::HiddenBlock {
                    self.incoming.hidden_payloads[payload.clone()].clone_into(&mut block.payload);
                }
            }
        }
    }

    fn take_motion(&mut self, kind: Kind, tile: usize, payload: &[u8]) {
        let field = &mut self.incoming.field;
        match kind {
            Kind::CopiedMotion => coding::fill(Motion::default(), tile, field),
            Kind::StillMotion => coding::fill(Motion::STILL, tile, field),
            _ => {
                let mut differences = [[0; TILE_AREA]; 3];
                (self.unpack_motion)(payload, &mut differences);
                coding::rebuild(&differences, tile, field);
            }
        }
    }
}
