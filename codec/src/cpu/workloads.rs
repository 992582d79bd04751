//! Each kernel's share of one frame, on one thread, for benchmarks.

use std::hint::black_box;

use super::block::{Base, Relation};
use super::buffer::Buffer;
use super::colour::Converter;
use super::pairs::Divider;
use super::pyramid::{Pyramid, Samples, Workspace};
use super::samples::{export_row, import_row};
use super::strips::{planes_mut, row_bytes};
use super::threads::{Threads, WorkerPool};
use super::wavelet::{Analyser, Bands, Coefficient, Synthesiser};
use super::{Coder, InstructionSet};
use crate::geometry::{Geometry, TILE, TILE_AREA};
use crate::quantiser::{DEFAULT_QUALITY, step_of_quality};
use crate::rate::Survey;
use crate::{Error, Layout, Parameters, PictureRef};

/// Takes a kernel's name and a function that runs it once.
type Bench<'a> = &'a mut dyn FnMut(&str, &mut dyn FnMut());

/// Offers `bench` every kernel, working on a planar YCbCr picture at the default quality. `bgra`
/// is the same picture in that layout.
pub fn each_kernel(
    set: InstructionSet,
    picture: &PictureRef<'_>,
    bgra: &PictureRef<'_>,
    bench: Bench<'_>,
) -> Result<(), Error> {
    let format = *picture.format();
    let geometry = Geometry::new(&Parameters::new(format)?);
    let mut planar = picture.to_picture();
    let mut converter = Converter::new(set, &format, Layout::Bgra);
    bench("BGRA to YCbCr", &mut || {
        let rows = 0..format.height as usize;
        converter.make_ycbcr(bgra, &format, rows, planes_mut(&mut planar), row_bytes(&format))
    });

    first_split::<i16>(set, picture, &geometry, bench);
    first_split::<i32>(set, picture, &geometry, bench);

    let mut pool =
        WorkerPool::new(&Threads::CALLER, 1, || Box::new(Workspace::new(set, &geometry)));
    let mut pyramid = Pyramid::new(&geometry);
    let mut transform =
        || pyramid.transform(&mut pool, &geometry, Samples::Stored(picture), &|_, _| true);
    transform();
    bench("transform and store tiles", &mut transform);
    tiles(set, &pyramid, &geometry, bench);
    blocks(set, picture, &geometry, bench);
    Ok(())
}

/// The same row of each band, wherever it is asked for.
struct Repeated<'a, T>([&'a [T]; 4]);

impl<T> Bands<T> for Repeated<'_, T> {
    fn rows(&mut self, _: usize, _: usize) -> [&[T]; 4] {
        self.0
    }
}

/// Splits luma once in coefficients of type `T`, and merges as much.
fn first_split<T: Coefficient>(
    set: InstructionSet,
    picture: &PictureRef<'_>,
    geometry: &Geometry,
    bench: Bench<'_>,
) {
    let (parameters, (width, height)) = (&geometry.parameters, geometry.planes[0].padded);
    let (size, bits) = ((width / 2, height / 2), 8 * size_of::<T>());
    let mut rows = [(); 4].map(|()| Buffer::new(width * size_of::<T>()));
    let (mut analyser, mut scratch) = (Analyser::new(set, width), vec![0; width]);
    bench(&format!("split luma in {bits} bits"), &mut || {
        analyser.seek(size, 0);
        for _ in 0..size.1 {
            let fill = |y, out: [&mut [T]; 2]| {
                import_row(set, picture, parameters, (0, y), &mut scratch, out)
            };
            analyser.next_row(fill, rows.each_mut().map(Buffer::values_mut));
        }
    });
    let (mut synthesiser, mut out) = (Synthesiser::new(set, width), picture.row(0, 0).to_vec());
    let mut bands = Repeated(rows.each_ref().map(Buffer::values::<T>));
    bench(&format!("merge luma in {bits} bits"), &mut || {
        synthesiser
            .run(size, 0..size.1, &mut bands, |row| export_row(set, parameters, row, &mut out));
    });
}

fn tiles(set: InstructionSet, pyramid: &Pyramid, geometry: &Geometry, bench: Bench<'_>) {
    let (mut coder, step) = (Coder::new(set), step_of_quality(DEFAULT_QUALITY));
    let tiles = geometry.tiles_with_bands().map(|(slot, band)| {
        let ladder = [step, step - 2, step - 4].map(|step| Divider::new(&band.scale, step));
        (pyramid.tile(band, slot), band.scale, ladder)
    });
    let mut tiles: Vec<_> = tiles.collect();
    bench("survey tiles", &mut || {
        let mut survey = Survey::default();
        for band in &geometry.bands {
            let samples = band.tiles().map(|slot| pyramid.tile(band, slot).summary.subtiles);
            survey.add(geometry.parameters.framing().size_model(), &band.scale, samples);
        }
        black_box(&survey);
    });
    let mut count = |tile, ladder: &[Divider]| {
        let mut sizes = [0; 3];
        coder.count_tile(tile, ladder, &mut sizes);
        black_box(sizes)[0]
    };
    bench("count tiles", &mut || {
        tiles.iter().for_each(|(tile, _, ladder)| _ = count(*tile, ladder))
    });
    tiles.retain(|(tile, _, ladder)| count(*tile, ladder) > 0);
    bench("write tiles", &mut || {
        tiles
            .iter()
            .for_each(|&(tile, _, ladder)| _ = black_box(coder.write_tile(tile, ladder[0])));
    });
    let payloads = tiles
        .iter()
        .map(|&(tile, scale, ladder)| (scale, coder.write_tile(tile, ladder[0]).to_vec()));
    let payloads: Vec<_> = payloads.collect();
    let mut rows = Buffer::new(TILE_AREA * size_of::<i32>());
    bench("read tiles", &mut || {
        for (scale, payload) in &payloads {
            let coded = Some((scale.step(step), &payload[..]));
            if scale.narrow {
                coder.read_tile::<i16>(coded, rows.values_mut(), TILE);
            } else {
                coder.read_tile::<i32>(coded, rows.values_mut(), TILE);
            }
        }
    });
}

fn blocks(set: InstructionSet, picture: &PictureRef<'_>, geometry: &Geometry, bench: Bench<'_>) {
    let mut coder = Coder::new(set);
    let blocks: Vec<_> = geometry.blocks().map(|slot| geometry.block(slot)).collect();
    bench("count blocks", &mut || {
        blocks.iter().for_each(|block| _ = black_box(coder.count_block(picture, block, Base::NONE)))
    });
    bench("write blocks", &mut || {
        blocks.iter().for_each(|block| _ = black_box(coder.write_block(picture, block, Base::NONE)))
    });
    let payloads: Vec<_> =
        blocks.iter().map(|block| coder.write_block(picture, block, Base::NONE).to_vec()).collect();
    let (depth, stride) = (picture.format().depth, picture.row(0, 0).len());
    let mut rows = vec![0; TILE * stride];
    bench("read blocks", &mut || {
        for (block, payload) in blocks.iter().zip(&payloads) {
            coder.read_block(payload, depth, block, Relation::ALONE, &mut [&mut rows], stride);
        }
    });
}
