//! MTU black hole detection (RFC 8899): notices a path that has begun to drop full-sized packets.
//!
//! QUIC has its own, but it takes any burst of loss that includes a short packet for congestion. A
//! router drops a segmented batch whole, together with the frame's short last slice, so QUIC can
//! take seconds to notice.

/// Every path takes datagrams up to this size on the wire, over either version of IP.
const SAFE_BYTES: u64 = 1200 + 48;
/// It is a black hole once large datagrams have been lost and a smaller one has then arrived this
/// many times, with no large one getting through. Other kinds of loss next to never do that.
const ROUNDS: u32 = 3;

#[derive(Default)]
pub(super) struct BlackHoleDetector {
    /// The smallest of the large datagrams that were lost since one as large arrived.
    smallest_lost: Option<u64>,
    /// Whether any has been lost since a smaller one last arrived.
    has_lost: bool,
    rounds: u32,
}

impl BlackHoleDetector {
    /// Takes each datagram in turn, with whether it arrived.
    pub fn observe(&mut self, bytes: u64, received: bool) {
        if !received && bytes > SAFE_BYTES {
            self.smallest_lost = Some(self.smallest_lost.map_or(bytes, |least| least.min(bytes)));
            self.has_lost = true;
        } else if received && self.smallest_lost.is_some_and(|lost| bytes >= lost) {
            *self = Self::default();
        } else if received {
            self.rounds += u32::from(std::mem::take(&mut self.has_lost));
        }
    }

    /// Whether the path has shrunk. It says so once.
    pub fn take_detection(&mut self) -> bool {
        let has_shrunk = self.rounds >= ROUNDS;
        if has_shrunk {
            *self = Self::default();
        }
        has_shrunk
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loss_that_spares_no_large_datagram_is_a_smaller_path() {
        // A frame that is dropped whole with its short last slice, and then a status.
        let dropped = [(1450, false), (1450, false), (700, false), (70, true)];
        let policed = [(1450, true), (1450, false), (700, true), (70, true)];
        let outage = [(1450, false), (70, false)];
        for (frame, has_shrunk) in [(&dropped[..], true), (&policed, false), (&outage, false)] {
            let mut detector = BlackHoleDetector::default();
            for &(bytes, received) in frame.iter().cycle().take(3 * frame.len()) {
                assert!(!detector.take_detection());
                detector.observe(bytes, received);
            }
            assert_eq!(detector.take_detection(), has_shrunk);
        }
    }
}
