//! Exact blocks, alone and among wavelet tiles.

use ondine_codec::*;

use crate::support::*;

#[test]
fn is_exact_at_every_depth_and_sampling() {
    for sampling in Sampling::ALL {
        for depth in 8..=16 {
            for content in Content::ALL {
                let picture = content.picture(format(67, 35, depth, sampling), Layout::Planar, 5);
                assert_eq!(
                    assert_agree(&others(), &picture, Rate::Lossless).1,
                    picture,
                    "{content:?}"
                );
            }
        }
    }
    assert_silent();
}

#[test]
fn exact_blocks_override_the_wavelet_picture_and_nothing_else() {
    for sampling in [Sampling::Yuv444, Sampling::Rgb] {
        let format = format(100, 70, 8, sampling);
        let picture = Content::Patches.picture(format, Layout::Planar, 6);
        let cut = |rate| {
            let mut encoder =
                Encoder::new(&Backend::Reference, format, Layout::Planar, rate).unwrap();
            let frame = encoder.encode(&picture.view()).unwrap();
            (frame.tag(), records(&frame), decode(&Backend::Reference, frame.bytes()))
        };
        let (tag, mut mixed, lossy) = cut(Rate::Quality(20));
        // The last record leaves the blocks empty. In its place go every third of them.
        mixed.pop();
        mixed.extend(cut(Rate::Lossless).1.into_iter().skip(1).step_by(3));

        let expected = Picture::from_fn(format, Layout::Planar, |plane, x, y| {
            let block =
                if sampling == Sampling::Rgb { 0 } else { 12 * plane } + y / 32 * 4 + x / 32;
            if block % 3 == 0 { &picture } else { &lossy }.view().sample(plane, x, y)
        });
        let expected = expected.unwrap();
        assert!(expected != lossy && expected != picture);
        for backend in backends() {
            let mut decoder = Decoder::new(&backend, &Parameters::new(format).unwrap()).unwrap();
            decoder.decode_fragments(tag, fragments(&mixed)).unwrap();
            assert_eq!(decoder.picture().unwrap().to_picture(), expected, "{backend}");
            assert!((0.2..0.5).contains(&decoder.exact_share()));
        }
    }
}
