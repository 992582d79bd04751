//! What a host can do for a player, told before the player asks.

use bytes::{Buf, BufMut};

use crate::message::{pack_flags, unpack_flags};
use crate::{App, AppName, Limits, MAX_APPS, Malformed};

/// What a host can do for a player.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offer {
    /// The host's own limits, under which the player's apply.
    pub limits: Limits,
    /// Whether it takes keys, mouse and gamepads.
    pub input: bool,
    /// Whether its source has sound.
    pub sound: bool,
    /// Whether it shares its clipboard.
    pub clipboard: bool,
    /// Whether it takes a microphone.
    pub microphone: bool,
    /// The programs that it can start. Only the first [`MAX_APPS`] travel.
    pub apps: Vec<App>,
}

impl Offer {
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        self.limits.write(out);
        out.put_u8(pack_flags([self.input, self.sound, self.clipboard, self.microphone]));
        let apps = self.apps.iter().take(MAX_APPS);
        out.put_u16(apps.len() as u16);
        for app in apps {
            out.put_u8(pack_flags([app.running]));
            app.name.write(out);
        }
    }

    pub(crate) fn read(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        let limits = Limits::read(bytes)?;
        let [input, sound, clipboard, microphone] = unpack_flags(bytes.try_get_u8()?);
        let count = bytes.try_get_u16()?.into();
        Malformed::check_range("count of apps", count, 0..=MAX_APPS)?;
        let app = |_| {
            let [running] = unpack_flags(bytes.try_get_u8()?);
            Ok(App { name: AppName::read(bytes)?, running })
        };
        let apps = (0..count).map(app).collect::<Result<_, Malformed>>()?;
        Ok(Self { limits, input, sound, clipboard, microphone, apps })
    }
}
