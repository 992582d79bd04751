//! The paired hosts and those nearby, kept up to date.

use std::time::{Duration, Instant};

use egui::Ui;
use ondine_stream::discovery::{self, Browser, ListedHost};
use ondine_transport::{Fingerprint, Keystore};

use crate::ui::icons::Icon;
use crate::ui::rows::Row;
use crate::ui::theme;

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

    pub fn forget(&mut self, host: &Fingerprint) -> ondine_transport::Result<()> {
        self.keystore.remove_host(host)?;
        self.due = Instant::now();
        self.update();
        Ok(())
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

/// Returns whether it was chosen.
pub fn host_row(ui: &mut Ui, host: &ListedHost) -> bool {
    let detail = match host.address {
        Some(address) if host.nearby => address.to_string(),
        Some(address) => format!("Last reached at {address}"),
        None => "Not seen on this network".into(),
    };
    let badge =
        if host.paired.is_some() { ("Paired", theme::ACCENT) } else { ("New", theme::WARNING) };
    Row::new(Icon::SCREEN, &host.name).id(&host.target).detail(&detail).badge(Some(badge)).show(ui)
}
