//! A frame of an Ondine or PyroWave file, before it is decoded.

use ondine_codec::{Damage, Format, Parameters};

use crate::Timed;
use crate::crop::Crop;
use crate::error::FrameDamage;

/// A coded frame and its time.
pub type CodedPacket = Timed<Coded>;

/// The content of a [`CodedPacket`].
pub struct Coded {
    pub(crate) bytes: Box<dyn AsRef<[u8]> + Send>,
    pub(crate) parameters: Parameters,
    /// The part of the picture that the container says to show.
    pub(crate) crop: Option<Crop>,
}

impl CodedPacket {
    /// The frame as the encoder made it, unless the file is damaged.
    pub fn bytes(&self) -> &[u8] {
        (*self.content.bytes).as_ref()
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

    /// Checks the checksum and the structure, without decoding, and says what is wrong.
    pub fn damage(&self) -> Option<FrameDamage> {
        self.parameters().find_damage(self.bytes()).ok()?.and_then(reportable)
    }
}

/// The damage to tell the user about, if any.
pub(crate) fn reportable(damage: Damage) -> Option<FrameDamage> {
    // A recording of a PyroWave stream may lack packets. That is not damage, because the format
    // defines what such a frame shows.
    (damage != Damage::Incomplete).then_some(FrameDamage::Bitstream(damage))
}
