//! Tests of a browser and a host, on the virtual clock.

mod admission;
mod page;
mod requests;
mod streaming;

use std::time::{Duration, SystemTime};

use self::page::{Key, Page};
use crate::{
    HostConfig, Pin, PlayerConfig, Refusal, State,
    browser::PairedHost,
    host::node::{Event, HostNode},
    player::node::PlayerNode,
    quic::Node,
    sim::{
        Link,
        stream::{address, paired},
        world::{Machine, World},
    },
};

const HOST: usize = 0;

fn pin(digits: &str) -> Option<Pin> {
    Some(digits.parse().unwrap())
}

fn lan() -> Link {
    Link { round_trip: Duration::from_millis(2), ..Link::default() }
}

fn connected() -> State {
    State::Connected { host: "host".into() }
}

/// A host that takes browsers, and whose PIN is 123456.
struct Fixture {
    world: World,
    link: usize,
    host: HostConfig,
    native: PlayerConfig,
    /// The time on the host's wall clock.
    today: SystemTime,
    key: Key,
}

impl Fixture {
    fn new() -> Self {
        let (mut world, (host, native)) = (World::new(), paired(400_000_000).unwrap());
        host.keystore.invite(&pin("123456").unwrap()).unwrap();
        let node = HostNode::new(world.now, host.clone(), true, None).unwrap();
        world.add(Machine::new(address(HOST), node, None));
        let link = world.add_link(lan(), 1);
        Self { world, link, host, native, today: SystemTime::now(), key: Key::new() }
    }

    /// One with a browser that has just paired.
    fn with_paired_page() -> (Self, usize) {
        let mut fixture = Self::new();
        let page = fixture.add_page(None, pin("123456"), |_| {});
        assert_eq!(fixture.state(page), connected());
        (fixture, page)
    }

    fn add(&mut self, node: impl Node + 'static) -> usize {
        let at = address(self.world.machines.len());
        let index = self.world.add(Machine::new(at, node, Some(self.link)));
        self.wait(200);
        index
    }

    fn add_page(
        &mut self,
        host: Option<PairedHost>,
        pin: Option<Pin>,
        change: impl FnOnce(&mut Page),
    ) -> usize {
        let hash = self.certificate_hash();
        let mut page = Page::new(self.world.now, &self.key, host, pin, hash);
        change(&mut page);
        self.add(page)
    }

    /// Loads the page again in a browser that is paired.
    fn reload(&mut self, change: impl FnOnce(&mut Page)) -> usize {
        let fingerprint = self.host.keystore.fingerprint().clone();
        self.add_page(Some(PairedHost { name: "host".into(), fingerprint }), None, change)
    }

    fn add_native(&mut self, config: PlayerConfig) -> usize {
        self.add(PlayerNode::new(self.world.now, config, vec![address(HOST)], 1 << 20, None))
    }

    fn certificate_hash(&mut self) -> [u8; 32] {
        let today = self.today;
        self.host().web_certificate_hash(today)
    }

    fn wait(&mut self, milliseconds: u64) {
        let end = self.world.now + Duration::from_millis(milliseconds);
        while self.world.now < end {
            self.world.run_until(end);
        }
    }

    fn host(&mut self) -> &mut HostNode {
        self.world.node_to_change(HOST).0
    }

    fn page(&mut self, index: usize) -> &mut Page {
        self.world.node_to_change(index).0
    }

    fn state(&mut self, page: usize) -> State {
        self.page(page).player.state().clone()
    }

    fn native_state(&mut self, player: usize) -> State {
        self.world.node::<PlayerNode>(player).0.state().clone()
    }

    /// Takes the host's events, which must all be refusals.
    fn refusals(&mut self) -> Vec<Refusal> {
        let refusal = |event| match event {
            Event::Refused { refusal, .. } => refusal,
            _ => panic!("a player was paired or admitted"),
        };
        self.host().events.drain(..).map(refusal).collect()
    }
}
