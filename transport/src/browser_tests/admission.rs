//! Which browsers are served.

use std::time::{Duration, SystemTime};

use bytes::BytesMut;
use rustls::{
    RootCertStore,
    client::verify_server_cert_signed_by_trust_anchor,
    pki_types::{CertificateDer, UnixTime},
};

use super::{Fixture, HOST, Key, Page, connected, pin};
use crate::{
    Fingerprint, Keystore, PlayerConfig, Refusal, SessionEvent, State,
    host::node::HostNode,
    quic::Node,
    sim::{stream::address, world::Machine},
    trust::tls,
    wire::control::Control,
};

const NAME: &str = "Chrome-on-b-Android-b";
const DAY: Duration = Duration::from_secs(24 * 3600);

#[test]
fn a_browser_is_served_from_its_pairing_until_its_removal() {
    let mut fixture = Fixture::new();
    let page = fixture.add_page(None, None, |_| {});
    assert_eq!(fixture.state(page), State::NeedsPin);
    assert_eq!(fixture.refusals(), [], "a browser that leaves has done no wrong");
    assert_eq!(fixture.host().connections(), 0);

    let now = fixture.world.now;
    fixture.page(page).player.enter_pin(now, pin("123 456").unwrap());
    fixture.wait(200);
    assert_eq!(fixture.state(page), connected());
    let stored = fixture.page(page).stored.clone().unwrap();
    assert_eq!(&stored.fingerprint, fixture.host.keystore.fingerprint());
    let listed = fixture.host.keystore.peers().unwrap().pop().unwrap();
    let fingerprint = Fingerprint::of_browser(&fixture.key.public());
    assert_eq!((&*listed.name, listed.fingerprint, listed.is_browser), (NAME, fingerprint, true));

    let again = fixture.add_page(Some(stored), None, |_| {});
    assert_eq!(fixture.state(again), connected());
    fixture.host.keystore.remove(NAME).unwrap();
    fixture.wait(270);
    assert_eq!(
        [page, again].map(|it| fixture.state(it)),
        [(); 2].map(|()| refused(Refusal::Removed))
    );
    let removed = fixture.reload(|_| {});
    assert_eq!(fixture.state(removed), refused(Refusal::NotPaired));
}

fn refused(refusal: Refusal) -> State {
    State::Refused(refusal)
}

#[test]
fn a_browsers_fingerprint_is_that_of_a_certificate_with_its_key() {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let certificate = rcgen::CertificateParams::default().self_signed(&key).unwrap();
    let raw = key.public_key_raw().try_into().unwrap();
    assert_eq!(Fingerprint::of(certificate.der()), Some(Fingerprint::of_browser(raw)));
}

#[test]
fn browsers_and_native_players_share_the_three_guesses() {
    let mut fixture = Fixture::new();
    let keystore = Keystore::in_memory().unwrap();
    let guess = PlayerConfig { keystore, pin: pin("000000"), ..fixture.native.clone() };
    let first = fixture.add_page(None, pin("111111"), |_| {});
    let (second, third) =
        (fixture.add_native(guess), fixture.add_page(None, pin("222222"), |_| {}));
    let right = fixture.add_page(None, pin("123456"), |_| {});
    assert_eq!(fixture.native_state(second), refused(Refusal::WrongPin));
    for (page, refusal) in
        [(first, Refusal::WrongPin), (third, Refusal::WrongPin), (right, Refusal::NotPaired)]
    {
        assert_eq!(fixture.state(page), refused(refusal));
        assert_eq!(fixture.page(page).stored, None);
    }
    assert_eq!(fixture.refusals().len(), 4);
    assert_eq!(fixture.host.keystore.peers().unwrap().len(), 1);
}

#[test]
fn a_paired_public_key_is_worthless_without_its_private_half() {
    let (mut fixture, _) = Fixture::with_paired_page();
    fixture.host().events.clear();
    let page = fixture.reload(|page| page.signer = Key::new());
    assert_eq!(fixture.state(page), refused(Refusal::Protocol));
    assert_eq!(fixture.refusals(), [Refusal::Protocol]);
}

#[test]
fn a_recording_of_an_admission_is_worthless() {
    let (mut fixture, _) = Fixture::with_paired_page();
    let recorded = fixture.reload(|_| {});
    assert_eq!(fixture.state(recorded), connected());
    let recording = fixture.page(recorded).written.clone();
    fixture.host().events.clear();
    fixture.reload(|page| page.script = Some(recording));
    assert_eq!(fixture.refusals(), [Refusal::Protocol]);
}

#[test]
fn through_a_relay_a_browser_signs_nothing_and_uses_no_pin() {
    let mut fixture = Fixture::new();
    let page = fixture.add_page(None, pin("123456"), |page| page.relays_hash = Some([7; 32]));
    assert_eq!(fixture.state(page), refused(Refusal::Protocol));
    let mut written = BytesMut::from(&fixture.page(page).written[..]);
    assert!(matches!(Control::take(&mut written), Ok(Some(Control::Challenge { .. }))));
    assert!(written.is_empty());
    assert_eq!(fixture.refusals(), []);
}

#[test]
fn no_step_of_proving_a_key_can_be_left_out() {
    let (mut fixture, _) = Fixture::with_paired_page();
    fixture.host().events.clear();
    let hello = Control::Hello { trusts_host: true, receive_buffer_bytes: 0, name: "x".into() };
    let challenge = Control::Challenge { key: fixture.key.public(), nonce: [0; 32] };
    let signature = Control::Signature([0; 64]);
    for messages in [vec![&hello], vec![&challenge, &hello], vec![&signature], vec![&challenge; 2]]
    {
        let mut script = BytesMut::new();
        messages.iter().for_each(|message| message.encode(&mut script));
        fixture.reload(|page| page.script = Some(script.into()));
        assert_eq!(fixture.refusals(), [Refusal::Protocol], "{messages:?}");
    }
}

/// Whether it is signed by its own P-256 key, and is valid at that time.
fn is_valid(certificate: &CertificateDer, time: SystemTime) -> bool {
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    let time = UnixTime::since_unix_epoch(time.duration_since(SystemTime::UNIX_EPOCH).unwrap());
    let mapping = tls::provider().signature_verification_algorithms.mapping;
    let p256 = mapping.iter().find(|it| it.0 == rustls::SignatureScheme::ECDSA_NISTP256_SHA256);
    let parsed = certificate.try_into().unwrap();
    verify_server_cert_signed_by_trust_anchor(&parsed, &roots, &[], time, p256.unwrap().1).is_ok()
}

#[test]
fn the_certificate_is_renewed_daily_with_no_new_pairing_and_no_session_lost() {
    let (mut fixture, first) = Fixture::with_paired_page();
    let mut hashes = vec![fixture.certificate_hash()];
    fixture.today += DAY - Duration::from_secs(1);
    assert_eq!(fixture.certificate_hash(), hashes[0]);
    // The last of these is a clock that was set back.
    for today in [fixture.today + DAY, fixture.today + 400 * DAY, fixture.today] {
        fixture.today = today;
        let page = fixture.reload(|_| {});
        assert_eq!(fixture.state(page), connected());
        let certificate = fixture.page(page).certificate.clone().unwrap();
        let times = [today - 7 * DAY, today - 5 * DAY, today + 6 * DAY, today + 7 * DAY];
        assert_eq!(times.map(|time| is_valid(&certificate, time)), [false, true, true, false]);
        let hash = fixture.certificate_hash();
        assert!(!hashes.contains(&hash));
        hashes.push(hash);
    }
    assert_eq!(fixture.state(first), connected());
    assert_eq!(fixture.page(first).player.connection_number(), 1);
}

#[test]
fn a_renewal_during_a_handshake_does_not_spoil_it() {
    let mut fixture = Fixture::new();
    let hash = fixture.certificate_hash();
    let page = Page::new(fixture.world.now, &fixture.key, None, pin("123456"), hash);
    let page = fixture.world.add(Machine::new(address(1), page, Some(fixture.link)));
    while fixture.host().connections() == 0 {
        fixture.world.run_until(fixture.world.now + Duration::from_micros(20));
    }
    fixture.today += DAY;
    assert_ne!(fixture.certificate_hash(), hash);
    fixture.wait(200);
    assert_eq!(fixture.state(page), connected());
}

#[test]
fn a_browser_hears_that_the_host_quits_and_finds_it_again() {
    let (mut fixture, page) = Fixture::with_paired_page();
    let now = fixture.world.now;
    fixture.host().shut_down(now, true);
    fixture.wait(20);
    assert!(fixture.page(page).player.host_has_quit());
    assert_eq!(fixture.state(page), State::Reconnecting);

    let config = fixture.host.clone();
    *fixture.world.node_to_change(HOST).0 = HostNode::new(now, config, true, None).unwrap();
    fixture.page(page).certificate_hash = fixture.certificate_hash();
    fixture.wait(1000);
    assert_eq!(fixture.state(page), connected());

    let now = fixture.world.now;
    fixture.page(page).player.leave(now);
    fixture.wait(20);
    assert_eq!(fixture.host().session_event(0), Some(SessionEvent::Closed));
}

#[test]
fn a_host_that_serves_no_page_takes_no_browser() {
    let mut fixture = Fixture::new();
    let page = fixture.add(Page::new(fixture.world.now, &Key::new(), None, pin("123456"), [0; 32]));
    fixture.wait(15_000);
    assert_eq!(fixture.state(page), refused(Refusal::Unreachable));
    assert_eq!(fixture.page(page).response, None);
    assert_eq!(fixture.refusals(), []);
}
