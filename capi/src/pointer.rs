//! Checking what C points to.

use std::mem::MaybeUninit;

use crate::status::Failure;

pub(crate) fn need<T>(pointer: Option<T>, name: &'static str) -> Result<T, Failure> {
    pointer.ok_or(Failure::Null(name))
}

/// Where a new object goes. It is null until the object exists, so it is always safe to destroy.
pub(crate) fn slot<'a, T>(
    out: Option<&'a mut MaybeUninit<Option<Box<T>>>>,
    name: &'static str,
) -> Result<&'a mut Option<Box<T>>, Failure> {
    Ok(need(out, name)?.write(None))
}

/// # Safety
///
/// `start` is null or points to `count` elements, which nothing changes during `'a`.
pub(crate) unsafe fn elements<'a, T>(
    start: *const T,
    count: usize,
    name: &'static str,
) -> Result<&'a [T], Failure> {
    if count == 0 {
        Ok(&[])
    } else if start.is_null() {
        Err(Failure::Null(name))
    } else if count > isize::MAX as usize / size_of::<T>() {
        Err(Failure::Argument("size", count as u64))
    } else {
        // SAFETY: the caller vouches for the memory, and its size is one that a slice can have.
        Ok(unsafe { std::slice::from_raw_parts(start, count) })
    }
}

/// The choice that C has given by its number.
pub(crate) fn choose<T: Copy>(
    choices: &[T],
    number: u32,
    name: &'static str,
) -> Result<T, Failure> {
    choices.get(number as usize).copied().ok_or(Failure::Argument(name, number.into()))
}
