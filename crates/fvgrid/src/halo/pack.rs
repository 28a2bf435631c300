//! Copying cells between fields and messages.
//!
//! A message holds each field in turn, within a field each level, and within a level each piece,
//! row by row in the sender's order.

use commlayer::Threads;
use ndarray::{ArrayView2, ArrayView4, ArrayViewMut2, ArrayViewMut4, s};

use super::routes::Piece;
use crate::grid::threading::each;
use crate::{Region, Value};

/// Rows up to this long are copied cell by cell, which beats a call to `memcpy`.
const NARROW: usize = 4;

/// The pieces that travel between this rank and one other, in one direction.
pub(super) struct Route {
    pub peer: usize,
    pieces: Vec<Piece>,
    /// The cells of one level.
    pub cells: usize,
}

impl Route {
    /// None if there is nothing to move.
    pub fn new(peer: usize, pieces: Vec<Piece>) -> Option<Self> {
        let cells = pieces.iter().map(|piece| piece.source.cells()).sum();
        (cells > 0).then_some(Self { peer, pieces, cells })
    }

    /// Fills `part`, the field's part of the message.
    pub fn pack<T: Value>(&self, field: ArrayView4<T>, part: &mut [T], threads: &Threads) {
        let bytes = size_of_val(part);
        let planes = field.into_outer_iter().flat_map(|levels| levels.into_outer_iter());
        each(threads, bytes, planes.zip(part.chunks_exact_mut(self.cells)), |(plane, mut rest)| {
            for piece in &self.pieces {
                let (values, tail) = rest.split_at_mut(piece.source.cells());
                read(plane, &piece.source, values);
                rest = tail;
            }
        });
    }

    /// Fills ghost cells from `part`, the field's part of the message.
    pub fn unpack<T: Value>(
        &self,
        part: &[T],
        field: ArrayViewMut4<T>,
        vector: bool,
        threads: &Threads,
    ) {
        let bytes = size_of_val(part);
        let planes = field.into_outer_iter_mut().flat_map(|levels| levels.into_outer_iter_mut());
        each(threads, bytes, planes.zip(part.chunks_exact(self.cells)), |(mut plane, mut rest)| {
            for Piece { target, across_pole, .. } in &self.pieces {
                let (values, tail) = rest.split_at(target.cells());
                if *across_pole {
                    write_mirrored(values, plane.view_mut(), target, vector);
                } else {
                    write(values, plane.view_mut(), target);
                }
                rest = tail;
            }
        });
    }
}

fn read<T: Copy>(plane: ArrayView2<T>, region: &Region, values: &mut [T]) {
    let Region { lat, lon } = region.clone();
    let (stride, width) = (plane.ncols(), lon.len());
    let Some(cells) = plane.to_slice() else {
        let packed = ArrayViewMut2::from_shape((lat.len(), width), values);
        return packed.expect("sized by the region").assign(&plane.slice(s![lat, lon]));
    };
    copy_rows(&cells[lat.start * stride + lon.start..], stride, values, width, region);
}

fn write<T: Copy>(values: &[T], mut plane: ArrayViewMut2<T>, region: &Region) {
    let Region { lat, lon } = region.clone();
    let (stride, width) = (plane.ncols(), lon.len());
    let Some(cells) = plane.as_slice_mut() else {
        let packed = ArrayView2::from_shape((lat.len(), width), values);
        return plane.slice_mut(s![lat, lon]).assign(&packed.expect("sized by the region"));
    };
    copy_rows(values, width, &mut cells[lat.start * stride + lon.start..], stride, region);
}

fn write_mirrored<T: Value>(values: &[T], mut plane: ArrayViewMut2<T>, to: &Region, negate: bool) {
    for (j, row) in to.lat.clone().rev().zip(values.chunks_exact(to.lon.len())) {
        write(row, plane.view_mut(), &Region { lat: j..j + 1, lon: to.lon.clone() });
    }
    if negate {
        plane.slice_mut(s![to.lat.clone(), to.lon.clone()]).mapv_inplace(T::negated);
    }
}

/// Copies a rectangle of the size of `size` between the starts of two row-major planes.
fn copy_rows<T: Copy>(
    from: &[T],
    from_stride: usize,
    to: &mut [T],
    to_stride: usize,
    size: &Region,
) {
    let (rows, width) = (size.lat.len(), size.lon.len());
    if from_stride == width && to_stride == width {
        to[..rows * width].copy_from_slice(&from[..rows * width]);
    } else if width <= NARROW {
        for i in 0..width {
            (0..rows).for_each(|j| to[j * to_stride + i] = from[j * from_stride + i]);
        }
    } else {
        for j in 0..rows {
            to[j * to_stride..][..width].copy_from_slice(&from[j * from_stride..][..width]);
        }
    }
}
