//! The decoder that callers use, whatever the back end.

use crate::backend::DecodeBackend;
use crate::geometry::Geometry;
use crate::store::Store;
use crate::syntax::frame::Parts;
use crate::syntax::record::Records;
use crate::{Backend, Error, Fragment, Parameters, PictureRef, Syntax, pyrowave};

/// Turns the frames of one stream, or what arrived of them, into pictures.
pub struct Decoder {
    pub(crate) backend: Box<dyn DecodeBackend>,
    geometry: Geometry,
    store: Store,
    /// By tile, for counting the blocks of a PyroWave frame.
    seen: Vec<bool>,
}

impl Decoder {
    /// A decoder for frames with these parameters. It allocates all its memory now.
    pub fn new(backend: &Backend, parameters: &Parameters) -> Result<Self, Error> {
        parameters.check()?;
        let geometry = Geometry::new(parameters);
        let (store, seen) = (Store::new(&geometry), vec![false; geometry.tiles]);
        Ok(Self { backend: backend.decoder(&geometry)?, geometry, store, seen })
    }

    /// The parameters that the decoder was made for.
    pub fn parameters(&self) -> &Parameters {
        &self.geometry.parameters
    }

    /// Decodes a whole frame. One that is damaged leaves the decoder as it was.
    pub fn decode(&mut self, frame: &[u8]) -> Result<(), Error> {
        if self.parameters().syntax == Syntax::PyroWave {
            pyrowave::frame::check(frame, &self.geometry.parameters.format, &mut self.seen)?;
            return self.salvage(frame);
        }
        let parts = Parts::checked(frame)?;
        self.check_parameters(&parts)?;
        Records::new(&self.geometry, parts.steps, 0, parts.rest).check_whole()?;
        self.decode_parts(&parts)
    }

    /// Decodes a damaged or cut frame up to its first invalid record, and conceals the rest.
    pub fn salvage(&mut self, frame: &[u8]) -> Result<(), Error> {
        if self.parameters().syntax == Syntax::PyroWave {
            let sequence = pyrowave::frame::sequence(frame, &self.parameters().format)?;
            return self
                .decode_fragments(sequence.into(), [Fragment { first_tile: 0, bytes: frame }]);
        }
        let parts = Parts::lenient(frame)?;
        self.check_parameters(&parts)?;
        self.decode_parts(&parts)
    }

    /// Decodes the fragments that arrived of the frame with this [tag](crate::CodedFrame::tag).
    ///
    /// What is missing comes from the last frame where nothing moved, and is otherwise left soft.
    /// In a PyroWave stream it is always left soft, as that format says.
    pub fn decode_fragments<'a>(
        &mut self,
        tag: u16,
        fragments: impl IntoIterator<Item = Fragment<'a>>,
    ) -> Result<(), Error> {
        let Self { backend, geometry, store, .. } = self;
        backend.decode(&match geometry.parameters.syntax {
            Syntax::Ondine => store.update(geometry, tag.to_le_bytes(), fragments),
            Syntax::PyroWave => store.replace(fragments.into_iter().flat_map(|fragment| {
                pyrowave::frame::blocks(fragment.bytes, tag as u8, geometry.tiles)
            })),
        })
    }

    /// The last picture decoded, in [`Layout::Planar`](crate::Layout::Planar). On a GPU this reads it back.
    pub fn picture(&mut self) -> Result<PictureRef<'_>, Error> {
        self.backend.picture()
    }

    /// The share of the last picture, from 0 to 1, that holds the source's very samples.
    pub fn exact_share(&self) -> f32 {
        self.store.exact_share(&self.geometry)
    }

    /// What the last frame cost the GPU, on that back end.
    #[cfg(feature = "vulkan")]
    pub fn gpu_cost(&self) -> Option<crate::GpuCost> {
        self.backend.gpu_cost()
    }

    /// Where the last picture lies on the GPU, on that back end.
    #[cfg(feature = "vulkan")]
    pub fn gpu_planes(&self) -> Option<crate::GpuPlanes> {
        self.backend.gpu_planes()
    }

    fn check_parameters(&self, parts: &Parts<'_>) -> Result<(), Error> {
        if parts.parameters == self.geometry.parameters {
            Ok(())
        } else {
            Err(Error::FormatChanged)
        }
    }

    fn decode_parts(&mut self, parts: &Parts<'_>) -> Result<(), Error> {
        let whole = Fragment { first_tile: 0, bytes: parts.rest };
        self.decode_fragments(u16::from_le_bytes(parts.steps), [whole])
    }
}
