//! The stage that scales pictures before a software back end codes them.

use crate::cpu::CpuScaler;
use crate::scale::Scaling;
use crate::{Backend, Error, Format, Layout, Picture, PictureRef, reference};

pub enum Scaler {
    Reference { scaling: Scaling, scaled: Picture },
    Cpu(CpuScaler),
}

impl Scaler {
    /// Makes a scaler for an encoder that runs on `backend`, which is not a GPU.
    pub fn new(
        backend: &Backend,
        scaling: Scaling,
        coded: Format,
        layout: Layout,
    ) -> Result<Self, Error> {
        Ok(match backend {
            Backend::Cpu(cpu) => Self::Cpu(CpuScaler::new(cpu, scaling, coded, layout)?),
            _ => Self::Reference { scaling, scaled: Picture::new(coded, layout)? },
        })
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
