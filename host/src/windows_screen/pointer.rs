//! Following the pointer, to send its shape to the player or to draw it into the picture.

use std::sync::Arc;

use ondine_stream::Pointer;

use super::{Area, Progress};
use crate::source::{Cursor, PointerSink};

#[derive(Clone, Debug, PartialEq)]
pub struct PlacedPointer {
    pub cursor: Arc<Cursor>,
    /// Where its image's top left corner lies.
    pub corner: (i32, i32),
}

#[derive(Clone, Debug, PartialEq)]
pub enum PointerState {
    Shown(PlacedPointer),
    Hidden,
    /// Windows shows none, but perhaps no program has hidden it. It is so while no mouse is plugged in.
    Unknown,
}

impl PointerState {
    /// The same, placed on a monitor instead of on the virtual desktop.
    pub fn relative_to(mut self, monitor: Area) -> Self {
        if let Self::Shown(PlacedPointer { corner: (x, y), .. }) = &mut self {
            (*x, *y) = (*x - monitor.left, *y - monitor.top);
        }
        self
    }

    /// Prefers what a duplication says, since only that knows when the pointer is already in the
    /// picture. It may say nothing until the mouse first moves.
    pub fn corrected_by(self, progress: &Progress) -> Self {
        match (progress.position, &progress.cursor) {
            (Some(position), Some(cursor)) if position.is_visible => {
                Self::Shown(PlacedPointer { cursor: cursor.clone(), corner: position.corner })
            }
            (Some(position), _) if !position.is_visible && self != Self::Unknown => Self::Hidden,
            _ => self,
        }
    }
}

pub struct PointerTracker {
    on_pointer: PointerSink,
    /// Stands in for an unknown pointer, so that a player who points has something to point with.
    arrow: Arc<Cursor>,
    /// The shape, if any, and the screen's width that were last passed on.
    reported: Option<(Option<Arc<Cursor>>, u32)>,
    drawn: Option<PlacedPointer>,
}

impl PointerTracker {
    pub fn new(on_pointer: PointerSink) -> Self {
        Self { on_pointer, arrow: Arc::new(Cursor::arrow()), reported: None, drawn: None }
    }

    /// What belongs in the picture.
    pub fn drawn(&self) -> Option<&PlacedPointer> {
        self.drawn.as_ref()
    }

    /// Passes on a new shape, and returns whether the picture must be drawn again.
    pub fn update(&mut self, state: PointerState, monitor: Area, player_draws: bool) -> bool {
        let (shape, placed) = match state {
            PointerState::Shown(placed) => (Some(placed.cursor.clone()), Some(placed)),
            PointerState::Hidden => (None, None),
            PointerState::Unknown => (Some(self.arrow.clone()), None),
        };
        let report = (shape, monitor.width);
        if self.reported.as_ref() != Some(&report) {
            let shape = report.0.as_ref();
            (self.on_pointer)(shape.map_or(Pointer::Hidden, |it| it.to_pointer(monitor.width)));
            self.reported = Some(report);
        }
        let drawn = placed.filter(|it| !player_draws && it.touches(monitor));
        std::mem::replace(&mut self.drawn, drawn) != self.drawn
    }
}

impl PlacedPointer {
    fn touches(&self, monitor: Area) -> bool {
        let (x, y) = self.corner;
        (1 - self.cursor.width as i32..monitor.width as i32).contains(&x)
            && (1 - self.cursor.height() as i32..monitor.height as i32).contains(&y)
    }
}
