//! Decides which sessions are dead, so that a new player can have their place.
//!
//! A player that is killed does not close its connection, which would last until QUIC times out.

use std::time::Instant;

use super::client::ClientId;
use crate::Fingerprint;

pub(super) const MAX_PLAYERS: usize = 16;

/// What is known of whether a session's player is still there.
#[derive(Clone, Copy)]
pub(super) struct Liveness<'a> {
    pub id: ClientId,
    pub player: &'a Fingerprint,
    pub admitted: Instant,
    pub last_heard: Instant,
    pub is_silent: bool,
}

pub(super) enum Availability {
    Free,
    /// This session is dead, and its place can be had.
    Replace(ClientId),
    /// Some session has yet to answer or fall silent.
    Undecided,
    /// Every session has been heard from since the player asked.
    Full,
}

/// Whether there is a place for `player`, which asked for one at `asked`.
pub(super) fn availability(
    sessions: &[Liveness],
    player: &Fingerprint,
    asked: Instant,
) -> Availability {
    if sessions.len() < MAX_PLAYERS {
        return Availability::Free;
    }
    let silent = sessions.iter().filter(|session| session.is_silent);
    // The same player's old sessions are replaced first, and then the one silent for longest.
    match silent.min_by_key(|session| (session.player != player, session.last_heard)) {
        Some(dead) => Availability::Replace(dead.id),
        None if sessions.iter().all(|session| session.last_heard > asked) => Availability::Full,
        None => Availability::Undecided,
    }
}

/// The sessions that have been silent ever since their player connected anew. One key may serve
/// several players at once, so a session that has been heard since then is left alone.
pub(super) fn superseded<'a>(sessions: &'a [Liveness]) -> impl Iterator<Item = ClientId> + 'a {
    let is_superseded = |old: &&Liveness| {
        let is_successor = |new: &Liveness| new.id > old.id && new.player == old.player;
        old.is_silent
            && sessions.iter().any(|new| is_successor(new) && new.admitted >= old.last_heard)
    };
    sessions.iter().filter(is_superseded).map(|session| session.id)
}
