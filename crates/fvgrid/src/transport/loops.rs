//! Loops over the vectors of a part of a row.

use std::marker::PhantomData;
use std::ops::Range;

use commlayer::simd::Vector;

/// A loop over the vectors that cover some columns. The last may reach up to `V::LANES - 1` cells
/// past their end, and every row must have room for that.
///
/// Rows are cut to the loop's length beforehand, so that the loop itself checks no bounds.
#[derive(Clone, Copy)]
pub(crate) struct Loop<V> {
    start: usize,
    vectors: usize,
    vector: PhantomData<V>,
}

impl<V: Vector> Loop<V> {
    #[inline(always)]
    pub fn over(columns: Range<usize>) -> Self {
        let vectors = columns.len().div_ceil(V::LANES);
        Self { start: columns.start, vectors, vector: PhantomData }
    }

    #[inline(always)]
    pub fn indices(self) -> Range<usize> {
        0..self.vectors
    }

    /// The first column of a vector.
    #[inline(always)]
    pub fn column(self, index: usize) -> usize {
        self.start.wrapping_add(index.wrapping_mul(V::LANES))
    }

    /// The vectors of a row whose column 0 is `values[origin]`.
    #[inline(always)]
    pub fn input(self, values: &[f64], origin: usize) -> &[V] {
        &V::slice(&values[self.cells(origin)])[..self.vectors]
    }

    #[inline(always)]
    pub fn stencil(self, values: &[f64], [a, b, c]: [usize; 3]) -> Stencil<'_, V> {
        Stencil([self.input(values, a), self.input(values, b), self.input(values, c)])
    }

    #[inline(always)]
    pub fn output(self, values: &mut [f64], origin: usize) -> &mut [V] {
        &mut V::slice_mut(&mut values[self.cells(origin)])[..self.vectors]
    }

    #[inline(always)]
    fn cells(self, origin: usize) -> Range<usize> {
        origin.wrapping_add(self.start)..origin.wrapping_add(self.column(self.vectors))
    }
}

/// Three rows that a loop reads together.
#[derive(Clone, Copy)]
pub(crate) struct Stencil<'a, V>([&'a [V]; 3]);

impl<V: Vector> Stencil<'_, V> {
    #[inline(always)]
    pub fn at(self, index: usize) -> [V; 3] {
        [self.0[0][index], self.0[1][index], self.0[2][index]]
    }
}
