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
use crate::{Error, Format, Layout, PictureRef, Sampling};

/// The pass that a picture needs unless it is planar YCbCr already.
struct Import {
    pipeline: Arc<Pipeline>,
    constants: ImportPass,
    workgroups: [u32; 3],
    source: Buffer,
    /// The source when it is an image, which never passes through the host's memory.
    texels: Option<Buffer>,
    /// The wavelet's planes, when the exact ones are RGB.
    ycbcr: Option<Buffer>,
}

pub struct Input {
    pub layout: SampleLayout,
    /// The samples that exact blocks keep: this frame's, and in a stream the last frame's too.
    exact: Vec<Buffer>,
    import: Option<Import>,
}

impl Input {
    pub fn new(gpu: &Gpu, setup: &Setup<'_>) -> Result<Self, Error> {
        let format = &setup.geometry.parameters.format;
        let layout = SampleLayout::new(setup.geometry);
        let import = match (setup.layout, format.sampling) {
            (Layout::Planar, Sampling::Rgb) => {
                Some(Import::new(gpu, format, Layout::PlanarRgb, &layout)?)
            }
            (Layout::Planar, _) => None,
            (other, _) => Some(Import::new(gpu, format, other, &layout)?),
        };
        let memory = if import.is_some() { Memory::Device } else { Memory::Upload };
        let exact = (0..=u8::from(setup.has_orders)).map(|_| gpu.buffer(layout.bytes, memory));
        Ok(Self { layout, exact: exact.collect::<Result<_, _>>()?, import })
    }

    /// Ends a frame, whose samples become the earlier ones.
    pub fn advance(&mut self) {
        self.exact.reverse();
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
                None => (&mut self.exact[0], self.layout.place(plane)),
            };
            for (target, row) in
                buffer.bytes_mut()[start..].chunks_mut(stride).zip(picture.rows(plane))
            {
                target[..row.len()].copy_from_slice(row);
            }
        }
    }

    /// Takes the picture from prepared images, or else as it was uploaded.
    ///
    /// # Safety
    ///
    /// The images are described truly, and they and `self` outlive the work.
    pub unsafe fn record(&self, recorder: &mut Recorder<'_>, images: Option<&Transfer<'_>>) {
        let Some(import) = &self.import else { return };
        let (target, rgb_target) = (self.wavelet().address(), self.exact().address());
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
    }

    /// Whether [`Self::record`] records anything.
    pub fn is_imported(&self) -> bool {
        self.import.is_some()
    }

    /// The planes that enter the transform.
    pub fn wavelet(&self) -> &Buffer {
        self.import.as_ref().and_then(|import| import.ycbcr.as_ref()).unwrap_or(self.exact())
    }

    /// The planes that exact blocks keep.
    pub fn exact(&self) -> &Buffer {
        &self.exact[0]
    }

    /// The same of the last frame, in a stream.
    pub fn earlier(&self) -> &Buffer {
        &self.exact[self.exact.len() - 1]
    }

    pub fn memory_bytes(&self) -> usize {
        let imported = self
            .import
            .iter()
            .flat_map(|import| import.ycbcr.iter().chain(&import.texels).chain([&import.source]));
        self.exact.iter().chain(imported).map(Buffer::size).sum()
    }
}

impl Import {
    fn new(
        gpu: &Gpu,
        format: &Format,
        source: Layout,
        target: &SampleLayout,
    ) -> Result<Self, Error> {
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
                format.sampling.planes().min(2) as u32,
            ],
            source: buffer,
            texels: None,
            ycbcr: keeps_rgb.then(|| gpu.buffer(target.bytes, Memory::Device)).transpose()?,
        })
    }
}
