//! PNG, in and out.

use std::io::{BufReader, Seek};
use std::path::Path;

use image::codecs::png::{PngDecoder, PngEncoder};
use image::{ExtendedColorType, ImageDecoder, ImageEncoder, ImageError};
use ondine_codec::{Colour, Format, PictureRef, Range, Sampling};

use crate::convert::as_rgb;
use crate::error::{ConversionError, Corruption, Loss, Unsupported};
use crate::frame::{Pixels, Pool};
use crate::input::Input;
use crate::{Converter, Error, Result};

pub(crate) const SIGNATURE: &[u8] = b"\x89PNG";

/// A decoded PNG file.
pub(crate) struct Still {
    pub pixels: Pixels,
    pub icc_profile: Option<Vec<u8>>,
}

/// Whether the file is an animation, which is left to FFmpeg.
pub(crate) fn is_animated(input: Input) -> bool {
    PngDecoder::with_limits(BufReader::new(input), image::Limits::default())
        .and_then(|decoder| decoder.is_apng())
        .unwrap_or(false)
}

/// What the `cICP` chunk of an HDR or wide-gamut screenshot says.
fn stated_colour(input: &mut Input) -> Option<Colour> {
    input.rewind().ok()?;
    let header = ::png::Decoder::new(BufReader::new(input)).read_info().ok()?;
    let points = header.info().coding_independent_code_points?;
    let (primaries, transfer) = (points.color_primaries, points.transfer_function);
    Some(Colour { primaries, transfer, ..Colour::SRGB })
}

/// Decodes a PNG file.
pub(crate) fn read(path: &Path, mut input: Input, pool: &Pool) -> Result<Still> {
    let colour = stated_colour(&mut input).unwrap_or(Colour::SRGB);
    input.rewind().map_err(Error::reading(path))?;
    let damaged = |error: ImageError| match error {
        ImageError::IoError(source) if source.raw_os_error().is_some() => {
            Error::reading(path)(source)
        }
        ImageError::Limits(_) | ImageError::Unsupported(_) => {
            Error::unsupported(path, Unsupported::Png(error.into()))
        }
        _ => Error::cut(path, Corruption::Png(error.into())),
    };
    let limits = image::Limits::default();
    let mut decoder = PngDecoder::with_limits(BufReader::new(input), limits).map_err(damaged)?;
    let (kind, (width, height)) = (decoder.color_type(), decoder.dimensions());
    let sampling = if kind.has_color() { Sampling::Rgb } else { Sampling::Grey };
    let depth = 8 * kind.bytes_per_pixel() / kind.channel_count();
    let format = Format { width, height, depth, sampling, colour };
    let mut pooled = pool.take(format).map_err(Error::picture_in(path))?;

    let icc_profile = decoder.icc_profile().map_err(damaged)?;
    let is_animated = decoder.is_apng().map_err(damaged)?;
    let mut packed = vec![0; decoder.total_bytes() as usize];
    decoder.read_image(&mut packed).map_err(damaged)?;
    let (size, step) = (format.sample_bytes(), usize::from(kind.bytes_per_pixel()));
    for plane in 0..sampling.planes() {
        let (samples, pixels) = (pooled.picture_mut().plane_mut(plane), packed.chunks_exact(step));
        if size == 1 {
            samples.iter_mut().zip(pixels).for_each(|(sample, pixel)| *sample = pixel[plane]);
        } else {
            for (sample, pixel) in samples.as_chunks_mut().0.iter_mut().zip(pixels) {
                *sample =
                    u16::from_ne_bytes([pixel[2 * plane], pixel[2 * plane + 1]]).to_le_bytes();
            }
        }
    }
    let is_translucent = |pixel: &[u8]| pixel[step - size..].iter().any(|&byte| byte != u8::MAX);
    let translucent = kind.has_alpha() && packed.chunks_exact(step).any(is_translucent);
    let lost = [(translucent, Loss::Alpha), (is_animated, Loss::AnimationFrames)];
    let dropped =
        lost.into_iter().filter_map(|(is_there, what)| is_there.then_some(what)).collect();
    let pixels = Pixels { dropped, ..Pixels::new(pooled) };
    Ok(Still { pixels, icc_profile })
}

/// Encodes `picture` as a grey or RGB PNG file. It has 16 bits a sample if the picture has more
/// than 8.
pub(crate) fn encode(
    picture: &PictureRef,
    icc_profile: Option<&[u8]>,
    converter: &mut Converter,
) -> Result<Vec<u8>> {
    let source = *picture.format();
    let depth = if source.depth > 8 { 16 } else { 8 };
    let grey = source.sampling == Sampling::Grey;
    let as_it_is = grey && source.depth == depth && source.colour.range == Range::Full;
    let picture =
        converter.convert(picture, if as_it_is { source } else { as_rgb(&source, depth) })?;

    let (channels, size) = (source.sampling.planes(), picture.format().sample_bytes());
    let row_bytes = source.width as usize * channels * size;
    let mut packed = vec![0; row_bytes * source.height as usize];
    for channel in 0..channels {
        for (packed, row) in packed.chunks_exact_mut(row_bytes).zip(picture.rows(channel)) {
            let pixels = packed.chunks_exact_mut(channels * size);
            if size == 1 {
                pixels.zip(row).for_each(|(pixel, &sample)| pixel[channel] = sample);
            } else {
                for (pixel, &sample) in pixels.zip(row.as_chunks().0) {
                    let native = u16::from_le_bytes(sample).to_ne_bytes();
                    pixel[2 * channel..][..2].copy_from_slice(&native);
                }
            }
        }
    }

    let kind = match (grey, depth) {
        (true, 8) => ExtendedColorType::L8,
        (true, _) => ExtendedColorType::L16,
        (false, 8) => ExtendedColorType::Rgb8,
        (false, _) => ExtendedColorType::Rgb16,
    };
    let failed = |error: ImageError| ConversionError::Png(error.into());
    let mut file = Vec::new();
    let mut encoder = PngEncoder::new(&mut file);
    if let Some(profile) = icc_profile {
        encoder.set_icc_profile(profile.into()).map_err(ImageError::Unsupported).map_err(failed)?;
    }
    encoder.write_image(&packed, source.width, source.height, kind).map_err(failed)?;
    Ok(file)
}
