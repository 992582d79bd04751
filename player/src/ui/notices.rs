//! Sentences near the bottom of the window: one for a state that lasts, and a few that pass.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use egui::{Align2, Ui, pos2, vec2};

use super::theme::{self, GAP, PADDING, fit, put};

/// Long enough to read two lines.
const SHOWN_FOR: Duration = Duration::from_secs(5);
/// A further one takes the place of the oldest.
const MOST_PASSING: usize = 3;
const MOST_WIDTH: f32 = 900.0;

#[derive(Clone, Default, PartialEq)]
pub struct Notices {
    pub lasting: Option<String>,
    /// The oldest first, each with the time at which it goes.
    passing: VecDeque<(String, Instant)>,
}

impl Notices {
    pub fn add(&mut self, text: String, now: Instant) {
        self.passing.retain(|(shown, _)| *shown != text);
        if self.passing.len() == MOST_PASSING {
            self.passing.pop_front();
        }
        self.passing.push_back((text, now + SHOWN_FOR));
    }

    pub fn expire(&mut self, now: Instant) {
        self.passing.retain(|(_, end)| now < *end);
    }

    /// Takes away the passing ones before their time.
    pub fn dismiss(&mut self) {
        self.passing.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.lasting.is_none() && self.passing.is_empty()
    }

    /// Stacks them upwards, from the lasting one.
    pub fn show(&self, ui: &Ui) {
        let (painter, window) = (ui.painter(), ui.max_rect());
        let width = MOST_WIDTH.min(window.width() - 2.0 * (PADDING + GAP));
        let mut bottom = None;
        for text in self.lasting.iter().chain(self.passing.iter().rev().map(|(text, _)| text)) {
            let galley = fit(painter, text, theme::BODY, width, 3);
            let size = galley.size() + vec2(2.0 * PADDING, 3.0 * GAP);
            let bottom = bottom.get_or_insert((window.height() - size.y) * 7.0 / 8.0 + size.y);
            let rect = Align2::CENTER_BOTTOM.anchor_size(pos2(window.center().x, *bottom), size);
            painter.rect_filled(rect, theme::RADIUS, theme::PANEL);
            put(painter, galley, Align2::CENTER_CENTER, rect.center(), theme::TEXT);
            *bottom = rect.top() - GAP;
        }
    }
}
