//! Keeping time going where a transport stream's clock restarts.

use ffmpeg_next::{Packet, Rational, Rescale};

use super::NANOSECONDS;
use super::demux::bounded;

/// How far a track may run into the next recording's time and still be taken as part of that splice.
const SPLICE_TOLERANCE_NS: i64 = 500_000_000;

/// Transport streams may be put end to end, and their clock then starts again. This makes it go on.
#[derive(Default)]
pub struct Splices {
    tracks: Vec<SplicedTrack>,
    /// The offset chosen by the first track to cross the latest splice, which keeps the rest in step.
    latest_ns: i64,
}

#[derive(Clone, Copy, Default)]
struct SplicedTrack {
    offset_ns: i64,
    /// The last packet's decoding time and its end, with the offset.
    last: Option<(i64, i64)>,
}

impl Splices {
    pub fn straighten(&mut self, packet: &mut Packet, time_base: Rational) {
        if self.tracks.len() <= packet.stream() {
            self.tracks.resize(packet.stream() + 1, SplicedTrack::default());
        }
        let track = &mut self.tracks[packet.stream()];
        if let Some(dts) = packet.dts() {
            let [time, duration] = [dts, packet.duration()]
                .map(|ticks| bounded(ticks.rescale(time_base, NANOSECONDS), 1));
            if let Some((_, end)) = track.last.filter(|&(last, _)| time + track.offset_ns < last) {
                let follows = track.offset_ns != self.latest_ns
                    && time + self.latest_ns > end - SPLICE_TOLERANCE_NS;
                if !follows {
                    self.latest_ns = bounded(end - time, 1);
                }
                track.offset_ns = self.latest_ns;
            }
            track.last = Some((time + track.offset_ns, time + track.offset_ns + duration));
        }
        let offset = track.offset_ns.rescale(NANOSECONDS, time_base);
        packet.set_pts(packet.pts().map(|pts| pts.saturating_add(offset)));
        packet.set_dts(packet.dts().map(|dts| dts.saturating_add(offset)));
    }
}
