//! Everything that the player draws itself: the launcher, the menu, notices and the figures.
//!
//! egui lays them out, and the processor turns them into bitmaps that a presenter lays over the
//! picture. So they need no GPU, and cost nothing while they are hidden.

pub mod figures;
mod fonts;
pub mod icons;
pub mod input;
pub mod keypad;
pub mod menu_button;
pub mod notices;
pub mod page;
mod raster;
pub mod rows;
pub mod settings;
mod surface;
pub mod theme;

pub use self::surface::{Surface, Viewport};
