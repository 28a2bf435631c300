//! The Fourier coefficients of a batch, which the Legendre stage reads and writes by wavenumber and
//! the Fourier stage by row.
//!
//! With N and S the Fourier coefficients of a northern latitude and of its mirror image, a row's
//! spectrum is Z(m) = N + iS and Z(-m) = conj(N) + i conj(S).
#![allow(unsafe_code)]

use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::kernels::legendre::CELL;
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::simd::{Packed, Split, Vectors, dispatch_packed, finish_streaming};

/// Where the cells of one wavenumber start.
#[derive(Clone, Copy)]
struct Start(*mut f64);

// SAFETY: it points to plain numbers. The types below say who may read and write them.
unsafe impl Send for Start {}
// SAFETY: as above.
unsafe impl Sync for Start {}

/// Where some pieces lie, to prefetch their cells. Nothing is read through it.
#[derive(Clone)]
pub(crate) struct CellAddresses<'a> {
    /// Each piece's address, its values from one wavenumber to the next, and its wavenumbers.
    pieces: Vec<(usize, usize, &'a [usize])>,
    cell: usize,
}

impl CellAddresses<'_> {
    /// Asks for `count` rows from `first` on, of the wavenumbers below `reach`.
    #[inline]
    pub fn prefetch(&self, first: usize, count: usize, reach: usize, prefetcher: &mut Prefetcher) {
        for &(address, stride, wavenumbers) in &self.pieces {
            let start =
                std::ptr::without_provenance::<f64>(address).wrapping_add(first * self.cell);
            let below = wavenumbers.partition_point(|&m| m < reach);
            prefetcher.add_strided(start, count * self.cell, stride, below);
        }
    }
}

/// Cells to read, in pieces that are each `[wavenumber][row]`.
pub(crate) struct Cells<'a> {
    vectors: Vectors,
    /// By wavenumber. Each is followed by at least `rows` cells that no other has.
    starts: Vec<Start>,
    rows: usize,
    addresses: CellAddresses<'a>,
    _borrow: PhantomData<&'a [f64]>,
}

impl<'a> Cells<'a> {
    /// `wavenumbers` lists those of each piece. Together they must be 0, 1, 2 and so on.
    pub fn new(vectors: Vectors, pieces: &[&'a [f64]], wavenumbers: &'a [Vec<usize>]) -> Self {
        let pieces = pieces.iter().map(|&piece| std::ptr::from_ref(piece).cast_mut());
        // SAFETY: the pieces are borrowed for 'a, and `Cells` only reads them.
        unsafe { Self::from_raw(vectors, pieces, wavenumbers) }
    }

    /// # Safety
    /// The pieces must be valid for 'a, and nothing may write them but a [`CellsMut`] made of this.
    unsafe fn from_raw(
        vectors: Vectors,
        pieces: impl Iterator<Item = *mut [f64]>,
        wavenumbers: &'a [Vec<usize>],
    ) -> Self {
        let (cell, mut rows) = (CELL * vectors.cpu.lanes(), usize::MAX);
        let mut starts = vec![None; wavenumbers.iter().map(Vec::len).sum()];
        let mut addresses = CellAddresses { pieces: Vec::new(), cell };
        for (piece, wavenumbers) in pieces.zip(wavenumbers).filter(|(_, list)| !list.is_empty()) {
            let stride = piece.len() / wavenumbers.len();
            for (index, &m) in wavenumbers.iter().enumerate() {
                starts[m] = Some(Start(piece.cast::<f64>().wrapping_add(index * stride)));
            }
            rows = rows.min(stride / cell);
            addresses.pieces.push((piece.addr(), stride, wavenumbers));
        }
        let starts = starts.into_iter().map_while(|start| start).collect();
        Self { vectors, starts, rows, addresses, _borrow: PhantomData }
    }

    pub fn addresses(&self) -> &CellAddresses<'a> {
        &self.addresses
    }

    #[inline]
    pub fn rows(&self, first: usize, count: usize) -> CellRows<'_> {
        assert!(first <= self.rows && count <= self.rows - first);
        CellRows { vectors: self.vectors, starts: &self.starts, first, count }
    }
}

/// Cells to write, of which each thread takes its own rows.
pub(crate) struct CellsMut<'a> {
    cells: Cells<'a>,
    /// Whether writes bypass the caches. All cells are then aligned to a vector.
    streams: bool,
}

impl<'a> CellsMut<'a> {
    /// As [`Cells::new`]. If it `streams`, writes bypass the caches where they can.
    pub fn new(
        vectors: Vectors,
        pieces: Vec<&'a mut [f64]>,
        wavenumbers: &'a [Vec<usize>],
        streams: bool,
    ) -> Self {
        let pieces = pieces.into_iter().map(std::ptr::from_mut);
        // SAFETY: the pieces are borrowed mutably for 'a, by this value alone.
        let cells = unsafe { Cells::from_raw(vectors, pieces, wavenumbers) };
        let is_aligned = |start: &Start| start.0.addr().is_multiple_of(8 * vectors.cpu.lanes());
        Self { streams: streams && cells.starts.iter().all(is_aligned), cells }
    }

    pub fn addresses(&self) -> CellAddresses<'a> {
        self.cells.addresses.clone()
    }

    /// `count` successive runs of `len` rows.
    pub fn split(
        &mut self,
        len: usize,
        count: usize,
    ) -> impl Iterator<Item = CellRowsMut<'_>> + Send {
        let (cells, streams) = (&self.cells, self.streams);
        assert!(len.checked_mul(count).is_some());
        (0..count).map(move |run| CellRowsMut { rows: cells.rows(run * len, len), streams })
    }
}

/// Some successive rows of [`Cells`], which nothing writes during 'a.
#[derive(Clone, Copy)]
pub(crate) struct CellRows<'a> {
    vectors: Vectors,
    starts: &'a [Start],
    first: usize,
    count: usize,
}

impl<'a> CellRows<'a> {
    /// The wavenumbers below `reach` of the `index`-th row.
    #[inline]
    pub fn row(self, index: usize, reach: usize) -> CellRow<'a> {
        assert!(index < self.count);
        CellRow { vectors: self.vectors, starts: &self.starts[..reach], row: self.first + index }
    }
}

/// Some successive rows of [`CellsMut`], which nothing else reaches during 'a.
pub(crate) struct CellRowsMut<'a> {
    rows: CellRows<'a>,
    streams: bool,
}

impl CellRowsMut<'_> {
    pub fn as_rows(&self) -> CellRows<'_> {
        self.rows
    }

    /// The wavenumbers below `reach` of the `index`-th row.
    #[inline]
    pub fn row_mut(&mut self, index: usize, reach: usize) -> CellRowMut<'_> {
        CellRowMut { row: self.rows.row(index, reach), streams: self.streams }
    }
}

/// One row's cells. Each is what is even about the equator, and then what is odd.
#[derive(Clone, Copy)]
pub(crate) struct CellRow<'a> {
    vectors: Vectors,
    starts: &'a [Start],
    row: usize,
}

impl CellRow<'_> {
    /// The number of wavenumbers.
    #[inline(always)]
    pub fn reach(self) -> usize {
        self.starts.len()
    }

    #[inline(always)]
    fn cell<V: Packed>(self, m: usize) -> *mut [Split<V>; 2] {
        assert!(size_of::<V>() == self.vectors.bytes());
        self.starts[m].0.cast::<[Split<V>; 2]>().wrapping_add(self.row)
    }

    /// Z(m) and Z(-m), times `scale`. They are 0 beyond the reach.
    #[inline(always)]
    pub fn spectrum<V: Packed>(self, m: usize, scale: V) -> [Split<V>; 2] {
        if m >= self.reach() {
            return [Split::zero(); 2];
        }
        // SAFETY: `Cells::rows` has checked that the cell lies in its piece, and nothing writes it.
        let [even, odd] = unsafe { self.cell::<V>(m).read_unaligned() };
        let even = even * scale;
        let (north, south) = (even.plus(odd, scale), even.minus(odd, scale));
        [north.plus_i(south), Split { re: north.re + south.im, im: south.re - north.im }]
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

impl CellRowMut<'_> {
    /// The number of wavenumbers.
    #[inline(always)]
    pub fn reach(&self) -> usize {
        self.row.reach()
    }

    /// Sets the cell of `m` from Z(m) and Z(-m), times `scale`, unless it is beyond the reach.
    #[inline(always)]
    pub fn set<V: Packed>(&mut self, m: usize, [plus, minus]: [Split<V>; 2], scale: V) {
        if m >= self.row.reach() {
            return;
        }
        let north = Split { re: plus.re + minus.re, im: plus.im - minus.im } * scale;
        let south = Split { re: plus.im + minus.im, im: minus.re - plus.re };
        let (even, odd) = (north.plus(south, scale), north.minus(south, scale));
        let parts = [V::interleave(even.re, odd.re), V::interleave(even.im, odd.im)];
        let cell = self.row.cell::<V>(m).cast::<V>();
        if self.streams {
            for (number, &part) in parts.as_flattened().iter().enumerate() {
                // SAFETY: the cell lies in its piece, and only `self` reaches it. It is aligned,
                // and dropping `self` finishes the streaming.
                unsafe { part.stream(cell.add(number)) };
            }
        } else {
            // SAFETY: the cell lies in its piece, and only `self` reaches it.
            unsafe { cell.cast::<[[V; 2]; 2]>().write_unaligned(parts) };
        }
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
