//! Who gets served, on real sockets and with real config folders.

use std::fs;

use ondine_transport::*;
use tempfile::TempDir;

use crate::support::*;

fn stored() -> (TempDir, Keystore) {
    let folder = TempDir::new().unwrap();
    let keystore = Keystore::open(folder.path()).unwrap();
    (folder, keystore)
}

/// The folder as another process, or the same one after a restart, sees it.
fn reopened(folder: &TempDir) -> Keystore {
    Keystore::open(folder.path()).unwrap()
}

fn connect(keystore: &Keystore, host: &Host, digits: Option<&str>) -> State {
    outcome(&player(keystore, host.local_addr(), digits.map(pin)))
}

fn names(keystore: &Keystore) -> Vec<String> {
    keystore.peers().unwrap().into_iter().map(|peer| peer.name).collect()
}

const NOT_PAIRED: State = State::Refused(Refusal::NotPaired);
const WRONG_PIN: State = State::Refused(Refusal::WrongPin);

#[test]
fn a_pairing_outlasts_a_restart_of_both_and_spends_its_pin() {
    let ((desk_folder, desk), (sofa_folder, sofa)) = (stored(), stored());
    let first = host(&desk, Some(pin("123456")));
    assert_eq!(connect(&sofa, &first, Some("123456")), connected());
    assert!(
        matches!(first.next_event(PATIENCE), Some(HostEvent::Paired { name }) if name == "sofa")
    );
    assert_eq!(connect(&fresh(), &first, Some("123456")), NOT_PAIRED);
    assert_eq!(connect(&sofa, &first, Some("123456")), connected(), "the same command works again");
    drop(first);
    let second = host(&reopened(&desk_folder), None);
    assert_eq!(connect(&reopened(&sofa_folder), &second, None), connected());
    let fingerprint = desk.fingerprint().clone();
    assert_eq!(
        sofa.peers().unwrap(),
        [Peer {
            name: "desk".into(),
            role: Role::Host,
            fingerprint,
            address: Some(second.local_addr()),
            is_browser: false,
        }]
    );
}

#[test]
fn an_unknown_player_is_refused_and_never_becomes_a_session() {
    let host = host(&fresh(), None);
    for digits in [None, Some("123456")] {
        assert_eq!(connect(&fresh(), &host, digits), NOT_PAIRED);
        let event = host.next_event(PATIENCE);
        assert!(matches!(event, Some(HostEvent::Refused { refusal: Refusal::NotPaired, .. })));
    }
}

#[test]
fn a_wrong_pin_leaves_nothing_that_a_restart_would_trust() {
    let ((folder, desk), sofa) = (stored(), fresh());
    assert_eq!(connect(&sofa, &host(&desk, Some(pin("123456"))), Some("123457")), WRONG_PIN);
    assert_eq!((names(&desk), names(&sofa)), (vec![], vec![]));
    let restarted = host(&reopened(&folder), None);
    assert_eq!(connect(&sofa, &restarted, None), NOT_PAIRED);
    assert_eq!(connect(&sofa, &restarted, Some("123456")), NOT_PAIRED);
}

#[test]
fn three_wrong_guesses_spend_a_pin_though_the_host_restarts_between_them() {
    let (folder, desk) = stored();
    desk.invite(&pin("123456")).unwrap();
    for _ in 0..3 {
        assert_eq!(desk.invitation().unwrap(), Invitation::Open);
        assert_eq!(connect(&fresh(), &host(&reopened(&folder), None), Some("000000")), WRONG_PIN);
    }
    assert_eq!(desk.invitation().unwrap(), Invitation::Closed);
    assert_eq!(connect(&fresh(), &host(&desk, None), Some("123456")), NOT_PAIRED);

    let own = host(&desk, Some(pin("654321")));
    let guesses = ["000000", "000001", "000002", "654321"];
    let verdicts = guesses.map(|digits| connect(&fresh(), &own, Some(digits)));
    assert_eq!(verdicts, [WRONG_PIN, WRONG_PIN, WRONG_PIN, NOT_PAIRED]);
}

#[test]
fn a_new_pin_ends_the_one_before_for_good() {
    let (_folder, desk) = stored();
    desk.invite(&pin("111111")).unwrap();
    let first = host(&desk, Some(pin("222222")));
    assert_eq!(connect(&fresh(), &first, Some("222222")), connected());
    assert_eq!(connect(&fresh(), &first, Some("111111")), NOT_PAIRED);

    let second = host(&desk, Some(pin("333333")));
    desk.invite(&pin("444444")).unwrap();
    assert_eq!(connect(&fresh(), &second, Some("444444")), connected());
    assert_eq!(connect(&fresh(), &second, Some("333333")), NOT_PAIRED);
}

#[test]
fn peers_add_and_remove_reach_a_running_host() {
    let ((folder, desk), sofa) = (stored(), fresh());
    let host = host(&desk, None);
    let command = reopened(&folder);
    command.invite(&pin("123456")).unwrap();
    let player = player(&sofa, host.local_addr(), None);
    assert_eq!(outcome(&player), State::NeedsPin);
    player.enter_pin(pin("111111"));
    assert_eq!(outcome(&player), WRONG_PIN);
    player.enter_pin(pin("123456"));
    assert_eq!(outcome(&player), connected());
    assert_eq!(command.invitation().unwrap(), Invitation::Paired("sofa".into()));
    let session = next_session(&host);

    assert!(matches!(command.remove("settee"), Err(Error::UnknownPeer(_))));
    command.remove("sofa").unwrap();
    assert_eq!(connect(&sofa, &host, None), NOT_PAIRED);
    assert_eq!(next_event(&session), SessionEvent::Closed);
    let state = await_state(&player, |state| matches!(state, State::Refused(_)));
    assert_eq!(state, State::Refused(Refusal::Removed));
}

#[test]
fn a_player_does_not_accept_a_host_that_it_has_not_paired_with() {
    let (desk, sofa) = (fresh(), fresh());
    let host = host(&desk, Some(pin("123456")));
    assert_eq!(connect(&sofa, &host, Some("123456")), connected());
    sofa.remove("desk").unwrap();
    assert_eq!(connect(&sofa, &host, None), NOT_PAIRED);
    desk.invite(&pin("222222")).unwrap();
    assert_eq!(connect(&sofa, &host, Some("222222")), connected());
    assert_eq!(names(&desk), ["sofa"]);
}

#[test]
fn being_a_players_host_gives_no_right_to_play_from_it() {
    let (desk, sofa) = (fresh(), fresh());
    assert_eq!(connect(&sofa, &host(&desk, Some(pin("123456"))), Some("123456")), connected());
    assert_eq!(connect(&desk, &host(&sofa, None), None), NOT_PAIRED);
}

#[test]
fn one_folder_serves_both_sides_and_namesakes_stay_apart() {
    let (_folder, both) = stored();
    let host = host(&both, Some(pin("123456")));
    assert_eq!(connect(&both, &host, Some("123456")), connected());
    both.invite(&pin("222222")).unwrap();
    assert_eq!(connect(&fresh(), &host, Some("222222")), connected());
    assert_eq!(names(&both), ["sofa", "desk", "sofa-2"]);
}

#[test]
fn a_damaged_store_admits_no_one_and_says_so() {
    let ((folder, desk), sofa) = (stored(), fresh());
    let host = host(&desk, Some(pin("123456")));
    assert_eq!(connect(&sofa, &host, Some("123456")), connected());
    let path = folder.path().join("peers.json");
    let saved_by_notepad =
        format!("\u{feff}{}", fs::read_to_string(&path).unwrap().replace('\n', "\r\n"));
    fs::write(&path, saved_by_notepad).unwrap();
    assert_eq!(connect(&sofa, &host, None), connected());
    fs::write(&path, "{").unwrap();
    assert_eq!(connect(&sofa, &host, None), State::Refused(Refusal::HostStore));
    assert!(
        matches!(Keystore::open(folder.path()), Err(Error::MalformedStore { path: at, .. }) if at == path)
    );
    fs::write(folder.path().join("identity.key"), "").unwrap();
    assert!(Keystore::open(folder.path()).unwrap_err().to_string().contains("identity.key"));
}

/// A folder of version 1, which never changes. The key is the first test vector of RFC 8032.
fn folder_of_version_1() -> TempDir {
    let key = "3051020101300506032b657004220420\
        9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60\
        812100d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a";
    let byte = |at| u8::from_str_radix(&key[at..at + 2], 16).unwrap();
    let peers = r#"{
        "version": 1,
        "peers": [
            {"name": "desk", "role": "host", "fingerprint": "06e3fd8fda29bb60ab59557de61edb0aecdb231134be30e75b455f8e1b792fa9"},
            {"name": "sofa", "role": "player", "fingerprint": "06e3fd8fda29bb60ab59557de61edb0aecdb231134be30e75b455f8e1b792fa9"}
        ],
        "offer": {"pin": "577720", "opened": {"secs_since_epoch": 1, "nanos_since_epoch": 0}, "guesses": 3},
        "invited": null,
        "offers": 3
    }"#;
    let folder = TempDir::new().unwrap();
    let key = Vec::from_iter((0..key.len()).step_by(2).map(byte));
    fs::write(folder.path().join("identity.key"), key).unwrap();
    fs::write(folder.path().join("peers.json"), peers).unwrap();
    folder
}

#[test]
fn a_pairing_stored_by_version_1_holds() {
    let (desk_folder, sofa_folder) = (folder_of_version_1(), folder_of_version_1());
    let (desk, sofa) = (reopened(&desk_folder), reopened(&sofa_folder));
    assert_eq!(names(&desk), ["desk", "sofa"]);
    assert_eq!(connect(&sofa, &host(&desk, None), None), connected());
}

#[test]
fn a_newer_store_is_refused_and_left_alone() {
    let (folder, keystore) = stored();
    let (path, newer) = (folder.path().join("peers.json"), r#"{"version": 2, "peers": {}}"#);
    fs::write(&path, newer).unwrap();
    assert!(matches!(keystore.invite(&Pin::random()), Err(Error::NewerStore(_))));
    assert!(matches!(Keystore::open(folder.path()), Err(Error::NewerStore(_))));
    assert_eq!(fs::read_to_string(&path).unwrap(), newer);
}

#[cfg(unix)]
#[test]
fn only_the_owner_can_read_the_folder() {
    use std::os::unix::fs::PermissionsExt;
    let parent = TempDir::new().unwrap();
    let folder = parent.path().join("config/ondine");
    Keystore::open(&folder).unwrap().invite(&Pin::random()).unwrap();
    fs::set_permissions(folder.join("identity.key"), fs::Permissions::from_mode(0o644)).unwrap();
    Keystore::open(&folder).unwrap();
    let files = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    for path in files.chain([folder.clone()]) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}
