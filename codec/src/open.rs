//! Choosing a back end and opening it.

use std::num::NonZeroUsize;
use std::path::PathBuf;

#[cfg(feature = "vulkan")]
use ondine_vulkan::{Adapter, Device, Instance};

#[cfg(feature = "vulkan")]
use crate::Gpu;
use crate::{Backend, Cpu, Error, InstructionSet};

/// Which back end to open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackendChoice {
    /// A real GPU if one works, and otherwise the CPU. Never a software Vulkan driver. Unless a device
    /// is named, the CPU also takes over whatever work the GPU is later found to do wrongly.
    #[default]
    Auto,
    /// Vulkan, even through a software driver.
    Gpu,
    /// SIMD code on the CPU.
    Cpu,
    /// The slow scalar code that the others are tested against.
    Reference,
}

/// How to open a back end.
#[derive(Clone, Debug, Default)]
pub struct BackendOptions {
    /// Which one.
    pub choice: BackendChoice,
    /// The GPU's number or a part of its name.
    pub device: Option<String>,
    /// How many threads the CPU back end starts.
    pub threads: Option<NonZeroUsize>,
    /// Whether the pictures are for this machine's display. A GPU that drives a display is then
    /// preferred to a faster one that does not.
    pub for_display: bool,
    /// A folder in which compiled shaders are kept from one run to the next. It is made when needed.
    pub pipeline_cache: Option<PathBuf>,
}

impl Backend {
    /// Opens a back end. `device` picks a GPU by its number or a part of its name, and `threads`
    /// is how many the CPU back end starts. [`BackendOptions`] has more to choose.
    pub fn open(
        choice: BackendChoice,
        device: Option<&str>,
        threads: Option<NonZeroUsize>,
    ) -> Result<Self, Error> {
        let device = device.map(String::from);
        BackendOptions { choice, device, threads, ..BackendOptions::default() }.open()
    }
}

impl BackendOptions {
    /// Opens the back end.
    pub fn open(&self) -> Result<Backend, Error> {
        match self.choice {
            BackendChoice::Auto => self.real_gpu()?.map_or_else(|| self.cpu(), Ok),
            BackendChoice::Gpu => self.any_gpu(),
            BackendChoice::Cpu => self.cpu(),
            BackendChoice::Reference => Ok(Backend::Reference),
        }
    }

    pub(crate) fn cpu(&self) -> Result<Backend, Error> {
        Cpu::new(InstructionSet::best(), self.threads).map(Backend::Cpu)
    }
}

#[cfg(feature = "vulkan")]
impl BackendOptions {
    fn any_gpu(&self) -> Result<Backend, Error> {
        self.reopenable(self.candidates()?.swap_remove(0))
    }

    /// The real GPU that is named, or else the first that works, if there is one.
    fn real_gpu(&self) -> Result<Option<Backend>, Error> {
        let is_real = |adapter: &Adapter| !adapter.is_software();
        if self.device.is_some() {
            let named = self.candidates()?.into_iter().find(is_real);
            return named.map(|adapter| self.reopenable(adapter)).transpose();
        }
        let mut hardware = self.candidates().unwrap_or_default().into_iter().filter(is_real);
        Ok(hardware.find_map(|adapter| {
            self.reopenable(adapter).inspect_err(|error| tracing::warn!("{error}")).ok()
        }))
    }

    /// The device that is named, or else all of them with the best first. There is at least one.
    fn candidates(&self) -> Result<Vec<Adapter>, Error> {
        let instance = Instance::new()?;
        if self.device.is_some() {
            return Ok(vec![instance.choose(self.device.as_deref())?]);
        }
        let mut adapters = instance.adapters()?;
        if self.for_display {
            // The sort is stable, so among those that drive a display the fastest stays first.
            adapters.sort_by_key(|adapter| !adapter.drives_display());
        }
        Ok(adapters)
    }

    fn reopenable(&self, adapter: Adapter) -> Result<Backend, Error> {
        Ok(Backend::Gpu(self.open_adapter(adapter)?.opened_with(self)))
    }

    pub(crate) fn open_adapter(&self, mut adapter: Adapter) -> Result<Gpu, Error> {
        adapter.pipeline_cache.clone_from(&self.pipeline_cache);
        Gpu::new(Device::open(adapter)?)
    }
}

#[cfg(not(feature = "vulkan"))]
impl BackendOptions {
    fn any_gpu(&self) -> Result<Backend, Error> {
        Err(Error::GpuNotBuilt)
    }

    fn real_gpu(&self) -> Result<Option<Backend>, Error> {
        self.device.as_ref().map(|_| self.any_gpu()).transpose()
    }
}
