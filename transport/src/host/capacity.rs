//! Decides which sessions are dead, and so give way to a player that wants a place.
//!
//! A player that is killed says no farewell, and its connection would last until QUIC times out.

use std::time::Instant;

use super::node::Id;
use crate::Fingerprint;

pub(super) const MAX_PLAYERS: usize = 16;

/// What is known of whether a session's player is still there.
#[derive(Clone, Copy)]
pub(super) struct Liveness<'a> {
    pub id: Id,
    pub player: &'a Fingerprint,
    pub admitted: Instant,
    pub last_heard: Instant,
    pub is_silent: bool,
}

pub(super) enum Vacancy {
    Free,
    /// This session is dead, and its place can be had.
    Replace(Id),
    /// Some session has yet to answer or fall silent.
    Undecided,
    None,
}

/// Whether there is a place for `player`, which asked for one at `asked`.
pub(super) fn vacancy(sessions: &[Liveness], player: &Fingerprint, asked: Instant) -> Vacancy {
    if sessions.len() < MAX_PLAYERS {
        return Vacancy::Free;
    }
    let silent = sessions.iter().filter(|session| session.is_silent);
    // The player's own go first, and then the one that has been silent longest.
    match silent.min_by_key(|session| (session.player != player, session.last_heard)) {
        Some(dead) => Vacancy::Replace(dead.id),
        None if sessions.iter().all(|session| session.last_heard > asked) => Vacancy::None,
        None => Vacancy::Undecided,
    }
}

/// The sessions that have been silent ever since their player connected anew. One key may serve
/// several players at once, so a session that has been heard since then is left alone.
pub(super) fn superseded<'a>(sessions: &'a [Liveness]) -> impl Iterator<Item = Id> + 'a {
    let is_superseded = |old: &&Liveness| {
        let is_successor = |new: &Liveness| new.id > old.id && new.player == old.player;
        old.is_silent
            && sessions.iter().any(|new| is_successor(new) && new.admitted >= old.last_heard)
    };
    sessions.iter().filter(is_superseded).map(|session| session.id)
}
