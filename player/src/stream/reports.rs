//! Telling the user of each state of the host and the window, once.

use std::collections::HashSet;
use std::sync::Arc;

use ondine_stream::{Pointer, Status};

use crate::connection::Connection;
use crate::frontend::Frontend;
use crate::window::Message;

const MENU_HINT: &str =
    "Menu: Ctrl+Alt+Shift+M, LB+RB+Select+Start, or rest the pointer at the top centre";
const CAPTURE_HINT: &str = "The mouse and the keyboard are captured. Ctrl+Alt+Shift+Z frees them, and the mouse's three buttons together open the menu";
const GRAB_HINT: &str = "Every key goes to the host. Ctrl+Alt+Shift+F leaves fullscreen";

#[derive(Default)]
pub struct Reporter {
    /// What was last said to be missing. A new connection to the same host does not repeat it.
    status: Status,
    /// The sentences that are said only once in a stream.
    said: HashSet<&'static str>,
    /// The connection on which the capture's way out was shown. The next one captures the mouse anew.
    captured_on: Option<u64>,
    pointer: Option<Arc<Pointer>>,
}

impl Reporter {
    pub fn report(&mut self, frontend: &mut Frontend<'_>, connection: &Connection) {
        self.report_status(frontend, connection);
        let settings = frontend.viewer.settings();
        if let Some(offer) = &connection.offer {
            for (is_refused, text) in [
                (settings.clipboard && !offer.clipboard, "This host does not share its clipboard"),
                (settings.microphone && !offer.microphone, "This host takes no microphone"),
            ] {
                if is_refused && self.said.insert(text) {
                    frontend.warn(text.into());
                }
            }
        }

        let Some(window) = frontend.viewer.window_state() else { return };
        let captured_on = window.captures_pointer.then_some(connection.number);
        if std::mem::replace(&mut self.captured_on, captured_on) != captured_on
            && window.captures_pointer
        {
            frontend.viewer.announce(CAPTURE_HINT);
        }
        if frontend.has_launcher() && self.said.insert(MENU_HINT) {
            frontend.viewer.announce(MENU_HINT);
        }
        if window.has_keyboard && !window.captures_pointer && self.said.insert(GRAB_HINT) {
            frontend.viewer.announce(GRAB_HINT);
        }
        if !self.pointer.as_ref().is_some_and(|told| Arc::ptr_eq(told, &connection.pointer)) {
            let pointer = self.pointer.insert(connection.pointer.clone());
            frontend.viewer.tell_window(Message::HostPointer(pointer.clone()));
        }
    }

    fn report_status(&mut self, frontend: &mut Frontend<'_>, connection: &Connection) {
        let Some(new) = connection.status else { return };
        let old = std::mem::replace(&mut self.status, new);
        // The window shows this one for as long as it lasts.
        if let Some(reason) = new.picture.filter(|_| new.picture != old.picture) {
            tracing::warn!("{reason}");
        }
        new.news_since(old).for_each(|news| frontend.warn(news));
    }
}

/// What a connected player is waiting for, if anything.
pub fn waiting(connection: &Connection, has_shown: bool) -> Option<String> {
    let reason = connection.status.and_then(Status::awaited);
    reason.or_else(|| (!has_shown).then(|| "Waiting for the first picture…".into()))
}
