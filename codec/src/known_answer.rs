//! Opening a GPU, which is used only once it has passed a known-answer check.

use std::sync::Arc;

use ondine_vulkan::{Device, Instance};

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
        let gpu = Self::unchecked(device);
        check(&gpu)?;
        Ok(gpu)
    }
}

/// Codes a small picture as a camera's frame and as a screen's stream, and compares bytes and pixels
/// with the reference's. The result is not cached, because a GPU runs the check about as fast as a
/// cache could be read.
fn check(gpu: &Gpu) -> Result<(), Error> {
    let device = Backend::Gpu(gpu.clone());
    for (sampling, layout, frames) in
        [(Sampling::Yuv420, Layout::Planar, 1), (Sampling::Rgb, Layout::Bgra, 4)]
    {
        let format = Format { width: 93, height: 61, depth: 8, sampling, colour: Colour::BT709 };
        // Dense at the top, then sparse, then flat.
        let picture = Picture::from_fn(format, layout, |plane, x, y| {
            let noise = ((x * x * 7 + y * 131 + plane).wrapping_mul(x + y * y + 11) >> 3) % 256;
            (x + (noise >> (y / 6))).min(255) as u16
        })?;
        let expected = encode(&Backend::Reference, &picture, frames)?;
        // The decoder is checked first, because its shaders stay within their buffers even on a device
        // that computes wrongly. The encoder's trust the sizes that earlier passes found.
        if decode(&device, &expected)? != decode(&Backend::Reference, &expected)?
            || encode(&device, &picture, frames)? != expected
        {
            return Err(gpu.wrong_answer());
        }
    }
    Ok(())
}

/// One independent frame, or a stream whose fourth frame mixes exact blocks with tiles.
fn encode(backend: &Backend, picture: &Picture, frames: u64) -> Result<Vec<Vec<u8>>, Error> {
    let (format, layout) = (*picture.format(), picture.layout());
    let mut encoder = match frames {
        1 => Encoder::new(backend, format, layout, Rate::Budget(2000))?,
        _ => Encoder::for_stream(backend, format, layout, 9000)?,
    };
    let frame = |number| {
        let bytes = encoder.encode(&picture.view())?.bytes().to_vec();
        encoder.confirm(number);
        Ok(bytes)
    };
    (0..frames).map(frame).collect()
}

fn decode(backend: &Backend, frames: &[Vec<u8>]) -> Result<Picture, Error> {
    let mut decoder = Decoder::new(backend, &Parameters::parse(&frames[0])?)?;
    frames.iter().try_for_each(|frame| decoder.decode(frame))?;
    debug_assert!(frames.len() == 1 || (0.1..0.9).contains(&decoder.exact_share()));
    Ok(decoder.picture()?.to_picture())
}
