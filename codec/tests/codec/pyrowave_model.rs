//! PyroWave in floating point, straight from its specification, sharing nothing with the codec.

use ondine_codec::{Format, Layout, Picture, Sampling};

/// An 8x8 block, with its signed magnitudes in the order in which they are coded.
#[derive(Clone, Copy)]
pub struct Subtile {
    pub scale: u8,
    pub values: [i32; 64],
}

#[derive(Clone, Copy)]
pub struct Block {
    pub index: usize,
    pub quant_code: u8,
    pub subtiles: [Option<Subtile>; 16],
}

impl Block {
    /// With sequence number 0.
    pub fn bytes(&self) -> Vec<u8> {
        let (mut codes, mut scales, mut planes, mut signs) = (vec![], vec![], vec![], vec![]);
        for subtile in self.subtiles.iter().flatten() {
            let length = |values: &[i32]| values.iter().map(|v| 32 - v.abs().leading_zeros()).max();
            let base = length(&subtile.values).unwrap().saturating_sub(3);
            let mut code = 0;
            for (index, cell) in subtile.values.chunks(8).enumerate() {
                let count = length(cell).unwrap().max(base);
                code |= ((count - base) as u16) << (2 * index);
                planes.extend((0..count).rev().map(|plane| {
                    cell.iter().rfold(0, |byte, value| byte << 1 | (value.abs() >> plane & 1) as u8)
                }));
            }
            codes.extend(code.to_le_bytes());
            scales.push(subtile.scale << 4 | base as u8);
            signs.extend(subtile.values.iter().filter(|&&v| v != 0).map(|&v| u8::from(v < 0)));
        }
        let signs = signs.chunks(8).map(|bits| bits.iter().rfold(0, |byte, bit| byte << 1 | bit));
        let mut bytes = [vec![0; 8], codes, scales, planes, signs.collect()].concat();
        // Padding may hold anything.
        bytes.resize(bytes.len().next_multiple_of(4), 0xff);
        let ballot = self.subtiles.iter().rfold(0, |bits, p| bits << 1 | usize::from(p.is_some()));
        let header = ballot
            | (bytes.len() / 4) << 16
            | usize::from(self.quant_code) << 32
            | self.index << 40;
        bytes[..8].copy_from_slice(&header.to_le_bytes());
        bytes
    }

    /// The blocks of a valid frame.
    pub fn all(mut frame: &[u8]) -> Vec<Self> {
        let mut blocks = Vec::new();
        while let Some(&header) = frame.first_chunk() {
            let header = u64::from_le_bytes(header) as usize;
            let extended = header >> 31 & 1 == 1;
            let bytes = frame.split_off(..if extended { 8 } else { 4 * (header >> 16 & 0xfff) });
            if !extended {
                blocks.push(Self::parse(header, &bytes.unwrap()[8..]));
            }
        }
        blocks
    }

    fn parse(header: usize, body: &[u8]) -> Self {
        let count = (header as u16).count_ones() as usize;
        let mut heads = body[..2 * count].chunks(2).zip(&body[2 * count..]);
        let mut payload = body[3 * count..].iter();
        let mut subtiles: [Option<Subtile>; 16] = std::array::from_fn(|index| {
            let (code, scale) = (header >> index & 1 == 1).then(|| heads.next().unwrap())?;
            let mut values = [0; 64];
            for (index, cell) in values.chunks_mut(8).enumerate() {
                for _ in 0..(scale & 15) + (code[index / 4] >> (index % 4 * 2) & 3) {
                    let plane = i32::from(*payload.next().unwrap());
                    (0..8).for_each(|bit| cell[bit] = cell[bit] << 1 | plane >> bit & 1);
                }
            }
            Some(Subtile { scale: scale >> 4, values })
        });
        let mut signs = payload.flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1));
        for value in subtiles.iter_mut().flatten().flat_map(|subtile| &mut subtile.values) {
            if *value != 0 && signs.next().unwrap() == 1 {
                *value = -*value;
            }
        }
        Self { index: header >> 40, quant_code: (header >> 32) as u8, subtiles }
    }
}

pub fn step(quant_code: u8, scale: u8) -> f64 {
    let exponent = 4 - i32::from(quant_code >> 3);
    f64::from(8 + quant_code % 8) / 8.0 * 2f64.powi(exponent) * (f64::from(scale) / 8.0 + 0.25)
}

fn band_size(format: &Format, level: usize) -> [usize; 2] {
    [format.width, format.height]
        .map(|side| (side as usize).next_multiple_of(32).max(128) >> (level + 1))
}

fn first_level(format: &Format, plane: usize) -> usize {
    usize::from(plane > 0 && format.sampling == Sampling::Yuv420)
}

/// Each block's plane, level, band and top left coefficient, by its index.
fn places(format: &Format) -> Vec<[usize; 5]> {
    let mut places = Vec::new();
    for level in (0..5).rev() {
        let [width, height] = band_size(format, level);
        for plane in (0..3).filter(|&plane| level >= first_level(format, plane)) {
            for band in usize::from(level < 4)..4 {
                for y in (0..height).step_by(32) {
                    places.extend((0..width).step_by(32).map(|x| [plane, level, band, x, y]));
                }
            }
        }
    }
    places
}

pub fn block_count(format: &Format) -> usize {
    places(format).len()
}

/// The inverse filter of JPEG 2000, along every line, which then become the columns.
fn synthesise_and_transpose(lines: &mut [Vec<f64>]) -> Vec<Vec<f64>> {
    const K: f64 = 1.230174104914001;
    const LIFTS: [f64; 4] =
        [0.443506852043971, 0.882911075530934, -0.052980118572961, -1.586134342059924];
    let last = lines[0].len() - 1;
    for line in lines.iter_mut() {
        (0..=last).for_each(|at| line[at] *= [K, 1.0 / K][at % 2]);
        for (index, factor) in LIFTS.into_iter().enumerate() {
            for at in (index % 2..=last).step_by(2) {
                line[at] -= factor * (line[at.abs_diff(1)] + line[last - last.abs_diff(at + 1)]);
            }
        }
    }
    (0..=last).map(|at| lines.iter().map(|line| line[at]).collect()).collect()
}

pub fn picture(format: Format, blocks: &[Block]) -> Picture {
    let places = places(&format);
    let planes = [0, 1, 2].map(|plane| {
        let mut low: Vec<Vec<f64>> = Vec::new();
        for level in (first_level(&format, plane)..5).rev() {
            let [width, height] = band_size(&format, level);
            let mut rows = vec![vec![0.0; 2 * width]; 2 * height];
            for (y, row) in low.iter().enumerate() {
                row.iter().enumerate().for_each(|(x, &value)| rows[2 * y][2 * x] = value);
            }
            for block in blocks.iter().filter(|block| places[block.index][..2] == [plane, level]) {
                let [_, _, band, left, top] = places[block.index];
                for (index, subtile) in block.subtiles.iter().enumerate() {
                    let Some(Subtile { scale, values }) = subtile else { continue };
                    let step = step(block.quant_code, *scale);
                    for (at, &value) in values.iter().enumerate() {
                        let x = left + index % 4 * 8 + (at >> 1 & 3 | at >> 5 << 2);
                        let y = top + index / 4 * 8 + (at & 1 | (at >> 3 & 3) << 1);
                        if x < width && y < height {
                            let size = f64::from(value) + 0.5 * f64::from(value.signum());
                            rows[2 * y + band / 2][2 * x + band % 2] = size * step;
                        }
                    }
                }
            }
            low = synthesise_and_transpose(&mut synthesise_and_transpose(&mut rows));
        }
        low
    });
    let max = f64::from(format.max_sample());
    let sample = |plane: usize, x: usize, y: usize| {
        ((planes[plane][y][x] + 0.5).clamp(0.0, 1.0) * max).round() as u16
    };
    Picture::from_fn(format, Layout::Planar, sample).unwrap()
}
