//! The bytes of a frame, as `docs/bitstream.md` defines them, down to but not inside the payloads.

pub(crate) mod frame;
pub(crate) mod parameters;
pub(crate) mod record;

use crate::geometry::Geometry;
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
    /// The least budget for pictures of `format`, which must be valid. Such a frame is flat grey.
    pub fn minimum_budget(self, format: &Format) -> usize {
        Parameters::with_syntax(self, *format).map_or(usize::MAX, |parameters| {
            crate::encoder::minimum_budget(&Geometry::new(&parameters))
        })
    }

    /// The size of a record's head. A PyroWave block has its header within it, and there are no runs.
    pub(crate) fn head_bytes(self) -> usize {
        if self == Self::Ondine { record::HEAD_BYTES } else { 0 }
    }
}
