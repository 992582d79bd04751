//! mDNS, in a network namespace that leads nowhere.

use ondine_tests::{Run, Sandbox, skip};

/// Starts a host that listens everywhere and one that listens on loopback, and lists the hosts.
/// It then plays by the listed name, which no resolver here knows, and again after the host has moved.
const SCRIPT: &str = r#"
hostname den-of-tests
ip link set lo up
ip link add name near type veth peer name far
ip address add 192.0.2.1/24 dev near
ip link set near up
ip link set far up
"$ONDINE" host --source demo --listen 127.0.0.1:9000 --config-dir hidden 2>hidden.log &
until grep -qs Listening hidden.log; do sleep 0.1; done
"$ONDINE" host --source demo --fps 1 --pin 482913 --config-dir host &
host=$!
# A host that has only just started may have announced its IPv6 address and not yet the other.
until "$ONDINE" play >listed && grep -qF 192.0.2.1 listed; do :; done
cat listed
play() { "$ONDINE" play "$@" --headless --duration 0 --size 64x64; }
until play den-of-tests.local --pin 482913; do :; done
kill $host
"$ONDINE" host --source demo --fps 1 --listen 192.0.2.1:9001 --config-dir host &
until play den-of-tests; do :; done
"$ONDINE" peers >peers
"#;

#[test]
fn play_lists_the_hosts_that_others_can_reach_and_finds_them_by_name() {
    let sandbox = Sandbox::new();
    // With a namespace for processes too, the hosts end with the script.
    let isolated = |words: &str| {
        sandbox
            .command("unshare", &format!("--map-root-user --net --uts --pid --kill-child {words}"))
    };
    if !isolated("ip link add name near type veth peer name far").start().wait().status.success() {
        return skip("this user cannot make network namespaces");
    }
    let listed = isolated("sh -ec").arg(SCRIPT).env("ONDINE", Sandbox::binary()).succeeds().text();
    assert!(listed.starts_with("1  192.0.2.1:47820  ") && listed.lines().count() == 1, "{listed}");
    let peers = String::from_utf8(sandbox.read("peers")).unwrap();
    assert!(
        peers.starts_with("den-of-tests  host") && peers.ends_with("  192.0.2.1:9001\n"),
        "{peers}"
    );
}
