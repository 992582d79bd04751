//! PyroWave's framing: a header, and a block for each tile that is not empty.

use std::ops::Range;

use super::{Limit, MAX_BLOCK_BYTES, frame, header};
use crate::geometry::Geometry;
use crate::slots::Slots;
use crate::store::Store;
use crate::syntax::framing::{Body, Framing, Margins, SizeModel, Unsealed};
use crate::{Boundary, Error, Format, Fragment, Parameters};

/// PyroWave rebuilds a magnitude half a step up, so it takes a step this many eighths of an octave finer
/// to be as good.
const FINER_STEP: u8 = 3;

pub struct PyroWaveFraming;

impl Framing for PyroWaveFraming {
    /// The parameters of such a stream travel beside its frames, and never in them.
    fn signature(&self) -> [u8; 4] {
        *b"ONPW"
    }

    fn check_format(&self, format: &Format) -> Result<(), Error> {
        Ok(header::check(format)?)
    }

    fn check_lossless(&self) -> Result<(), Error> {
        Err(Limit::Lossless.into())
    }

    fn refers_to_earlier_frames(&self) -> bool {
        false
    }

    fn sends_header_in_packets(&self) -> bool {
        true
    }

    fn size_model(&self) -> SizeModel {
        SizeModel::BitPlanes
    }

    /// Halfway from the least code value to the greatest: 127.5 at 8 bits.
    fn mid_grey(&self, parameters: &Parameters) -> i32 {
        ((i32::from(parameters.format.max_sample()) << parameters.fraction_bits()) + 1) / 2
    }

    fn equivalent_step(&self, step: u8) -> u8 {
        step - FINER_STEP
    }

    /// A block has its header within it.
    fn head_bytes(&self) -> usize {
        0
    }

    fn max_tile_bytes(&self) -> usize {
        MAX_BLOCK_BYTES
    }

    fn minimum_budget(&self, _: &Geometry) -> usize {
        header::BYTES
    }

    fn margins(&self, _: &Geometry, _: Range<usize>) -> Margins {
        Margins { before: header::BYTES, after: 0 }
    }

    fn seal<'a>(&self, geometry: &Geometry, unsealed: Unsealed<'a>) -> &'a [u8] {
        let bytes = &mut unsealed.bytes[..unsealed.written.end];
        frame::seal(bytes, &geometry.parameters.format, unsealed.number);
        bytes
    }

    fn tag(&self, _: &Geometry, bytes: &[u8]) -> u32 {
        frame::find_header(bytes).map_or(0, |(_, sequence)| sequence.into())
    }

    fn next_boundary(
        &self,
        _: &Geometry,
        bytes: &[u8],
        last: Option<Boundary>,
    ) -> Option<Boundary> {
        let start = last.map_or(0, |last| last.offset);
        let next = frame::boundaries(&bytes[start as usize..]).nth(last.is_some().into())?;
        Some(Boundary { offset: start + next.offset, ..next })
    }

    fn open<'a>(
        &self,
        geometry: &Geometry,
        bytes: &'a [u8],
        seen: &mut [bool],
    ) -> Result<Body<'a>, Error> {
        frame::check(bytes, &geometry.parameters.format, seen)?;
        self.open_damaged(geometry, bytes)
    }

    fn open_damaged<'a>(&self, geometry: &Geometry, bytes: &'a [u8]) -> Result<Body<'a>, Error> {
        Ok(Body {
            tag: frame::sequence(bytes, &geometry.parameters.format)?.into(),
            first: 0,
            records: bytes,
        })
    }

    /// Under a header for another size, the numbers of the blocks mean other tiles, so none is used.
    fn open_any<'a>(&self, geometry: &Geometry, bytes: &'a [u8]) -> Body<'a> {
        self.open_damaged(geometry, bytes).unwrap_or(Body::EMPTY)
    }

    /// The format says that a missing block is zero, so nothing is kept or concealed.
    fn apply<'a>(
        &self,
        store: &'a mut Store,
        geometry: &Geometry,
        tag: u16,
        fragments: &mut dyn Iterator<Item = Fragment<'_>>,
    ) -> Slots<'a> {
        store.replace(
            fragments.flat_map(|fragment| frame::blocks(fragment.bytes, tag as u8, geometry.tiles)),
        )
    }
}
