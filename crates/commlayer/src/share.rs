//! Dividing a range evenly.

use std::ops::Range;

/// The `index`-th of `parts` contiguous shares of `0..len`. The first `len % parts` are one longer.
///
/// # Panics
/// If `parts` is 0.
pub fn share(len: usize, parts: usize, index: usize) -> Range<usize> {
    let start = |index: usize| index * (len / parts) + index.min(len % parts);
    start(index)..start(index + 1)
}
