//! The transport from outside: on the simulated link, and between real sockets on loopback.

mod links;
mod low_rates;
mod names;
mod pairing;
mod paths;
mod reassembly;
mod sessions;
mod support;
