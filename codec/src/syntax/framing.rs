//! What the code that all syntaxes share asks of each of them.
//!
//! A syntax's tiles are coded by the back ends, each of which has a tile coder for it. Everything else
//! that sets it apart is here.

use std::ops::Range;

use crate::geometry::Geometry;
use crate::slots::Slots;
use crate::store::Store;
use crate::{Boundary, Error, Format, Fragment, Parameters};

/// The bytes of a frame that lie before a back end's records, and after them.
#[derive(Clone, Copy)]
pub struct Margins {
    pub before: usize,
    pub after: usize,
}

/// What a back end reports of the records that it has written.
#[derive(Clone, Copy, Debug)]
pub struct Written {
    /// Where the records end.
    pub end: usize,
    pub steps: [u8; 2],
    /// Whether a frame of a stream had more bytes than its tiles needed.
    pub spare: bool,
}

/// A frame whose records are written, and which still lacks what goes around them.
pub struct Unsealed<'a> {
    /// A buffer that the whole frame fits.
    pub bytes: &'a mut [u8],
    /// The slots that the records describe. The others are empty.
    pub slots: Range<usize>,
    pub written: Written,
    /// How many frames the encoder made before this one.
    pub number: u64,
}

/// A frame as a decoder takes it in: its [tag](crate::CodedFrame::tag), and its records.
pub struct Body<'a> {
    pub tag: u32,
    /// The position of the first record.
    pub first: u32,
    pub records: &'a [u8],
}

impl Body<'_> {
    /// A frame of which nothing can be used.
    pub const EMPTY: Self = Self { tag: 0, first: 0, records: &[] };
}

/// How the size of a tile's payload follows from its coefficients. The survey shader takes the number.
#[derive(Clone, Copy)]
pub enum SizeModel {
    /// A quadtree of bit lengths.
    Tree = 0,
    /// Raw bit planes, a byte for each plane of each 4x2 cell.
    BitPlanes = 1,
}

/// How one syntax lays out its frames.
pub trait Framing: Sync {
    /// The four bytes that start the [parameters](Parameters::to_bytes) of a stream.
    fn signature(&self) -> [u8; 4];

    /// Refuses a format that is within Ondine's limits but beyond this syntax's.
    fn check_format(&self, format: &Format) -> Result<(), Error>;

    /// Refuses to code losslessly if the syntax has no exact blocks.
    fn check_lossless(&self) -> Result<(), Error>;

    /// Whether a frame can be predicted from an earlier one.
    fn refers_to_earlier_frames(&self) -> bool;

    /// Whether a fragment may start with the header, and not only at a boundary.
    fn sends_header_in_packets(&self) -> bool;

    /// How the rate control is to estimate the size of this syntax's tiles.
    fn size_model(&self) -> SizeModel;

    /// What is subtracted from a shifted sample to centre it on zero.
    fn mid_grey(&self, parameters: &Parameters) -> i32;

    /// The frame step at which this syntax gives the quality that Ondine's gives at `step`.
    fn equivalent_step(&self, step: u8) -> u8;

    /// The bytes that each record has before its payload. With none, empty slots take no bytes at all.
    fn head_bytes(&self) -> usize;

    /// The most bytes of a tile's payload that a decoder can come to read.
    fn max_tile_bytes(&self) -> usize;

    /// The size of a frame in which every slot is empty.
    fn minimum_budget(&self, geometry: &Geometry) -> usize;

    /// What a frame needs around the records of `slots`.
    fn margins(&self, geometry: &Geometry, slots: Range<usize>) -> Margins;

    /// Fills in the margins, and returns the whole frame.
    fn seal<'a>(&self, geometry: &Geometry, frame: Unsealed<'a>) -> &'a [u8];

    /// The tag of a frame that [`Self::seal`] made.
    fn tag(&self, geometry: &Geometry, frame: &[u8]) -> u32;

    /// The boundary of such a frame that follows `last`, or with none its first.
    fn next_boundary(
        &self,
        geometry: &Geometry,
        frame: &[u8],
        last: Option<Boundary>,
    ) -> Option<Boundary>;

    /// Refuses a frame that is not whole and valid. `seen` is room for a mark for each tile.
    fn open<'a>(
        &self,
        geometry: &Geometry,
        frame: &'a [u8],
        seen: &mut [bool],
    ) -> Result<Body<'a>, Error>;

    /// Refuses only a frame whose header cannot be used.
    fn open_damaged<'a>(&self, geometry: &Geometry, frame: &'a [u8]) -> Result<Body<'a>, Error>;

    /// Refuses nothing: whatever the header says, the frame is taken to be one of this stream.
    fn open_any<'a>(&self, geometry: &Geometry, frame: &'a [u8]) -> Body<'a>;

    /// Applies what arrived of a frame to the decoder's store, and returns the payloads to show.
    fn apply<'a>(
        &self,
        store: &'a mut Store,
        geometry: &Geometry,
        tag: u16,
        fragments: &mut dyn Iterator<Item = Fragment<'_>>,
    ) -> Slots<'a>;
}
