//! What a host tells a player.

use bytes::{Buf, BufMut};

use crate::{AppFailure, AppName, ClipboardText, Malformed, Offer, Pointer, Rumble, Status};

const RUMBLE: u8 = 0x80;
const OFFER: u8 = 0x81;
const STATUS: u8 = 0x82;
const APP_FAILED: u8 = 0x83;
const POINTER: u8 = 0x84;
const CLIPBOARD: u8 = 0x85;

/// What a host tells a player.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ToPlayer {
    /// A game makes a gamepad vibrate.
    Rumble(Rumble),
    /// What the host offers. It comes when the player joins, and again with each change.
    Offer(Offer),
    /// What is missing from the stream now, and why.
    Status(Status),
    /// An app did not start, or ended badly.
    AppFailed {
        /// The app.
        name: AppName,
        /// What happened.
        failure: AppFailure,
    },
    /// How the pointer looks now, for a player that draws it.
    Pointer(Pointer),
    /// The host's clipboard holds this.
    Clipboard(ClipboardText),
}

impl ToPlayer {
    /// The message as it travels.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let out = &mut bytes;
        match self {
            &Self::Rumble(Rumble { pad, strong, weak, milliseconds }) => {
                out.put_slice(&[RUMBLE, pad]);
                out.put_u16(strong);
                out.put_u16(weak);
                out.put_u16(milliseconds);
            }
            Self::Offer(offer) => {
                out.put_u8(OFFER);
                offer.write(out);
            }
            Self::Status(status) => {
                out.put_u8(STATUS);
                status.write(out);
            }
            Self::AppFailed { name, failure } => {
                out.put_u8(APP_FAILED);
                name.write(out);
                failure.write(out);
            }
            Self::Pointer(pointer) => {
                out.put_u8(POINTER);
                pointer.write(out);
            }
            Self::Clipboard(text) => {
                out.put_u8(CLIPBOARD);
                text.write(out);
            }
        }
        bytes
    }

    /// Reads a message.
    pub fn parse(mut bytes: &[u8]) -> Result<Self, Malformed> {
        let bytes = &mut bytes;
        Ok(match bytes.try_get_u8()? {
            RUMBLE => Self::Rumble(Rumble {
                pad: bytes.try_get_u8()?,
                strong: bytes.try_get_u16()?,
                weak: bytes.try_get_u16()?,
                milliseconds: bytes.try_get_u16()?,
            }),
            OFFER => Self::Offer(Offer::read(bytes)?),
            STATUS => Self::Status(Status::read(bytes)?),
            APP_FAILED => {
                Self::AppFailed { name: AppName::read(bytes)?, failure: AppFailure::read(bytes)? }
            }
            POINTER => Self::Pointer(Pointer::read(bytes)?),
            CLIPBOARD => Self::Clipboard(ClipboardText::read(bytes)?),
            kind => return Err(Malformed::UnknownKind(kind)),
        })
    }

    /// Sends the message. The kinds that can be long go on the bulk stream, where a newer one
    /// replaces an older that still waits.
    #[cfg(feature = "quic")]
    pub fn send(&self, session: &ondine_transport::Session) -> ondine_transport::Result<()> {
        let bytes = self.to_bytes();
        match self {
            Self::Offer(_) | Self::Pointer(_) | Self::Clipboard(_) => {
                session.send_bulk(bytes[0], &bytes)
            }
            _ => session.send_message(&bytes),
        }
    }
}
