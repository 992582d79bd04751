//! The Ondine wavelet video codec.
//!
//! ```
//! use ondine_codec::{Backend, BackendChoice, Colour, Decoder, Encoder, Format, Layout, Picture, Rate, Sampling};
//!
//! let backend = Backend::open(BackendChoice::Auto, None, None)?;
//! let format =
//!     Format { width: 320, height: 180, depth: 8, sampling: Sampling::Yuv420, colour: Colour::BT709 };
//! let mut encoder = Encoder::new(&backend, format, Layout::Planar, Rate::Budget(12_000))?;
//! let mut decoder = Decoder::new(&backend, encoder.parameters())?;
//!
//! let picture = Picture::from_fn(format, Layout::Planar, |_plane, x, y| (x ^ y) as u16 % 256)?;
//! let frame = encoder.encode(&picture.view())?;
//! assert!(frame.bytes().len() <= 12_000);
//! decoder.decode(frame.bytes())?;
//! assert_eq!(decoder.picture()?.format(), &format);
//! # Ok::<(), ondine_codec::Error>(())
//! ```

mod backend;
mod colour;
mod conceal;
mod convert;
mod cpu;
mod decoder;
#[cfg(feature = "vulkan")]
mod embed;
mod encoder;
mod error;
mod format;
mod geometry;
#[cfg(feature = "vulkan")]
mod gpu;
mod job;
#[cfg(feature = "vulkan")]
mod known_answer;
mod motion;
mod open;
mod picture;
mod prediction;
pub mod pyrowave;
mod quantiser;
mod rate;
#[cfg(feature = "vulkan")]
mod recovery;
mod reference;
mod scale;
mod slots;
mod software;
mod store;
mod syntax;
mod wavelet;

pub use backend::Backend;
pub use convert::convert;
#[cfg(feature = "kernel-benchmarks")]
pub use cpu::each_kernel;
pub use cpu::{Cpu, InstructionSet};
pub use decoder::Decoder;
pub use encoder::{Encoder, Rate};
#[cfg(feature = "vulkan")]
pub use error::ImageFault;
pub use error::{Damage, Error, Field};
pub use format::{Colour, Format, Matrix, Range, Sampling, Siting};
#[cfg(feature = "vulkan")]
pub use gpu::{Gpu, GpuCost, GpuPlanes, TimelinePoint, Work};
#[cfg(feature = "vulkan")]
pub use ondine_vulkan as vulkan;
pub use open::{BackendChoice, BackendOptions};
pub use picture::{Layout, Picture, PictureRef, PlaneRef};
pub use prediction::Verifier;
pub use syntax::Syntax;
pub use syntax::frame::{Boundary, CodedFrame, Fragment, is_key_frame, verify};
pub use syntax::parameters::Parameters;
