//! Advice for the errors of hosts and players.

use std::error::Error;

use super::{Cure, media};

pub fn cure(cause: &(dyn Error + 'static)) -> Option<Cure> {
    cause.downcast_ref().and_then(host).or_else(|| cause.downcast_ref().and_then(player))
}

fn host(error: &ondine_host::Error) -> Option<Cure> {
    match error {
        ondine_host::Error::Media(error) => media::cure(error),
        _ => None,
    }
}

fn player(error: &ondine_player::Error) -> Option<Cure> {
    match error {
        ondine_player::Error::Media(error) => media::cure(error),
        _ => None,
    }
}
