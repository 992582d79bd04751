//! The decoder that callers use, whatever the back end.

use crate::backend::AnyDecoder;
use crate::geometry::Geometry;
use crate::store::Store;
use crate::syntax::framing::Body;
use crate::{Backend, Damage, Error, Field, Fragment, Parameters, PictureRef};

/// Turns the frames of one stream, or what arrived of them, into pictures.
pub struct Decoder {
    pub(crate) backend: AnyDecoder,
    geometry: Geometry,
    store: Store,
    /// Room for a syntax to mark the tiles that a frame holds, as it checks that frame.
    seen: Vec<bool>,
}

impl Decoder {
    /// A decoder for frames with these parameters. It allocates all its memory now.
    pub fn new(backend: &Backend, parameters: &Parameters) -> Result<Self, Error> {
        parameters.check()?;
        let geometry = Geometry::new(parameters);
        let (store, seen) = (Store::new(&geometry, backend.conceal()), vec![false; geometry.tiles]);
        Ok(Self { backend: backend.decoder(&geometry)?, geometry, store, seen })
    }

    /// The parameters that the decoder was made for.
    pub fn parameters(&self) -> &Parameters {
        &self.geometry.parameters
    }

    /// Decodes a whole frame. One that is damaged leaves the decoder as it was.
    pub fn decode(&mut self, frame: &[u8]) -> Result<(), Error> {
        let body = self.parameters().framing().open(&self.geometry, frame, &mut self.seen)?;
        self.decode_body(body)
    }

    /// Decodes a damaged or cut frame up to its first invalid record, and conceals the rest.
    pub fn salvage(&mut self, frame: &[u8]) -> Result<(), Error> {
        self.decode_body(self.parameters().framing().open_damaged(&self.geometry, frame)?)
    }

    /// Decodes a frame that stands alone, such as one from a file, and gives a picture whatever its bytes.
    ///
    /// Of a damaged frame it decodes what it can, and returns what was wrong. What is missing is left
    /// soft and never taken from the last frame, so the picture does not depend on which frames this
    /// decoder has seen. A file then decodes alike on any number of threads, and after any seek.
    pub fn recover(&mut self, frame: &[u8]) -> Result<Option<Damage>, Error> {
        let Err(error) = self.decode(frame) else { return Ok(None) };
        let damage = error.into_damage()?;
        self.store.clear();
        self.decode_body(self.parameters().framing().open_any(&self.geometry, frame))?;
        Ok(Some(damage))
    }

    /// Decodes the fragments that arrived of the frame with this [tag](crate::CodedFrame::tag).
    ///
    /// What is missing comes from the last frame where nothing moved, and is otherwise left soft.
    /// In a PyroWave stream it is always left soft, as that format says.
    pub fn decode_fragments<'a>(
        &mut self,
        tag: u32,
        fragments: impl IntoIterator<Item = Fragment<'a>>,
    ) -> Result<(), Error> {
        // No syntax uses the high half of a tag yet.
        let tag = u16::try_from(tag).map_err(|_| Damage::Field(Field::Tag, tag))?;
        let Self { backend, geometry, store, .. } = self;
        let framing = geometry.parameters.framing();
        backend.get().decode(&framing.apply(store, geometry, tag, &mut fragments.into_iter()))
    }

    /// The last picture decoded, in [`Layout::Planar`](crate::Layout::Planar). On a GPU this reads it back.
    pub fn picture(&mut self) -> Result<PictureRef<'_>, Error> {
        self.backend.get().picture()
    }

    /// The share of the last picture, from 0 to 1, whose samples are exactly the source's.
    pub fn exact_share(&self) -> f32 {
        self.store.exact_share(&self.geometry)
    }

    /// What the last frame cost the GPU, on that back end.
    #[cfg(feature = "vulkan")]
    pub fn gpu_cost(&self) -> Option<crate::GpuCost> {
        let AnyDecoder::Gpu(decoder) = &self.backend else { return None };
        decoder.cost()
    }

    /// Where the last picture lies on the GPU, on that back end.
    #[cfg(feature = "vulkan")]
    pub fn gpu_planes(&self) -> Option<crate::GpuPlanes> {
        let AnyDecoder::Gpu(decoder) = &self.backend else { return None };
        Some(decoder.planes())
    }

    fn decode_body(&mut self, Body { tag, records }: Body<'_>) -> Result<(), Error> {
        self.decode_fragments(tag.into(), [Fragment { first_tile: 0, bytes: records }])
    }
}
