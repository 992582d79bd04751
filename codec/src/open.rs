//! Choosing a back end and opening it.

use std::num::NonZeroUsize;

#[cfg(feature = "vulkan")]
use crate::Gpu;
use crate::{Backend, Cpu, Error, InstructionSet};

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
        Err(Error::GpuNotBuilt)
    }

    fn real_gpu(device: Option<&str>) -> Result<Option<Self>, Error> {
        device.map(|_| Self::any_gpu(device)).transpose()
    }
}
