//! A line of text with keys under it, so that a mouse or a gamepad can type too.

use egui::{Align2, Event, FontId, Id, Key, Modifiers, Rect, Stroke, StrokeKind, Ui, pos2, vec2};

use super::icons::Icon;
use super::page::card;
use super::theme::{self, GAP, PADDING, fit, put};

const FIELD_HEIGHT: f32 = 68.0;
const FIELD_FONT: FontId = FontId::proportional(32.0);
const KEY_HEIGHT: f32 = 60.0;
/// In [`Keypad::rows`], the key that erases the last letter.
const ERASE: char = '\u{8}';
/// In [`Keypad::rows`], the key that submits the text.
const SUBMIT: char = '\n';

pub struct Keypad {
    /// The keys of each row, which share its width.
    rows: &'static [&'static str],
    placeholder: &'static str,
    submit: &'static str,
    accepts: fn(char) -> bool,
    most_letters: usize,
}

impl Keypad {
    pub const PIN: Self = Self {
        rows: &["123", "456", "789", "\u{8}0\n"],
        placeholder: "PIN",
        submit: "Pair",
        accepts: |letter| letter.is_ascii_digit(),
        most_letters: 32,
    };
    pub const ADDRESS: Self = Self {
        rows: &["1234567890", "qwertyuiop", "asdfghjkl-", "zxcvbnm.:\u{8}", "\n"],
        placeholder: "Name or address",
        submit: "Connect",
        accepts: |letter| !letter.is_control() && !letter.is_whitespace(),
        // The longest name in the DNS, with a port.
        most_letters: 259,
    };

    /// Edits `text`, and returns whether the user submitted it.
    pub fn show(&self, ui: &mut Ui, text: &mut String) -> bool {
        let id = ui.id();
        // A space would otherwise press the key that has the focus.
        ui.input_mut(|input| input.consume_key(Modifiers::NONE, Key::Space));
        for event in ui.input(|input| input.events.clone()) {
            match event {
                Event::Text(typed) | Event::Paste(typed) => {
                    self.append(text, &typed);
                    // Enter then submits what was typed.
                    ui.memory_mut(|memory| memory.request_focus(id.with(SUBMIT)));
                }
                Event::Key { key: Key::Backspace, .. } => _ = text.pop(),
                _ => {}
            }
        }
        self.field(ui, text);
        ui.add_space(GAP);
        let mut is_submitted = false;
        for keys in self.rows {
            let (_, row) = ui.allocate_space(vec2(ui.available_width(), KEY_HEIGHT));
            let pitch = (row.width() + GAP) / keys.len() as f32;
            for (column, key) in keys.chars().enumerate() {
                let corner = row.min + vec2(column as f32 * pitch, 0.0);
                let rect = Rect::from_min_size(corner, vec2(pitch - GAP, KEY_HEIGHT));
                match key {
                    _ if !self.key(ui, id.with(key), rect, key) => {}
                    SUBMIT => is_submitted = !text.is_empty(),
                    ERASE => _ = text.pop(),
                    _ => self.append(text, &key.to_string()),
                }
            }
        }
        is_submitted
    }

    fn append(&self, text: &mut String, typed: &str) {
        let room = self.most_letters.saturating_sub(text.chars().count());
        text.extend(typed.chars().filter(|&letter| (self.accepts)(letter)).take(room));
    }

    fn key(&self, ui: &Ui, id: Id, rect: Rect, key: char) -> bool {
        let is_pressed = card(ui, id, rect, false).clicked();
        let label = |text: &str, colour| {
            ui.painter().text(rect.center(), Align2::CENTER_CENTER, text, theme::LARGE, colour);
        };
        match key {
            ERASE => Icon::ERASE.paint(ui.painter(), rect.center(), theme::TEXT),
            SUBMIT => label(self.submit, theme::ACCENT),
            _ => label(&key.to_string(), theme::TEXT),
        }
        is_pressed
    }

    fn field(&self, ui: &mut Ui, text: &str) {
        let (_, rect) = ui.allocate_space(vec2(ui.available_width(), FIELD_HEIGHT));
        let outline = Stroke::new(1.5, theme::OUTLINE);
        ui.painter().rect(rect, theme::RADIUS, theme::BACKGROUND, outline, StrokeKind::Inside);
        let inside = rect.shrink2(vec2(PADDING, 2.0 * GAP));
        let painter = ui.painter().with_clip_rect(inside.expand2(vec2(2.0, GAP)));
        let galley = fit(&painter, text, FIELD_FONT, f32::INFINITY, 1);
        // The end of a long text stays in view.
        let end = pos2(inside.right().min(inside.left() + galley.size().x), inside.center().y);
        put(&painter, galley, Align2::RIGHT_CENTER, end, theme::TEXT);
        painter.vline(end.x + 1.0, inside.y_range(), Stroke::new(2.0, theme::ACCENT));
        if text.is_empty() {
            let at = end + vec2(GAP, 0.0);
            painter.text(at, Align2::LEFT_CENTER, self.placeholder, theme::LARGE, theme::MUTED);
        }
    }
}
