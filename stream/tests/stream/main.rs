//! The messages' bytes, and a sender and a receiver joined by a link on a virtual clock.

mod limits;
mod link;
mod refinement;
mod sessions;
mod wire;
