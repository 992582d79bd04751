//! The readers that the host and the player use: seeking, rewinding and sound.

use std::time::Duration;

use ondine_codec::{Backend, Picture};
use ondine_media::{AudioReader, CodedReader, Error, Sound, VideoReader};
use ondine_tests::{Run, Sandbox};

use super::{pattern, y4m};

fn read(reader: &mut VideoReader) -> Option<(u64, Duration, Picture)> {
    reader.read().unwrap().map(|frame| (frame.number, frame.time, frame.picture().to_picture()))
}

#[test]
fn every_kind_of_file_seeks_to_the_frame_that_shows_and_rewinds() {
    let sandbox = Sandbox::without_vulkan();
    let outputs = ["in.mp4", "in.mkv", "in.ts", "in.avi", "in.h264"]
        .map(|name| format!("-c:v libx264 -preset veryfast -g 7 {name}"));
    sandbox.ffmpeg(&format!("{} {} in.y4m %d.png", pattern("25", 1.0), outputs.join(" ")));
    sandbox.ondine("encode in.ts -o ondine.mkv").succeeds();
    sandbox.ondine("encode in.ts -o predicted.mkv --keyframes 7").succeeds();
    sandbox.ondine("encode in.ts -o in.pwv").succeeds();
    let own = ["in.y4m", "%d.png", "ondine.mkv", "predicted.mkv", "in.pwv"];
    for name in ["in.mp4", "in.mkv", "in.ts", "in.avi", "in.h264"].into_iter().chain(own) {
        let mut reader = VideoReader::open(&sandbox.path(name), &Backend::Reference).unwrap();
        let frames: Vec<_> = std::iter::from_fn(|| read(&mut reader)).collect();
        assert_eq!(frames.len(), 25, "{name}");
        assert!(read(&mut reader).is_none(), "{name}");
        for (index, late_ms) in [(17, 0), (6, 10), (7, 0), (24, 5000), (13, 1), (1, 0)] {
            reader.seek(frames[index].1 + Duration::from_millis(late_ms)).unwrap();
            assert_eq!(read(&mut reader).as_ref(), Some(&frames[index]), "{name}");
            assert_eq!(read(&mut reader).as_ref(), frames.get(index + 1), "{name}");
        }
        reader.rewind().unwrap();
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| read(&mut reader))), frames, "{name}");
    }

    let mut reader = CodedReader::open(&sandbox.path("ondine.mkv")).unwrap();
    assert_eq!(reader.info().duration, Some(Duration::from_secs(1)));
    for number in (0..25).rev() {
        reader.seek(Duration::from_millis(40 * number + 39), |_| Ok::<_, Error>(())).unwrap();
        let packet = reader.read().unwrap().unwrap();
        assert_eq!((packet.number, packet.time), (number, Duration::from_millis(40 * number)));
    }
}

#[test]
fn sound_is_48_khz_stereo_on_the_clock_of_the_video() {
    let sandbox = Sandbox::without_vulkan();
    // Mono at 44.1 kHz, silent until three seconds in.
    let sound = "-f lavfi -i aevalsrc=gte(t\\,3)*sin(3000*t)/2:duration=4";
    sandbox.ffmpeg(&format!(
        "{} {sound} -c:a aac in.mp4 -c:a flac in.mkv -c:a aac in.ts",
        pattern("10", 4.0)
    ));
    for source in ["in.mp4", "in.mkv", "in.ts"] {
        sandbox
            .ondine(&format!("encode {source} -o coded.mkv --force --frame-bytes 200"))
            .succeeds();
        let mut reader = AudioReader::open(&sandbox.path("coded.mkv")).unwrap().unwrap();
        for start in [0.0, 2.5, 0.1, 1.0] {
            reader.seek(Duration::from_secs_f64(start)).unwrap();
            let (mut first, mut samples) = (None, Vec::new());
            while let Some(sound) = reader.read().unwrap() {
                first.get_or_insert(sound.time.as_secs_f64());
                samples.extend_from_slice(sound.samples);
            }
            let seconds = |index: usize| start + index as f64 / 2.0 / f64::from(Sound::RATE);
            let onset = seconds(samples.iter().position(|sample| sample.abs() > 0.2).unwrap());
            assert!((first.unwrap() - start).abs() < 0.001, "{source}: {first:?} for {start}");
            assert!(
                (onset - 3.0).abs() < 0.003,
                "{source}: the tone starts at {onset} from {start}"
            );
            assert!((seconds(samples.len()) - 4.0).abs() < 0.05, "{source}");
        }
    }
    sandbox.write("silent.y4m", y4m(1));
    assert!(AudioReader::open(&sandbox.path("silent.y4m")).unwrap().is_none());
}
