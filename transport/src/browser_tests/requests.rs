//! What the host does with HTTP/3 that its own page would not send.

use proptest::{collection::vec, prelude::*, sample::Index};
use quinn_proto::Dir;
use web_transport_proto::http::StatusCode;

use super::{
    Fixture, connected,
    page::{OWN_ORIGIN, URL, request},
    pin,
};
use crate::{Refusal, harness, quic::web::check_request};

#[test]
fn only_a_page_from_the_name_and_port_that_it_connects_to_is_let_in() {
    let status = |url: &str, origins: &[&str]| check_request(&request(url, origins)).unwrap();
    for origin in
        [OWN_ORIGIN, "https://192.168.1.5:1", "https://[fd00::2]:1", "https://xn--bro-hoa"]
    {
        assert_eq!(status(&format!("{origin}/play"), &[origin]), StatusCode::OK);
    }
    assert_eq!(status("https://DESK:443/play", &["https://desk"]), StatusCode::OK);
    for origins in [
        &[][..],
        &["null"],
        &["https://elsewhere.example"],
        &["https://desk.local"],
        &["https://desk.local:4782"],
        &["http://desk.local:47820"],
        &["https://desk.local:47820.elsewhere.example"],
    ] {
        assert_eq!(status(URL, origins), StatusCode::FORBIDDEN, "{origins:?}");
    }
    assert_eq!(status(&format!("{OWN_ORIGIN}/"), &[OWN_ORIGIN]), StatusCode::NOT_FOUND);

    let whole = request(URL, &[OWN_ORIGIN]);
    assert!((0..whole.len()).all(|length| check_request(&whole[..length]).is_none()));
    let padded = |bytes: usize| check_request(&[&[0x21, 0].repeat(bytes / 2)[..], &whole].concat());
    assert_eq!([padded(7000), padded(9000)], [Some(StatusCode::OK), Some(StatusCode::BAD_REQUEST)]);
}

#[test]
fn a_refused_request_gets_its_status_and_no_guess() {
    let huge = [&[1, 0x7f, 0xff][..], &[0; 0x3fff]].concat();
    let endless_padding = [0x21, 0].repeat(1 << 20);
    for (bytes, status, refusal) in [
        (request(URL, &["https://elsewhere.example"]), "403", Refusal::ForeignPage),
        (vec![1, 2, 0xff, 0xff], "400", Refusal::Protocol),
        (huge, "400", Refusal::Protocol),
        (endless_padding, "400", Refusal::Protocol),
    ] {
        let mut fixture = Fixture::new();
        let page = fixture.add_page(None, pin("123456"), |page| page.request = bytes);
        assert!(fixture.page(page).response.clone().unwrap().unwrap_err().contains(status));
        assert_eq!(fixture.refusals(), [refusal]);
    }
}

#[test]
fn requests_that_never_finish_are_few_and_brief_and_disturb_nobody() {
    let (mut fixture, playing) = Fixture::with_paired_page();
    let native = fixture.add_native(fixture.native.clone());
    let stalled: Vec<_> =
        (0..40).map(|_| fixture.add_page(None, None, |page| page.request.truncate(9))).collect();
    assert!(fixture.host().connections() <= 2 + 32);
    let late = fixture.reload(|_| {});
    assert_eq!(fixture.state(late), connected());

    // Their pages give up after 15 s, and the host then needs at most 13 s more.
    for _ in 0..29 {
        for &page in &stalled {
            fixture.page(page).session.iter_mut().for_each(|session| session.quic.ping());
        }
        fixture.wait(1000);
    }
    assert_eq!(fixture.host().connections(), 3);
    assert_eq!([fixture.state(playing), fixture.native_state(native)], [connected(), connected()]);
    assert_eq!(fixture.host().session_event(0), None);
}

#[test]
fn further_streams_are_few_and_what_they_bring_is_discarded() {
    let (mut fixture, page) = Fixture::with_paired_page();
    let session = fixture.page(page).session.as_mut().unwrap();
    let noise = vec![0x21; 100_000];
    assert_eq!(session.open(Dir::Bi, &noise), None);
    assert_eq!(std::iter::from_fn(|| session.open(Dir::Uni, &noise)).count(), 5);
    fixture.page(page).player.send_message(b"key down").unwrap();
    fixture.wait(1000);
    let message = crate::SessionEvent::Message(b"key down"[..].into());
    assert_eq!(fixture.host().session_event(0), Some(message));
}

proptest! {
    #[test]
    fn a_damaged_request_is_answered_or_awaited(changes in vec(any::<(Index, u8)>(), 1..5)) {
        let mut bytes = request(URL, &[OWN_ORIGIN]);
        for (index, byte) in changes {
            *index.get_mut(&mut bytes) = byte;
        }
        harness::fuzz_web(&bytes);
    }
}
