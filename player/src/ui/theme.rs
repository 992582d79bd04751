//! Colours, sizes and type. Sizes are in points, of which a page has at least 1280 by 800.

use std::sync::Arc;

use egui::style::ScrollAnimation;
use egui::text::{LayoutJob, TextWrapping};
use egui::{Align2, Color32, Context, FontId, Galley, Painter, Pos2, Rect, SurrenderFocusOn};

pub const BACKGROUND: Color32 = Color32::from_rgb(11, 18, 27);
/// What lies over a picture.
pub const PANEL: Color32 = Color32::from_rgba_premultiplied(10, 16, 24, 232);
pub const CARD: Color32 = Color32::from_rgb(25, 37, 52);
pub const FOCUSED_CARD: Color32 = Color32::from_rgb(31, 58, 76);
pub const OUTLINE: Color32 = Color32::from_rgb(58, 76, 96);
pub const TEXT: Color32 = Color32::from_rgb(242, 246, 250);
pub const MUTED: Color32 = Color32::from_rgb(164, 180, 197);
pub const ACCENT: Color32 = Color32::from_rgb(84, 216, 206);
pub const WARNING: Color32 = Color32::from_rgb(255, 176, 120);

pub const TITLE: FontId = FontId::proportional(36.0);
pub const LARGE: FontId = FontId::proportional(24.0);
pub const BODY: FontId = FontId::proportional(20.0);
pub const SMALL: FontId = FontId::proportional(17.0);

pub const RADIUS: f32 = 12.0;
/// The space between two rows or keys.
pub const GAP: f32 = 8.0;
/// The space inside a row, at each end.
pub const PADDING: f32 = 20.0;

pub fn apply(context: &Context) {
    context.set_theme(egui::Theme::Dark);
    context.all_styles_mut(|style| {
        style.animation_time = 0.0;
        style.scroll_animation = ScrollAnimation::none();
        style.spacing.item_spacing = egui::Vec2::splat(GAP);
        style.spacing.scroll = egui::style::ScrollStyle::thin();
        style.spacing.scroll.floating_allocated_width = 14.0;
        style.spacing.scroll.floating_width = 4.0;
        style.spacing.scroll.fade.strength = 0.0;
        style.visuals.clip_rect_margin = 0.0;
    });
    context.options_mut(|options| {
        options.zoom_with_keyboard = false;
        options.input_options.surrender_focus_on = SurrenderFocusOn::Never;
        options.input_options.max_click_duration = f64::INFINITY;
        // Discs from the atlas would need a filtering rasteriser.
        options.tessellation_options.prerasterized_discs = false;
    });
}

/// Lays `text` out in at most `rows` rows of `width`, and ends it with an ellipsis if it needs more.
pub fn fit(painter: &Painter, text: &str, font: FontId, width: f32, rows: usize) -> Arc<Galley> {
    let text = text.chars().filter(|letter| !letter.is_control()).collect();
    let mut job = LayoutJob::simple_singleline(text, font, Color32::PLACEHOLDER);
    job.wrap = TextWrapping {
        max_width: width.max(1.0),
        max_rows: rows,
        break_anywhere: rows == 1,
        ..TextWrapping::default()
    };
    painter.layout_job(job)
}

/// Paints `galley` with its `anchor` at `at`, and returns where it went.
pub fn put(
    painter: &Painter,
    galley: Arc<Galley>,
    anchor: Align2,
    at: Pos2,
    colour: Color32,
) -> Rect {
    let rect = anchor.anchor_size(at, galley.size());
    painter.galley(rect.min, galley, colour);
    rect
}
