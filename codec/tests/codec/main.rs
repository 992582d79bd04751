//! The codec through its public API, on every back end.

mod colour;
mod conformance;
mod damage;
mod equality;
mod lossless;
mod rate;
mod streams;
mod subgroups;
mod support;
