//! The bytes of a frame, as `docs/bitstream.md` defines them, down to but not inside the payloads.

pub(crate) mod flags;
pub(crate) mod frame;
pub(crate) mod framing;
mod ondine;
pub(crate) mod parameters;
pub(crate) mod record;
pub(crate) mod tag;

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
    /// Every syntax, in the order of its number in the C API.
    pub const ALL: [Self; 2] = [Self::Ondine, Self::PyroWave];

    /// The least budget for pictures of `format`, which must be valid. Such a frame is flat grey.
    pub fn minimum_budget(self, format: &Format) -> usize {
        Parameters::with_syntax(self, *format).map_or(usize::MAX, |parameters| {
            self.framing().minimum_budget(&Geometry::new(&parameters))
        })
    }

    /// Whether a frame can be predicted from an earlier one, which
    /// [streams](crate::Encoder::for_stream) need.
    pub fn refers_to_earlier_frames(self) -> bool {
        self.framing().refers_to_earlier_frames()
    }

    /// Whether a frame's header travels in its first [packet](crate::CodedFrame::packets). If not, the
    /// [tag](crate::CodedFrame::tag) stands for it, and the first fragment starts at the first boundary.
    pub fn sends_header_in_packets(self) -> bool {
        self.framing().sends_header_in_packets()
    }

    pub(crate) fn framing(self) -> &'static dyn Framing {
        match self {
            Self::Ondine => &OndineFraming,
            Self::PyroWave => &PyroWaveFraming,
        }
    }
}
