//! The messages that travel reliably between a player and its host.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::shape::Shape;
use crate::sound::Speakers;
use crate::{Input, Rumble};

/// What a player tells its host.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToHost {
    /// The player has shown a frame, so it has a decoder and can follow the rest.
    Ready,
    /// The player wants sound for these speakers.
    Listen(Speakers),
    /// The user did something.
    Input(Input),
}

/// What a host tells a player.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToPlayer {
    /// A game shakes a gamepad.
    Rumble(Rumble),
}

/// What a player needs to know before the first frame of a stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// The codec's parameters.
    pub codec: Vec<u8>,
    /// This many frames in this many seconds, at most.
    pub rate: (u32, u32),
    /// How to show the pictures.
    pub shape: Shape,
    /// Whether the host acts on input, and shows its own cursor.
    pub interactive: bool,
}

/// A message's form on the wire.
pub trait Message: Serialize + DeserializeOwned {
    /// The message as bytes.
    fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("messages hold only numbers")
    }

    /// The message that `bytes` hold, unless they are damaged or come from a later version.
    fn parse(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}

impl Message for Description {}
impl Message for ToHost {}
impl Message for ToPlayer {}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn whatever_parses_survives_a_round_trip(kind in 0u8..5, input in 0u8..8, rest: [u8; 24]) {
            if let Some(message) = ToHost::parse(&[&[kind, input], &rest[..]].concat()) {
                assert_eq!(ToHost::parse(&message.to_bytes()), Some(message));
            }
        }
    }
}
