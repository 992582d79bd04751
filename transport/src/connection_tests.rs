//! Tests of admission, silence and closing, on the virtual clock. Some use a scripted peer that
//! speaks QUIC but breaks the protocol.

use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use quinn_proto::{ConnectionError, DatagramEvent, Endpoint, Transmit};

use crate::{
    HostConfig, Keystore, PROTOCOL_VERSION, PlayerConfig, Refusal, Role, SessionEvent, State,
    channel::Channel,
    host::node::{Event, HostNode},
    player::node::PlayerNode,
    quic::{Node, Packet, QuicConnection, config},
    send::slicer::OwnedFrame,
    sim::{
        Link, Loss, Media, Noise,
        stream::{address, paired},
        world::{Machine, World},
    },
    trust::tls,
    wire::control::{Close, Control},
};

const HOST: usize = 0;

/// Either end of a connection, which sends what a test tells it to.
struct ScriptedPeer {
    endpoint: Endpoint,
    channel: Option<Channel<QuicConnection>>,
}

impl ScriptedPeer {
    fn player(now: Instant, keystore: &Keystore) -> Self {
        let (mut endpoint, client) = config::player_endpoint(keystore.identity(), None);
        let (handle, quic) =
            endpoint.connect(now, client, address(HOST), tls::SERVER_NAME).unwrap();
        Self { endpoint, channel: Some(Channel::new(now, QuicConnection::new(handle, quic))) }
    }

    fn host(keystore: &Keystore) -> Self {
        Self { endpoint: config::host_endpoint(keystore.identity(), false, None), channel: None }
    }
}

impl Node for ScriptedPeer {
    fn receive(&mut self, now: Instant, packet: Packet) {
        let reply = &mut Vec::new();
        let event = self.endpoint.handle(now, packet.from, None, None, packet.bytes, reply);
        match (event, &mut self.channel) {
            (Some(DatagramEvent::ConnectionEvent(_, event)), Some(channel)) => {
                channel.connection.quic.handle_event(event);
            }
            (Some(DatagramEvent::NewConnection(incoming)), _) => {
                let (handle, quic) = self.endpoint.accept(incoming, now, reply, None).unwrap();
                self.channel = Some(Channel::new(now, QuicConnection::new(handle, quic)));
            }
            _ => {}
        }
    }

    fn advance(&mut self, now: Instant) {
        if let Some(channel) = &mut self.channel {
            channel.connection.advance(now, &mut self.endpoint);
            channel.flush();
        }
    }

    fn poll_transmit(
        &mut self,
        now: Instant,
        max: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        self.channel.as_mut()?.connection.quic.poll_transmit(now, max, buffer)
    }

    fn next_wake(&mut self) -> Option<Instant> {
        self.channel.as_mut()?.connection.quic.poll_timeout()
    }
}

struct Fixture {
    world: World,
    link: usize,
    host: HostConfig,
    player: PlayerConfig,
}

impl Fixture {
    fn empty() -> Self {
        let (mut world, (host, player)) = (World::new(), paired(10_000_000).unwrap());
        Self { link: world.add_link(Link::default(), 1), world, host, player }
    }

    fn with_host() -> Self {
        let mut fixture = Self::empty();
        let host = HostNode::new(fixture.world.now, fixture.host.clone(), true, None).unwrap();
        fixture.world.add(Machine::new(address(HOST), host, None));
        fixture
    }

    /// A scripted host with this identity, and a real player that has reached it.
    fn with_scripted_host(identity: impl FnOnce(&Self) -> Keystore) -> (Self, usize) {
        let mut fixture = Self::empty();
        let peer = ScriptedPeer::host(&identity(&fixture));
        fixture.world.add(Machine::new(address(HOST), peer, None));
        let player = fixture.add_player();
        (fixture, player)
    }

    fn add(&mut self, node: impl Node + 'static) -> usize {
        let at = address(self.world.machines.len());
        let index = self.world.add(Machine::new(at, node, Some(self.link)));
        self.wait(100);
        index
    }

    fn add_player(&mut self) -> usize {
        let config = self.player.clone();
        self.add(PlayerNode::new(self.world.now, config, vec![address(HOST)], 1 << 20, None))
    }

    fn add_scripted_player(&mut self, keystore: &Keystore) -> usize {
        self.add(ScriptedPeer::player(self.world.now, keystore))
    }

    /// From now on nothing that the machine sends leaves it.
    fn kill(&mut self, index: usize) {
        self.world.machines[index].mtu = 0;
    }

    fn wait(&mut self, milliseconds: u64) {
        let end = self.world.now + Duration::from_millis(milliseconds);
        while self.world.now < end {
            self.world.run_until(end);
        }
    }

    fn peer(&mut self, index: usize) -> &mut Channel<QuicConnection> {
        self.world.node_to_change::<ScriptedPeer>(index).0.channel.as_mut().unwrap()
    }

    fn host(&mut self) -> &mut HostNode {
        self.world.node(HOST).0
    }

    fn state(&mut self, player: usize) -> State {
        self.world.node::<PlayerNode>(player).0.state().clone()
    }

    fn close_received(&mut self, peer: usize) -> (Close, Bytes) {
        self.wait(200);
        match self.peer(peer).connection.lost.take() {
            Some(ConnectionError::ApplicationClosed(it)) => {
                (Close::from_code(it.error_code.into()), it.reason)
            }
            other => panic!("the connection was not closed by its peer: {other:?}"),
        }
    }
}

fn hello(trusts_host: bool) -> Control {
    Control::Hello { trusts_host, receive_buffer_bytes: 0, name: "peer".into() }
}

#[test]
fn another_version_is_refused_with_both_numbers() {
    let mut fixture = Fixture::with_host();
    let peer = fixture.add_scripted_player(&fixture.player.keystore.clone());
    fixture.peer(peer).send(&Control::ForeignHello { version: 99 });
    let (close, reason) = fixture.close_received(peer);
    assert_eq!((close, &reason[..]), (Close::Version, &PROTOCOL_VERSION.to_be_bytes()[..]));
    let expected = Refusal::Version { host: PROTOCOL_VERSION, player: 99 };
    assert!(
        matches!(&fixture.host().events[0], Event::Refused { refusal, .. } if *refusal == expected)
    );

    let (mut fixture, player) =
        Fixture::with_scripted_host(|fixture| fixture.host.keystore.clone());
    let now = fixture.world.now;
    fixture.peer(HOST).connection.quic.close(
        now,
        Close::Version.code().into(),
        Bytes::from_static(&[0, 99]),
    );
    fixture.wait(100);
    let expected = Refusal::Version { host: 99, player: PROTOCOL_VERSION };
    assert_eq!(fixture.state(player), State::Refused(expected));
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
        let mut fixture = Fixture::with_host();
        fixture.host.keystore.invite(&crate::Pin::random()).unwrap();
        let peer = fixture.add_scripted_player(&Keystore::in_memory().unwrap());
        script.iter().for_each(|message| fixture.peer(peer).send(message));
        assert_eq!(fixture.close_received(peer).0, Close::Protocol);
        assert!(fixture.host().events.iter().all(|it| matches!(it, Event::Refused { .. })));
        assert_eq!(fixture.host.keystore.peers().unwrap().len(), 1);
    }
}

#[test]
fn a_copy_of_a_paired_certificate_is_worthless_without_its_key() {
    let mut fixture = Fixture::with_host();
    let stranger = Keystore::in_memory().unwrap();
    let client = tls::borrowed_config(stranger.identity(), fixture.player.keystore.identity());
    let (mut endpoint, _) = config::player_endpoint(stranger.identity(), None);
    let (now, client) = (fixture.world.now, quinn_proto::ClientConfig::new(client));
    let (handle, quic) = endpoint.connect(now, client, address(HOST), tls::SERVER_NAME).unwrap();
    let mut channel = Channel::new(now, QuicConnection::new(handle, quic));
    channel.send(&hello(true));
    let peer = fixture.add(ScriptedPeer { endpoint, channel: Some(channel) });
    assert!(matches!(
        fixture.peer(peer).connection.lost,
        Some(ConnectionError::ConnectionClosed(_))
    ));
    assert!(fixture.host().events.is_empty());
}

#[test]
fn a_strange_host_cannot_welcome_a_player() {
    let (mut fixture, player) = Fixture::with_scripted_host(|_| Keystore::in_memory().unwrap());
    fixture.peer(HOST).send(&Control::Welcome { name: "host".into() });
    fixture.wait(100);
    assert_eq!(fixture.state(player), State::Refused(Refusal::Protocol));
    assert_eq!(fixture.player.keystore.peers().unwrap().len(), 1);
}

#[test]
fn an_oversized_message_ends_the_session_before_it_is_read() {
    let mut fixture = Fixture::with_host();
    let peer = fixture.add_scripted_player(&fixture.player.keystore.clone());
    fixture.peer(peer).send(&hello(true));
    fixture.peer(peer).send(&Control::Message(vec![0; 60_000].into()));
    assert_eq!(fixture.close_received(peer).0, Close::Protocol);
    assert!(Control::take(&mut BytesMut::from(&[0xea, 0x61][..])).is_err());
}

#[test]
fn a_message_of_an_unknown_kind_leaves_the_session_open() {
    let mut fixture = Fixture::with_host();
    let peer = fixture.add_scripted_player(&fixture.player.keystore.clone());
    let message = Bytes::from_static(b"key down");
    for known in [hello(true), Control::Message(message.clone())] {
        fixture.peer(peer).send_raw(&[0, 3, 200, 1, 2]);
        fixture.peer(peer).send(&known);
    }
    fixture.wait(100);
    assert_eq!(fixture.host().session_event(0), Some(SessionEvent::Message(message)));
    assert_eq!(fixture.host().session_event(0), None);
}

#[test]
fn clients_that_never_pair_are_few_and_brief_and_keep_no_player_out() {
    let mut fixture = Fixture::with_host();
    let stranger = Keystore::in_memory().unwrap();
    let peers: Vec<_> = (0..50).map(|_| fixture.add_scripted_player(&stranger)).collect();
    assert_eq!(fixture.host().connections(), 32);
    let player = fixture.add_player();
    fixture.wait(100);
    assert_eq!(fixture.state(player), State::Connected { host: "host".into() });
    for _ in 0..12 {
        peers.iter().for_each(|&peer| fixture.peer(peer).connection.quic.ping());
        fixture.wait(1000);
    }
    assert_eq!(fixture.host().connections(), 1);
}

#[test]
fn silence_is_noticed_within_half_a_second_and_removal_within_a_quarter() {
    let mut fixture = Fixture::with_host();
    let player = fixture.add_player();
    fixture.wait(5000);
    assert_eq!(fixture.host().session_event(0), None, "an idle player is not a silent one");
    fixture.world.set_link(fixture.link, Link { loss: Loss::Random(1.0), ..Link::default() });
    fixture.wait(450);
    assert_eq!(fixture.host().session_event(0), Some(SessionEvent::Silent));
    fixture.world.set_link(fixture.link, Link::default());
    fixture.wait(100);
    assert_eq!(fixture.host().session_event(0), Some(SessionEvent::Heard));

    assert!(
        fixture
            .host
            .keystore
            .find(Role::Player, fixture.player.keystore.fingerprint())
            .unwrap()
            .is_some()
    );
    fixture.host.keystore.remove("player").unwrap();
    fixture.wait(270);
    assert_eq!(fixture.state(player), State::Refused(Refusal::Removed));
}

#[test]
fn all_of_a_last_frame_that_is_paced_out_comes_before_the_end() {
    let mut fixture = Fixture::with_host();
    let player = fixture.add_player();
    let mut noise = Noise::new(64, 64);
    let coded = noise.encode(0, 50_000, &[]);
    let (host, now) = fixture.world.node_to_change::<HostNode>(HOST);
    let (session, connection) = host.session(0).unwrap();
    session.set_stream(now, connection, noise.stream()).unwrap();
    session.sender.push_frame(now, OwnedFrame::new(&coded.frame(0, now, now)).unwrap()).unwrap();
    session.finish();
    fixture.wait(500);
    assert_eq!(fixture.state(player), State::Ended);
    let frame = fixture.world.node::<PlayerNode>(player).0.protocol.inbox.frame.take().unwrap();
    assert_eq!(frame.content, crate::Content::Whole(coded.bytes.into()));
}

#[test]
fn another_paired_host_at_the_same_address_is_not_taken_for_the_first() {
    let mut fixture = Fixture::with_host();
    let player = fixture.add_player();
    let (first, other) = (fixture.host.clone(), Keystore::in_memory().unwrap());
    other.add(Role::Player, fixture.player.keystore.fingerprint(), "player").unwrap();
    fixture.player.keystore.add(Role::Host, other.fingerprint(), "other").unwrap();
    let other = HostConfig { keystore: other, ..first.clone() };
    for (config, state) in
        [(other, State::Reconnecting), (first, State::Connected { host: "host".into() })]
    {
        let (host, now) = fixture.world.node_to_change::<HostNode>(HOST);
        *host = HostNode::new(now, config, true, None).unwrap();
        fixture.wait(10_000);
        assert_eq!(fixture.state(player), state);
    }
}

#[test]
fn a_hosts_own_pin_ends_after_five_minutes_whatever_the_wall_clock_says() {
    let mut fixture = Fixture::empty();
    let config = HostConfig { pin: Some(crate::Pin::random()), ..fixture.host.clone() };
    let host = HostNode::new(fixture.world.now, config, true, None).unwrap();
    fixture.world.add(Machine::new(address(HOST), host, None));
    fixture.player.keystore = Keystore::in_memory().unwrap();
    for (wait, state) in [(299_000, State::NeedsPin), (1000, State::Refused(Refusal::NotPaired))] {
        fixture.wait(wait);
        let player = fixture.add_player();
        assert_eq!(fixture.state(player), state);
    }
}

#[test]
fn the_seventeenth_player_is_told_that_the_host_is_full() {
    let mut fixture = Fixture::with_host();
    let players: Vec<_> = (0..17).map(|_| fixture.add_player()).collect();
    assert_eq!(fixture.state(players[15]), State::Connected { host: "host".into() });
    assert_eq!(fixture.state(players[16]), State::Refused(Refusal::Full));
}

#[test]
fn a_players_dead_connections_give_way_to_its_new_one() {
    let mut fixture = Fixture::with_host();
    let steady = fixture.add_player();
    for _ in 0..40 {
        let player = fixture.add_player();
        assert_eq!(fixture.state(player), State::Connected { host: "host".into() });
        fixture.kill(player);
    }
    fixture.add_player();
    fixture.wait(1500);
    assert_eq!(fixture.host().connections(), 2);
    assert_eq!(fixture.host().session_event(0), None, "a live session with the same key goes on");
    assert_eq!(fixture.state(steady), State::Connected { host: "host".into() });
}

#[test]
fn a_host_full_of_players_that_have_only_just_died_takes_another() {
    let mut fixture = Fixture::with_host();
    let players: Vec<_> = (0..16).map(|_| fixture.add_player()).collect();
    players.into_iter().for_each(|player| fixture.kill(player));
    let other = Keystore::in_memory().unwrap();
    fixture.host.keystore.add(Role::Player, other.fingerprint(), "other").unwrap();
    other.add(Role::Host, fixture.host.keystore.fingerprint(), "host").unwrap();
    fixture.player.keystore = other;
    let player = fixture.add_player();
    fixture.wait(400);
    assert_eq!(fixture.state(player), State::Connected { host: "host".into() });
}
