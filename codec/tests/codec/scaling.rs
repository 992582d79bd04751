//! Sources of another size, and in the layouts that screens give.

#![allow(unsafe_code, reason = "importing memory is unsafe")]

use ondine_codec::vulkan::HostMemory;
use ondine_codec::*;

use crate::clips::Clip;
use crate::support::*;

/// What an encoder on `backend` makes of `picture` when it codes `coded`.
fn encode_as(backend: &Backend, picture: &Picture, coded: Format) -> Vec<u8> {
    let mut encoder = Encoder::new(backend, coded, picture.layout(), Rate::Lossless).unwrap();
    encoder.set_source_format(*picture.format()).unwrap();
    encoder.encode(&picture.view()).unwrap().bytes().to_vec()
}

fn scaled(picture: &Picture, coded: Format) -> Picture {
    decode(&CPU, &encode_as(&CPU, picture, coded))
}

#[test]
fn every_back_end_scales_every_layout_alike() {
    use Sampling::*;
    for (layout, depth, from, to) in [
        (Layout::Bgra, 8, (640, 97, Rgb), (320, 48, Rgb)),
        (Layout::Bgra, 8, (333, 71, Rgb), (331, 70, Yuv420)),
        (Layout::Rgba, 8, (1500, 130, Rgb), (59, 9, Yuv420)),
        (Layout::Rgba, 8, (3, 2, Rgb), (117, 35, Yuv420)),
        (Layout::Rgba, 8, (90, 70, Rgb), (1, 1, Yuv420)),
        (Layout::Bgr, 8, (401, 50, Rgb), (290, 33, Rgb)),
        (Layout::Bgr10, 10, (301, 50, Rgb), (130, 41, Rgb)),
        (Layout::Planar, 10, (200, 40, Rgb), (113, 40, Rgb)),
        (Layout::Planar, 8, (131, 67, Yuv444), (131, 67, Yuv420)),
        (Layout::Planar, 8, (599, 67, Yuv420), (299, 35, Yuv420)),
        (Layout::SemiPlanar, 8, (599, 67, Yuv422), (130, 66, Yuv420)),
        (Layout::SemiPlanar, 10, (171, 67, Yuv420), (113, 35, Yuv420)),
    ] {
        for (content, siting) in
            [(Content::Salt, Siting::Bottom), (Content::Patches, Siting::TopLeft)]
        {
            let [source, coded] = [from, to].map(|(width, height, sampling)| Format {
                colour: Colour { siting, ..Colour::BT709 },
                ..format(width, height, depth, sampling)
            });
            let picture = content.picture(source, layout, 1);
            let expected = encode_as(&Backend::Reference, &picture, coded);
            for backend in others() {
                let context = format!("{backend}, {picture:?} to {coded:?}");
                assert_same_bytes(&encode_as(&backend, &picture, coded), &expected, &context);
            }
        }
    }
    assert_silent();
}

#[test]
fn a_ramp_stays_where_it_was_in_every_plane_and_siting() {
    for siting in Siting::ALL {
        let colour = Colour { siting, ..Colour::BT709 };
        let source = Format { colour, ..format(300, 200, 16, Sampling::Yuv422) };
        let coded = Format { width: 128, height: 90, sampling: Sampling::Yuv420, ..source };
        // The ramp's value at a sample, from that sample's place in the picture.
        let ramp = |format: &Format, plane, x: usize, y: usize| {
            let ((across, down), (site_x, site_y)) =
                (format.sampling.shifts(plane), siting.half_samples());
            let place = |index: usize, shift: u32, site: u32, side: u32| {
                ((index << shift) as f64 + f64::from(1 + shift * site) / 2.0) / f64::from(side)
            };
            30_000.0
                * (place(x, across, site_x, format.width) + place(y, down, site_y, format.height))
        };
        let picture = Picture::from_fn(source, Layout::Planar, |plane, x, y| {
            ramp(&source, plane, x, y).round() as u16
        });
        let scaled = scaled(&picture.unwrap(), coded);
        for plane in 0..3 {
            let (width, height) = coded.plane_size(plane);
            for (x, y) in (2..width - 2).flat_map(|x| (2..height - 2).map(move |y| (x, y))) {
                let error =
                    f64::from(scaled.view().sample(plane, x, y)) - ramp(&coded, plane, x, y);
                // Half a luma sample would be over a hundred.
                assert!(error.abs() < 8.0, "{siting:?}, plane {plane} at {x}, {y}: {error}");
            }
        }
    }
}

#[test]
fn a_thin_line_keeps_its_weight_wherever_it_lies_and_fine_stripes_turn_grey() {
    let (source, coded) = (format(384, 4, 8, Sampling::Grey), format(128, 2, 8, Sampling::Grey));
    let row = |sample: &dyn Fn(usize) -> u16| {
        let picture = Picture::from_fn(source, Layout::Planar, |_, x, _| sample(x)).unwrap();
        scaled(&picture, coded).bytes()[..128].to_vec()
    };
    for column in 100..106 {
        let line = row(&|x| if x == column { 40 } else { 220 });
        let weight: i32 = line.iter().map(|&sample| 220 - i32::from(sample)).sum();
        assert!((weight - 60).abs() <= 2, "a line at {column} weighs {weight}");
    }
    assert!(
        row(&|x| 255 * (x % 2) as u16)[2..126].iter().all(|sample| (124..=131).contains(sample))
    );
}

#[test]
fn a_stream_goes_on_when_its_source_changes_size() {
    let coded = format(96, 64, 8, Sampling::Rgb);
    let encode = |backend: &Backend| {
        let mut encoder = Encoder::for_stream(backend, coded, Layout::Bgra, 30_000).unwrap();
        let frame = |(number, (width, height))| {
            let clip =
                Clip { format: Format { width, height, ..coded }, layout: Layout::Bgra, seed: 3 };
            encoder.set_source_format(clip.format).unwrap();
            let bytes = encoder.encode(&clip.frame(0).view()).unwrap().bytes().to_vec();
            encoder.confirm(number);
            bytes
        };
        let sizes = [(192, 128), (96, 64)].into_iter().chain([(150, 100); 6]);
        let frames: Vec<_> = (0..).zip(sizes).map(frame).collect();
        assert!(encoder.settled(), "{backend}");
        frames.concat()
    };
    let expected = encode(&Backend::Reference);
    others().iter().for_each(|it| assert_same_bytes(&encode(it), &expected, &it.to_string()));
    assert_silent();
}

#[test]
fn a_source_that_scaling_cannot_bridge_is_refused_and_changes_nothing() {
    let coded = format(32, 16, 8, Sampling::Yuv420);
    let picture = Content::Noise.picture(coded, Layout::Planar, 0);
    let mut encoder = Encoder::new(&CPU, coded, Layout::Planar, Rate::Lossless).unwrap();
    for source in [
        Format { depth: 10, ..coded },
        Format { sampling: Sampling::Rgb, ..coded },
        Format { sampling: Sampling::Grey, ..coded },
        Format { colour: Colour::SRGB, ..coded },
    ] {
        assert!(
            matches!(encoder.set_source_format(source), Err(Error::SourceFormat)),
            "{source:?}"
        );
    }
    let huge = encoder.set_source_format(Format { width: u32::MAX, ..coded });
    assert!(matches!(huge, Err(Error::Size { .. })));
    encoder.encode(&picture.view()).unwrap();
    encoder.set_source_format(Format { width: 64, ..coded }).unwrap();
    assert!(matches!(encoder.encode(&picture.view()), Err(Error::FormatChanged)));
    assert!(matches!(Picture::new(coded, Layout::Bgr10), Err(Error::LayoutDepth { .. })));
}

#[test]
fn the_layouts_of_screens_hold_what_rgba_holds() {
    let pixel = |depth, layout| {
        let format = format(1, 1, depth, Sampling::Rgb);
        Picture::from_fn(format, layout, |component, _, _| 1 + component as u16).unwrap()
    };
    assert_eq!(pixel(8, Layout::Bgr).bytes(), [3, 2, 1]);
    assert_eq!(pixel(10, Layout::Bgr10).bytes(), 0xc010_0803_u32.to_le_bytes());

    for (layout, depth) in [
        (Layout::Rgb, 8),
        (Layout::Bgr, 8),
        (Layout::Bgr, 10),
        (Layout::Rgb10, 10),
        (Layout::Bgr10, 10),
    ] {
        let format = format(
            75,
            21,
            depth,
            if layout == Layout::Bgr { Sampling::Rgb } else { Sampling::Yuv420 },
        );
        let [picture, rgba] =
            [layout, Layout::Rgba].map(|it| Content::Noise.picture(format, it, 2));
        let expected = encode(&Backend::Reference, &rgba, Rate::Lossless);
        for backend in backends() {
            let context = format!("{backend}, {picture:?}");
            assert_same_bytes(&encode(&backend, &picture, Rate::Lossless), &expected, &context);
        }
        let mut converted = Picture::new(format, layout).unwrap();
        convert(&rgba.view(), &mut converted).unwrap();
        assert_eq!(converted, picture);
    }
    assert_silent();
}

#[test]
fn imported_memory_gives_the_bytes_that_an_upload_gives() {
    const PAGE: usize = 1 << 16;
    let mut room = vec![0u8; 3 * PAGE];
    let start = room.as_ptr().align_offset(PAGE);
    let pages = &mut room[start..][..2 * PAGE];
    // SAFETY: `room` is dropped after this.
    let memory = unsafe { HostMemory::import(&DEVICE, pages.as_mut_ptr(), pages.len()) }.unwrap();
    let (source, coded) = (format(131, 67, 8, Sampling::Rgb), format(64, 32, 8, Sampling::Yuv420));
    // The last two cannot be read in whole words, and are uploaded after all.
    for (layout, offset, stride) in [
        (Layout::Bgra, 12, 600),
        (Layout::Bgr, 0, 396),
        (Layout::Bgr, 0, 393),
        (Layout::Bgra, 2, 524),
    ] {
        let picture = Content::Noise.picture(source, layout, offset as u64);
        for (target, row) in pages[offset..].chunks_mut(stride).zip(picture.view().rows(0)) {
            target[..row.len()].copy_from_slice(row);
        }
        let plane = PlaneRef { bytes: &pages[offset..], stride };
        let in_place = PictureRef::new(source, layout, &[plane]).unwrap();
        for backend in others() {
            let mut encoder = Encoder::new(&backend, coded, layout, Rate::Lossless).unwrap();
            encoder.set_source_format(source).unwrap();
            let frame = encoder.encode_in_place(&in_place, &memory).unwrap();
            let expected = encode_as(&Backend::Reference, &picture, coded);
            assert_same_bytes(frame.bytes(), &expected, &format!("{backend}, stride {stride}"));
        }
    }
    assert_silent();
}
