//! The codec through its public API, on every back end.

mod arriving;
mod clips;
mod colour;
mod conformance;
mod cpu;
mod damage;
mod equality;
mod images;
mod long_runs;
mod lossless;
mod prediction;
mod pyrowave;
mod pyrowave_model;
mod rate;
mod renderer;
mod scaling;
mod streams;
mod subgroups;
mod support;
mod wasm;
