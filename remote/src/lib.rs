//! What an Ondine host and player share beside video: input, sound packets and discovery.

pub mod discovery;
mod input;
mod latest;
mod message;
mod shape;
pub mod sound;
mod soundtrack;

pub use input::{Button, Held, Input, MAX_PADS, PAD_NAME, Pad, Rumble};
pub use latest::Latest;
pub use message::{Description, Message, ToHost, ToPlayer};
pub use shape::Shape;
pub use soundtrack::{Playhead, Soundtrack};
