//! The codec through its public API, on every back end.

mod colour;
mod conformance;
mod cpu;
mod damage;
mod equality;
mod images;
mod lossless;
mod rate;
mod renderer;
mod streams;
mod subgroups;
mod support;
