//! Ondine's own framing: parameters, a tag, a record or a run for every slot, and a checksum.

use std::ops::Range;

use super::flags::Flags;
use super::frame::{self, CHECKSUM_BYTES, Parts, first_position, split_tag};
use super::framing::{Body, Framing, Margins, SizeModel, Unsealed};
use super::parameters::SIGNATURE;
use super::record::{HEAD_BYTES, Records, empty_run_bytes, empty_runs};
use super::tag::Tag;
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
        let Margins { before, after } = self.margins(geometry, 0..geometry.tiles);
        before + empty_run_bytes(0..geometry.tiles) + after
    }

    fn margins(&self, geometry: &Geometry, slots: Range<usize>) -> Margins {
        // Motion takes at least one run.
        let motion = if geometry.parameters.is_predicted() { HEAD_BYTES } else { 0 };
        Margins {
            before: geometry.parameters.header_bytes() + motion + empty_run_bytes(0..slots.start),
            after: empty_run_bytes(slots.end..geometry.slots) + CHECKSUM_BYTES,
        }
    }

    fn seal<'a>(&self, geometry: &Geometry, frame: Unsealed<'a>) -> &'a [u8] {
        let Unsealed { bytes, slots, written, .. } = frame;
        write_runs(bytes, geometry.parameters.header_bytes(), 0..slots.start);
        let end = write_runs(bytes, written.end, slots.end..geometry.slots);
        let bytes = &mut bytes[..end + CHECKSUM_BYTES];
        frame::seal(
            bytes,
            &geometry.parameters,
            Tag { steps: written.steps, ..Tag::default() },
            Flags::default(),
        );
        bytes
    }

    fn tag(&self, geometry: &Geometry, frame: &[u8]) -> u32 {
        split_tag(&geometry.parameters, &frame[Parameters::BYTES..])
            .map_or(0, |(tag, _)| tag.into())
    }

    fn next_boundary(
        &self,
        geometry: &Geometry,
        frame: &[u8],
        last: Option<Boundary>,
    ) -> Option<Boundary> {
        let Some(Boundary { offset, tile }) = last else {
            let tile = first_position(geometry, self.tag(geometry, frame).into()) as u32;
            return Some(Boundary { offset: geometry.parameters.header_bytes() as u32, tile });
        };
        let mut records = Records::new(geometry, [0; 2], tile as usize, &frame[offset as usize..]);
        let end = records.next()?.ok()?.payload.end;
        Some(Boundary { offset: offset + end as u32, tile: records.next_position()? as u32 })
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
        split_tag(&geometry.parameters, after_parameters)
            .map_or(Body::EMPTY, |(tag, records)| body(geometry, tag, records))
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

fn body<'a>(geometry: &Geometry, tag: Tag, records: &'a [u8]) -> Body<'a> {
    Body { tag: tag.into(), first: first_position(geometry, tag) as u32, records }
}

/// Refuses a frame of another stream than the one with this geometry.
fn body_of<'a>(parts: &Parts<'a>, geometry: &Geometry) -> Result<Body<'a>, Error> {
    let body = body(geometry, parts.tag, parts.rest);
    (parts.parameters == geometry.parameters).then_some(body).ok_or(Error::FormatChanged)
}

/// Leaves `slots` empty from byte `start` on, and returns where that ends.
fn write_runs(frame: &mut [u8], start: usize, slots: Range<usize>) -> usize {
    empty_runs(slots).fold(start, |offset, head| {
        frame[offset..][..HEAD_BYTES].copy_from_slice(&head);
        offset + HEAD_BYTES
    })
}
