//! The menu that opens over a stream.

use egui::{Align2, Stroke, StrokeKind, Ui, vec2};
use ondine_stream::{App, AppName};

use crate::Settings;
use crate::ui::icons::Icon;
use crate::ui::input::uses_pad;
use crate::ui::page::{Page, hint, paragraph};
use crate::ui::rows::Row;
use crate::ui::settings;
use crate::ui::theme::{self, GAP};

const WIDTH: f32 = 680.0;
/// The space between the panel's edge and the page in it.
const MARGIN: f32 = 24.0;
const CHORDS: [[(&str, &str); 3]; 2] = [
    [("M", "Menu"), ("F", "Fullscreen"), ("Z", "Capture")],
    [("V", "Paste"), ("S", "Statistics"), ("Q", "Disconnect")],
];

/// What the menu says of the stream.
pub struct Context<'a> {
    pub host: &'a str,
    pub apps: &'a [App],
    /// None if the host takes no input.
    pub captures_pointer: Option<bool>,
}

/// A choice that closes the menu.
pub enum Action {
    Resume,
    ToggleCapture,
    EndApp { name: AppName, then_leaves: bool },
    Leave,
}

#[derive(Default)]
pub struct Menu {
    view: View,
    /// What the page last needed.
    height: f32,
}

#[derive(Clone, Default)]
enum View {
    #[default]
    Main,
    Settings,
    EndApp(AppName),
}

impl Menu {
    pub fn show(
        &mut self,
        ui: &mut Ui,
        context: &Context<'_>,
        settings: &mut Settings,
    ) -> Option<Action> {
        let size = vec2(WIDTH, self.height + 2.0 * MARGIN).min(ui.max_rect().shrink(GAP).size());
        let panel = Align2::CENTER_CENTER.align_size_within_rect(size, ui.max_rect());
        let edge = Stroke::new(1.0, theme::OUTLINE);
        ui.painter().rect(panel, 2.0 * theme::RADIUS, theme::BACKGROUND, edge, StrokeKind::Inside);
        let (area, mut action) = (panel.shrink(MARGIN), None);
        let page = Page { back: Some("Back"), ..Page::default() };
        let view = self.view.clone();
        let response = match &view {
            View::Main => {
                let title = if context.host.is_empty() { "Ondine" } else { context.host };
                let page = Page { id: "menu", title, back: Some("Resume"), ..page };
                page.show(ui, area, |ui| action = self.main(ui, context))
            }
            View::Settings => settings::page(ui, area, settings),
            View::EndApp(name) => {
                let (title, text) = (&format!("End {name}?"), "Whatever it has not saved is lost.");
                let page = Page { id: "end", title, text, ..page };
                page.show(ui, area, |ui| action = self.confirm(ui, name))
            }
        };
        self.height = response.full_height;
        match view {
            _ if !response.went_back => {}
            View::Main => action = Some(Action::Resume),
            View::Settings | View::EndApp(_) => self.view = View::Main,
        }
        action
    }

    fn main(&mut self, ui: &mut Ui, context: &Context<'_>) -> Option<Action> {
        let mut action = Row::new(Icon::PLAY, "Resume").show(ui).then_some(Action::Resume);
        if Row::new(Icon::SLIDERS, "Settings").show(ui) {
            self.view = View::Settings;
        }
        if let Some(is_captured) = context.captures_pointer {
            let title = if is_captured { "Free the mouse" } else { "Capture the mouse" };
            if Row::new(Icon::MOUSE, title).show(ui) {
                action = Some(Action::ToggleCapture);
            }
        }
        for App { name, .. } in context.apps.iter().filter(|app| app.running) {
            if Row::new(Icon::STOP, &format!("End {name}")).show(ui) {
                self.view = View::EndApp(name.clone());
            }
        }
        if Row::new(Icon::LEAVE, "Disconnect").show(ui) {
            action = Some(Action::Leave);
        }
        if !uses_pad(ui.ctx()) {
            chords(ui);
        }
        action
    }

    fn confirm(&mut self, ui: &mut Ui, name: &AppName) -> Option<Action> {
        if Row::new(Icon::PLAY, "Keep it running").show(ui) {
            self.view = View::Main;
        }
        let stays = Row::new(Icon::STOP, "End it").show(ui);
        let then_leaves = Row::new(Icon::LEAVE, "End it and disconnect").show(ui);
        (stays || then_leaves).then(|| Action::EndApp { name: name.clone(), then_leaves })
    }
}

fn chords(ui: &mut Ui) {
    ui.add_space(GAP);
    paragraph(ui, "In the stream, hold Ctrl+Alt+Shift and press:");
    for chords in CHORDS {
        let (_, row) = ui.allocate_space(vec2(ui.available_width(), 28.0));
        for (column, (key, action)) in chords.into_iter().enumerate() {
            let offset = row.width() * column as f32 / chords.len() as f32;
            hint(ui, row.left_center() + vec2(offset, 0.0), key, action);
        }
    }
    ui.add_space(2.0 * GAP);
}
