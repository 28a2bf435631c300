//! Between one row's cells and its spectrum.
//!
//! With N and S the Fourier coefficients of a northern latitude and of its mirror image, the spectrum
//! is Z(m) = N + iS and Z(-m) = conj(N) + i conj(S). In a cell's even and odd parts, that is
//!
//! ```text
//! Z(m) = (1 + i) (even - i odd)        Z(-m) = (1 + i) (conj(even) - i conj(odd))
//! ```
//!
//! An FFT can make the factor 1 + i part of its twiddles, so the *bare* methods leave it out.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};

use super::cells::Start;
use crate::kernels::legendre::CELL;
use crate::kernels::simd::{
    MAX_LANES, Packed, Split, Vectors, dispatch_packed, finish_streaming, prefetch_near,
};

type Cell<V> = [Split<V>; 2];

/// One row's cells. Each is what is even about the equator, and then what is odd.
#[derive(Clone, Copy)]
pub(crate) struct CellRow<'a> {
    vectors: Vectors,
    starts: &'a [Start],
    row: usize,
}

impl<'a> CellRow<'a> {
    /// # Safety
    /// The cell `row` after each of the `starts` must be readable during 'a.
    #[inline]
    pub(super) unsafe fn new(vectors: Vectors, starts: &'a [Start], row: usize) -> Self {
        Self { vectors, starts, row }
    }

    /// The number of wavenumbers.
    #[inline(always)]
    pub fn reach(self) -> usize {
        self.starts.len()
    }

    /// Where the cell of `m` lies, unless it is beyond the reach.
    #[inline(always)]
    fn cell<V: Packed>(self, m: usize) -> Option<*mut Cell<V>> {
        assert!(size_of::<V>() == self.vectors.bytes());
        Some(self.starts.get(m)?.0.cast::<Cell<V>>().wrapping_add(self.row))
    }

    /// Where the first `N` cells lie. Those beyond the reach are all at `other`.
    #[inline(always)]
    fn list<V: Packed, const N: usize>(self, other: *mut Cell<V>) -> [*mut Cell<V>; N] {
        assert!(size_of::<V>() == self.vectors.bytes() && self.reach() <= N);
        let mut list = [other; N];
        for (cell, start) in list.iter_mut().zip(self.starts) {
            *cell = start.0.cast::<Cell<V>>().wrapping_add(self.row);
        }
        list
    }

    /// The row with cells of zeros up to a reach of `N`, to read with no branch.
    #[inline(always)]
    pub(super) fn padded<V: Packed, const N: usize>(self) -> PaddedRow<'a, V, N> {
        static ZEROS: [f64; CELL * MAX_LANES] = [0.0; _];
        PaddedRow(self.list(ZEROS.as_ptr().cast_mut().cast()), PhantomData)
    }

    /// Z(m) and Z(-m), times `scale / (1 + i)`. They are 0 beyond the reach.
    #[inline(always)]
    pub fn bare<V: Packed>(self, m: usize, scale: V) -> [Split<V>; 2] {
        let Some(cell) = self.cell::<V>(m) else { return [Split::zero(); 2] };
        // SAFETY: the promise of `new`.
        spectrum_of(unsafe { cell.read_unaligned() }, scale)
    }

    /// Z(m) and Z(-m), times `scale`. They are 0 beyond the reach.
    #[inline(always)]
    pub fn spectrum<V: Packed>(self, m: usize, scale: V) -> [Split<V>; 2] {
        let [plus, minus] = self.bare(m, scale);
        [plus.plus_i(plus), minus.plus_i(minus)]
    }

    /// Writes each Z(m) and Z(-m) to its two `places` in `row`.
    pub fn gather(self, scale: &[f64], places: &[[usize; 2]], row: &mut [f64]) {
        dispatch_packed!(self.vectors, V => {
            let (row, scale): (&mut [Split<V>], V) = (cast_slice_mut(row), V::slice(scale)[0]);
            for (m, &[plus, minus]) in places[..self.reach()].iter().enumerate() {
                let spectrum = self.spectrum(m, scale);
                (row[minus], row[plus]) = (spectrum[1], spectrum[0]);
            }
        });
    }
}

/// One row's cells, to write. Each gets twice the sum and twice the difference of N and S, in the
/// order of [`CellsIn`](crate::kernels::legendre::CellsIn).
pub(crate) struct CellRowMut<'a> {
    row: CellRow<'a>,
    streams: bool,
}

impl<'a> CellRowMut<'a> {
    /// # Safety
    /// The row must be writable, and nothing else may reach it during 'a. If it `streams`, its cells must
    /// be aligned to a vector.
    #[inline]
    pub(super) unsafe fn new(row: CellRow<'a>, streams: bool) -> Self {
        Self { row, streams }
    }

    /// The number of wavenumbers.
    #[inline(always)]
    pub fn reach(&self) -> usize {
        self.row.reach()
    }

    /// Sets the cell of `m` from Z(m) and Z(-m), times `scale`, unless it is beyond the reach.
    #[inline(always)]
    pub fn set<V: Packed>(&mut self, m: usize, [plus, minus]: [Split<V>; 2], scale: V) {
        self.set_bare(m, [plus.minus_i(plus), minus.minus_i(minus)], scale);
    }

    /// As [`Self::set`], from values that have been multiplied by 1 - i.
    #[inline(always)]
    pub fn set_bare<V: Packed>(&mut self, m: usize, values: [Split<V>; 2], scale: V) {
        let Some(cell) = self.row.cell::<V>(m) else { return };
        let (cell, parts) = (cell.cast::<V>(), cell_of(values, scale));
        for (number, part) in parts.into_iter().enumerate() {
            // SAFETY: only `self` reaches the cell. If it streams, the cell is aligned, and dropping
            // `self` finishes the streaming.
            unsafe {
                match self.streams {
                    true => part.stream(cell.add(number)),
                    false => cell.add(number).write_unaligned(part),
                }
            }
        }
    }

    /// The row up to a reach of `N`, to write with no branch. What is beyond its own reach goes to `spare`.
    #[inline(always)]
    pub(super) fn padded<'b, V: Packed, const N: usize>(
        &'b mut self,
        spare: &'b mut Cell<V>,
    ) -> PaddedRowMut<'b, V, N> {
        PaddedRowMut(self.row.list(spare), PhantomData)
    }

    /// Fills the cells from each Z(m) and Z(-m), which stand at its two `places` in `row`.
    pub fn scatter(mut self, scale: &[f64], places: &[[usize; 2]], row: &[f64]) {
        dispatch_packed!(self.row.vectors, V => {
            let (row, scale): (&[Split<V>], V) = (cast_slice(row), V::slice(scale)[0]);
            for (m, &[plus, minus]) in places[..self.row.reach()].iter().enumerate() {
                self.set(m, [row[plus], row[minus]], scale);
            }
        });
    }
}

impl Drop for CellRowMut<'_> {
    fn drop(&mut self) {
        if self.streams {
            finish_streaming();
        }
    }
}

/// Cells that are readable during 'a.
pub(super) struct PaddedRow<'a, V, const N: usize>([*mut Cell<V>; N], PhantomData<&'a [V]>);

impl<V: Packed, const N: usize> PaddedRow<'_, V, N> {
    /// Asks for the cell of `m`, which is about to be read.
    #[inline(always)]
    pub fn prefetch(&self, m: usize) {
        for offset in (0..size_of::<Cell<V>>()).step_by(64) {
            prefetch_near(self.0[m].addr() + offset);
        }
    }

    /// As [`CellRow::bare`].
    #[inline(always)]
    pub fn bare(&self, m: usize, scale: V) -> [Split<V>; 2] {
        // SAFETY: the cells are readable.
        spectrum_of(unsafe { self.0[m].read_unaligned() }, scale)
    }
}

/// Cells that nothing else reaches during 'a.
pub(super) struct PaddedRowMut<'a, V, const N: usize>([*mut Cell<V>; N], PhantomData<&'a mut [V]>);

impl<V: Packed, const N: usize> PaddedRowMut<'_, V, N> {
    /// As [`CellRowMut::set_bare`], but it never streams.
    #[inline(always)]
    pub fn set_bare(&mut self, m: usize, values: [Split<V>; 2], scale: V) {
        // SAFETY: only `self` reaches the cells.
        unsafe { self.0[m].cast::<[V; CELL]>().write_unaligned(cell_of(values, scale)) };
    }
}

/// A cell's Z(m) and Z(-m), times `scale / (1 + i)`.
#[inline(always)]
fn spectrum_of<V: Packed>([even, odd]: Cell<V>, scale: V) -> [Split<V>; 2] {
    let (a, b) = (even.re * scale, odd.re * (V::zero() - scale));
    [
        Split { re: odd.im.mul_add(scale, a), im: even.im.mul_add(scale, b) },
        Split { re: odd.im.neg_mul_add(scale, a), im: even.im.neg_mul_add(scale, b) },
    ]
}

/// The cell of (1 - i) Z(m) and (1 - i) Z(-m), times `scale`.
#[inline(always)]
fn cell_of<V: Packed>([plus, minus]: [Split<V>; 2], scale: V) -> [V; CELL] {
    let even = Split { re: plus.re + minus.re, im: plus.im - minus.im } * scale;
    let odd_re = (plus.im + minus.im) * (V::zero() - scale);
    let ([a, b], [c, d]) =
        (V::interleave(even.re, odd_re), V::interleave(even.im, (plus.re - minus.re) * scale));
    [a, b, c, d]
}
