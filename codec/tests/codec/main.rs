//! The codec through its public API, on every back end.

mod colour;
mod conformance;
mod cpu;
mod damage;
mod equality;
mod images;
mod lossless;
mod pyrowave;
mod pyrowave_model;
mod rate;
mod renderer;
mod streams;
mod subgroups;
mod support;
