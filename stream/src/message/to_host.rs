//! What a player tells its host.

use bytes::{Buf, BufMut};

use super::{input, pack_flags, unpack_flags};
use crate::sound::ChannelLayout;
use crate::{AppName, ClipboardText, DesktopId, Input, Limits, Locks, Malformed};

const READY: u8 = 0x01;
const LISTEN: u8 = 0x02;
const PLAY: u8 = 0x03;
const REFRESH: u8 = 0x04;
const DESKTOP: u8 = 0x05;
const LOCAL_POINTER: u8 = 0x06;
const MICROPHONE: u8 = 0x07;
const MEASURE_LINK: u8 = 0x08;
const LOCKS: u8 = 0x20;
const SHARE_CLIPBOARD: u8 = 0x40;
const CLIPBOARD: u8 = 0x41;
const PASTE: u8 = 0x42;
const START_APP: u8 = 0x50;
const END_APP: u8 = 0x51;

/// What a player tells its host. The host forgets all of it when the connection ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ToHost {
    /// The player has shown a frame, so it has a decoder and can keep up with the rest.
    Ready,
    /// The player wants sound with these channels.
    Listen(ChannelLayout),
    /// The first of these starts the stream, and later ones change its limits. A player that only
    /// lists or starts apps sends none.
    Play(Limits),
    /// The player has lost its decoder, and needs a new epoch even if the picture stands still.
    Refresh,
    /// The desktop that the player runs on. It comes before [`Self::Listen`].
    Desktop(DesktopId),
    /// Whether the player draws the pointer, so that it wants its shapes and pictures without it.
    LocalPointer(bool),
    /// Whether the player sends its microphone.
    Microphone(bool),
    /// In place of [`Self::Play`], this asks for a few seconds of filler to measure the link with.
    MeasureLink,
    /// The user did something.
    Input(Input),
    /// The state of the player's lock keys, for the host to match.
    Locks(Locks),
    /// Whether the player wants the host's clipboard now: it shares it, and has the focus.
    ShareClipboard(bool),
    /// The player's clipboard holds this.
    Clipboard(ClipboardText),
    /// Pastes this once.
    Paste(ClipboardText),
    /// Starts an app from the host's list, unless it runs already.
    StartApp(AppName),
    /// Ends an app that the host has started.
    EndApp(AppName),
}

impl ToHost {
    /// The message as it travels.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let out = &mut bytes;
        match self {
            Self::Ready => out.put_u8(READY),
            Self::Listen(layout) => out.put_slice(&[LISTEN, *layout as u8]),
            Self::Play(limits) => {
                out.put_u8(PLAY);
                limits.write(out);
            }
            Self::Refresh => out.put_u8(REFRESH),
            Self::Desktop(desktop) => {
                out.put_u8(DESKTOP);
                out.put_u128(desktop.0);
            }
            Self::LocalPointer(on) => out.put_slice(&[LOCAL_POINTER, u8::from(*on)]),
            Self::Microphone(on) => out.put_slice(&[MICROPHONE, u8::from(*on)]),
            Self::MeasureLink => out.put_u8(MEASURE_LINK),
            Self::Input(event) => input::write(*event, out),
            Self::Locks(locks) => out.put_slice(&[LOCKS, pack_flags([locks.caps, locks.num])]),
            Self::ShareClipboard(on) => out.put_slice(&[SHARE_CLIPBOARD, u8::from(*on)]),
            Self::Clipboard(text) => {
                out.put_u8(CLIPBOARD);
                text.write(out);
            }
            Self::Paste(text) => {
                out.put_u8(PASTE);
                text.write(out);
            }
            Self::StartApp(name) => {
                out.put_u8(START_APP);
                name.write(out);
            }
            Self::EndApp(name) => {
                out.put_u8(END_APP);
                name.write(out);
            }
        }
        bytes
    }

    /// Reads a message.
    pub fn parse(mut bytes: &[u8]) -> Result<Self, Malformed> {
        let bytes = &mut bytes;
        Ok(match bytes.try_get_u8()? {
            READY => Self::Ready,
            LISTEN => Self::Listen(ChannelLayout::parse(bytes.try_get_u8()?)?),
            PLAY => Self::Play(Limits::read(bytes)?),
            REFRESH => Self::Refresh,
            DESKTOP => Self::Desktop(DesktopId(bytes.try_get_u128()?)),
            LOCAL_POINTER => Self::LocalPointer(bytes.try_get_u8()? != 0),
            MICROPHONE => Self::Microphone(bytes.try_get_u8()? != 0),
            MEASURE_LINK => Self::MeasureLink,
            LOCKS => {
                let [caps, num] = unpack_flags(bytes.try_get_u8()?);
                Self::Locks(Locks { caps, num })
            }
            SHARE_CLIPBOARD => Self::ShareClipboard(bytes.try_get_u8()? != 0),
            CLIPBOARD => Self::Clipboard(ClipboardText::read(bytes)?),
            PASTE => Self::Paste(ClipboardText::read(bytes)?),
            START_APP => Self::StartApp(AppName::read(bytes)?),
            END_APP => Self::EndApp(AppName::read(bytes)?),
            kind => Self::Input(input::read(kind, bytes)?),
        })
    }

    /// Sends the message. Text goes on the bulk stream, where no key waits behind it.
    #[cfg(feature = "quic")]
    pub fn send(&self, player: &ondine_transport::Player) -> ondine_transport::Result<()> {
        let bytes = self.to_bytes();
        match self {
            Self::Clipboard(_) | Self::Paste(_) => player.send_bulk(bytes[0], &bytes),
            _ => player.send_message(&bytes),
        }
    }
}
