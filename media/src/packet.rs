//! A frame of an Ondine or PyroWave file, before it is decoded.

use ondine_codec::{Damage, Format, Parameters, Verifier};

use crate::Timed;
use crate::crop::Crop;
use crate::error::FrameDamage;

/// The most bytes of hidden frames that are kept for the frame after them. Past that, it is decoded
/// without them, and is reported as damaged.
const MAX_PRE_ROLL_BYTES: usize = 128 << 20;

/// A coded frame and its time.
pub type CodedPacket = Timed<Coded>;

/// The content of a [`CodedPacket`].
pub struct Coded {
    pub(crate) bytes: Box<dyn AsRef<[u8]> + Send>,
    pub(crate) parameters: Parameters,
    /// The part of the picture that the container says to show.
    pub(crate) crop: Option<Crop>,
    /// The frames that this one is predicted from, but that a cut in the container hides.
    pub(crate) pre_roll: Vec<Coded>,
    pre_roll_bytes: usize,
}

impl Coded {
    pub(crate) fn new(
        bytes: impl AsRef<[u8]> + Send + 'static,
        parameters: Parameters,
        crop: Option<Crop>,
    ) -> Self {
        Self { bytes: Box::new(bytes), parameters, crop, pre_roll: Vec::new(), pre_roll_bytes: 0 }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    /// Whether decoding can start here, by the frames' own headers.
    pub(crate) fn is_key(&self) -> bool {
        let first = self.pre_roll.first().unwrap_or(self);
        first.parameters.is_key_frame(first.bytes())
    }

    /// Takes along the frame before this one, which is not shown, if decoding needs it.
    pub(crate) fn after_hidden(mut self, mut hidden: Self) -> Self {
        let bytes = hidden.pre_roll_bytes + hidden.bytes().len() + self.pre_roll_bytes;
        if !self.is_key() && bytes <= MAX_PRE_ROLL_BYTES {
            let mut pre_roll = std::mem::take(&mut hidden.pre_roll);
            pre_roll.push(hidden);
            pre_roll.append(&mut self.pre_roll);
            (self.pre_roll, self.pre_roll_bytes) = (pre_roll, bytes);
        }
        self
    }
}

impl CodedPacket {
    /// The frame as the encoder made it, unless the file is damaged.
    pub fn bytes(&self) -> &[u8] {
        self.content.bytes()
    }

    /// The parameters that its decoder must be made for. A damaged frame has those of the frame
    /// before.
    pub fn parameters(&self) -> &Parameters {
        &self.content.parameters
    }

    /// The format of the picture that it shows, after any crop in the container.
    pub fn format(&self) -> Format {
        let coded = self.parameters().format;
        self.content.crop.map_or(coded, |crop| crop.format(&coded))
    }

    /// Whether decoding can start at this packet.
    pub fn is_key(&self) -> bool {
        self.content.is_key()
    }

    /// Says what is wrong, without decoding. The `verifier` must be given each packet in turn, to notice
    /// one that is predicted from a frame that is missing or damaged.
    pub fn damage(&self, verifier: &mut Verifier) -> Option<FrameDamage> {
        let mut check =
            |coded: &Coded| verifier.check(&coded.parameters, coded.bytes()).ok().flatten();
        for hidden in &self.content.pre_roll {
            check(hidden);
        }
        check(&self.content).and_then(reportable)
    }
}

/// The damage to tell the user about, if any.
pub(crate) fn reportable(damage: Damage) -> Option<FrameDamage> {
    // A recording of a PyroWave stream may lack packets. That is not damage, because the format
    // defines what such a frame shows.
    (damage != Damage::Incomplete).then_some(FrameDamage::Bitstream(damage))
}
