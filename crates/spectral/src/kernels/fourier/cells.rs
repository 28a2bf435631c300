//! The Fourier coefficients of a batch, which the Legendre stage reads and writes by wavenumber and
//! the Fourier stage by row.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use super::cell_row::{CellRow, CellRowMut};
use crate::kernels::legendre::CELL;
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::simd::Vectors;

/// Where the cells of one wavenumber start.
#[derive(Clone, Copy)]
pub(super) struct Start(pub *mut f64);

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
        // SAFETY: `Cells::rows` has checked that the row lies in each piece.
        unsafe { CellRow::new(self.vectors, &self.starts[..reach], self.first + index) }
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
        // SAFETY: only `self`, which stays borrowed, reaches the row. `CellsMut` has checked the alignment.
        unsafe { CellRowMut::new(self.rows.row(index, reach), self.streams) }
    }
}
