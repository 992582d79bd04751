//! The keyboard, the mouse, a touch screen and gamepads, as egui's events.

use std::time::{Duration, Instant};

use egui::{Context, Event, Id, Key, Modifiers, MouseWheelUnit, PointerButton, Pos2, pos2, vec2};
use ondine_stream::Pad;
use winit::dpi::PhysicalPosition;
use winit::event::{KeyEvent, MouseButton, MouseScrollDelta, TouchPhase, WindowEvent};
use winit::keyboard::{self, KeyCode, ModifiersState, NamedKey};

/// A direction that is held on a pad repeats after this long, and then this often.
const REPEAT_DELAY: Duration = Duration::from_millis(400);
const REPEAT_INTERVAL: Duration = Duration::from_millis(110);
/// A stick counts as pushed from half way.
const STICK_THRESHOLD: i16 = i16::MAX / 2;
/// The bits of [`Pad::buttons`] that work a page: south, east, west, and the D-pad.
const PAD_KEYS: [(u8, Key); 7] = [
    (0, Key::Enter),
    (1, Key::Escape),
    (2, Key::Backspace),
    (11, Key::ArrowUp),
    (12, Key::ArrowDown),
    (13, Key::ArrowLeft),
    (14, Key::ArrowRight),
];

/// Something that the user did to a page. Places are in the window's pixels.
#[derive(Clone, Debug, PartialEq)]
pub struct UiEvent {
    pub event: Event,
    pub is_from_pad: bool,
}

impl From<Event> for UiEvent {
    fn from(event: Event) -> Self {
        Self { event, is_from_pad: false }
    }
}

impl UiEvent {
    /// The event in points. `context` notes which kind of device it came from.
    pub(super) fn deliver(mut self, context: &Context, pixels_per_point: f32) -> Event {
        context.data_mut(|data| data.insert_temp(Id::new("uses a pad"), self.is_from_pad));
        match &mut self.event {
            Event::PointerMoved(pos) | Event::PointerButton { pos, .. } => {
                *pos = *pos / pixels_per_point;
            }
            Event::MouseWheel { unit: MouseWheelUnit::Point, delta, .. } => {
                *delta /= pixels_per_point;
            }
            _ => {}
        }
        self.event
    }
}

/// Whether the last event came from a gamepad, so that hints should name its buttons.
pub fn uses_pad(context: &Context) -> bool {
    context.data(|data| data.get_temp(Id::new("uses a pad"))).unwrap_or(false)
}

pub fn press(key: Key, modifiers: Modifiers) -> Event {
    Event::Key { key, physical_key: None, pressed: true, repeat: false, modifiers }
}

/// What a key does on a page, by its meaning in the user's layout.
pub fn key(event: &KeyEvent, held: ModifiersState) -> Option<Event> {
    let key = match event.logical_key {
        _ if !event.state.is_pressed() || held.control_key() || held.alt_key() => return None,
        // A held key must not run on through one page after another.
        keyboard::Key::Named(NamedKey::Enter | NamedKey::Space | NamedKey::Escape)
            if event.repeat =>
        {
            return None;
        }
        keyboard::Key::Named(NamedKey::Enter) => Key::Enter,
        keyboard::Key::Named(NamedKey::Space) => Key::Space,
        keyboard::Key::Named(NamedKey::Escape) => Key::Escape,
        keyboard::Key::Named(NamedKey::Backspace) => Key::Backspace,
        keyboard::Key::Named(NamedKey::Tab) => Key::Tab,
        keyboard::Key::Named(NamedKey::ArrowUp) => Key::ArrowUp,
        keyboard::Key::Named(NamedKey::ArrowDown) => Key::ArrowDown,
        keyboard::Key::Named(NamedKey::ArrowLeft) => Key::ArrowLeft,
        keyboard::Key::Named(NamedKey::ArrowRight) => Key::ArrowRight,
        _ => return Some(Event::Text(event.text.as_ref()?.to_string())),
    };
    Some(press(key, Modifiers { shift: held.shift_key(), ..Modifiers::NONE }))
}

/// Whether this is Ctrl+V. In a layout with no Latin letters, that is the key in V's usual place.
pub fn is_paste(event: &KeyEvent, held: ModifiersState) -> bool {
    let is_v = match event.logical_key.to_text() {
        Some(letter) if letter.is_ascii() => letter.eq_ignore_ascii_case("v"),
        _ => event.physical_key == KeyCode::KeyV,
    };
    is_v && held.control_key() && event.state.is_pressed()
}

/// Remembers where the pointer is, since winit does not say so with a click.
#[derive(Default)]
pub struct Mouse(Pos2);

impl Mouse {
    pub fn translate(&mut self, event: &WindowEvent) -> [Option<Event>; 2] {
        let modifiers = Modifiers::NONE;
        let (place, pressed): (Option<PhysicalPosition<f64>>, _) = match *event {
            WindowEvent::CursorMoved { position, .. } => (Some(position), None),
            WindowEvent::MouseInput { state, button: MouseButton::Left, .. } => {
                (None, Some(state.is_pressed()))
            }
            WindowEvent::Touch(touch) => (
                Some(touch.location),
                (touch.phase != TouchPhase::Moved).then_some(touch.phase == TouchPhase::Started),
            ),
            WindowEvent::MouseWheel { delta, .. } => {
                let (unit, delta) = match delta {
                    MouseScrollDelta::LineDelta(_, up) => (MouseWheelUnit::Line, vec2(0.0, up)),
                    MouseScrollDelta::PixelDelta(pixels) => {
                        (MouseWheelUnit::Point, vec2(0.0, pixels.y as f32))
                    }
                };
                let phase = egui::TouchPhase::Move;
                return [Some(Event::MouseWheel { unit, delta, phase, modifiers }), None];
            }
            _ => (None, None),
        };
        self.0 = place.map_or(self.0, |place| pos2(place.x as f32, place.y as f32));
        let (pos, button) = (self.0, PointerButton::Primary);
        [
            place.map(|_| Event::PointerMoved(pos)),
            pressed.map(|pressed| Event::PointerButton { pos, button, pressed, modifiers }),
        ]
    }
}

/// Turns the states of one gamepad into presses of the keys that work a page.
#[derive(Default)]
pub struct PadKeys {
    /// A bit for each of the pad's buttons that is down, with the left stick as the D-pad.
    down: u16,
    /// The direction that is held, and when it next repeats.
    repeat: Option<(Key, Instant)>,
}

impl PadKeys {
    pub fn update(&mut self, pad: &Pad, now: Instant) -> Option<UiEvent> {
        let [right, down, ..] = pad.sticks;
        let pushes = [down.saturating_neg(), down, right.saturating_neg(), right];
        let pushed = (11..).zip(pushes).filter(|&(_, push)| push > STICK_THRESHOLD);
        let buttons = pushed.fold(pad.buttons, |buttons, (bit, _)| buttons | 1 << bit);
        let before = std::mem::replace(&mut self.down, buttons);
        self.repeat.take_if(|_| buttons != before);
        let &(bit, key) = PAD_KEYS.iter().find(|(bit, _)| (buttons & !before) >> bit & 1 == 1)?;
        self.repeat = (bit >= 11).then_some((key, now + REPEAT_DELAY));
        Some(UiEvent { event: press(key, Modifiers::NONE), is_from_pad: true })
    }

    /// The press that a held direction is due to make again.
    pub fn repeat(&mut self, now: Instant) -> Option<UiEvent> {
        let (key, due) = self.repeat.as_mut().filter(|(_, due)| *due <= now)?;
        *due = now + REPEAT_INTERVAL;
        Some(UiEvent { event: press(*key, Modifiers::NONE), is_from_pad: true })
    }
}

#[test]
fn a_held_direction_repeats_and_a_held_button_does_not() {
    let (mut keys, now) = (PadKeys::default(), Instant::now());
    let event = |event: Option<UiEvent>| event.map(|event| event.event);
    let (down, later) = (Some(press(Key::ArrowDown, Modifiers::NONE)), now + REPEAT_DELAY);
    assert_eq!(event(keys.update(&Pad { sticks: [0, 9000, 0, 0], ..Pad::default() }, now)), None);
    assert_eq!(event(keys.update(&Pad { sticks: [0, 20000, 0, 0], ..Pad::default() }, now)), down);
    assert_eq!(event(keys.update(&Pad { sticks: [0, 30000, 0, 0], ..Pad::default() }, now)), None);
    assert_eq!((event(keys.repeat(now)), event(keys.repeat(later))), (None, down));
    let south = Pad { buttons: 1, ..Pad::default() };
    assert_eq!(event(keys.update(&south, now)), Some(press(Key::Enter, Modifiers::NONE)));
    assert_eq!(event(keys.repeat(later + REPEAT_DELAY)), None);
}
