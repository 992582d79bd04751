//! Quality metrics, benchmarks and plots for the Ondine codec.

pub mod plot;
