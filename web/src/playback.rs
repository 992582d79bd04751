//! Decoding frames in the picture's worker, and describing the result to its presenter.

use std::time::Duration;

use ondine_codec::{Format, PictureRef, Sampling};
use ondine_stream::display::{ColourSpace, Converter, Geometry, ToRgb};
use ondine_stream::{Description, Receiver};
use ondine_transport::FrameTimes;
use serde::Serialize;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;
use web_time::Instant;

use crate::handoff::{self, Link};
use crate::threads;

/// The native player's tone mapping, as GLSL.
#[wasm_bindgen(js_name = toneMappingShader)]
pub fn tone_mapping_shader() -> String {
    include_str!("../../shaders/glsl/include/present_light.glsl").into()
}

/// What stays the same for all the pictures of a stream.
#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct PictureFormat {
    /// Such as `1280x720 4:2:0 8-bit`.
    name: String,
    /// Whether the host acts on input.
    is_interactive: bool,
    /// Each plane's samples across and down.
    plane_sizes: Vec<(usize, usize)>,
    /// How many times chroma is halved across and down.
    chroma_shifts: (u32, u32),
    /// How far chroma lies from the top left luma sample, in half samples.
    chroma_site: (u32, u32),
    is_rgb: bool,
    /// Whether a sample takes two bytes.
    is_deep: bool,
    transfer: u32,
    gamut: u32,
    /// The flags of `Geometry::orientation_flags`.
    orientation: u32,
    upright_size: (u32, u32),
    /// The fields of `ToRgb`.
    luma_gain: f32,
    luma_offset: f32,
    neutral: f32,
    factors: Vec<f32>,
}

/// A decoded plane in the module's memory. It stays there until the next frame is decoded.
#[derive(Serialize, Tsify)]
pub struct Plane {
    address: usize,
    /// Bytes from one row to the next.
    stride: usize,
}

/// What the overlay says of a frame. The times are in milliseconds.
#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct FrameFigures {
    bytes: usize,
    is_whole: bool,
    exact_share: f32,
    encode: f64,
    network: f64,
    /// Waiting for the decoder, and decoding.
    decode: f64,
}

/// A frame that has just been decoded.
#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct DecodedFrame {
    /// Given with the first frame of a stream.
    new_format: Option<PictureFormat>,
    planes: Vec<Plane>,
    figures: FrameFigures,
}

/// A picture's place on the page, in device pixels.
#[derive(Serialize, Tsify)]
pub struct Placement {
    left: u32,
    top: u32,
    width: u32,
    height: u32,
}

/// Decodes the frames that the network's worker hands over.
#[wasm_bindgen]
pub struct Playback {
    receiver: Receiver,
    geometry: Option<Geometry>,
    converter: Converter,
}

#[wasm_bindgen]
impl Playback {
    /// Decodes on the threads that have been started.
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        console_error_panic_hook::set_once();
        let receiver = Receiver::new(&threads::backend());
        Self { receiver, geometry: None, converter: Converter::default() }
    }

    /// Decodes the newest frame, if one waits. Wake the network's worker afterwards, to confirm it.
    pub fn decode(&mut self) -> Result<Option<Ts<DecodedFrame>>, JsError> {
        let Some(frame) = handoff::lock().frame.take() else { return Ok(None) };
        let decoded = self.receiver.receive(&frame, &Link)?;
        let Description { parameters, source } = *decoded.description;
        let geometry = *self.geometry.insert(Geometry::new(&parameters.format, source.transform));
        let new_format = decoded
            .starts_epoch
            .then(|| PictureFormat::new(&parameters.format, geometry, source.interactive));
        let planes = planes_of(decoded.decoder.picture()?);
        let FrameTimes { captured, encoded, assembled, .. } = frame.times;
        let milliseconds = |time: Duration| time.as_secs_f64() * 1e3;
        let figures = FrameFigures {
            bytes: frame.length,
            is_whole: decoded.whole,
            exact_share: decoded.decoder.exact_share(),
            encode: milliseconds(encoded - captured),
            network: milliseconds(assembled - encoded),
            decode: milliseconds(Instant::now().saturating_duration_since(assembled)),
        };
        let sound = handoff::lock().sound;
        self.receiver.announce_ready(&Link, sound);
        Ok(Some(DecodedFrame { new_format, planes, figures }.into_ts()?))
    }

    /// For a browser with no GPU: converts the last picture to upright RGBA, and returns its address.
    #[wasm_bindgen(js_name = convertToRgba)]
    pub fn convert_to_rgba(&mut self) -> Result<Option<usize>, JsError> {
        let Some((decoder, geometry)) = self.receiver.decoder().zip(self.geometry) else {
            return Ok(None);
        };
        Ok(Some(self.converter.to_rgba(&decoder.picture()?, geometry)?.as_ptr().addr()))
    }

    /// Where the last picture goes in an area of this size.
    pub fn place(&self, width: u32, height: u32) -> Result<Option<Ts<Placement>>, JsError> {
        let Some(geometry) = self.geometry else { return Ok(None) };
        let place = geometry.place([width.max(1), height.max(1)]);
        let ([left, top], [width, height]) = (place.corner, place.size);
        Ok(Some(Placement { left, top, width, height }.into_ts()?))
    }
}

fn planes_of(picture: PictureRef<'_>) -> Vec<Plane> {
    let planes = picture.planes().iter();
    planes.map(|it| Plane { address: it.bytes.as_ptr().addr(), stride: it.stride }).collect()
}

impl PictureFormat {
    fn new(format: &Format, geometry: Geometry, is_interactive: bool) -> Self {
        let Format { width, height, depth, sampling, colour } = *format;
        let ToRgb { luma_gain, luma_offset, neutral, factors } = ToRgb::of(format);
        let space = ColourSpace::of(&colour);
        Self {
            name: format!("{width}x{height} {sampling} {depth}-bit"),
            is_interactive,
            plane_sizes: (0..sampling.planes()).map(|plane| format.plane_size(plane)).collect(),
            chroma_shifts: sampling.shifts(1),
            chroma_site: colour.siting.half_samples(),
            is_rgb: sampling == Sampling::Rgb,
            is_deep: format.sample_bytes() > 1,
            transfer: space.transfer as u32,
            gamut: space.gamut as u32,
            orientation: geometry.orientation_flags(),
            upright_size: geometry.upright_size().into(),
            luma_gain,
            luma_offset,
            neutral,
            factors: factors.into(),
        }
    }
}
