//! The paired hosts and those nearby, kept up to date.

use std::time::{Duration, Instant};

use ondine_stream::discovery::{self, Browser, ListedHost};
use ondine_transport::Keystore;

const UPDATE_INTERVAL: Duration = Duration::from_millis(250);

pub struct Hosts<'a> {
    pub listed: Vec<ListedHost>,
    /// Why the list may lack some.
    pub trouble: Option<String>,
    keystore: &'a Keystore,
    browser: Result<Browser, discovery::Error>,
    due: Instant,
}

impl<'a> Hosts<'a> {
    pub fn new(keystore: &'a Keystore) -> Self {
        let (browser, due) = (Browser::start(), Instant::now());
        Self { listed: Vec::new(), trouble: None, keystore, browser, due }
    }

    pub fn update(&mut self) {
        if Instant::now() < self.due {
            return;
        }
        self.due = Instant::now() + UPDATE_INTERVAL;
        let peers = self.keystore.peers();
        self.trouble = match (&peers, &self.browser) {
            (Err(error), _) => Some(format!("The paired hosts are unknown: {error}.")),
            (_, Err(error)) => Some(format!("This network cannot be searched: {error}.")),
            (Ok(_), Ok(_)) => None,
        };
        let nearby = self.browser.as_mut().map(Browser::hosts).unwrap_or_default();
        self.listed = discovery::list(&peers.unwrap_or_default(), &nearby);
    }
}
