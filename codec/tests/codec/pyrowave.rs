//! PyroWave's syntax: its vectors, its specification, its limits and its packets.

use ondine_codec::pyrowave::{Assembler, FileHeader, Limit};
use ondine_codec::*;
use proptest::prelude::*;

use crate::pyrowave_model::{self as model, Block, Subtile};
use crate::support::*;

fn encoder(backend: &Backend, picture: &Picture, rate: Rate) -> Encoder {
    Encoder::with_syntax(backend, Syntax::PyroWave, *picture.format(), picture.layout(), rate)
        .unwrap()
}

fn encode(backend: &Backend, picture: &Picture, rate: Rate) -> Vec<u8> {
    encoder(backend, picture, rate).encode(&picture.view()).unwrap().bytes().to_vec()
}

fn parameters(format: Format) -> Parameters {
    Parameters::with_syntax(Syntax::PyroWave, format).unwrap()
}

/// The picture that every back end makes of what there is of a frame.
fn salvage(format: Format, frame: &[u8]) -> Picture {
    let mut pictures = backends().into_iter().map(|backend| {
        let mut decoder = Decoder::new(&backend, &parameters(format)).unwrap();
        decoder.salvage(frame).unwrap();
        (backend, decoder.picture().unwrap().to_picture())
    });
    let (_, expected) = pictures.next().unwrap();
    for (backend, picture) in pictures {
        assert_same_bytes(picture.bytes(), expected.bytes(), &backend.to_string());
    }
    expected
}

/// Codes a picture on every back end, which must all give the same whole frame and the same pixels.
fn round_trip(picture: &Picture, rate: Rate) -> (Vec<u8>, Picture) {
    let frame = encode(&Backend::Reference, picture, rate);
    for backend in others() {
        let context = format!("{backend}, {picture:?}, {rate:?}");
        assert_same_bytes(&encode(&backend, picture, rate), &frame, &context);
    }
    pyrowave::verify(&parameters(*picture.format()), &frame).unwrap();
    let decoded = salvage(*picture.format(), &frame);
    (frame, decoded)
}

#[track_caller]
fn assert_within_one_8_bit_value(actual: &Picture, expected: &Picture) {
    let (format, views) = (actual.format(), [actual.view(), expected.view()]);
    for plane in 0..3 {
        let (width, height) = format.plane_size(plane);
        for (x, y) in (0..width * height).map(|index| (index % width, index / width)) {
            let [a, b] = views.each_ref().map(|view| view.sample(plane, x, y));
            assert!(a.abs_diff(b) <= format.max_sample() / 255, "{a}, not {b}: {actual:?}");
        }
    }
}

fn holdable_format() -> impl Strategy<Value = Format> {
    any_format().prop_map(|format| {
        let matrix = [Matrix::Bt709, Matrix::Bt2020][format.colour.matrix as usize % 2];
        let format = Format { colour: Colour { matrix, ..format.colour }, ..format };
        let [width, height] = [format.width, format.height].map(|side| side.next_multiple_of(2));
        match format.sampling {
            Sampling::Yuv444 | Sampling::Rgb => Format { sampling: Sampling::Yuv444, ..format },
            _ => Format { width, height, sampling: Sampling::Yuv420, ..format },
        }
    })
}

fn lossy_rate() -> impl Strategy<Value = Rate> {
    prop_oneof![
        1 => (8..400usize).prop_map(Rate::Budget),
        3 => (400..60_000usize).prop_map(Rate::Budget),
        2 => (1..=100u8).prop_map(Rate::Quality),
    ]
}

/// A frame as packets of one block each, after that of its header.
fn packets(picture: &Picture, budget: usize, number: u64) -> Vec<Vec<u8>> {
    let mut encoder = encoder(&Backend::Reference, picture, Rate::Budget(budget));
    let frame = encoder.encode(&picture.view()).unwrap();
    let mut packets: Vec<_> = frame.packets(0).map(<[u8]>::to_vec).collect();
    packets.iter_mut().for_each(|packet| pyrowave::renumber(packet, number));
    packets
}

fn small_picture(seed: u64) -> Picture {
    Content::Patches.picture(format(70, 40, 8, Sampling::Yuv420), Layout::Planar, seed)
}

#[test]
fn streams_from_pyrowave_decode_as_its_own_decoder_has_them() {
    let Some(vectors) = ondine_tests::test_data("peers/vectors") else { return };
    let mut streams = 0;
    for entry in vectors.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let file = std::fs::read(&path).unwrap();
        if !FileHeader::recognises(&file) {
            continue;
        }
        let (header, length) = FileHeader::parse(&file).unwrap();
        let y4m = std::fs::read(path.with_extension("y4m")).unwrap();
        let mut expected = Picture::new(header.parameters.format, Layout::Planar).unwrap();
        let start = y4m.iter().position(|&byte| byte == b'\n').unwrap() + 1;
        let mut rest = &file[length..];
        for samples in y4m[start..].chunks("FRAME\n".len() + expected.bytes().len()) {
            expected.bytes_mut().copy_from_slice(samples.strip_prefix(b"FRAME\n").unwrap());
            let size = u32::from_le_bytes(rest.split_off(..4).unwrap().try_into().unwrap());
            let frame = rest.split_off(..size as usize).unwrap();
            pyrowave::verify(&header.parameters, frame).unwrap();
            assert_within_one_8_bit_value(&salvage(header.parameters.format, frame), &expected);
        }
        assert!(rest.is_empty());
        streams += 1;
    }
    assert!(streams > 0);
    assert_silent();
}

#[test]
fn every_quant_code_and_scale_means_what_the_specification_says() {
    let mut quant_codes = (0..=u8::MAX).cycle();
    for (depth, sampling) in [8, 10, 16]
        .into_iter()
        .flat_map(|depth| [(depth, Sampling::Yuv420), (depth, Sampling::Yuv444)])
    {
        let odd = u32::from(sampling == Sampling::Yuv444);
        let format = format(330 + odd, 200 + odd, depth, sampling);
        let mut blocks = Vec::new();
        for (index, quant_code) in (0..model::block_count(&format)).zip(&mut quant_codes) {
            let subtiles = std::array::from_fn(|subtile| {
                let random = |what: usize| hash(depth.into(), what, index, subtile);
                let scale = (random(64) % 16) as u8;
                // As large as keeps the picture in range, which at the coarsest steps is zero.
                let most = (0.06 / model::step(quant_code, scale)).min(262_143.0) as u64;
                let values = std::array::from_fn(|value| {
                    let magnitude = (random(value) % (most + 1)) >> (random(65 + value / 8) % 5);
                    magnitude as i32 * [1, -1][(random(value) >> 40) as usize % 2]
                });
                (random(99) % 4 > 0).then_some(Subtile { scale, values })
            });
            blocks.push(Block { index, quant_code, subtiles });
        }
        let frame: Vec<u8> = blocks.iter().flat_map(Block::bytes).collect();
        assert_within_one_8_bit_value(&salvage(format, &frame), &model::picture(format, &blocks));
    }
    // Each of the coarsest steps, as one coefficient whose peak is still within the range.
    let format = format(64, 64, 8, Sampling::Yuv420);
    for quant_code in 24..88 {
        let mut subtiles = [None; 16];
        subtiles[0] =
            Some(Subtile { scale: 0, values: std::array::from_fn(|at| i32::from(at == 11)) });
        let blocks = [Block { index: usize::from(quant_code) % 42, quant_code, subtiles }];
        let decoded = salvage(format, &blocks[0].bytes());
        assert_within_one_8_bit_value(&decoded, &model::picture(format, &blocks));
    }
    assert_silent();
}

#[test]
fn every_back_end_writes_the_same_frame_within_its_budget_and_to_the_specification() {
    let layout = prop::sample::select(&[Layout::Planar, Layout::Planar, Layout::Bgra][..]);
    let cases = (holdable_format(), any_content(), lossy_rate(), layout, any::<u64>());
    check(60, cases, |(format, content, rate, layout, seed)| {
        let (frame, decoded) = round_trip(&content.picture(format, layout, seed), rate);
        if let Rate::Budget(budget) = rate {
            assert!(frame.len() <= budget);
        }
        assert_within_one_8_bit_value(&decoded, &model::picture(format, &Block::all(&frame)));
    });
}

#[test]
fn the_busiest_pictures_overflow_nothing() {
    for (depth, least_psnr) in [(8, 55.0), (10, 58.0), (16, 62.0)] {
        for content in Content::ALL {
            let picture =
                content.picture(format(97, 65, depth, Sampling::Yuv444), Layout::Planar, 1);
            let (_, decoded) = round_trip(&picture, Rate::Budget(usize::MAX));
            let psnr = psnr(&picture, &decoded, 2);
            assert!(psnr > least_psnr, "{content:?} at {depth} bits: {psnr} dB");
        }
    }
    assert_silent();
}

#[test]
fn a_budget_is_filled_and_more_of_it_is_better() {
    let format = format(640, 360, 8, Sampling::Yuv420);
    // Lone bright points cost this syntax far more than they cost the quadtree.
    let stars = |plane, x, y| if hash(2, plane, x, y).is_multiple_of(300) { 255 } else { 16 };
    let pictures = [
        scene(format, 0),
        Content::Noise.picture(format, Layout::Planar, 2),
        Picture::from_fn(format, Layout::Planar, stars).unwrap(),
    ];
    for picture in pictures {
        let mut last = 0.0;
        for budget in [8000, 30_000, 60_000, 100_000] {
            let (frame, decoded) = round_trip(&picture, Rate::Budget(budget));
            assert!((budget * 97 / 100..=budget).contains(&frame.len()), "{} bytes", frame.len());
            let psnr = psnr(&picture, &decoded, 0);
            assert!(psnr > last, "{psnr} dB in {budget} bytes");
            last = psnr;
        }
    }
}

#[test]
fn frames_differ_only_by_their_sequence_whatever_came_before() {
    let (picture, rate) = (small_picture(3), Rate::Budget(9000));
    let noise = Content::Noise.picture(*picture.format(), Layout::Planar, 3);
    let mut expected = encode(&Backend::Reference, &picture, rate);
    for backend in backends() {
        let mut encoder = encoder(&backend, &picture, rate);
        for number in (1..12).step_by(2) {
            encoder.encode(&noise.view()).unwrap();
            let frame = encoder.encode(&picture.view()).unwrap();
            pyrowave::renumber(&mut expected, number);
            assert_same_bytes(frame.bytes(), &expected, &backend.to_string());
            assert_eq!(
                (u64::from(frame.tag()), frame.bytes()[3] >> 4),
                (number % 8, 8 | number as u8)
            );
        }
    }
}

#[test]
fn what_the_format_cannot_hold_is_refused() {
    let open = |format, rate| {
        Encoder::with_syntax(&Backend::Reference, Syntax::PyroWave, format, Layout::Planar, rate)
    };
    let limit = |format, rate| match open(format, rate) {
        Err(Error::PyroWave(limit)) => limit,
        other => panic!("{:?}", other.err()),
    };
    let (good, rate) = (format(64, 48, 8, Sampling::Yuv420), Rate::Quality(50));
    let coloured = |colour| limit(Format { colour, ..good }, rate);
    assert_eq!(limit(Format { height: 49, ..good }, rate), Limit::OddSize(64, 49));
    for sampling in [Sampling::Grey, Sampling::Yuv422, Sampling::Rgb] {
        assert!(matches!(limit(Format { sampling, ..good }, rate), Limit::Sampling(_)));
    }
    assert_eq!(coloured(Colour { matrix: Matrix::Fcc, ..good.colour }), Limit::Matrix(Matrix::Fcc));
    assert_eq!(coloured(Colour { primaries: 12, ..good.colour }), Limit::Primaries(12));
    assert_eq!(coloured(Colour { transfer: 18, ..good.colour }), Limit::Transfer(18));
    assert_eq!(limit(good, Rate::Lossless), Limit::Lossless);
    assert!(matches!(open(good, Rate::Budget(7)), Err(Error::BudgetTooSmall { minimum: 8, .. })));
    assert_eq!(round_trip(&small_picture(4), Rate::Budget(8)).0.len(), 8);
}

#[test]
fn headers_carry_each_colour_flag_in_its_own_bit() {
    let plain = Colour { siting: Siting::Centre, ..Colour::SRGB };
    let colours = [
        Colour { primaries: 9, ..plain },
        Colour { transfer: 16, ..plain },
        Colour { matrix: Matrix::Bt2020, ..plain },
        Colour { range: Range::Limited, ..plain },
        Colour { siting: Siting::Left, ..plain },
    ];
    for (bit, colour) in (3..).zip(colours) {
        let format = Format { colour, ..format(258, 6, 10, Sampling::Yuv420) };
        let header = FileHeader { parameters: parameters(format), rate: Some((60, 1)) };
        let bytes = header.to_bytes();
        assert_eq!(bytes[..12], [b'P', b'W', b'V', b'1', 1, 0x41, 1, 0, 0, 0, 0, 1 << bit]);
        assert_eq!(bytes[12..], [60, 0, 0, 0, 1, 0, 0, 0, 10, 1, 0, 0]);
        assert_eq!(FileHeader::parse(&bytes).unwrap(), (header, 24));
        assert_eq!(Parameters::parse(&header.parameters.to_bytes()).unwrap(), header.parameters);
        let frame = encode(&Backend::Reference, &scene(format, 0), Rate::Budget(100));
        assert_eq!(Parameters::of_pyrowave_frame(&frame, 10).unwrap(), header.parameters);
    }
}

#[test]
fn a_file_header_is_checked_before_anything_is_allocated() {
    let parameters = parameters(*small_picture(0).format());
    let pwv = FileHeader { parameters, rate: None }.to_bytes().to_vec();
    let wave = [70, 40, 2, 0, 0, 30, 1, 0].map(u32::to_le_bytes);
    let wave = [b"PYROWAVE", wave.as_flattened()].concat();
    let with = |header: &[u8], at: usize, bytes: &[u8]| {
        let mut header = header.to_vec();
        header[at..at + bytes.len()].copy_from_slice(bytes);
        FileHeader::parse(&header).unwrap_err()
    };
    assert_eq!(FileHeader::parse(&wave).unwrap().0.parameters.format.depth, 16);
    assert!(matches!(with(&pwv, 4, &[255, 255, 255, 15]), Error::Size { width: 16384, .. }));
    assert!(matches!(with(&pwv, 4, &[70]), Error::PyroWave(Limit::OddSize(71, 40))));
    assert!(matches!(with(&pwv, 20, &[7]), Error::Damaged(Damage::Field(Field::Depth, 7))));
    assert!(matches!(with(&pwv, 21, &[2]), Error::Damaged(Damage::Field(Field::Version, 2))));
    assert!(matches!(with(&wave, 8, &[255; 4]), Error::Size { .. }));
    assert!(matches!(with(&wave, 20, &[1]), Error::Damaged(Damage::Field(Field::Sampling, 1))));
    for header in [pwv, wave] {
        assert!((0..header.len()).all(|length| FileHeader::parse(&header[..length]).is_err()));
    }
}

#[test]
fn packets_are_as_few_as_their_size_allows() {
    let picture =
        Content::Patches.picture(format(200, 140, 8, Sampling::Yuv444), Layout::Planar, 5);
    let mut encoder = encoder(&Backend::Reference, &picture, Rate::Budget(60_000));
    let frame = encoder.encode(&picture.view()).unwrap();
    for most in [0, 300, 1200, usize::MAX] {
        let packets: Vec<&[u8]> = frame.packets(most).collect();
        assert_eq!(packets.concat(), frame.bytes());
        let first_block =
            |packet: &[u8]| 4 * (usize::from(packet[3] & 15) << 8 | packet[2] as usize);
        for pair in packets.windows(2) {
            assert!(pair[1].len() <= most || pair[1].len() == first_block(pair[1]));
            assert!(pair[0].len() + first_block(pair[1]) > most);
        }
    }
}

#[test]
fn packets_may_be_missing_repeated_and_in_any_order() {
    check(20, (holdable_format(), any::<u64>(), 0..3u64), |(format, seed, loss)| {
        let sent = packets(&Content::Patches.picture(format, Layout::Planar, seed), 8000, seed);
        let fate = |index: usize, what: usize| hash(seed, what, index, 0);
        let kept = (0..sent.len()).filter(|&index| fate(index, 0) % 6 >= loss);
        let kept: Vec<usize> = kept.collect();
        let mut order: Vec<_> = kept.iter().flat_map(|&index| [(index, 1), (index, 2)]).collect();
        order.sort_by_key(|&(index, copy)| fate(index, copy));

        let mut assembler = Assembler::new(&parameters(format));
        for &(index, _) in &order {
            if !assembler.is_whole() {
                assembler.push(&sent[index]).unwrap();
            }
        }
        let in_order: Vec<u8> = kept.iter().flat_map(|&index| sent[index].clone()).collect();
        let jumbled: Vec<u8> = order.iter().flat_map(|&(index, _)| sent[index].clone()).collect();
        let decoded = salvage(format, &jumbled);
        assert_within_one_8_bit_value(&decoded, &model::picture(format, &Block::all(&in_order)));
        assert_eq!(salvage(format, assembler.frame()), decoded);
        assert_eq!(assembler.is_whole(), kept.len() == sent.len());
        match pyrowave::verify(&parameters(format), &jumbled) {
            Ok(()) => assert!(assembler.is_whole()),
            Err(Error::Damaged(Damage::Incomplete)) => assert!(!assembler.is_whole()),
            Err(error) => panic!("{error}"),
        }
    });
}

#[test]
fn after_any_number_of_lost_frames_the_next_whole_one_comes_out_unmixed() {
    let (old, new) = (small_picture(6), small_picture(7));
    for lost in (0..17).chain([1000]) {
        let mut assembler = Assembler::new(&parameters(*old.format()));
        let (stale, fresh) = (packets(&old, 2000, 0), packets(&new, 2000, lost + 1));
        stale[..stale.len() - 2].iter().for_each(|packet| assembler.push(packet).unwrap());
        for (index, packet) in fresh.iter().enumerate() {
            assert!(!assembler.is_whole());
            if index == 5 && lost % 8 != 7 {
                assembler.push(&stale[stale.len() - 2]).unwrap();
            }
            assembler.push(packet).unwrap();
        }
        assert!(assembler.is_whole(), "after {lost}");
        assert_eq!(assembler.frame(), fresh.concat());
    }
}

#[test]
fn frames_whose_packets_cross_all_come_out_whole() {
    let frames: Vec<_> =
        (0..10).map(|number| packets(&small_picture(number), 2000, number)).collect();
    let (mut sent, mut start) = (frames.concat(), 0);
    for frame in &frames[..9] {
        start += frame.len();
        sent.swap(start - 1, start);
    }
    let mut assembler = Assembler::new(&parameters(*small_picture(0).format()));
    let whole = sent.iter().filter_map(|packet| {
        assembler.push(packet).unwrap();
        assembler.is_whole().then(|| assembler.frame().to_vec())
    });
    assert!(whole.eq(frames.iter().map(|packets| packets.concat())));
}

#[test]
fn blocks_of_other_frames_and_of_no_tile_are_passed_over() {
    let (picture, format) = (small_picture(8), *small_picture(8).format());
    let frame = packets(&picture, 2000, 2).concat();
    let stranger = Block { index: model::block_count(&format), ..Block::all(&frame)[0] };
    let mut stranger = stranger.bytes();
    pyrowave::renumber(&mut stranger, 2);
    let late = packets(&small_picture(9), 2000, 1)[1..].concat();
    let mixed = [late, stranger, frame.clone()].concat();
    pyrowave::verify(&parameters(format), &mixed).unwrap();
    assert_eq!(salvage(format, &mixed), salvage(format, &frame));
    let other = parameters(Format { width: 72, ..format });
    assert!(matches!(pyrowave::verify(&other, &frame), Err(Error::FormatChanged)));
    assert!(matches!(Assembler::new(&other).push(&frame), Err(Error::FormatChanged)));
}

#[test]
fn random_blocks_decode_alike() {
    check(40, (holdable_format(), any::<u64>()), |(format, seed)| {
        let block = |index: usize| {
            let random = |what| hash(seed, 0, index, what);
            let words = [2, 2 + random(0) % 20, 2 + random(0) % 700, 4095][random(1) as usize % 4];
            let byte =
                |at| [random(at), random(at) & random(at + 20_000), 255][random(2) as usize % 3];
            let fields =
                (random(3) | byte(4)) & 0xff_0000_ffff | words << 16 | (index as u64) << 40;
            let body = (8..4 * words as usize).map(move |at| byte(at) as u8);
            fields.to_le_bytes().into_iter().chain(body).collect::<Vec<u8>>()
        };
        salvage(format, &(0..120).flat_map(block).collect::<Vec<u8>>());
    });
}

#[test]
fn a_cut_at_any_byte_is_an_error_and_a_block_of_no_length_ends_the_walk() {
    let picture = small_picture(10);
    let (format, frame) =
        (*picture.format(), encode(&Backend::Reference, &picture, Rate::Budget(300)));
    for backend in backends() {
        let mut decoder = Decoder::new(&backend, &parameters(format)).unwrap();
        for length in 0..frame.len() {
            assert!(matches!(decoder.decode(&frame[..length]), Err(Error::Damaged(_))));
            decoder.salvage(&frame[..length]).unwrap();
        }
    }
    for words in [0, 1] {
        let endless = [&frame[..], &[1, 0, words, 0, 0, 0, 0, 0].repeat(100_000)].concat();
        let verdict = pyrowave::verify(&parameters(format), &endless);
        assert!(matches!(verdict, Err(Error::Damaged(Damage::Record(0)))));
        assert!(Assembler::new(&parameters(format)).push(&endless).is_err());
        assert_eq!(salvage(format, &endless), salvage(format, &frame));
    }
    assert_silent();
}
