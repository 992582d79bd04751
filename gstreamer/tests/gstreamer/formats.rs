//! Raw formats, strides and colour.

use gst_video::prelude::*;
use gst_video::{VideoBufferFlags, VideoFormat, VideoFrameFlags, VideoMeta};
use ondine_codec::{Backend, Colour, Encoder, Format, Layout, Picture, Range, Rate, Sampling};

use crate::pipeline::*;

fn lossless(samples: &[gst::Sample], output_caps: &str) -> Vec<gst::Sample> {
    through(samples, &format!("{ENCODER} lossless=true ! {DECODER} ! {output_caps}")).clean()
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn every_format_comes_back_exactly_in_any_that_has_its_samples() {
    let families = [
        "I420 YV12 NV12 NV21",
        "I420_10LE P010_10LE",
        "I420_12LE P012_LE",
        "P016_LE",
        "Y42B NV16 YUY2 UYVY",
        "I422_10LE",
        "I422_12LE",
        "v216",
        "Y444 NV24",
        "Y444_10LE",
        "Y444_12LE",
        "Y444_16LE",
        "GBR BGRx RGBx RGB BGR BGRA RGBA",
        "GBR_10LE",
        "GBR_12LE",
        "RGBA64_LE BGRA64_LE",
        "GRAY8",
        "GRAY16_LE",
    ];
    init();
    let encoder = gst::ElementFactory::make("ondineenc").build().unwrap();
    let caps = encoder.static_pad("sink").unwrap().pad_template_caps();
    let listed = caps.structure(0).unwrap().get::<gst::List>("format").unwrap().len();
    assert_eq!(families.join(" ").split(' ').count(), listed);

    // GStreamer's own converter says how the same samples lie in each format.
    let convert = |samples: &[gst::Sample], format: &str| {
        let converter = "videoconvert dither=none chroma-mode=none";
        through(samples, &format!("{converter} ! video/x-raw,format={format}")).clean()
    };
    for family in families {
        let first = family.split(' ').next().unwrap();
        let plain = video(1, &format!("format={first},width=67,height=35"));
        for format in family.split(' ') {
            let source = convert(&plain, format);
            let decoded = lossless(&source, "video/x-raw");
            assert_eq!(field(&decoded[0], "format"), first);
            assert!(all_pixels(&decoded) == all_pixels(&plain), "from {format}");
            let decoded = lossless(&plain, &format!("video/x-raw,format={format}"));
            assert_eq!(field(&decoded[0], "format"), format);
            assert!(all_pixels(&convert(&decoded, first)) == all_pixels(&plain), "to {format}");
        }
    }
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn a_source_that_can_make_anything_makes_ordinary_video() {
    let chosen = |source| field(&run(&format!("{source} ! {ENCODER} ! {DECODER}"))[0], "format");
    assert_eq!(chosen("videotestsrc num-buffers=1"), "I420");
    assert_eq!(chosen("videotestsrc num-buffers=1 ! video/x-raw,width=32,height=32"), "I420");
    let converted = "videotestsrc num-buffers=1 ! video/x-raw,format=Y444_10LE ! videoconvert";
    assert_eq!(chosen(converted), "Y444_10LE");
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn alpha_comes_back_opaque() {
    let source = run(
        "videotestsrc num-buffers=1 pattern=solid-color foreground-color=0x80112233 ! video/x-raw,format=RGBA,width=9,height=5",
    );
    let decoded = lossless(&source, "video/x-raw,format=RGBA");
    assert_eq!(bytes(&source[0]), [0x11, 0x22, 0x33, 0x80].repeat(45));
    assert_eq!(bytes(&decoded[0]), [0x11, 0x22, 0x33, 0xff].repeat(45));
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn strides_and_offsets_come_from_the_video_meta() {
    let source = video(1, "format=I420_10LE,width=40,height=20").remove(0);
    let (mut padded, mut offsets, strides) = (Vec::new(), Vec::new(), [131, 57, 200]);
    let tight = pixels(&source);
    for (plane, (row_bytes, stride)) in [&tight[..1600], &tight[1600..2000], &tight[2000..]]
        .into_iter()
        .zip([80, 40, 40].into_iter().zip(strides))
    {
        padded.extend([0xee; 7]);
        offsets.push(padded.len());
        for row in plane.chunks(row_bytes) {
            padded.extend(row.iter().copied().chain(std::iter::repeat(0xee)).take(stride as usize));
        }
    }
    let mut buffer = gst::Buffer::from_mut_slice(padded);
    let (flags, format) = (VideoFrameFlags::empty(), VideoFormat::I42010le);
    VideoMeta::add_full(buffer.make_mut(), flags, format, 40, 20, &offsets, &strides).unwrap();
    let sample = gst::Sample::builder().buffer(&buffer).caps(&source.caps_owned().unwrap()).build();
    assert!(pixels(&lossless(&[sample], "video/x-raw")[0]) == tight);
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn a_depth_that_gstreamer_lacks_keeps_its_meaning() {
    init();
    // Black, a middle value and the largest, and what each becomes in luma and in chroma.
    let cases = [
        (
            Sampling::Yuv420,
            9,
            Range::Limited,
            "I420_10LE",
            [32, 256, 470],
            [64, 512, 940],
            [64, 512, 940],
        ),
        (
            Sampling::Yuv420,
            14,
            Range::Limited,
            "P016_LE",
            [1024, 8192, 15040],
            [4096, 32768, 60160],
            [4096, 32768, 60160],
        ),
        (
            Sampling::Yuv422,
            14,
            Range::Limited,
            "v216",
            [1024, 8192, 15040],
            [4096, 32768, 60160],
            [4096, 32768, 60160],
        ),
        (
            Sampling::Yuv444,
            9,
            Range::Full,
            "Y444_10LE",
            [0, 256, 511],
            [0, 513, 1023],
            [0, 512, 1022],
        ),
        (Sampling::Grey, 10, Range::Full, "GRAY16_LE", [0, 512, 1023], [0, 32800, 65535], [0; 3]),
        (
            Sampling::Rgb,
            14,
            Range::Full,
            "RGBA64_LE",
            [0, 8192, 16383],
            [0, 32770, 65535],
            [0, 32770, 65535],
        ),
    ];
    for (sampling, depth, range, name, values, luma, chroma) in cases {
        let colour = Colour { range, ..Colour::BT709 };
        let format = Format { width: 6, height: 2, depth, sampling, colour };
        let picture = Picture::from_fn(format, Layout::Planar, |_, x, _| values[x % 3]).unwrap();
        let mut encoder =
            Encoder::new(&Backend::Reference, format, Layout::Planar, Rate::Lossless).unwrap();
        let frame =
            gst::Buffer::from_slice(encoder.encode(&picture.view()).unwrap().bytes().to_vec());
        let caps = gst::Caps::new_empty_simple("video/x-ondine");
        let sample = gst::Sample::builder().buffer(&frame).caps(&caps).build();

        let decoded = through(&[sample], DECODER).clean().remove(0);
        assert_eq!(field(&decoded, "format"), name);
        let deep = |plane, x: usize, _| if plane == 0 { luma[x % 3] } else { chroma[x % 3] };
        let expected =
            Picture::from_fn(Format { depth: 16, ..format }, Layout::Planar, deep).unwrap();
        assert_eq!(pixels(&decoded), expected.bytes(), "{name}");
    }
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn colour_is_in_the_frames_themselves() {
    let cases = [
        ("I420", "bt601", Some("jpeg")),
        ("I420", "bt709", Some("mpeg2")),
        ("I420", "1:4:7:1", Some("v-cosited")),
        ("I420", "2:3:0:0", Some("cosited")),
        ("Y42B", "smpte240m", Some("mpeg2")),
        ("Y444_10LE", "bt2100-hlg", None),
        ("Y444_12LE", "bt2020", None),
        ("RGB", "sRGB", None),
        ("GBR_10LE", "1:1:14:7", None),
        ("GRAY8", "2:4:5:1", None),
    ];
    for (format, colorimetry, site) in cases {
        let site_field = site.map(|site| format!(",chroma-site={site}")).unwrap_or_default();
        let fields =
            format!("format={format},width=16,height=16,colorimetry={colorimetry}{site_field}");
        let elements =
            format!("{ENCODER} ! capssetter replace=true caps=video/x-ondine ! {DECODER}");
        let decoded = through(&video(1, &fields), &elements).clean().remove(0);
        assert_eq!(field(&decoded, "colorimetry"), colorimetry);
        assert_eq!(site.map(|_| field(&decoded, "chroma-site")).as_deref(), site);
    }
    let limited_rgb = video(1, "format=RGB,width=16,height=16,colorimetry=2:1:7:1");
    assert!(through(&limited_rgb, ENCODER).error.unwrap().contains("full range"));
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn shape_and_fields_pass_from_encoder_to_decoder() {
    let fields = "format=I420,width=32,height=32,pixel-aspect-ratio=10/11,interlace-mode=mixed";
    let plain = video(1, "format=I420,width=32,height=32").remove(0);
    let caps = format!("video/x-raw,framerate=25/1,{fields}").parse().unwrap();
    let flags = [VideoBufferFlags::INTERLACED | VideoBufferFlags::TFF, VideoBufferFlags::empty()];
    let source = flags.map(|flags| {
        let mut buffer = plain.buffer().unwrap().copy();
        buffer.make_mut().set_video_flags(flags);
        gst::Sample::builder().buffer(&buffer).caps(&caps).build()
    });
    let decoded = lossless(&source, "video/x-raw");
    assert!(decoded[0].caps().unwrap().is_subset(&caps), "{decoded:?}");
    assert_eq!([0, 1].map(|index| decoded[index].buffer().unwrap().video_flags()), flags);
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn the_decoder_follows_what_downstream_asks_for() {
    let coded = through(&small_video(2), &format!("{ENCODER} keyframes=2")).clean();
    let pipeline =
        Pipeline::playing(&format!("{SOURCE} ! {DECODER} ! capsfilter name=filter ! {SINK}"));
    assert_eq!(field(&pipeline.exchange(&coded[0]), "format"), "I420");
    pipeline.element("filter").set_property_from_str("caps", "video/x-raw,format=NV12");
    assert_eq!(field(&pipeline.exchange(&coded[1]), "format"), "NV12");
}
