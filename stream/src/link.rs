//! What the sender and the receiver need from the transport beneath them.

use ondine_transport::{Frame, ReceivedFrame, Result, StreamConfig};
#[cfg(feature = "quic")]
use ondine_transport::{Player, Session};
use web_time::Instant;

/// The host's end of a connection to one player.
pub trait HostLink {
    /// The time on this link's clock, which is virtual in a simulation.
    fn now(&self) -> Instant;

    /// Starts a new epoch, and returns the largest budget that a frame of it will get.
    fn set_stream(&mut self, stream: StreamConfig) -> Result<usize>;

    /// The next frame's budget in bytes, or none if the link has no room for a frame.
    fn budget(&mut self) -> Option<usize>;

    /// The numbers of the frames that the player has confirmed since the last call, in order.
    fn take_confirmations(&mut self) -> Vec<u64>;

    /// Sends a frame.
    fn send_frame(&mut self, frame: &Frame<'_>) -> Result<()>;
}

/// The player's end of a connection.
pub trait PlayerLink {
    /// Tells the host that this frame was decoded whole.
    fn confirm(&self, frame: &ReceivedFrame);

    /// Sends a message reliably and in order.
    fn send_message(&self, message: &[u8]) -> Result<()>;
}

#[cfg(feature = "quic")]
impl HostLink for Session {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn set_stream(&mut self, stream: StreamConfig) -> Result<usize> {
        Session::set_stream(self, stream)
    }

    fn budget(&mut self) -> Option<usize> {
        Session::budget(self)
    }

    fn take_confirmations(&mut self) -> Vec<u64> {
        Session::take_confirmations(self)
    }

    fn send_frame(&mut self, frame: &Frame<'_>) -> Result<()> {
        Session::send_frame(self, frame)
    }
}

#[cfg(feature = "quic")]
impl PlayerLink for Player {
    fn confirm(&self, frame: &ReceivedFrame) {
        Player::confirm(self, frame);
    }

    fn send_message(&self, message: &[u8]) -> Result<()> {
        Player::send_message(self, message)
    }
}
