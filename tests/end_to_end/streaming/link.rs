//! `bench link`, against a link that is known.

use std::time::Duration;

use ondine_tests::{Run, Sandbox};
use ondine_transport::sim::{Link, Loss, Relay};

use super::{Host, PIN};

/// A busy machine can only lower the rate and add delay, so the bounds hold at any speed.
#[test]
fn a_known_link_is_not_overrated() {
    let sandbox = Sandbox::new();
    let host = Host::start(&mut Host::pairing(&sandbox, "--source demo --bitrate 50M"));
    let round_trip = Duration::from_millis(30);
    let link = Link { rate: 10_000_000, round_trip, loss: Loss::Random(0.03), ..Link::default() };
    let relay = Relay::start(host.address.parse().unwrap(), link, 1).unwrap();
    let words = format!("bench link {} --config-dir player --json", relay.address());
    assert!(sandbox.ondine(&words).start().wait().error().contains("--pin"));
    let report = sandbox.ondine(&format!("{words} --pin {PIN}")).succeeds().json();
    let figure = |name: &str| report[name].as_f64().unwrap();
    assert!((0.5..11.5).contains(&figure("capacity_mbit_s")), "{report}");
    assert!(figure("round_trip_ms") >= 29.0 && figure("latency_ms") >= 14.0, "{report}");
    assert!(figure("loss") > 0.005 && report["at_ceiling"] == false, "{report}");
    assert_eq!(report["carries"]["height"], 360, "{report}");
}
