//! What a player tells its user of the host's [`Status`].

use crate::{NoInput, Status};

impl Status {
    /// A sentence for each kind of input, for sound and for the microphone, that has gone missing since `old`.
    pub fn news_since(self, old: Self) -> impl Iterator<Item = String> {
        let input = self.input.filter(|_| self.input != old.input);
        let is_news = self.gamepads != old.gamepads && self.gamepads != self.input;
        let gamepads = self.gamepads.filter(|_| is_news);
        let sound = self.sound.filter(|_| self.sound != old.sound);
        let microphone = self.microphone.filter(|_| self.microphone != old.microphone);
        let news = [
            input.map(|reason| reason.to_string()),
            gamepads.map(|reason| format!("Gamepads will not work. {reason}")),
            sound.map(|reason| reason.to_string()),
            microphone.map(|reason| reason.to_string()),
        ];
        news.into_iter().flatten()
    }

    /// What the player is waiting for, to be shown for as long as it lasts.
    pub fn awaited(self) -> Option<String> {
        let consent = self.input.filter(|&reason| reason == NoInput::AwaitingConsent);
        self.picture.map(|it| it.to_string()).or_else(|| consent.map(|it| it.to_string()))
    }
}
