//! What streams and recordings share on the way from a source to an encoder: the format to code, and
//! going on after a GPU has failed.

use std::sync::Arc;

use ondine_codec::vulkan::Device;
use ondine_codec::{
    Backend, CodedFrame, Encoder, Format, ImageFault, Layout, PictureRef, Sampling,
};
use ondine_stream::{DisplayTransform, Limits, Size};

use crate::Error;
use crate::source::Pixels;

/// Follows a back end through the losses of its GPU, and remembers what that GPU has failed at.
pub struct BackendState<'a> {
    backend: &'a Backend,
    /// The GPU that encodes, if one does.
    device: Option<Arc<Device>>,
    /// Cleared for good if the encoder turns out not to take images.
    imports: bool,
    /// Whether a new encoder has been tried since the GPU failed its check on pictures in memory.
    has_retried: bool,
}

impl<'a> BackendState<'a> {
    /// It knows of no GPU until the first [`Self::follow`].
    pub fn new(backend: &'a Backend) -> Self {
        Self { backend, device: None, imports: true, has_retried: false }
    }

    pub fn has_gpu(&self) -> bool {
        self.device.is_some()
    }

    /// The GPU that a source should import its pictures on.
    pub fn import_device(&self) -> Option<&Arc<Device>> {
        self.device.as_ref().filter(|_| self.imports)
    }

    /// Moves to the device that replaces a lost one, which another thread may have opened. Returns whether
    /// it moved, after which the encoder must be made anew.
    pub fn follow(&mut self) -> bool {
        let device = match self.backend.current() {
            Backend::Gpu(gpu) => Some(gpu.device().clone()),
            _ => None,
        };
        let has_moved = device.as_ref().map(Arc::as_ptr) != self.device.as_ref().map(Arc::as_ptr);
        self.device = device;
        has_moved
    }

    /// Gives back any error that a new encoder would not get past. The old one must have been dropped.
    pub fn recover(&mut self, error: Error) -> Result<(), Error> {
        use ondine_codec::Error::{Image, NoImages, WrongAnswer};
        let Some(cause) = error.codec_cause() else { return Err(error) };
        match cause {
            _ if cause.is_device_lost() => self.backend.reopen()?,
            // The device was replaced between importing the image and making the encoder.
            Image(ImageFault::OtherDevice) => {}
            NoImages | WrongAnswer { .. } if self.imports => {
                tracing::debug!("pictures will be copied: {cause}");
                self.imports = false;
            }
            // The next encoder is made on the CPU, if the choice of back end was left open.
            WrongAnswer { .. } if !self.has_retried => self.has_retried = true,
            _ => return Err(error),
        }
        Ok(())
    }
}

impl Error {
    /// The codec's own error, if this is one.
    pub(crate) fn codec_cause(&self) -> Option<&ondine_codec::Error> {
        match self {
            Self::Codec(cause) | Self::Stream(ondine_stream::Error::Codec(cause)) => Some(cause),
            _ => None,
        }
    }
}

/// The layout to make an encoder for, if it is to code `pixels` in the format `coded`.
pub fn encoder_layout(pixels: &Pixels<'_>, coded: &Format) -> Layout {
    let (format, layout) = pixels.kind();
    // Only in that layout are planes of R, G and B known for what they are under another sampling.
    let is_converted = layout == Layout::Planar
        && format.sampling == Sampling::Rgb
        && coded.sampling != Sampling::Rgb;
    if is_converted { Layout::PlanarRgb } else { layout }
}

/// Codes `pixels` where they lie, with an encoder that was made for their [`encoder_layout`].
pub fn encode<'a>(encoder: &'a mut Encoder, pixels: Pixels<'_>) -> Result<CodedFrame<'a>, Error> {
    let ((format, _), layout) =
        (pixels.kind(), encoder_layout(&pixels, &encoder.parameters().format));
    encoder.set_source_format(format)?;
    Ok(match pixels {
        Pixels::Memory(picture, None) => {
            encoder.encode(&PictureRef::new(format, layout, picture.planes())?)?
        }
        Pixels::Memory(picture, Some(memory)) => encoder.encode_in_place(&picture, memory)?,
        Pixels::Image(image, ..) => encoder.encode_imported_image(image)?,
    })
}

/// The format in which to code pictures of `source`, so that they keep the limits as they are shown.
pub fn coded_format(source: Format, transform: DisplayTransform, limits: &Limits) -> Format {
    let turn = |size @ Size { width, height }| match transform.quarter_turns % 2 {
        0 => size,
        _ => Size { width: height, height: width },
    };
    let Size { width, height } =
        turn(limits.fit(turn(Size { width: source.width, height: source.height })));
    // RGB has no more samples than 4:4:4, and only it can become exact.
    let sampling = match (source.sampling, limits.sampling) {
        (Sampling::Grey, _) => Sampling::Grey,
        (Sampling::Yuv420, _) | (_, Some(Sampling::Yuv420 | Sampling::Grey)) => Sampling::Yuv420,
        (_, Some(Sampling::Yuv422)) => Sampling::Yuv422,
        (own, _) => own,
    };
    Format { width, height, sampling, ..source }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::screen_format;

    #[test]
    fn a_turned_picture_fits_the_limit_as_it_is_shown() {
        let panel = screen_format(Size { width: 1600, height: 2560 }, Layout::Bgra);
        let limits = Limits { size: "1280x800".parse().ok(), ..Limits::default() };
        let sides = [0, 1, 2, 3].map(|quarter_turns| {
            let transform = DisplayTransform { quarter_turns, ..DisplayTransform::IDENTITY };
            let coded = coded_format(panel, transform, &limits);
            (coded.width, coded.height)
        });
        assert_eq!(sides, [(500, 800), (800, 1280), (500, 800), (800, 1280)]);
    }
}
