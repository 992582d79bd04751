//! What lies behind the launcher's pages, and where they go on it.

use egui::{Align2, Color32, Mesh, Rect, Stroke, Ui, Vec2, pos2, vec2};

use crate::ui::icons;
use crate::ui::theme::{self, GAP};

pub const COLUMN_WIDTH: f32 = 720.0;
const LOGO_SIZE: f32 = 40.0;
/// The logo and the name beside it, with some space after them.
const BRAND_WIDTH: f32 = 200.0;
const MARGIN: f32 = 28.0;

/// The part of the window that a page fills, which is under the logo unless there is room beside it.
pub fn column(ui: &Ui, width: f32) -> Rect {
    let window = ui.max_rect().shrink(MARGIN);
    let top = if is_wide(ui) { MARGIN } else { LOGO_SIZE + 2.0 * GAP };
    let size = vec2(width.min(window.width()), window.height() - top).max(Vec2::splat(1.0));
    Align2::CENTER_BOTTOM.align_size_within_rect(size, window)
}

fn is_wide(ui: &Ui) -> bool {
    ui.max_rect().width() >= COLUMN_WIDTH + 2.0 * (BRAND_WIDTH + MARGIN)
}

/// Fills the window, with waves along its foot and the logo in its corner.
pub fn paint(ui: &Ui) {
    const STEPS: u16 = 96;
    const WAVES: [(f32, f32, Color32); 2] =
        [(190.0, 0.6, Color32::from_rgb(13, 23, 34)), (110.0, 3.4, Color32::from_rgb(14, 28, 40))];
    let (painter, window) = (ui.painter(), ui.max_rect());
    painter.rect_filled(window.expand(1.0), 0.0, theme::BACKGROUND);
    for (height, phase, colour) in WAVES {
        let crest = (0..=STEPS).map(|step| {
            let x = window.width() * f32::from(step) / f32::from(STEPS);
            pos2(x, window.bottom() - height + 36.0 * (x / 170.0 + phase).sin())
        });
        let mut water = Mesh::default();
        for (index, point) in (0..).step_by(2).zip(crest.clone()) {
            water.colored_vertex(point, colour);
            water.colored_vertex(pos2(point.x, window.bottom()), colour);
            if index > 0 {
                water.add_triangle(index - 2, index - 1, index);
                water.add_triangle(index - 1, index, index + 1);
            }
        }
        painter.add(water);
        // A line has the smooth edge that a mesh lacks.
        painter.line(crest.collect(), Stroke::new(2.0, colour));
    }
    // Beside a page, it is level with the title.
    let inset = if is_wide(ui) { 2.0 * MARGIN + GAP / 2.0 } else { MARGIN };
    let logo = Rect::from_min_size(pos2(inset, inset), Vec2::splat(LOGO_SIZE));
    icons::logo(painter, logo);
    let at = logo.right_center() + vec2(1.5 * GAP, 0.0);
    painter.text(at, Align2::LEFT_CENTER, "Ondine", theme::LARGE, theme::TEXT);
}
