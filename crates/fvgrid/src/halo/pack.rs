//! Copies cells between arrays and messages.
//!
//! A halo's pattern numbers the cells of one *layer* of an array, and is applied to each layer in
//! turn. A layer is one level of all of a rank's blocks, or all of its levels if the halo also
//! reaches up and down.

use commlayer::{Indices, Threads};
use ndarray::{ArrayView4, ArrayViewMut3, ArrayViewMut4, Axis};

use crate::Value;
use crate::grid::threading::each;

/// Rows up to this long are copied cell by cell, which beats a call to `memcpy`.
const NARROW: usize = 4;

/// How arrays are cut into layers, and who shares the work.
pub(super) struct Packer {
    /// The levels or blocks, the rows and the columns of a layer.
    pub extents: [usize; 3],
    pub threads: Threads,
}

impl Packer {
    /// Copies the `cells` of each layer to `part`.
    pub fn pack<T: Value>(&self, cells: &Indices, field: ArrayView4<T>, part: &mut [T]) {
        let (bytes, depth) = (size_of_val(part), self.extents[0]);
        if let Some(all) = field.to_slice() {
            let work = all.chunks(self.layer_len()).zip(part.chunks_exact_mut(cells.len()));
            return each(&self.threads, bytes, work, |(layer, values)| {
                cells.gather(1, layer, values)
            });
        }
        let layers =
            field.into_outer_iter().flat_map(|levels| levels.into_axis_chunks_iter(Axis(0), depth));
        let work = layers.zip(part.chunks_exact_mut(cells.len()));
        each(&self.threads, bytes, work, |(layer, mut values)| match layer.to_slice() {
            Some(layer) => cells.gather(1, layer, values),
            None => self.for_each_row(cells, |[k, j, i], len| {
                let to;
                (to, values) = std::mem::take(&mut values).split_at_mut(len);
                let row = layer.index_axis_move(Axis(0), k).index_axis_move(Axis(0), j);
                match row.to_slice() {
                    Some(row) if len > NARROW => to.copy_from_slice(&row[i..i + len]),
                    _ => to.iter_mut().zip(i..).for_each(|(value, i)| *value = row[i]),
                }
            }),
        });
    }

    /// Copies `part` to the `cells` of each layer.
    pub fn unpack<T: Value>(&self, cells: &Indices, part: &[T], field: ArrayViewMut4<T>) {
        let scatter = |values: &[T], layer: &mut [T]| cells.scatter(1, values, layer);
        self.take_in(cells, part, field, scatter, |_, new| new);
    }

    /// Adds `part` to the `cells` of each layer.
    pub fn add<T: Value>(&self, cells: &Indices, part: &[T], field: ArrayViewMut4<T>) {
        let add = |values: &[T], layer: &mut [T]| cells.combine(1, values, layer, T::plus);
        self.take_in(cells, part, field, add, T::plus);
    }

    /// The values in a layer. A contiguous array is cut into slices of that length, which is much
    /// quicker than making a view of each layer.
    fn layer_len(&self) -> usize {
        self.extents.iter().product::<usize>().max(1)
    }

    /// Gives each layer its values of `part`: by `write` if it is contiguous, and else by `combine`.
    fn take_in<T: Value>(
        &self,
        cells: &Indices,
        part: &[T],
        mut field: ArrayViewMut4<T>,
        write: impl Fn(&[T], &mut [T]) + Send + Sync,
        combine: impl Fn(T, T) -> T + Send + Sync,
    ) {
        let (bytes, depth, parts) =
            (size_of_val(part), self.extents[0], part.chunks_exact(cells.len()));
        if let Some(all) = field.as_slice_mut() {
            let items = parts.zip(all.chunks_mut(self.layer_len()));
            return each(&self.threads, bytes, items, |(values, layer)| write(values, layer));
        }
        let layers = (field.into_outer_iter_mut())
            .flat_map(|levels| levels.into_axis_chunks_iter_mut(Axis(0), depth));
        each(&self.threads, bytes, parts.zip(layers), |(values, mut layer)| {
            match layer.as_slice_mut() {
                Some(layer) => write(values, layer),
                None => self.combine_strided(cells, values, layer, &combine),
            }
        });
    }

    fn combine_strided<T: Value>(
        &self,
        cells: &Indices,
        mut values: &[T],
        mut layer: ArrayViewMut3<T>,
        combine: impl Fn(T, T) -> T,
    ) {
        self.for_each_row(cells, |[k, j, i], len| {
            let from;
            (from, values) = values.split_at(len);
            let mut row = layer.index_axis_mut(Axis(0), k).index_axis_move(Axis(0), j);
            let take_in = |old: &mut T, new: T| *old = combine(*old, new);
            match row.as_slice_mut() {
                Some(row) => {
                    row[i..].iter_mut().zip(from).for_each(|(old, &new)| take_in(old, new))
                }
                None => from.iter().zip(i..).for_each(|(&new, i)| take_in(&mut row[i], new)),
            }
        });
    }

    /// Cuts `cells` into pieces of rows, and calls `visit` with each one's first cell and length.
    fn for_each_row(&self, cells: &Indices, mut visit: impl FnMut([usize; 3], usize)) {
        let [_, rows, columns] = self.extents;
        for mut range in cells.ranges() {
            while !range.is_empty() {
                let (row, i) = (range.start / columns, range.start % columns);
                let len = range.len().min(columns - i);
                visit([row / rows, row % rows, i], len);
                range.start += len;
            }
        }
    }
}
