//! Where the work runs.

use std::fmt;
use std::num::NonZeroUsize;

use crate::Error;
use crate::cpu::{Cpu, CpuDecoder, CpuEncoder, InstructionSet};
use crate::geometry::Geometry;
#[cfg(feature = "vulkan")]
use crate::gpu::{Gpu, GpuDecoder, GpuEncoder};
use crate::job::{DecodeBackend, EncodeBackend, Setup};
use crate::reference::{ReferenceDecoder, ReferenceKernels};
use crate::software::SoftwareEncoder;

/// Which back end to open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackendChoice {
    /// A real GPU if one works, and otherwise the CPU. Never a software Vulkan driver.
    #[default]
    Auto,
    /// Vulkan, even through a software driver.
    Gpu,
    /// SIMD code on the CPU.
    Cpu,
    /// The slow scalar code that the others are tested against.
    Reference,
}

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
    /// Opens a back end. `device` picks a GPU by its number or a part of its name, and `threads`
    /// is how many the CPU back end starts.
    pub fn open(
        choice: BackendChoice,
        device: Option<&str>,
        threads: Option<NonZeroUsize>,
    ) -> Result<Self, Error> {
        let cpu = || Cpu::new(InstructionSet::best(), threads).map(Self::Cpu);
        match choice {
            BackendChoice::Auto => Self::real_gpu(device)?.map_or_else(cpu, Ok),
            BackendChoice::Gpu => Self::any_gpu(device),
            BackendChoice::Cpu => cpu(),
            BackendChoice::Reference => Ok(Self::Reference),
        }
    }

    pub(crate) fn encoder(&self, setup: &Setup<'_>) -> Result<AnyEncoder, Error> {
        let Setup { geometry, capacity, .. } = *setup;
        Ok(match self {
            Self::Cpu(cpu) => AnyEncoder::Software(Box::new(CpuEncoder::new(cpu, setup)?)),
            Self::Reference => {
                let kernels = ReferenceKernels::new(geometry);
                AnyEncoder::Software(Box::new(SoftwareEncoder::new(kernels, geometry, capacity)))
            }
            #[cfg(feature = "vulkan")]
            Self::Gpu(gpu) => AnyEncoder::Gpu(Box::new(GpuEncoder::new(gpu, setup)?)),
        })
    }

    pub(crate) fn decoder(&self, geometry: &Geometry) -> Result<AnyDecoder, Error> {
        Ok(match self {
            Self::Cpu(cpu) => AnyDecoder::Software(Box::new(CpuDecoder::new(cpu, geometry)?)),
            Self::Reference => AnyDecoder::Software(Box::new(ReferenceDecoder::new(geometry)?)),
            #[cfg(feature = "vulkan")]
            Self::Gpu(gpu) => AnyDecoder::Gpu(Box::new(GpuDecoder::new(gpu, geometry)?)),
        })
    }
}

#[cfg(feature = "vulkan")]
impl Backend {
    fn any_gpu(device: Option<&str>) -> Result<Self, Error> {
        Gpu::open(device).map(Self::Gpu)
    }

    fn real_gpu(device: Option<&str>) -> Result<Option<Self>, Error> {
        Ok(Gpu::open_hardware(device)?.map(Self::Gpu))
    }
}

#[cfg(not(feature = "vulkan"))]
impl Backend {
    fn any_gpu(_: Option<&str>) -> Result<Self, Error> {
        Err(Error::NotBuilt(BackendChoice::Gpu))
    }

    fn real_gpu(device: Option<&str>) -> Result<Option<Self>, Error> {
        device.map(|_| Self::any_gpu(device)).transpose()
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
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
    pub fn get(&mut self) -> &mut dyn DecodeBackend {
        match self {
            Self::Software(decoder) => decoder.as_mut(),
            #[cfg(feature = "vulkan")]
            Self::Gpu(decoder) => decoder.as_mut(),
        }
    }
}
