//! A player's limits under a host's, and the size that follows from them.

use ondine_codec::Sampling;
use ondine_stream::{Fraction, Limits, Size};

fn size(text: &str) -> Size {
    text.parse().unwrap()
}

fn inside(size: Size) -> Limits {
    Limits { size: Some(size), ..Limits::default() }
}

#[test]
fn each_limit_is_the_lesser_of_the_two() {
    let ntsc = Some(Fraction { numerator: 60_000, denominator: 1001 });
    let player = Limits {
        bitrate: Some(300_000_000),
        frame_rate: ntsc,
        refresh_rate: Some(Fraction::whole(144)),
        size: Some(size("1280x1280")),
        sampling: Some(Sampling::Yuv444),
    };
    let host = Limits {
        bitrate: Some(200_000_000),
        frame_rate: Some(Fraction::whole(60)),
        refresh_rate: None,
        size: Some(size("1920x1080")),
        sampling: Some(Sampling::Yuv420),
    };
    let both = Limits {
        frame_rate: ntsc,
        refresh_rate: player.refresh_rate,
        size: Some(size("1280x1080")),
        ..host
    };
    assert_eq!(player.under(host), both);
    assert_eq!(player.under(Limits::default()), player);
    assert_eq!(Limits::default().under(host), host);
}

#[test]
fn a_limit_that_no_stream_could_keep_is_moved_into_range() {
    let slow = Some(Fraction { numerator: 1, denominator: 1 << 30 });
    let refresh_rate = Some(Fraction::whole(1 << 30));
    let player = Limits {
        bitrate: Some(1),
        frame_rate: slow,
        refresh_rate,
        ..inside(Size { width: 1, height: 1 })
    };
    let raised = Limits {
        bitrate: Some(500_000),
        frame_rate: Some(Fraction::whole(1)),
        refresh_rate: Some(Fraction::whole(1000)),
        ..inside(size("16x16"))
    };
    assert_eq!(player.under(Limits::default()), raised);
}

#[test]
fn a_picture_shrinks_to_fit_and_never_grows() {
    for (source, limit, fitted) in [
        ("3840x2160", "1280x800", "1280x720"),
        ("1080x1920", "1280x720", "406x720"),
        ("3440x1440", "1920x1080", "1920x804"),
        ("1920x1080", "1365x767", "1362x766"),
        ("1365x767", "1365x767", "1365x767"),
        ("640x480", "3840x2160", "640x480"),
    ] {
        assert_eq!(inside(size(limit)).fit(size(source)), size(fitted), "{source} in {limit}");
    }
    for text in ["1280", "x", "0x0", "15x720", "65536x720", "-1x720", "1280x720x3"] {
        assert!(text.parse::<Size>().is_err(), "{text}");
    }
}

proptest::proptest! {
    #[test]
    fn a_fitted_size_is_inside_both(width in 1u32..20_000, height in 1u32..20_000, side in 16u32..9000) {
        let fitted = inside(Size { width: side, height: side }).fit(Size { width, height });
        assert!((1..=width.min(side)).contains(&fitted.width));
        assert!((1..=height.min(side)).contains(&fitted.height));
    }
}
