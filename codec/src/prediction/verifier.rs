//! Finds a file's damaged frames without decoding them, those with no reference included.

use crate::syntax::flags::Flags;
use crate::syntax::frame::{Parts, split_tag};
use crate::syntax::tag::{PictureId, REFERENCE_PLACES, Tag};
use crate::{Damage, Error, Parameters};

/// Finds the damage that [`Decoder::recover`](crate::Decoder::recover) would report for a file's frames.
#[derive(Default)]
pub struct Verifier {
    /// The pictures that a decoder would hold.
    kept: [Option<PictureId>; REFERENCE_PLACES],
    /// The flags of the last frame, if it was whole.
    last: Flags,
}

impl Verifier {
    /// Checks the next frame, whose decoder would be made for `parameters`.
    pub fn check(
        &mut self,
        parameters: &Parameters,
        frame: &[u8],
    ) -> Result<Option<Damage>, Error> {
        let damage = parameters.find_damage(frame)?;
        if parameters.is_key_frame(frame) {
            *self = Self::default();
        }
        if !parameters.is_predicted() {
            return Ok(damage);
        }
        // As in a decoder, a frame whose header is damaged has its tag in the usual place.
        let usual = || Some(split_tag(parameters, frame.get(Parameters::BYTES..)?)?.0);
        let parts = Parts::lenient(frame).ok().filter(|parts| parts.parameters == *parameters);
        let tag = parts.map(|parts| parts.tag).or_else(usual);
        let Tag { reference, kept, .. } = tag.unwrap_or_default();
        let lacks_reference = reference.is_some_and(|id| {
            self.kept[id.place()] != Some(id) || Flags::of(frame).shows_gap_after(self.last)
        });
        let damage = damage.or(lacks_reference.then_some(Damage::Reference));
        self.last = if damage.is_none() { Flags::of(frame) } else { Flags::default() };
        if let Some(id) = kept {
            self.kept[id.place()] = damage.is_none().then_some(id);
        }
        Ok(damage)
    }
}
