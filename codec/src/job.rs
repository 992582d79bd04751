//! What the encoder and the decoder ask of a back end.

use std::ops::Range;

use crate::geometry::Geometry;
use crate::slots::Slots;
use crate::still::{Orders, SlotStatus};
use crate::syntax::framing::Written;
use crate::{Error, Layout, PictureRef};

/// What stays the same for every frame of an encoder.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub geometry: &'a Geometry,
    pub layout: Layout,
    /// Every job's goal is the same variant as this one, though its budget may differ.
    pub goal: Goal,
    /// Whether the encoder is for a stream, in which case every job has orders.
    pub stream: bool,
    /// The most bytes in a frame.
    pub capacity: usize,
}

/// What decides a frame's steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The most bytes for the job's records.
    Budget(u32),
    Step(u8),
    Lossless,
}

/// One frame's work for a back end: the records of `slots`, written from byte `start` on.
pub struct Job<'a> {
    pub goal: Goal,
    pub slots: Range<usize>,
    pub start: usize,
    pub orders: Option<Orders<'a>>,
}

pub struct Output<'a> {
    /// The back end's whole frame buffer.
    pub frame: &'a mut [u8],
    pub written: Written,
    /// Each slot's status, if the job had orders.
    pub statuses: &'a [SlotStatus],
}

/// Turns a picture into the records of a job.
pub trait EncodeBackend: Send {
    fn encode(&mut self, picture: &PictureRef<'_>, job: &Job<'_>) -> Result<Output<'_>, Error>;
}

/// Turns payloads into a picture. It keeps nothing from one frame to the next but that picture.
pub trait DecodeBackend: Send {
    fn decode(&mut self, slots: &Slots<'_>) -> Result<(), Error>;
    fn picture(&mut self) -> Result<PictureRef<'_>, Error>;
}
