//! Timing Ondine.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use ondine_codec::vulkan::Timing;
use ondine_codec::{Backend, Decoder, Encoder, GpuCost, Picture, Rate};

use super::{
    AfterLastSlice, Case, Direction, Elapsed, Error, Mode, Pass, Report, RoundTrip, TimedCodec,
};
use crate::percentiles::Percentiles;

/// Enough for uploading, coding and collecting to overlap.
const FRAMES_IN_FLIGHT: usize = 3;
/// The most bytes of frames that are kept for the decoders' throughput.
const MOST_RECORDED_BYTES: usize = 256 << 20;
/// The most of a frame that the transport has not handed to the decoder when the last slice comes.
const LAST_BYTES: usize = 32 << 10;

pub struct OndineCodec {
    encoder: Encoder,
    decoder: Decoder,
    frame: Vec<u8>,
}

impl OndineCodec {
    pub fn new(backend: &Backend, case: &Case<'_>, timing: Timing) -> Result<Self, Error> {
        let backend = match backend {
            Backend::Gpu(gpu) => Backend::Gpu(gpu.with_timing(timing)),
            other => other.clone(),
        };
        let (format, layout) = (*case.pictures[0].format(), case.pictures[0].layout());
        let rate = Rate::Budget(case.budget);
        let encoder = match case.mode {
            Mode::Independent => Encoder::new(&backend, format, layout, rate),
            Mode::Predicted => {
                Encoder::with_keyframes(&backend, format, layout, rate, NonZeroU32::MAX)
            }
            Mode::Stream => Encoder::for_stream(&backend, format, layout, case.budget),
        }?;
        Ok(Self {
            decoder: Decoder::new(&backend, encoder.parameters())?,
            encoder,
            frame: Vec::new(),
        })
    }

    fn encode(&mut self, picture: &Picture) -> Result<Duration, Error> {
        self.encoder.confirm(self.encoder.next_frame().wrapping_sub(1));
        let start = Instant::now();
        let bytes = self.encoder.encode(&picture.view())?.bytes();
        let wall = start.elapsed();
        bytes.clone_into(&mut self.frame);
        Ok(wall)
    }

    fn decode(&mut self) -> Result<Duration, Error> {
        let start = Instant::now();
        self.decoder.decode(&self.frame)?;
        Ok(start.elapsed())
    }
}

impl TimedCodec for OndineCodec {
    fn round_trip(&mut self, picture: &Picture) -> Result<RoundTrip, Error> {
        let elapsed = |wall, cost: Option<GpuCost>| Elapsed {
            wall,
            device: cost.map_or(wall, |cost| cost.timings.total),
        };
        let encode = elapsed(self.encode(picture)?, self.encoder.gpu_cost());
        let decode = elapsed(self.decode()?, self.decoder.gpu_cost());
        Ok(RoundTrip { encode, decode, bytes: self.frame.len() })
    }

    fn decoded(&mut self) -> Result<Picture, Error> {
        Ok(self.decoder.picture()?.to_picture())
    }
}

/// Times each pass of a GPU. That is a run of its own, since the timestamps between passes cost time.
pub fn add_passes(
    backend: &Backend,
    case: &Case<'_>,
    rounds: usize,
    report: &mut Report,
) -> Result<(), Error> {
    if !matches!(backend, Backend::Gpu(_)) {
        return Ok(());
    }
    let mut ondine = OndineCodec::new(backend, case, Timing::Passes)?;
    let (mut encodes, mut decodes) = (Vec::new(), Vec::new());
    for picture in case.sequence().take(1 + rounds) {
        ondine.round_trip(picture)?;
        encodes.extend(ondine.encoder.gpu_cost());
        decodes.extend(ondine.decoder.gpu_cost());
    }
    report.encode.add_costs(&encodes[1..]);
    report.decode.add_costs(&decodes[1..]);
    (report.encode_dispatches, report.decode_dispatches) =
        (report.encode.passes.len(), report.decode.passes.len());
    Ok(())
}

/// Times what a player's thread does between a frame's last slice and its submission.
pub fn after_last_slice(
    backend: &Backend,
    case: &Case<'_>,
    rounds: usize,
) -> Result<Option<AfterLastSlice>, Error> {
    if !matches!(backend, Backend::Gpu(_)) || case.mode != Mode::Stream {
        return Ok(None);
    }
    let mut ondine = OndineCodec::new(backend, case, Timing::Off)?;
    ondine.decoder.defer_passes();
    let mut times = [Vec::new(), Vec::new()];
    for (round, picture) in case.sequence().enumerate().take(2 * (1 + rounds)) {
        ondine.encode(picture)?;
        let is_prepared = round % 2 == 0;
        if is_prepared {
            ondine
                .decoder
                .prepare(0, &ondine.frame[..ondine.frame.len().saturating_sub(LAST_BYTES)]);
        }
        times[round % 2].push(ondine.decode()?);
        // This runs the passes, which would otherwise count towards the next frame.
        ondine.decoder.picture()?;
    }
    let [prepared_us, unprepared_us] =
        times.map(|times| times.into_iter().skip(1).collect::<Percentiles>().p50);
    Ok(Some(AfterLastSlice { prepared_us, unprepared_us }))
}

impl Direction {
    fn add_costs(&mut self, costs: &[GpuCost]) {
        let Some(fullest) = costs.iter().max_by_key(|cost| cost.timings.dispatches) else { return };
        let pass = |&(name, _): &(&'static str, Duration)| {
            let all = costs.iter().flat_map(|cost| &cost.timings.passes);
            let times: Percentiles =
                all.filter(|(other, _)| *other == name).map(|&(_, time)| time).collect();
            Pass { name, us: times.p50 }
        };
        self.passes = fullest.timings.passes.iter().map(pass).collect();
        self.device_memory_bytes = fullest.memory_bytes;
    }
}

/// Counts frames a second with several in flight, each on a thread of its own.
pub fn add_throughput(
    backend: &Backend,
    case: &Case<'_>,
    rounds: usize,
    report: &mut Report,
) -> Result<(), Error> {
    // A predicted frame decodes only after its reference, so the decoders need a real sequence.
    let pictures =
        case.sequence().skip(1).take(rounds.min(MOST_RECORDED_BYTES.div_ceil(case.budget)));
    let start = || {
        let mut ondine = OndineCodec::new(backend, case, Timing::Off)?;
        ondine.round_trip(&case.pictures[0])?;
        Ok::<_, Error>(ondine)
    };
    let mut recorder = start()?;
    let frames =
        pictures.clone().map(|picture| recorder.encode(picture).map(|_| recorder.frame.clone()));
    let frames = frames.collect::<Result<Vec<_>, Error>>()?;
    drop(recorder);

    let mut lanes = (0..FRAMES_IN_FLIGHT).map(|_| start()).collect::<Result<Vec<_>, Error>>()?;
    let mut rate = |work: &(dyn Fn(&mut OndineCodec) -> Result<(), Error> + Sync)| {
        let start = Instant::now();
        std::thread::scope(|scope| {
            let threads: Vec<_> = lanes.iter_mut().map(|lane| scope.spawn(|| work(lane))).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().expect("the codec does not panic"))
        })?;
        Ok::<_, Error>((FRAMES_IN_FLIGHT * frames.len()) as f64 / start.elapsed().as_secs_f64())
    };
    report.encode.frames_per_second =
        rate(&|lane| pictures.clone().try_for_each(|picture| lane.encode(picture).map(drop)))?;
    report.decode.frames_per_second =
        rate(&|lane| frames.iter().try_for_each(|frame| Ok(lane.decoder.decode(frame)?)))?;
    Ok(())
}
