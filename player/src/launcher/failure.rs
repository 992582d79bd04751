//! The window that says why the launcher has failed, for a user who has no terminal to read it in.

use super::backdrop::{self, COLUMN_WIDTH, column};
use crate::controls::Target;
use crate::ui::icons::Icon;
use crate::ui::page::{Page, sentences};
use crate::ui::rows::Row;
use crate::window::Request;
use crate::{Error, Options, POLL_INTERVAL, frontend};

/// What the user chose to do about a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterFailure {
    /// Start the launcher afresh.
    TryAgain,
    /// Give up.
    Quit,
}

/// Shows `cause` and `cure` in place of the launcher. Call it on the main thread. A process can open
/// only one window in its life, so this and the launcher each take a process of their own.
pub fn show_failure(cause: &str, cure: &str, options: &Options<'_>) -> Result<AfterFailure, Error> {
    tracing::debug!("the window says: {cause} {cure}");
    let mut choice = None;
    frontend::run(options, Some(&|_, _| Ok(())), |frontend| {
        frontend.set_target(Target::Page);
        while !frontend.is_closed() && choice.is_none() {
            frontend.viewer.show_page(|ui| choice = page(ui, cause, cure).or(choice));
            frontend.viewer.refresh(None)?;
            if frontend.viewer.poll(POLL_INTERVAL) == Some(Request::Leave) {
                break;
            }
        }
        Ok(())
    })?;
    Ok(choice.unwrap_or(AfterFailure::Quit))
}

fn page(ui: &mut egui::Ui, cause: &str, cure: &str) -> Option<AfterFailure> {
    backdrop::paint(ui);
    let title = "Ondine has stopped";
    let page = Page { id: "stopped", title, text: cause, is_warning: true, back: None };
    let mut choice = None;
    page.show(ui, column(ui, COLUMN_WIDTH), |ui| {
        sentences(ui, cure);
        if Row::new(Icon::PLAY, "Try again").show(ui) {
            choice = Some(AfterFailure::TryAgain);
        }
        if Row::new(Icon::LEAVE, "Quit").show(ui) {
            choice = Some(AfterFailure::Quit);
        }
    });
    choice
}
