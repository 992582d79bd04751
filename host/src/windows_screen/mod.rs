//! Everything about capturing a Windows screen that calls nothing of Windows, so that it is tested
//! everywhere. `windows::screen` implements the traits here.
//!
//! Pictures come from Desktop Duplication while that works, and from GDI while it does not. Both give
//! them upright, so the pointer and a player's input need no turning.

mod capture;
mod gdi_picture;
mod monitor;
mod pointer;
mod recovery;
mod rotation;
pub mod shape;
pub mod sharing;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::{Duration, Instant};

use ondine_codec::vulkan::Device;

pub use self::capture::Capture;
pub use self::monitor::{Area, Monitor};
pub use self::pointer::{PlacedPointer, PointerState};
pub use self::rotation::Rotation;
use crate::source::{Cursor, Pixels};
use crate::{DuplicationError, Error, Warning};

/// What a capture asks of Windows.
pub trait System {
    type Duplication: Duplication;

    fn now(&self) -> Instant;

    fn sleep(&self, time: Duration);

    /// Moves this thread to the desktop that is on the screen. It fails on the secure desktop.
    fn attach_to_desktop(&self) -> Result<(), Error>;

    fn monitors(&self) -> Vec<Monitor>;

    /// The pointer, placed on the virtual desktop.
    fn pointer(&mut self) -> PointerState;

    /// A number that changes whenever a key is pressed or the mouse is used.
    fn last_input(&self) -> u32;

    /// Copies a part of the virtual desktop through GDI, as BGRA with no padding.
    fn copy_screen(&mut self, area: Area) -> Result<&[u8], Error>;

    fn duplicate(&self, monitor: &Monitor) -> Result<Self::Duplication, DuplicationError>;

    /// Whether [`Self::duplicate`] has ever worked, for this capture or for another.
    fn has_duplicated(&self) -> bool;

    /// Tells the user, unless that has been done.
    fn warn(&self, warning: Warning);
}

/// One player's use of a monitor's Desktop Duplication. After any error it is of no more use.
pub trait Duplication {
    /// Waits for news, for no longer than `timeout`.
    fn update(&mut self, timeout: Duration) -> Result<Progress, DuplicationError>;

    /// Makes the player's picture from the newest of the desktop, on `device` if that is possible.
    fn draw(
        &mut self,
        pointer: Option<&PlacedPointer>,
        device: Option<&Arc<Device>>,
    ) -> Result<(), DuplicationError>;

    /// What was last drawn.
    fn pixels(&self) -> Result<Pixels<'_>, Error>;
}

/// All that a duplication has reported so far. Windows reports each change once, and only to one caller.
/// Their sum can be shown to any number of players, whenever they join.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// How many pictures there have been. An update of the pointer alone does not count.
    pub pictures: u64,
    /// The pointer's shape, once that has been reported.
    pub cursor: Option<Arc<Cursor>>,
    /// The same for its position.
    pub position: Option<PointerPosition>,
    /// Whether Windows has ever blacked out protected video.
    pub has_masked_content: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PointerPosition {
    /// The top left corner of its image on the upright monitor, not its hot spot.
    pub corner: (i32, i32),
    /// False also while it is on another monitor, or Windows draws it into the picture.
    pub is_visible: bool,
}
