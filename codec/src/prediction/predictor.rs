//! Plans each frame of a predicting encoder, and makes the frame from what the back end wrote.

use std::num::NonZeroU32;
use std::ops::Range;

use super::references::{Kept, References};
use super::refinement::{Refinement, Situation};
use super::search_step::{StepEstimate, quarters};
use crate::Boundary;
use crate::geometry::{Geometry, MAX_MOTION_BYTES};
use crate::job::{BlockStatus, CodedMotion, Goal, Job, Order, Orders, Output, Prediction};
use crate::motion::Verdict;
use crate::motion::search::Settings;
use crate::quantiser::step_of_quality;
use crate::syntax::flags::Flags;
use crate::syntax::frame::{self, CHECKSUM_BYTES};
use crate::syntax::record::{Kind, Records, empty_run_bytes, empty_runs};
use crate::syntax::tag::{PictureId, Tag};

/// At a constant quality, a predicted frame's step code is this much above an independent frame's. With
/// its flatter weights, that gives about the same picture by PSNR, SSIM and PSNR-HVS-M together.
const PREDICTED_STEP_OFFSET: u8 = 3;
/// A key frame's step code is finer by two for each doubling of the frames that build on it, up to this.
const MOST_KEY_BOOST: u32 = 6;
/// Text and drawings can take fewer bytes lossless than at a middling quality. So at a constant quality,
/// a key frame is lossless if that takes at most this many quarters of the bytes.
const KEY_LOSSLESS_QUARTERS: u32 = 5;
/// The frames after it stay lossless while each takes at most this many quarters. The extra bytes pay,
/// since a change to a desktop is copied for long afterwards, and its ringing would be too.
const PREDICTED_LOSSLESS_QUARTERS: u32 = 12;
/// They may also take the key frame's bytes divided by this, so that no small change ends the run.
const LOSSLESS_SLACK: u32 = 128;
/// Once this many frames in a row have each copied under a third of their blocks, the picture is video
/// and not a desktop, as after a title. The extra bytes then never pay, so the key frame's limit applies.
const MOST_UNCOPIED_FRAMES: u32 = 2;
/// Simple pictures reach a residual's finest step under almost any budget, and still are not exact. So in a
/// file whose budget gave the last frame a step this fine, the next is lossless if that fits.
const NEARLY_LOSSLESS_STEP: u8 = step_of_quality(66);

/// Which frames an encoder predicts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structure {
    /// Each frame from the one before, but for a key frame at this interval.
    Keyframes(NonZeroU32),
    /// From frames that the decoder has confirmed. Unless it `is_moving`, only what has not changed.
    Stream { is_moving: bool },
}

/// What has been decided about the frame that the back end is working on.
#[derive(Clone, Copy, Default)]
struct Plan {
    is_key: bool,
    budget: Option<u32>,
    reference: Option<Kept>,
    kept: Option<PictureId>,
    /// The back end's buffer for the frame.
    target: usize,
    /// How many frames old the reference is.
    age: u32,
    /// Whether the frame has orders that make it lossless, or may.
    tries_lossless: bool,
}

/// What only a stream's encoder remembers.
struct Stream {
    refinement: Refinement,
    /// The buffer of the last frame.
    previous: Option<usize>,
    /// The last frame whose source differed from the one before.
    last_change: u64,
    /// The first of the latest frames that all copied an exact reference, and said nothing else.
    quiet_since: Option<u64>,
    /// Whether the last frame's tiles left some of its budget for exact blocks.
    had_spare: bool,
}

pub struct Predictor {
    geometry: Geometry,
    structure: Structure,
    references: References,
    stream: Option<Stream>,
    /// In a file, an order to update every block.
    updates: Vec<Order>,
    /// The size of the last key frame, if it and every frame since has been lossless.
    lossless_key_bytes: Option<u32>,
    /// See [`NEARLY_LOSSLESS_STEP`].
    was_nearly_lossless: bool,
    /// See [`MOST_UNCOPIED_FRAMES`].
    uncopied_frames: u32,
    plan: Plan,
    /// The number of the next frame.
    frames: u64,
    /// How many frames come before the next key frame.
    until_key: u32,
    step: StepEstimate,
    /// The age of the reference in the last search.
    last_age: u32,
    frame: Vec<u8>,
}

impl Predictor {
    pub fn new(geometry: &Geometry, structure: Structure) -> Self {
        let stream = matches!(structure, Structure::Stream { .. }).then(|| Stream {
            refinement: Refinement::new(geometry),
            previous: None,
            last_change: 0,
            quiet_since: None,
            had_spare: false,
        });
        let updates = if stream.is_some() { 0 } else { geometry.blocks().len() };
        Self {
            geometry: geometry.clone(),
            structure,
            references: References::default(),
            stream,
            updates: vec![Order::Update; updates],
            lossless_key_bytes: None,
            was_nearly_lossless: false,
            uncopied_frames: 0,
            plan: Plan::default(),
            frames: 0,
            until_key: 0,
            step: StepEstimate::new(&geometry.parameters.format),
            last_age: 1,
            frame: Vec::new(),
        }
    }

    /// Notes that a stream's decoder got all of `frame`. One that was never made is ignored.
    pub fn confirm(&mut self, frame: u64) {
        if let Some(stream) = self.stream.as_mut().filter(|_| frame < self.frames) {
            self.references.confirm(frame);
            stream.refinement.confirm(frame);
        }
    }

    pub fn request_keyframe(&mut self) {
        self.until_key = 0;
    }

    /// Whether the decoder is known to show the last picture exactly, whatever happens to the frames
    /// that are still on their way.
    pub fn settled(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| {
            let since = stream.quiet_since.unwrap_or(self.frames.saturating_sub(1));
            stream.refinement.last.exact == self.geometry.blocks().len()
                && self.references.confirmed() >= Some(since)
        })
    }

    /// The job for the next frame, which has the records of `slots`.
    pub fn job(&mut self, goal: Goal, slots: Range<usize>) -> Job<'_> {
        self.plan = self.plan(goal);
        let Plan { reference, kept, target, is_key, tries_lossless, .. } = self.plan;
        let goal =
            if let Goal::Step(step) = goal { Goal::Step(self.constant_step(step)) } else { goal };
        let search = self.settings(goal);
        let room = match goal {
            Goal::Budget(budget) => {
                let least = empty_run_bytes(0..self.geometry.tiles)
                    + empty_run_bytes(self.geometry.tiles..slots.end);
                budget.saturating_sub(least as u32)
            }
            Goal::Step(_) | Goal::Lossless => u32::MAX / 2,
        };
        let orders = match &mut self.stream {
            Some(stream) => {
                // With nothing new since the reference, the tiles have nothing to code. Until then a
                // picture at rest keeps its whole budget, or it would get worse before it got better.
                let is_current = reference.is_some_and(|it| it.frame >= stream.last_change);
                Some(stream.refinement.orders(Situation {
                    frame: self.frames,
                    confirmed: self.references.confirmed(),
                    room,
                    expects_spare: is_current
                        || stream.had_spare && stream.refinement.last.changed > 0,
                    previous: stream.previous,
                }))
            }
            None => tries_lossless.then(|| {
                let (update_room, tile_quarters) = match self.lossless_key_bytes {
                    _ if !matches!(goal, Goal::Step(_)) => (room, 0),
                    Some(bytes) if !is_key && self.uncopied_frames < MOST_UNCOPIED_FRAMES => {
                        (bytes / LOSSLESS_SLACK, PREDICTED_LOSSLESS_QUARTERS)
                    }
                    _ => (0, KEY_LOSSLESS_QUARTERS),
                };
                Orders { blocks: &self.updates, previous: None, update_room, tile_quarters, room }
            }),
        };
        let room = orders.map_or(room, |orders| orders.room);
        let prediction = Prediction {
            target,
            is_kept: kept.is_some(),
            reference: reference.map(|it| it.buffer),
            search,
            // A quarter is always left for the residual and the exact blocks.
            motion_room: room - room / 4,
            orders,
        };
        Job { goal, slots, start: 0, prediction: Some(prediction) }
    }

    /// Whether this is a stream whose last two pictures were the same.
    fn is_still(&self) -> bool {
        self.stream.as_ref().is_some_and(|it| it.refinement.last.changed == 0)
    }

    /// Whether this is a stream whose last picture changed in nearly every block.
    fn is_all_moving(&self) -> bool {
        let most = self.geometry.blocks().len() * 7 / 8;
        self.stream.as_ref().is_some_and(|it| it.refinement.last.changed > most)
    }

    fn plan(&self, goal: Goal) -> Plan {
        let (is_key, is_kept) = match self.structure {
            Structure::Keyframes(_) => (self.until_key == 0, self.until_key != 1),
            // With no search, a picture that is all in motion is of no use later, so it is not rebuilt.
            Structure::Stream { is_moving: false } if self.frames > 1 && self.is_all_moving() => {
                (false, false)
            }
            Structure::Stream { .. } => {
                (self.frames == 0, self.references.is_due(self.frames, self.is_still()))
            }
        };
        let reference = self.references.reference().filter(|_| !is_key);
        Plan {
            is_key,
            budget: if let Goal::Budget(budget) = goal { Some(budget) } else { None },
            tries_lossless: !self.updates.is_empty()
                && (is_key || self.was_nearly_lossless || self.lossless_key_bytes.is_some()),
            reference,
            kept: is_kept.then(|| self.references.free_id()),
            target: self.references.free_buffer(self.stream.as_ref().and_then(|it| it.previous)),
            age: reference.map_or(1, |it| (self.frames - it.frame).min(u8::MAX.into()) as u32),
        }
    }

    /// The frame's step code, when independent frames of the same quality would have `step`.
    fn constant_step(&self, step: u8) -> u8 {
        let boost = match self.structure {
            Structure::Keyframes(interval) if self.plan.is_key => 2 * interval.ilog2(),
            _ => 0,
        };
        step + PREDICTED_STEP_OFFSET - boost.min(MOST_KEY_BOOST) as u8
    }

    fn settings(&self, goal: Goal) -> Settings {
        let (step, refresh_above) = match goal {
            Goal::Step(step) => (quarters(step), u32::MAX),
            // Vectors then matter only where they match exactly, and elsewhere should be cheap.
            Goal::Lossless => (quarters(step_of_quality(48)), u32::MAX),
            // When nothing moves, going straight to exact blocks is quicker than refining first.
            Goal::Budget(budget) if self.is_still() => (self.step.search_step(budget), u32::MAX),
            Goal::Budget(budget) => (self.step.search_step(budget), self.step.refresh_above()),
        };
        Settings {
            step,
            refresh_above,
            age: self.plan.age,
            last_age: self.last_age,
            is_moving: self.structure != Structure::Stream { is_moving: false },
        }
    }

    /// Takes in what the back end made of the last [job](Self::job), and returns the whole frame.
    /// One walk over its records serves for that, and to add each one's start to `boundaries`.
    pub fn finish(
        &mut self,
        output: Output<'_>,
        slots: Range<usize>,
        boundaries: &mut Vec<Boundary>,
    ) -> &[u8] {
        let Output { frame: coded, written, motion, statuses } = output;
        let (coded, plan, number) = (&coded[..written.end], self.plan, self.frames);
        let blocks = self.geometry.blocks().len();
        let motion_bytes = plan.reference.map_or(0, |_| motion.sizes.iter().sum());
        let reference = plan.reference.filter(|_| motion.verdict != Verdict::Alone).map(|it| it.id);
        let mut tag = Tag { steps: written.steps, reference, kept: plan.kept, exactness: 0 };

        let Self { geometry, frame, .. } = self;
        let header_bytes = geometry.parameters.header_bytes();
        frame.clear();
        frame.resize(header_bytes, 0);
        write_motion(geometry, motion, frame);
        frame.extend(empty_runs(0..slots.start).flatten());
        frame.extend_from_slice(coded);
        frame.extend(empty_runs(slots.end..geometry.slots).flatten());

        let mut position = frame::first_position(geometry, tag);
        let (mut offset, mut has_block) = (header_bytes, false);
        let records = Records::new(geometry, written.steps, position, &frame[header_bytes..]);
        let records = records.flatten().inspect(|record| {
            boundaries.push(Boundary { offset: offset as u32, tile: position as u32 });
            (offset, position) = (header_bytes + record.payload.end, position + record.slots.len());
            has_block |= matches!(record.kind, Kind::Block(_));
        });
        let records = records.filter(|record| !record.kind.is_motion());
        match &mut self.stream {
            Some(stream) => stream.refinement.record(number, records, statuses),
            None => records.for_each(drop),
        }

        let copied = statuses.iter().filter(|status| status.has(BlockStatus::EXACT_COPY)).count();
        // A back end keeps all of a frame's updates or none, so one exact block tells which it did.
        let is_lossless = plan.tries_lossless && (copied == blocks || has_block);
        let key_bytes =
            if plan.is_key { Some(coded.len() as u32) } else { self.lossless_key_bytes };
        self.lossless_key_bytes = key_bytes.filter(|_| is_lossless);
        let is_uncopied = is_lossless && !plan.is_key && 3 * copied < blocks;
        self.uncopied_frames = if is_uncopied { self.uncopied_frames + 1 } else { 0 };
        let mut exact = if is_lossless { blocks } else { 0 };
        if let Some(stream) = &mut self.stream {
            let last = stream.refinement.last;
            let is_quiet = last.copied == blocks && motion_bytes == 0;
            stream.quiet_since = is_quiet
                .then(|| stream.quiet_since.filter(|_| last.changed == 0).unwrap_or(number));
            stream.last_change = if last.changed > 0 { number } else { stream.last_change };
            (stream.previous, stream.had_spare, exact) =
                (Some(plan.target), written.spare, last.exact);
        }
        if let Some(id) = plan.kept {
            self.references.keep(Kept { frame: number, id, buffer: plan.target });
        }
        if let Structure::Keyframes(interval) = self.structure {
            self.references.confirm(number);
            self.until_key =
                if plan.is_key { interval.get() } else { self.until_key }.saturating_sub(1);
        }
        if plan.reference.is_some() {
            self.last_age = plan.age;
        }
        if let Some(budget) = plan.budget {
            self.step.record(written.steps[0], motion_bytes, budget);
            self.was_nearly_lossless = written.steps[0] <= NEARLY_LOSSLESS_STEP;
        }
        self.frames += 1;

        let Self { geometry, frame, .. } = self;
        frame.extend([0; CHECKSUM_BYTES]);
        tag.exactness = (exact * usize::from(Tag::ALL_EXACT) / blocks) as u8;
        let flags = match self.structure {
            Structure::Keyframes(_) => Flags::in_file(plan.is_key, number),
            Structure::Stream { .. } => Flags::in_stream(plan.is_key),
        };
        frame::seal(frame, &geometry.parameters, tag, flags);
        frame
    }
}

/// Appends the records of the motion tiles. Tiles in a row that have no payload share one run.
fn write_motion(geometry: &Geometry, motion: CodedMotion<'_>, frame: &mut Vec<u8>) {
    match motion.verdict {
        Verdict::Alone => {}
        Verdict::Still => frame.extend(Kind::StillMotion.head(geometry.motion_tiles - 1)),
        Verdict::Searched => {
            for (tile, &bytes) in motion.sizes.iter().enumerate() {
                if bytes > 0 {
                    frame.extend(Kind::Motion.head(bytes as usize));
                    frame.extend_from_slice(
                        &motion.payloads[tile * MAX_MOTION_BYTES..][..bytes as usize],
                    );
                } else if motion.sizes.get(tile + 1) != Some(&0) {
                    frame.extend(Kind::CopiedMotion.head(tile));
                }
            }
        }
    }
}
