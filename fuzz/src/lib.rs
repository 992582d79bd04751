//! What the codec's fuzz targets share.

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use ondine_codec::{Backend, BackendChoice};

/// The reference is some thirty times as slow as the CPU back end, so one input in this many goes
/// through both.
const INPUTS_PER_COMPARISON: u32 = 64;

static BACKENDS: LazyLock<[Backend; 2]> = LazyLock::new(|| {
    [BackendChoice::Cpu, BackendChoice::Reference]
        .map(|choice| Backend::open(choice, None, NonZeroUsize::new(1)).unwrap())
});

/// The CPU back end, and for some inputs the reference after it.
///
/// A checksum of the whole input decides. Inputs that reach the reference cover more code and are kept,
/// so with a rule that mutations leave alone, such as the length, most runs would soon take the slow path.
pub fn backends(input: &[u8]) -> &'static [Backend] {
    let compares = crc32fast::hash(input).is_multiple_of(INPUTS_PER_COMPARISON);
    &BACKENDS[..1 + usize::from(compares)]
}

/// The frames in `bytes`, each of which follows its size. The last may be cut short.
pub fn frames(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (&size, after) = bytes.split_first_chunk()?;
        let frame;
        (frame, bytes) = after.split_at(after.len().min(u32::from_le_bytes(size) as usize));
        Some(frame)
    })
}
