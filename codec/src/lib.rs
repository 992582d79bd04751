//! The Ondine wavelet video codec.
//!
//! ```
//! use ondine_codec::scene::Scene;
//! use ondine_codec::{Backend, BackendChoice, Colour, Decoder, Encoder, Format, Layout, Rate, Sampling};
//!
//! let backend = Backend::open(BackendChoice::Auto, None, None)?;
//! let format =
//!     Format { width: 320, height: 180, depth: 8, sampling: Sampling::Yuv420, colour: Colour::BT709 };
//! let mut encoder = Encoder::new(&backend, format, Layout::Planar, Rate::Budget(12_000))?;
//! let mut decoder = Decoder::new(&backend, encoder.parameters())?;
//!
//! let frame = encoder.encode(&Scene::new(format)?.frame(0))?;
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
mod picture;
pub mod pyrowave;
mod quantiser;
mod rate;
mod reference;
pub mod scene;
mod slots;
mod software;
mod still;
mod store;
mod syntax;
mod wavelet;

pub use backend::{Backend, BackendChoice};
pub use convert::convert;
#[doc(hidden)]
pub use cpu::each_kernel;
pub use cpu::{Cpu, InstructionSet};
pub use decoder::Decoder;
pub use encoder::{Encoder, Rate};
pub use error::{Damage, Error};
pub use format::{Colour, Format, Matrix, Range, Sampling, Siting};
#[cfg(feature = "vulkan")]
pub use gpu::{Gpu, GpuCost, GpuPlanes, ImageFault, TimelinePoint, Work};
#[cfg(feature = "vulkan")]
pub use ondine_vulkan as vulkan;
pub use picture::{Layout, Picture, PictureRef, PlaneRef};
pub use syntax::Syntax;
pub use syntax::frame::{Boundary, CodedFrame, Fragment, verify};
pub use syntax::parameters::Parameters;
