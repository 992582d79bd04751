//! The C library. `include/ondine.h` is generated from these files, whose comments are its manual.
//!
//! Every pointer is null or valid for what its comment says. A reference in a signature is such a
//! pointer, and numbers from C are never taken for Rust enums.

#![allow(unsafe_code, reason = "this crate is the boundary to C")]
#![allow(clippy::missing_safety_doc, reason = "the rule above holds for every function")]
#![allow(
    missing_docs,
    reason = "a field whose name and type say it all needs no line in the header"
)]

#[cfg(panic = "abort")]
compile_error!("the C library turns panics into a status, which needs unwinding");

mod pointer;
mod tag;
/// cbindgen:ignore
#[cfg(windows)]
mod windows;

// In the order of the header.
pub mod status;

pub mod format;

pub mod context;

pub mod encoder;

pub mod decoder;

pub mod assembler;

#[cfg(feature = "vulkan")]
pub mod vulkan;

use std::ffi::c_char;

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn ondine_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
