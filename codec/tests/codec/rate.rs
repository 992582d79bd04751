//! Budgets are kept and filled, and qualities are in order.

use ondine_codec::*;
use proptest::prelude::*;

use crate::support::*;

#[test]
fn a_budget_that_the_picture_can_use_is_99_percent_filled() {
    let samplings = prop::sample::select(&Sampling::ALL[..]);
    let contents = prop::option::of(prop::sample::select(
        &[Content::Noise, Content::Salt, Content::Checkerboard, Content::Patches][..],
    ));
    let cases = (
        400..700u32,
        300..500u32,
        prop::sample::select(&[8, 10, 16][..]),
        samplings,
        contents,
        0.0..1.0f64,
    );
    check(60, cases, |(width, height, depth, sampling, content, share)| {
        let format = format(width, height, depth, sampling);
        let picture = content
            .map_or_else(|| scene(format, 7), |content| content.picture(format, Layout::Planar, 7));
        let backend = others().pop().unwrap();
        let most = encode(&backend, &picture, Rate::Budget(usize::MAX)).len();
        let budget = (40_000.0 * (most as f64 / 40_000.0).powf(share)) as usize;
        let bytes = encode(&backend, &picture, Rate::Budget(budget)).len();
        assert!(
            bytes <= budget && 100 * bytes >= 99 * budget,
            "{bytes} of {budget}, at most {most}"
        );
    });
}

#[test]
fn a_budget_too_small_is_refused_with_the_minimum_and_the_minimum_works() {
    let format = format(300, 200, 8, Sampling::Yuv444);
    let (least, least_of_all) =
        (Syntax::Ondine.minimum_budget(&format), Encoder::minimum_budget(&format));
    let picture = Content::Noise.picture(format, Layout::Planar, 8);
    let stream = |budget| Encoder::for_stream(&CPU, format, Layout::Planar, budget);
    assert!(matches!(stream(least_of_all - 1), Err(Error::BudgetTooSmall { .. })));
    assert!(
        stream(least_of_all).unwrap().encode(&picture.view()).unwrap().bytes().len()
            <= least_of_all
    );
    for backend in backends() {
        let refusal = Encoder::new(&backend, format, Layout::Planar, Rate::Budget(least - 1)).err();
        assert!(matches!(refusal, Some(Error::BudgetTooSmall { minimum, .. }) if minimum == least));
    }
    let (frame, grey) = assert_agree(&others(), &picture, Rate::Budget(least));
    assert_eq!(frame.len(), least);
    assert!(grey.bytes().iter().all(|&sample| sample == 128));
}

#[test]
fn a_budget_can_fall_and_rise_up_to_the_first() {
    let picture = scene(format(320, 180, 8, Sampling::Yuv420), 0);
    for backend in backends() {
        let mut encoder =
            Encoder::new(&backend, *picture.format(), Layout::Planar, Rate::Budget(20_000))
                .unwrap();
        for (asked, given) in [(3000, 3000), (50_000, 20_000), (9000, 9000)] {
            encoder.set_budget(asked).unwrap();
            let expected = encode(&backend, &picture, Rate::Budget(given));
            assert_eq!(encoder.encode(&picture.view()).unwrap().bytes(), expected);
        }
    }
}

#[test]
fn a_higher_quality_is_better_and_means_the_same_at_every_depth() {
    let psnrs = [8, 10, 16].map(|depth| {
        let picture = scene(format(256, 144, depth, Sampling::Yuv420), 0);
        [1, 30, 60, 75].map(|q| {
            psnr(
                &picture,
                &decode(
                    &Backend::Reference,
                    &encode(&Backend::Reference, &picture, Rate::Quality(q)),
                ),
                0,
            )
        })
    });
    for by_quality in psnrs {
        assert!(by_quality.windows(2).all(|pair| pair[1] > pair[0] + 3.0), "{psnrs:?}");
        assert!((by_quality[2] - psnrs[0][2]).abs() < 1.0, "{psnrs:?}");
    }
}
