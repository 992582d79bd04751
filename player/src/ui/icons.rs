//! Line drawings, and the logo.

use std::f32::consts::TAU;

use egui::{Color32, Painter, Pos2, Rect, Stroke, vec2};

use super::theme;

/// Lines through points of a grid that runs from -12 to 12 each way.
#[derive(Clone, Copy)]
pub struct Icon(&'static [&'static [[i8; 2]]]);

impl Icon {
    pub const SCREEN: Self = Self(&[
        &[[-11, -9], [11, -9], [11, 5], [-11, 5], [-11, -9]],
        &[[0, 5], [0, 10]],
        &[[-5, 10], [5, 10]],
    ]);
    pub const PLUS: Self = Self(&[&[[-9, 0], [9, 0]], &[[0, -9], [0, 9]]]);
    pub const CROSS: Self = Self(&[&[[-7, -7], [7, 7]], &[[-7, 7], [7, -7]]]);
    pub const MENU: Self = Self(&[&[[-9, -6], [9, -6]], &[[-9, 0], [9, 0]], &[[-9, 6], [9, 6]]]);
    pub const SLIDERS: Self = Self(&[
        &[[-10, -7], [10, -7]],
        &[[-10, 0], [10, 0]],
        &[[-10, 7], [10, 7]],
        &[[4, -10], [4, -4]],
        &[[-5, -3], [-5, 3]],
        &[[2, 4], [2, 10]],
    ]);
    pub const PLAY: Self = Self(&[&[[-6, -9], [9, 0], [-6, 9], [-6, -9]]]);
    pub const STOP: Self = Self(&[&[[-8, -8], [8, -8], [8, 8], [-8, 8], [-8, -8]]]);
    pub const LEAVE: Self = Self(&[
        &[[-1, -9], [-10, -9], [-10, 9], [-1, 9]],
        &[[-3, 0], [10, 0]],
        &[[5, -5], [10, 0], [5, 5]],
    ]);
    pub const MOUSE: Self = Self(&[&[[-6, -10], [8, 3], [0, 4], [-6, 10], [-6, -10]]]);
    pub const LEFT: Self = Self(&[&[[3, -7], [-4, 0], [3, 7]]]);
    pub const RIGHT: Self = Self(&[&[[-3, -7], [4, 0], [-3, 7]]]);
    pub const ERASE: Self = Self(&[
        &[[-12, 0], [-5, -8], [11, -8], [11, 8], [-5, 8], [-12, 0]],
        &[[-1, -3], [5, 3]],
        &[[-1, 3], [5, -3]],
    ]);

    pub fn paint(self, painter: &Painter, centre: Pos2, colour: Color32) {
        let stroke = Stroke::new(2.0, colour);
        for line in self.0 {
            let mut points: Vec<_> =
                line.iter().map(|&[x, y]| centre + vec2(x.into(), y.into())).collect();
            if line.first() == line.last() {
                points.pop();
                painter.add(egui::Shape::closed_line(points, stroke));
            } else {
                painter.line(points, stroke);
            }
        }
    }
}

/// A wavelet on a rounded square, as in `packaging/ondine.svg`.
pub fn logo(painter: &Painter, rect: Rect) {
    const STEPS: i16 = 48;
    painter.rect_filled(rect, 0.22 * rect.width(), theme::ACCENT);
    let points = (-STEPS..=STEPS).map(|step| {
        let along = f32::from(step) / f32::from(STEPS);
        let height = (1.25 * TAU * along).sin() * (-3.2 * along * along).exp();
        rect.center() + vec2(0.38 * along, 0.3 * height) * rect.width()
    });
    painter.line(points.collect(), Stroke::new(0.07 * rect.width(), theme::BACKGROUND));
}
