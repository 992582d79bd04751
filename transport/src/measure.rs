//! Measuring a real path. The host sends frames of filler as it would send video, under the same
//! rate control and ceiling, and the player notes how they arrive.

use std::{
    thread,
    time::{Duration, Instant},
};

use bytes::Bytes;

use crate::{
    Boundary, Frame, LinkStats, Player, Result, Session, State, StreamConfig, percentile,
    send::UTILISATION,
};

/// How long the host sends.
const DURATION: Duration = Duration::from_secs(6);
/// Rate control has found the path's capacity by this time, and only what follows is counted.
const WARM_UP: Duration = Duration::from_secs(2);
/// Frames that span less time than this say too little, because the host or the path went away.
const LEAST_COUNTED: Duration = Duration::from_secs(2);
/// How much longer than [`DURATION`] the player waits for a host that is slow to start or to finish.
const GRACE: Duration = Duration::from_secs(10);
const FRAME_INTERVAL: Duration = Duration::from_nanos(16_666_667);
/// What tells a stream of filler from one of video.
const PARAMETERS: &[u8] = b"filler";
/// The share of a coded picture that is coarse bands, which get parity of their own.
const COARSE_DIVISOR: usize = 12;

/// What a path did with the filler.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LinkMeasurement {
    /// The median rate that arrived, in bit/s on the wire.
    pub bitrate: u64,
    /// The part of it that was frames, and not headers, parity or resending.
    pub frame_bitrate: u64,
    /// The share of datagrams lost.
    pub loss: f64,
    /// The share of the frames that arrived which were whole, after repair.
    pub whole: f64,
    /// The round trip with empty queues.
    pub round_trip: Duration,
    /// The median time from a frame's first slice leaving to the frame being put together.
    pub latency: Duration,
    /// The 99th percentile of that time.
    pub latency_p99: Duration,
    /// The mean difference between that time for one frame and for the next.
    pub jitter: Duration,
}

impl LinkMeasurement {
    /// The path's capacity in bit/s, if it is what held the rate down. Rate control leaves a fixed
    /// share of it unused.
    pub fn capacity(&self) -> u64 {
        (self.bitrate as f64 / UTILISATION) as u64
    }
}

/// Sends filler for six seconds or until `is_over`, and then finishes the session.
pub fn send_filler(session: &Session, is_over: impl Fn() -> bool) -> Result<()> {
    let largest = session.set_stream(StreamConfig {
        parameters: Bytes::from_static(PARAMETERS),
        frame_interval: FRAME_INTERVAL,
        minimum_bytes: 1,
        usable_bytes: 1,
    })?;
    let (filler, start) = (vec![0; largest], Instant::now());
    while start.elapsed() < DURATION && !is_over() {
        let number = start.elapsed().div_duration_f64(FRAME_INTERVAL) as u32 + 1;
        thread::sleep((FRAME_INTERVAL * number).saturating_sub(start.elapsed()));
        let Some(budget) = session.budget() else { continue };
        let now = Instant::now();
        session.send_frame(&Frame {
            number: number.into(),
            bytes: &filler[..budget],
            tag: 0,
            boundaries: &[Boundary { offset: 0, tile: 0 }],
            coarse_bytes: budget / COARSE_DIVISOR,
            captured: now,
            encoded: now,
        })?;
    }
    session.finish();
    Ok(())
}

/// One frame of filler, and the link's figures when it came.
struct Sample {
    arrived: Instant,
    latency: Duration,
    bytes: usize,
    link: LinkStats,
}

/// Takes the filler that the host has been asked for, until it ends. Returns `None` if too little came.
pub fn receive_filler(player: &Player) -> Option<LinkMeasurement> {
    let deadline = Instant::now() + DURATION + GRACE;
    let (mut samples, mut first) = (Vec::new(), None);
    while Instant::now() < deadline && !matches!(player.state(), State::Ended | State::Refused(_)) {
        let Some(frame) = player.next_frame(FRAME_INTERVAL) else { continue };
        if frame.parameters != PARAMETERS {
            return None;
        }
        let arrived = frame.times.assembled;
        if arrived >= *first.get_or_insert(arrived) + WARM_UP {
            let (latency, bytes) = (arrived - frame.times.sent, frame.length);
            samples.push(Sample { arrived, latency, bytes, link: player.stats() });
        }
    }
    summarise(&samples)
}

fn summarise(samples: &[Sample]) -> Option<LinkMeasurement> {
    let [first, .., last] = samples else { return None };
    if last.arrived - first.arrived < LEAST_COUNTED {
        return None;
    }
    let count = samples.len() as f64;
    let mean = |of: fn(&Sample) -> f64| samples.iter().map(of).sum::<f64>() / count;
    let rank = |of: fn(&Sample) -> f64, percent| {
        let mut values: Vec<_> = samples.iter().map(of).collect();
        values.sort_by(f64::total_cmp);
        percentile(percent, values.into_iter().map(|value| (value, 1)))
    };
    let latency =
        |percent| rank(|it| it.latency.as_secs_f64(), percent).map(Duration::from_secs_f64);
    // These counts include the frames that a busy player was too slow to take.
    let whole = (last.link.frames_whole - first.link.frames_whole) as f64;
    let frames = whole + (last.link.frames_partial - first.link.frames_partial) as f64;
    let frame_rate = frames / (last.arrived - first.arrived).as_secs_f64();
    let changes = samples.windows(2).map(|pair| pair[0].latency.abs_diff(pair[1].latency));
    let round_trips =
        samples.iter().map(|it| it.link.round_trip.saturating_sub(it.link.queue_delay));
    Some(LinkMeasurement {
        bitrate: rank(|it| it.link.bitrate as f64, 50)? as u64,
        frame_bitrate: (8.0 * mean(|it| it.bytes as f64) * frame_rate) as u64,
        loss: mean(|it| it.link.loss.into()),
        whole: whole / frames.max(1.0),
        round_trip: round_trips.min()?,
        latency: latency(50)?,
        latency_p99: latency(99)?,
        jitter: changes.sum::<Duration>().div_f64(count - 1.0),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_figures_count_frames_that_the_player_did_not_take() {
        let (start, ms) = (Instant::now(), Duration::from_millis);
        // Every other frame of 100 a second is taken, and one in ten is not whole.
        let sample = |index: u64| Sample {
            arrived: start + ms(20 * index),
            latency: ms(10 + index % 2 * 4),
            bytes: 1000,
            link: LinkStats {
                bitrate: 900_000,
                loss: 0.25,
                round_trip: ms(23),
                queue_delay: ms(3),
                frames_whole: 2 * index - index / 5,
                frames_partial: index / 5,
                ..LinkStats::default()
            },
        };
        let measured = summarise(&(0..=100).map(sample).collect::<Vec<_>>()).unwrap();
        let expected = LinkMeasurement {
            bitrate: 900_000,
            frame_bitrate: 800_000,
            loss: 0.25,
            whole: 0.9,
            round_trip: ms(20),
            latency: ms(10),
            latency_p99: ms(14),
            jitter: ms(4),
        };
        assert_eq!((measured, measured.capacity()), (expected, 1_000_000));
        assert_eq!(summarise(&(0..100).map(sample).collect::<Vec<_>>()), None);
    }
}
