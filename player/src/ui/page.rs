//! What the launcher's and the menu's pages share: a heading, a body that scrolls, hints for the
//! keys, and one focus that the keys, a pad and the mouse all move.

use egui::scroll_area::{DragScroll, ScrollSource};
use egui::{
    Align2, Color32, EventFilter, Id, Key, Rect, Response, ScrollArea, Sense, Stroke, StrokeKind,
    Ui, UiBuilder, Vec2, pos2, vec2,
};

use super::icons::Icon;
use super::input::uses_pad;
use super::theme::{self, GAP, fit, put};

const TITLE_HEIGHT: f32 = 48.0;
const FOOTER_HEIGHT: f32 = 48.0;
/// The space between the heading and the body.
const BODY_MARGIN: f32 = 20.0;
/// Enough for an error that names a file by a long path.
const MOST_TEXT_ROWS: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct Page<'a> {
    /// Tells this page from the others, each of which remembers its own focus.
    pub id: &'a str,
    pub title: &'a str,
    /// A sentence or two under the title.
    pub text: &'a str,
    /// Whether `text` tells of something that went wrong.
    pub is_warning: bool,
    /// What Escape does, if anything.
    pub back: Option<&'a str>,
}

pub struct PageResponse {
    pub went_back: bool,
    /// The height at which nothing would need to scroll.
    pub full_height: f32,
}

impl Page<'_> {
    pub fn show(self, ui: &mut Ui, area: Rect, body: impl FnOnce(&mut Ui)) -> PageResponse {
        restore_focus(ui, self.id);
        let mut went_back = ui.input(|input| input.key_pressed(Key::Escape));
        let mut title = area.with_max_y(area.top() + TITLE_HEIGHT);
        if self.back.is_some() {
            let button = Rect::from_min_size(title.min, Vec2::splat(TITLE_HEIGHT)).shrink(2.0);
            // It takes no focus, since the keys and a pad have a button of their own for this.
            let response = ui.interact(button, Id::new("back"), Sense::CLICK);
            let fill = if response.hovered() { theme::FOCUSED_CARD } else { theme::CARD };
            ui.painter().circle_filled(button.center(), button.width() / 2.0, fill);
            Icon::LEFT.paint(ui.painter(), button.center(), theme::TEXT);
            went_back |= response.clicked();
            title.min.x = button.right() + 2.0 * GAP;
        }
        let painter = ui.painter().clone();
        let galley = fit(&painter, self.title, theme::TITLE, title.width(), 1);
        put(&painter, galley, Align2::LEFT_CENTER, title.left_center(), theme::TEXT);
        let mut top = title.bottom();
        if !self.text.is_empty() {
            let colour = if self.is_warning { theme::WARNING } else { theme::MUTED };
            let galley = fit(&painter, self.text, theme::BODY, area.width(), MOST_TEXT_ROWS);
            top = put(&painter, galley, Align2::LEFT_TOP, pos2(area.left(), top + GAP), colour)
                .bottom();
        }
        top += BODY_MARGIN;

        let inside = area.with_min_y(top).with_max_y(top.max(area.bottom() - FOOTER_HEIGHT));
        let scrolled =
            ui.scope_builder(UiBuilder::new().id(Id::new(self.id)).max_rect(inside), |ui| {
                // A finger reaches egui as a mouse, and scrolls by dragging.
                let source = ScrollSource { drag: DragScroll::Always, ..ScrollSource::default() };
                ScrollArea::vertical()
                    .scroll_source(source)
                    .auto_shrink(false)
                    .show(ui, body)
                    .content_size
                    .y
            });
        self.hints(ui, area.with_min_y(area.bottom() - FOOTER_HEIGHT + 2.0 * GAP));
        PageResponse {
            went_back: went_back && self.back.is_some(),
            full_height: (top - area.top() + scrolled.inner + FOOTER_HEIGHT).ceil() + 1.0,
        }
    }

    fn hints(&self, ui: &Ui, area: Rect) {
        let names = if uses_pad(ui.ctx()) { ["A", "B"] } else { ["Enter", "Esc"] };
        let mut at = area.left_center();
        for (name, action) in names.into_iter().zip([Some("Select"), self.back]) {
            if let Some(action) = action {
                at.x = hint(ui, at, name, action) + 3.0 * GAP;
            }
        }
    }
}

/// Paints the name of a key and then what it does, from `at` rightwards. Returns where that ends.
pub fn hint(ui: &Ui, at: egui::Pos2, key: &str, action: &str) -> f32 {
    let painter = ui.painter();
    let name = fit(painter, key, theme::SMALL, f32::INFINITY, 1);
    let cap = Align2::LEFT_CENTER.anchor_size(at, vec2(name.size().x + 2.0 * GAP, 28.0));
    painter.rect_stroke(cap, 7.0, Stroke::new(1.0, theme::OUTLINE), StrokeKind::Inside);
    put(painter, name, Align2::CENTER_CENTER, cap.center(), theme::TEXT);
    let action = fit(painter, action, theme::SMALL, f32::INFINITY, 1);
    put(painter, action, Align2::LEFT_CENTER, pos2(cap.right() + GAP, at.y), theme::MUTED).right()
}

/// On coming to a page, puts the focus where it last was there.
fn restore_focus(ui: &Ui, name: &str) {
    let page = Id::new(name);
    let focused = ui.memory(|memory| memory.focused());
    let (left, remembered) = ui.data_mut(|data| {
        let left = data.get_temp::<Id>(Id::new("page"));
        data.insert_temp(Id::new("page"), page);
        data.insert_temp(left.unwrap_or(Id::NULL), focused);
        (left, data.get_temp::<Option<Id>>(page).flatten())
    });
    if left != Some(page) {
        tracing::debug!("showing the page \"{name}\"");
        ui.memory_mut(|memory| match remembered {
            Some(id) => memory.request_focus(id),
            None => memory.stop_text_input(),
        });
    }
}

/// A card that can take the focus, which it shows by a ring. The first on a page takes it when none
/// has it. One that `keeps_sideways` gets the left and right arrows for itself.
pub fn card(ui: &Ui, id: Id, rect: Rect, keeps_sideways: bool) -> Response {
    let is_focus_free = ui.memory(|memory| memory.focused().is_none());
    let response = ui.interact(rect, id, Sense::click());
    let is_pointed_at = response.contains_pointer()
        && ui.input(|input| input.pointer.delta() != Vec2::ZERO || input.pointer.any_pressed());
    if is_focus_free || is_pointed_at {
        response.request_focus();
    }
    let (fill, ring) = if response.has_focus() {
        let filter =
            EventFilter { escape: true, horizontal_arrows: keeps_sideways, ..Default::default() };
        ui.memory_mut(|memory| memory.set_focus_lock_filter(id, filter));
        let revealed = ui.data_mut(|data| {
            std::mem::replace(data.get_temp_mut_or(Id::new("revealed"), Id::NULL), id)
        });
        if revealed != id && !is_pointed_at {
            // The margin shows that more follows.
            ui.scroll_to_rect(rect.expand2(vec2(0.0, 4.0 * GAP)), None);
        }
        (theme::FOCUSED_CARD, theme::ACCENT)
    } else {
        (theme::CARD, Color32::TRANSPARENT)
    };
    ui.painter().rect(rect, theme::RADIUS, fill, Stroke::new(3.0, ring), StrokeKind::Inside);
    response
}

/// Text in the body that matters as much as its rows.
pub fn sentences(ui: &mut Ui, text: &str) {
    let galley = fit(ui.painter(), text, theme::BODY, ui.available_width(), MOST_TEXT_ROWS);
    let (_, rect) = ui.allocate_space(galley.size() + vec2(0.0, BODY_MARGIN));
    put(ui.painter(), galley, Align2::LEFT_TOP, rect.left_top(), theme::TEXT);
}

/// A side note in the body.
pub fn paragraph(ui: &mut Ui, text: &str) {
    let galley = fit(ui.painter(), text, theme::SMALL, ui.available_width(), 4);
    let (_, rect) = ui.allocate_space(galley.size() + vec2(0.0, GAP));
    put(ui.painter(), galley, Align2::LEFT_CENTER, rect.left_center(), theme::MUTED);
}
