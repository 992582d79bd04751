//! What each end knows about the link.

use std::time::Duration;

/// The host's view of one player. Counts run from the start of the session.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SenderStats {
    /// The present round trip.
    pub round_trip: Duration,
    /// The part of it spent in queues on the way to the player.
    pub queue_delay: Duration,
    /// The rate that the host aims at, in bit/s on the wire.
    pub target_bitrate: u64,
    /// The share of datagrams lately lost.
    pub loss: f32,
    /// Frames put on the wire.
    pub frames_sent: u64,
    /// Frames that were given no budget.
    pub frames_skipped: u64,
    /// Frames that were handed in and went stale before their turn.
    pub frames_dropped: u64,
    /// Slices put on the wire, parity and resent ones included.
    pub slices_sent: u64,
    /// Slices that the player reported lost.
    pub slices_lost: u64,
    /// Slices sent again.
    pub slices_resent: u64,
    /// Datagrams that this machine dropped: the path had shrunk, or the socket refused them.
    pub datagrams_dropped: u64,
    /// The bytes of the frames sent.
    pub frame_bytes: u64,
    /// Bytes of parity slices, with their headers.
    pub parity_bytes: u64,
    /// Every byte sent, with UDP and IP headers.
    pub wire_bytes: u64,
}

/// The player's view. Counts run on through reconnections.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct LinkStats {
    /// The present round trip.
    pub round_trip: Duration,
    /// The part of it spent in queues on the way from the host.
    pub queue_delay: Duration,
    /// What arrived in the last half second, in bit/s on the wire.
    pub bitrate: u64,
    /// The rate that the host aims at, in bit/s on the wire.
    pub target_bitrate: u64,
    /// The share of datagrams lately lost.
    pub loss: f32,
    /// Parity's share of what lately arrived.
    pub parity: f32,
    /// Frames put together whole, repaired ones included.
    pub frames_whole: u64,
    /// Whole frames that needed parity or resending.
    pub frames_repaired: u64,
    /// Frames that stayed in fragments.
    pub frames_partial: u64,
    /// Frames of either kind that a newer one replaced before they were taken.
    pub frames_dropped: u64,
    /// Slices that arrived, parity and resent ones included.
    pub slices_received: u64,
    /// Resent slices that arrived.
    pub slices_resent: u64,
}
