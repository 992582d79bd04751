//! The browser player's WebAssembly module. `scripts/build-page` builds it.
#![cfg(target_arch = "wasm32")]

mod conformance;
mod connection;
mod handoff;
mod playback;
mod sound;
mod threads;
