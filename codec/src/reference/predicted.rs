//! The reference's decoder and encoding kernels for frames of version 2.

use super::compensate::{add, compensate, is_copied, subtract};
use super::search::Pictures;
use super::{Grid, ReferenceDecoder, ReferenceKernels, block, import, motion};
use crate::geometry::{Block, Geometry, TILE};
use crate::job::{BlockStatus, Compensation, DecodeBackend, Order, Orders};
use crate::motion::Field;
use crate::motion::coding::Differences;
use crate::motion::mode::Choice;
use crate::motion::search::Settings;
use crate::rate::{Mode, Placement};
use crate::slots::Slots;
use crate::software::Kernels;
use crate::software::predicted::PredictionKernels;
use crate::syntax::record::Coding;
use crate::{Error, Layout, Parameters, Picture, PictureRef};

/// The planes of each buffer that has been used.
#[derive(Default)]
struct Buffers(Vec<Vec<Grid>>);

impl Buffers {
    fn put(&mut self, buffer: usize, planes: Vec<Grid>) {
        self.0.resize(self.0.len().max(buffer + 1), Vec::new());
        self.0[buffer] = planes;
    }
}

/// A frame's prediction.
struct Predicted {
    parameters: Parameters,
    planes: Vec<Grid>,
}

impl Predicted {
    fn new(
        parameters: &Parameters,
        pictures: &Buffers,
        reference: Option<(usize, &Field)>,
    ) -> Self {
        let plane = |plane| {
            let reference = reference.map(|(buffer, field)| (&pictures.0[buffer][plane], field));
            compensate(parameters, plane, reference)
        };
        Self {
            parameters: *parameters,
            planes: (0..parameters.format.sampling.planes()).map(plane).collect(),
        }
    }

    fn is_copied(&self, field: Option<&Field>, plane: usize, x: usize, y: usize) -> bool {
        is_copied(field, self.parameters.format.sampling.shifts(plane), x, y)
    }

    /// What an exact block with this coding is relative to.
    fn base(&self, field: Option<&Field>, coding: Coding) -> impl Fn(usize, usize, usize) -> i32 {
        move |plane, x, y| match coding {
            Coding::Alone => 0,
            Coding::Partial if !self.is_copied(field, plane, x, y) => 0,
            _ => add(&self.parameters, self.planes[plane].at(x, y), self.parameters.mid_grey()),
        }
    }

    /// The picture before its exact blocks.
    fn with_residual(&self, field: Option<&Field>, residual: Option<&PictureRef<'_>>) -> Vec<Grid> {
        let plane = |(plane, prediction): (usize, &Grid)| {
            Grid::from_fn((prediction.width, prediction.height), |x, y| {
                let residual = residual.filter(|_| !self.is_copied(field, plane, x, y));
                let residual =
                    residual.map_or(self.parameters.mid_grey(), |it| it.sample(plane, x, y).into());
                add(&self.parameters, prediction.at(x, y), residual)
            })
        };
        self.planes.iter().enumerate().map(plane).collect()
    }
}

pub struct PredictedDecoder {
    geometry: Geometry,
    residual: ReferenceDecoder,
    pictures: Buffers,
    picture: Picture,
}

impl PredictedDecoder {
    pub fn new(geometry: &Geometry) -> Result<Self, Error> {
        Ok(Self {
            geometry: geometry.clone(),
            residual: ReferenceDecoder::new(&geometry.residual())?,
            pictures: Buffers::default(),
            picture: Picture::new(geometry.parameters.format, Layout::Planar)?,
        })
    }
}

impl DecodeBackend for PredictedDecoder {
    fn decode(
        &mut self,
        slots: &Slots<'_>,
        compensation: Option<Compensation<'_>>,
    ) -> Result<(), Error> {
        let Compensation { target, reference } = compensation.expect("the geometry is predicted");
        let (format, field) = (self.geometry.parameters.format, reference.map(|(_, field)| field));
        let predicted = Predicted::new(&self.geometry.parameters, &self.pictures, reference);
        self.residual.decode(slots, None)?;
        let mut planes = predicted.with_residual(field, Some(&self.residual.picture()?));
        for slot in self.geometry.blocks() {
            if let Some((coding, payload)) = slots.get(slot) {
                let (coding, block) = (Coding::of(coding), self.geometry.block(slot));
                let base = predicted.base(field, coding);
                block::unpack(payload, &base, &block, coding, format.depth.into(), &mut planes);
            }
        }
        self.picture =
            Picture::from_fn(format, Layout::Planar, |plane, x, y| planes[plane].at(x, y) as u16)?;
        self.pictures.put(target, planes);
        Ok(())
    }

    fn picture(&mut self) -> Result<PictureRef<'_>, Error> {
        Ok(self.picture.view())
    }
}

pub struct ReferencePredictionKernels {
    geometry: Geometry,
    sources: Buffers,
    pictures: Buffers,
    target: usize,
    predicted: Predicted,
    residual: ReferenceDecoder,
}

impl ReferencePredictionKernels {
    pub fn new(geometry: &Geometry) -> Result<Self, Error> {
        Ok(Self {
            geometry: geometry.clone(),
            sources: Buffers::default(),
            pictures: Buffers::default(),
            target: 0,
            predicted: Predicted { parameters: geometry.parameters, planes: Vec::new() },
            residual: ReferenceDecoder::new(&geometry.residual())?,
        })
    }

    fn source(&self) -> &[Grid] {
        &self.sources.0[self.target]
    }

    fn block_payload(&self, field: Option<&Field>, slot: usize, coding: Coding) -> Vec<u8> {
        let (block, depth) = (self.geometry.block(slot), self.geometry.parameters.format.depth);
        block::pack(
            self.source(),
            &self.predicted.base(field, coding),
            &block,
            coding,
            depth.into(),
        )
    }

    /// Whether the sample of a plane at (x, y) lies in a block that the frame has exact.
    fn is_in_exact_block(&self, blocks: &[Mode], plane: usize, x: usize, y: usize) -> bool {
        let plane = &self.geometry.planes[plane];
        blocks[plane.first_block - self.geometry.tiles + y / TILE * plane.blocks.0 + x / TILE]
            .is_exact()
    }
}

impl PredictionKernels for ReferencePredictionKernels {
    type Wavelet = ReferenceKernels;

    fn load(&mut self, picture: &PictureRef<'_>, target: usize) {
        let format = picture.format();
        let planes = (0..format.sampling.planes()).map(|p| import::exact_plane(picture, format, p));
        self.sources.put(target, planes.collect());
        self.target = target;
    }

    fn search(
        &mut self,
        reference: usize,
        settings: &Settings,
        last: &Field,
        choices: &mut Field<Choice>,
    ) {
        let (format, source) = (&self.geometry.parameters.format, self.source());
        let pictures =
            Pictures::new(format, source, &self.sources.0[reference], &self.pictures.0[reference]);
        *choices = pictures.search(settings, last);
    }

    fn pack_motion(&mut self, differences: &Differences, payload: &mut [u8]) -> usize {
        let bytes = motion::pack(differences);
        payload[..bytes.len()].copy_from_slice(&bytes);
        bytes.len()
    }

    fn compensate(&mut self, reference: Option<(usize, &Field)>) {
        self.predicted = Predicted::new(&self.geometry.parameters, &self.pictures, reference);
    }

    fn compare_blocks(
        &mut self,
        orders: &Orders<'_>,
        field: Option<&Field>,
        statuses: &mut [BlockStatus],
    ) {
        let (source, copy) = (self.source(), self.predicted.base(field, Coding::Partial));
        for ((slot, status), &order) in self.geometry.blocks().zip(statuses).zip(orders.blocks) {
            let block = self.geometry.block(slot);
            let is_same = orders.previous.is_some_and(|buffer| {
                let previous = &self.sources.0[buffer];
                samples(&block)
                    .all(|(plane, x, y)| source[plane].at(x, y) == previous[plane].at(x, y))
            });
            let is_exact_copy = order != Order::Empty
                && samples(&block).all(|(plane, x, y)| {
                    self.predicted.is_copied(field, plane, x, y)
                        && source[plane].at(x, y) == copy(plane, x, y)
                });
            *status = BlockStatus(
                if is_same { 0 } else { BlockStatus::CHANGED }
                    | if is_exact_copy { BlockStatus::EXACT_COPY } else { 0 },
            );
        }
    }

    fn count_blocks(&mut self, field: Option<&Field>, blocks: &mut [Mode]) {
        for (slot, mode) in self.geometry.blocks().zip(blocks) {
            let size = |coding| self.block_payload(field, slot, coding).len() as u16;
            match mode {
                Mode::Offer(bytes) => *bytes = size(Coding::Alone),
                Mode::Block(..) => {
                    let partial = size(Coding::Partial);
                    *mode = match field.map(|_| size(Coding::Difference)) {
                        Some(bytes) if bytes < partial => Mode::Block(Coding::Difference, bytes),
                        _ => Mode::Block(Coding::Partial, partial),
                    };
                }
                _ => {}
            }
        }
    }

    fn transform_residual(
        &mut self,
        wavelet: &mut ReferenceKernels,
        field: Option<&Field>,
        blocks: &[Mode],
    ) {
        let parameters = &self.geometry.parameters;
        let sample = |plane, x, y| {
            if self.predicted.is_copied(field, plane, x, y)
                || self.is_in_exact_block(blocks, plane, x, y)
            {
                return parameters.mid_grey() as u16;
            }
            subtract(
                parameters,
                self.source()[plane].at(x, y),
                self.predicted.planes[plane].at(x, y),
            ) as u16
        };
        let format = self.geometry.residual().parameters.format;
        let residual = Picture::from_fn(format, Layout::Planar, sample)
            .expect("the residual's decoder was made for the same format");
        wavelet.forward(&residual.view());
    }

    fn pack_blocks(&mut self, field: Option<&Field>, placements: &[Placement], frame: &mut [u8]) {
        for placement in placements {
            let payload =
                self.block_payload(field, placement.slot as usize, Coding::of(placement.step));
            frame[placement.payload()].copy_from_slice(&payload);
        }
    }

    fn reconstruct(
        &mut self,
        tiles: Option<&Slots<'_>>,
        field: Option<&Field>,
        blocks: &[Mode],
    ) -> Result<(), Error> {
        let mut residual = None;
        if let Some(tiles) = tiles {
            self.residual.decode(tiles, None)?;
            residual = Some(self.residual.picture()?);
        }
        let mut planes = self.predicted.with_residual(field, residual.as_ref());
        for (slot, _) in self.geometry.blocks().zip(blocks).filter(|(_, mode)| mode.is_exact()) {
            for (plane, x, y) in samples(&self.geometry.block(slot)) {
                planes[plane].set(x, y, self.source()[plane].at(x, y));
            }
        }
        self.pictures.put(self.target, planes);
        Ok(())
    }
}

/// The plane, column and row of each sample of an exact block.
fn samples(block: &Block) -> impl Iterator<Item = (usize, usize, usize)> {
    let Block { origin: (left, top), size: (width, height), .. } = *block;
    let plane = move |plane| {
        (0..width * height).map(move |at| (plane, left + at % width, top + at / width))
    };
    block.planes.clone().flat_map(plane)
}
