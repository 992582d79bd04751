//! The decoder that callers use, whatever the back end.

use crate::backend::AnyDecoder;
use crate::geometry::Geometry;
use crate::prediction::Assembler;
use crate::store::Store;
use crate::syntax::framing::Body;
use crate::{Backend, Damage, Error, Field, Fragment, Parameters, PictureRef, is_key_frame};

/// Turns the frames of one stream, or what arrived of them, into pictures.
pub struct Decoder {
    pub(crate) backend: AnyDecoder,
    geometry: Geometry,
    store: Store,
    /// If frames may be predicted.
    assembler: Option<Assembler>,
    /// Room for a syntax to mark the tiles that a frame holds, as it checks that frame.
    seen: Vec<bool>,
}

impl Decoder {
    /// A decoder for frames with these parameters. It allocates all its memory now, except for
    /// the pictures that predicted frames tell it to keep, which are at most five.
    pub fn new(backend: &Backend, parameters: &Parameters) -> Result<Self, Error> {
        parameters.check()?;
        let geometry = Geometry::new(parameters);
        let (store, seen) = (Store::new(&geometry, backend.conceal()), vec![false; geometry.tiles]);
        let assembler =
            parameters.is_predicted().then(|| Assembler::new(&geometry, backend.unpack_motion()));
        Ok(Self { backend: backend.decoder(&geometry)?, geometry, store, assembler, seen })
    }

    /// The parameters that the decoder was made for.
    pub fn parameters(&self) -> &Parameters {
        &self.geometry.parameters
    }

    /// Decodes a whole frame. The picture is then exactly the one that the encoder meant.
    ///
    /// A frame that is damaged, or whose [reference](Damage::Reference) was not decoded whole, is refused
    /// and leaves the decoder as it was.
    pub fn decode(&mut self, frame: &[u8]) -> Result<(), Error> {
        let body = self.parameters().framing().open(&self.geometry, frame, &mut self.seen)?;
        if self.assembler.as_ref().is_some_and(|it| !it.has_reference(body.tag.into())) {
            return Err(Damage::Reference.into());
        }
        self.decode_body(body, true)
    }

    /// Decodes a damaged or cut frame up to its first invalid record, and conceals the rest. If its
    /// reference is missing, the last picture stands in.
    pub fn salvage(&mut self, frame: &[u8]) -> Result<(), Error> {
        self.decode_body(self.parameters().framing().open_damaged(&self.geometry, frame)?, false)
    }

    /// Decodes a frame from a file, and gives a picture whatever its bytes.
    ///
    /// Of a damaged frame it decodes what it can, and returns what was wrong. What is missing is left
    /// soft, or as it was predicted. The picture depends on no frame before the last key frame, so a file
    /// decodes alike on any number of threads, and after any seek. The frames that are predicted from a
    /// damaged one report [`Damage::Reference`], up to the next key frame.
    pub fn recover(&mut self, frame: &[u8]) -> Result<Option<Damage>, Error> {
        let is_key = Parameters::parse(frame).is_ok_and(|it| it == *self.parameters())
            && is_key_frame(frame);
        if let Some(assembler) = self.assembler.as_mut().filter(|_| is_key) {
            assembler.forget();
        }
        let Err(error) = self.decode(frame) else { return Ok(None) };
        let damage = error.into_damage()?;
        self.store.clear();
        self.decode_body(self.parameters().framing().open_any(&self.geometry, frame), false)?;
        Ok(Some(damage))
    }

    /// Decodes the fragments that arrived of the frame with this [tag](crate::CodedFrame::tag).
    ///
    /// What is missing comes from the last frame where nothing moved, and is otherwise left soft.
    /// In a predicted frame it is left as it was predicted, and in a PyroWave stream always soft.
    pub fn decode_fragments<'a>(
        &mut self,
        tag: u32,
        fragments: impl IntoIterator<Item = Fragment<'a>>,
    ) -> Result<(), Error> {
        self.decode_parts(tag, true, fragments)
    }

    /// The last picture decoded, in [`Layout::Planar`](crate::Layout::Planar). On a GPU this reads it back.
    pub fn picture(&mut self) -> Result<PictureRef<'_>, Error> {
        self.backend.get().picture()
    }

    /// The share of the last picture, from 0 to 1, whose samples are exactly the source's. With
    /// prediction it is rounded down to fifteenths.
    pub fn exact_share(&self) -> f32 {
        self.assembler
            .as_ref()
            .map_or_else(|| self.store.exact_share(&self.geometry), Assembler::exact_share)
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

    fn decode_body(&mut self, body: Body<'_>, is_sound: bool) -> Result<(), Error> {
        self.decode_parts(
            body.tag,
            is_sound,
            [Fragment { first_tile: body.first, bytes: body.records }],
        )
    }

    /// Unless the bytes are known to be sound, no later frame is predicted from the picture.
    fn decode_parts<'a>(
        &mut self,
        tag: u32,
        is_sound: bool,
        fragments: impl IntoIterator<Item = Fragment<'a>>,
    ) -> Result<(), Error> {
        let Self { backend, geometry, store, assembler, .. } = self;
        let Some(assembler) = assembler else {
            let tag = u16::try_from(tag).map_err(|_| Damage::Field(Field::Tag, tag))?;
            let slots = geometry.parameters.framing().apply(
                store,
                geometry,
                tag,
                &mut fragments.into_iter(),
            );
            return backend.get().decode(&slots, None);
        };
        let work = assembler.assemble(store, geometry, tag.into(), is_sound, fragments);
        work.map_or(Ok(()), |(slots, compensation)| {
            backend.get().decode(&slots, Some(compensation))
        })
    }
}
