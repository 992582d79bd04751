//! The encoder's picture on the device: as the caller laid it out, and as the planes that are coded.

use std::sync::Arc;

use ondine_shaders::IMPORT;
use ondine_shaders::layout::ImportPass;
use ondine_vulkan::{Buffer, Memory, Pipeline, Recorder};

use super::Gpu;
use super::image::Transfer;
use super::layout::{SampleLayout, pair};
use crate::colour::{ToYcbcr, downsampling_taps};
use crate::job::Setup;
use crate::{Error, Layout, Parameters, PictureRef, Sampling};

const HAS_PLANES: &str = "only a predicting encoder that imports has no planes of its own";

/// The pass that a picture needs unless it is planar YCbCr already.
struct Import {
    pipeline: Arc<Pipeline>,
    constants: ImportPass,
    workgroups: [u32; 3],
    source: Buffer,
    /// The source when it is an image, which never passes through the host's memory.
    texels: Option<Buffer>,
    /// The wavelet's planes, when it takes the picture itself and the exact ones are RGB.
    ycbcr: Option<Buffer>,
}

pub struct Input {
    pub layout: SampleLayout,
    /// The planes that exact blocks keep. A predicting encoder keeps those in its numbered buffers, and
    /// has this only for a picture to be copied there from.
    planes: Option<Buffer>,
    import: Option<Import>,
}

impl Input {
    pub fn new(gpu: &Gpu, setup: &Setup<'_>) -> Result<Self, Error> {
        let parameters = &setup.geometry.parameters;
        let layout = SampleLayout::new(setup.geometry);
        let source = match (setup.layout, parameters.format.sampling) {
            (Layout::Planar, Sampling::Rgb) if !parameters.is_predicted() => {
                Some(Layout::PlanarRgb)
            }
            (Layout::Planar, _) => None,
            (other, _) => Some(other),
        };
        let import =
            source.map(|source| Import::new(gpu, parameters, source, &layout)).transpose()?;
        let planes = match import {
            None => Some(gpu.buffer(layout.bytes, Memory::Upload)?),
            Some(_) if parameters.is_predicted() => None,
            Some(_) => Some(gpu.buffer(layout.bytes, Memory::Device)?),
        };
        Ok(Self { layout, planes, import })
    }

    /// Makes room for images in the layout that this was made for.
    pub fn prepare(&mut self, gpu: &Gpu, transfer: &Transfer<'_>) -> Result<(), Error> {
        let import = self.import.as_mut().ok_or(transfer.mismatch())?;
        if import.texels.is_none() {
            import.texels = Some(gpu.buffer(transfer.bytes, Memory::Device)?);
        }
        Ok(())
    }

    /// Starts a frame by copying its picture in.
    pub fn upload(&mut self, picture: &PictureRef<'_>) {
        for plane in 0..picture.planes().len() {
            let (buffer, (start, stride)) = match &mut self.import {
                Some(Import { source, constants, .. }) => {
                    let start = 4 * plane * constants.source_plane_words as usize;
                    (source, (start, 4 * constants.source_stride as usize))
                }
                None => (self.planes.as_mut().expect(HAS_PLANES), self.layout.place(plane)),
            };
            for (target, row) in
                buffer.bytes_mut()[start..].chunks_mut(stride).zip(picture.rows(plane))
            {
                target[..row.len()].copy_from_slice(row);
            }
        }
    }

    /// Takes the picture from prepared images, or else as it was uploaded, into `exact`. That is
    /// [`Self::exact`] unless the encoder predicts. Returns whether that takes any command.
    ///
    /// # Safety
    ///
    /// The images are described truly, and they, `exact` and `self` outlive the work.
    pub unsafe fn record(
        &self,
        recorder: &mut Recorder<'_>,
        images: Option<&Transfer<'_>>,
        exact: &Buffer,
    ) -> bool {
        let Some(import) = &self.import else {
            let is_elsewhere = exact.address() != self.exact().address();
            if is_elsewhere {
                // SAFETY: the caller keeps both buffers.
                unsafe { recorder.copy(self.exact(), exact, self.layout.bytes) };
            }
            return is_elsewhere;
        };
        let (target, rgb_target) =
            (import.ycbcr.as_ref().unwrap_or(exact).address(), exact.address());
        let mut constants = ImportPass { target, rgb_target, ..import.constants };
        if let Some((transfer, texels)) = images.zip(import.texels.as_ref()) {
            // SAFETY: the caller vouches for the images.
            unsafe { transfer.read(recorder, texels) };
            constants.source = texels.address();
            constants.source_stride = transfer.stride as u32 / 4;
            constants.source_plane_words = transfer.plane_bytes as u32 / 4;
            constants.packed = transfer.is_packed().into();
        }
        // SAFETY: the constants come from the layouts that sized the buffers.
        unsafe { recorder.dispatch("import", &import.pipeline, &constants, import.workgroups) };
        true
    }

    /// The planes that enter the transform, in an encoder that does not predict.
    pub fn wavelet(&self) -> &Buffer {
        self.import.as_ref().and_then(|import| import.ycbcr.as_ref()).unwrap_or(self.exact())
    }

    /// The planes that exact blocks keep, in such an encoder.
    pub fn exact(&self) -> &Buffer {
        self.planes.as_ref().expect(HAS_PLANES)
    }

    pub fn memory_bytes(&self) -> usize {
        let imported = self
            .import
            .iter()
            .flat_map(|import| import.ycbcr.iter().chain(&import.texels).chain([&import.source]));
        self.planes.iter().chain(imported).map(Buffer::size).sum()
    }
}

impl Import {
    fn new(
        gpu: &Gpu,
        parameters: &Parameters,
        source: Layout,
        target: &SampleLayout,
    ) -> Result<Self, Error> {
        let format = &parameters.format;
        let planes = source.planes(format);
        let (last_row_bytes, last_rows) = source.plane_extent(format, planes - 1);
        // The last plane has the longest rows, and the shader reads up to eight samples past their end.
        let stride = last_row_bytes.next_multiple_of(64);
        let plane_bytes = stride * format.height as usize;

        let matrix = ToYcbcr::new(format);
        let (across, down) = format.sampling.shifts(1);
        let (site_x, site_y) = format.colour.siting.half_samples();
        let nibbles =
            |taps: [i32; 4]| taps.iter().rfold(0, |packed, &tap| packed << 4 | tap as usize);
        let keeps_rgb = format.sampling == Sampling::Rgb;
        let keeps_ycbcr = !(keeps_rgb && parameters.is_predicted());
        let constants = ImportPass {
            source_plane_words: plane_bytes as u32 / 4,
            source_stride: stride as u32 / 4,
            luma: target.planes[0],
            chroma: target.planes[1],
            second_chroma_start: target.planes[2].start,
            factors: matrix.factors,
            black: matrix.offsets[0],
            depth: format.depth.into(),
            shifts: pair((across as usize, down as usize)),
            taps: pair((
                nibbles(downsampling_taps(across, site_x)),
                nibbles(downsampling_taps(down, site_y)),
            )),
            keeps_ycbcr: keeps_ycbcr.into(),
            keeps_rgb: keeps_rgb.into(),
            ..ImportPass::default()
        };
        let buffer = gpu.buffer((planes - 1) * plane_bytes + last_rows * stride, Memory::Upload)?;
        Ok(Self {
            pipeline: gpu.pipeline(&IMPORT, &[source as u32, (format.depth > 8).into()])?,
            constants: ImportPass { source: buffer.address(), ..constants },
            workgroups: [
                format.width.div_ceil(64),
                format.height.div_ceil(8),
                if keeps_ycbcr { format.sampling.planes().min(2) as u32 } else { 1 },
            ],
            source: buffer,
            texels: None,
            ycbcr: (keeps_rgb && keeps_ycbcr)
                .then(|| gpu.buffer(target.bytes, Memory::Device))
                .transpose()?,
        })
    }
}
