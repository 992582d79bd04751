//! What the tests share.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use ondine_transport::{
    sim::{self, Media, Noise, Report, Scenario},
    *,
};

/// Waits end long before this unless something is broken, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);
pub const FRAME: Duration = Duration::from_nanos(16_666_667);
pub const MEGABIT: f64 = 1e6;

pub fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub fn scenario(name: &str, seconds: u64) -> Scenario {
    Scenario { duration: Duration::from_secs(seconds), ..Scenario::named(name).unwrap() }
}

/// Runs 1080p frames, and checks that no byte arrives in the wrong place.
pub fn simulate(scenario: &Scenario) -> Report {
    simulate_with(scenario, Noise::new(1920, 1080))
}

pub fn simulate_with(scenario: &Scenario, mut noise: Noise) -> Report {
    let report = sim::run(scenario, &mut noise);
    assert_eq!(noise.corrupt, 0);
    assert!(!report.frames.is_empty());
    report
}

/// Asserts a comparison, and shows both sides if it fails.
macro_rules! check {
    ($left:expr, $relation:tt $right:expr) => {{
        let (left, right) = ($left, $right);
        assert!(left $relation right, "{} is {left:?}, not {} {right:?}", stringify!($left), stringify!($relation));
    }};
}
pub(crate) use check;

pub fn pin(digits: &str) -> Pin {
    digits.parse().unwrap()
}

pub fn fresh() -> Keystore {
    Keystore::in_memory().unwrap()
}

pub fn host_config(keystore: &Keystore, listen: &str, pin: Option<Pin>) -> HostConfig {
    HostConfig {
        listen: Some(listen.parse().unwrap()),
        keystore: keystore.clone(),
        name: "desk".into(),
        bitrate: 100_000_000,
        pin,
    }
}

pub fn host(keystore: &Keystore, pin: Option<Pin>) -> Host {
    Host::listen(host_config(keystore, "127.0.0.1:0", pin)).unwrap()
}

pub fn player(keystore: &Keystore, host: SocketAddr, pin: Option<Pin>) -> Player {
    let (host, keystore) = (host.to_string(), keystore.clone());
    Player::connect(PlayerConfig { host, keystore, name: "sofa".into(), pin }).unwrap()
}

/// The first state that `is_awaited`.
pub fn await_state(player: &Player, is_awaited: impl Fn(&State) -> bool) -> State {
    let (mut state, deadline) = (player.state(), Instant::now() + PATIENCE);
    while !is_awaited(&state) {
        assert!(Instant::now() < deadline, "still {state:?}");
        state = player.wait_state(&state, PATIENCE);
    }
    state
}

/// Where connecting leads.
pub fn outcome(player: &Player) -> State {
    await_state(player, |state| !matches!(state, State::Connecting | State::Reconnecting))
}

pub fn connected() -> State {
    State::Connected { host: "desk".into() }
}

pub fn next_session(host: &Host) -> Session {
    loop {
        if let HostEvent::Joined(session) = host.next_event(PATIENCE).expect("a player joins") {
            return session;
        }
    }
}

/// The next event but for silences, which a loaded machine causes at random.
pub fn next_event(session: &Session) -> SessionEvent {
    loop {
        match session.next_event(PATIENCE).expect("an event comes") {
            SessionEvent::Silent | SessionEvent::Heard => {}
            event => return event,
        }
    }
}

pub fn joined(listen: &str) -> (Host, Session, Player) {
    let host = Host::listen(host_config(&fresh(), listen, Some(pin("123456")))).unwrap();
    let player = player(&fresh(), host.local_addr(), Some(pin("123456")));
    let session = next_session(&host);
    assert_eq!(outcome(&player), connected());
    (host, session, player)
}

/// How many frames are sent before a test gives up on receiving one.
pub const MAX_TRIES: u64 = 12;

/// Sends frames of this size from `number` on until one arrives that `is_wanted`, since a loaded
/// host drops those that go stale. Checks the bytes of each that arrives.
pub fn send_until(
    session: &Session,
    player: &Player,
    number: u64,
    bytes: usize,
    is_wanted: fn(&ReceivedFrame) -> bool,
) -> ReceivedFrame {
    let mut noise = Noise::new(64, 64);
    let try_one = |number| {
        let (coded, now) = (noise.encode(number, bytes, &[]), Instant::now());
        session.send_frame(&coded.frame(number, now, now)).unwrap();
        let frame = player.next_frame(PATIENCE / MAX_TRIES as u32)?;
        noise.decode(&frame, Duration::ZERO);
        assert_eq!(noise.corrupt, 0);
        Some(frame).filter(is_wanted)
    };
    (number..number + MAX_TRIES).find_map(try_one).expect("a frame arrives")
}

/// The same, until a whole frame arrives.
pub fn pass_frame(session: &Session, player: &Player, number: u64, bytes: usize) -> ReceivedFrame {
    send_until(session, player, number, bytes, ReceivedFrame::is_whole)
}
