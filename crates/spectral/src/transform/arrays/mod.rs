//! Between the caller's arrays and the engine's rows and series.
//!
//! An array's precision is checked when it is wrapped, and is a run-time value from then on. So the
//! jobs and the engine are compiled once, and not once for each precision.
#![allow(unsafe_code)]

mod grid;
mod spectra;

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use ndarray::{ArrayView, ArrayViewMut, Dimension};

pub(super) use self::grid::{GridReader, GridWriter};
pub(super) use self::spectra::{SpectralReader, SpectralWriter};

/// An array of plain numbers that is borrowed for 'a, without the type of its elements.
struct Untyped<'a, const N: usize> {
    origin: *mut u8,
    shape: [usize; N],
    /// In elements.
    strides: [isize; N],
    /// The bytes in an element.
    element: usize,
    /// Whether it is large, and contiguous along its last axis.
    is_prefetched: bool,
    _borrow: PhantomData<&'a ()>,
}

// SAFETY: it stands for a view of plain numbers. A reader only reads them, and a writer lets a thread
// write only what it has claimed.
unsafe impl<const N: usize> Sync for Untyped<'_, N> {}

impl<'a, const N: usize> Untyped<'a, N> {
    /// Nothing may be written through it. It is prefetched if it has `near` bytes or more.
    fn new<T, D: Dimension>(array: ArrayView<'a, T, D>, near: usize) -> Self {
        Self::at(array.as_ptr().cast_mut(), array.shape(), array.strides(), near)
    }

    fn new_mut<T, D: Dimension>(mut array: ArrayViewMut<'a, T, D>, near: usize) -> Self {
        Self::at(array.as_mut_ptr(), array.shape(), array.strides(), near)
    }

    fn at<T>(origin: *mut T, shape: &[usize], strides: &[isize], near: usize) -> Self {
        Self {
            origin: origin.cast(),
            shape: std::array::from_fn(|axis| shape[axis]),
            strides: std::array::from_fn(|axis| strides[axis]),
            element: size_of::<T>(),
            is_prefetched: strides[N - 1] == 1 && bytes(size_of::<T>(), shape) >= near,
            _borrow: PhantomData,
        }
    }

    /// The first element, whose type has the size of `T`.
    #[inline(always)]
    fn origin<T>(&self) -> *mut T {
        assert!(size_of::<T>() == self.element);
        self.origin.cast()
    }

    /// Asks for `len` elements along the last axis from `offset` on, in `count` places that are
    /// `stride` elements apart.
    #[inline]
    fn prefetch(
        &self,
        offset: isize,
        len: usize,
        (stride, count): (isize, usize),
        prefetcher: &mut lanefft::Prefetcher,
    ) {
        let lowest = offset + stride.min(0) * count.saturating_sub(1) as isize;
        let start = self.origin.wrapping_offset(lowest * self.element as isize);
        prefetcher.add_strided(
            start,
            len * self.element,
            stride.unsigned_abs() * self.element,
            count,
        );
    }
}

fn bytes(element: usize, shape: &[usize]) -> usize {
    shape.iter().fold(element, |bytes, &len| bytes.saturating_mul(len))
}

/// A bit for each part of an array. The parts do not overlap, and each can be claimed once.
struct Claims(Vec<AtomicU64>);

impl Claims {
    fn new(count: usize) -> Self {
        Self((0..count.div_ceil(64)).map(|_| AtomicU64::new(0)).collect())
    }

    #[inline]
    fn claim(&self, mut parts: Range<usize>) {
        while !parts.is_empty() {
            let count = parts.len().min(64 - parts.start % 64);
            let bits = u64::MAX >> (64 - count) << (parts.start % 64);
            let before = self.0[parts.start / 64].fetch_or(bits, Ordering::Relaxed);
            assert!(before & bits == 0, "a part was written twice");
            parts.start += count;
        }
    }
}
