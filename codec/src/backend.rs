//! Where the work runs, and what the encoder and the decoder ask of a back end.

use std::fmt;
use std::num::NonZeroUsize;
use std::ops::Range;

use crate::cpu::{Cpu, CpuDecoder, CpuEncoder, InstructionSet};
use crate::geometry::Geometry;
#[cfg(feature = "vulkan")]
use crate::gpu::{Gpu, GpuCost, GpuDecoder, GpuEncoder, GpuPlanes};
use crate::reference::{ReferenceDecoder, ReferenceKernels};
use crate::software::SoftwareEncoder;
use crate::still::{Orders, Outcome};
use crate::store::Slots;
use crate::{Error, Layout, PictureRef};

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

    pub(crate) fn encoder(&self, setup: &Setup<'_>) -> Result<Box<dyn EncodeBackend>, Error> {
        let Setup { geometry, capacity, .. } = *setup;
        Ok(match self {
            Self::Cpu(cpu) => Box::new(CpuEncoder::new(cpu, setup)?),
            Self::Reference => {
                Box::new(SoftwareEncoder::new(ReferenceKernels::new(geometry), geometry, capacity))
            }
            #[cfg(feature = "vulkan")]
            Self::Gpu(gpu) => Box::new(GpuEncoder::new(gpu, setup)?),
        })
    }

    pub(crate) fn decoder(&self, geometry: &Geometry) -> Result<Box<dyn DecodeBackend>, Error> {
        Ok(match self {
            Self::Cpu(cpu) => Box::new(CpuDecoder::new(cpu, geometry)?),
            Self::Reference => Box::new(ReferenceDecoder::new(geometry)?),
            #[cfg(feature = "vulkan")]
            Self::Gpu(gpu) => Box::new(GpuDecoder::new(gpu, geometry)?),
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

/// What stays the same for every frame of an encoder.
#[derive(Clone, Copy)]
pub(crate) struct Setup<'a> {
    pub geometry: &'a Geometry,
    pub layout: Layout,
    /// The kind of every job's goal.
    pub goal: Goal,
    /// Whether every job has orders.
    pub stream: bool,
    /// The most bytes in a frame.
    pub capacity: usize,
}

/// What decides a frame's steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    /// The most bytes for the job's records.
    Budget(u32),
    Step(u8),
    Lossless,
}

/// One frame's work for a back end: the records of `slots`, written from byte `start` on.
pub(crate) struct Job<'a> {
    pub goal: Goal,
    pub slots: Range<usize>,
    pub start: usize,
    pub orders: Option<Orders<'a>>,
}

/// What came of a job.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Written {
    /// Where the records end.
    pub end: usize,
    pub steps: [u8; 2],
    /// Whether a job with orders had more bytes than its tiles needed.
    pub spare: bool,
}

pub(crate) struct Output<'a> {
    /// The back end's whole frame buffer.
    pub frame: &'a mut [u8],
    pub written: Written,
    /// By slot, for a job with orders.
    pub outcomes: &'a [Outcome],
}

pub(crate) trait EncodeBackend: Send {
    fn encode(&mut self, picture: &PictureRef<'_>, job: &Job<'_>) -> Result<Output<'_>, Error>;

    #[cfg(feature = "vulkan")]
    fn gpu(&mut self) -> Option<&mut GpuEncoder> {
        None
    }

    #[cfg(feature = "vulkan")]
    fn gpu_cost(&self) -> Option<GpuCost> {
        None
    }
}

/// Turns payloads into a picture. It keeps nothing from one frame to the next but that picture.
pub(crate) trait DecodeBackend: Send {
    fn decode(&mut self, slots: &Slots<'_>) -> Result<(), Error>;
    fn picture(&mut self) -> Result<PictureRef<'_>, Error>;

    #[cfg(feature = "vulkan")]
    fn gpu(&mut self) -> Option<&mut GpuDecoder> {
        None
    }

    #[cfg(feature = "vulkan")]
    fn gpu_cost(&self) -> Option<GpuCost> {
        None
    }

    #[cfg(feature = "vulkan")]
    fn gpu_planes(&self) -> Option<GpuPlanes> {
        None
    }
}
