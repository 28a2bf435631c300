//! Ways for a [`Reduce`](crate::Reduce) to combine a root with a leaf. Any closure of the same
//! form serves too.

use std::ops::Add;

/// Adds the leaf to the root.
#[inline]
pub fn sum<T: Add<Output = T>>(root: T, leaf: T) -> T {
    root + leaf
}

/// Keeps the lesser value. A NaN wins, so that it cannot go unseen.
#[inline]
pub fn min<T: PartialOrd>(root: T, leaf: T) -> T {
    if leaf < root || is_nan(&leaf) { leaf } else { root }
}

/// Keeps the greater value. A NaN wins, so that it cannot go unseen.
#[inline]
pub fn max<T: PartialOrd>(root: T, leaf: T) -> T {
    if leaf > root || is_nan(&leaf) { leaf } else { root }
}

/// Takes the leaf. Of several leaves, the last one of the highest rank remains.
#[inline]
pub fn replace<T>(_root: T, leaf: T) -> T {
    leaf
}

#[inline]
fn is_nan<T: PartialOrd>(value: &T) -> bool {
    value.partial_cmp(value).is_none()
}
