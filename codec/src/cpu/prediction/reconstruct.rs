//! Makes a predicted frame's picture, as a decoder does and an encoder must do too.
//!
//! The picture is built in place. It starts as the rounded prediction, which is already final in copied
//! blocks and is what exact blocks relate to. The residual then changes only the blocks that take one.

use super::compensate::compensate_row;
use super::lanes::Targets;
use super::plane::{Planes, Strip};
use super::residual::{ResidualMap, add_row, subtract_row};
use crate::cpu::colour::Converter;
use crate::cpu::strips::{block_rows, row_bytes};
use crate::cpu::threads::{Height, WorkerPool};
use crate::cpu::{Coder, Cpu, CpuDecoder, InstructionSet};
use crate::geometry::{Geometry, MOTION_BLOCK, TILE};
use crate::motion::Field;
use crate::slots::Slots;
use crate::{Error, Layout, PictureRef};

/// One thread's working memory.
pub struct Worker {
    pub coder: Coder,
    /// An encoder's, if its pictures come as RGB and are coded as YCbCr.
    pub converter: Option<Converter>,
    /// Room for a row of samples or of masks.
    pub row: Vec<u16>,
}

pub struct Reconstructor {
    pub set: InstructionSet,
    pub geometry: Geometry,
    /// The picture in each buffer that has been used.
    pub pictures: Vec<Planes>,
    /// The buffer of the last frame that was compensated.
    pub target: usize,
    pub map: ResidualMap,
    /// That frame's prediction at the stream's precision, in the blocks that are not copied.
    precise: Planes,
    /// Whether it has no reference. Then one row of mid-grey stands for all rows of `precise`.
    is_grey: bool,
    residual: CpuDecoder,
}

impl Reconstructor {
    pub fn new(cpu: &Cpu, geometry: &Geometry) -> Result<Self, Error> {
        let residual = geometry.residual();
        Ok(Self {
            set: cpu.set,
            geometry: geometry.clone(),
            pictures: vec![Planes::new(&geometry.parameters.format)],
            target: 0,
            map: ResidualMap::new(geometry),
            precise: Planes::new(&residual.parameters.format),
            is_grey: true,
            residual: CpuDecoder::new(cpu, &residual)?,
        })
    }

    /// Workers for pictures that come in `layout`.
    pub fn pool(cpu: &Cpu, geometry: &Geometry, layout: Layout) -> WorkerPool<Worker> {
        let format = &geometry.parameters.format;
        let converts = layout.holds_rgb(format) && !Layout::Planar.holds_rgb(format);
        WorkerPool::new(&cpu.threads, geometry.tiles, || Worker {
            coder: Coder::new(cpu.set),
            converter: converts.then(|| Converter::new(cpu.set, format, layout)),
            row: vec![0; (format.width as usize).next_multiple_of(MOTION_BLOCK)],
        })
    }

    /// The target's picture, as far as it has been made.
    pub fn picture(&self) -> PictureRef<'_> {
        self.pictures[self.target].picture(&self.geometry.parameters.format)
    }

    /// Starts the picture in the buffer `target` as the prediction from another buffer, or as mid-grey.
    pub fn compensate(
        &mut self,
        pool: &mut WorkerPool<Worker>,
        target: usize,
        reference: Option<(usize, &Field)>,
    ) {
        let Self { set, geometry: Geometry { parameters, .. }, pictures, precise, .. } = self;
        let format = &parameters.format;
        pictures.resize_with(pictures.len().max(target + 1), || Planes::new(format));
        (self.target, self.is_grey) = (target, reference.is_none());
        let cut = |plane| {
            let rows = MOTION_BLOCK >> format.sampling.shifts(plane).1;
            (rows, rows / 2)
        };
        let rows = format.height as usize / MOTION_BLOCK + 2;
        let Some((reference, field)) = reference else {
            for mut strip in
                precise.strips(|_| (1, 0)).take(1).flatten().filter(|it| !it.rows.is_empty())
            {
                bytemuck::cast_slice_mut(strip.row(0)).fill(parameters.mid_grey() as u16);
            }
            let grey = (parameters.mid_grey() >> parameters.fraction_bits()) as u16;
            return pool.share(
                Height::by_row(pictures[target].strips(cut), rows),
                |_, (_, strips)| {
                    strips.into_iter().for_each(|mut strip| strip.fill(grey));
                },
            );
        };
        let [target, reference] = pictures
            .get_disjoint_mut([target, reference])
            .expect("a frame is not its own reference");
        let reference = reference.views();
        let targets = target.strips(cut).zip(precise.strips(cut));
        pool.share(Height::by_row(targets, rows), |_, (row, (rounded, precise))| {
            compensate_row(
                *set,
                parameters,
                (&reference, field),
                row,
                &mut Targets { rounded, precise },
            );
        });
    }

    /// The residual of `source`, once [`Self::map`] is up to date. Only the rows in which that map has
    /// anything are written.
    pub fn subtract(
        &mut self,
        pool: &mut WorkerPool<Worker>,
        source: &Planes,
    ) -> (PictureRef<'_>, &ResidualMap) {
        let Self { set, geometry, map, is_grey, .. } = self;
        let (source, precise, residual) =
            (source.views(), self.precise.views(), self.residual.picture_mut());
        let row_bytes = row_bytes(residual.format());
        let tasks = Height::by_row(block_rows(residual), geometry.planes[0].blocks.1);
        pool.share(tasks, |worker, (row, strips)| {
            for (plane, strip) in strips.into_iter().enumerate().filter(|(_, it)| !it.is_empty()) {
                let rows = row * TILE..row * TILE + strip.len() / row_bytes[plane];
                map.for_each_row(plane, rows, &mut worker.row, |y, _, masks| {
                    let samples = source[plane].from((0, y as isize));
                    let prediction =
                        precise[plane].from((0, if *is_grey { 0 } else { y as isize }));
                    let residual = &mut strip[y % TILE * row_bytes[plane]..];
                    subtract_row(
                        *set,
                        &geometry.parameters,
                        (samples, prediction),
                        masks,
                        residual,
                    );
                });
            }
        });
        (residual.view(), map)
    }

    /// Finishes the picture, once [`Self::map`] is up to date. It adds the residual that `tiles` code,
    /// and has `write_blocks` write each row of exact blocks into the strips that hold that row.
    pub fn finish(
        &mut self,
        pool: &mut WorkerPool<Worker>,
        tiles: Option<&Slots<'_>>,
        write_blocks: impl Fn(&Geometry, &mut Coder, usize, &mut [Strip<'_>; 3]) + Sync,
    ) {
        let Self { set, geometry, map, is_grey, .. } = self;
        let residual = tiles.map(|tiles| self.residual.decode_rows(tiles, &map.rows()));
        let (precise, strips) =
            (self.precise.views(), self.pictures[self.target].strips(|_| (TILE, 0)));
        pool.share(
            Height::by_row(strips, geometry.planes[0].blocks.1),
            |worker, (row, mut strips)| {
                for (plane, strip) in strips.iter_mut().enumerate() {
                    let Some(residual) = &residual else { break };
                    map.for_each_row(
                        plane,
                        strip.rows.clone(),
                        &mut worker.row,
                        |y, columns, masks| {
                            let x = columns.start as isize;
                            let prediction =
                                precise[plane].from((x, if *is_grey { 0 } else { y as isize }));
                            let residual = &residual.row(plane, y)[2 * columns.start..];
                            let samples = strip.from((x, y as isize));
                            add_row(
                                *set,
                                &geometry.parameters,
                                (prediction, residual),
                                &masks[columns],
                                samples,
                            );
                        },
                    );
                }
                write_blocks(geometry, &mut worker.coder, row, &mut strips);
                strips.iter_mut().for_each(Strip::extend_edges);
            },
        );
    }
}
