//! Borrows the host's arrays.

use std::ffi::{c_int, c_void};

use bytemuck::Pod;
use commlayer::{Error, Result};

use crate::arguments::{list, named};
use crate::status::invalid;

/// double, or real(8).
pub const HALOSPEC_F64: c_int = 0;
/// float, or real(4).
pub const HALOSPEC_F32: c_int = 1;
/// int32_t, or integer(4).
pub const HALOSPEC_I32: c_int = 2;
/// A complex number of two doubles.
pub const HALOSPEC_COMPLEX_F64: c_int = 3;
/// A complex number of two floats.
pub const HALOSPEC_COMPLEX_F32: c_int = 4;

/// The name and the size of each type.
const TYPES: [(c_int, (&str, usize)); 5] = [
    (HALOSPEC_F64, ("F64", 8)),
    (HALOSPEC_F32, ("F32", 4)),
    (HALOSPEC_I32, ("I32", 4)),
    (HALOSPEC_COMPLEX_F64, ("COMPLEX_F64", 16)),
    (HALOSPEC_COMPLEX_F32, ("COMPLEX_F32", 8)),
];

/// One of the host's arrays, which is contiguous. The library works on it in place, and keeps no
/// pointer to it after a call.
#[repr(C)]
pub struct Array {
    /// The first element.
    pub data: *mut c_void,
    /// HALOSPEC_F64 or one of its kind.
    pub element: c_int,
    /// The extents in C's order, as in {levels, rows, columns}. A list of n values is {1, 1, n}.
    pub shape: [usize; 3],
}

/// An array that has been checked, and that no other array of the call overlaps.
#[derive(Default)]
pub(crate) struct Lent<'a> {
    bytes: &'a mut [u8],
    pub shape: [usize; 3],
}

pub(crate) fn type_name(element: c_int) -> Result<&'static str> {
    Ok(named("element type", &TYPES, element)?.0)
}

/// Refuses an element type that `what` does not take.
pub(crate) fn unfit<T>(what: &str, element: c_int) -> Result<T> {
    invalid(format!("{what} takes no arrays of type {}", type_name(element)?))
}

impl Array {
    /// The addresses of its bytes, if it is a sound array of `element`.
    fn addresses(&self, index: usize, element: c_int) -> Result<std::ops::Range<usize>> {
        let (name, size) = named("element type", &TYPES, self.element)?;
        let len = self.shape.iter().try_fold(size, |len: usize, &extent| len.checked_mul(extent));
        let start = self.data.addr();
        let end =
            len.filter(|&len| len <= isize::MAX as usize).and_then(|len| start.checked_add(len));
        let alignment = if self.element >= HALOSPEC_COMPLEX_F64 { size / 2 } else { size };
        let fault = match end {
            _ if self.element != element => {
                format!("has type {name}, but must have {}", type_name(element)?)
            }
            None => format!("has the impossible shape {:?}", self.shape),
            Some(end) if end == start => return Ok(0..0),
            _ if start == 0 => "is null, or a Fortran section that is not contiguous".into(),
            _ if !start.is_multiple_of(alignment) => "is not aligned for its type".into(),
            Some(end) => return Ok(start..end),
        };
        invalid(format!("array {} {fault}", index + 1))
    }
}

/// Borrows `arrays`, of which the one at `index` must hold `element(index)`.
///
/// # Safety
/// The data of each array must be null, or valid for its shape and not used otherwise during `'a`.
pub(crate) unsafe fn lend<'a>(
    arrays: &[&Array],
    element: impl Fn(usize) -> c_int,
) -> Result<Vec<Lent<'a>>> {
    let mut lent = Vec::<Lent>::with_capacity(arrays.len());
    for (index, array) in arrays.iter().enumerate() {
        let own = array.addresses(index, element(index))?;
        let overlaps = |other: &Lent| {
            let other = other.bytes.as_ptr_range();
            own.start < other.end.addr() && other.start.addr() < own.end && !other.is_empty()
        };
        if let Some(other) = lent.iter().position(overlaps) {
            return invalid(format!("arrays {} and {} overlap in memory", other + 1, index + 1));
        }
        let bytes = match own.len() {
            0 => &mut [],
            // SAFETY: the caller vouches for the memory, and no other slice of this call covers it.
            len => unsafe { std::slice::from_raw_parts_mut(array.data.cast(), len) },
        };
        lent.push(Lent { bytes, shape: array.shape });
    }
    Ok(lent)
}

/// As [`lend`], for `count` arrays of one type.
///
/// # Safety
/// As for [`lend`] and [`list`].
pub(crate) unsafe fn lend_all<'a>(
    arrays: *const Array,
    count: usize,
    element: c_int,
) -> Result<Vec<Lent<'a>>> {
    // SAFETY: the caller makes the same promise.
    unsafe { lend(&Vec::from_iter(list("arrays", arrays, count)?), |_| element) }
}

impl<'a> Lent<'a> {
    /// `T` must have the size and at most the alignment of the type that was asked of [`lend`].
    pub fn values<T: Pod>(self) -> &'a mut [T] {
        if self.bytes.is_empty() { &mut [] } else { bytemuck::cast_slice_mut(self.bytes) }
    }

    /// Refuses an array that has neither the `expected` shape nor that of a list.
    pub fn check_shape(&self, name: &str, expected: &[usize]) -> Result<()> {
        let long = |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|&n| n != 1));
        let (own, len) = (long(&self.shape), expected.iter().product::<usize>());
        if own == long(expected) || own.len() <= 1 && self.shape.iter().product::<usize>() == len {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "the {name} has the shape {:?}, but must have {expected:?} on this rank, in C's order",
            self.shape
        )))
    }
}
