//! Where samples and coefficients lie in device memory. Nothing here needs a device.

use ondine_shaders::layout::{CoarsePlane, Plane, Split, Tile, ToRgb};

use crate::geometry::{Band, Geometry, MOTION_BLOCK, TILE, TILE_AREA};
use crate::motion::search;
use crate::wavelet::LEVELS;
use crate::{Format, Sampling, colour};

/// A workgroup of the transform reads and writes this many samples of a row. In a picture that vectors
/// lead into, as many more lie between rows, where the shader `extend` repeats the rows' ends.
const ROW_UNIT: usize = 64;

/// Two 16-bit numbers as the shaders take them.
pub fn pair((low, high): (usize, usize)) -> u32 {
    (low | high << 16) as u32
}

/// The matrix from a format's Y, Cb and Cr to R, G and B of `depth` bits.
pub fn to_rgb(format: &Format, depth: u8) -> ToRgb {
    let colour::ToRgb { black, factors, shift, max_sample } = colour::ToRgb::new(format, depth);
    ToRgb { black, factors, shift, max_sample }
}

/// The size of a motion field: a verdict, and then a word for each block.
pub fn field_bytes(format: &Format) -> usize {
    let [across, down] =
        [format.width, format.height].map(|it| (it as usize).div_ceil(MOTION_BLOCK));
    4 * (1 + across * down)
}

/// Places a plane at the byte `end`, with `border` bytes before each row, and moves `end` past it.
fn append(end: &mut usize, size: (usize, usize), row_bytes: usize, border: usize) -> Plane {
    let (start, stride) = (*end + border, row_bytes + border);
    *end = start + stride * size.1;
    Plane { start: start as u32 / 4, stride: stride as u32 / 4, size: pair(size) }
}

/// The planes of a picture, one after another in a buffer.
#[derive(Clone, Copy)]
pub struct SampleLayout {
    /// Planes that the format lacks have no size.
    pub planes: [Plane; 3],
    /// The `format` of `samples.glsl`.
    pub format: u32,
    pub bytes: usize,
    sample_bytes: usize,
}

impl SampleLayout {
    pub fn new(geometry: &Geometry) -> Self {
        let Format { depth, sampling, .. } = geometry.parameters.format;
        let sample_bytes = geometry.parameters.format.sample_bytes();
        let border = if geometry.parameters.is_predicted() { ROW_UNIT * sample_bytes } else { 0 };
        let (mut planes, mut bytes) = ([Plane::default(); 3], 0);
        for (placed, plane) in planes.iter_mut().zip(&geometry.planes) {
            let row_bytes = plane.padded.0.next_multiple_of(ROW_UNIT) * sample_bytes;
            *placed = append(&mut bytes, plane.size, row_bytes, border);
        }
        let (across, down) = sampling.shifts(1);
        let format = [depth, geometry.parameters.precision, across as u8, down as u8];
        Self { planes, format: u32::from_le_bytes(format), bytes, sample_bytes }
    }

    /// The same places with 16 bits for each sample, as predictions and residuals have them.
    pub fn with_16_bits(&self) -> Self {
        let factor = 2 / self.sample_bytes as u32;
        let widen =
            |it: Plane| Plane { start: factor * it.start, stride: factor * it.stride, ..it };
        let bytes = factor as usize * self.bytes;
        Self { planes: self.planes.map(widen), bytes, sample_bytes: 2, ..*self }
    }

    /// The byte at which `plane` starts, and its stride in bytes.
    pub fn place(&self, plane: usize) -> (usize, usize) {
        (4 * self.planes[plane].start as usize, 4 * self.planes[plane].stride as usize)
    }
}

/// The 8-bit planes that the search looks at, which follow a picture's own in its buffer.
pub struct PyramidLayout {
    /// The luma at full size, and then each smaller copy.
    pub levels: [Plane; 1 + search::LEVELS as usize],
    /// Whether the luma is a plane of its own, because the picture's first plane cannot serve.
    pub converts: bool,
    /// These two count the picture's own planes too.
    pub bytes_without_copies: usize,
    pub bytes: usize,
}

impl PyramidLayout {
    pub fn new(format: &Format, samples: &SampleLayout) -> Self {
        let converts = format.depth > 8 || format.sampling == Sampling::Rgb;
        let place = |bytes: &mut usize, level: usize| {
            let [width, height] =
                [format.width, format.height].map(|it| (it as usize).div_ceil(1 << level));
            append(bytes, (width, height), width.next_multiple_of(ROW_UNIT), ROW_UNIT)
        };
        let mut bytes = samples.bytes;
        let luma = if converts { place(&mut bytes, 0) } else { samples.planes[0] };
        let bytes_without_copies = bytes;
        let levels =
            std::array::from_fn(|level| if level == 0 { luma } else { place(&mut bytes, level) });
        Self { levels, converts, bytes_without_copies, bytes }
    }

    /// Those of the levels that are not among the picture's own planes.
    pub fn added_planes(&self, has_copies: bool) -> &[Plane] {
        &self.levels[usize::from(!self.converts)..if has_copies { self.levels.len() } else { 1 }]
    }
}

/// A decoder's flag for each tile (see `unpack_pass.glsl`), the tiles in slot order, and then the low bands
/// that pass between the splits, tiled alike.
pub struct CoefficientLayout {
    pub tiles: Vec<Tile>,
    /// For each plane, its splits from the finest on.
    planes: Vec<Vec<Split>>,
    pub bytes: usize,
}

impl CoefficientLayout {
    pub fn new(geometry: &Geometry, samples: &SampleLayout) -> Self {
        let mut words = geometry.tiles.next_multiple_of(TILE_AREA);
        let mut reserve = |tiles: usize, narrow: bool| {
            let start = words as u32;
            words += (tiles * TILE_AREA) >> usize::from(narrow);
            start
        };
        let describe = geometry.tiles_with_bands().map(|(_, band)| Tile {
            start: reserve(1, band.scale.narrow),
            step_offset: band.scale.offset,
            step_floor: band.scale.floor,
            narrow: band.scale.narrow.into(),
        });
        let tiles: Vec<Tile> = describe.collect();

        let splits_of = |(plane, &(mut finer)): (usize, &Plane)| {
            let bands = (0..LEVELS).map_while(|split| geometry.band(plane, split, 1));
            let describe = |band: &Band| {
                let low = match geometry.band(plane, band.split, 0) {
                    Some(coarsest) => tiles[coarsest.first_tile].start,
                    None => reserve(band.tiles().len(), band.scale.narrow),
                };
                Split {
                    finer: std::mem::replace(&mut finer, Plane { start: low, ..Plane::default() }),
                    size: pair((2 * band.size.0, 2 * band.size.1)),
                    low,
                    details: tiles[band.first_tile].start,
                    first_row: 0,
                }
            };
            bands.map(describe).collect()
        };
        let planes = samples.planes[..geometry.planes.len()].iter().enumerate().map(splits_of);
        Self { planes: planes.collect(), tiles, bytes: 4 * words }
    }

    /// One split of every plane, and the workgroups that cover it in rectangles of this size.
    pub fn split(&self, split: usize, (width, height): (u32, u32)) -> ([Split; 3], [u32; 3]) {
        let mut splits = [Split { first_row: u32::MAX, ..Split::default() }; 3];
        let (mut columns, mut rows) = (0, 0);
        for (placed, plane) in splits.iter_mut().zip(&self.planes) {
            *placed = Split { first_row: rows, ..plane[split] };
            columns = columns.max((placed.size & 0xffff).div_ceil(width));
            rows += (placed.size >> 16).div_ceil(height);
        }
        (splits, [columns, rows, 1])
    }

    /// The splits of every plane from `first` on, and a workgroup for each tile of the level before.
    pub fn coarse_splits(&self, first: usize) -> ([CoarsePlane; 3], [u32; 3]) {
        let (finest, workgroups) = self.split(first, (TILE as u32, TILE as u32));
        let describe = |plane: usize| {
            let Split { finer, size, first_row, .. } = finest[plane];
            let splits = self.planes.get(plane).map_or(&[][..], |splits| &splits[first..]);
            CoarsePlane {
                finer: finer.start,
                size,
                splits: splits.len() as u32,
                details: std::array::from_fn(|at| splits.get(at).map_or(0, |split| split.details)),
                low: splits.last().map_or(0, |split| split.low),
                first_row,
            }
        };
        (std::array::from_fn(describe), workgroups)
    }
}
