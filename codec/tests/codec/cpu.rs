//! The CPU back end with every instruction set and several thread counts, against the reference, on seeded random input.
//!
//! `ONDINE_TEST_ROUNDS` multiplies the number of cases.

use std::num::NonZeroUsize;

use ondine_codec::*;

use crate::clips::Clip;
use crate::prediction::assert_clips_alike;
use crate::support::{fragments, hash, records};

const LAYOUTS: [Layout; 5] =
    [Layout::Planar, Layout::SemiPlanar, Layout::PlanarRgb, Layout::Rgba, Layout::Bgra];

pub const STEPPED_TILE: u16 = 4;
pub const BLOCK: u16 = 5;
pub const MOTION: u16 = 5;
pub const PARTIAL_BLOCK: u16 = 2;
pub const DIFFERENCE_BLOCK: u16 = 3;

/// The bits of a tag that say how much of the picture is exact.
const EXACTNESS: u32 = 15 << 28;

pub struct Random {
    seed: u64,
    drawn: usize,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { seed, drawn: 0 }
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.drawn += 1;
        hash(self.seed, 0, self.drawn, 0) as usize % limit
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn format(&mut self) -> Format {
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
    pub fn picture(&mut self, format: Format, layout: Layout) -> Picture {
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

    /// Even bits make shallow trees, zeros long rounds, and ones full trees.
    pub fn record(&mut self, kind: u16) -> Vec<u8> {
        let (length, bias) = (self.below(7000) >> self.below(10), self.below(5));
        let mut record = (kind << 13 | (length as u16 + 1)).to_le_bytes().to_vec();
        record.push(self.below(256) as u8);
        record.extend((0..length).map(|_| {
            let [a, b] = (self.below(1 << 16) as u16).to_le_bytes();
            [a, a & b, a | b, 255, a & b & 1][bias]
        }));
        record
    }

    fn budget(&mut self, format: &Format) -> usize {
        let pixels = (format.width * format.height) as usize;
        Encoder::minimum_budget(format) + ((self.below(8 * pixels) + 200) >> self.below(8))
    }
}

/// Runs `case` with seeds, and with every instruction set.
fn for_cases(count: u64, case: impl Fn(&mut Random, &[Backend])) {
    let rounds = std::env::var("ONDINE_TEST_ROUNDS").map_or(1, |text| text.parse().unwrap());
    let mut backends = Vec::new();
    for (index, set) in InstructionSet::available().enumerate() {
        // How threads share the work does not depend on the set.
        for &threads in [&[1, 2, 7][..], &[3], &[4], &[1]][index] {
            backends.push(Backend::Cpu(Cpu::new(set, NonZeroUsize::new(threads)).unwrap()));
        }
    }
    for seed in 0..count * rounds {
        println!("seed {seed}");
        case(&mut Random::new(seed << 32 | count), &backends);
    }
}

#[test]
fn frames_and_their_pictures_equal_the_references() {
    for_cases(60, |random, backends| {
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
fn predicted_frames_and_their_pictures_equal_the_references() {
    for_cases(15, |random, backends| {
        let format = random.format();
        let clip = Clip { format, layout: random.layout(&format), seed: random.seed };
        let quality = Rate::Quality(1 + random.below(100) as u8);
        let budget = Rate::Budget(random.budget(&format));
        let rate = random.pick(&[budget, budget, quality, quality, Rate::Lossless]);
        assert_clips_alike(&Backend::Reference, backends, &clip, rate, 4);
    });
}

/// Rows that are all copied are neither transformed nor decoded, wherever they lie.
#[test]
fn a_band_that_changes_in_a_still_picture_gives_the_references_frames() {
    for_cases(8, |random, backends| {
        let format =
            Format { width: 40, height: 500 + random.below(300) as u32, ..random.format() };
        let mut pictures = vec![random.picture(format, Layout::Planar)];
        for _ in 0..5 {
            let (old, new) =
                (pictures[pictures.len() - 1].view(), random.picture(format, Layout::Planar));
            let (top, new) = (random.below(format.height as usize), new.view());
            let band = top..top + (1 << random.below(8));
            let sample = |plane, x, y: usize| {
                let is_new = band.contains(&(y << format.sampling.shifts(plane).1));
                if is_new { new.sample(plane, x, y) } else { old.sample(plane, x, y) }
            };
            pictures.push(Picture::from_fn(format, Layout::Planar, sample).unwrap());
        }
        let code = |backend: &Backend| {
            let (rate, interval) = (Rate::Quality(70), 100.try_into().unwrap());
            let mut encoder =
                Encoder::with_keyframes(backend, format, Layout::Planar, rate, interval).unwrap();
            let mut decoder = Decoder::new(backend, encoder.parameters()).unwrap();
            let frames = pictures.iter().map(|picture| {
                let frame = encoder.encode(&picture.view()).unwrap().bytes().to_vec();
                decoder.decode(&frame).unwrap();
                (frame, decoder.picture().unwrap().to_picture())
            });
            frames.collect::<Vec<_>>()
        };
        let expected = code(&Backend::Reference);
        for backend in backends {
            assert!(code(backend) == expected, "{backend}, {format:?}");
        }
    });
}

#[test]
fn streams_with_small_changes_equal_the_references() {
    for_cases(20, |random, backends| {
        // Screens, which have a path of their own, would otherwise be rare.
        let any = random.format();
        let format = random.pick(&[any, any, Format { depth: 8, sampling: Sampling::Rgb, ..any }]);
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
        let open = random.pick(&[Encoder::for_stream, Encoder::for_independent_stream]);
        let code = |backend: &Backend| {
            let mut encoder = open(backend, format, layout, budget).unwrap();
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
    for_cases(60, |random, backends| {
        let format = random.format();
        let mut header = Parameters::new(format).unwrap().to_bytes();
        header[11] = if format.depth > 12 { 16 } else { random.pick(&[12, 16]) };
        let heaviest = 1 << random.below(9);
        header[18..50].fill_with(|| random.below(heaviest) as u8);
        let parameters = Parameters::parse(&header).unwrap();

        // A record of the wrong kind for its slot is ignored, so each slot is offered both.
        let (tile_odds, block_odds) = (random.pick(&[1, 2, 20]), random.pick(&[1, 3, 1000]));
        let mut records = Vec::new();
        for slot in 0..600 {
            for (kind, odds) in [(STEPPED_TILE, tile_odds), (BLOCK, block_odds)] {
                if random.below(odds) == 0 {
                    records.push((slot, random.record(kind)));
                }
            }
        }
        let decode = |backend: &Backend| {
            let mut decoder = Decoder::new(backend, &parameters).unwrap();
            decoder.decode_fragments(0, fragments(&records)).unwrap();
            decoder.picture().unwrap().to_picture()
        };
        let expected = decode(&Backend::Reference);
        for backend in backends {
            assert_eq!(decode(backend), expected, "{backend}, {parameters:?}");
        }
    });
}

/// Pictures of extreme patterns come nearest to overflowing the filter's lanes.
#[test]
fn any_motion_and_payloads_over_any_reference_give_the_references_pictures() {
    for_cases(40, |random, backends| {
        let (format, interval) = (random.format(), 100.try_into().unwrap());
        let mut encoder =
            Encoder::with_keyframes(&backends[0], format, Layout::Planar, Rate::Lossless, interval)
                .unwrap();
        let mut header = encoder.parameters().to_bytes();
        header[11] = if format.depth > 12 { 16 } else { random.pick(&[12, 12, 16]) };
        let parameters = Parameters::parse(&header).unwrap();
        let picture = random.picture(format, Layout::Planar);
        let [(key_tag, key), (tag, _)] = [(); 2].map(|()| {
            let frame = encoder.encode(&picture.view()).unwrap();
            (frame.tag(), records(&frame))
        });

        // The first bit says that there is a tree, and the next four how far its vectors reach.
        let mut motion = random.record(MOTION);
        motion[2] = motion[2] & 0xe0 | random.pick(&[0, 1, 2, 3, 5, 9, 15]) << 1 | 1;
        let mut records = vec![(0, motion)];
        let (tile_odds, block_odds) = (random.pick(&[1, 20, 1000]), random.pick(&[3, 10, 1000]));
        for position in 1..600 {
            let block = random.pick(&[BLOCK, PARTIAL_BLOCK, DIFFERENCE_BLOCK]);
            for (kind, odds) in [(STEPPED_TILE, tile_odds), (block, block_odds)] {
                if random.below(odds) == 0 {
                    records.push((position, random.record(kind)));
                }
            }
        }
        let decode = |backend: &Backend| {
            let mut decoder = Decoder::new(backend, &parameters).unwrap();
            // With no share of it said to be exact, the decoder does not pass over the next frame.
            decoder.decode_fragments(key_tag & !EXACTNESS, fragments(&key)).unwrap();
            decoder.decode_fragments(tag, fragments(&records)).unwrap();
            decoder.picture().unwrap().to_picture()
        };
        let expected = decode(&Backend::Reference);
        for backend in backends {
            assert_eq!(decode(backend), expected, "{backend}, {parameters:?}");
        }
    });
}
