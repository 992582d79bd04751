//! Every instruction set and several thread counts against the reference, on seeded random input.
//!
//! `ONDINE_TEST_ROUNDS` multiplies the number of cases.

use std::num::NonZeroUsize;

use super::{Cpu, InstructionSet};
use crate::geometry::Geometry;
use crate::store::{Entry, Slots};
use crate::{
    Backend, Colour, Decoder, Encoder, Format, Layout, Matrix, Parameters, Picture, Range, Rate,
    Sampling, Siting,
};

const LAYOUTS: [Layout; 5] =
    [Layout::Planar, Layout::SemiPlanar, Layout::PlanarRgb, Layout::Rgba, Layout::Bgra];

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn format(&mut self) -> Format {
        let (wide, tall) = self.pick(&[(40, 40), (200, 200), (200, 200), (700, 70), (70, 700)]);
        let colour = Colour {
            range: self.pick(&[Range::Limited, Range::Full]),
            matrix: self.pick(&Matrix::ALL),
            siting: self.pick(&Siting::ALL),
            ..Colour::BT709
        };
        Format {
            width: 1 + self.below(wide) as u32,
            height: 1 + self.below(tall) as u32,
            depth: self.pick(&[8, 8, 8, 8, 9, 10, 10, 11, 12, 13, 14, 15, 16, 16]),
            sampling: self.pick(&Sampling::ALL),
            colour,
        }
    }

    fn layout(&mut self, format: &Format) -> Layout {
        let layout = self.pick(&LAYOUTS);
        layout.check(format).map_or(Layout::Planar, |()| layout)
    }

    /// Regions of flat colour, ramps, noise and extreme patterns, or bytes that overflow the depth.
    fn picture(&mut self, format: Format, layout: Layout) -> Picture {
        let max = usize::from(format.max_sample());
        let (side, first, period) = (8 << self.below(6), self.below(6), 1 << self.below(6));
        let sample = |component: usize, x: usize, y: usize| match (first + x / side + y / side) % 6
        {
            0 => max * component / 2,
            1 => (3 * x + 5 * y) % max,
            2 => self.below(max + 1),
            3 => max / 2 + self.below(max / 32),
            4 => (x / period + y / period) % 2 * max,
            _ => usize::from(self.below(97) == 0) * max,
        } as u16;
        let mut picture = Picture::from_fn(format, layout, sample).unwrap();
        if self.below(8) == 0 {
            picture.bytes_mut().fill_with(|| self.below(256) as u8);
        }
        picture
    }

    fn budget(&mut self, format: &Format) -> usize {
        let pixels = (format.width * format.height) as usize;
        Encoder::minimum_budget(format) + ((self.below(8 * pixels) + 200) >> self.below(8))
    }
}

/// Runs `case` with seeds, and with each instruction set at one thread and at several.
fn for_cases(count: u64, case: impl Fn(&mut Random, &[Backend])) {
    let rounds = std::env::var("ONDINE_TEST_ROUNDS").map_or(1, |text| text.parse().unwrap());
    let mut backends = Vec::new();
    for (index, set) in InstructionSet::available().enumerate() {
        for threads in [1, [2, 3, 7][index]] {
            backends.push(Backend::Cpu(Cpu::new(set, NonZeroUsize::new(threads)).unwrap()));
        }
    }
    for seed in 0..count * rounds {
        println!("seed {seed}");
        case(&mut Random(seed << 32 | count), &backends);
    }
}

#[test]
fn frames_and_their_pictures_equal_the_references() {
    for_cases(120, |random, backends| {
        let format = random.format();
        let layout = random.layout(&format);
        let quality = Rate::Quality(1 + random.below(100) as u8);
        let budget = Rate::Budget(random.budget(&format));
        let rate = random.pick(&[budget, budget, quality, Rate::Quality(100), Rate::Lossless]);
        let pictures = [(); 2].map(|()| random.picture(format, layout));
        let code = |backend: &Backend| {
            let mut encoder = Encoder::new(backend, format, layout, rate).unwrap();
            let mut decoder = Decoder::new(backend, encoder.parameters()).unwrap();
            pictures.each_ref().map(|picture| {
                let frame = encoder.encode(&picture.view()).unwrap().bytes().to_vec();
                decoder.decode(&frame).unwrap();
                (frame, decoder.picture().unwrap().to_picture())
            })
        };
        let expected = code(&Backend::Reference);
        for backend in backends {
            for (found, expected) in code(backend).iter().zip(&expected) {
                assert!(
                    found.0 == expected.0,
                    "bytes: {backend}, {format:?}, {layout:?}, {rate:?}"
                );
                assert_eq!(found.1, expected.1, "{backend}, {rate:?}");
            }
        }
    });
}

#[test]
fn streams_with_small_changes_equal_the_references() {
    for_cases(25, |random, backends| {
        let format = random.format();
        let (layout, budget) = (random.layout(&format), 1000 + random.budget(&format));
        let mut pictures = vec![random.picture(format, layout)];
        for _ in 0..9 {
            let mut picture = pictures[pictures.len() - 1].clone();
            let bytes = picture.bytes_mut();
            match random.below(6) {
                0 => picture = random.picture(format, layout),
                1 => bytes[bytes.len() - 1] ^= 0x81,
                2 | 3 => bytes[random.below(bytes.len())] ^= 1 << random.below(8),
                _ => {}
            }
            pictures.push(picture);
        }
        let code = |backend: &Backend| {
            let mut encoder = Encoder::for_stream(backend, format, layout, budget).unwrap();
            let mut decoder = Decoder::new(backend, encoder.parameters()).unwrap();
            let frames = (0u64..).zip(&pictures).map(|(number, picture)| {
                let frame = encoder.encode(&picture.view()).unwrap().bytes().to_vec();
                decoder.decode(&frame).unwrap();
                encoder.confirm(number & !1);
                (frame, decoder.picture().unwrap().to_picture())
            });
            frames.collect::<Vec<_>>()
        };
        let expected = code(&Backend::Reference);
        for backend in backends {
            assert!(code(backend) == expected, "{backend}, {format:?}, {layout:?}, {budget}");
        }
    });
}

#[test]
fn any_payloads_and_parameters_give_the_references_pictures() {
    for_cases(100, |random, backends| {
        let mut parameters = Parameters::new(random.format()).unwrap();
        parameters.precision = random.pick(&[12, 16]);
        if parameters.check().is_err() {
            parameters.precision = 16;
        }
        let heaviest = 1 << random.below(9);
        parameters.weights.0.as_flattened_mut().fill_with(|| random.below(heaviest) as u8);
        let geometry = Geometry::new(&parameters);

        // Even bits make shallow trees, zeros long rounds, and ones full trees.
        let mut data = vec![0; 40_000];
        for run in data.chunks_mut(4000) {
            let bias = random.below(5);
            run.fill_with(|| {
                let [a, b] = [(); 2].map(|()| random.below(256) as u8);
                [a, a & b, a | b, 255, a & b & 1][bias]
            });
        }
        let (tile_odds, block_odds) = (random.pick(&[1, 2, 20]), random.pick(&[1, 3, 1000]));
        let entry = |slot: usize| {
            let odds = if slot < geometry.tiles { tile_odds } else { block_odds };
            Entry {
                offset: random.below(30_000) as u32,
                bytes: (random.below(geometry.max_payload_bytes(slot) + 1) >> random.below(8))
                    as u16,
                step: random.below(256) as u8,
                present: u8::from(random.below(odds) == 0),
            }
        };
        let entries: Vec<Entry> = (0..geometry.slots).map(entry).collect();
        let decode = |backend: &Backend| {
            let mut decoder = backend.decoder(&geometry).unwrap();
            decoder.decode(&Slots { entries: &entries, data: &data }).unwrap();
            decoder.picture().unwrap().to_picture()
        };
        let expected = decode(&Backend::Reference);
        for backend in backends {
            assert_eq!(decode(backend), expected, "{backend}, {parameters:?}");
        }
    });
}
