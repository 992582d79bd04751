//! What the player wants of its host. A host forgets all of it with each connection.

use ondine_stream::{DesktopId, Limits, ToHost};

use crate::ChannelLayout;
use crate::connection::Connection;
use crate::frontend::Frontend;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Wishes {
    pub limits: Limits,
    pub sound: Option<ChannelLayout>,
    pub draws_pointer: bool,
    pub shares_clipboard: bool,
    pub sends_microphone: bool,
}

impl Wishes {
    pub fn of(frontend: &Frontend<'_>, connection: &Connection) -> Self {
        let (settings, window) = (frontend.viewer.settings(), frontend.viewer.window_state());
        let mut limits = settings.limits;
        if let Some(window) = window {
            limits.size = limits.size.or(window.screen_size);
            limits.refresh_rate = window.refresh_rate.filter(|_| limits.frame_rate.is_none());
        }
        // Until its offer comes, a host is taken for the usual kind, to spare it a change of capture.
        let takes_input = connection.offer.as_ref().is_none_or(|offer| offer.input);
        Self {
            limits,
            sound: settings.sound,
            draws_pointer: takes_input && window.is_some_and(|window| !window.captures_pointer),
            shares_clipboard: settings.clipboard
                && connection.offers(|offer| offer.clipboard)
                && frontend.controls.activation().is_some(),
            sends_microphone: settings.microphone && connection.offers(|offer| offer.microphone),
        }
    }

    /// The messages that bring a host from what it was `told` to these wishes.
    pub fn messages(self, told: Option<Self>) -> impl Iterator<Item = ToHost> {
        let old = told.unwrap_or_default();
        let messages = [
            told.is_none().then(DesktopId::current).flatten().map(ToHost::Desktop),
            (self.draws_pointer != old.draws_pointer)
                .then_some(ToHost::LocalPointer(self.draws_pointer)),
            (told.is_none() || self.limits != old.limits).then_some(ToHost::Play(self.limits)),
            // The receiver asks for sound when it has shown a picture, so only a change is sent here.
            self.sound.filter(|_| told.is_some() && self.sound != old.sound).map(ToHost::Listen),
            (self.shares_clipboard != old.shares_clipboard)
                .then_some(ToHost::ShareClipboard(self.shares_clipboard)),
            (self.sends_microphone != old.sends_microphone)
                .then_some(ToHost::Microphone(self.sends_microphone)),
        ];
        messages.into_iter().flatten()
    }
}

#[test]
fn a_new_connection_hears_everything_and_an_old_one_only_changes() {
    let wishes = Wishes { draws_pointer: true, sends_microphone: true, ..Wishes::default() };
    let messages = |wishes: Wishes, told| {
        Vec::from_iter(wishes.messages(told).filter(|it| !matches!(it, ToHost::Desktop(_))))
    };
    let all = [ToHost::LocalPointer(true), ToHost::Play(wishes.limits), ToHost::Microphone(true)];
    assert_eq!(messages(wishes, None), all);
    assert_eq!(messages(wishes, Some(wishes)), []);
    let limits = Limits { bitrate: Some(5_000_000), ..wishes.limits };
    let changed = Wishes { limits, sends_microphone: false, ..wishes };
    assert_eq!(messages(changed, Some(wishes)), [ToHost::Play(limits), ToHost::Microphone(false)]);
}
