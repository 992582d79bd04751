//! Timestamp discontinuities, which occur where transport streams were joined end to end.

use ffmpeg_next::{Packet, Rational, Rescale};

use super::time::{Interval, NANOSECONDS, clamp_ns, to_nanoseconds};

/// The tracks of a recording do not end at quite the same time. A track takes the offset that
/// another has chosen if that makes it overlap its own past by less than this.
const OVERLAP_TOLERANCE_NS: i64 = 500_000_000;

/// Adds an offset to the timestamps after each point where they jump back, so that they keep
/// rising.
#[derive(Default)]
pub struct Discontinuities {
    tracks: Vec<TrackClock>,
    /// The offset that was chosen by the first track to reach the latest discontinuity. The other
    /// tracks use it too, which keeps them in sync.
    latest_ns: i64,
}

#[derive(Clone, Copy, Default)]
struct TrackClock {
    offset_ns: i64,
    /// The last packet's decoding time and its end, with the offset.
    last: Option<Interval>,
}

impl Discontinuities {
    pub fn correct(&mut self, packet: &mut Packet, time_base: Rational) {
        if self.tracks.len() <= packet.stream() {
            self.tracks.resize(packet.stream() + 1, TrackClock::default());
        }
        let track = &mut self.tracks[packet.stream()];
        if let Some(dts) = packet.dts() {
            let [time, duration] =
                [dts, packet.duration()].map(|ticks| to_nanoseconds(ticks, time_base));
            if let Some(Interval { end, .. }) =
                track.last.filter(|last| time + track.offset_ns < last.start)
            {
                let follows = track.offset_ns != self.latest_ns
                    && time + self.latest_ns > end - OVERLAP_TOLERANCE_NS;
                if !follows {
                    self.latest_ns = clamp_ns(end - time);
                }
                track.offset_ns = self.latest_ns;
            }
            let start = time + track.offset_ns;
            track.last = Some(Interval { start, end: start + duration });
        }
        let offset = track.offset_ns.rescale(NANOSECONDS, time_base);
        packet.set_pts(packet.pts().map(|pts| pts.saturating_add(offset)));
        packet.set_dts(packet.dts().map(|dts| dts.saturating_add(offset)));
    }
}
