//! On a caller's own device, images give the bytes and the pixels that memory gives.

#![allow(unsafe_code, reason = "the API for images is unsafe")]
#![allow(clippy::undocumented_unsafe_blocks, reason = "the validation layer checks each")]

use std::io::Write;
use std::num::NonZeroUsize;

use ondine_codec::vulkan::Image;
use ondine_codec::vulkan::ash::vk::{self, Format as F, ImageLayout};
use ondine_codec::*;

use crate::clips::Clip;
use crate::renderer::*;
use crate::support::*;

const AT_ONCE: Work = Work::Submit { wait: None, signal: None };
const RGBA: &[F] = &[F::R8G8B8A8_UNORM];

/// Image formats, and the layout and depth that they hold.
type Kind = (&'static [F], Layout, u8);

const RGB_KINDS: [Kind; 7] = [
    (RGBA, Layout::Rgba, 8),
    (&[F::R8G8B8A8_SRGB], Layout::Rgba, 8),
    (&[F::A8B8G8R8_UNORM_PACK32], Layout::Rgba, 8),
    (&[F::B8G8R8A8_SRGB], Layout::Bgra, 8),
    (&[F::A2B10G10R10_UNORM_PACK32], Layout::Rgba, 10),
    (&[F::A2R10G10B10_UNORM_PACK32], Layout::Bgra, 10),
    (&[F::R16G16B16A16_UNORM], Layout::Rgba, 16),
];

fn image_decoder(parameters: &Parameters, frames_in_flight: usize) -> Decoder {
    let frames_in_flight = NonZeroUsize::new(frames_in_flight).unwrap();
    Decoder::for_images(&BORROWED, parameters, frames_in_flight).unwrap()
}

/// The texels that images of a kind must hold after `frame`.
fn expected_texels(
    parameters: &Parameters,
    frame: &[u8],
    (_, layout, depth): Kind,
) -> Vec<Vec<u8>> {
    let mut decoder = Decoder::new(&Backend::Reference, parameters).unwrap();
    decoder.decode(frame).unwrap();
    let planar = decoder.picture().unwrap();
    let format = Format { depth, ..*planar.format() };
    let mut picture = Picture::new(format, layout).unwrap();
    convert(&planar, &mut picture).unwrap();
    texels_of(&picture)
}

#[track_caller]
fn assert_holds(canvas: &Canvas, expected: &[Vec<u8>], context: &str) {
    assert_same_bytes(&canvas.texels(expected).concat(), &expected.concat(), context);
}

/// Codes from images and decodes into them, once recorded and once submitted.
fn assert_round_trips(kind: Kind, format: Format) {
    assert_round_trips_in(Syntax::Ondine, kind, format);
}

fn assert_round_trips_in(syntax: Syntax, kind @ (formats, layout, _): Kind, format: Format) {
    let (context, rate) = (format!("{formats:?}, {format:?}"), Rate::Budget(5000));
    let [mut encoder, mut twin] = [&*BORROWED, &Backend::Reference]
        .map(|backend| Encoder::with_syntax(backend, syntax, format, layout, rate).unwrap());
    let mut decoder = image_decoder(encoder.parameters(), 1);
    let mut canvas = Canvas::new(formats, format);
    for (seed, image_layout) in [(0, ImageLayout::GENERAL), (1, ImageLayout::TRANSFER_DST_OPTIMAL)]
    {
        let start = |step: &mut dyn FnMut(Work)| match seed {
            0 => run(|commands| step(Work::Record(commands))),
            _ => step(AT_ONCE),
        };
        let picture = Content::Patches.picture(format, layout, seed);
        canvas.paint(&picture, image_layout);
        start(&mut |work| unsafe { encoder.encode_image(&canvas.images, work) }.unwrap());
        let frame = encoder.collect().unwrap().bytes();
        assert_same_bytes(frame, twin.encode(&picture.view()).unwrap().bytes(), &context);

        decoder.decode(frame).unwrap();
        start(&mut |work| unsafe { decoder.write_image(&canvas.blank(), work) }.unwrap());
        assert_holds(&canvas, &expected_texels(twin.parameters(), frame, kind), &context);
    }
    drop((encoder, decoder));
    assert_silent();
}

#[test]
fn rgb_images_round_trip() {
    for (index, kind) in RGB_KINDS.into_iter().enumerate() {
        assert_round_trips(kind, format(131, 67, kind.2, Sampling::Yuv420));
        assert_round_trips(
            kind,
            format(1 + 16 * index as u32, 9, kind.2, Sampling::ALL[index % 5]),
        );
    }
}

#[test]
fn images_are_sampled_or_copied_and_scaled_to_the_bytes_that_memory_gives() {
    type Usage = vk::ImageUsageFlags;
    let nv12: Kind = (&[F::R8_UNORM, F::R8G8_UNORM], Layout::SemiPlanar, 8);
    let p010: Kind = (&[F::R16_UNORM, F::R16G16_UNORM], Layout::SemiPlanar, 10);
    // Images that have only the sampled usage cannot have been copied.
    for ((formats, layout, depth), usage) in [
        ((&[F::B8G8R8A8_UNORM][..], Layout::Bgra, 8), Usage::SAMPLED),
        (RGB_KINDS[5], Usage::SAMPLED),
        (nv12, Usage::SAMPLED),
        (p010, Usage::SAMPLED),
        (RGB_KINDS[3], Usage::SAMPLED | Usage::TRANSFER_SRC),
        (RGB_KINDS[5], Usage::TRANSFER_SRC),
    ] {
        let coded = format(70, 37, depth, Sampling::Yuv420);
        let [mut encoder, mut twin] = [&*BORROWED, &Backend::Reference]
            .map(|backend| Encoder::new(backend, coded, layout, Rate::Lossless).unwrap());
        for (source, image_layout) in [
            (coded, ImageLayout::GENERAL),
            (Format { width: 171, height: 67, ..coded }, ImageLayout::TRANSFER_DST_OPTIMAL),
        ] {
            [&mut encoder, &mut twin]
                .into_iter()
                .for_each(|it| it.set_source_format(source).unwrap());
            for seed in 0..2 {
                let picture = Content::Noise.picture(source, layout, seed);
                let mut canvas = Canvas::with_usage(formats, source, usage);
                canvas.paint(&picture, image_layout);
                run(|commands| {
                    // Recording must not need the queue, even for the first image of a kind.
                    let _queue = lock_queue();
                    unsafe { encoder.encode_image(&canvas.images, Work::Record(commands)) }.unwrap()
                });
                let expected = twin.encode(&picture.view()).unwrap().bytes();
                let context = format!("{formats:?}, {usage:?}, {source:?}");
                assert_same_bytes(encoder.collect().unwrap().bytes(), expected, &context);
            }
        }
    }
    assert_silent();
}

#[test]
fn nv12_and_p010_round_trip_as_an_image_a_plane() {
    let (shallow, deep) = (&[F::R8_UNORM, F::R8G8_UNORM], &[F::R16_UNORM, F::R16G16_UNORM]);
    for (formats, depth) in [(shallow, 8), (deep, 10), (deep, 16)] {
        for (width, height, sampling) in [
            (131, 67, Sampling::Yuv420),
            (1, 1, Sampling::Yuv420),
            (64, 9, Sampling::Yuv422),
            (65, 8, Sampling::Yuv444),
        ] {
            let format = format(width, height, depth, sampling);
            assert_round_trips((formats, Layout::SemiPlanar, depth), format);
        }
    }
}

#[test]
#[allow(clippy::explicit_write, reason = "the harness captures `eprintln!`")]
fn nv12_and_p010_round_trip_as_multi_planar_images() {
    for kind @ (formats, _, depth) in [
        (&[F::G8_B8R8_2PLANE_420_UNORM][..], Layout::SemiPlanar, 8),
        (&[F::G10X6_B10X6R10X6_2PLANE_420_UNORM_3PACK16], Layout::SemiPlanar, 10),
        (&[F::G16_B16R16_2PLANE_420_UNORM], Layout::SemiPlanar, 10),
    ] {
        if supports(formats[0]) {
            assert_round_trips(kind, format(130, 66, depth, Sampling::Yuv420));
            assert_round_trips(kind, format(131, 67, depth, Sampling::Yuv420));
        } else {
            writeln!(std::io::stderr(), "SKIPPED {formats:?}: the driver lacks it").unwrap();
        }
    }
}

#[test]
fn images_serve_pyrowave_too() {
    let nv12: Kind = (&[F::R8_UNORM, F::R8G8_UNORM], Layout::SemiPlanar, 8);
    assert_round_trips_in(Syntax::PyroWave, nv12, format(130, 66, 8, Sampling::Yuv420));
    assert_round_trips_in(Syntax::PyroWave, RGB_KINDS[4], format(131, 67, 10, Sampling::Yuv444));
}

#[test]
fn any_stream_decodes_to_the_rgb_of_convert_at_any_depth() {
    check(40, any_format(), |format| {
        let picture = Content::Noise.picture(format, Layout::Planar, 3);
        let frame = encode(&Backend::Reference, &picture, Rate::Lossless);
        let mut decoder = image_decoder(&Parameters::parse(&frame).unwrap(), 1);
        decoder.decode(&frame).unwrap();
        for kind in [RGB_KINDS[3], RGB_KINDS[4], RGB_KINDS[6]] {
            let canvas = Canvas::new(kind.0, format);
            unsafe { decoder.write_image(&canvas.blank(), AT_ONCE) }.unwrap();
            assert_holds(
                &canvas,
                &expected_texels(decoder.parameters(), &frame, kind),
                &format!("{kind:?}, {format:?}"),
            );
            // Reading back waits for the queue, so the images may then go.
            assert_eq!(decoder.picture().unwrap().to_picture(), picture);
        }
    });
}

#[test]
fn submitted_work_waits_for_the_timeline_and_the_caller_does_not() {
    let (format, rate) = (format(96, 64, 8, Sampling::Yuv420), Rate::Budget(3000));
    let pictures = [0, 1].map(|seed| Content::Patches.picture(format, Layout::Rgba, seed));
    let frames = pictures.each_ref().map(|picture| encode(&Backend::Reference, picture, rate));
    let [mut source, first, second, third] = [(); 4].map(|()| Canvas::new(RGBA, format));
    let timeline = Timeline::new();
    let after = |value| Work::Submit { wait: timeline.at(value), signal: timeline.at(value + 1) };
    let mut encoder = Encoder::new(&BORROWED, format, Layout::Rgba, rate).unwrap();
    let mut decoder = image_decoder(encoder.parameters(), 2);
    source.paint(&pictures[0], ImageLayout::GENERAL);

    unsafe { encoder.encode_image(&source.images, after(1)) }.unwrap();
    // Both frames are uploaded before either is decoded.
    for (frame, canvas, value) in [(&frames[0], &first, 2), (&frames[1], &second, 3)] {
        decoder.decode(frame).unwrap();
        unsafe { decoder.write_image(&canvas.blank(), after(value)) }.unwrap();
    }
    unsafe { decoder.write_image(&third.blank(), after(4)) }.unwrap();
    assert_eq!(timeline.value(), 0);
    timeline.signal(1);
    assert_eq!(encoder.collect().unwrap().bytes(), frames[0]);
    drop(decoder);
    timeline.wait(5);
    assert_holds(&first, &expected_texels(encoder.parameters(), &frames[0], RGB_KINDS[0]), "first");
    assert_holds(
        &second,
        &expected_texels(encoder.parameters(), &frames[1], RGB_KINDS[0]),
        "second",
    );
    assert_holds(
        &third,
        &expected_texels(encoder.parameters(), &frames[1], RGB_KINDS[0]),
        "second again",
    );
    assert_silent();
}

/// A stream of a moving picture in which each frame is confirmed `lag` frames late, and the texels that
/// each of its frames decodes to.
fn moving_stream(format: Format, lag: u64) -> Vec<(Vec<u8>, Vec<Vec<u8>>)> {
    let (clip, reference) = (Clip::planar(format, 6), &Backend::Reference);
    let mut encoder = Encoder::for_stream(reference, format, Layout::Planar, 4000).unwrap();
    let mut decoder = Decoder::new(reference, encoder.parameters()).unwrap();
    let frame = |number: u64| {
        encoder.confirm(number.wrapping_sub(lag));
        let bytes = encoder.encode(&clip.frame(number as usize).view()).unwrap().bytes().to_vec();
        decoder.decode(&bytes).unwrap();
        let mut picture = Picture::new(format, Layout::Rgba).unwrap();
        convert(&decoder.picture().unwrap(), &mut picture).unwrap();
        (bytes, texels_of(&picture))
    };
    (0..12).map(frame).collect()
}

#[test]
fn predicted_frames_are_decoded_however_often_they_are_written() {
    let format = format(96, 64, 8, Sampling::Yuv420);
    let frames = moving_stream(format, 2);
    for frames_in_flight in [1, 3] {
        let parameters = Parameters::parse(&frames[0].0).unwrap();
        let mut decoder = image_decoder(&parameters, frames_in_flight);
        let mut written = Vec::new();
        for (number, (frame, expected)) in frames.iter().enumerate() {
            decoder.decode(frame).unwrap();
            for _ in 0..[0, 1, 0, 0, 2, 1][number % 6] {
                let canvas = Canvas::new(RGBA, format);
                unsafe { decoder.write_image(&canvas.blank(), AT_ONCE) }.unwrap();
                written.push((number, canvas, expected));
            }
            if number == 2 {
                let canvas = Canvas::new(RGBA, format);
                record_and_abandon(|commands| {
                    unsafe { decoder.write_image(&canvas.blank(), Work::Record(commands)) }.unwrap()
                });
            }
        }
        drop(decoder);
        for (number, canvas, expected) in written {
            assert_holds(&canvas, expected, &format!("frame {number}"));
        }
    }
    assert_silent();
}

#[test]
fn recorded_work_writes_its_own_predicted_frame_though_later_ones_were_decoded_first() {
    let format = format(96, 64, 8, Sampling::Yuv420);
    let frames = moving_stream(format, 1);
    let mut decoder = image_decoder(&Parameters::parse(&frames[0].0).unwrap(), 2);
    for group in frames.chunks(4) {
        let canvas = Canvas::new(RGBA, format);
        decoder.decode(&group[0].0).unwrap();
        run(|commands| {
            unsafe { decoder.write_image(&canvas.blank(), Work::Record(commands)) }.unwrap();
            group[1..].iter().for_each(|(frame, _)| decoder.decode(frame).unwrap());
        });
        assert_holds(&canvas, &group[0].1, "the first frame of a group");
    }
    drop(decoder);
    assert_silent();
}

#[test]
fn moving_images_give_the_predicted_frames_that_memory_gives() {
    for ((formats, layout, depth), sampling) in [
        (RGB_KINDS[3], Sampling::Yuv420),
        (RGB_KINDS[4], Sampling::Rgb),
        ((&[F::R8_UNORM, F::R8G8_UNORM][..], Layout::SemiPlanar, 8), Sampling::Yuv420),
    ] {
        let clip = Clip { format: format(131, 67, depth, sampling), layout, seed: 6 };
        let [mut encoder, mut twin] = [&*BORROWED, &Backend::Reference]
            .map(|backend| Encoder::for_stream(backend, clip.format, layout, 5000).unwrap());
        let mut canvas = Canvas::new(formats, clip.format);
        for number in 0..4 {
            let picture = clip.frame(number as usize);
            canvas.paint(&picture, ImageLayout::GENERAL);
            run(|commands| {
                unsafe { encoder.encode_image(&canvas.images, Work::Record(commands)) }.unwrap()
            });
            let expected = twin.encode(&picture.view()).unwrap().bytes();
            let context = format!("frame {number} of {clip:?}");
            assert_same_bytes(encoder.collect().unwrap().bytes(), expected, &context);
            [&mut encoder, &mut twin].into_iter().for_each(|encoder| encoder.confirm(number));
        }
    }
    assert_silent();
}

#[test]
fn a_stream_of_images_survives_discarded_frames_and_settles() {
    let format = format(96, 64, 8, Sampling::Rgb);
    let [mut encoder, mut twin] = [&*BORROWED, &Backend::Reference]
        .map(|backend| Encoder::for_stream(backend, format, Layout::Rgba, 12_000).unwrap());
    let mut canvas = Canvas::new(RGBA, format);
    for (number, seed) in (0..).zip([0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0]) {
        let picture = Content::Patches.picture(format, Layout::Rgba, seed);
        canvas.paint(&picture, ImageLayout::GENERAL);
        let mut start = |work| unsafe { encoder.encode_image(&canvas.images, work) }.unwrap();
        record_and_abandon(|commands| start(Work::Record(commands)));
        assert!(matches!(encoder.collect(), Err(Error::NotReady)));
        assert!(matches!(encoder.encode(&picture.view()), Err(Error::Busy)));
        assert!(matches!(
            unsafe { encoder.encode_image(&canvas.images, AT_ONCE) },
            Err(Error::Busy)
        ));
        encoder.discard().unwrap();

        let expected = twin.encode(&picture.view()).unwrap().bytes();
        if number == 4 {
            assert_same_bytes(encoder.encode(&picture.view()).unwrap().bytes(), expected, "memory");
            continue;
        }
        unsafe { encoder.encode_image(&canvas.images, AT_ONCE) }.unwrap();
        if number == 1 {
            encoder.discard().unwrap();
            continue;
        }
        // Confirmations arrive whenever they like.
        encoder.confirm(0);
        assert_same_bytes(encoder.collect().unwrap().bytes(), expected, &format!("frame {number}"));
        [&mut encoder, &mut twin].into_iter().for_each(|encoder| encoder.confirm(number));
    }
    assert!(encoder.settled());
    assert!(matches!(encoder.collect(), Err(Error::NotReady)));
    assert_silent();
}

#[test]
fn unfit_images_are_refused_with_the_reason() {
    let format = format(64, 48, 8, Sampling::Yuv420);
    let mut canvas = Canvas::new(RGBA, format);
    canvas.paint(&Content::White.picture(format, Layout::Rgba, 0), ImageLayout::GENERAL);
    let good = canvas.images[0];
    let of = |format| Image { format, ..good };
    let mut encoder = Encoder::new(&BORROWED, format, Layout::Rgba, Rate::Budget(900)).unwrap();
    let mut decoder = image_decoder(encoder.parameters(), 1);
    let fault = |result| match result {
        Err(Error::Image(fault)) => fault,
        other => panic!("{other:?}"),
    };
    let (undefined, low) = (ImageLayout::UNDEFINED, vk::Extent2D { width: 64, height: 47 });
    let p010 = F::G10X6_B10X6R10X6_2PLANE_420_UNORM_3PACK16;
    for (images, expected) in [
        (vec![], ImageFault::Count(0)),
        (vec![good; 3], ImageFault::Count(3)),
        (vec![Image { raw: vk::Image::null(), ..good }], ImageFault::Null),
        (vec![of(F::R16G16B16A16_SFLOAT)], ImageFault::Format(F::R16G16B16A16_SFLOAT)),
        (vec![of(F::R8_UNORM), of(F::R16G16_UNORM)], ImageFault::Format(F::R16G16_UNORM)),
        (vec![of(p010)], ImageFault::Mismatch(p010)),
        (vec![of(F::G8_B8R8_2PLANE_422_UNORM)], ImageFault::Mismatch(F::G8_B8R8_2PLANE_422_UNORM)),
        (vec![Image { extent: low, ..good }], ImageFault::Small { width: 64, height: 48 }),
        (vec![Image { final_layout: undefined, ..good }], ImageFault::Layout(undefined)),
    ] {
        assert_eq!(fault(unsafe { encoder.encode_image(&images, AT_ONCE) }), expected);
        assert_eq!(fault(unsafe { decoder.write_image(&images, AT_ONCE) }), expected);
    }
    type Usage = vk::ImageUsageFlags;
    for (image, expected) in [
        (of(F::B8G8R8A8_UNORM), ImageFault::Mismatch(F::B8G8R8A8_UNORM)),
        (of(F::A2B10G10R10_UNORM_PACK32), ImageFault::Mismatch(F::A2B10G10R10_UNORM_PACK32)),
        (Image { layout: undefined, ..good }, ImageFault::Layout(undefined)),
        (Image { usage: Usage::TRANSFER_DST, ..good }, ImageFault::Usage(Usage::TRANSFER_SRC)),
    ] {
        assert_eq!(fault(unsafe { encoder.encode_image(&[image], AT_ONCE) }), expected);
    }
    let nowhere = Work::Record(vk::CommandBuffer::null());
    assert_eq!(fault(unsafe { encoder.encode_image(&[good], nowhere) }), ImageFault::Null);
    unsafe { encoder.encode_image(&[good], AT_ONCE) }.unwrap();
    decoder.decode(encoder.collect().unwrap().bytes()).unwrap();

    let mut software =
        Encoder::new(&Backend::Reference, format, Layout::Rgba, Rate::Lossless).unwrap();
    assert!(matches!(unsafe { software.encode_image(&[good], AT_ONCE) }, Err(Error::NoImages)));
    let mut for_memory = Decoder::new(&BORROWED, encoder.parameters()).unwrap();
    assert!(matches!(unsafe { for_memory.write_image(&[good], AT_ONCE) }, Err(Error::NoImages)));
    assert_silent();
}
