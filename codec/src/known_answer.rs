//! The known-answer checks: a GPU is used only for work that it has been seen to do as the reference does.
//!
//! Compiling every shader would take seconds. So opening a device checks only that it decodes, and the
//! first encoder or decoder of each kind checks the shaders that it needs, which it would have had to
//! compile anyway. The results are not kept on disk, because a GPU runs a check about as fast as a file
//! could be read.

use std::num::NonZeroU32;
use std::sync::{Arc, PoisonError};

use ondine_vulkan::{Device, Instance};

use crate::gpu::ImportVariant;
use crate::job::{Goal, Setup};
use crate::prediction::Structure;
use crate::{
    Backend, Colour, Decoder, Encoder, Error, Format, Gpu, Layout, Parameters, Picture, Rate,
    Sampling, convert,
};

/// The size of the pictures. It is even, as PyroWave's syntax needs, but that of their chroma is odd.
const SIZE: (u32, u32) = (94, 62);
/// The budget for streams. It holds some of the picture's exact blocks, but not all.
const STREAM_BUDGET: usize = 9000;
/// Any other budget. It is too small for the finest step, so the rate control has work to do.
const BUDGET: usize = 2000;
/// The format of the commonest videos.
const CAMERA: Format = Format {
    width: SIZE.0,
    height: SIZE.1,
    depth: 8,
    sampling: Sampling::Yuv420,
    colour: Colour::BT709,
};

/// A check, by all that decides which variants of the shaders it runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Check {
    Encoder(Clip),
    Decoder(Parameters),
    /// Turning a decoded picture into an image's texels.
    Export(Format),
    /// Reading, scaling and converting a source.
    Import(ImportVariant),
}

/// A few small pictures, and how they are coded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Clip {
    parameters: Parameters,
    layout: Layout,
    rate: Rate,
    is_stream: bool,
}

impl Check {
    pub fn encoder(setup: &Setup<'_>) -> Result<Self, Error> {
        // A file under a budget takes the same shaders as a stream.
        let is_stream =
            setup.geometry.parameters.is_predicted() && matches!(setup.goal, Goal::Budget(_));
        let rate = match setup.goal {
            Goal::Budget(_) => Rate::Budget(if is_stream { STREAM_BUDGET } else { BUDGET }),
            Goal::Step(_) => Rate::Quality(Rate::DEFAULT_QUALITY),
            Goal::Lossless => Rate::Lossless,
        };
        let parameters = small(&setup.geometry.parameters)?;
        Ok(Self::Encoder(Clip { parameters, layout: setup.layout, rate, is_stream }))
    }

    pub fn decoder(parameters: &Parameters) -> Result<Self, Error> {
        small(parameters).map(Self::Decoder)
    }

    pub fn export(parameters: &Parameters) -> Result<Self, Error> {
        Ok(Self::Export(small(parameters)?.format))
    }

    /// What it checks, for a message.
    pub fn work(&self) -> &'static str {
        if matches!(self, Self::Decoder(_) | Self::Export(_)) { "decoding" } else { "encoding" }
    }

    fn passes_on(self, gpu: &Gpu) -> Result<bool, Error> {
        let device = &Backend::Gpu(gpu.clone());
        Ok(match self {
            Self::Encoder(clip) => clip.encode(device)? == clip.encode(&Backend::Reference)?,
            Self::Decoder(parameters) => {
                let frames = frames_to_decode(parameters)?;
                let pictures = |backend| decode(backend, &parameters, &frames);
                pictures(device)? == pictures(&Backend::Reference)?
            }
            Self::Export(format) => exports_rightly(gpu, format)?,
            Self::Import(variant) => gpu.imports_rightly(variant)?,
        })
    }
}

impl Gpu {
    /// Opens the device with this number or name, or else the most promising one.
    pub fn open(device: Option<&str>) -> Result<Self, Error> {
        Self::new(Device::open(Instance::new()?.choose(device)?)?)
    }

    /// Takes an open device, once it has decoded a small picture exactly as the reference does. Making an
    /// encoder or a decoder checks the shaders that it will use in the same way.
    pub fn new(device: Arc<Device>) -> Result<Self, Error> {
        let mut gpu = Self::unchecked(device);
        gpu.verdicts = Some(Arc::default());
        // Encoders are run only after this has passed. The decoder's shaders stay within their buffers
        // even on a device that computes wrongly, while the encoder's trust what earlier passes found.
        gpu.check(Check::decoder(&Parameters::new(CAMERA)?)?)?;
        Ok(gpu)
    }

    /// Checks that the device also encodes rightly, as making an ordinary encoder does.
    pub fn check_encoding(&self) -> Result<(), Error> {
        self.check(Check::Encoder(Clip::planar(Parameters::new(CAMERA)?, Rate::Budget(BUDGET))))
    }

    /// Refuses a device that has been found to read pictures from memory wrongly. An encoder finds that
    /// out only once it is given a source to scale.
    pub(crate) fn check_past_imports(&self) -> Result<(), Error> {
        let Some(verdicts) = &self.verdicts else { return Ok(()) };
        let verdicts = verdicts.lock().unwrap_or_else(PoisonError::into_inner);
        let has_failed = verdicts.iter().any(|verdict| {
            matches!(verdict, (Check::Import(ImportVariant { samples_images: false, .. }), false))
        });
        if has_failed { Err(self.wrong_answer()) } else { Ok(()) }
    }

    /// Refuses a device that fails `check`, which is run only the first time.
    pub(crate) fn check(&self, check: Check) -> Result<(), Error> {
        let Some(verdicts) = &self.verdicts else { return Ok(()) };
        let mut verdicts = verdicts.lock().unwrap_or_else(PoisonError::into_inner);
        let passes = match verdicts.iter().find(|(done, _)| *done == check) {
            Some(&(_, passed)) => passed,
            None => {
                let passes = check.passes_on(&self.without_checks())?;
                verdicts.push((check, passes));
                passes
            }
        };
        if passes { Ok(()) } else { Err(self.wrong_answer()) }
    }
}

/// Parameters for a small picture that take the same shaders.
fn small(parameters: &Parameters) -> Result<Parameters, Error> {
    let Parameters { format: Format { depth, sampling, .. }, syntax, precision, .. } = *parameters;
    let depth = match (depth, precision) {
        (8, _) => 8,
        (_, 12) => 10,
        _ => 16,
    };
    let format = Format { depth, sampling, ..CAMERA };
    let usual = match parameters.is_predicted() {
        true => Parameters::predicted(format),
        false => Parameters::with_syntax(syntax, format),
    };
    Ok(Parameters { precision, ..usual? })
}

/// Dense at the top, then sparse, then flat. It is moved to the left by `quarters` of a sample.
fn test_picture(format: Format, layout: Layout, quarters: usize) -> Result<Picture, Error> {
    Picture::from_fn(format, layout, |plane, x, y| {
        let sample = |x: usize| {
            let noise = ((x * x * 7 + y * 131 + plane).wrapping_mul(x + y * y + 11) >> 3) % 256;
            (x + (noise >> (y / 6))).min(255)
        };
        let sum: usize = (0..4).map(|quarter| sample(x + (quarters + quarter) / 4)).sum();
        (sum << (format.depth - 8) >> 2) as u16
    })
}

impl Clip {
    fn planar(parameters: Parameters, rate: Rate) -> Self {
        Self { parameters, layout: Layout::Planar, rate, is_stream: parameters.is_predicted() }
    }

    /// With prediction, the picture moves by a fraction of a sample and then by whole ones. In a stream
    /// it then stands still until blocks turn exact, and moves once more so that they are updated.
    fn encode(&self, backend: &Backend) -> Result<Vec<Vec<u8>>, Error> {
        let Self { ref parameters, layout, rate, is_stream } = *self;
        let (structure, positions): (_, &[_]) = match (parameters.is_predicted(), is_stream) {
            (false, _) => (None, &[0]),
            (true, false) => (Some(Structure::Keyframes(NonZeroU32::MAX)), &[0, 9, 17]),
            (true, true) => {
                (Some(Structure::Stream { is_moving: true }), &[0, 9, 17, 17, 17, 17, 18])
            }
        };
        let mut encoder = Encoder::open(backend, parameters, layout, rate, structure)?;
        let frame = |(number, &quarters)| {
            let picture = test_picture(parameters.format, layout, quarters)?;
            let bytes = encoder.encode(&picture.view())?.bytes().to_vec();
            encoder.confirm(number);
            Ok(bytes)
        };
        (0..).zip(positions).map(frame).collect()
    }
}

/// Frames with every kind of record that these parameters allow.
fn frames_to_decode(parameters: Parameters) -> Result<Vec<Vec<u8>>, Error> {
    let encode = |rate| Clip::planar(parameters, rate).encode(&Backend::Reference);
    if parameters.is_predicted() {
        return encode(Rate::Budget(STREAM_BUDGET));
    }
    let mut frames = encode(Rate::Budget(BUDGET))?;
    if parameters.framing().check_lossless().is_ok() {
        frames.extend(encode(Rate::Lossless)?);
    }
    Ok(frames)
}

/// The picture after each frame.
fn decode(
    backend: &Backend,
    parameters: &Parameters,
    frames: &[Vec<u8>],
) -> Result<Vec<Picture>, Error> {
    let mut decoder = Decoder::new(backend, parameters)?;
    let picture = |frame: &Vec<u8>| {
        decoder.decode(frame)?;
        Ok(decoder.picture()?.to_picture())
    };
    frames.iter().map(picture).collect()
}

fn exports_rightly(gpu: &Gpu, format: Format) -> Result<bool, Error> {
    let source = test_picture(format, Layout::Planar, 0)?;
    let rgb = Format { depth: 8, sampling: Sampling::Rgb, ..format };
    for (format, layout) in [(rgb, Layout::Bgra), (format, Layout::SemiPlanar)] {
        // RGB and grey pictures have no semi-planar layout.
        let Ok(mut expected) = Picture::new(format, layout) else { continue };
        convert(&source.view(), &mut expected)?;
        if gpu.export_to_memory(&source.view(), format, layout)? != expected {
            return Ok(false);
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Syntax;
    use crate::geometry::Geometry;
    use crate::syntax::record::{Kind, Records};

    #[test]
    fn the_stream_that_is_checked_has_motion_tiles_and_exact_blocks() {
        for (sampling, depth) in [(Sampling::Yuv420, 8), (Sampling::Grey, 10), (Sampling::Rgb, 8)] {
            let parameters = Parameters::predicted(Format { depth, sampling, ..CAMERA }).unwrap();
            let geometry = Geometry::new(&parameters);
            let frames = frames_to_decode(parameters).unwrap();
            let records = frames.iter().flat_map(|frame| {
                let body = geometry.parameters.framing().open_any(&geometry, frame);
                Records::new(&geometry, [0; 2], body.first as usize, body.records)
            });
            let kinds: Vec<_> = records.map(|record| record.unwrap().kind).collect();
            for kind in [Kind::Motion, Kind::FineTile, Kind::HiddenBlock, Kind::Held] {
                assert!(kinds.contains(&kind), "{sampling} has no {kind:?}");
            }
            assert!(kinds.iter().any(|kind| matches!(kind, Kind::Block(_))), "{sampling}");
        }
    }

    #[test]
    fn real_work_needs_no_shader_that_its_check_has_not_used() {
        let device = Device::open(Instance::new().unwrap().choose(None).unwrap()).unwrap();
        let format =
            |depth, sampling| Format { width: 1000, height: 600, depth, sampling, ..CAMERA };
        let deep = Parameters::with_syntax(Syntax::PyroWave, format(12, Sampling::Yuv444));
        let precise = Parameters::new(format(8, Sampling::Yuv422)).unwrap();
        for (parameters, layout, rate) in [
            (deep.unwrap(), Layout::SemiPlanar, Rate::Quality(50)),
            (Parameters { precision: 16, ..precise }, Layout::Planar, Rate::Budget(BUDGET)),
            (Parameters::new(format(9, Sampling::Rgb)).unwrap(), Layout::Rgba, Rate::Lossless),
        ] {
            let gpu = Gpu::unchecked(device.clone());
            let backend = Backend::Gpu(gpu.clone());
            let clip =
                Clip { parameters: small(&parameters).unwrap(), layout, rate, is_stream: false };
            let checks = [Check::decoder(&parameters), Check::export(&parameters)];
            for check in checks.map(Result::unwrap).into_iter().chain([Check::Encoder(clip)]) {
                assert!(check.passes_on(&gpu).unwrap());
            }
            let checked = gpu.pipeline_count();
            Encoder::open(&backend, &parameters, layout, rate, None).unwrap();
            Decoder::for_images(&backend, &parameters, std::num::NonZeroUsize::MIN).unwrap();
            assert_eq!(gpu.pipeline_count(), checked, "{parameters:?}");
        }
    }
}
