//! The bytes of a frame, as `docs/bitstream.md` defines them, down to but not inside the payloads.

pub(crate) mod frame;
pub(crate) mod parameters;
pub(crate) mod record;
