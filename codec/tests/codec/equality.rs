//! Every back end gives the reference's bytes and pixels.

use ondine_codec::*;
use proptest::prelude::*;

use crate::support::*;

#[test]
fn on_random_formats_contents_and_rates() {
    check(
        150,
        (any_format(), any_content(), any_rate(), any::<u64>()),
        |(format, content, rate, seed)| {
            let (frame, _) =
                assert_agree(&others(), &content.picture(format, Layout::Planar, seed), rate);
            assert_eq!(verify(&frame).unwrap().format, format);
            if let Rate::Budget(budget) = rate {
                assert!(frame.len() <= budget);
            }
        },
    );
}

#[test]
fn from_every_layout() {
    let layouts = &[Layout::SemiPlanar, Layout::PlanarRgb, Layout::Rgba, Layout::Bgra][..];
    check(
        100,
        (any_format(), prop::sample::select(layouts), any_rate(), any::<u64>()),
        |(format, layout, rate, seed)| {
            if layout.check(&format).is_ok() {
                assert_agree(&others(), &Content::Patches.picture(format, layout, seed), rate);
            }
        },
    );
}

#[test]
fn nv12_and_p010_code_as_their_planes_do() {
    for depth in [8, 10] {
        let picture =
            |layout| Content::Patches.picture(format(65, 49, depth, Sampling::Yuv420), layout, 1);
        for backend in backends() {
            let [planar, semi] = [Layout::Planar, Layout::SemiPlanar]
                .map(|l| encode(&backend, &picture(l), Rate::Quality(70)));
            assert_eq!(planar, semi);
        }
    }
}

#[test]
fn samples_too_large_for_their_depth_count_as_white() {
    for (sampling, layout) in [(Sampling::Yuv420, Layout::Planar), (Sampling::Rgb, Layout::Rgba)] {
        let format = format(70, 40, 10, sampling);
        let wild =
            Picture::from_fn(format, layout, |p, x, y| hash(1, p, x, y) as u16 >> 5).unwrap();
        let tame = Picture::from_fn(format, layout, |p, x, y| wild.view().sample(p, x, y)).unwrap();
        for rate in [Rate::Lossless, Rate::Quality(80)] {
            assert_eq!(
                assert_agree(&others(), &wild, rate).0,
                encode(&Backend::Reference, &tame, rate)
            );
        }
    }
}

#[test]
fn the_busiest_pictures_come_back_at_the_finest_step_and_overrun_nothing() {
    for sampling in [Sampling::Yuv420, Sampling::Yuv422, Sampling::Yuv444, Sampling::Grey] {
        for depth in [8, 10, 12, 16] {
            for content in [Content::Noise, Content::Salt, Content::Checkerboard, Content::White] {
                let picture = content.picture(format(130, 70, depth, sampling), Layout::Planar, 2);
                let (_, decoded) = assert_agree(&others(), &picture, Rate::Budget(1 << 20));
                for plane in 0..sampling.planes() {
                    let psnr = psnr(&picture, &decoded, plane);
                    assert!(
                        psnr > if depth > 10 { 70.0 } else { 54.0 },
                        "{content:?} {picture:?}: {psnr} dB"
                    );
                }
            }
        }
    }
    assert_silent();
}

#[test]
fn odd_sizes_keep_their_size_and_edge_pixels() {
    for (width, height) in [(1, 1), (65, 49), (1366, 768), (1921, 1081)] {
        let format = format(width, height, 8, Sampling::Yuv420);
        let on_edge = |plane: usize, x: usize, y: usize| {
            let (width, height) = format.plane_size(plane);
            x == width - 1 || y == height - 1
        };
        let picture =
            Picture::from_fn(
                format,
                Layout::Planar,
                |p, x, y| if on_edge(p, x, y) { 220 } else { 60 },
            )
            .unwrap();
        let (_, decoded) = assert_agree(&others(), &picture, Rate::Quality(95));
        assert_eq!(decoded.format(), &format);
        assert!(
            picture.bytes().iter().zip(decoded.bytes()).all(|(a, b)| a.abs_diff(*b) <= 2),
            "{width}x{height}"
        );
    }
    assert_silent();
}

#[test]
fn a_frame_does_not_depend_on_what_was_coded_before() {
    let format = format(150, 100, 8, Sampling::Yuv420);
    let [noise, patches] =
        [Content::Noise, Content::Patches].map(|c| c.picture(format, Layout::Planar, 3));
    for backend in backends() {
        for rate in [Rate::Budget(5000), Rate::Quality(50), Rate::Lossless] {
            let mut encoder = Encoder::new(&backend, format, Layout::Planar, rate).unwrap();
            let mut decoder = Decoder::new(&backend, encoder.parameters()).unwrap();
            decoder.decode(encoder.encode(&noise.view()).unwrap().bytes()).unwrap();
            let frame = encoder.encode(&patches.view()).unwrap().bytes();
            assert_eq!(frame, encode(&backend, &patches, rate));
            decoder.decode(frame).unwrap();
            assert_eq!(decoder.picture().unwrap().to_picture(), decode(&backend, frame));
        }
    }
}

#[test]
#[ignore = "takes a minute and several gigabytes; run with --ignored"]
fn the_largest_picture_goes_through() {
    for depth in [8, 16] {
        let picture =
            Content::Noise.picture(format(8192, 4320, depth, Sampling::Yuv444), Layout::Planar, 4);
        let (frame, _) = assert_agree(&others(), &picture, Rate::Budget(6_000_000));
        assert!((5_940_000..=6_000_000).contains(&frame.len()));
        let (frame, decoded) = assert_agree(&others(), &picture, Rate::Lossless);
        assert!(decoded == picture && frame.len() < 256 << 20);
    }
    assert_silent();
}
