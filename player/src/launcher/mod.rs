//! The window in which a user finds a host, pairs with it and picks what to play.

mod backdrop;
mod failure;
mod forget;
mod hosts;
mod pages;
mod visit;

use ondine_transport::{Keystore, Pin, Player, PlayerConfig, State};

pub use self::failure::{AfterFailure, show_failure};
use self::hosts::Hosts;
use self::pages::{Pages, Start};
use crate::clipboard::Job;
use crate::controls::Target;
use crate::frontend::{self, Frontend};
use crate::window::{Message, Request};
use crate::{Error, Log, Options, POLL_INTERVAL, SaveSettings, stream};

/// What the launcher needs besides [`Options`].
pub struct Launcher<'a> {
    /// The player's identity and its paired hosts.
    pub keystore: Keystore,
    /// What a host calls this player.
    pub name: String,
    /// Tried on a host that is not paired, before the user is asked.
    pub pin: Option<Pin>,
    /// Called when the user changes a setting, here or in a stream's menu.
    pub save: SaveSettings<'a>,
}

impl Launcher<'_> {
    fn config(&self, host: &str) -> PlayerConfig {
        let (keystore, name, pin) = (self.keystore.clone(), self.name.clone(), self.pin.clone());
        PlayerConfig { host: host.into(), keystore, name, pin }
    }
}

/// Shows the launcher, and the streams that the user starts from it, until the window is closed.
/// Call it on the main thread.
pub fn run_launcher(
    launcher: &Launcher<'_>,
    options: &Options<'_>,
    log: &mut Log<'_>,
) -> Result<(), Error> {
    frontend::run(options, Some(launcher.save), |frontend| {
        let mut pages = Pages::new(launcher, options.app.clone());
        while !log.has_lasted(options.duration)
            && let Some(Start { connection, name, app }) = choose(frontend, &mut pages, launcher)?
        {
            let player = connection.player.clone();
            frontend.viewer.tell_window(Message::Title(name));
            let result = stream::play(frontend, connection, app, None, options, log);
            frontend.viewer.tell_window(Message::Title(String::new()));
            match result {
                Err(error @ (Error::Window(_) | Error::Media(_))) => return Err(error),
                Err(error) => pages.fail(&error),
                Ok(()) if frontend.is_closed() => break,
                Ok(()) if may_be_there(&player) => pages.revisit(),
                Ok(()) => pages.go_home(),
            }
        }
        Ok(())
    })
}

/// A host that is silent just now has more likely stalled than gone.
fn may_be_there(player: &Player) -> bool {
    matches!(player.state(), State::Connected { .. } | State::Reconnecting)
        && !player.host_has_quit()
}

/// Shows the pages until the user starts a stream, or leaves.
fn choose(
    frontend: &mut Frontend<'_>,
    pages: &mut Pages<'_>,
    launcher: &Launcher<'_>,
) -> Result<Option<Start>, Error> {
    // Browsing stops while a stream plays.
    let mut hosts = Hosts::new(&launcher.keystore);
    frontend.set_target(Target::Page);
    while !frontend.is_closed() && !pages.has_quit {
        hosts.update();
        let mut settings = frontend.viewer.settings();
        frontend.viewer.show_page(|ui| pages.show(ui, &mut hosts, &mut settings));
        frontend.change_settings(settings)?;
        if let Some(start) = pages.take_start() {
            frontend.viewer.close_page();
            return Ok(Some(start));
        }
        frontend.viewer.refresh(None)?;
        match frontend.viewer.poll(POLL_INTERVAL) {
            Some(Request::Leave) => break,
            Some(Request::PasteOnHost | Request::PasteOnPage) => {
                frontend.use_clipboard(Job::PasteOnPage)
            }
            Some(Request::ToggleMenu | Request::OpenMenu | Request::Seek(_)) | None => {}
        }
    }
    Ok(None)
}
