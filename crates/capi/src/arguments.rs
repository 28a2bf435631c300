//! Reads and writes through the caller's pointers, any of which may be null.

use std::ffi::{CStr, c_char, c_int};

use commlayer::{Error, Result};

fn null(name: &str) -> Error {
    Error::Invalid(format!("the pointer to the {name} is null"))
}

pub(crate) fn given<'a, T>(name: &str, value: Option<&'a T>) -> Result<&'a T> {
    value.ok_or_else(|| null(name))
}

/// # Safety
/// `start` must be null, or valid for `len` values during `'a`.
pub(crate) unsafe fn list<'a, T>(name: &str, start: *const T, len: usize) -> Result<&'a [T]> {
    match len {
        0 => Ok(&[]),
        _ if start.is_null() => Err(null(name)),
        _ if len > isize::MAX as usize / size_of::<T>() => {
            Err(Error::Invalid(format!("the number of {name} is negative or too large")))
        }
        // SAFETY: the caller makes the same promise.
        _ => Ok(unsafe { std::slice::from_raw_parts(start, len) }),
    }
}

/// A null pointer is an empty text.
///
/// # Safety
/// `start` must be null, or a string that ends in NUL and lasts during `'a`.
pub(crate) unsafe fn bytes<'a>(start: *const c_char) -> &'a [u8] {
    // SAFETY: the caller makes the same promise.
    if start.is_null() { &[] } else { unsafe { CStr::from_ptr(start) }.to_bytes() }
}

/// # Safety
/// As for [`bytes`].
pub(crate) unsafe fn text(start: *const c_char) -> String {
    // SAFETY: the caller makes the same promise.
    String::from_utf8_lossy(unsafe { bytes(start) }).trim().into()
}

/// # Safety
/// `out` must be null or valid.
pub(crate) unsafe fn put<T>(name: &str, out: *mut T, value: T) -> Result<()> {
    if out.is_null() {
        return Err(null(name));
    }
    // SAFETY: the caller makes the same promise.
    unsafe { out.write(value) };
    Ok(())
}

/// The entry of `table` that a constant of the header stands for.
pub(crate) fn named<T: Copy>(name: &str, table: &[(c_int, T)], constant: c_int) -> Result<T> {
    table.iter().find(|entry| entry.0 == constant).map(|entry| entry.1).ok_or_else(|| {
        Error::Invalid(format!("{constant} is no {name}; use a constant from halospec.h"))
    })
}
