//! Hosts and players on real sockets. Nothing here depends on how fast the machine is.

use std::{
    net::UdpSocket,
    time::{Duration, Instant},
};

use ondine_tests::eventually;
use ondine_transport::{
    sim::{Link, Loss, Media, Noise, Relay},
    *,
};

use crate::support::*;

fn stream(parameters: &'static [u8]) -> StreamConfig {
    StreamConfig { parameters: Bytes::from_static(parameters), ..Noise::new(64, 64).stream }
}

#[test]
fn everything_passes_over_ipv4_and_ipv6() {
    for listen in ["127.0.0.1:0", "[::1]:0"] {
        if UdpSocket::bind(listen).is_err() {
            ondine_tests::skip(&format!("this machine cannot listen on {listen}"));
            continue;
        }
        let (_host, session, player) = joined(listen);
        session.set_stream(stream(b"first")).unwrap();
        let frame = pass_frame(&session, &player, 1 << 40, 5000);
        assert_eq!(frame.parameters, &b"first"[..]);
        player.confirm(&frame);
        let confirmed = eventually(|| session.take_confirmations().pop());
        assert_eq!(confirmed, frame.number);

        session.set_stream(stream(b"second")).unwrap();
        let next = pass_frame(&session, &player, frame.number + 20, 1);
        assert!(next.parameters == b"second"[..] && next.epoch != frame.epoch);

        let audio = eventually(|| {
            session.send_audio(&[3; MAX_AUDIO_BYTES]).unwrap();
            player.next_audio(ms(100))
        });
        assert_eq!(audio, &[3; MAX_AUDIO_BYTES][..]);
        let microphone = eventually(|| {
            player.send_audio(&[4; MAX_AUDIO_BYTES]).unwrap();
            session.next_audio(ms(100))
        });
        assert_eq!(microphone, &[4; MAX_AUDIO_BYTES][..]);
        session.send_message(b"rumble").unwrap();
        assert_eq!(player.next_message(PATIENCE).unwrap(), &b"rumble"[..]);
        player.send_message(b"").unwrap();
        assert_eq!(next_event(&session), SessionEvent::Message(Bytes::new()));
        drop(player);
        assert_eq!(next_event(&session), SessionEvent::Closed);
        assert!(
            session.budget().is_none() && matches!(session.send_message(b""), Err(Error::Closed))
        );
    }
}

#[test]
fn with_frames_of_a_megabyte_what_is_sent_is_received_or_counted() {
    let (_host, session, player) = joined("127.0.0.1:0");
    session.set_stream(stream(b"")).unwrap();
    for round in 0..4 {
        pass_frame(&session, &player, round * 20, 1 << 20);
    }
    let (sent, received) = eventually(|| {
        let (sent, received) = (session.stats(), player.stats());
        (sent.slices_sent == received.slices_received + sent.slices_lost)
            .then_some((sent, received))
    });
    assert_eq!(sent.datagrams_dropped, 0);
    assert!(received.slices_received > 4 * (1 << 20) / 1452);
}

#[test]
fn a_flood_of_messages_is_held_back_at_its_sender_and_then_arrives_in_order() {
    let (_host, session, player) = joined("127.0.0.1:0");
    let message = |count: usize| [count as u8; MAX_MESSAGE_BYTES];
    let mut count = 0;
    while player.send_message(&message(count)).is_ok() {
        count += 1;
        assert!(count < 1200, "nothing bounds the queues");
    }
    assert!(count >= 64);
    for expected in 0..count {
        assert_eq!(next_event(&session), SessionEvent::Message(message(expected).to_vec().into()));
    }
}

/// Nothing arrives while the messages are sent, so their order does not depend on the machine's speed.
#[test]
fn a_key_overtakes_a_long_message_and_a_newer_one_replaces_one_that_waits() {
    let host = host(&fresh(), Some(pin("123456")));
    let relay = Relay::start(host.local_addr(), Link::default(), 1).unwrap();
    let player = player(&fresh(), relay.address(), Some(pin("123456")));
    let session = next_session(&host);
    assert_eq!(outcome(&player), connected());
    let long: Vec<u8> = (0..MAX_BULK_BYTES).map(|at| (at % 251) as u8).collect();
    relay.set_link(Link { loss: Loss::Random(1.0), ..Link::default() });
    player.send_bulk(1, &long).unwrap();
    player.send_bulk(2, b"old").unwrap();
    player.send_bulk(2, b"new").unwrap();
    player.send_message(b"key").unwrap();
    session.send_bulk(1, &long[..100_000]).unwrap();
    relay.set_link(Link::default());
    for expected in [b"key", &long[..], b"new"] {
        assert!(next_event(&session) == SessionEvent::Message(Bytes::copy_from_slice(expected)));
    }
    assert!(player.next_message(PATIENCE).unwrap() == long[..100_000]);
}

#[test]
fn a_players_own_ceiling_holds_at_once_and_can_be_lifted() {
    let (_host, session, player) = joined("127.0.0.1:0");
    session.set_stream(stream(b"")).unwrap();
    for (asked, ceiling) in [(2_000_000, 2_000_000), (1, MIN_BITRATE)] {
        session.set_bitrate(Some(asked));
        check!(session.stats().target_bitrate, <= ceiling);
    }
    session.set_bitrate(None);
    let mut number = 0;
    eventually(|| {
        if let Some(budget) = session.budget() {
            number = send_until(&session, &player, number + 1, budget, |_| true).number + MAX_TRIES;
        }
        (session.stats().target_bitrate > 2 * MIN_BITRATE).then_some(())
    });
}

#[test]
fn what_is_past_a_limit_or_out_of_order_is_refused() {
    let (_host, session, player) = joined("127.0.0.1:0");
    let coded = Noise::new(0, 0).encode(0, 1000, &[]);
    let frame = coded.frame(7, Instant::now(), Instant::now());
    assert!(matches!(session.send_frame(&frame), Err(Error::Invalid(InvalidInput::NoStream))));
    session.set_stream(stream(b"")).unwrap();
    session.send_frame(&frame).unwrap();
    let backwards = [Boundary { offset: 9, tile: 0 }, Boundary { offset: 1, tile: 1 }];
    for (wrong, rule) in [
        (frame, InvalidInput::FrameNumberNotRising { number: 7, last: 7 }),
        (Frame { number: 8, bytes: &[], boundaries: &[], ..frame }, InvalidInput::EmptyFrame),
        (
            Frame { number: 8, boundaries: &backwards, ..frame },
            InvalidInput::Boundary(backwards[1]),
        ),
        (Frame { number: u64::MAX, ..frame }, InvalidInput::FrameNumberTooLarge(u64::MAX)),
    ] {
        assert!(matches!(session.send_frame(&wrong), Err(Error::Invalid(it)) if it == rule));
    }
    let long = vec![0; MAX_FRAME_BYTES + 1];
    let parameters = Bytes::copy_from_slice(&long[..=MAX_MESSAGE_BYTES]);
    for result in [
        session.send_frame(&Frame { number: 8, bytes: &long, ..frame }),
        session.send_audio(&long[..=MAX_AUDIO_BYTES]),
        player.send_message(&parameters),
        player.send_audio(&long[..=MAX_AUDIO_BYTES]),
        player.send_bulk(0, &long[..=MAX_BULK_BYTES]),
        session.set_stream(StreamConfig { parameters, ..stream(b"") }).map(drop),
    ] {
        assert!(matches!(result, Err(Error::TooLarge { .. })));
    }
}

#[test]
fn silence_is_reported_at_both_ends_and_so_is_its_end() {
    let host = host(&fresh(), Some(pin("123456")));
    let relay = Relay::start(host.local_addr(), Link::default(), 1).unwrap();
    let player = player(&fresh(), relay.address(), Some(pin("123456")));
    let session = next_session(&host);
    assert_eq!(outcome(&player), connected());
    relay.set_link(Link { loss: Loss::Random(1.0), ..Link::default() });
    assert_eq!(session.next_event(PATIENCE), Some(SessionEvent::Silent));
    await_state(&player, |state| *state == State::Reconnecting);
    player.send_message(b"key up").unwrap();
    relay.set_link(Link::default());
    assert_eq!(session.next_event(PATIENCE), Some(SessionEvent::Heard));
    assert_eq!(next_event(&session), SessionEvent::Message(Bytes::from_static(b"key up")));
    assert_eq!(outcome(&player), connected());
    assert_eq!((player.host_has_quit(), player.connection_number()), (false, 1));
}

#[test]
fn a_player_follows_its_host_through_a_restart_and_confirms_nothing_from_before() {
    let desk = fresh();
    // An address of its own, so that no other test takes the port meanwhile.
    let listen = if cfg!(target_os = "linux") { "127.0.0.2:0" } else { "127.0.0.1:0" };
    let first = Host::listen(host_config(&desk, listen, Some(pin("123456")))).unwrap();
    let address = first.local_addr();
    let player = player(&fresh(), address, Some(pin("123456")));
    let session = next_session(&first);
    session.set_stream(stream(b"")).unwrap();
    let old = pass_frame(&session, &player, 5, 100);
    drop(first);
    assert_eq!(next_event(&session), SessionEvent::Closed);
    eventually(|| player.host_has_quit().then_some(()));
    assert_eq!((player.state(), player.connection_number()), (State::Reconnecting, 1));

    let second = eventually(|| Host::listen(host_config(&desk, &address.to_string(), None)).ok());
    let session = next_session(&second);
    session.set_stream(stream(b"")).unwrap();
    assert!(pass_frame(&session, &player, 0, 100).epoch > old.epoch);
    assert_eq!((player.host_has_quit(), player.connection_number()), (false, 2));
    let new = pass_frame(&session, &player, 30, 100);
    player.confirm(&old);
    player.confirm(&new);
    assert_eq!(
        eventually(|| Some(session.take_confirmations()).filter(|it| !it.is_empty())),
        [new.number]
    );
}

/// A frame of one slice is whole however long either side stalls. A larger one is tested on the
/// virtual clock.
#[test]
fn the_last_frame_comes_before_the_end() {
    let (_host, session, player) = joined("127.0.0.1:0");
    session.set_stream(stream(b"")).unwrap();
    let coded = Noise::new(0, 0).encode(0, 1000, &[]);
    session.send_frame(&coded.frame(0, Instant::now(), Instant::now())).unwrap();
    session.finish();
    await_state(&player, |state| *state == State::Ended);
    assert_eq!(
        player.next_frame(Duration::ZERO).unwrap().content,
        Content::Whole(coded.bytes.into())
    );
    assert_eq!(next_event(&session), SessionEvent::Closed);
}

#[test]
fn a_busy_port_and_an_absent_host_are_reported_with_the_address() {
    let mute = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = mute.local_addr().unwrap();
    let busy = Host::listen(host_config(&fresh(), &address.to_string(), None)).err().unwrap();
    assert!(matches!(busy, Error::PortBusy(_)));
    assert!(busy.to_string().contains(&format!("port {} is in use", address.port())));
    let absent = Refusal::NoAnswer { address };
    assert_eq!(outcome(&player(&fresh(), address, None)), State::Refused(absent));
}

/// Each frame is sent only once the last has come out, so a slow machine changes nothing but how
/// long this takes. How much is repaired is checked on the virtual clock, in `links`.
#[test]
fn a_lossy_relay_is_repaired_and_puts_no_byte_out_of_place() {
    let host = host(&fresh(), Some(pin("123456")));
    let relay = Relay::start(host.local_addr(), Link::default(), 1).unwrap();
    let player = player(&fresh(), relay.address(), Some(pin("123456")));
    let session = next_session(&host);
    session.set_stream(stream(b"")).unwrap();
    relay.set_link(Link { loss: Loss::Random(0.05), ..Link::default() });
    let mut repaired = 0;
    for number in 0.. {
        assert!(number < 500, "only {repaired} frames were repaired");
        let frame = send_until(&session, &player, number * MAX_TRIES, 30_000, |_| true);
        repaired += u64::from(frame.is_whole() && frame.repaired);
        if repaired == 20 {
            break;
        }
    }
    check!(player.stats().frames_repaired, >= repaired);
    eventually(|| (session.stats().slices_lost > 0).then_some(()));
}
