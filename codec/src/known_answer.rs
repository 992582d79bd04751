//! Opening a GPU, which is used only once it has passed a known-answer check.

use std::num::NonZeroU32;
use std::sync::{Arc, PoisonError};

use ondine_vulkan::{Device, Instance};

use crate::job::{Goal, Setup};
use crate::{
    Backend, Colour, Decoder, Encoder, Error, Format, Gpu, Layout, Parameters, Picture, Rate,
    Sampling,
};

impl Gpu {
    /// Opens the device with this number or name, or else the most promising one.
    pub fn open(device: Option<&str>) -> Result<Self, Error> {
        Self::new(Device::open(Instance::new()?.choose(device)?)?)
    }

    /// Opens the real GPU with this number or name, or else the first that works, if there is one.
    pub(crate) fn open_hardware(device: Option<&str>) -> Result<Option<Self>, Error> {
        let open = |adapter| Self::new(Device::open(adapter)?);
        if device.is_some() {
            let adapter = Instance::new()?.choose(device)?;
            return (!adapter.is_software()).then(|| open(adapter)).transpose();
        }
        let adapters = Instance::new().and_then(|instance| instance.adapters()).unwrap_or_default();
        let mut hardware = adapters.into_iter().filter(|adapter| !adapter.is_software());
        Ok(hardware
            .find_map(|adapter| open(adapter).inspect_err(|error| tracing::warn!("{error}")).ok()))
    }

    /// Takes an open device, once it has coded a small picture exactly as the reference does.
    pub fn new(device: Arc<Device>) -> Result<Self, Error> {
        let mut gpu = Self::unchecked(device);
        check(&gpu)?;
        gpu.passed = Some(Arc::default());
        Ok(gpu)
    }

    /// Checks the shaders that an encoder of predicted frames with this setup will use, the first time
    /// that one is made. They take too long to compile for every program to wait for them.
    pub(crate) fn check_predicting_encoder(&self, setup: &Setup<'_>) -> Result<(), Error> {
        let format = small(setup.geometry.parameters.format);
        let rate = match setup.goal {
            Goal::Budget(_) => Rate::Budget(BUDGET),
            Goal::Step(_) => Rate::Quality(Rate::DEFAULT_QUALITY),
            Goal::Lossless => Rate::Lossless,
        };
        let is_stream = setup.has_orders && rate == Rate::Budget(BUDGET);
        let encode = |backend: &Backend| encode_clip(backend, format, rate, is_stream);
        self.check_once(Check::Encoder(format, rate, is_stream), |device| {
            Ok(encode(device)? == encode(&Backend::Reference)?)
        })
    }

    /// The same for a decoder.
    pub(crate) fn check_predicting_decoder(&self, format: Format) -> Result<(), Error> {
        let format = small(format);
        self.check_once(Check::Decoder(format), |device| {
            let frames = encode_clip(&Backend::Reference, format, Rate::Budget(BUDGET), true)?;
            Ok(decode(device, &frames)? == decode(&Backend::Reference, &frames)?)
        })
    }

    fn check_once(
        &self,
        check: Check,
        passes: impl FnOnce(&Backend) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let Some(passed) = &self.passed else { return Ok(()) };
        let mut passed = passed.lock().unwrap_or_else(PoisonError::into_inner);
        if !passed.contains(&check) {
            if !passes(&Backend::Gpu(self.without_checks()))? {
                return Err(self.wrong_answer());
            }
            passed.push(check);
        }
        Ok(())
    }
}

/// A check of prediction, by all that decides which variants of the shaders it runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    /// With the rate, and whether it makes a stream.
    Encoder(Format, Rate, bool),
    Decoder(Format),
}

/// The budget for predicted frames. It holds some of the picture's exact blocks, but not all.
const BUDGET: usize = 9000;

/// A small format with the same sampling, and samples of the same size.
fn small(Format { depth, sampling, .. }: Format) -> Format {
    let depth = match depth {
        8 => 8,
        9 | 10 => 10,
        _ => 16,
    };
    Format { width: 93, height: 61, depth, sampling, colour: Colour::BT709 }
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

/// Codes a small picture as a camera's frame and as a screen's, and compares bytes and pixels with the
/// reference's. The result is not cached, because a GPU runs the check about as fast as a cache could be
/// read.
fn check(gpu: &Gpu) -> Result<(), Error> {
    let device = Backend::Gpu(gpu.clone());
    for (sampling, layout, rate) in [
        (Sampling::Yuv420, Layout::Planar, Rate::Budget(2000)),
        (Sampling::Rgb, Layout::Bgra, Rate::Budget(BUDGET)),
        (Sampling::Rgb, Layout::Bgra, Rate::Lossless),
    ] {
        let format = Format { width: 93, height: 61, depth: 8, sampling, colour: Colour::BT709 };
        let picture = test_picture(format, layout, 0)?;
        let encode = |backend: &Backend| {
            let mut encoder = Encoder::new(backend, format, layout, rate)?;
            Ok::<_, Error>([encoder.encode(&picture.view())?.bytes().to_vec()])
        };
        let expected = encode(&Backend::Reference)?;
        // The decoder is checked first, because its shaders stay within their buffers even on a device
        // that computes wrongly. The encoder's trust the sizes that earlier passes found.
        if decode(&device, &expected)? != decode(&Backend::Reference, &expected)?
            || encode(&device)? != expected
        {
            return Err(gpu.wrong_answer());
        }
    }
    Ok(())
}

/// A picture that moves by a fraction of a sample and then by whole ones. In a stream it then stands
/// still until blocks turn exact, and moves once more so that they are updated.
fn encode_clip(
    backend: &Backend,
    format: Format,
    rate: Rate,
    is_stream: bool,
) -> Result<Vec<Vec<u8>>, Error> {
    let (mut encoder, positions): (_, &[_]) = match is_stream {
        true => (
            Encoder::for_stream(backend, format, Layout::Planar, BUDGET)?,
            &[0, 9, 17, 17, 17, 17, 18],
        ),
        false => (
            Encoder::with_keyframes(backend, format, Layout::Planar, rate, NonZeroU32::MAX)?,
            &[0, 9, 17],
        ),
    };
    let frame = |(number, &quarters)| {
        let picture = test_picture(format, Layout::Planar, quarters)?;
        let bytes = encoder.encode(&picture.view())?.bytes().to_vec();
        encoder.confirm(number);
        Ok(bytes)
    };
    (0..).zip(positions).map(frame).collect()
}

/// The picture after each frame.
fn decode(backend: &Backend, frames: &[Vec<u8>]) -> Result<Vec<Picture>, Error> {
    let mut decoder = Decoder::new(backend, &Parameters::parse(&frames[0])?)?;
    let picture = |frame: &Vec<u8>| {
        decoder.decode(frame)?;
        Ok(decoder.picture()?.to_picture())
    };
    frames.iter().map(picture).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::Geometry;
    use crate::syntax::record::{Kind, Records};

    #[test]
    fn the_stream_that_is_checked_has_motion_tiles_and_exact_blocks() {
        for (sampling, depth) in [(Sampling::Yuv420, 8), (Sampling::Grey, 10), (Sampling::Rgb, 8)] {
            let format =
                small(Format { width: 1, height: 1, depth, sampling, colour: Colour::BT709 });
            let geometry = Geometry::new(&Parameters::predicted(format).unwrap());
            let frames =
                encode_clip(&Backend::Reference, format, Rate::Budget(BUDGET), true).unwrap();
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
}
