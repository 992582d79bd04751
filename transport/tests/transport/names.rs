//! Reaching a paired host by its name.

use std::{net::SocketAddr, sync::OnceLock};

use ondine_transport::*;

use crate::support::*;

/// No resolver knows this name.
const NAME: &str = "Zoë";

fn listen(keystore: &Keystore, name: &str, address: &str) -> Host {
    let config = host_config(keystore, address, Some(pin("123456")));
    Host::listen(HostConfig { name: name.into(), ..config }).unwrap()
}

fn config(keystore: &Keystore, host: &str) -> PlayerConfig {
    PlayerConfig { host: host.into(), keystore: keystore.clone(), name: "sofa".into(), pin: None }
}

fn pair(sofa: &Keystore, host: &Host) {
    let player = player(sofa, host.local_addr(), Some(pin("123456")));
    assert!(matches!(outcome(&player), State::Connected { .. }));
}

#[test]
fn a_paired_name_leads_to_its_host_and_never_to_another_that_took_the_address() {
    static MOVED_TO: OnceLock<SocketAddr> = OnceLock::new();
    let (sofa, keys) = (fresh(), fresh());
    // An address of its own, so that no other test takes the port meanwhile.
    let own = if cfg!(target_os = "linux") { "127.0.0.3:0" } else { "127.0.0.1:0" };
    let host = listen(&keys, NAME, own);
    let first = host.local_addr();
    pair(&sofa, &host);
    let reached = State::Connected { host: NAME.into() };
    for typed in [NAME, "ZOË.local", &format!("zoë.local.:{}", first.port())] {
        assert_eq!(outcome(&Player::connect(config(&sofa, typed)).unwrap()), reached, "{typed}");
    }

    drop(host);
    let other = listen(&fresh(), "other", &first.to_string());
    pair(&sofa, &other);
    let moved = listen(&keys, NAME, "127.0.0.1:0");
    MOVED_TO.set(moved.local_addr()).unwrap();
    let look_up = |query: &HostQuery| {
        assert_eq!(query.paired.as_ref().unwrap().name, NAME);
        vec![*MOVED_TO.wait()]
    };
    assert_eq!(outcome(&Player::connect_with(config(&sofa, NAME), look_up).unwrap()), reached);
    assert_eq!(sofa.peers().unwrap()[0].address, Some(moved.local_addr()));
}

#[test]
fn a_paired_name_never_leads_to_a_namesake_while_its_host_is_away() {
    static NAMESAKE: OnceLock<SocketAddr> = OnceLock::new();
    let (sofa, keys, other_keys) = (fresh(), fresh(), fresh());
    let own = if cfg!(target_os = "linux") { "127.0.0.4:0" } else { "127.0.0.1:0" };
    pair(&sofa, &listen(&keys, NAME, own));
    let namesake = listen(&other_keys, NAME, "127.0.0.1:0");
    NAMESAKE.set(namesake.local_addr()).unwrap();
    let connect = |keystore: &Keystore, host: &str, pin| {
        let config = PlayerConfig { pin, ..config(keystore, host) };
        Player::connect_with(config, |_| vec![*NAMESAKE.wait()]).unwrap()
    };
    let second_name = format!("{NAME}-2");
    let reached = State::Connected { host: second_name.clone() };
    // Only its PIN shows that the user means the new host.
    assert_eq!(outcome(&connect(&sofa, NAME, Some(pin("123456")))), reached);
    assert_eq!(outcome(&connect(&sofa, &second_name, None)), reached);

    let stranger = fresh();
    pair(&stranger, &listen(&fresh(), NAME, own));
    // Each of these takes five seconds to give up, so they wait together.
    let players = [
        (connect(&sofa, NAME, None), Some(&second_name)),
        (connect(&sofa, "zoë.local", Some(pin("123456"))), Some(&second_name)),
        (connect(&sofa, &keys.fingerprint().to_string(), None), Some(&second_name)),
        (connect(&stranger, NAME, None), None),
    ];
    for (player, found) in players {
        let refusal = Refusal::OtherHost { wanted: NAME.into(), found: found.cloned() };
        assert_eq!(outcome(&player), State::Refused(refusal));
    }

    sofa.remove_host(keys.fingerprint()).unwrap();
    assert_eq!(outcome(&connect(&sofa, NAME, None)), reached);
}

#[test]
fn a_fingerprint_leads_to_a_host_whose_name_means_another_machine() {
    let (sofa, keys) = (fresh(), fresh());
    let host = listen(&keys, "localhost", "127.0.0.1:0");
    pair(&sofa, &host);
    let player = Player::connect(config(&sofa, &keys.fingerprint().to_string())).unwrap();
    assert_eq!(outcome(&player), State::Connected { host: "localhost".into() });
}

#[test]
fn a_pairing_stored_with_no_address_opens_whole_and_gains_one() {
    let (folder, keys) = (tempfile::tempdir().unwrap(), fresh());
    let (sofa, host) = (Keystore::open(folder.path()).unwrap(), listen(&keys, NAME, "127.0.0.1:0"));
    pair(&sofa, &host);
    let (key, other) = (keys.fingerprint(), "ab".repeat(32));
    let first_release = format!(
        r#"{{"version": 1, "peers": [{{"name": "{NAME}", "role": "host", "fingerprint": "{key}"}},
        {{"name": "tv", "role": "player", "fingerprint": "{other}"}}],
        "offer": null, "invited": null, "offers": 0}}"#
    );
    std::fs::write(folder.path().join("peers.json"), first_release).unwrap();
    let mut expected = sofa.peers().unwrap();
    assert_eq!(expected.iter().map(|peer| peer.address).collect::<Vec<_>>(), [None, None]);
    let player = player(&sofa, host.local_addr(), None);
    assert_eq!(outcome(&player), State::Connected { host: NAME.into() });
    expected[0].address = Some(host.local_addr());
    assert_eq!(sofa.peers().unwrap(), expected);
}
