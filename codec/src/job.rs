//! What the encoder and the decoder ask of a back end.

use std::ops::Range;

use crate::geometry::Geometry;
use crate::motion::Field;
use crate::motion::Verdict;
use crate::motion::search::Settings;
use crate::slots::Slots;
use crate::syntax::framing::Written;
use crate::{Error, Layout, PictureRef};

/// What stays the same for every frame of an encoder. If its geometry
/// [is predicted](crate::Parameters::is_predicted), every job has a [`Prediction`].
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub geometry: &'a Geometry,
    pub layout: Layout,
    /// Every job's goal is the same variant as this one, though its number may differ.
    pub goal: Goal,
    /// The most bytes in a frame.
    pub capacity: usize,
}

/// What decides a frame's steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The most bytes for the job's records and its motion together.
    Budget(u32),
    Step(u8),
    /// No tiles. Without orders, every block is coded.
    Lossless,
}

/// One frame's work for a back end: the records of `slots`, written from byte `start` on.
pub struct Job<'a> {
    pub goal: Goal,
    pub slots: Range<usize>,
    pub start: usize,
    pub prediction: Option<Prediction<'a>>,
}

/// How a frame of version 2 relates to earlier ones.
///
/// A back end keeps pictures in numbered *buffers*, and makes each when a job first names it. An
/// encoder's buffer holds a frame's source, and the picture that a decoder makes of the frame.
#[derive(Clone, Copy)]
pub struct Prediction<'a> {
    /// The buffer for this frame.
    pub target: usize,
    /// Whether a later frame may be predicted from this one. If not, only its source is stored.
    pub is_kept: bool,
    /// The buffer to predict from.
    pub reference: Option<usize>,
    pub search: Settings,
    /// The most bytes for the motion, as [`Totals`](crate::motion::Totals) counts them.
    pub motion_room: u32,
    pub orders: Option<Orders<'a>>,
}

/// What to do about one exact block. The shaders use the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Order {
    /// Leave it to the wavelet.
    Empty = 0,
    /// It was exact in the last frame, so keep it exact if there is room.
    Update = 1,
    /// If it has not changed, send it hidden with the bytes that the tiles can spare.
    Offer = 2,
    /// The decoder holds it hidden. Show that if it has not changed, and otherwise update it.
    Show = 3,
}

/// The orders for a frame's exact blocks. `software/resolve.rs` says how they are carried out.
#[derive(Clone, Copy, Debug)]
pub struct Orders<'a> {
    /// One for each block.
    pub blocks: &'a [Order],
    /// The buffer whose source a block has or has not changed from. With none, all have changed.
    pub previous: Option<usize>,
    /// The most bytes for updates. If they need more, they are all left to the wavelet.
    pub update_room: u32,
    /// At a constant step, where orders are a trial of whether the frame should be lossless: updates may
    /// also take this many quarters of what the tiles would. The residual is taken as if there were no
    /// updates, and if they are kept there are no tiles.
    pub tile_quarters: u32,
    /// The most bytes for motion, updates and offers together.
    pub room: u32,
}

/// What a back end found out about an exact block, as flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct BlockStatus(pub u32);

impl BlockStatus {
    /// Its source differs from the last frame's.
    pub const CHANGED: u32 = 1;
    /// It has an order, all of it is copied from the reference, and the copy equals the source.
    pub const EXACT_COPY: u32 = 2;

    pub fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }
}

/// A frame's motion, as a back end has coded it.
#[derive(Clone, Copy)]
pub struct CodedMotion<'a> {
    pub verdict: Verdict,
    /// If the job had a reference, whatever the verdict: the bytes of each motion tile's payload, or none
    /// if all its values are zero.
    pub sizes: &'a [u32],
    /// With [`Verdict::Searched`], those payloads, each [`MAX_MOTION_BYTES`](crate::geometry::MAX_MOTION_BYTES) after the one before.
    pub payloads: &'a [u8],
}

impl CodedMotion<'_> {
    pub const NONE: Self = Self { verdict: Verdict::Alone, sizes: &[], payloads: &[] };
}

pub struct Output<'a> {
    /// The back end's whole frame buffer.
    pub frame: &'a mut [u8],
    pub written: Written,
    pub motion: CodedMotion<'a>,
    /// Each block's status, if the job had orders.
    pub statuses: &'a [BlockStatus],
}

/// Turns a picture into the records of a job.
pub trait EncodeBackend: Send {
    fn encode(&mut self, picture: &PictureRef<'_>, job: &Job<'_>) -> Result<Output<'_>, Error>;
}

/// What a decoder's back end needs for a frame of version 2, beside its payloads.
#[derive(Clone, Copy)]
pub struct Compensation<'a> {
    /// The buffer for the picture. It is never the reference.
    pub target: usize,
    /// The buffer to predict from, and how. With none, the prediction is mid-grey.
    pub reference: Option<(usize, &'a Field)>,
}

/// Turns payloads into a picture. It keeps nothing from one frame to the next but pictures.
pub trait DecodeBackend: Send {
    /// There is a `compensation` if the back end's geometry is predicted.
    fn decode(
        &mut self,
        slots: &Slots<'_>,
        compensation: Option<Compensation<'_>>,
    ) -> Result<(), Error>;
    fn picture(&mut self) -> Result<PictureRef<'_>, Error>;

    /// Offers the start of the payloads that the next frame to be decoded will have, for a back end that
    /// must copy them. Each offer extends the one before, unless it is empty, which withdraws that.
    fn preload(&mut self, _payloads: &[u8]) {}
}
