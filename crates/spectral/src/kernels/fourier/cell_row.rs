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

use std::hint::select_unpredictable;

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
    /// There is at least one.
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

    /// Where the cell of `m` lies, or that of the last wavenumber if `m` is beyond the reach.
    #[inline(always)]
    fn nearest<V: Packed>(self, m: usize) -> *mut Cell<V> {
        assert!(size_of::<V>() == self.vectors.bytes() && self.reach() > 0);
        self.starts[m.min(self.reach() - 1)].0.cast::<Cell<V>>().wrapping_add(self.row)
    }

    /// Asks for the cell of `m`, which is about to be read.
    #[inline(always)]
    pub fn prefetch<V: Packed>(self, m: usize) {
        for offset in (0..size_of::<Cell<V>>()).step_by(64) {
            prefetch_near(self.nearest::<V>(m).addr() + offset);
        }
    }

    /// Z(m) and Z(-m), times `scale / (1 + i)`. They are 0 beyond the reach. It has no branch.
    #[inline(always)]
    pub fn bare<V: Packed>(self, m: usize, scale: V) -> [Split<V>; 2] {
        static ZEROS: [f64; CELL * MAX_LANES] = [0.0; _];
        let (own, zeros) = (self.nearest::<V>(m).cast_const(), ZEROS.as_ptr().cast());
        // SAFETY: both are readable, and as long as a cell.
        let [even, odd] =
            unsafe { select_unpredictable(m < self.reach(), own, zeros).read_unaligned() };
        let (a, b) = (even.re * scale, odd.re * (V::zero() - scale));
        [
            Split { re: odd.im.mul_add(scale, a), im: even.im.mul_add(scale, b) },
            Split { re: odd.im.neg_mul_add(scale, a), im: even.im.neg_mul_add(scale, b) },
        ]
    }

    /// Z(m) and Z(-m), times `scale`. They are 0 beyond the reach.
    #[inline(always)]
    pub fn spectrum<V: Packed>(self, m: usize, scale: V) -> [Split<V>; 2] {
        if m >= self.reach() {
            return [Split::zero(); 2];
        }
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
        assert!(size_of::<V>() == self.row.vectors.bytes());
        if m >= self.reach() {
            return;
        }
        let (cell, parts) = (self.row.nearest::<V>(m).cast::<V>(), cell_of(values, scale));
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

    /// As [`Self::set_bare`], with no branch: what is beyond the reach goes to `spare`. It never streams.
    #[inline(always)]
    pub fn set_bare_or<V: Packed>(
        &mut self,
        m: usize,
        values: [Split<V>; 2],
        scale: V,
        spare: &mut [V; CELL],
    ) {
        let own = self.row.nearest::<V>(m).cast::<[V; CELL]>();
        // SAFETY: only `self` reaches the one, and the other is borrowed.
        unsafe {
            select_unpredictable(m < self.reach(), own, spare)
                .write_unaligned(cell_of(values, scale))
        };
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

/// The cell of (1 - i) Z(m) and (1 - i) Z(-m), times `scale`.
#[inline(always)]
fn cell_of<V: Packed>([plus, minus]: [Split<V>; 2], scale: V) -> [V; CELL] {
    let even = Split { re: plus.re + minus.re, im: plus.im - minus.im } * scale;
    let odd_re = (plus.im + minus.im) * (V::zero() - scale);
    let ([a, b], [c, d]) =
        (V::interleave(even.re, odd_re), V::interleave(even.im, (plus.re - minus.re) * scale));
    [a, b, c, d]
}
