//! Motion: the field of vectors that says how a picture follows from its reference, how an encoder
//! finds that field, and how it is coded.

pub mod coding;
mod field;
pub mod filter;
pub mod mode;
pub mod search;
mod verdict;

pub use field::{BlockMode, Field, Motion, Vector};
pub use verdict::{Totals, Verdict};
