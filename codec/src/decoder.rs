//! The decoder that callers use, whatever the back end.

use std::num::NonZeroUsize;

use crate::backend::AnyDecoder;
use crate::geometry::Geometry;
use crate::prediction::{ArrivingFrame, Assembler};
use crate::store::Store;
use crate::syntax::flags::Flags;
use crate::syntax::framing::Body;
use crate::syntax::tag::Tag;
use crate::{Backend, Damage, Error, Field, Fragment, Parameters, PictureRef};

/// Turns the frames of one stream, or what arrived of them, into pictures.
///
/// A decoder of Ondine's syntax takes frames of its format with or without prediction, whichever its
/// parameters name.
pub struct Decoder {
    frames_in_flight: Option<NonZeroUsize>,
    pub(crate) current: State,
    /// The state for the other version of the format, once a frame has needed it. Neither is ever
    /// dropped, since a caller's command buffers may still use it.
    other: Option<State>,
}

/// What a decoder holds for one set of parameters.
pub(crate) struct State {
    pub backend: AnyDecoder,
    runs_on: Backend,
    geometry: Geometry,
    store: Store,
    /// If frames may be predicted.
    assembler: Option<Assembler>,
    /// The frame that the assembler has been given the start of, if any.
    arriving: Option<ArrivingFrame>,
    /// The flags of the last frame, if it was whole and came with its header.
    last: Flags,
    /// Room for a syntax to mark the tiles that a frame holds, as it checks that frame.
    seen: Vec<bool>,
}

impl Decoder {
    /// A decoder for frames with these parameters. It allocates all its memory now, except for
    /// the pictures that predicted frames tell it to keep, and the one that it shows: at most six.
    pub fn new(backend: &Backend, parameters: &Parameters) -> Result<Self, Error> {
        Self::open(backend, parameters, None)
    }

    /// With `frames_in_flight`, its pictures go into images.
    pub(crate) fn open(
        backend: &Backend,
        parameters: &Parameters,
        frames_in_flight: Option<NonZeroUsize>,
    ) -> Result<Self, Error> {
        let current = State::new(backend, parameters, frames_in_flight)?;
        Ok(Self { frames_in_flight, current, other: None })
    }

    /// The back end that decodes. It is not the one that was given if that has been
    /// [reopened](Backend::reopen), or if the CPU has taken over from a GPU that decodes wrongly.
    pub fn backend(&self) -> &Backend {
        &self.current.runs_on
    }

    /// The parameters of the last frame, or else those that the decoder was made for.
    pub fn parameters(&self) -> &Parameters {
        &self.current.geometry.parameters
    }

    /// Decodes a whole frame. The picture is then exactly the one that the encoder meant.
    ///
    /// A frame that is damaged, or whose [reference](Damage::Reference) was not decoded whole, is refused
    /// and leaves the decoder as it was.
    pub fn decode(&mut self, frame: &[u8]) -> Result<(), Error> {
        if let Some(parameters) = self.parameters().of_other_version(frame) {
            self.change_version(&parameters)?;
            return self.current.decode(frame).inspect_err(|_| self.swap_versions());
        }
        self.current.decode(frame)
    }

    /// Takes bytes of a frame that is still arriving, from `offset` on, and does what work it can on them,
    /// so that [`Self::decode`] has little left to do once the frame is whole.
    ///
    /// Give a frame's bytes in order, from 0. That changes no picture, even if they turn out to be
    /// damaged, or another frame is decoded next. Only decoders of predicted frames make use of it.
    pub fn prepare(&mut self, offset: usize, bytes: &[u8]) {
        let State { backend, geometry, store, assembler, arriving, .. } = &mut self.current;
        let Some(assembler) = assembler else { return };
        if offset == 0 {
            // The payloads that are offered below must not be those of the frame before.
            store.start_frame();
            backend.get().preload(&[]);
            *arriving = Some(ArrivingFrame::default());
        }
        if let Some(frame) = arriving.as_mut().filter(|frame| frame.length() == offset) {
            frame.extend(bytes, assembler, store, geometry);
            backend.get().preload(store.incoming_payloads());
        }
    }

    /// Decodes a damaged or cut frame up to its first invalid record, and conceals the rest. If its
    /// reference is missing, the last picture stands in.
    pub fn salvage(&mut self, frame: &[u8]) -> Result<(), Error> {
        if let Some(parameters) = self.parameters().of_other_version(frame) {
            self.change_version(&parameters)?;
        }
        let body = self.parameters().framing().open_damaged(&self.current.geometry, frame)?;
        self.current.decode_body(body, false)
    }

    /// Decodes a frame from a file, and gives a picture whatever its bytes.
    ///
    /// Of a damaged frame it decodes what it can, and returns what was wrong. What is missing is left
    /// soft, or as it was predicted. The picture depends on no frame before the last key frame, so a file
    /// decodes alike on any number of threads, and after any seek. The frames that are predicted from a
    /// damaged one report [`Damage::Reference`], up to the next key frame.
    pub fn recover(&mut self, frame: &[u8]) -> Result<Option<Damage>, Error> {
        let other_version = self.parameters().of_other_version(frame);
        if let Some(parameters) = &other_version {
            self.change_version(parameters)?;
        }
        // Every frame of version 1 is a key frame, so what was kept before those is out of date too.
        let starts_afresh = other_version.is_some() || self.parameters().is_key_frame(frame);
        let state = &mut self.current;
        if let Some(assembler) = state.assembler.as_mut().filter(|_| starts_afresh) {
            assembler.forget();
            state.arriving = None;
        }
        let Err(error) = state.decode(frame) else { return Ok(None) };
        let damage = error.into_damage()?;
        state.store.clear();
        let body = state.geometry.parameters.framing().open_any(&state.geometry, frame);
        state.decode_body(body, false)?;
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
        // Only version 2 uses the high half of a tag.
        let parameters = *self.parameters();
        if tag > u16::MAX.into()
            && !parameters.is_predicted()
            && parameters.syntax.refers_to_earlier_frames()
        {
            self.change_version(&Parameters::predicted(parameters.format)?)?;
        }
        self.current.decode_parts(tag, true, fragments)
    }

    /// The last picture decoded, in [`Layout::Planar`](crate::Layout::Planar). On a GPU this reads it back.
    pub fn picture(&mut self) -> Result<PictureRef<'_>, Error> {
        self.current.backend.get().picture()
    }

    /// The share of the last picture, from 0 to 1, whose samples are exactly the source's. With
    /// prediction it is rounded down to fifteenths.
    pub fn exact_share(&self) -> f32 {
        let State { geometry, store, assembler, .. } = &self.current;
        assembler.as_ref().map_or_else(|| store.exact_share(geometry), Assembler::exact_share)
    }

    /// What the last frame cost the GPU, on that back end.
    #[cfg(feature = "vulkan")]
    pub fn gpu_cost(&self) -> Option<crate::GpuCost> {
        let AnyDecoder::Gpu(decoder) = &self.current.backend else { return None };
        decoder.cost()
    }

    /// From now on, decoding on a GPU only checks and uploads a frame. Its passes wait until the picture
    /// is needed, so that [`Self::record_picture`] can put them into one submission with the work that
    /// shows it. Other back ends, and decoders for images, are not affected.
    pub fn defer_passes(&mut self) {
        #[cfg(feature = "vulkan")]
        if let AnyDecoder::Gpu(decoder) = &mut self.current.backend {
            decoder.wait_for_readers();
        }
    }

    /// On a GPU, records whatever [is left to do](Self::defer_passes) of the last picture, and returns
    /// where later commands find that. Decoders for images give none.
    ///
    /// # Safety
    ///
    /// The commands are submitted to the [general queue](ondine_vulkan::Role::General) of this decoder's
    /// [device](Self::backend), and have ended before the decoder is used again or dropped.
    #[cfg(feature = "vulkan")]
    #[expect(unsafe_code, reason = "the caller's commands use the decoder's memory")]
    pub unsafe fn record_picture(
        &mut self,
        recorder: &mut ondine_vulkan::Recorder<'_>,
    ) -> Option<crate::GpuPlanes> {
        let AnyDecoder::Gpu(decoder) = &mut self.current.backend else { return None };
        // SAFETY: this is the caller's promise.
        self.frames_in_flight.is_none().then(|| unsafe { decoder.record_picture(recorder) })
    }

    fn change_version(&mut self, parameters: &Parameters) -> Result<(), Error> {
        match &self.other {
            None => {
                self.other = Some(State::new(self.backend(), parameters, self.frames_in_flight)?)
            }
            Some(other) if other.geometry.parameters == *parameters => {}
            Some(_) => return Err(Error::FormatChanged),
        }
        self.swap_versions();
        Ok(())
    }

    fn swap_versions(&mut self) {
        if let Some(other) = &mut self.other {
            std::mem::swap(&mut self.current, other);
        }
    }
}

impl State {
    fn new(
        backend: &Backend,
        parameters: &Parameters,
        frames_in_flight: Option<NonZeroUsize>,
    ) -> Result<Self, Error> {
        parameters.check()?;
        let geometry = Geometry::new(parameters);
        let backend = backend.for_decoder(parameters, frames_in_flight.is_some())?;
        let mut decoder = backend.decoder(&geometry)?;
        frames_in_flight.map_or(Ok(()), |frames| decoder.serve_images(frames))?;
        Ok(Self {
            backend: decoder,
            store: Store::new(&geometry, backend.conceal()),
            assembler: parameters
                .is_predicted()
                .then(|| Assembler::new(&geometry, backend.unpack_motion())),
            arriving: None,
            last: Flags::default(),
            seen: vec![false; geometry.tiles],
            geometry,
            runs_on: backend,
        })
    }

    fn decode(&mut self, frame: &[u8]) -> Result<(), Error> {
        let Self { geometry, seen, arriving, .. } = self;
        match arriving.take().and_then(|arriving| arriving.rest_of(frame, geometry)) {
            Some((tag, rest)) => {
                self.check_reference(tag, frame)?;
                self.assemble(tag, true, [rest])?;
            }
            None => {
                let body = geometry.parameters.framing().open(geometry, frame, seen)?;
                self.check_reference(body.tag.into(), frame)?;
                self.decode_body(body, true)?;
            }
        }
        self.last = Flags::of(frame);
        Ok(())
    }

    fn check_reference(&self, tag: Tag, frame: &[u8]) -> Result<(), Damage> {
        let has_gap = tag.reference.is_some() && Flags::of(frame).shows_gap_after(self.last);
        let is_missing =
            self.assembler.as_ref().is_some_and(|it| has_gap || !it.has_reference(tag));
        if is_missing { Err(Damage::Reference) } else { Ok(()) }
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
        (self.last, self.arriving) = (Flags::default(), None);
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
        backend.get().preload(&[]);
        assembler.start(store, tag.into());
        self.assemble(tag.into(), is_sound, fragments)
    }

    /// Gives the rest of a frame to the assembler, which has started it, and decodes it.
    fn assemble<'a>(
        &mut self,
        tag: Tag,
        is_sound: bool,
        fragments: impl IntoIterator<Item = Fragment<'a>>,
    ) -> Result<(), Error> {
        self.last = Flags::default();
        let Self { backend, geometry, store, assembler, .. } = self;
        let assembler = assembler.as_mut().expect("only an assembler starts frames");
        for fragment in fragments {
            assembler.take(store, geometry, tag, fragment);
        }
        let work = assembler.finish(store, geometry, tag, is_sound);
        work.map_or(Ok(()), |(slots, compensation)| {
            backend.get().decode(&slots, Some(compensation))
        })
    }
}
