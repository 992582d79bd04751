//! Stands in for the applications at both ends of a scenario, on the virtual clock.

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::{Duration, Instant},
};

use super::{
    Change, Coded, FrameRecord, Link, Media, Noise, Report, Rival, Scenario, Shown,
    cubic::Download,
    world::{Machine, World},
};
use crate::{
    DEFAULT_PORT, HostConfig, Keystore, PlayerConfig, Role, StreamConfig,
    clock::earliest,
    host::{
        client::ClientId,
        node::{Event, HostNode},
    },
    player::node::PlayerNode,
    send::slicer::OwnedFrame,
};

const AUDIO_INTERVAL: Duration = Duration::from_millis(5);
/// How long a player gets to join, and the last frames to arrive.
pub(super) const JOINING_TIME: Duration = Duration::from_secs(30);
pub(super) const DRAINING_TIME: Duration = Duration::from_millis(500);

/// An address of the range that is set aside for documentation.
pub(crate) fn address(machine: usize) -> SocketAddr {
    (Ipv4Addr::new(192, 0, 2, machine as u8 + 1), DEFAULT_PORT).into()
}

/// Configurations of a host and a player that are paired already.
pub(crate) fn paired(ceiling: u64) -> crate::Result<(HostConfig, PlayerConfig)> {
    let (host, player) = (Keystore::in_memory()?, Keystore::in_memory()?);
    host.add(Role::Player, player.fingerprint(), "player")?;
    player.add(Role::Host, host.fingerprint(), "host")?;
    Ok((
        HostConfig {
            listen: None,
            keystore: host,
            name: "host".into(),
            bitrate: ceiling,
            pin: None,
        },
        PlayerConfig { host: String::new(), keystore: player, name: "player".into(), pin: None },
    ))
}

#[derive(Clone, Copy)]
struct CaptureTimes {
    first: Instant,
    next: Instant,
}

/// One source, host session and player.
struct Stream {
    host: usize,
    player: usize,
    session: Option<ClientId>,
    announced: Option<StreamConfig>,
    captures: Option<CaptureTimes>,
    /// The frame in the encoder, and when it comes out.
    encoding: Option<(Coded, Instant)>,
    /// Confirmations that the media has not had yet.
    confirmed: Vec<u64>,
    report: Report,
}

impl Stream {
    fn new(host: usize, player: usize) -> Self {
        let report = Report::default();
        Self {
            host,
            player,
            session: None,
            announced: None,
            captures: None,
            encoding: None,
            confirmed: Vec::new(),
            report,
        }
    }

    fn next_wake(&self, is_capturing: bool) -> Option<Instant> {
        let capture = self.captures.filter(|_| is_capturing).map(|times| times.next);
        self.encoding.as_ref().map(|&(_, done)| done).or(capture)
    }

    fn join(&mut self, world: &mut World, media: &mut dyn Media) {
        let (now, own) = (world.now, world.machines[self.player].address);
        let events = &mut world.node::<HostNode>(self.host).0.events;
        events.retain(|event| match *event {
            Event::Joined { id, address, .. } if address == own => {
                if self.captures.is_some() {
                    media.restart();
                }
                (self.session, self.announced, self.encoding) = (Some(id), None, None);
                self.confirmed.clear();
                self.captures.get_or_insert(CaptureTimes { first: now, next: now });
                false
            }
            Event::Joined { .. } => true,
            _ => false,
        });
    }

    /// Returns whether it captured a frame.
    fn capture(&mut self, world: &mut World, scenario: &Scenario, media: &mut dyn Media) -> bool {
        let Some(CaptureTimes { first, next }) = &mut self.captures else { return false };
        if world.now < *next || self.encoding.is_some() {
            return false;
        }
        let stream = media.stream();
        *next += stream.frame_interval;
        let mut record = FrameRecord { captured: world.now - *first, ..FrameRecord::default() };
        let (host, now) = world.node_to_change::<HostNode>(self.host);
        if let Some((session, connection)) = self.session.and_then(|id| host.session(id).ok()) {
            if self.announced.as_ref() != Some(&stream) {
                self.announced = Some(stream.clone());
                session.set_stream(now, connection, stream).expect("the media's stream is valid");
                self.confirmed.clear();
            }
            let number = self.report.frames.len() as u64;
            self.confirmed.extend(session.sender.take_confirmations());
            record.idle = media.is_idle(number, &self.confirmed);
            record.budget = if record.idle { None } else { session.sender.budget(now) };
            if let Some(budget) = record.budget {
                let coded = media.encode(number, budget, &std::mem::take(&mut self.confirmed));
                record.bytes = coded.bytes.len();
                self.encoding = Some((coded, now + scenario.coding_time));
            }
        }
        self.report.frames.push(record);
        true
    }

    fn send(&mut self, world: &mut World, scenario: &Scenario) {
        let Some((coded, done)) = self.encoding.take_if(|(_, done)| *done <= world.now) else {
            return;
        };
        let frame =
            coded.frame(self.report.frames.len() as u64 - 1, done - scenario.coding_time, done);
        let frame = OwnedFrame::new(&frame).expect("the media's frames are valid");
        let (host, now) = world.node_to_change::<HostNode>(self.host);
        if let Some((session, _)) = self.session.and_then(|id| host.session(id).ok()) {
            session.sender.push_frame(now, frame).expect("numbers rise within a stream");
        }
    }

    fn show(&mut self, world: &mut World, scenario: &Scenario, media: &mut dyn Media) {
        let Some(CaptureTimes { first, .. }) = self.captures else { return };
        let elapsed = world.now - first;
        let (player, now) = world.node::<PlayerNode>(self.player);
        for packet in player.protocol.inbox.audio.drain(..) {
            let sent = packet.first_chunk().map_or(0, |&micros| u64::from_le_bytes(micros));
            self.report.audio_delays.push(elapsed - Duration::from_micros(sent));
        }
        let Some(frame) = player.protocol.inbox.frame.take() else { return };
        let (decoding, decoded) = (now..now + scenario.coding_time, elapsed + scenario.coding_time);
        self.report.frames[frame.number as usize].shown =
            Some(Shown::new(&frame, decoding, decoded));
        if media.decode(&frame, decoded) {
            world.node_to_change::<PlayerNode>(self.player).0.confirm(now, &frame);
        }
    }

    fn send_audio(&self, world: &mut World, elapsed: Duration, bytes: usize) {
        let mut packet = (elapsed.as_micros() as u64).to_le_bytes().to_vec();
        packet.resize(bytes.max(packet.len()), 0);
        let (host, now) = world.node_to_change::<HostNode>(self.host);
        if let Some((session, _)) = self.session.and_then(|id| host.session(id).ok()) {
            session.send_audio(now, &packet).expect("the scenario's audio packets fit");
        }
    }
}

struct Run<'a> {
    scenario: &'a Scenario,
    world: World,
    host_config: HostConfig,
    player_config: PlayerConfig,
}

impl Run<'_> {
    fn host(&self) -> HostNode {
        let host = HostNode::new(self.world.now, self.host_config.clone(), true, Some(1));
        host.expect("the scenario's ceiling can carry a stream")
    }

    fn add_host(&mut self) -> usize {
        self.world.add(Machine::new(address(self.world.machines.len()), self.host(), None))
    }

    fn add_player(&mut self, host: usize, link: usize) -> usize {
        let (config, buffer) = (self.player_config.clone(), self.scenario.receive_buffer_bytes);
        let index = self.world.machines.len();
        let seed = Some(index as u64);
        let player = PlayerNode::new(self.world.now, config, vec![address(host)], buffer, seed);
        let mut machine = Machine::new(address(index), player, Some(link));
        machine.stall = self.scenario.player_stall;
        machine.buffer_bytes = buffer as usize;
        machine.drift = self.scenario.clock_drift * 1e-6;
        self.world.add(machine)
    }

    /// The rival's receiver is the last machine.
    fn add_rival(&mut self, rival: Rival, own: &Stream, link: usize) -> Option<Stream> {
        match rival {
            Rival::Ondine => {
                let host = self.add_host();
                Some(Stream::new(host, self.add_player(host, link)))
            }
            Rival::SlowPlayer(rate) => {
                let slow = Link { rate, ..self.scenario.link };
                let link = self.world.add_link(slow, self.scenario.seed.wrapping_add(1));
                Some(Stream::new(own.host, self.add_player(own.host, link)))
            }
            Rival::Cubic => {
                let index = self.world.machines.len();
                let keystore = &self.host_config.keystore;
                let [server, client] = Download::pair(self.world.now, keystore, address(index));
                self.world.add(Machine::new(address(index), server, None));
                self.world.add(Machine::new(address(index + 1), client, Some(link)));
                None
            }
        }
    }

    fn apply(&mut self, change: Change, own: &mut Stream, link: usize) {
        match change {
            Change::Link(changed) => self.world.set_link(link, changed),
            Change::PlayerMoves => {
                let player = &mut self.world.machines[own.player];
                let spare = address(100);
                player.address = if player.address == spare { address(own.player) } else { spare };
            }
            Change::HostMtu(mtu) => self.world.machines[own.host].mtu = mtu,
            Change::HostRestarts => {
                let host = self.host();
                *self.world.node_to_change(own.host).0 = host;
                own.session = None;
            }
        }
    }
}

/// Runs a scenario on a virtual clock. The report has no frames if the player could never join.
///
/// # Panics
///
/// If the ceiling is one that a [`Host`](crate::Host) refuses, or if `media` gives what a
/// [`Session`](crate::Session) refuses.
pub fn run(scenario: &Scenario, media: &mut impl Media) -> Report {
    let (host_config, player_config) = paired(scenario.ceiling).expect("keys can be made");
    let mut run = Run { scenario, world: World::new(), host_config, player_config };
    let link = run.world.add_link(scenario.link, scenario.seed);
    let host = run.add_host();
    let mut own = Stream::new(host, run.add_player(host, link));
    let give_up = run.world.now + JOINING_TIME;
    while own.captures.is_none() && run.world.now < give_up {
        run.world.run_until(give_up);
        own.join(&mut run.world, media);
    }

    let start = run.world.now;
    let end = start + scenario.duration;
    let mut changes = scenario.changes.iter().peekable();
    let (mut coming_rival, mut rival) = (scenario.rival, None);
    let mut rival_media = Noise::new(0, 0);
    rival_media.stream = media.stream();
    let mut next_audio = (scenario.audio_bytes > 0).then_some(start);
    while run.world.now < end + DRAINING_TIME {
        let elapsed = run.world.now - start;
        let is_capturing = run.world.now < end;
        while let Some(&(_, change)) = changes.next_if(|(at, _)| *at <= elapsed) {
            run.apply(change, &mut own, link);
        }
        if let Some((_, kind)) = coming_rival.take_if(|(at, _)| *at <= elapsed) {
            rival = run.add_rival(kind, &own, link);
        }
        let world = &mut run.world;
        if let Some(due) = next_audio.take_if(|due| *due <= world.now) {
            own.send_audio(world, elapsed, scenario.audio_bytes);
            next_audio = is_capturing.then_some(due + AUDIO_INTERVAL);
        }
        own.join(world, media);
        if is_capturing
            && own.capture(world, scenario, media)
            && let Some(record) = own.report.frames.last_mut()
        {
            record.link_queue = world.congestion(link).queue;
            record.sent_bytes = world.machines[own.host].sent_bytes;
            record.delivered_bytes = world.machines[own.player].delivered_bytes;
            record.rival_bytes = world.machines[2..].last().map_or(0, |it| it.delivered_bytes);
        }
        own.send(world, scenario);
        own.show(world, scenario, media);
        if let Some(rival) = &mut rival {
            rival.join(world, &mut rival_media);
            if is_capturing {
                rival.capture(world, scenario, &mut rival_media);
            }
            rival.send(world, scenario);
            rival.show(world, scenario, &mut rival_media);
        }
        let wake = earliest([
            own.next_wake(is_capturing),
            rival.as_ref().and_then(|rival| rival.next_wake(is_capturing)),
            changes.peek().map(|(at, _)| start + *at),
            coming_rival.map(|(at, _)| start + at),
            next_audio,
        ]);
        world.run_until(wake.unwrap_or(end + DRAINING_TIME).min(end + DRAINING_TIME));
    }

    let world = &mut run.world;
    if let Some(id) = own.session {
        own.report.host = world.node::<HostNode>(own.host).0.session_stats(id);
    }
    own.report.player = world.node::<PlayerNode>(own.player).0.protocol.inbox.stats;
    own.report.overflows = world.congestion(link).overflows + world.machines[own.player].overflows;
    own.report
}
