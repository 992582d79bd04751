//! The page's WebAssembly module, in a headless browser, against the hashes and the native decoder.
//!
//! Each test decodes natively while it writes down its calls. `web/tests/wasm/run.mjs` then makes the same
//! calls, and each must give the same picture or the same error. `scripts/test-wasm` runs these tests.

use std::path::Path;
use std::process::{Command, Stdio};

use ondine_codec::*;

use crate::clips::Clip;
use crate::conformance;
use crate::cpu::{BLOCK, DIFFERENCE_BLOCK, MOTION, PARTIAL_BLOCK, Random, STEPPED_TILE};
use crate::support::{CPU, format, fragments, records};

/// The calls, as `web/tests/wasm/worker.js` numbers them.
#[derive(Clone, Copy)]
enum Call {
    Open,
    Decode,
    Salvage,
    DecodeFragments,
}

#[derive(Default)]
struct Transcript {
    decoder: Option<Decoder>,
    calls: Vec<u8>,
    /// For each call, the picture's checksum or the error.
    results: Vec<String>,
}

impl Transcript {
    fn open(&mut self, frame: &[u8]) {
        let decoder = Parameters::parse(frame).and_then(|it| Decoder::new(&CPU, &it));
        let result = decoder.map(|decoder| self.decoder = Some(decoder));
        self.note(Call::Open, frame, result);
    }

    fn decode(&mut self, frame: &[u8]) -> &str {
        let result = self.decoder().decode(frame);
        self.note(Call::Decode, frame, result)
    }

    fn salvage(&mut self, frame: &[u8]) {
        let result = self.decoder().salvage(frame);
        self.note(Call::Salvage, frame, result);
    }

    fn decode_fragments(&mut self, tag: u32, records: &[(u32, Vec<u8>)]) {
        let words = [tag, records.len() as u32]
            .into_iter()
            .chain(records.iter().map(|(first_tile, _)| *first_tile))
            .chain(records.iter().map(|(_, bytes)| bytes.len() as u32));
        let mut arguments: Vec<u8> = words.flat_map(u32::to_le_bytes).collect();
        arguments.extend(records.iter().flat_map(|(_, bytes)| bytes));
        let result = self.decoder().decode_fragments(tag, fragments(records));
        self.note(Call::DecodeFragments, &arguments, result);
    }

    fn decoder(&mut self) -> &mut Decoder {
        self.decoder.as_mut().unwrap()
    }

    fn note(&mut self, call: Call, arguments: &[u8], result: Result<(), Error>) -> &str {
        self.calls.extend((1 + arguments.len() as u32).to_le_bytes());
        self.calls.push(call as u8);
        self.calls.extend(arguments);
        let result = match result {
            Ok(()) => conformance::checksum(self.decoder()),
            Err(error) => error.to_string(),
        };
        self.results.push(result);
        &self.results[self.results.len() - 1]
    }

    /// Makes the calls in a browser: on three threads, and on one where the page may not share memory.
    fn assert_alike_in_a_browser(&self, name: &str) {
        let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.calls"));
        std::fs::write(&file, &self.calls).unwrap();
        for (flags, backend) in [
            (&[][..], "cpu (SIMD128, 3 threads)"),
            (&["--not-isolated"], "cpu (SIMD128, 1 thread)"),
        ] {
            let mut node = Command::new("node");
            node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../web/tests/wasm/run.mjs"));
            node.arg("check").arg(&file).arg("3").args(flags).stderr(Stdio::inherit());
            let output = node.output().expect("node is installed");
            assert!(output.status.success(), "{backend}");
            let output = String::from_utf8(output.stdout).unwrap();
            let lines: Vec<_> = output.lines().collect();
            assert_eq!((lines[0], lines.len() - 1), (backend, self.results.len()));
            for (call, (found, expected)) in lines[1..].iter().zip(&self.results).enumerate() {
                assert_eq!(found, expected, "call {call} of {}, {backend}", file.display());
            }
        }
    }
}

/// The frame cut short, or with some of its bytes changed.
fn damaged(random: &mut Random, frame: &[u8]) -> Vec<u8> {
    let mut frame = frame.to_vec();
    if random.below(4) == 0 {
        frame.truncate(random.below(frame.len()));
        return frame;
    }
    for _ in 0..1 << random.below(4) {
        let at = random.below(frame.len());
        frame[at] = [0, 255, frame[at] ^ 1 << random.below(8)][random.below(3)];
    }
    // With its checksum made right, the damage reaches the checks of the records.
    if let Some((covered, checksum)) = frame.split_last_chunk_mut().filter(|_| random.below(2) == 0)
    {
        *checksum = crc32fast::hash(covered).to_le_bytes();
    }
    frame
}

#[test]
#[ignore = "needs the page and a browser; run scripts/test-wasm"]
fn conformance_streams_decode_to_their_hashes() {
    let mut transcript = Transcript::default();
    for stream in conformance::streams() {
        transcript.open(&stream.frames[0]);
        for (frame, hash) in stream.frames.iter().zip(&stream.hashes) {
            assert_eq!(transcript.decode(frame), hash, "{}", stream.name);
        }
    }
    transcript.assert_alike_in_a_browser("conformance");
}

#[test]
#[ignore = "needs the page and a browser; run scripts/test-wasm"]
fn damaged_frames_give_the_native_pictures_and_errors() {
    let (mut transcript, random) = (Transcript::default(), &mut Random::new(1));
    for stream in conformance::streams() {
        for _ in 0..8 {
            transcript.open(&stream.frames[0]);
            for frame in &stream.frames {
                transcript.decode(&damaged(random, frame));
                if random.below(2) == 0 {
                    transcript.salvage(&damaged(random, frame));
                }
                transcript.decode(frame);
            }
        }
    }
    // Here `usize` has 32 bits, so a position near its limit could wrap where it does not natively.
    let kinds = [STEPPED_TILE, BLOCK, MOTION, PARTIAL_BLOCK, DIFFERENCE_BLOCK];
    for _ in 0..40 {
        let (format, interval) = (random.format(), 100.try_into().unwrap());
        let rate = Rate::Quality(60);
        let mut encoder = match random.below(3) {
            0 => Encoder::new(&CPU, format, Layout::Planar, rate),
            _ => Encoder::with_keyframes(&CPU, format, Layout::Planar, rate, interval),
        }
        .unwrap();
        transcript.open(&encoder.parameters().to_bytes());
        let picture = random.picture(format, Layout::Planar);
        transcript.decode(encoder.encode(&picture.view()).unwrap().bytes());
        let mut records = vec![(0, random.record(MOTION))];
        for position in (1..200).chain([i32::MAX as u32, u32::MAX - 1, u32::MAX]) {
            let kind = random.pick(&kinds);
            records.push((position, random.record(kind)));
        }
        transcript.decode_fragments(encoder.encode(&picture.view()).unwrap().tag(), &records);
    }
    let errors = transcript.results.iter().filter(|result| result.len() > 8).count();
    assert!((500..transcript.results.len() - 500).contains(&errors), "{errors} errors");
    transcript.assert_alike_in_a_browser("damage");
}

/// The conformance streams are too small to keep several threads busy.
#[test]
#[ignore = "needs the page and a browser; run scripts/test-wasm"]
fn large_streams_with_loss_give_the_native_pictures() {
    let (mut transcript, random) = (Transcript::default(), &mut Random::new(2));
    for (seed, format) in (0..).zip([
        format(1280, 720, 8, Sampling::Yuv420),
        format(1001, 563, 8, Sampling::Rgb),
        format(854, 481, 10, Sampling::Yuv444),
        format(640, 360, 16, Sampling::Yuv422),
    ]) {
        for open in [Encoder::for_stream, Encoder::for_independent_stream] {
            let mut encoder = open(&CPU, format, Layout::Planar, 150_000).unwrap();
            transcript.open(&encoder.parameters().to_bytes());
            let clip = Clip::planar(format, seed);
            // The picture comes to rest, so that the later frames have exact blocks.
            let pictures: Vec<_> = (0..4).map(|number| clip.frame(number)).collect();
            for number in 0..10 {
                let frame = encoder.encode(&pictures[number.min(3)].view()).unwrap();
                if number % 3 == 2 {
                    let mut arrived = records(&frame);
                    arrived.retain(|_| random.below(5) > 0);
                    transcript.decode_fragments(frame.tag(), &arrived);
                } else {
                    assert_eq!(transcript.decode(frame.bytes()).len(), 8, "it gives a checksum");
                    encoder.confirm(number as u64);
                }
            }
        }
    }
    transcript.assert_alike_in_a_browser("large");
}
