//! Stands in for the applications at both ends of a scenario, in real time on loopback.

use std::{
    net::Ipv4Addr,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use super::{
    Change, FrameRecord, Media, Relay, Report, Scenario, Shown,
    stream::{DRAINING_TIME, JOINING_TIME, paired},
};
use crate::{Error, Host, HostEvent, InvalidInput, Player, Result, Session};

/// Runs a scenario with a real [`Host`] and [`Player`]. `source` only encodes and `sink` only
/// decodes. They are joined by a [`Relay`] if `relayed`, and otherwise the link is ignored.
pub fn run_on_sockets(
    scenario: &Scenario,
    relayed: bool,
    source: &mut impl Media,
    sink: &mut (impl Media + Send),
) -> Result<Report> {
    let is_link = |(_, change): &(_, Change)| matches!(change, Change::Link(_));
    if scenario.rival.is_some() || !scenario.changes.iter().all(is_link) {
        return Err(InvalidInput::NeedsVirtualClock.into());
    }
    let (mut host_config, mut player_config) = paired(scenario.ceiling)?;
    host_config.listen = Some((Ipv4Addr::LOCALHOST, 0).into());
    let host = Host::listen(host_config)?;
    let relay = relayed.then(|| Relay::start(host.local_addr(), scenario.link, scenario.seed));
    let relay = relay.transpose()?;
    player_config.host = relay.as_ref().map_or(host.local_addr(), Relay::address).to_string();
    let player = Player::connect(player_config)?;
    let Some(HostEvent::Joined(session)) = host.next_event(JOINING_TIME) else {
        return Err(Error::Closed);
    };

    let (start, is_over) = (Instant::now(), AtomicBool::new(false));
    let (frames, shown) = thread::scope(|scope| {
        let showing = scope.spawn(|| show(&player, start, &is_over, sink));
        let frames = capture(scenario, &session, relay.as_ref(), start, source);
        thread::sleep(DRAINING_TIME);
        is_over.store(true, Ordering::Relaxed);
        (frames, showing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let mut frames = frames?;
    for (number, shown) in shown {
        frames[number as usize].shown = Some(shown);
    }
    Ok(Report {
        frames,
        host: session.stats(),
        player: player.stats(),
        overflows: relay.map_or(0, |relay| relay.congestion().overflows),
        audio_delays: Vec::new(),
        processor_time: host.processor_time().zip(player.processor_time()).map(Into::into),
    })
}

fn capture(
    scenario: &Scenario,
    session: &Session,
    relay: Option<&Relay>,
    start: Instant,
    source: &mut impl Media,
) -> Result<Vec<FrameRecord>> {
    let (mut frames, mut announced, mut confirmed) = (Vec::new(), None, Vec::new());
    let mut changes = scenario.changes.iter().peekable();
    let mut due = Duration::ZERO;
    while due < scenario.duration {
        while let Some((at, change)) = changes.next_if(|(at, _)| *at <= due) {
            thread::sleep(at.saturating_sub(start.elapsed()));
            if let (Some(relay), Change::Link(link)) = (relay, change) {
                relay.set_link(*link);
            }
        }
        thread::sleep(due.saturating_sub(start.elapsed()));
        let stream = source.stream();
        due += stream.frame_interval;
        if announced.as_ref() != Some(&stream) {
            session.set_stream(announced.insert(stream).clone())?;
            confirmed.clear();
        }
        let number = frames.len() as u64;
        confirmed.extend(session.take_confirmations());
        let idle = source.is_idle(number, &confirmed);
        let captured = Instant::now();
        let sent_bytes = session.stats().wire_bytes;
        let link_queue = relay.map(Relay::congestion).unwrap_or_default().queue;
        let delivered_bytes = relay.map_or(sent_bytes, Relay::delivered_bytes);
        // A source that has fallen behind loses frames, as a screen would.
        let budget = (!idle && captured < start + due).then(|| session.budget()).flatten();
        let mut record = FrameRecord {
            captured: captured - start,
            idle,
            budget,
            link_queue,
            sent_bytes,
            delivered_bytes,
            ..FrameRecord::default()
        };
        if let Some(budget) = budget {
            let coded = source.encode(number, budget, &std::mem::take(&mut confirmed));
            session.send_frame(&coded.frame(number, captured, Instant::now()))?;
            record.bytes = coded.bytes.len();
        }
        frames.push(record);
    }
    Ok(frames)
}

fn show(
    player: &Player,
    start: Instant,
    is_over: &AtomicBool,
    sink: &mut impl Media,
) -> Vec<(u64, Shown)> {
    let mut shown = Vec::new();
    loop {
        let Some(frame) = player.next_frame(Duration::from_millis(50)) else {
            if is_over.load(Ordering::Relaxed) {
                return shown;
            }
            continue;
        };
        let taken = Instant::now();
        if sink.decode(&frame, taken - start) {
            player.confirm(&frame);
        }
        let decoded = Instant::now();
        sink.present();
        let mut record = Shown::new(&frame, taken..decoded, decoded - start);
        record.stages.present = decoded.elapsed();
        shown.push((frame.number, record));
    }
}
