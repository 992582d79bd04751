//! The mouse: a place in the picture, or raw movement while it is captured.

use std::sync::Arc;

use ondine_stream::{Button, Input};
use winit::dpi::PhysicalPosition;
use winit::event::{DeviceEvent, ElementState, MouseButton, MouseScrollDelta};
use winit::window::{CursorGrabMode, Window};

use crate::present::Placement;

/// What libinput takes a notch of the wheel to be worth on a touchpad.
const PIXELS_A_NOTCH: f64 = 15.0;

pub struct Pointer {
    window: Arc<Window>,
    /// Where the picture is in the window.
    pub picture: Option<Placement>,
    is_captured: bool,
    /// X gives a client that holds the pointer each raw movement twice, by the grab and by the root.
    hears_echoes: bool,
    awaited_echo: Option<(f64, f64)>,
    /// On X, winit takes both the press and the release of an old wheel's button for a notch.
    wheel_button_is_up: bool,
    place: Option<PhysicalPosition<f64>>,
    /// These wait to be sent, since a fast mouse reports many times between two turns of the event loop.
    is_place_due: bool,
    movement: (f64, f64),
}

impl Pointer {
    pub fn new(window: Arc<Window>) -> Self {
        Self {
            window,
            picture: None,
            is_captured: false,
            hears_echoes: false,
            awaited_echo: None,
            wheel_button_is_up: false,
            place: None,
            is_place_due: false,
            movement: (0.0, 0.0),
        }
    }

    pub fn is_captured(&self) -> bool {
        self.is_captured
    }

    /// Captures or frees the pointer. Another program may hold it for a moment, so call this again
    /// whenever there are events.
    pub fn set_captured(&mut self, is_wanted: bool) {
        if is_wanted == self.is_captured {
            return;
        }
        let grab = |mode| self.window.set_cursor_grab(mode).is_ok();
        // Wayland and Windows can lock the pointer, and X11 can only confine it.
        let is_locked = is_wanted && grab(CursorGrabMode::Locked);
        self.hears_echoes = cfg!(target_os = "linux") && is_wanted && !is_locked;
        self.is_captured = is_locked || is_wanted && grab(CursorGrabMode::Confined);
        if !self.is_captured {
            grab(CursorGrabMode::None);
        }
    }

    pub fn moved_to(&mut self, place: PhysicalPosition<f64>) {
        (self.place, self.is_place_due) = (Some(place), true);
    }

    /// Has the place sent again, ahead of a click. The host's pointer may be elsewhere, since it missed
    /// the moves made over the menu or without the focus, and since others can move it.
    pub fn repeat_place(&mut self) {
        self.is_place_due = true;
    }

    pub fn note_raw(&mut self, event: &DeviceEvent) {
        match *event {
            DeviceEvent::MouseMotion { delta } if self.is_captured => {
                let is_echo = self.awaited_echo.take() == Some(delta);
                if !is_echo {
                    self.awaited_echo = self.hears_echoes.then_some(delta);
                    self.movement = (self.movement.0 + delta.0, self.movement.1 + delta.1);
                }
            }
            DeviceEvent::Button { button: 4..=7, state } if cfg!(target_os = "linux") => {
                self.wheel_button_is_up = !state.is_pressed()
            }
            _ => {}
        }
    }

    pub fn wheel(&mut self, delta: MouseScrollDelta) -> Option<Input> {
        (!std::mem::take(&mut self.wheel_button_is_up)).then(|| wheel(delta))
    }

    pub fn take_movement(&mut self) -> Option<Input> {
        let is_due = std::mem::take(&mut self.is_place_due) && !self.is_captured;
        if let Some(place) = self.place.filter(|_| is_due) {
            let [x, y] = self.picture?.share(place.into());
            return Some(Input::PointerPosition { x, y });
        }
        let (right, down) = self.movement;
        self.movement = (right.fract(), down.fract());
        let (right, down) = (right as i16, down as i16);
        (right != 0 || down != 0).then_some(Input::MouseMotion { right, down })
    }
}

pub fn button(button: MouseButton, state: ElementState) -> Option<Input> {
    let button = match button {
        MouseButton::Left => Button::Left,
        MouseButton::Right => Button::Right,
        MouseButton::Middle => Button::Middle,
        MouseButton::Back => Button::Back,
        MouseButton::Forward => Button::Forward,
        MouseButton::Other(_) => return None,
    };
    Some(Input::Button { button, down: state.is_pressed() })
}

fn wheel(delta: MouseScrollDelta) -> Input {
    let (left, up) = match delta {
        MouseScrollDelta::LineDelta(left, up) => (left.into(), up.into()),
        MouseScrollDelta::PixelDelta(pixels) => {
            (pixels.x / PIXELS_A_NOTCH, pixels.y / PIXELS_A_NOTCH)
        }
    };
    let fine = |notches: f64| (notches * f64::from(Input::NOTCH)).round() as i16;
    Input::Wheel { right: fine(-left), up: fine(up) }
}
