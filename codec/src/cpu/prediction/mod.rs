//! Predicted frames: the motion search, motion compensation, and the work around the residual.
//!
//! The residual itself is coded and decoded by the kernels of independent frames.

mod compensate;
mod decoder;
mod encoder;
mod filter;
mod lanes;
mod luma;
mod matcher;
mod plane;
mod reconstruct;
mod residual;
mod search;
mod source;
mod version;

pub use decoder::CpuPredictedDecoder;
pub use encoder::CpuPredictionKernels;
