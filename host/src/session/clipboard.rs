//! A player's clipboard thread. It has one because the program that holds copied text may take seconds
//! to hand it over.

use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use ondine_stream::{ClipboardText, ToPlayer};

use super::{PlayerSession, tell};
use crate::clipboard::Clipboard;
use crate::{Error, POLL_INTERVAL, Warning, lock};

/// How often the host's clipboard is read while it is shared.
const READ_INTERVAL: Duration = Duration::from_millis(200);
/// The time that a player which has just gained the focus has to send its text, which is the newer.
const PLAYERS_HEAD_START: Duration = Duration::from_millis(300);
/// The time that the desktop has to tell its programs of new text, before the keys that paste it.
const PASTE_DELAY: Duration = Duration::from_millis(100);

/// What the player has asked of the clipboard.
#[derive(Default)]
pub struct ClipboardRequests(Mutex<Requests>);

#[derive(Default)]
struct Requests {
    /// When to read the host's clipboard next. It is set only while the player shares its own.
    read_at: Option<Instant>,
    /// The player's text, which waits until then, since it may overtake the message that says so.
    text: Option<ClipboardText>,
    paste: Option<ClipboardText>,
    is_paste_ready: bool,
}

impl ClipboardRequests {
    pub fn share(&self, is_shared: bool) {
        lock(&self.0).read_at = is_shared.then(|| Instant::now() + PLAYERS_HEAD_START);
    }

    pub fn set_text(&self, text: ClipboardText) {
        lock(&self.0).text = Some(text);
    }

    pub fn paste(&self, text: ClipboardText) {
        lock(&self.0).paste = Some(text);
    }

    pub fn is_used(&self) -> bool {
        let requests = lock(&self.0);
        requests.read_at.is_some() || requests.paste.is_some()
    }

    /// Whether the keys that paste should be pressed now.
    pub fn take_ready_paste(&self) -> bool {
        std::mem::take(&mut lock(&self.0).is_paste_ready)
    }
}

impl Requests {
    fn take_text(&mut self) -> Option<ClipboardText> {
        self.read_at.and_then(|_| self.text.take())
    }

    fn take_read(&mut self) -> bool {
        let now = Instant::now();
        self.read_at
            .as_mut()
            .filter(|time| **time <= now)
            .map(|time| *time = now + READ_INTERVAL)
            .is_some()
    }
}

impl PlayerSession<'_> {
    /// The clipboard is part of remote control, so it stays closed while the desktop withholds that.
    pub(super) fn share_clipboard(&self, clipboard: &Clipboard) {
        let (mut last_text, mut has_warned) = (None, false);
        while self.pause(POLL_INTERVAL) {
            if self.has_control.load(Ordering::Relaxed)
                && let Err(error) = self.serve_clipboard(clipboard, &mut last_text)
                && !std::mem::replace(&mut has_warned, true)
            {
                (self.host.warn)(error.into());
            }
        }
    }

    /// `last_text` is what last passed either way, and so is not news to the player.
    fn serve_clipboard(
        &self,
        clipboard: &Clipboard,
        last_text: &mut Option<String>,
    ) -> Result<(), Error> {
        let requests = || lock(&self.clipboard.0);
        let text = requests().take_text();
        if let Some(text) = text {
            clipboard.set_text(last_text.insert(text.into_native()))?;
        }
        let paste = requests().paste.take();
        if let Some(text) = paste {
            clipboard.prepare_paste(last_text.insert(text.into_native()))?;
            let goes_on = self.pause(PASTE_DELAY);
            requests().is_paste_ready = goes_on;
        }
        if !requests().take_read() {
            return Ok(());
        }
        let is_news = |text: &String| last_text.as_ref() != Some(text);
        let Some(text) = clipboard.text()?.filter(is_news) else { return Ok(()) };
        // The player may have lost the focus, or sent newer text, during the reading.
        if matches!(*requests(), Requests { read_at: Some(_), text: None, .. }) {
            match ClipboardText::from_native(last_text.insert(text).clone()) {
                Ok(text) => tell(self.session, &ToPlayer::Clipboard(text)),
                Err(_) => (self.host.warn)(Warning::ClipboardTooLong),
            }
        }
        Ok(())
    }
}
