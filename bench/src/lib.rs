//! Quality metrics, benchmarks and plots for the Ondine codec.

pub mod codec;
pub mod compare;
pub mod metrics;
pub mod percentiles;
pub mod plot;
pub mod quality;
pub mod stream;
