//! Where the work runs.

use std::fmt;
use std::num::NonZeroUsize;

use crate::conceal::Conceal;
use crate::cpu::{self, Cpu, CpuDecoder, CpuPredictedDecoder};
use crate::geometry::Geometry;
#[cfg(feature = "vulkan")]
use crate::gpu::{Gpu, GpuDecoder, GpuEncoder};
use crate::job::{DecodeBackend, EncodeBackend, Goal, Setup};
#[cfg(feature = "vulkan")]
use crate::known_answer::Check;
use crate::prediction::UnpackMotion;
use crate::reference::{
    self, PredictedDecoder, ReferenceDecoder, ReferenceKernels, ReferencePredictionKernels,
};
use crate::software::SoftwareEncoder;
use crate::software::predicted::PredictedEncoder;
use crate::{Error, Parameters};

/// An open back end. All of them give the same bytes and the same pixels.
#[derive(Clone)]
#[non_exhaustive]
pub enum Backend {
    /// SIMD code on the CPU.
    Cpu(Cpu),
    /// Plain scalar code.
    Reference,
    /// Vulkan compute shaders.
    #[cfg(feature = "vulkan")]
    Gpu(Gpu),
}

impl Backend {
    /// Replaces a GPU that was [lost](Error::is_device_lost), for this back end and all its clones.
    /// Encoders and decoders do not move to the new one: drop them first, and make them anew afterwards.
    ///
    /// It does nothing while the GPU works, as when another thread has just reopened it. It waits up to
    /// three seconds for a GPU to return. If that stays away, or is lost three times in five minutes, the
    /// CPU takes over where [the choice was left open](crate::BackendChoice::Auto). Otherwise the loss is
    /// returned, as it is for a device that did not come from [`Self::open`] or
    /// [`BackendOptions::open`](crate::BackendOptions::open).
    pub fn reopen(&self) -> Result<(), Error> {
        match self {
            #[cfg(feature = "vulkan")]
            Self::Gpu(gpu) => gpu.reopen(),
            _ => Ok(()),
        }
    }

    /// What new encoders and decoders run on: this back end, unless it has been [reopened](Self::reopen).
    pub fn current(&self) -> Self {
        match self {
            #[cfg(feature = "vulkan")]
            Self::Gpu(gpu) => gpu.current(),
            other => other.clone(),
        }
    }

    /// The back end that may be trusted with this encoder.
    #[cfg_attr(not(feature = "vulkan"), expect(unused_variables))]
    pub(crate) fn for_encoder(&self, setup: &Setup<'_>) -> Result<Self, Error> {
        match self.current() {
            #[cfg(feature = "vulkan")]
            Self::Gpu(gpu) => gpu.or_cpu_unless(Check::encoder(setup)?),
            other => Ok(other),
        }
    }

    /// The same for a decoder. The CPU cannot take over one that writes images.
    #[cfg_attr(not(feature = "vulkan"), expect(unused_variables))]
    pub(crate) fn for_decoder(
        &self,
        parameters: &Parameters,
        writes_images: bool,
    ) -> Result<Self, Error> {
        match self.current() {
            #[cfg(feature = "vulkan")]
            Self::Gpu(gpu) if writes_images => {
                gpu.check(Check::decoder(parameters)?)?;
                gpu.check(Check::export(parameters)?)?;
                Ok(Self::Gpu(gpu))
            }
            #[cfg(feature = "vulkan")]
            Self::Gpu(gpu) => gpu.or_cpu_unless(Check::decoder(parameters)?),
            other => Ok(other),
        }
    }

    /// Makes an encoder. `self` must come from [`Self::for_encoder`].
    pub(crate) fn encoder(&self, setup: &Setup<'_>) -> Result<AnyEncoder, Error> {
        let Setup { geometry, capacity, .. } = *setup;
        Ok(match self {
            Self::Cpu(cpu) => AnyEncoder::Software(cpu::encoder(cpu, setup)?),
            Self::Reference if geometry.parameters.is_predicted() => {
                let wavelet = (setup.goal != Goal::Lossless)
                    .then(|| ReferenceKernels::new(&geometry.residual()));
                let kernels = ReferencePredictionKernels::new(geometry)?;
                AnyEncoder::Software(Box::new(PredictedEncoder::new(
                    kernels, wavelet, geometry, capacity,
                )))
            }
            Self::Reference => {
                let kernels = ReferenceKernels::new(geometry);
                AnyEncoder::Software(Box::new(SoftwareEncoder::new(kernels, geometry, capacity)))
            }
            #[cfg(feature = "vulkan")]
            Self::Gpu(gpu) => AnyEncoder::Gpu(Box::new(GpuEncoder::new(gpu, setup)?)),
        })
    }

    /// Concealment works on payloads before they are uploaded, so the GPU back end uses the CPU's.
    pub(crate) fn conceal(&self) -> Conceal {
        match self {
            Self::Reference => reference::conceal,
            _ => cpu::conceal,
        }
    }

    /// Motion is decoded before it is uploaded too, so that what is missing of it can be concealed.
    pub(crate) fn unpack_motion(&self) -> UnpackMotion {
        match self {
            Self::Reference => Box::new(reference::motion::unpack),
            Self::Cpu(cpu) => cpu::unpack_motion(cpu.instruction_set()),
            #[cfg(feature = "vulkan")]
            Self::Gpu(_) => cpu::unpack_motion(cpu::InstructionSet::best()),
        }
    }

    /// `self` comes from [`Self::for_decoder`].
    pub(crate) fn decoder(&self, geometry: &Geometry) -> Result<AnyDecoder, Error> {
        Ok(match self {
            Self::Cpu(cpu) if geometry.parameters.is_predicted() => {
                AnyDecoder::Software(Box::new(CpuPredictedDecoder::new(cpu, geometry)?))
            }
            Self::Reference if geometry.parameters.is_predicted() => {
                AnyDecoder::Software(Box::new(PredictedDecoder::new(geometry)?))
            }
            Self::Cpu(cpu) => AnyDecoder::Software(Box::new(CpuDecoder::new(cpu, geometry)?)),
            Self::Reference => AnyDecoder::Software(Box::new(ReferenceDecoder::new(geometry)?)),
            #[cfg(feature = "vulkan")]
            Self::Gpu(gpu) => AnyDecoder::Gpu(Box::new(GpuDecoder::new(gpu, geometry)?)),
        })
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.current() {
            Self::Cpu(cpu) => cpu.fmt(formatter),
            Self::Reference => formatter.write_str("reference"),
            #[cfg(feature = "vulkan")]
            Self::Gpu(gpu) => {
                let adapter = gpu.device().adapter();
                write!(formatter, "gpu ({}, {})", adapter.name, adapter.driver)
            }
        }
    }
}

/// An encoder's back end. Only the GPU's can also take images and time its passes.
pub(crate) enum AnyEncoder {
    Software(Box<dyn EncodeBackend>),
    #[cfg(feature = "vulkan")]
    Gpu(Box<GpuEncoder>),
}

impl AnyEncoder {
    pub fn get(&mut self) -> &mut dyn EncodeBackend {
        match self {
            Self::Software(encoder) => encoder.as_mut(),
            #[cfg(feature = "vulkan")]
            Self::Gpu(encoder) => encoder.as_mut(),
        }
    }
}

/// A decoder's back end. Only the GPU's can also write images and time its passes.
pub(crate) enum AnyDecoder {
    Software(Box<dyn DecodeBackend>),
    #[cfg(feature = "vulkan")]
    Gpu(Box<GpuDecoder>),
}

impl AnyDecoder {
    /// Has pictures go into the caller's images.
    #[cfg_attr(not(feature = "vulkan"), expect(unused_variables))]
    pub fn serve_images(&mut self, frames_in_flight: NonZeroUsize) -> Result<(), Error> {
        match self {
            Self::Software(_) => Err(Error::NoImages),
            #[cfg(feature = "vulkan")]
            Self::Gpu(decoder) => decoder.serve_images(frames_in_flight),
        }
    }

    pub fn get(&mut self) -> &mut dyn DecodeBackend {
        match self {
            Self::Software(decoder) => decoder.as_mut(),
            #[cfg(feature = "vulkan")]
            Self::Gpu(decoder) => decoder.as_mut(),
        }
    }
}
