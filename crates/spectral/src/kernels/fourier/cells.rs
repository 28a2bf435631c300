//! Between the cells of the Legendre transform and the spectrum of a row.
//!
//! With N and S the Fourier coefficients of a northern latitude and of its mirror image, the row's
//! spectrum is Z(m) = N + iS and Z(-m) = conj(N) + i conj(S).
#![allow(unsafe_code)]

use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::kernels::legendre::CELL;
use crate::kernels::prefetch::Ahead;
use crate::simd::{Cpu, Split, Vector, dispatch, finish_streaming};

/// Where Z(m) and Z(-m) stand in a row, for each wavenumber of a sheet.
pub(crate) type Slots = Vec<[usize; 2]>;

/// Stores that bypass the caches. Drop it on the same thread before any is read.
pub(crate) struct Stream;

impl Drop for Stream {
    fn drop(&mut self) {
        finish_streaming();
    }
}

/// Cells as `[wavenumber][row]`, of which different threads may have different rows.
#[derive(Clone, Copy)]
pub(crate) struct Sheet<'a> {
    start: *mut f64,
    /// The values from one wavenumber to the next.
    stride: usize,
    slots: &'a [[usize; 2]],
    is_writable: bool,
    _borrow: PhantomData<&'a mut [f64]>,
}

// SAFETY: a sheet stands for a slice of plain numbers. The engine's loops give each row to one
// thread, so no cell is written while another thread uses it.
unsafe impl Sync for Sheet<'_> {}

impl<'a> Sheet<'a> {
    /// A sheet to read.
    pub fn new(slots: &'a [[usize; 2]], cells: &'a [f64]) -> Self {
        let (start, stride) = (cells.as_ptr().cast_mut(), cells.len() / slots.len().max(1));
        Self { start, stride, slots, is_writable: false, _borrow: PhantomData }
    }

    /// A sheet to read and write.
    pub fn new_mut(slots: &'a [[usize; 2]], cells: &'a mut [f64]) -> Self {
        let stride = cells.len() / slots.len().max(1);
        Self { start: cells.as_mut_ptr(), stride, slots, is_writable: true, _borrow: PhantomData }
    }

    /// The wavenumbers below `reach`, if the slots are those of a whole row and ascend.
    #[inline]
    pub fn below(self, reach: usize) -> Self {
        Self { slots: &self.slots[..self.slots.partition_point(|&[m, _]| m < reach)], ..self }
    }

    pub fn bytes(self) -> usize {
        self.slots.len() * self.stride * size_of::<f64>()
    }

    /// Asks for the cells of `count` rows from `index` on.
    #[inline]
    pub fn fetch(self, cpu: Cpu, index: usize, count: usize, ahead: &mut Ahead) {
        let cell = CELL * cpu.lanes();

        ahead.add_runs(
            self.start.wrapping_add(index * cell),
            count * cell,
            self.stride,
            self.slots.len(),
        );
    }

    /// Each wavenumber's slots and its cell of row `index`, which lies in the sheet.
    #[inline(always)]
    fn column<V: Vector>(
        self,
        index: usize,
    ) -> impl Iterator<Item = ([usize; 2], *mut [Split<V>; 2])> {
        assert!(self.slots.is_empty() || (index + 1) * CELL * V::LANES <= self.stride);
        let first = self.start.wrapping_add(index * CELL * V::LANES);
        let cell = move |wave: usize| first.wrapping_add(wave * self.stride).cast();
        self.slots.iter().enumerate().map(move |(wave, &slots)| (slots, cell(wave)))
    }

    /// Writes the spectrum of row `index`, and leaves the other wavenumbers of `row` alone.
    pub fn gather(self, cpu: Cpu, index: usize, row: &mut [f64]) {
        dispatch!(cpu, V => {
            let row: &mut [Split<V>] = cast_slice_mut(row);
            for ([plus, minus], cell) in self.column::<V>(index) {
                // SAFETY: the cell lies in the sheet, and no other thread writes this row.
                let [even, odd] = unsafe { cell.read_unaligned() };
                let (north, south) = (even + odd, even - odd);
                row[minus] = Split { re: north.re + south.im, im: south.re - north.im };
                row[plus] = north.plus_i(south);
            }
        });
    }

    /// Writes the cells of row `index` from its spectrum. They hold twice the sum and twice the
    /// difference of N and S. A sheet that is given a `stream` bypasses the caches.
    pub fn scatter(self, cpu: Cpu, index: usize, row: &[f64], stream: Option<&Stream>) {
        assert!(self.is_writable);
        let streams = stream.is_some();
        dispatch!(cpu, V => {
            let row: &[Split<V>] = cast_slice(row);
            let streams = streams && (self.start.addr() | (8 * self.stride)).is_multiple_of(size_of::<V>());
            for ([plus, minus], cell) in self.column::<V>(index) {
                let (plus, minus) = (row[plus], row[minus]);
                let north = Split { re: plus.re + minus.re, im: plus.im - minus.im };
                let south = Split { re: plus.im + minus.im, im: minus.re - plus.re };
                let (even, odd) = (north + south, north - south);
                let parts = [V::interleave(even.re, odd.re), V::interleave(even.im, odd.im)];
                for (number, &part) in parts.as_flattened().iter().enumerate() {
                    let place = cell.cast::<V>().wrapping_add(number);
                    // SAFETY: the cell lies in the sheet, and no other thread has this row. It is
                    // aligned if it is streamed, and the `Stream` is dropped before it is read.
                    unsafe { if streams { part.stream(place) } else { place.write_unaligned(part) } }
                }
            }
        });
    }
}
