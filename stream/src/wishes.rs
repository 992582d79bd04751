//! What a player wants of its host. A host forgets all of it with each connection.

use crate::sound::ChannelLayout;
use crate::{DesktopId, Limits, ToHost};

/// What a player wants of its host.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Wishes {
    /// The most that it wants of the stream.
    pub limits: Limits,
    /// The channels that it plays, if any.
    pub sound: Option<ChannelLayout>,
    /// Whether it draws the pointer itself.
    pub draws_pointer: bool,
    /// Whether it wants the host's clipboard now.
    pub shares_clipboard: bool,
    /// Whether it sends its microphone.
    pub sends_microphone: bool,
}

impl Wishes {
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
