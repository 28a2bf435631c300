//! Stencils on a block's plane, which is read as one long row of vectors.
//!
//! A loop runs from the block's first own cell to its last, and so through the ghost columns between
//! its rows, and up to a vector beyond. What it writes there has no meaning. On land a mask makes it
//! zero, and at sea the next halo update replaces it.

use std::ops::Range;

use commlayer::simd::Vector;

/// A range of a plane, rounded up to whole vectors. All slices that it gives have one length, so
/// loops over them check no bounds.
#[derive(Clone, Copy)]
pub(super) struct Span<V> {
    start: usize,
    /// In vectors.
    pub len: usize,
    stride: usize,
    vector: std::marker::PhantomData<V>,
}

/// The values on the four sides of each cell.
pub(super) struct Sides<'a, V> {
    pub east: &'a [V],
    pub west: &'a [V],
    pub north: &'a [V],
    pub south: &'a [V],
}

/// The values at the four corners of each cell.
pub(super) struct Square<'a, V> {
    pub south_west: &'a [V],
    pub south_east: &'a [V],
    pub north_west: &'a [V],
    pub north_east: &'a [V],
}

impl<V: Vector> Span<V> {
    #[inline(always)]
    pub fn new(range: Range<usize>, stride: usize) -> Self {
        let len = range.len().div_ceil(V::LANES);
        Self { start: range.start, len, stride, vector: std::marker::PhantomData }
    }

    #[inline(always)]
    fn starting(self, plane: &[f64], start: usize) -> &[V] {
        &V::slice(&plane[start..])[..self.len]
    }

    #[inline(always)]
    pub fn of(self, plane: &[f64]) -> &[V] {
        self.starting(plane, self.start)
    }

    #[inline(always)]
    pub fn of_mut(self, plane: &mut [f64]) -> &mut [V] {
        &mut V::slice_mut(&mut plane[self.start..])[..self.len]
    }

    #[inline(always)]
    pub fn east(self, plane: &[f64]) -> &[V] {
        self.starting(plane, self.start + 1)
    }

    #[inline(always)]
    pub fn west(self, plane: &[f64]) -> &[V] {
        self.starting(plane, self.start - 1)
    }

    #[inline(always)]
    pub fn north(self, plane: &[f64]) -> &[V] {
        self.starting(plane, self.start + self.stride)
    }

    #[inline(always)]
    pub fn south(self, plane: &[f64]) -> &[V] {
        self.starting(plane, self.start - self.stride)
    }

    /// The four nearest cells.
    #[inline(always)]
    pub fn neighbours(self, plane: &[f64]) -> Sides<'_, V> {
        let (east, west) = (self.east(plane), self.west(plane));
        Sides { east, west, north: self.north(plane), south: self.south(plane) }
    }

    /// The four faces, from the planes of all eastern and all northern faces.
    #[inline(always)]
    pub fn faces<'a>(self, [eastern, northern]: &'a [Vec<f64>; 2]) -> Sides<'a, V> {
        let (east, west) = (self.of(eastern), self.west(eastern));
        Sides { east, west, north: self.of(northern), south: self.south(northern) }
    }

    /// The four centres around each corner.
    #[inline(always)]
    pub fn centres_around(self, plane: &[f64]) -> Square<'_, V> {
        self.square(plane, self.start, 1, self.stride)
    }

    /// The four corners around each centre.
    #[inline(always)]
    pub fn corners_around(self, plane: &[f64]) -> Square<'_, V> {
        self.square(plane, self.start - self.stride - 1, 1, self.stride)
    }

    /// The four diagonal neighbours.
    #[inline(always)]
    pub fn diagonals(self, plane: &[f64]) -> Square<'_, V> {
        self.square(plane, self.start - self.stride - 1, 2, 2 * self.stride)
    }

    #[inline(always)]
    fn square(self, plane: &[f64], first: usize, across: usize, up: usize) -> Square<'_, V> {
        Square {
            south_west: self.starting(plane, first),
            south_east: self.starting(plane, first + across),
            north_west: self.starting(plane, first + up),
            north_east: self.starting(plane, first + up + across),
        }
    }
}

impl<V: Vector> Square<'_, V> {
    #[inline(always)]
    pub fn mean(&self, i: usize) -> V {
        (self.south_west[i] + self.south_east[i] + (self.north_west[i] + self.north_east[i])) * 0.25
    }

    /// The two eastern values less the two western ones.
    #[inline(always)]
    pub fn along_x(&self, i: usize) -> V {
        (self.south_east[i] + self.north_east[i]) - (self.south_west[i] + self.north_west[i])
    }

    /// The two northern values less the two southern ones.
    #[inline(always)]
    pub fn along_y(&self, i: usize) -> V {
        (self.north_west[i] + self.north_east[i]) - (self.south_west[i] + self.south_east[i])
    }
}

/// `value` where a column of so many `levels` reaches `level`, and zero in the ground.
#[inline(always)]
pub(super) fn if_sea<V: Vector>(level: usize, levels: V, value: V) -> V {
    V::select(V::splat(level as f64).less_than(levels), value, V::zero())
}
