//! What travels between a host and a browser that it has admitted.

use std::time::Duration;

use bytes::Bytes;

use super::{Fixture, HOST, lan};
use crate::{
    BROWSER_BITRATE, SessionEvent,
    host::node::HostNode,
    percentile,
    send::slicer::OwnedFrame,
    sim::{Link, Loss, Media, Noise},
};

/// What was seen after the first two seconds of a stream.
#[derive(Default)]
struct Run {
    bitrate: u64,
    whole_frames: usize,
    confirmations: usize,
    latencies: Vec<Duration>,
}

/// Streams three seconds of frames that fill their budget.
fn stream(fixture: &mut Fixture, page: usize) -> Run {
    let (mut noise, mut run, start) = (Noise::new(1280, 720), Run::default(), fixture.world.now);
    let (session, channel) = fixture.host().session(0).unwrap();
    session.set_stream(start, channel, noise.stream()).unwrap();
    let mut captured = Vec::new();
    for number in 0..180 {
        if number == 120 {
            run = Run::default();
        }
        let (host, now) = fixture.world.node_to_change::<HostNode>(HOST);
        let sender = &mut host.session(0).unwrap().0.sender;
        run.confirmations += sender.take_confirmations().len();
        captured.push(now);
        if let Some(budget) = sender.budget(now) {
            let coded = noise.encode(number, budget, &[]);
            let frame = OwnedFrame::new(&coded.frame(number, now, now)).unwrap();
            sender.push_frame(now, frame).unwrap();
        }
        let next = now + noise.stream.frame_interval;
        while fixture.world.now < next {
            fixture.world.run_until(next.min(fixture.world.now + Duration::from_millis(1)));
            let now = fixture.world.now;
            let player = &mut fixture.page(page).player;
            if let Some(frame) = player.take_frame().filter(|it| noise.decode(it, Duration::ZERO)) {
                player.confirm(now, &frame);
                run.whole_frames += 1;
                run.bitrate += 8 * frame.length as u64;
                run.latencies.push(now - captured[frame.number as usize]);
            }
        }
    }
    assert_eq!(noise.corrupt, 0);
    run
}

#[test]
fn a_browser_gets_repaired_frames_at_its_default_rate_and_confirms_them() {
    let (mut fixture, page) = Fixture::with_paired_page();
    fixture.world.set_link(fixture.link, Link { loss: Loss::Random(0.01), ..lan() });
    let run = stream(&mut fixture, page);
    assert!(run.whole_frames >= 57 && run.confirmations >= 57, "{}", run.whole_frames);
    assert!((BROWSER_BITRATE * 2 / 3..BROWSER_BITRATE).contains(&run.bitrate), "{}", run.bitrate);
    assert!(fixture.page(page).player.stats().frames_repaired > 0);
}

#[test]
fn a_page_that_reads_datagrams_slowly_gets_smaller_frames_and_no_queue() {
    let (mut fixture, page) = Fixture::with_paired_page();
    // That is about 28 Mbit/s.
    fixture.page(page).datagram_time = Duration::from_micros(400);
    let mut run = stream(&mut fixture, page);
    assert!(run.whole_frames >= 57, "{}", run.whole_frames);
    assert!((14_000_000..29_000_000).contains(&run.bitrate), "{}", run.bitrate);
    run.latencies.sort();
    let slowest = percentile(95, run.latencies.iter().map(|&latency| (latency, 1)));
    assert!(slowest < Some(Duration::from_millis(35)), "{slowest:?}");
}

#[test]
fn messages_and_sound_travel_both_ways() {
    let (mut fixture, page) = Fixture::with_paired_page();
    let long: Bytes = (0..100_000).map(|at| (at % 251) as u8).collect();
    let (now, stream) = (fixture.world.now, Noise::new(64, 64).stream());
    let (session, channel) = fixture.host().session(0).unwrap();
    session.set_stream(now, channel, stream).unwrap();
    channel.send_message(b"rumble").unwrap();
    channel.bulk.send(0, &long).unwrap();
    let player = &mut fixture.page(page).player;
    player.send_message(b"key down").unwrap();
    player.send_bulk(0, &long).unwrap();
    player.send_audio(&[1; crate::MAX_AUDIO_BYTES]).unwrap();
    fixture.wait(1000);
    let now = fixture.world.now;
    let (session, _) = fixture.host().session(0).unwrap();
    session.send_audio(now, &[2; crate::MAX_AUDIO_BYTES]).unwrap();
    assert_eq!(session.events, [b"key down"[..].into(), long.clone()].map(SessionEvent::Message));
    assert_eq!(session.audio, [&[1; crate::MAX_AUDIO_BYTES][..]]);
    fixture.wait(100);
    let player = &mut fixture.page(page).player;
    assert_eq!([(); 2].map(|()| player.take_message().unwrap()), [b"rumble"[..].into(), long]);
    assert_eq!(player.take_audio().unwrap(), &[2; crate::MAX_AUDIO_BYTES][..]);
}
