//! Buffers that are damaged, missing or not Ondine's at all.

use gst::BufferFlags;
use gst::prelude::*;
use ondine_tests::Sandbox;

use crate::pipeline::*;

fn coded(frames: usize, keyframes: usize) -> Vec<gst::Sample> {
    through(&small_video(frames), &format!("{ENCODER} keyframes={keyframes}")).clean()
}

fn corrupted(frames: &[gst::Sample]) -> Vec<usize> {
    (0..frames.len()).filter(|&index| has_flag(&frames[index], BufferFlags::CORRUPTED)).collect()
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn a_damaged_file_gives_a_warning_and_the_pixels_of_ondine_decode() {
    let sandbox = Sandbox::new();
    for (keyframes, frame, affected) in [(1, 2, 2..3), (4, 2, 2..4), (4, 4, 4..8), (4, 0, 0..4)] {
        encode(&sandbox, "coded.mkv", "-frames 10", &format!("--keyframes {keyframes}"));
        let packet =
            bytes(&run(&format!("{} ! matroskademux", file(&sandbox, "coded.mkv")))[frame]);
        let intact = sandbox.read("coded.mkv");
        let start = intact.windows(packet.len()).position(|it| it == packet).unwrap();
        // The signature, the version, the width, and a record.
        for offset in [0, 4, 6, packet.len() / 2] {
            let mut damaged = intact.clone();
            damaged[start + offset] ^= 0x14;
            sandbox.write("damaged.mkv", damaged);
            let source = file(&sandbox, "damaged.mkv");
            let output = Pipeline::new(&format!("{source} ! decodebin ! {SINK}")).finish();
            let case = format!("{keyframes} {frame} {offset}: {:?}", output.warnings);
            assert_eq!((&output.error, output.warnings.len()), (&None, 1), "{case}");
            assert!(output.warnings[0].contains("the frame is damaged"), "{case}");
            assert_eq!(corrupted(&output.samples), Vec::from_iter(affected.clone()), "{case}");
            assert!(
                all_pixels(&output.samples) == decoded_by_ondine(&sandbox, "damaged.mkv"),
                "{case}"
            );
        }
    }
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn no_damage_outlasts_the_next_key_frame() {
    let coded = coded(3, 3);
    let expected = all_pixels(&through(&coded, DECODER).clean());
    let mut stream = Vec::new();
    let mut cases = 0;
    for (index, frame) in coded.iter().enumerate().take(2) {
        let intact = bytes(frame);
        // Every byte of the header, and a sample of the others.
        for at in (0..64).chain((64..intact.len()).step_by(37)) {
            let mut flipped = intact.clone();
            flipped[at] ^= 1 << (at % 8);
            for damaged in [flipped, intact[..at].to_vec()] {
                let mut group = coded.clone();
                group[index] = with_bytes(frame, damaged);
                stream.extend(group.into_iter().chain(coded.clone()));
                cases += 1;
            }
        }
    }
    let output = through(&[coded.clone(), stream].concat(), DECODER);
    assert_eq!((output.error, output.warnings.len()), (None, cases));
    assert_eq!(output.samples.len(), 3 + 6 * cases);
    assert!(output.samples.chunks(3).step_by(2).all(|group| all_pixels(group) == expected));
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn a_missing_frame_is_reported_and_a_key_frame_is_asked_for() {
    let mut frames = coded(8, 5);
    frames.remove(2);
    let output = through(&frames, DECODER);
    assert_eq!(corrupted(&output.samples), [2, 3]);
    let warning = "Ondine: at 0:00:00.100, the frame is damaged: \
        it is predicted from a frame that is missing or damaged";
    assert_eq!(output.warnings, [warning]);
    let output = through(&frames, &format!("{DECODER} discard-corrupted-frames=true"));
    assert_eq!(output.samples.iter().map(time).collect::<Vec<_>>(), [0, 33, 167, 200, 233]);
    let output = through(&frames, &format!("{DECODER} max-errors=0"));
    assert!(output.error.unwrap().contains("is missing or damaged"));

    // With the encoder upstream, the very next frame mends the picture.
    let elements = format!("{ENCODER} keyframes=100 ! identity name=link ! {DECODER}");
    let pipeline = Pipeline::playing(&format!("{SOURCE} ! {elements} ! {SINK}"));
    let link = pipeline.element("link").static_pad("src").unwrap();
    link.add_probe(gst::PadProbeType::BUFFER, |_, probe| {
        let is_lost = probe.buffer().unwrap().pts().unwrap().mseconds() == 66;
        if is_lost { gst::PadProbeReturn::Drop } else { gst::PadProbeReturn::Ok }
    });
    small_video(7).iter().for_each(|sample| pipeline.push(sample));
    assert_eq!(corrupted(&pipeline.finish().samples), [2]);
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn a_stream_that_starts_between_key_frames_starts_at_the_next() {
    let frames = coded(8, 5);
    let expected = all_pixels(&through(&frames, DECODER).clean());
    let output = through(&frames[2..], DECODER);
    assert_eq!(output.warnings, ["Ondine: at 0:00:00.066, the video starts at the next key frame"]);
    assert!(all_pixels(&output.samples) == expected[5..]);
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn bytes_of_another_kind_end_in_an_error() {
    let frames = coded(3, 1);
    let noise: Vec<_> = frames.iter().map(|frame| with_bytes(frame, vec![0x5a; 999])).collect();
    let output = through(&noise, DECODER);
    assert!(output.warnings[0].contains("does not start as an Ondine frame"));
    assert!(output.error.is_some() && output.samples.is_empty());

    // A frame of version 3, with a checksum that matches.
    let newer = with_bytes(&frames[1], b"ONDN\x03\x00\x51\xc3\x50\xed".to_vec());
    let error = through(&[frames[0].clone(), newer], DECODER).error.unwrap();
    assert!(error.contains("needs a newer Ondine"), "{error}");
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn a_raw_buffer_that_is_too_small_is_an_error() {
    let picture = &small_video(1)[0];
    let mut buffer = gst::Buffer::from_slice([0; 100]);
    buffer.make_mut().set_pts(gst::ClockTime::ZERO);
    let short = gst::Sample::builder().buffer(&buffer).caps(&picture.caps_owned().unwrap()).build();
    assert!(through(&[short], ENCODER).error.unwrap().starts_with("Ondine: "));
}
