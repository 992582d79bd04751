//! The button over a stream that opens its menu. The window's thread decides when it shows, and takes
//! the clicks on it.

use egui::{Align2, Rect, Stroke, StrokeKind, Ui, Vec2, pos2, vec2};

use super::icons::Icon;
use super::theme::{self, GAP, PADDING};

const SIZE: Vec2 = vec2(136.0, 52.0);
/// It lies below a desktop's top bar, and so never under the pointer that called it up.
const TOP: f32 = 48.0;
const EDGE_HEIGHT: f32 = 20.0;

/// Where it is in a window of this width. Like all sizes here, that is in points.
pub fn area(window_width: f32) -> Rect {
    Align2::CENTER_TOP.anchor_size(pos2(window_width / 2.0, TOP), SIZE)
}

/// Where a resting pointer calls it up: the middle third of the window's top edge.
pub fn edge(window_width: f32) -> Rect {
    Rect::from_x_y_ranges(window_width / 3.0..=window_width * 2.0 / 3.0, 0.0..=EDGE_HEIGHT)
}

pub fn paint(ui: &Ui) {
    let (painter, rect) = (ui.painter(), area(ui.max_rect().width()));
    let ring = Stroke::new(2.0, theme::ACCENT);
    painter.rect(rect, SIZE.y / 2.0, theme::PANEL, ring, StrokeKind::Inside);
    let icon = rect.left_center() + vec2(PADDING + 1.5 * GAP, 0.0);
    Icon::MENU.paint(painter, icon, theme::ACCENT);
    let label = icon + vec2(PADDING + GAP / 2.0, 0.0);
    painter.text(label, Align2::LEFT_CENTER, "Menu", theme::BODY, theme::TEXT);
}
