//! How a mouse alone, or a finger, opens a stream's menu without taking a click from the host.
//!
//! Resting the pointer at the top of the window, or touching it anywhere, calls up a button for a few
//! seconds. A captured mouse has no pointer, so its three buttons pressed together open the menu too.

use std::time::{Duration, Instant};

use egui::{Pos2, pos2};
use winit::dpi::PhysicalPosition;
use winit::event::{MouseButton, Touch, TouchPhase, WindowEvent};

use crate::ui::{Viewport, menu_button};

/// A user who wants something of the host's at the top edge has clicked or moved on by then.
const REST_TIME: Duration = Duration::from_millis(500);
const SHOWN_FOR: Duration = Duration::from_secs(3);
const CHORD: [MouseButton; 3] = [MouseButton::Left, MouseButton::Middle, MouseButton::Right];

/// What the mouse is otherwise used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MouseUse {
    /// It points at the host's screen.
    Pointing,
    Captured,
    /// The host is away or takes no input, so a click can call up the button too.
    Nothing,
}

#[derive(Default)]
pub struct MenuGestures {
    /// In points, while it is in the window and not captured.
    pointer: Option<Pos2>,
    /// Which of the [`CHORD`] are down.
    held: [bool; 3],
    /// When the button comes, unless the pointer leaves the edge or clicks.
    shows_at: Option<Instant>,
    hides_at: Option<Instant>,
}

impl MenuGestures {
    /// Returns whether `event` opens the menu, in which case the host must not get it.
    pub fn handle(
        &mut self,
        event: &WindowEvent,
        mouse: MouseUse,
        viewport: Viewport,
        now: Instant,
    ) -> bool {
        let scale = viewport.pixels_per_point();
        let in_points = |at: PhysicalPosition<f64>| pos2(at.x as f32, at.y as f32) / scale;
        let width = viewport.size[0] as f32 / scale;
        let is_shown = self.shows_button(now);
        let is_on_button = |at: Pos2| is_shown && menu_button::area(width).contains(at);
        self.pointer.take_if(|_| mouse == MouseUse::Captured);
        match *event {
            WindowEvent::CursorMoved { position, .. } if mouse != MouseUse::Captured => {
                let at = *self.pointer.insert(in_points(position));
                let is_at_edge = menu_button::edge(width).contains(at) && self.held == [false; 3];
                self.shows_at = is_at_edge.then(|| self.shows_at.unwrap_or(now + REST_TIME));
                if is_on_button(at) {
                    self.hides_at = Some(now + SHOWN_FOR);
                }
            }
            WindowEvent::CursorLeft { .. } => (self.pointer, self.shows_at) = (None, None),
            // The releases may go to another window.
            WindowEvent::Focused(false) => self.held = [false; 3],
            WindowEvent::MouseInput { state, button, .. } => {
                if let Some(index) = CHORD.iter().position(|it| *it == button) {
                    self.held[index] = state.is_pressed();
                }
                if state.is_pressed() {
                    self.shows_at = None;
                    self.hides_at = (mouse == MouseUse::Nothing).then(|| now + SHOWN_FOR);
                    return self.held == [true; 3]
                        || button == MouseButton::Left && self.pointer.is_some_and(is_on_button);
                }
            }
            WindowEvent::Touch(Touch { phase: TouchPhase::Started, location, .. }) => {
                self.hides_at = Some(now + SHOWN_FOR);
                return is_on_button(in_points(location));
            }
            _ => {}
        }
        false
    }

    /// Forgets everything but where the pointer is, while the menu is open.
    pub fn reset(&mut self) {
        *self = Self { pointer: self.pointer, ..Self::default() };
    }

    pub fn shows_button(&mut self, now: Instant) -> bool {
        if self.shows_at.take_if(|time| *time <= now).is_some() {
            self.hides_at = Some(now + SHOWN_FOR);
        }
        self.hides_at.take_if(|time| *time <= now);
        self.hides_at.is_some()
    }

    /// When the button next comes or goes with no event.
    pub fn next_change(&self) -> Option<Instant> {
        self.shows_at.into_iter().chain(self.hides_at).min()
    }
}

#[cfg(test)]
mod tests {
    use winit::event::{DeviceId, ElementState};

    use super::*;

    const EDGE: (f64, f64) = (1280.0, 0.0);
    const BUTTON: (f64, f64) = (1280.0, 150.0);

    fn point(at: (f64, f64)) -> WindowEvent {
        WindowEvent::CursorMoved { device_id: DeviceId::dummy(), position: at.into() }
    }

    fn press(button: MouseButton) -> WindowEvent {
        let state = ElementState::Pressed;
        WindowEvent::MouseInput { device_id: DeviceId::dummy(), state, button }
    }

    fn touch(at: (f64, f64)) -> WindowEvent {
        let (device_id, phase) = (DeviceId::dummy(), TouchPhase::Started);
        WindowEvent::Touch(Touch { device_id, phase, location: at.into(), force: None, id: 0 })
    }

    /// Whether the last of these events, each at its time in milliseconds, opens the menu.
    fn opens(mouse: MouseUse, events: &[(u64, WindowEvent)]) -> bool {
        let (mut gestures, start) = (MenuGestures::default(), Instant::now());
        let viewport = Viewport { size: [2560, 1600], scale_factor: 1.0 };
        events.iter().fold(false, |has_opened, (time, event)| {
            assert!(!has_opened, "{events:?}");
            gestures.handle(event, mouse, viewport, start + Duration::from_millis(*time))
        })
    }

    #[test]
    fn only_a_click_on_a_button_that_was_called_up_is_kept_from_the_host() {
        let click = || press(MouseButton::Left);
        let after_resting = |mouse, place, rest, pause: u64| {
            opens(mouse, &[(0, point(place)), (rest, point(BUTTON)), (rest + pause, click())])
        };
        assert!(after_resting(MouseUse::Pointing, EDGE, 600, 100));
        assert!(!after_resting(MouseUse::Pointing, EDGE, 400, 200));
        assert!(!after_resting(MouseUse::Pointing, EDGE, 600, 3000));
        assert!(!after_resting(MouseUse::Pointing, (100.0, 0.0), 600, 100));
        assert!(!after_resting(MouseUse::Captured, EDGE, 600, 100));
        let at_edge = [(0, point(EDGE)), (600, click()), (700, point(BUTTON)), (800, click())];
        assert!(!opens(MouseUse::Pointing, &at_edge));
        assert!(opens(MouseUse::Nothing, &at_edge));
    }

    #[test]
    fn a_finger_and_a_captured_mouse_open_the_menu() {
        assert!(opens(MouseUse::Pointing, &[(0, touch((9.0, 900.0))), (900, touch(BUTTON))]));
        assert!(!opens(MouseUse::Pointing, &[(0, touch(BUTTON)), (3000, touch(BUTTON))]));
        assert!(opens(MouseUse::Captured, &CHORD.map(|button| (0, press(button)))));
    }
}
