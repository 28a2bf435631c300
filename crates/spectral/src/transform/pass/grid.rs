//! What a kernel is given on the grid.

use std::ops::Range;

use super::{GridFields, GridFieldsMut, POINTS, Scratch, Values};
use crate::transform::portion::Portion;

/// Some points of the grid, for [`Kernel::on_grid`](super::Kernel::on_grid).
///
/// They come in no useful order, and a point may come more than once. So a kernel may take maxima
/// over them, but a sum over the sphere belongs on an array that it has written.
#[derive(Debug)]
#[non_exhaustive]
pub struct Grid<'a> {
    /// The levels that are given, by their global index: one of them, or all in a pass by column.
    pub levels: Range<usize>,
    /// Where the points are.
    pub at: Places<'a>,
    /// The pass's inputs, in their order. A wind or a gradient is two fields.
    pub input: GridFields<'a>,
    /// The fields that the pass's tendencies are made of.
    pub output: GridFieldsMut<'a>,
    /// The values of the caller's [`Arrays::read`](super::Arrays::read).
    pub read: GridFields<'a>,
    /// The values for the caller's [`Arrays::write`](super::Arrays::write).
    pub write: GridFieldsMut<'a>,
    /// Working memory of this thread's.
    pub scratch: &'a mut Scratch,
}

/// The latitudes of a block's points, which are the same in each piece of its rows.
#[derive(Debug)]
#[repr(C, align(64))]
pub(crate) struct BlockLatitudes {
    sines: Values,
    cosines: Values,
    /// The global index of each.
    indices: [usize; POINTS],
}

impl BlockLatitudes {
    /// A lane that stands for no latitude gets that of the first lane.
    pub(in crate::transform) fn new(portion: &Portion, grid: &crate::Rings, block: usize) -> Self {
        let (lanes, pairs) = (portion.vectors.lanes(), portion.block(block));
        let indices = std::array::from_fn(|point| {
            let (lane, side) = (point % lanes, point / lanes % 2);
            let pair = pairs.start + if lane < pairs.len() { lane } else { 0 };
            portion.layout.latitudes()[portion.rows(pair)[side]]
        });
        let of = |table: &[f64]| indices.map(|index: usize| table[index]);
        Self { sines: of(grid.sines()), cosines: of(grid.cosines()), indices }
    }
}

/// Where the points of a [`Grid`] are.
#[derive(Clone, Copy, Debug)]
pub struct Places<'a> {
    pub(super) latitudes: &'a BlockLatitudes,
    /// The longitude of each run of points, counted from this rank's first. The last piece of a row
    /// has too few, and is filled up with copies of its first run.
    pub(super) longitudes: &'a [usize],
    pub(super) first_longitude: usize,
    /// The points in a run.
    pub(super) run: usize,
}

impl<'a> Places<'a> {
    /// The sine of each point's latitude.
    #[inline(always)]
    pub fn sines(&self) -> &'a Values {
        &self.latitudes.sines
    }

    /// The cosine of each point's latitude.
    #[inline(always)]
    pub fn cosines(&self) -> &'a Values {
        &self.latitudes.cosines
    }

    /// Each point's entry in a `table` of all the grid's latitudes, from north to south.
    #[inline(always)]
    pub fn by_latitude<T: Copy>(&self, table: &[T]) -> [T; POINTS] {
        let mut values = [table[0]; POINTS];
        for (value, &index) in values[..self.run].iter_mut().zip(&self.latitudes.indices) {
            *value = table[index];
        }
        for point in self.run..POINTS {
            values[point] = values[point - self.run];
        }
        values
    }

    /// Each point's entry in a `table` of all the grid's longitudes.
    #[inline(always)]
    pub fn by_longitude<T: Copy>(&self, table: &[T]) -> [T; POINTS] {
        let table = &table[self.first_longitude..];
        let mut values = [table[self.longitudes[0]]; POINTS];
        // The number of runs is a constant wherever a kernel is compiled, so this stays in registers.
        for run in 1..POINTS / self.run {
            let longitude = *self.longitudes.get(run).unwrap_or(&self.longitudes[0]);
            values[run * self.run..][..self.run].fill(table[longitude]);
        }
        values
    }
}
