//! Ondine's own framing: parameters, two steps, a record or a run for every slot, and a checksum.

use std::ops::Range;

use super::frame::{self, CHECKSUM_BYTES, HEADER_BYTES, Parts};
use super::framing::{Body, Framing, Margins, SizeModel, Unsealed};
use super::parameters::SIGNATURE;
use super::record::{HEAD_BYTES, Records, empty_runs};
use crate::geometry::{Geometry, MAX_TREE_BYTES};
use crate::slots::Slots;
use crate::store::Store;
use crate::{Boundary, Error, Format, Fragment, Parameters};

pub struct OndineFraming;

impl Framing for OndineFraming {
    fn signature(&self) -> [u8; 4] {
        SIGNATURE
    }

    fn check_format(&self, _: &Format) -> Result<(), Error> {
        Ok(())
    }

    fn check_lossless(&self) -> Result<(), Error> {
        Ok(())
    }

    fn refers_to_earlier_frames(&self) -> bool {
        true
    }

    fn sends_header_in_packets(&self) -> bool {
        false
    }

    fn size_model(&self) -> SizeModel {
        SizeModel::Tree
    }

    fn mid_grey(&self, parameters: &Parameters) -> i32 {
        1 << (parameters.precision - 1)
    }

    fn equivalent_step(&self, step: u8) -> u8 {
        step
    }

    fn head_bytes(&self) -> usize {
        HEAD_BYTES
    }

    fn max_tile_bytes(&self) -> usize {
        MAX_TREE_BYTES
    }

    fn minimum_budget(&self, geometry: &Geometry) -> usize {
        HEADER_BYTES + run_bytes(0..geometry.tiles) + run_bytes(geometry.blocks()) + CHECKSUM_BYTES
    }

    fn margins(&self, geometry: &Geometry, slots: Range<usize>) -> Margins {
        Margins {
            before: HEADER_BYTES + run_bytes(0..slots.start),
            after: run_bytes(slots.end..geometry.slots) + CHECKSUM_BYTES,
        }
    }

    fn seal<'a>(&self, geometry: &Geometry, frame: Unsealed<'a>) -> &'a [u8] {
        let Unsealed { bytes, slots, written, .. } = frame;
        write_runs(bytes, HEADER_BYTES, 0..slots.start);
        let end = write_runs(bytes, written.end, slots.end..geometry.slots);
        let bytes = &mut bytes[..end + CHECKSUM_BYTES];
        frame::seal(bytes, &geometry.parameters, written.steps);
        bytes
    }

    fn tag(&self, frame: &[u8]) -> u16 {
        u16::from_le_bytes([frame[HEADER_BYTES - 2], frame[HEADER_BYTES - 1]])
    }

    fn next_boundary(
        &self,
        geometry: &Geometry,
        frame: &[u8],
        last: Option<Boundary>,
    ) -> Option<Boundary> {
        let Some(Boundary { offset, tile }) = last else {
            return Some(Boundary { offset: HEADER_BYTES as u32, tile: 0 });
        };
        let record = Records::new(geometry, [0; 2], tile as usize, &frame[offset as usize..])
            .next()?
            .ok()?;
        let next =
            Boundary { offset: offset + record.payload.end as u32, tile: record.slots.end as u32 };
        (record.slots.end < geometry.slots).then_some(next)
    }

    fn open<'a>(
        &self,
        geometry: &Geometry,
        frame: &'a [u8],
        _: &mut [bool],
    ) -> Result<Body<'a>, Error> {
        let parts = Parts::checked(frame)?;
        let body = body_of(&parts, geometry)?;
        parts.check_records(geometry)?;
        Ok(body)
    }

    fn open_damaged<'a>(&self, geometry: &Geometry, frame: &'a [u8]) -> Result<Body<'a>, Error> {
        body_of(&Parts::lenient(frame)?, geometry)
    }

    fn open_any<'a>(&self, geometry: &Geometry, frame: &'a [u8]) -> Body<'a> {
        let after_parameters = match Parameters::split(frame) {
            Ok((parameters, rest)) if parameters == geometry.parameters => rest,
            // The length of the extensions cannot be trusted either, and encoders write none.
            _ => frame.get(Parameters::BYTES..).unwrap_or_default(),
        };
        let Some((&steps, records)) = after_parameters.split_first_chunk() else {
            return Body::EMPTY;
        };
        Body { tag: u16::from_le_bytes(steps), records }
    }

    fn apply<'a>(
        &self,
        store: &'a mut Store,
        geometry: &Geometry,
        tag: u16,
        fragments: &mut dyn Iterator<Item = Fragment<'_>>,
    ) -> Slots<'a> {
        store.update(geometry, tag.to_le_bytes(), fragments)
    }
}

/// Refuses a frame of another stream than the one with this geometry. A decoder reads every version.
fn body_of<'a>(parts: &Parts<'a>, geometry: &Geometry) -> Result<Body<'a>, Error> {
    let expected = Parameters { version: parts.parameters.version, ..geometry.parameters };
    let body = Body { tag: u16::from_le_bytes(parts.steps), records: parts.rest };
    (parts.parameters == expected).then_some(body).ok_or(Error::FormatChanged)
}

fn run_bytes(slots: Range<usize>) -> usize {
    HEAD_BYTES * empty_runs(slots).count()
}

/// Leaves `slots` empty from byte `start` on, and returns where that ends.
fn write_runs(frame: &mut [u8], start: usize, slots: Range<usize>) -> usize {
    empty_runs(slots).fold(start, |offset, head| {
        frame[offset..][..HEAD_BYTES].copy_from_slice(&head);
        offset + HEAD_BYTES
    })
}
