//! What this player wants of its host, from its settings and its window.

use ondine_stream::Wishes;

use crate::connection::Connection;
use crate::frontend::Frontend;

pub fn of(frontend: &Frontend<'_>, connection: &Connection) -> Wishes {
    let (settings, window) = (frontend.viewer.settings(), frontend.viewer.window_state());
    let mut limits = settings.limits;
    if let Some(window) = window {
        limits.size = limits.size.or(window.screen_size);
        limits.refresh_rate = window.refresh_rate.filter(|_| limits.frame_rate.is_none());
    }
    // Until its offer comes, a host is taken for the usual kind, to spare it a change of capture.
    let takes_input = connection.offer.as_ref().is_none_or(|offer| offer.input);
    Wishes {
        limits,
        sound: settings.sound,
        draws_pointer: takes_input && window.is_some_and(|window| !window.captures_pointer),
        shares_clipboard: settings.clipboard
            && connection.offers(|offer| offer.clipboard)
            && frontend.controls.activation().is_some(),
        sends_microphone: settings.microphone && connection.offers(|offer| offer.microphone),
    }
}
