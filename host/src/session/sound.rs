//! A player's threads for the host's sound and for its own microphone.

use std::sync::atomic::Ordering;

use ondine_stream::sound::{ChannelLayout, Encoder};

use super::{PlayerSession, RETRY_INTERVAL};
use crate::sound::SoundSource;
use crate::source::FileSound;
use crate::{Desktop, Error, POLL_INTERVAL, Permission, SourceChoice, lock};

impl PlayerSession<'_> {
    /// A desktop's sound is opened again whenever its server comes back, or the player wants other
    /// channels.
    pub(super) fn send_sound(&self) {
        match &self.host.settings.source {
            SourceChoice::Screen(desktop) => loop {
                if let Err(error) = self.send_desktop_sound(desktop) {
                    self.status.sound(Err(error));
                }
                if !self.pause(RETRY_INTERVAL) {
                    return;
                }
            },
            SourceChoice::File { path, .. } => self.status.sound(self.send_file_sound(path)),
            SourceChoice::Demo => {}
        }
    }

    fn send_desktop_sound(&self, desktop: &Desktop) -> Result<(), Error> {
        self.check_consent(Permission::Screen)?;
        let wanted = || *lock(&self.sound_layout);
        let layout = wanted();
        let is_wanted = || wanted() == layout && self.check_consent(Permission::Screen).is_ok();
        self.encode_sound(&mut *desktop.sound(layout)?, layout, is_wanted)
    }

    fn send_file_sound(&self, path: &std::path::Path) -> Result<(), Error> {
        let Some(mut sound) = FileSound::open(path, self.playhead.clone())? else { return Ok(()) };
        self.encode_sound(&mut sound, ChannelLayout::Stereo, || true)
    }

    fn encode_sound(
        &self,
        source: &mut dyn SoundSource,
        layout: ChannelLayout,
        is_wanted: impl Fn() -> bool,
    ) -> Result<(), Error> {
        let mut encoder = Encoder::new(layout)?;
        while is_wanted() && !self.is_over() {
            let samples = source.read(POLL_INTERVAL)?;
            if !samples.is_empty() {
                self.status.sound(Ok(()));
            }
            // A packet that cannot be sent counts as lost, and the player conceals those.
            encoder.push(&samples, |packet: &[u8]| drop(self.session.send_audio(packet)))?;
        }
        Ok(())
    }

    /// The host has the microphone as a source only while the player sends it.
    pub(super) fn receive_microphone(&self, desktop: &Desktop) {
        while self.pause(POLL_INTERVAL) {
            if !self.takes_microphone() {
                self.status.update(|status| status.microphone = None);
            } else if let Err(error) = self.feed_microphone(desktop) {
                self.status.microphone(Err(error));
                self.pause(RETRY_INTERVAL);
            }
        }
    }

    fn takes_microphone(&self) -> bool {
        self.wants_microphone.load(Ordering::Relaxed) && self.may_control()
    }

    fn feed_microphone(&self, desktop: &Desktop) -> Result<(), Error> {
        let mut microphone = desktop.microphone()?;
        self.status.microphone(Ok(()));
        // What arrived before now is too old to be heard.
        while self.session.next_audio(std::time::Duration::ZERO).is_some() {}
        while self.takes_microphone() && !self.is_over() {
            if let Some(packet) = self.session.next_audio(POLL_INTERVAL) {
                microphone.push(&packet)?;
            }
        }
        Ok(())
    }
}
