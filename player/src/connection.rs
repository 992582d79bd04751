//! A connection, with what its host has last said of itself.

use std::sync::Arc;
use std::time::Duration;

use ondine_stream::{App, Offer, Pointer, Status, ToPlayer};
use ondine_transport::Player;

/// So many messages are read at a time, so that a host that never stops cannot hold up the window.
const BATCH: usize = 256;

#[derive(Clone)]
pub struct Connection {
    pub player: Player,
    /// Rises each time that the host admits the player, which then has to say what it wants again.
    pub number: u64,
    pub offer: Option<Offer>,
    /// What is missing from the stream, once the host has said so on this connection.
    pub status: Option<Status>,
    pub pointer: Arc<Pointer>,
}

impl Connection {
    pub fn new(player: Player) -> Self {
        let pointer = Arc::new(Pointer::InPicture);
        Self { player, number: 0, offer: None, status: None, pointer }
    }

    /// Takes in what the host has said, and returns the messages that are events and not state.
    pub fn read(&mut self) -> Vec<ToPlayer> {
        let mut events = Vec::new();
        for _ in 0..BATCH {
            let message = self.player.next_message(Duration::ZERO);
            // Asking after the message has come never takes a new connection's for an old one's.
            let number = self.player.connection_number();
            if number != self.number {
                // The offer goes too, since the host may have come back as view-only.
                *self = Self { number, ..Self::new(self.player.clone()) };
            }
            let Some(message) = message else { break };
            match ToPlayer::parse(&message) {
                Ok(ToPlayer::Offer(offer)) => self.offer = Some(offer),
                Ok(ToPlayer::Status(status)) => self.status = Some(status),
                Ok(ToPlayer::Pointer(pointer)) => self.pointer = Arc::new(pointer),
                Ok(event) => events.push(event),
                Err(error) => tracing::debug!("skipped a message from the host: {error}"),
            }
        }
        events
    }

    pub fn offers(&self, feature: fn(&Offer) -> bool) -> bool {
        self.offer.as_ref().is_some_and(feature)
    }

    pub fn apps(&self) -> &[App] {
        self.offer.as_ref().map_or(&[], |offer| &offer.apps)
    }
}
