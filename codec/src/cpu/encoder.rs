//! The encoder's kernels, each shared among the threads.

use super::Cpu;
use super::changes::{Changes, Rows};
use super::colour::Converter;
use super::pairs::Divider;
use super::pyramid::{Pyramid, Workspace};
use super::pyrowave::Source;
use super::strips::{planes_mut, row_bytes, strips, take};
use super::threads::{Crew, Height, Threads};
use super::tile::Coder;
use crate::backend::{EncodeBackend, Goal, Job, Output, Setup};
use crate::geometry::{Geometry, TILE};
use crate::rate::{Fate, Placement, RUNGS, Survey, Tally};
use crate::software::{Kernels, SoftwareEncoder};
use crate::{Error, Format, Layout, Picture, PictureRef, Sampling, Syntax};

/// The slots that a thread takes at a time.
const BATCH: usize = 32;

pub struct CpuEncoder {
    threads: Threads,
    encoder: SoftwareEncoder<CpuKernels>,
}

impl CpuEncoder {
    pub fn new(cpu: &Cpu, setup: &Setup<'_>) -> Result<Self, Error> {
        let encoder =
            SoftwareEncoder::new(CpuKernels::new(cpu, setup)?, setup.geometry, setup.capacity);
        Ok(Self { threads: cpu.threads.clone(), encoder })
    }
}

impl EncodeBackend for CpuEncoder {
    fn encode(&mut self, picture: &PictureRef<'_>, job: &Job<'_>) -> Result<Output<'_>, Error> {
        let encoder = &mut self.encoder;
        self.threads.enter(move || encoder.encode(picture, job))
    }
}

struct Worker {
    coder: Coder,
    workspace: Workspace,
    converter: Converter,
    rows: Rows,
    survey: Survey,
}

impl Worker {
    fn convert(&mut self, picture: &PictureRef<'_>, block_row: usize, planes: [&mut [u8]; 3]) {
        self.converter.make_ycbcr(picture, picture.format(), block_row * TILE, planes);
    }
}

impl AsMut<Workspace> for Worker {
    fn as_mut(&mut self) -> &mut Workspace {
        &mut self.workspace
    }
}

impl AsMut<Rows> for Worker {
    fn as_mut(&mut self) -> &mut Rows {
        &mut self.rows
    }
}

pub struct CpuKernels {
    geometry: Geometry,
    crew: Crew<Worker>,
    /// Empty in a lossless encoder.
    pyramid: Pyramid,
    /// The YCbCr of pictures that come as RGB.
    converted: Option<Picture>,
    /// In a stream.
    changes: Option<Changes>,
    /// The steps that tiles were last counted at, and by band, their dividers.
    ladder: [u8; RUNGS],
    ladders: Vec<[Divider; RUNGS]>,
}

impl CpuKernels {
    pub fn new(cpu: &Cpu, setup: &Setup<'_>) -> Result<Self, Error> {
        let (geometry, set) = (setup.geometry, cpu.set);
        let format = geometry.parameters.format;
        let (lossless, exact_rgb) =
            (setup.goal == Goal::Lossless, format.sampling == Sampling::Rgb);
        let converts = setup.layout.holds_rgb(&format) && !(lossless && exact_rgb);
        let sampling = if exact_rgb { Sampling::Yuv444 } else { format.sampling };
        let converted =
            converts.then(|| Picture::new(Format { sampling, ..format }, Layout::Planar));
        let worker = || Worker {
            coder: Coder::new(set),
            workspace: Workspace::new(set, geometry),
            converter: Converter::new(set, &format, setup.layout),
            rows: Rows::new(set, format.width as usize),
            survey: Survey::default(),
        };
        Ok(Self {
            geometry: geometry.clone(),
            crew: Crew::new(&cpu.threads, geometry.tiles, worker),
            pyramid: if lossless { Pyramid::default() } else { Pyramid::new(geometry) },
            converted: converted.transpose()?,
            changes: setup.stream.then(|| Changes::new(geometry, setup.layout)),
            ladder: [0; RUNGS],
            ladders: Vec::with_capacity(geometry.bands.len()),
        })
    }

    /// Whether exact blocks keep R, G and B, so that a stream compares before it converts.
    fn compares_rgb(&self) -> bool {
        self.changes.is_some() && self.geometry.parameters.format.sampling == Sampling::Rgb
    }
}

/// The parts of a planar picture that go with each row of luma blocks.
fn luma_block_rows(picture: &mut Picture) -> impl Iterator<Item = [&mut [u8]; 3]> {
    let format = *picture.format();
    let lengths = [0, 1, 2]
        .map(|plane| (row_bytes(&format)[plane] * TILE) >> format.sampling.shifts(plane).1);
    strips(planes_mut(picture), lengths)
}

/// The picture whose samples exact blocks keep.
fn exact<'a>(picture: &PictureRef<'a>, converted: &'a Option<Picture>) -> PictureRef<'a> {
    let converted = converted.as_ref().filter(|_| picture.format().sampling != Sampling::Rgb);
    converted.map_or(*picture, Picture::view)
}

impl Kernels for CpuKernels {
    fn load(&mut self, picture: &PictureRef<'_>) {
        if !self.compares_rgb()
            && let Some(converted) = &mut self.converted
        {
            let tasks =
                Height::by_row(luma_block_rows(converted), self.geometry.planes[0].blocks.1);
            self.crew.share(tasks, |worker, (row, planes)| worker.convert(picture, row, planes));
        }
    }

    fn compare_blocks(&mut self, picture: &PictureRef<'_>, changed: &mut [bool]) {
        let compares_rgb = self.compares_rgb();
        let Self { geometry, crew, converted, changes: Some(changes), .. } = self else { return };
        let changed = &mut changed[geometry.blocks()];
        if compares_rgb && let Some(converted) = converted {
            let convert = |worker: &mut Worker, row, planes| worker.convert(picture, row, planes);
            changes.compare(crew, (picture, changed), luma_block_rows(converted), convert);
        } else {
            changes.compare(crew, (&exact(picture, converted), changed), 0usize.., |_, _, _| {});
        }
    }

    fn count_blocks(&mut self, picture: &PictureRef<'_>, fates: &mut [Fate]) {
        let (geometry, picture) = (&self.geometry, exact(picture, &self.converted));
        self.crew.share(block_batches(geometry, fates), |worker, batch| {
            for (slot, fate) in batch {
                if let Fate::Block(bytes) | Fate::Offer(bytes) = fate {
                    *bytes = worker.coder.count_block(&picture, &geometry.block(slot));
                }
            }
        });
    }

    fn transform(&mut self, picture: &PictureRef<'_>, changed: Option<&mut [bool]>) {
        let picture = self.converted.as_ref().map_or(*picture, Picture::view);
        let in_rows =
            |plane, rows| self.changes.as_ref().is_none_or(|all| all.in_rows(plane, rows));
        self.pyramid.transform(&mut self.crew, (&self.geometry, &picture), &in_rows);
        if let Some(changed) = changed {
            let summaries =
                self.geometry.bands.iter().flat_map(|band| self.pyramid.shelf(band).summaries());
            changed
                .iter_mut()
                .zip(summaries)
                .for_each(|(changed, summary)| *changed = summary.changed);
        }
    }

    fn survey(&mut self, fates: &[Fate], survey: &mut Survey) {
        let Self { geometry, pyramid, crew, .. } = self;
        let stripes = crew.workers.len();
        crew.share(
            (0..stripes).map(|stripe| (Height(stripe, stripes), stripe)),
            |worker, stripe| {
                for band in &geometry.bands {
                    let edge =
                        |stripe: usize| band.first_tile + band.tiles().len() * stripe / stripes;
                    let (slots, mut tally) = (edge(stripe)..edge(stripe + 1), Tally::default());
                    for slot in slots.filter(|&slot| matches!(fates[slot], Fate::Tile(_))) {
                        let summary = pyramid.tile(band, slot).summary;
                        match geometry.parameters.syntax {
                            Syntax::Ondine => summary.tally(&mut tally),
                            Syntax::PyroWave => {
                                worker.survey.add_pyrowave(&band.scale, &summary.patches)
                            }
                        }
                    }
                    worker.survey.add(&band.scale, &tally);
                }
            },
        );
        for worker in &mut crew.workers {
            survey.merge(&std::mem::take(&mut worker.survey));
        }
    }

    fn count_tiles(&mut self, ladder: &[u8], fates: &mut [Fate]) {
        self.ladder = std::array::from_fn(|rung| ladder[rung % ladder.len()]);
        let Self { geometry, pyramid, crew, ladder: steps, ladders, .. } = self;
        ladders.clear();
        ladders.extend(
            geometry.bands.iter().map(|band| steps.map(|step| Divider::new(&band.scale, step))),
        );
        let (geometry, mut rest) = (&*geometry, fates);
        let tasks = geometry.bands.iter().zip(&*ladders).flat_map(|(band, dividers)| {
            let fates = take(&mut rest, band.tiles().len()).chunks_mut(BATCH);
            let dividers = &dividers[..ladder.len()];
            let batches = band.tiles().step_by(BATCH).zip(fates);
            batches.map(move |batch| (Height::of_slot(geometry, batch.0), (band, dividers, batch)))
        });
        crew.share(tasks, |Worker { coder, .. }, (band, dividers, (first, fates))| {
            for (slot, fate) in (first..).zip(fates) {
                let Fate::Tile(sizes) = fate else { continue };
                let (parameters, tile) = (&geometry.parameters, pyramid.tile(band, slot));
                match parameters.syntax {
                    Syntax::Ondine => coder.count_tile(tile, dividers, sizes),
                    Syntax::PyroWave => {
                        Source { parameters, band, tile }.count(coder.set, ladder, sizes)
                    }
                }
            }
        });
    }

    fn pack(&mut self, picture: &PictureRef<'_>, placements: &[Placement], frame: &mut [u8]) {
        let Self { geometry, pyramid, crew, converted, ladder, ladders, .. } = self;
        let picture = exact(picture, converted);
        let (mut rest, mut offset) = (frame, 0);
        let tasks = placements.chunks(BATCH).map(|batch| {
            let start = std::mem::replace(&mut offset, batch[batch.len() - 1].payload().end);
            let height = Height::of_slot(geometry, batch[0].slot as usize);
            (height, (batch, start, take(&mut rest, offset - start)))
        });
        crew.share(tasks, |Worker { coder, .. }, (batch, start, bytes)| {
            let mut band = 0;
            for placement in batch {
                let slot = placement.slot as usize;
                let target =
                    &mut bytes[placement.offset as usize - start..][..placement.bytes.into()];
                if geometry.parameters.syntax == Syntax::PyroWave {
                    let (parameters, band) = (&geometry.parameters, geometry.band_of(slot));
                    let tile = pyramid.tile(band, slot);
                    Source { parameters, band, tile }.write(coder.set, placement, target);
                    continue;
                }
                let payload = if slot < geometry.tiles {
                    while geometry.bands[band].tiles().end <= slot {
                        band += 1;
                    }
                    let rung = ladder.iter().take_while(|&&step| step != placement.step).count();
                    coder.write_tile(pyramid.tile(&geometry.bands[band], slot), ladders[band][rung])
                } else {
                    coder.write_block(&picture, &geometry.block(slot))
                };
                target.copy_from_slice(payload);
            }
        });
    }
}

/// The fates of the blocks with their slots, a batch at a time.
fn block_batches<'a>(
    geometry: &Geometry,
    fates: &'a mut [Fate],
) -> impl Iterator<Item = (Height, impl Iterator<Item = (usize, &'a mut Fate)>)> {
    let batches = geometry.blocks().step_by(BATCH).zip(fates[geometry.blocks()].chunks_mut(BATCH));
    batches.map(|(first, fates)| (Height::of_slot(geometry, first), (first..).zip(fates)))
}
