//! Tests against a scripted peer that speaks QUIC but not the protocol, on the virtual clock.

use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use quinn_proto::{ConnectionError, DatagramEvent, Endpoint, Transmit};

use crate::{
    HostConfig, Keystore, PROTOCOL_VERSION, PlayerConfig, Refusal, Role, SessionEvent, State,
    host::node::{HostNode, Notice},
    player::node::PlayerNode,
    quic::{Connection, Node, Packet, config},
    sim::{
        Link, Loss,
        stream::{address, paired},
        world::{Station, World},
    },
    trust::tls,
    wire::control::{Close, Control},
};

const HOST: usize = 0;

/// Either end of a connection, which sends what a test tells it to.
struct Puppet {
    endpoint: Endpoint,
    connection: Option<Connection>,
}

impl Puppet {
    fn player(now: Instant, keystore: &Keystore) -> Self {
        let (mut endpoint, client) = config::player_endpoint(keystore.identity(), None);
        let (handle, quic) =
            endpoint.connect(now, client, address(HOST), tls::SERVER_NAME).unwrap();
        Self { endpoint, connection: Some(Connection::new(now, handle, quic)) }
    }

    fn host(keystore: &Keystore) -> Self {
        Self { endpoint: config::host_endpoint(keystore.identity(), false, None), connection: None }
    }
}

impl Node for Puppet {
    fn receive(&mut self, now: Instant, packet: Packet) {
        let reply = &mut Vec::new();
        let event = self.endpoint.handle(now, packet.from, None, None, packet.bytes, reply);
        match (event, &mut self.connection) {
            (Some(DatagramEvent::ConnectionEvent(_, event)), Some(connection)) => {
                connection.quic.handle_event(event);
            }
            (Some(DatagramEvent::NewConnection(incoming)), _) => {
                let (handle, quic) = self.endpoint.accept(incoming, now, reply, None).unwrap();
                self.connection = Some(Connection::new(now, handle, quic));
            }
            _ => {}
        }
    }

    fn advance(&mut self, now: Instant) {
        if let Some(connection) = &mut self.connection {
            connection.advance(now, &mut self.endpoint);
        }
    }

    fn poll_transmit(
        &mut self,
        now: Instant,
        max: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        self.connection.as_mut()?.quic.poll_transmit(now, max, buffer)
    }

    fn next_wake(&mut self) -> Option<Instant> {
        self.connection.as_mut()?.quic.poll_timeout()
    }
}

struct Stage {
    world: World,
    link: usize,
    host: HostConfig,
    player: PlayerConfig,
}

impl Stage {
    fn empty() -> Self {
        let (mut world, (host, player)) = (World::new(), paired(10_000_000).unwrap());
        Self { link: world.add_link(Link::default(), 1), world, host, player }
    }

    fn with_host() -> Self {
        let mut stage = Self::empty();
        let host = HostNode::new(stage.world.now, stage.host.clone(), true, None).unwrap();
        stage.world.add(Station::new(address(HOST), host, None));
        stage
    }

    /// A scripted host with this identity, and a real player that has reached it.
    fn with_puppet_host(identity: impl FnOnce(&Self) -> Keystore) -> (Self, usize) {
        let mut stage = Self::empty();
        let puppet = Puppet::host(&identity(&stage));
        stage.world.add(Station::new(address(HOST), puppet, None));
        let player = stage.add_player();
        (stage, player)
    }

    fn add(&mut self, node: impl Node + 'static) -> usize {
        let at = address(self.world.stations.len());
        let index = self.world.add(Station::new(at, node, Some(self.link)));
        self.wait(100);
        index
    }

    fn add_player(&mut self) -> usize {
        let config = self.player.clone();
        self.add(PlayerNode::new(self.world.now, config, vec![address(HOST)], 1 << 20, None))
    }

    fn add_puppet(&mut self, keystore: &Keystore) -> usize {
        self.add(Puppet::player(self.world.now, keystore))
    }

    /// From now on nothing that the station sends leaves it.
    fn kill(&mut self, index: usize) {
        self.world.stations[index].mtu = 0;
    }

    fn wait(&mut self, milliseconds: u64) {
        let end = self.world.now + Duration::from_millis(milliseconds);
        while self.world.now < end {
            self.world.run_until(end);
        }
    }

    fn puppet(&mut self, index: usize) -> &mut Connection {
        self.world.poke::<Puppet>(index).0.connection.as_mut().unwrap()
    }

    fn host(&mut self) -> &mut HostNode {
        self.world.peek(HOST).0
    }

    fn state(&mut self, player: usize) -> State {
        self.world.peek::<PlayerNode>(player).0.state().clone()
    }

    fn farewell(&mut self, puppet: usize) -> (Close, Bytes) {
        self.wait(200);
        match self.puppet(puppet).lost.take() {
            Some(ConnectionError::ApplicationClosed(it)) => {
                (Close::from_code(it.error_code), it.reason)
            }
            other => panic!("the connection was not closed by its peer: {other:?}"),
        }
    }
}

fn hello(trusts_host: bool) -> Control {
    Control::Hello { trusts_host, receive_buffer_bytes: 0, name: "puppet".into() }
}

#[test]
fn another_version_is_refused_with_both_numbers() {
    let mut stage = Stage::with_host();
    let puppet = stage.add_puppet(&stage.player.keystore.clone());
    stage.puppet(puppet).send(&Control::ForeignHello { version: 99 });
    let (close, reason) = stage.farewell(puppet);
    assert_eq!((close, &reason[..]), (Close::Version, &PROTOCOL_VERSION.to_be_bytes()[..]));
    let expected = Refusal::Version { host: PROTOCOL_VERSION, player: 99 };
    assert!(
        matches!(&stage.host().notices[0], Notice::Refused { refusal, .. } if *refusal == expected)
    );

    let (mut stage, player) = Stage::with_puppet_host(|stage| stage.host.keystore.clone());
    let now = stage.world.now;
    stage.puppet(HOST).quic.close(now, Close::Version.code(), Bytes::from_static(&[0, 99]));
    stage.wait(100);
    let expected = Refusal::Version { host: 99, player: PROTOCOL_VERSION };
    assert_eq!(stage.state(player), State::Refused(expected));
}

#[test]
fn no_step_of_pairing_can_be_left_out() {
    let message = Control::Message(Bytes::from_static(b"key down"));
    for script in [
        vec![message.clone()],
        vec![hello(true), message],
        vec![hello(false), Control::Proof([0; 32])],
        vec![hello(false), Control::KeyShare([0; 33])],
        vec![hello(false), hello(true)],
        vec![Control::Welcome { name: "me".into() }],
    ] {
        let mut stage = Stage::with_host();
        stage.host.keystore.invite(&crate::Pin::random()).unwrap();
        let puppet = stage.add_puppet(&Keystore::in_memory().unwrap());
        script.iter().for_each(|message| stage.puppet(puppet).send(message));
        assert_eq!(stage.farewell(puppet).0, Close::Protocol);
        assert!(stage.host().notices.iter().all(|it| matches!(it, Notice::Refused { .. })));
        assert_eq!(stage.host.keystore.peers().unwrap().len(), 1);
    }
}

#[test]
fn a_copy_of_a_paired_certificate_is_worthless_without_its_key() {
    let mut stage = Stage::with_host();
    let stranger = Keystore::in_memory().unwrap();
    let client = tls::borrowed_config(stranger.identity(), stage.player.keystore.identity());
    let (mut endpoint, _) = config::player_endpoint(stranger.identity(), None);
    let (now, client) = (stage.world.now, quinn_proto::ClientConfig::new(client));
    let (handle, quic) = endpoint.connect(now, client, address(HOST), tls::SERVER_NAME).unwrap();
    let mut connection = Connection::new(now, handle, quic);
    connection.send(&hello(true));
    let puppet = stage.add(Puppet { endpoint, connection: Some(connection) });
    assert!(matches!(stage.puppet(puppet).lost, Some(ConnectionError::ConnectionClosed(_))));
    assert!(stage.host().notices.is_empty());
}

#[test]
fn a_strange_host_cannot_welcome_a_player() {
    let (mut stage, player) = Stage::with_puppet_host(|_| Keystore::in_memory().unwrap());
    stage.puppet(HOST).send(&Control::Welcome { name: "host".into() });
    stage.wait(100);
    assert_eq!(stage.state(player), State::Refused(Refusal::Protocol));
    assert_eq!(stage.player.keystore.peers().unwrap().len(), 1);
}

#[test]
fn an_oversized_message_ends_the_session_before_it_is_read() {
    let mut stage = Stage::with_host();
    let puppet = stage.add_puppet(&stage.player.keystore.clone());
    stage.puppet(puppet).send(&hello(true));
    stage.puppet(puppet).send(&Control::Message(vec![0; 60_000].into()));
    assert_eq!(stage.farewell(puppet).0, Close::Protocol);
    assert!(Control::take(&mut BytesMut::from(&[0xea, 0x61][..])).is_err());
}

#[test]
fn a_message_of_an_unknown_kind_leaves_the_session_open() {
    let mut stage = Stage::with_host();
    let puppet = stage.add_puppet(&stage.player.keystore.clone());
    let message = Bytes::from_static(b"key down");
    for known in [hello(true), Control::Message(message.clone())] {
        stage.puppet(puppet).send_raw(&[0, 3, 200, 1, 2]);
        stage.puppet(puppet).send(&known);
    }
    stage.wait(100);
    assert_eq!(stage.host().session_event(0), Some(SessionEvent::Message(message)));
    assert_eq!(stage.host().session_event(0), None);
}

#[test]
fn strangers_that_never_pair_are_few_and_brief_and_keep_no_player_out() {
    let mut stage = Stage::with_host();
    let stranger = Keystore::in_memory().unwrap();
    let puppets: Vec<_> = (0..50).map(|_| stage.add_puppet(&stranger)).collect();
    assert_eq!(stage.host().connections(), 32);
    let player = stage.add_player();
    stage.wait(100);
    assert_eq!(stage.state(player), State::Connected { host: "host".into() });
    for _ in 0..12 {
        puppets.iter().for_each(|&puppet| stage.puppet(puppet).quic.ping());
        stage.wait(1000);
    }
    assert_eq!(stage.host().connections(), 1);
}

#[test]
fn silence_is_noticed_within_half_a_second_and_removal_within_a_quarter() {
    let mut stage = Stage::with_host();
    let player = stage.add_player();
    stage.wait(5000);
    assert_eq!(stage.host().session_event(0), None, "an idle player is not a silent one");
    stage.world.set_link(stage.link, Link { loss: Loss::Random(1.0), ..Link::default() });
    stage.wait(450);
    assert_eq!(stage.host().session_event(0), Some(SessionEvent::Silent));
    stage.world.set_link(stage.link, Link::default());
    stage.wait(100);
    assert_eq!(stage.host().session_event(0), Some(SessionEvent::Heard));

    assert!(
        stage
            .host
            .keystore
            .find(Role::Player, stage.player.keystore.fingerprint())
            .unwrap()
            .is_some()
    );
    stage.host.keystore.remove("player").unwrap();
    stage.wait(270);
    assert_eq!(stage.state(player), State::Refused(Refusal::Removed));
}

#[test]
fn another_paired_host_at_the_same_address_is_not_taken_for_the_first() {
    let mut stage = Stage::with_host();
    let player = stage.add_player();
    let (first, other) = (stage.host.clone(), Keystore::in_memory().unwrap());
    other.add(Role::Player, stage.player.keystore.fingerprint(), "player").unwrap();
    stage.player.keystore.add(Role::Host, other.fingerprint(), "other").unwrap();
    let other = HostConfig { keystore: other, ..first.clone() };
    for (config, state) in
        [(other, State::Reconnecting), (first, State::Connected { host: "host".into() })]
    {
        let (host, now) = stage.world.poke::<HostNode>(HOST);
        *host = HostNode::new(now, config, true, None).unwrap();
        stage.wait(10_000);
        assert_eq!(stage.state(player), state);
    }
}

#[test]
fn a_hosts_own_pin_ends_after_five_minutes_whatever_the_wall_clock_says() {
    let mut stage = Stage::empty();
    let config = HostConfig { pin: Some(crate::Pin::random()), ..stage.host.clone() };
    let host = HostNode::new(stage.world.now, config, true, None).unwrap();
    stage.world.add(Station::new(address(HOST), host, None));
    stage.player.keystore = Keystore::in_memory().unwrap();
    for (wait, state) in [(299_000, State::NeedsPin), (1000, State::Refused(Refusal::NotPaired))] {
        stage.wait(wait);
        let player = stage.add_player();
        assert_eq!(stage.state(player), state);
    }
}

#[test]
fn the_seventeenth_player_is_told_that_the_host_is_full() {
    let mut stage = Stage::with_host();
    let players: Vec<_> = (0..17).map(|_| stage.add_player()).collect();
    assert_eq!(stage.state(players[15]), State::Connected { host: "host".into() });
    assert_eq!(stage.state(players[16]), State::Refused(Refusal::Full));
}

#[test]
fn a_players_dead_connections_give_way_to_its_new_one() {
    let mut stage = Stage::with_host();
    let steady = stage.add_player();
    for _ in 0..40 {
        let player = stage.add_player();
        assert_eq!(stage.state(player), State::Connected { host: "host".into() });
        stage.kill(player);
    }
    stage.add_player();
    stage.wait(1500);
    assert_eq!(stage.host().connections(), 2);
    assert_eq!(stage.host().session_event(0), None, "a live session with the same key goes on");
    assert_eq!(stage.state(steady), State::Connected { host: "host".into() });
}

#[test]
fn a_host_full_of_players_that_have_only_just_died_takes_another() {
    let mut stage = Stage::with_host();
    let players: Vec<_> = (0..16).map(|_| stage.add_player()).collect();
    players.into_iter().for_each(|player| stage.kill(player));
    let other = Keystore::in_memory().unwrap();
    stage.host.keystore.add(Role::Player, other.fingerprint(), "other").unwrap();
    other.add(Role::Host, stage.host.keystore.fingerprint(), "host").unwrap();
    stage.player.keystore = other;
    let player = stage.add_player();
    stage.wait(400);
    assert_eq!(stage.state(player), State::Connected { host: "host".into() });
}
