//! PSNR-HVS-M (Ponomarenko, Silvestri, Egiazarian, Carli, Astola and Lukin, 2007): the error in each
//! 8x8 DCT, less what the block's own texture masks, weighted by contrast sensitivity.

use std::array::from_fn;
use std::f32::consts::PI;

use super::Plane;

type Block = [[f32; 8]; 8];

/// Table K.1 of ITU-T T.81. Sensitivity is inversely proportional to it, and masking to its square.
const JPEG_STEPS: [[u8; 8]; 8] = [
    [16, 11, 10, 16, 24, 40, 51, 61],
    [12, 12, 14, 19, 26, 58, 60, 55],
    [14, 13, 16, 24, 40, 57, 69, 56],
    [14, 17, 22, 29, 51, 87, 80, 62],
    [18, 22, 37, 56, 68, 109, 103, 77],
    [24, 35, 55, 64, 81, 104, 113, 92],
    [49, 64, 78, 87, 103, 121, 120, 101],
    [72, 92, 95, 98, 112, 100, 103, 99],
];
/// The paper's sensitivity at the finest step, which is 10.
const PEAK_SENSITIVITY: f32 = 2.573_509;

/// The mean squared visible error, if the picture has a whole block.
pub fn visible_error(a: &Plane, b: &Plane) -> Option<f64> {
    let basis: Block = from_fn(|frequency| {
        let scale = if frequency == 0 { 0.125f32.sqrt() } else { 0.5 };
        from_fn(|place| scale * (PI / 8.0 * (place as f32 + 0.5) * frequency as f32).cos())
    });
    let transposed: Block = from_fn(|row| from_fn(|column| basis[column][row]));
    let transform = |block: &Block| product(&product(&basis, block), &transposed);
    let weights = JPEG_STEPS.map(|row| row.map(|step| 10.0 / f32::from(step)));
    let weights = weights.as_flattened();

    let (columns, rows) = (a.width / 8, a.height() / 8);
    let mut total = 0.0;
    for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        let blocks: [Block; 2] =
            [a, b].map(|plane| from_fn(|y| plane.row(8 * row + y).as_chunks().0[column]));
        let mask =
            blocks.iter().map(|block| mask(block, &transform(block), weights)).fold(0.0, f32::max);
        let error = transform(&from_fn(|y| from_fn(|x| blocks[0][y][x] - blocks[1][y][x])));
        let visible =
            error.as_flattened().iter().zip(weights).enumerate().map(|(index, (error, weight))| {
                let threshold = if index == 0 { 0.0 } else { mask / (weight * weight) };
                ((error.abs() - threshold).max(0.0) * weight * PEAK_SENSITIVITY).powi(2)
            });
        total += f64::from(visible.sum::<f32>());
    }
    (rows * columns > 0).then(|| total / (64 * rows * columns) as f64)
}

/// How large an error the block hides. An edge hides less than texture of the same energy, and
/// shows as quarters that are calmer than the whole.
fn mask(block: &Block, spectrum: &Block, weights: &[f32]) -> f32 {
    let weighted = spectrum.as_flattened().iter().zip(weights).skip(1);
    let energy: f32 = weighted.map(|(coefficient, weight)| (coefficient * weight).powi(2)).sum();
    let quarter = |index: usize| -> [f32; 16] {
        from_fn(|place| block[index / 2 * 4 + place / 4][index % 2 * 4 + place % 4])
    };
    let (whole, quarters) =
        (spread(block.as_flattened()), (0..4).map(|index| spread(&quarter(index))));
    if whole > 0.0 { (energy * quarters.sum::<f32>() / whole).sqrt() / 32.0 } else { 0.0 }
}

/// The unbiased variance times the count.
fn spread(samples: &[f32]) -> f32 {
    let count = samples.len() as f32;
    let mean = samples.iter().sum::<f32>() / count;
    samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f32>() * count / (count - 1.0)
}

fn product(left: &Block, right: &Block) -> Block {
    left.map(|factors| {
        let mut row = [0.0; 8];
        for (factor, terms) in factors.into_iter().zip(right) {
            row.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
        }
        row
    })
}
