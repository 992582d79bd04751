//! Ondine video over its transport: the sender, the receiver, and every message that a host and a
//! player exchange. `docs/protocol.md` has the bytes.
//!
//! A [`Sender`] codes pictures within the budget that the link gives, builds on the frames that the
//! player has confirmed, and says when a still picture should be refined. A [`Receiver`] sets up a
//! decoder for each stream, decodes or conceals each frame, and confirms the whole ones.
//!
//! Neither has a socket, a thread or a clock of its own. They reach the transport through
//! [`HostLink`] and [`PlayerLink`], which a real connection and a simulated one both implement.
//! Without its default feature, `quic`, the crate builds for wasm32.
//!
//! ```
//! use std::time::Duration;
//! use ondine_codec::{Backend, PictureRef};
//! use ondine_stream::{Fraction, Limits, Purpose, Receiver, Sender, SourceInfo, ToHost};
//! use ondine_transport::{Player, Session};
//!
//! type Result = std::result::Result<(), Box<dyn std::error::Error>>;
//!
//! fn serve(session: Session, backend: &Backend, pictures: &[PictureRef]) -> Result {
//!     let mut sender = Sender::new(session, backend, SourceInfo::new(Fraction::whole(60)));
//!     for (number, picture) in (0..).zip(pictures) {
//!         // There is no permit while the link is still busy with earlier frames.
//!         if let Some(permit) = sender.reserve(Purpose::NewPicture) {
//!             permit.send_picture(number, picture)?;
//!         }
//!         std::thread::sleep(Duration::from_secs(1) / 60);
//!     }
//!     Ok(())
//! }
//!
//! fn watch(player: &Player, backend: &Backend, show: fn(PictureRef)) -> Result {
//!     // Once the player is connected, this starts the stream.
//!     ToHost::Play(Limits::default()).send(player)?;
//!     let mut receiver = Receiver::new(backend);
//!     while let Some(frame) = player.next_frame(Duration::from_secs(5)) {
//!         show(receiver.receive(&frame, player)?.decoder.picture()?);
//!         receiver.announce_ready(player, None);
//!     }
//!     Ok(())
//! }
//! ```

mod app;
mod clipboard;
mod description;
mod desktop;
#[cfg(feature = "discovery")]
pub mod discovery;
pub mod display;
mod error;
mod held;
mod input;
mod key;
mod limits;
mod link;
mod message;
mod notices;
mod offer;
mod pointer;
mod receiver;
mod sender;
pub mod sound;
mod status;
mod wishes;

pub use app::{App, AppFailure, AppName, MAX_APPS};
pub use clipboard::ClipboardText;
pub use description::{Description, DisplayTransform, Fraction, Numbering, SourceInfo};
pub use desktop::DesktopId;
pub use error::{Error, Malformed};
pub use held::HeldInputs;
pub use input::{Button, Input, Locks, MAX_PADS, PAD_NAME, Pad, Rumble};
pub use key::Key;
pub use limits::{InvalidSize, Limits, Size};
pub use link::{HostLink, PlayerLink};
pub use message::{ToHost, ToPlayer};
pub use offer::Offer;
pub use ondine_transport::percentile;
pub use pointer::{Pointer, PointerShape};
pub use receiver::{Decoded, Receiver};
pub use sender::{Permit, Purpose, Sender};
pub use status::{NoInput, NoMicrophone, NoPicture, NoSound, Status};
pub use wishes::Wishes;
