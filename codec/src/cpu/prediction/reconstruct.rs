//! What a decoder keeps to make the pictures of predicted frames, and an encoder must keep too.
//!
//! A picture is built in place. It starts as the rounded prediction, which is already final in copied
//! blocks and is what exact blocks relate to. The residual then changes only the blocks that take one.

use super::plane::{Planes, View};
use super::residual::ResidualMap;
use crate::cpu::{Cpu, CpuDecoder};
use crate::geometry::Geometry;
use crate::motion::Field;
use crate::{Error, Format, PictureRef, PlaneRef};

pub struct Reconstruction {
    pub geometry: Geometry,
    pub pictures: Pictures,
    pub map: ResidualMap,
    pub residual: CpuDecoder,
    pub grey: GreyRow,
}

impl Reconstruction {
    pub fn new(cpu: &Cpu, geometry: &Geometry) -> Result<Self, Error> {
        let format = geometry.parameters.format;
        Ok(Self {
            geometry: geometry.clone(),
            pictures: Pictures { format, buffers: vec![Planes::new(&format)], target: 0 },
            map: ResidualMap::new(cpu.set, geometry),
            residual: CpuDecoder::new(cpu, &geometry.residual())?,
            grey: GreyRow(vec![geometry.parameters.mid_grey() as u16; format.width as usize]),
        })
    }
}

/// A row of mid-grey, which stands for every row of the prediction in a frame that has no reference.
pub struct GreyRow(Vec<u16>);

impl GreyRow {
    pub fn rows(&self) -> PlaneRef<'_> {
        PlaneRef { bytes: bytemuck::cast_slice(&self.0), stride: 0 }
    }
}

/// Room for the precise prediction of one row of cells, for those who do not keep a whole picture of it.
pub fn precise_row(geometry: &Geometry) -> Planes {
    // The margins above and below a single row are room enough.
    Planes::new(&Format { height: 1, ..geometry.residual().parameters.format })
}

/// The picture in each buffer that has been used.
pub struct Pictures {
    format: Format,
    pub buffers: Vec<Planes>,
    /// The buffer of the latest frame.
    target: usize,
}

/// A picture to predict from, and how.
pub type Reference<'a> = ([View<'a>; 3], &'a Field);

impl Pictures {
    /// Starts a frame in the buffer `target`. Returns that buffer's planes, and those of the reference.
    pub fn start<'a>(
        &'a mut self,
        target: usize,
        reference: Option<(usize, &'a Field)>,
    ) -> (&'a mut Planes, Option<Reference<'a>>) {
        let Self { format, buffers, .. } = self;
        buffers.resize_with(buffers.len().max(target + 1), || Planes::new(format));
        self.target = target;
        let Some((reference, field)) = reference else { return (&mut buffers[target], None) };
        let [target, reference] = buffers
            .get_disjoint_mut([target, reference])
            .expect("a frame is not its own reference");
        (target, Some((reference.views(), field)))
    }

    /// The latest frame's planes.
    pub fn target(&mut self) -> &mut Planes {
        &mut self.buffers[self.target]
    }

    /// The latest frame's picture, as far as it has been made.
    pub fn picture(&self) -> PictureRef<'_> {
        self.buffers[self.target].picture(&self.format)
    }
}
