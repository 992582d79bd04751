//! A thin layer over ash: choosing a device, buffers, compute pipelines and timed passes.
//!
//! Shaders reach buffers by device address, through push constants, so only images need descriptors.
//! Everything frees itself when dropped, and keeps its [`Device`] alive until then.

#![allow(unsafe_code, reason = "this crate is the boundary to Vulkan")]

mod adapter;
mod buffer;
mod commands;
#[cfg(windows)]
mod d3d11;
mod descriptor;
mod device;
#[cfg(unix)]
mod dma_buf;
mod drm;
mod error;
mod host_memory;
mod image;
mod instance;
mod owned_image;
mod pipeline;
mod pipeline_cache;

pub use adapter::Adapter;
pub use ash;
pub use buffer::{Buffer, Memory};
pub use commands::{Commands, Recorder, Timing, Timings};
pub use descriptor::{ImageSet, ImageView};
pub use device::{Device, Queue, Role, enable_features};
#[cfg(unix)]
pub use dma_buf::{DmaBuf, DmaBufPlane};
pub use error::Error;
pub use host_memory::HostMemory;
pub use image::{Image, Region};
pub use instance::Instance;
pub use owned_image::OwnedImage;
pub use pipeline::{Pipeline, PipelineDesc, Statistic};
