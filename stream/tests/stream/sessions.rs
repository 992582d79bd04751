//! Epochs, confirmations, damage and readiness between a sender and a receiver.

use std::time::Duration;

use ondine_codec::Picture;
use ondine_stream::sound::ChannelLayout;
use ondine_stream::{Error, Fraction, Purpose, Receiver, Sender, SourceInfo, ToHost};
use ondine_transport::{Content, ReceivedFrame};

use crate::link::{Link, PlayerEnd, cpu, picture};

const SOURCE: SourceInfo = SourceInfo::new(Fraction::whole(60));

fn ends() -> (Sender<Link>, Receiver) {
    (Sender::new(Link::new(5e6), &cpu(), SOURCE), Receiver::new(&cpu()))
}

fn send(
    sender: &mut Sender<Link>,
    purpose: Purpose,
    number: u64,
    picture: &Picture,
) -> ReceivedFrame {
    sender.reserve(purpose).unwrap().send_picture(number, &picture.view()).unwrap();
    sender.link().next_frame()
}

#[test]
fn a_new_size_starts_an_epoch_and_readiness_is_announced_once_in_each() {
    let (mut sender, mut receiver) = ends();
    let player = PlayerEnd::default();
    receiver.announce_ready(&player, None);
    assert!(player.messages.take().is_empty());
    for (number, (width, starts_epoch)) in (0..).zip([(64, true), (64, false), (96, true)]) {
        let frame = send(&mut sender, Purpose::NewPicture, number, &picture(width, 0));
        let decoded = receiver.receive(&frame, &player).unwrap();
        assert_eq!((decoded.starts_epoch, decoded.picture), (starts_epoch, number));
        assert_eq!(decoded.description.source, SOURCE);
        assert_eq!(decoded.decoder.picture().unwrap().format().width, width);
        receiver.announce_ready(&player, Some(ChannelLayout::Stereo));
        let ready = [ToHost::Listen(ChannelLayout::Stereo), ToHost::Ready].map(|it| it.to_bytes());
        assert_eq!(player.messages.take(), &ready[..if starts_epoch { 2 } else { 0 }]);
    }
    assert_eq!(player.confirmed.take(), [0, 1, 2]);
}

#[test]
fn a_picture_is_refined_until_its_exact_frames_are_confirmed() {
    let (mut sender, mut receiver) = ends();
    let still = picture(64, 0);
    assert_eq!(sender.refinement_due(), None);
    // The numbers on the wire differ from the encoder's own, which start at 0.
    send(&mut sender, Purpose::NewPicture, 700, &still);
    for _ in 0..20 {
        let frame = send(&mut sender, Purpose::Refinement, 700, &still);
        receiver.receive(&frame, &PlayerEnd::default()).unwrap();
        assert!(sender.refinement_due().is_some(), "nothing has been confirmed");
    }
    for _ in 0..20 {
        let frame = send(&mut sender, Purpose::Refinement, 700, &still);
        receiver.receive(&frame, &sender.link().player).unwrap();
    }
    assert_eq!(sender.refinement_due(), None);
    assert!(receiver.decoder().unwrap().picture().unwrap().to_picture() == still);
}

#[test]
fn a_frame_that_is_damaged_or_in_fragments_is_shown_but_not_confirmed() {
    let (mut sender, mut receiver) = ends();
    let frame = send(&mut sender, Purpose::NewPicture, 0, &picture(64, 0));
    let Content::Whole(bytes) = &frame.content else { panic!("this link loses nothing") };
    let player = PlayerEnd::default();
    for content in [Content::Whole(bytes.slice(..bytes.len() - 9)), Content::Fragments(Vec::new())]
    {
        let decoded =
            receiver.receive(&ReceivedFrame { content, ..frame.clone() }, &player).unwrap();
        assert!(!decoded.whole && decoded.decoder.picture().is_ok());
    }
    assert!(player.confirmed.take().is_empty());
}

/// Streams a still picture in four frames, of which the last is predicted, and returns that one. Every
/// frame must be whole, only the first may start an epoch, and the picture must end exact.
fn stream_until_predicted(
    sender: &mut Sender<Link>,
    receiver: &mut Receiver,
    first: u64,
    width: u32,
) -> ReceivedFrame {
    let frames = (first..first + 4).map(|number| {
        let frame = send(sender, Purpose::NewPicture, number, &picture(width, 0));
        let decoded = receiver.receive(&frame, &sender.link().player).unwrap();
        assert!(decoded.whole && decoded.starts_epoch == (number == first), "frame {number}");
        frame
    });
    let last = frames.collect::<Vec<_>>().pop().unwrap();
    assert!(receiver.decoder().unwrap().picture().unwrap().to_picture() == picture(width, 0));
    last
}

#[test]
fn a_late_joiner_a_reconnection_and_a_new_size_each_start_clean() {
    let (mut sender, mut receiver) = ends();
    stream_until_predicted(&mut sender, &mut receiver, 0, 64);
    stream_until_predicted(&mut sender, &mut receiver, 4, 96);

    // A host makes a sender for each connection, and a player's epochs go on through them.
    let mut reconnected = ends().0;
    reconnected.link().epoch = sender.link().epoch;
    stream_until_predicted(&mut reconnected, &mut receiver, 8, 96);

    let (mut late_sender, mut late_receiver) = ends();
    stream_until_predicted(&mut late_sender, &mut late_receiver, 500, 96);
}

#[test]
fn a_frame_with_every_byte_is_not_whole_without_its_reference() {
    let (mut sender, mut receiver) = ends();
    let frame = stream_until_predicted(&mut sender, &mut receiver, 0, 64);
    let player = PlayerEnd::default();
    assert!(frame.is_whole() && !ends().1.receive(&frame, &player).unwrap().whole);
    assert!(player.confirmed.take().is_empty());
}

#[test]
fn a_busy_link_gives_no_permit() {
    let (mut sender, _) = ends();
    send(&mut sender, Purpose::NewPicture, 0, &picture(64, 0));
    sender.link().busy = true;
    assert!(sender.reserve(Purpose::NewPicture).is_none());
}

#[test]
fn a_source_that_resumes_is_not_overdue() {
    let (mut sender, _) = ends();
    send(&mut sender, Purpose::NewPicture, 0, &picture(64, 0));
    let now = sender.link().now + Duration::from_secs(1);
    sender.link().now = now;
    assert_eq!(sender.refinement_due(), Some(now));
    sender.source_resumed();
    assert!(sender.refinement_due().unwrap() > now + Duration::from_secs(1) / 60);
}

#[test]
fn a_source_that_no_player_could_read_is_refused() {
    let mut sender = Sender::new(Link::new(5e6), &cpu(), SourceInfo::new(Fraction::whole(0)));
    let result =
        sender.reserve(Purpose::NewPicture).unwrap().send_picture(0, &picture(64, 0).view());
    assert!(matches!(result, Err(Error::Description(_))), "{result:?}");
}
