//! The decoder that callers use, whatever the back end.

use crate::backend::DecodeBackend;
use crate::geometry::Geometry;
use crate::store::Store;
use crate::syntax::frame::Parts;
use crate::syntax::record::Records;
use crate::{Backend, Error, Fragment, Parameters, PictureRef};

/// Turns the frames of one stream, or what arrived of them, into pictures.
pub struct Decoder {
    pub(crate) backend: Box<dyn DecodeBackend>,
    geometry: Geometry,
    store: Store,
}

impl Decoder {
    /// A decoder for frames with these parameters. It allocates all its memory now.
    pub fn new(backend: &Backend, parameters: &Parameters) -> Result<Self, Error> {
        parameters.check()?;
        let geometry = Geometry::new(parameters);
        Ok(Self { backend: backend.decoder(&geometry)?, store: Store::new(&geometry), geometry })
    }

    /// The parameters that the decoder was made for.
    pub fn parameters(&self) -> &Parameters {
        &self.geometry.parameters
    }

    /// Decodes a whole frame. One that is damaged leaves the decoder as it was.
    pub fn decode(&mut self, frame: &[u8]) -> Result<(), Error> {
        let parts = Parts::checked(frame)?;
        self.check_parameters(&parts)?;
        Records::new(&self.geometry, parts.steps, 0, parts.rest).check_whole()?;
        self.decode_parts(&parts)
    }

    /// Decodes a damaged or cut frame up to its first invalid record, and conceals the rest.
    pub fn salvage(&mut self, frame: &[u8]) -> Result<(), Error> {
        let parts = Parts::lenient(frame)?;
        self.check_parameters(&parts)?;
        self.decode_parts(&parts)
    }

    /// Decodes the fragments that arrived of the frame with this [tag](crate::CodedFrame::tag).
    ///
    /// What is missing comes from the last frame where nothing moved, and is otherwise left soft.
    pub fn decode_fragments<'a>(
        &mut self,
        tag: u16,
        fragments: impl IntoIterator<Item = Fragment<'a>>,
    ) -> Result<(), Error> {
        self.backend.decode(&self.store.update(&self.geometry, tag.to_le_bytes(), fragments))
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
