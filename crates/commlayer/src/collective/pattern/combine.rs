//! Ways for a [`Reduce`](crate::Reduce) to combine a root with a leaf. Any closure of the same
//! form serves too.

use std::ops::Add;

/// Adds the leaf to the root.
#[inline]
pub fn sum<T: Add<Output = T>>(root: T, leaf: T) -> T {
    root + leaf
}

/// Keeps the lesser value. A NaN wins, so that it is not hidden.
#[inline]
pub fn min<T: PartialOrd>(root: T, leaf: T) -> T {
    if leaf < root || is_nan(&leaf) { leaf } else { root }
}

/// Keeps the greater value. A NaN wins, so that it is not hidden.
#[inline]
pub fn max<T: PartialOrd>(root: T, leaf: T) -> T {
    if leaf > root || is_nan(&leaf) { leaf } else { root }
}

/// Replaces the root with the leaf. If a root has several leaves, the last leaf of the highest rank
/// wins.
#[inline]
pub fn replace<T>(_root: T, leaf: T) -> T {
    leaf
}

#[inline]
fn is_nan<T: PartialOrd>(value: &T) -> bool {
    value.partial_cmp(value).is_none()
}
