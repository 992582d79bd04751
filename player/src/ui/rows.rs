//! The rows that pages are made of.

use egui::{Align2, Color32, Key, Pos2, Rect, Response, Ui, pos2, vec2};

use super::icons::Icon;
use super::page::card;
use super::theme::{self, GAP, PADDING, fit, put};

const HEIGHT: f32 = 56.0;
const LARGE_HEIGHT: f32 = 80.0;
const SETTING_HEIGHT: f32 = 44.0;
const ICON_WIDTH: f32 = 24.0;
/// The width of a choice with its two arrows.
const CHOICE_WIDTH: f32 = 270.0;

/// A row that does something when chosen.
pub struct Row<'a> {
    icon: Icon,
    title: &'a str,
    /// Tells it from other rows with the same title.
    id: &'a str,
    detail: Option<&'a str>,
    badge: Option<(&'a str, Color32)>,
    is_large: bool,
}

impl<'a> Row<'a> {
    pub fn new(icon: Icon, title: &'a str) -> Self {
        Self { icon, title, id: "", detail: None, badge: None, is_large: false }
    }

    pub fn id(self, id: &'a str) -> Self {
        Self { id, ..self }
    }

    /// Makes it as tall as a row with two lines.
    pub fn large(self) -> Self {
        Self { is_large: true, ..self }
    }

    /// Adds a second, smaller line.
    pub fn detail(self, detail: &'a str) -> Self {
        Self { detail: Some(detail), ..self.large() }
    }

    /// Adds a word at the right end.
    pub fn badge(self, badge: Option<(&'a str, Color32)>) -> Self {
        Self { badge, ..self }
    }

    /// Returns whether the row was chosen.
    pub fn show(self, ui: &mut Ui) -> bool {
        let height = if self.is_large { LARGE_HEIGHT } else { HEIGHT };
        let (_, rect) = ui.allocate_space(vec2(ui.available_width(), height));
        // The focus follows the row, and not its place, when others appear above it.
        let response = card(ui, ui.id().with((self.title, self.id)), rect, false);
        let (painter, mut inside) = (ui.painter(), rect.shrink2(vec2(PADDING, 0.0)));
        let centre = inside.left_center() + vec2(ICON_WIDTH / 2.0, 0.0);
        self.icon.paint(painter, centre, highlight(&response));
        inside.min.x += ICON_WIDTH + PADDING;
        if let Some((word, colour)) = self.badge {
            let galley = fit(painter, word, theme::SMALL, inside.width(), 1);
            let size = galley.size() + vec2(3.0 * GAP, 1.5 * GAP);
            let pill = Align2::RIGHT_CENTER.anchor_size(inside.right_center(), size);
            painter.rect_filled(pill, size.y / 2.0, colour.gamma_multiply(0.15));
            put(painter, galley, Align2::CENTER_CENTER, pill.center(), colour);
            inside.max.x = pill.left() - PADDING;
        }
        let (at, width) = (inside.left_center(), inside.width());
        if let Some(detail) = self.detail {
            let (title, at) =
                (fit(painter, self.title, theme::LARGE, width, 1), at + vec2(0.0, 3.0));
            put(painter, title, Align2::LEFT_BOTTOM, at, theme::TEXT);
            let detail = fit(painter, detail, theme::SMALL, width, 1);
            put(painter, detail, Align2::LEFT_TOP, at + vec2(0.0, 3.0), theme::MUTED);
        } else {
            let font = if self.is_large { theme::LARGE } else { theme::BODY };
            let title = fit(painter, self.title, font, width, 1);
            put(painter, title, Align2::LEFT_CENTER, at, theme::TEXT);
        }
        response.clicked()
    }
}

/// A setting with a few values, which the arrows step through and choosing the row cycles through.
/// Returns whether it has the focus.
pub fn choice<T: Copy + PartialEq>(
    ui: &mut Ui,
    title: &str,
    value: &mut T,
    choices: &[T],
    describe: impl Fn(T) -> String,
) -> bool {
    let (response, inside) = setting(ui, title, CHOICE_WIDTH);
    let control = inside.with_min_x(inside.right() - CHOICE_WIDTH);
    let (index, last) = (choices.iter().position(|it| it == value).unwrap_or(0), choices.len() - 1);
    let left_half = control.with_max_x(control.center().x);
    let is_on = |half: Rect| response.interact_pointer_pos().is_some_and(|at| half.contains(at));
    let new = match sideways(ui, &response) {
        Some(false) => index.saturating_sub(1),
        Some(true) => last.min(index + 1),
        None if !response.clicked() => index,
        None if is_on(left_half) => index.saturating_sub(1),
        None if is_on(control) => last.min(index + 1),
        None => (index + 1) % choices.len(),
    };
    if new != index {
        *value = choices[new];
    }
    let painter = ui.painter();
    let arrow = |icon: Icon, centre: Pos2, is_at_end: bool| {
        icon.paint(painter, centre, if is_at_end { theme::OUTLINE } else { highlight(&response) });
    };
    arrow(Icon::LEFT, control.left_center() + vec2(GAP, 0.0), new == 0);
    arrow(Icon::RIGHT, control.right_center() - vec2(GAP, 0.0), new == last);
    let galley = fit(painter, &describe(*value), theme::BODY, CHOICE_WIDTH - 2.0 * ICON_WIDTH, 1);
    put(painter, galley, Align2::CENTER_CENTER, control.center(), theme::TEXT);
    response.has_focus()
}

/// A setting that is on or off. Returns whether it has the focus.
pub fn switch(ui: &mut Ui, title: &str, is_on: &mut bool) -> bool {
    let size = vec2(48.0, 26.0);
    let (response, inside) = setting(ui, title, size.x);
    *is_on = sideways(ui, &response).unwrap_or(*is_on ^ response.clicked());
    let (track, radius) =
        (Align2::RIGHT_CENTER.anchor_size(inside.right_center(), size), size.y / 2.0);
    let (fill, knob, x) = if *is_on {
        (theme::ACCENT, theme::BACKGROUND, track.right() - radius)
    } else {
        (theme::OUTLINE, theme::MUTED, track.left() + radius)
    };
    ui.painter().rect_filled(track, radius, fill);
    ui.painter().circle_filled(pos2(x, track.center().y), radius - 4.0, knob);
    response.has_focus()
}

/// The card and the title of a setting, and the space within its padding.
fn setting(ui: &mut Ui, title: &str, control_width: f32) -> (Response, Rect) {
    let (_, rect) = ui.allocate_space(vec2(ui.available_width(), SETTING_HEIGHT));
    let response = card(ui, ui.id().with(title), rect, true);
    let inside = rect.shrink2(vec2(PADDING, 0.0));
    let galley = fit(ui.painter(), title, theme::BODY, inside.width() - control_width - GAP, 1);
    put(ui.painter(), galley, Align2::LEFT_CENTER, inside.left_center(), theme::TEXT);
    (response, inside)
}

/// True if the right arrow was pressed on this row, and false for the left.
fn sideways(ui: &Ui, response: &Response) -> Option<bool> {
    let [left, right] =
        [Key::ArrowLeft, Key::ArrowRight].map(|key| ui.input(|input| input.key_pressed(key)));
    (response.has_focus() && left != right).then_some(right)
}

fn highlight(response: &Response) -> Color32 {
    if response.has_focus() { theme::ACCENT } else { theme::MUTED }
}
