//! A thin layer over ash: choosing a device, buffers, compute pipelines and timed passes.
//!
//! Shaders reach buffers by device address, through push constants, so only images need descriptors.
//! Everything frees itself when dropped, and keeps its [`Device`] alive until then.

#![allow(unsafe_code, reason = "this crate is the boundary to Vulkan")]

mod adapter;
mod buffer;
mod commands;
mod descriptor;
mod device;
mod drm;
mod error;
mod image;
mod instance;
mod pipeline;
mod pipeline_cache;

pub use adapter::Adapter;
pub use ash;
pub use buffer::{Buffer, Memory};
pub use commands::{Commands, Recorder, Timing, Timings};
pub use descriptor::{ImageSet, ImageView};
pub use device::{Device, Queue, Role, enable_features};
pub use error::Error;
pub use image::{Image, Region};
pub use instance::Instance;
pub use pipeline::{Pipeline, PipelineDesc, Statistic};
