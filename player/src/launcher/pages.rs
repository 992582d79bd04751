//! The launcher's pages, and the ways between them.

use egui::Ui;
use ondine_stream::AppName;
use ondine_transport::{Fingerprint, Pin, Player, Refusal, State};

use super::Launcher;
use super::backdrop::{self, COLUMN_WIDTH, column};
use super::forget::Forget;
use super::hosts::{Hosts, host_row};
use super::visit::Visit;
use crate::connection::Connection;
use crate::ui::icons::Icon;
use crate::ui::keypad::Keypad;
use crate::ui::page::{Page, paragraph};
use crate::ui::rows::Row;
use crate::ui::settings;
use crate::ui::theme::{self, GAP};
use crate::{Error, Settings};

const PIN_COLUMN_WIDTH: f32 = 520.0;

/// The user's choice of a stream.
pub struct Start {
    pub connection: Connection,
    pub name: String,
    pub app: Option<AppName>,
}

pub struct Pages<'a> {
    pub has_quit: bool,
    launcher: &'a Launcher<'a>,
    view: View,
    /// The host that was last chosen: what it is called, and what reaches it.
    name: String,
    target: String,
    /// Its key, if it was chosen from among the paired ones.
    paired: Option<Fingerprint>,
    /// What has been typed on the pages for each.
    address: String,
    pin: String,
    is_pin_short: bool,
    /// The app that the command line named, which starts with no page to choose it.
    preset_app: Option<AppName>,
    /// The app that the user has chosen, where none is the desktop.
    chosen: Option<Option<AppName>>,
}

enum View {
    Hosts,
    /// With what is wrong with the address that was last submitted.
    Address(Option<String>),
    Forget(Forget),
    Settings,
    Host(Visit),
}

impl<'a> Pages<'a> {
    pub fn new(launcher: &'a Launcher<'a>, preset_app: Option<AppName>) -> Self {
        let [name, target, address, pin] = Default::default();
        let (view, is_pin_short, chosen) = (View::Hosts, false, None);
        Self {
            has_quit: false,
            launcher,
            view,
            name,
            target,
            paired: None,
            address,
            pin,
            is_pin_short,
            preset_app,
            chosen,
        }
    }

    pub fn go_home(&mut self) {
        self.view = View::Hosts;
    }

    /// Connects to the host that was last chosen.
    pub fn revisit(&mut self) {
        (self.pin, self.is_pin_short) = Default::default();
        self.view = View::Host(Visit::start(self.launcher.config(&self.target)));
    }

    pub fn fail(&mut self, error: &Error) {
        self.view = View::Host(Visit::failed(error));
    }

    pub fn take_start(&mut self) -> Option<Start> {
        let app = self.chosen.take()?;
        match std::mem::replace(&mut self.view, View::Hosts) {
            View::Host(Visit::Open(connection)) => {
                Some(Start { connection: *connection, name: self.name.clone(), app })
            }
            _ => None,
        }
    }

    pub fn show(&mut self, ui: &mut Ui, hosts: &mut Hosts<'_>, settings: &mut Settings) {
        backdrop::paint(ui);
        let went_back = match &mut self.view {
            View::Hosts => self.hosts(ui, hosts),
            View::Address(mistake) => {
                let mistake = mistake.clone();
                self.address(ui, mistake.as_deref())
            }
            View::Forget(forget) => forget.show(ui, hosts),
            View::Settings => settings::page(ui, column(ui, COLUMN_WIDTH), settings).went_back,
            View::Host(visit) => {
                visit.advance();
                match visit {
                    Visit::LookingUp(_) => self.waiting(ui, "Looking for it…"),
                    Visit::Mistyped(text) if self.target == self.address => {
                        tracing::debug!("the window says: {text}");
                        self.view = View::Address(Some(std::mem::take(text)));
                        false
                    }
                    Visit::Failed(text) | Visit::Mistyped(text) => {
                        let text = text.clone();
                        self.failure(ui, &text)
                    }
                    Visit::Open(connection) => {
                        let connection = Connection::clone(connection);
                        self.host(ui, &connection)
                    }
                }
            }
        };
        if went_back {
            self.go_home();
        }
    }

    /// Like each of the pages below, it returns whether the user went back.
    fn hosts(&mut self, ui: &mut Ui, hosts: &Hosts<'_>) -> bool {
        // As these are two pages, the focus moves to the first host that appears.
        let (id, title, text) = if hosts.listed.is_empty() {
            let text = "Run “ondine host” on the machine with the games, and it will appear here.";
            ("no hosts", "Looking for hosts…", text)
        } else {
            ("hosts", "Choose a host", "")
        };
        let (is_warning, text) =
            (hosts.trouble.is_some(), hosts.trouble.as_deref().unwrap_or(text));
        let page = Page { id, title, text, is_warning, back: None };
        let response = page.show(ui, column(ui, COLUMN_WIDTH), |ui| {
            for host in &hosts.listed {
                if host_row(ui, host) {
                    (self.name, self.target) = (host.name.clone(), host.target.clone());
                    self.paired.clone_from(&host.paired);
                    self.revisit();
                }
            }
            ui.add_space(if hosts.listed.is_empty() { 0.0 } else { 2.0 * GAP });
            if Row::new(Icon::PLUS, "Enter an address").show(ui) {
                self.view = View::Address(None);
            }
            if Row::new(Icon::SLIDERS, "Settings").show(ui) {
                self.view = View::Settings;
            }
            let has_paired = hosts.listed.iter().any(|host| host.paired.is_some());
            if has_paired && Row::new(Icon::CROSS, "Forget a host").show(ui) {
                self.view = View::Forget(Forget::default());
            }
            self.has_quit |= Row::new(Icon::LEAVE, "Quit").show(ui);
        });
        response.went_back
    }

    fn address(&mut self, ui: &mut Ui, mistake: Option<&str>) -> bool {
        let text = "A name or an IP address, followed by “:” and the port unless that is 47820.";
        let page = subpage("address", "Enter an address", mistake.unwrap_or(text));
        let page = Page { is_warning: mistake.is_some(), ..page };
        let response = page.show(ui, column(ui, COLUMN_WIDTH), |ui| {
            if Keypad::ADDRESS.show(ui, &mut self.address) {
                (self.name, self.target) = (self.address.clone(), self.address.clone());
                self.paired = None;
                self.revisit();
            }
        });
        response.went_back
    }

    fn host(&mut self, ui: &mut Ui, connection: &Connection) -> bool {
        let player = &connection.player;
        match player.state() {
            State::Connected { host } => {
                self.name = host;
                self.chosen = self.preset_app.take().map(Some).or(self.chosen.take());
                self.apps(ui, connection, "")
            }
            State::NeedsPin => self.pairing(
                ui,
                player,
                subpage("pairing", "", "Enter the PIN that the host shows."),
            ),
            State::Refused(Refusal::WrongPin) => {
                let text = "That PIN is wrong. Enter the one that the host shows.";
                self.pairing(
                    ui,
                    player,
                    Page { is_warning: true, ..subpage("wrong PIN", "", text) },
                )
            }
            State::Refused(Refusal::NotPaired | Refusal::Removed) => {
                let text = "Run “ondine peers add” on the host, and enter the PIN that it prints.";
                self.pairing(ui, player, subpage("closed pairing", "", text))
            }
            State::Reconnecting if player.host_has_quit() => {
                self.waiting(ui, "The host has quit. Waiting for it to start again…")
            }
            // The rows stay through a short stall, or the press that chooses one would land on "Cancel".
            State::Reconnecting => self.apps(ui, connection, "Lost the host. Reconnecting…"),
            // Any other refusal has only just come, and the next drawing shows it as a failure.
            State::Connecting | State::Ended | State::Refused(_) => self.waiting(ui, "Connecting…"),
        }
    }

    fn waiting(&self, ui: &mut Ui, text: &str) -> bool {
        let mut is_cancelled = false;
        let response =
            subpage("waiting", &self.name, text).show(ui, column(ui, COLUMN_WIDTH), |ui| {
                is_cancelled = Row::new(Icon::LEAVE, "Cancel").show(ui);
            });
        response.went_back || is_cancelled
    }

    fn failure(&mut self, ui: &mut Ui, text: &str) -> bool {
        let (name, mut gives_up) = (self.name.clone(), false);
        let page = Page { is_warning: true, ..subpage("failure", &name, text) };
        let response = page.show(ui, column(ui, COLUMN_WIDTH), |ui| {
            if Row::new(Icon::PLAY, "Try again").show(ui) {
                self.revisit();
            }
            gives_up = Row::new(Icon::SCREEN, "Choose another host").show(ui);
            if let Some(key) = &self.paired
                && Row::new(Icon::CROSS, "Forget this host").show(ui)
            {
                self.view = View::Forget(Forget::host(name.clone(), key.clone()));
            }
        });
        response.went_back || gives_up
    }

    fn pairing(&mut self, ui: &mut Ui, player: &Player, page: Page<'_>) -> bool {
        let mut page = Page { title: &format!("Pair with {}", self.name), ..page };
        if self.is_pin_short {
            (page.text, page.is_warning) = ("A PIN has at least six digits.", true);
        }
        let response = page.show(ui, column(ui, PIN_COLUMN_WIDTH), |ui| {
            if !Keypad::PIN.show(ui, &mut self.pin) {
                return;
            }
            let pin = self.pin.parse::<Pin>();
            self.is_pin_short = pin.is_err();
            if let Ok(pin) = pin {
                player.enter_pin(pin);
                self.pin.clear();
            }
        });
        response.went_back
    }

    fn apps(&mut self, ui: &mut Ui, connection: &Connection, warning: &str) -> bool {
        let is_view_only = connection.offers(|offer| !offer.input);
        let id = if connection.offer.is_some() { "apps" } else { "no offer" };
        let page = Page { is_warning: true, ..subpage(id, &self.name, warning) };
        let response = page.show(ui, column(ui, COLUMN_WIDTH), |ui| {
            let (title, detail) = if is_view_only {
                ("Watch", "This host takes no input")
            } else {
                ("Desktop", "Whatever is on its screen")
            };
            if Row::new(Icon::SCREEN, title).id("not an app").detail(detail).show(ui) {
                self.chosen = Some(None);
            }
            for app in connection.apps().iter().filter(|_| !is_view_only) {
                let badge = app.running.then_some(("Running", theme::ACCENT));
                if Row::new(Icon::PLAY, app.name.as_str()).large().badge(badge).show(ui) {
                    self.chosen = Some(Some(app.name.clone()));
                }
            }
            if connection.offers(|offer| offer.input && offer.apps.is_empty()) {
                paragraph(
                    ui,
                    "Games appear here once they are listed in the host's settings.toml.",
                );
            }
        });
        response.went_back
    }
}

pub(super) fn subpage<'a>(id: &'a str, title: &'a str, text: &'a str) -> Page<'a> {
    Page { id, title, text, is_warning: false, back: Some("Back") }
}
