//! Between the order of a row and the order of a message. It only moves whole vectors, so it serves
//! both precisions.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::kernels::simd::{Cpu, Split, dispatch};

/// Lists the points of `row` that stand at `positions`.
pub(crate) fn gather_points(cpu: Cpu, positions: &[usize], row: &[f64], list: &mut [f64]) {
    dispatch!(cpu, V => {
        let row: &[Split<V>] = cast_slice(row);
        for (point, &position) in cast_slice_mut(list).iter_mut().zip(positions) {
            *point = row[position];
        }
    });
}

/// Puts the points of `list` at `positions` of `row`.
pub(crate) fn scatter_points(cpu: Cpu, positions: &[usize], list: &[f64], row: &mut [f64]) {
    dispatch!(cpu, V => {
        let row: &mut [Split<V>] = cast_slice_mut(row);
        for (point, &position) in cast_slice(list).iter().zip(positions) {
            row[position] = *point;
        }
    });
}
