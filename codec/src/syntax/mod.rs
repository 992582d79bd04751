//! The bytes of a frame, as `docs/bitstream.md` defines them, down to but not inside the payloads.

pub(crate) mod frame;
pub(crate) mod framing;
mod ondine;
pub(crate) mod parameters;
pub(crate) mod record;

use self::framing::Framing;
use self::ondine::OndineFraming;
use crate::geometry::Geometry;
use crate::pyrowave::framing::PyroWaveFraming;
use crate::{Format, Parameters};

/// How coefficients become bytes. The transform and the rate control are the same for both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Syntax {
    /// Ondine's own: fewer bytes, every sampling, lossless frames and exact still screens.
    #[default]
    Ondine,
    /// PyroWave v1, for decoders that know only that. See [`pyrowave`](crate::pyrowave).
    PyroWave,
}

impl Syntax {
    pub(crate) const ALL: [Self; 2] = [Self::Ondine, Self::PyroWave];

    /// The least budget for pictures of `format`, which must be valid. Such a frame is flat grey.
    pub fn minimum_budget(self, format: &Format) -> usize {
        Parameters::with_syntax(self, *format).map_or(usize::MAX, |parameters| {
            self.framing().minimum_budget(&Geometry::new(&parameters))
        })
    }

    pub(crate) fn framing(self) -> &'static dyn Framing {
        match self {
            Self::Ondine => &OndineFraming,
            Self::PyroWave => &PyroWaveFraming,
        }
    }
}
