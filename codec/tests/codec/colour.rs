//! Conversions between RGB and YCbCr put levels, hues and edges where they belong.

use ondine_codec::*;

use crate::support::*;

fn converted(source: &Picture, format: Format, layout: Layout) -> Picture {
    let mut target = Picture::new(format, layout).unwrap();
    convert(&source.view(), &mut target).unwrap();
    target
}

#[test]
fn both_directions_match_the_matrices_real_arithmetic() {
    check(200, (any_format(), proptest::prelude::any::<u64>()), |(format, seed)| {
        let format = Format { width: 8, height: 8, sampling: Sampling::Yuv444, ..format };
        let rgb = Content::Noise.picture(format, Layout::Rgba, seed);
        let ycbcr = converted(&rgb, format, Layout::Planar);
        let back = converted(&ycbcr, format, Layout::Rgba);
        let (max, unit) = (f64::from(format.max_sample()), f64::from(1 << (format.depth - 8)));
        let limited = format.colour.range == Range::Limited;
        let (black, luma_span, chroma_span) =
            if limited { (16.0 * unit, 219.0 * unit, 224.0 * unit) } else { (0.0, max, max) };
        let (red, blue) = format.colour.matrix.red_and_blue();
        let (kr, kb) = (f64::from(red) / 1e4, f64::from(blue) / 1e4);
        for (x, y) in (0..64).map(|index| (index % 8, index / 8)) {
            let read =
                |picture: &Picture| [0, 1, 2].map(|c| f64::from(picture.view().sample(c, x, y)));
            let [r, g, b] = read(&rgb).map(|value| value / max);
            let luma = kr * r + (1.0 - kr - kb) * g + kb * b;
            let chroma = |value: f64, share: f64| {
                128.0 * unit + chroma_span * (value - luma) / (2.0 - 2.0 * share)
            };
            let exact = [black + luma_span * luma, chroma(b, kb), chroma(r, kr)];
            for (component, exact) in exact.into_iter().enumerate() {
                assert!((read(&ycbcr)[component] - exact).abs() <= 0.51 + max / 8192.0);
                assert!(
                    (read(&back)[component] - read(&rgb)[component]).abs() <= 2.0 + max / 2048.0
                );
            }
        }
    });
}

#[test]
fn black_and_white_are_exact_in_both_ranges() {
    for depth in [8, 10] {
        let unit = 1 << (depth - 8);
        for (range, levels) in
            [(Range::Limited, [16 * unit, 235 * unit]), (Range::Full, [0, 256 * unit - 1])]
        {
            let format = Format {
                colour: Colour { range, ..Colour::BT709 },
                ..format(2, 1, depth, Sampling::Yuv444)
            };
            let source = Picture::from_fn(format, Layout::Planar, |p, x, _| {
                if p == 0 { levels[x] } else { 128 * unit }
            })
            .unwrap();
            assert_eq!(
                converted(&source, Format { depth: 8, ..format }, Layout::Bgra).bytes(),
                [0, 0, 0, 255, 255, 255, 255, 255]
            );
            assert_eq!(
                converted(&converted(&source, format, Layout::Rgba), format, Layout::Planar),
                source
            );
        }
    }
}

#[test]
fn an_edge_between_colours_stays_put_for_each_siting() {
    for siting in Siting::ALL {
        for across in [true, false] {
            let format = Format {
                colour: Colour { siting, ..Colour::SRGB },
                ..format(32, 32, 8, Sampling::Yuv420)
            };
            // Red and blue of about the same luma, so that only chroma carries the edge.
            let colour = |place: usize| if place < 16 { [150, 100, 100] } else { [100, 100, 247] };
            let source = Picture::from_fn(format, Layout::Rgba, |c, x, y| {
                colour(if across { x } else { y })[c]
            })
            .unwrap();
            let back = converted(&converted(&source, format, Layout::Planar), format, Layout::Rgba);
            let blue = |place| {
                back.view().sample(
                    2,
                    if across { place } else { 9 },
                    if across { 9 } else { place },
                )
            };
            let width_of_blue: f64 =
                (0..32).map(|place| (f64::from(blue(place)) - 100.0) / 147.0).sum();
            assert!((width_of_blue - 16.0).abs() < 0.2, "{siting:?}: {width_of_blue}");
        }
    }
}

#[test]
fn planar_and_semi_planar_pictures_hold_the_same_samples() {
    check(40, any_format(), |format| {
        if Layout::SemiPlanar.check(&format).is_ok() {
            let [planar, semi_planar] = [Layout::Planar, Layout::SemiPlanar]
                .map(|layout| Content::Noise.picture(format, layout, 1));
            assert_eq!(converted(&planar, format, Layout::SemiPlanar), semi_planar);
            assert_eq!(converted(&semi_planar, format, Layout::Planar), planar);
        }
    });
}
