//! Which keys are the player's own, and which go to the host.

use std::time::Duration;

use winit::keyboard::{KeyCode, ModifiersState, PhysicalKey};

use super::{Command, Request, Seek};

const SHORT_JUMP: Duration = Duration::from_secs(5);
const LONG_JUMP: Duration = Duration::from_secs(60);

pub enum Action {
    Command(Command),
    ToggleFullscreen,
    ToggleCapture,
}

impl Action {
    /// Whether holding the key does it again.
    pub fn repeats(&self) -> bool {
        matches!(self, Self::Command(Command::Request(Request::Seek(seek))) if *seek != Seek::TogglePause)
    }
}

/// In a stream every plain key belongs to the game, so the player's need Ctrl, Alt and Shift.
pub fn action(key: PhysicalKey, modifiers: ModifiersState, plays_file: bool) -> Option<Action> {
    let PhysicalKey::Code(key) = key else { return None };
    let chord = ModifiersState::CONTROL | ModifiersState::ALT | ModifiersState::SHIFT;
    let request = |request| Action::Command(Command::Request(request));
    let seek = |seek| request(Request::Seek(seek));
    Some(match key {
        _ if !plays_file && !modifiers.contains(chord) => return None,
        KeyCode::KeyQ if !plays_file => request(Request::Leave),
        KeyCode::KeyM if !plays_file => request(Request::ToggleMenu),
        KeyCode::KeyV if !plays_file => request(Request::PasteOnHost),
        KeyCode::KeyQ => Action::Command(Command::Close),
        KeyCode::KeyS => Action::Command(Command::ToggleStatistics),
        KeyCode::KeyF => Action::ToggleFullscreen,
        KeyCode::KeyZ if !plays_file => Action::ToggleCapture,
        _ if !plays_file => return None,
        KeyCode::Escape => Action::Command(Command::Close),
        KeyCode::Space => seek(Seek::TogglePause),
        KeyCode::Period => seek(Seek::NextFrame),
        KeyCode::Comma => seek(Seek::PreviousFrame),
        KeyCode::Home => seek(Seek::Start),
        KeyCode::ArrowRight => seek(Seek::Forward(SHORT_JUMP)),
        KeyCode::ArrowLeft => seek(Seek::Back(SHORT_JUMP)),
        KeyCode::ArrowUp => seek(Seek::Forward(LONG_JUMP)),
        KeyCode::ArrowDown => seek(Seek::Back(LONG_JUMP)),
        _ => return None,
    })
}
