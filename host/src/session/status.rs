//! Telling the player what is missing, and the host's user why. Each change is said once.

use std::io::ErrorKind;
use std::sync::Mutex;

use ondine_stream::{NoInput, NoMicrophone, NoPicture, NoSound, Status, ToPlayer};
use ondine_transport::Session;

use super::tell;
use crate::{Error, Permission, Warn, lock};

const PICTURE: &str = "the picture";

pub struct StatusReporter<'a> {
    session: &'a Session,
    status: Mutex<Status>,
    warn: Warn,
}

impl<'a> StatusReporter<'a> {
    pub fn new(session: &'a Session, warn: Warn) -> Self {
        Self { session, status: Mutex::default(), warn }
    }

    pub fn current(&self) -> Status {
        *lock(&self.status)
    }

    /// Tells the player of a change, and returns whether there was one.
    pub fn update(&self, change: impl FnOnce(&mut Status)) -> bool {
        let mut status = lock(&self.status);
        let before = *status;
        change(&mut status);
        if *status != before {
            tell(self.session, &ToPlayer::Status(*status));
        }
        *status != before
    }

    pub fn picture(&self, state: Result<(), Error>) {
        let reason = state.as_ref().err().map(no_picture);
        self.report(PICTURE, state, |status| status.picture = reason);
    }

    pub fn keyboard_and_mouse(&self, state: Result<(), Error>) {
        let reason = state.as_ref().err().map(no_input);
        self.report("keyboard and mouse", state, |status| status.input = reason);
    }

    pub fn gamepads(&self, state: Result<(), Error>) {
        let reason = state.as_ref().err().map(no_input);
        self.report("gamepads", state, |status| status.gamepads = reason);
    }

    pub fn sound(&self, state: Result<(), Error>) {
        let reason = state.as_ref().err().map(|error| match error {
            Error::Sound(cause) => match cause.downcast_ref() {
                Some(ondine_audio::Error::NoDevice | ondine_audio::Error::Device(_)) => {
                    NoSound::Other
                }
                _ => NoSound::NoServer,
            },
            error if is_not_shared(error) => NoSound::NotShared,
            _ => NoSound::Other,
        });
        self.report("sound", state, |status| status.sound = reason);
    }

    pub fn microphone(&self, state: Result<(), Error>) {
        let reason = state.is_err().then_some(NoMicrophone::Other);
        self.report("a microphone here", state, |status| status.microphone = reason);
    }

    fn report(&self, part: &str, state: Result<(), Error>, change: impl FnOnce(&mut Status)) {
        if self.update(change) {
            match state {
                Ok(()) => tracing::info!("{} now has {part}", self.session.name()),
                // That takes every part away, and is said once.
                Err(error) if is_not_shared(&error) && part != PICTURE => {}
                Err(error) => (self.warn)(error.into()),
            }
        }
    }
}

fn is_not_shared(error: &Error) -> bool {
    matches!(error, Error::SharingStopped | Error::PortalRefused(Permission::Screen))
}

pub fn no_picture(error: &Error) -> NoPicture {
    match error {
        Error::AwaitingConsent(_) => NoPicture::AwaitingConsent,
        Error::PortalRefused(_) => NoPicture::ConsentRefused,
        Error::SharingStopped => NoPicture::Stopped,
        Error::Locked => NoPicture::Locked,
        Error::SecureDesktop => NoPicture::SecureDesktop,
        Error::NoMonitor { .. } | Error::MonitorOff => NoPicture::NoMonitor,
        Error::Codec(_) | Error::Stream(_) => NoPicture::EncoderFailed,
        Error::Media(_) | Error::EmptyFile(_) | Error::NoPicture => NoPicture::Other,
        _ => NoPicture::CaptureFailed,
    }
}

fn no_input(error: &Error) -> NoInput {
    match error {
        Error::AwaitingConsent(_) => NoInput::AwaitingConsent,
        Error::PortalRefused(_) | Error::SharingStopped => NoInput::Refused,
        Error::Uinput { cause, .. } if cause.kind() == ErrorKind::PermissionDenied => {
            NoInput::NotPermitted
        }
        Error::SecureDesktop | Error::ElevatedWindow => NoInput::Protected,
        Error::NoViGEm => NoInput::NoViGEm,
        _ => NoInput::Unavailable,
    }
}
