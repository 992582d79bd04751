//! The stage that scales pictures before a software back end codes them.

use crate::cpu::CpuScaler;
use crate::scale::Scaling;
use crate::{Backend, Cpu, Error, Format, Layout, Picture, PictureRef, reference};

pub enum Scaler {
    Reference { scaling: Scaling, scaled: Picture },
    Cpu(CpuScaler),
}

impl Scaler {
    pub fn new(
        backend: &Backend,
        scaling: Scaling,
        coded: Format,
        layout: Layout,
    ) -> Result<Self, Error> {
        let cpu: Cpu = match backend {
            Backend::Reference => {
                return Ok(Self::Reference { scaling, scaled: Picture::new(coded, layout)? });
            }
            Backend::Cpu(cpu) => cpu.clone(),
            // The device could not be trusted with this encoder.
            #[cfg(feature = "vulkan")]
            Backend::Gpu(_) => Cpu::new(crate::InstructionSet::best(), None)?,
        };
        Ok(Self::Cpu(CpuScaler::new(&cpu, scaling, coded, layout)?))
    }

    pub fn scale(&mut self, source: &PictureRef<'_>) -> Result<PictureRef<'_>, Error> {
        match self {
            Self::Reference { scaling, scaled } => {
                *scaled = reference::scale(source, scaling, *scaled.format())?;
                Ok(scaled.view())
            }
            Self::Cpu(scaler) => Ok(scaler.scale(source)),
        }
    }
}
