//! Why a part of the stream is missing. Each reason reads as a sentence for the player's user.

use bytes::{Buf, BufMut};

use crate::Malformed;

/// What is missing from a stream, and why. Each connection starts with the default: nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// Why no pictures come.
    pub picture: Option<NoPicture>,
    /// Why keys and mouse do nothing.
    pub input: Option<NoInput>,
    /// Why gamepads do nothing.
    pub gamepads: Option<NoInput>,
    /// Why no sound comes.
    pub sound: Option<NoSound>,
    /// Why the player's microphone is not heard.
    pub microphone: Option<NoMicrophone>,
}

/// Why a host sends no pictures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum NoPicture {
    #[error("The host has no picture to send")]
    Other = 1,
    #[error("Waiting for someone at the host to allow screen sharing")]
    AwaitingConsent = 2,
    #[error("Screen sharing was refused at the host")]
    ConsentRefused = 3,
    #[error("The host's screen is locked")]
    Locked = 4,
    #[error("The host's monitor is off or unplugged")]
    NoMonitor = 5,
    #[error("The host cannot capture its screen at the moment")]
    CaptureFailed = 6,
    #[error("The host cannot encode at the moment")]
    EncoderFailed = 7,
    #[error("Someone at the host has stopped the sharing")]
    Stopped = 8,
    #[error("The host is locked, or asks for a permission that only someone there can give")]
    SecureDesktop = 9,
}

/// Why a host does not act on input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum NoInput {
    #[error("The host takes no input")]
    Other = 1,
    #[error("The host is view-only")]
    ViewOnly = 2,
    #[error("Waiting for someone at the host to allow remote control")]
    AwaitingConsent = 3,
    #[error("The host lacks the permission to pass on input")]
    NotPermitted = 4,
    #[error("The host has no way to pass on input")]
    Unavailable = 5,
    #[error("Someone at the host has turned down remote control")]
    Refused = 6,
    #[error(
        "The host takes no input while it is locked, or while an administrator's window is in front"
    )]
    Protected = 7,
    #[error("The host needs the ViGEmBus driver")]
    NoViGEm = 8,
}

/// Why a host sends no sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum NoSound {
    #[error("The host cannot capture its sound")]
    Other = 1,
    #[error("The host's sound server is not running")]
    NoServer = 2,
    #[error("The sound is off, since it would echo on the host's own desktop")]
    SameDesktop = 3,
    #[error("The sound is off while the host's screen is not shared")]
    NotShared = 4,
}

/// Why a host's programs do not hear the player's microphone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum NoMicrophone {
    #[error("The host cannot offer the microphone to its programs")]
    Other = 1,
}

impl Status {
    pub(crate) fn write(self, out: &mut Vec<u8>) {
        out.put_u8(self.picture.map_or(0, |reason| reason as u8));
        out.put_u8(self.input.map_or(0, |reason| reason as u8));
        out.put_u8(self.gamepads.map_or(0, |reason| reason as u8));
        out.put_u8(self.sound.map_or(0, |reason| reason as u8));
        out.put_u8(self.microphone.map_or(0, |reason| reason as u8));
    }

    /// A reason from a later release reads as `Other`.
    pub(crate) fn read(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        Ok(Self {
            picture: NoPicture::from_code(bytes.try_get_u8()?),
            input: NoInput::from_code(bytes.try_get_u8()?),
            gamepads: NoInput::from_code(bytes.try_get_u8()?),
            sound: NoSound::from_code(bytes.try_get_u8()?),
            microphone: (bytes.try_get_u8()? != 0).then_some(NoMicrophone::Other),
        })
    }
}

impl NoPicture {
    fn from_code(code: u8) -> Option<Self> {
        use NoPicture::*;
        let known = [
            AwaitingConsent,
            ConsentRefused,
            Locked,
            NoMonitor,
            CaptureFailed,
            EncoderFailed,
            Stopped,
            SecureDesktop,
        ];
        (code != 0).then(|| known.into_iter().find(|&it| it as u8 == code).unwrap_or(Other))
    }
}

impl NoInput {
    fn from_code(code: u8) -> Option<Self> {
        use NoInput::*;
        let known =
            [ViewOnly, AwaitingConsent, NotPermitted, Unavailable, Refused, Protected, NoViGEm];
        (code != 0).then(|| known.into_iter().find(|&it| it as u8 == code).unwrap_or(Other))
    }
}

impl NoSound {
    fn from_code(code: u8) -> Option<Self> {
        use NoSound::*;
        let known = [NoServer, SameDesktop, NotShared];
        (code != 0).then(|| known.into_iter().find(|&it| it as u8 == code).unwrap_or(Other))
    }
}
