//! Between the caller's arrays and the engine's rows and series.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3};

use super::footprint::Footprint;
use super::geometry::Geometry;
use crate::Complex;
use crate::kernels::series::Series;
use crate::parallel::Patch;
use crate::simd::{MAX_LANES, Vector, dispatch};

/// An array that several threads write, each in its own places.
pub(crate) struct Target<'a, T, const N: usize> {
    origin: *mut T,
    shape: [usize; N],
    strides: [isize; N],
    _borrow: PhantomData<&'a mut T>,
}

// SAFETY: a target stands for a mutable view of plain numbers. Only `ToGrid` and `FromGrid` jobs
// write through it, and the engine gives each patch and each series to one thread, once.
unsafe impl<T: Send, const N: usize> Sync for Target<'_, T, N> {}

impl<'a> Target<'a, f64, 3> {
    pub fn grid(mut array: ArrayViewMut3<'a, f64>) -> Self {
        let (shape, strides) =
            (array.dim().into(), std::array::from_fn(|axis| array.strides()[axis]));
        Self { origin: array.as_mut_ptr(), shape, strides, _borrow: PhantomData }
    }

    /// Writes a patch's row `field` to `level`, divided by cos(lat) if it `is_wind`.
    pub fn write(
        &self,
        geometry: &Geometry,
        level: usize,
        patch: &Patch<'_>,
        field: usize,
        is_wind: bool,
    ) {
        let (row, positions) = (&patch.rows[field * patch.pitch..][..patch.pitch], patch.positions);
        let lines = Lines::new(geometry, self.shape, self.strides, level, patch);
        dispatch!(geometry.cpu, V => {
            let (row, scale): (&[[V; 2]], V) = (cast_slice(row), scale(geometry, patch.block, is_wind));
            let whole = lines.whole::<V>();
            for (side, starts) in lines.starts.into_iter().enumerate() {
                let starts = starts.map(|start| self.origin.wrapping_offset(start));
                for (first, positions) in (0..).step_by(V::LANES).zip(positions[..whole].chunks_exact(V::LANES)) {
                    let mut square = [V::zero(); MAX_LANES];
                    for (vector, &position) in square.iter_mut().zip(positions) {
                        *vector = row[position][side] * scale;
                    }
                    V::transpose(&mut square);
                    for (vector, start) in square[..V::LANES].iter().zip(starts) {
                        // SAFETY: `Lines` has checked that the line is in the array and contiguous
                        // up to `whole`, and no other thread has this patch.
                        unsafe { start.add(first).cast::<V>().write_unaligned(*vector) };
                    }
                }
                for (lon, &position) in positions.iter().enumerate().skip(whole) {
                    let vector = row[position][side] * scale;
                    for (value, start) in vector.lanes()[..lines.count].iter().zip(starts) {
                        // SAFETY: `Lines` has checked the line, and no other thread has this patch.
                        unsafe { start.offset(lon as isize * lines.step).write(*value) };
                    }
                }
            }
        });
    }
}

/// Fills a patch's row `field` from `level`, divided by cos(lat) if it `is_wind`.
pub(crate) fn read_grid(
    geometry: &Geometry,
    array: &ArrayView3<'_, f64>,
    level: usize,
    patch: &mut Patch<'_>,
    field: usize,
    is_wind: bool,
) {
    let strides = std::array::from_fn(|axis| array.strides()[axis]);
    let lines = Lines::new(geometry, array.dim().into(), strides, level, patch);
    let (row, positions, block) =
        (&mut patch.rows[field * patch.pitch..][..patch.pitch], patch.positions, patch.block);
    dispatch!(geometry.cpu, V => {
        let (row, scale): (&mut [[V; 2]], V) = (cast_slice_mut(row), scale(geometry, block, is_wind));
        let whole = lines.whole::<V>();
        for (side, starts) in lines.starts.into_iter().enumerate() {
            let starts = starts.map(|start| array.as_ptr().wrapping_offset(start));
            for (first, positions) in (0..).step_by(V::LANES).zip(positions[..whole].chunks_exact(V::LANES)) {
                let mut square = [V::zero(); MAX_LANES];
                for (vector, start) in square[..V::LANES].iter_mut().zip(starts) {
                    // SAFETY: `Lines` has checked that the line is in the array and contiguous up
                    // to `whole`.
                    *vector = unsafe { start.add(first).cast::<V>().read_unaligned() };
                }
                V::transpose(&mut square);
                for (vector, &position) in square.iter().zip(positions) {
                    row[position][side] = *vector * scale;
                }
            }
            for (lon, &position) in positions.iter().enumerate().skip(whole) {
                let mut vector = V::zero();
                for (value, start) in vector.lanes_mut()[..lines.count].iter_mut().zip(starts) {
                    // SAFETY: `Lines` has checked that the line is in the array.
                    *value = unsafe { start.offset(lon as isize * lines.step).read() };
                }
                row[position][side] = vector * scale;
            }
        }
    });
}

#[inline(always)]
fn scale<V: Vector>(geometry: &Geometry, block: usize, is_wind: bool) -> V {
    if is_wind { V::load(&geometry.secants[block * V::LANES..]) } else { V::splat(1.0) }
}

/// The latitude lines of a grid array that one patch covers, known to lie in the array.
struct Lines {
    /// `[north or south][lane]`, in elements.
    starts: [[isize; MAX_LANES]; 2],
    /// The lanes that stand for a latitude.
    count: usize,
    len: usize,
    step: isize,
}

impl Lines {
    #[inline]
    fn new(
        geometry: &Geometry,
        shape: [usize; 3],
        strides: [isize; 3],
        level: usize,
        patch: &Patch<'_>,
    ) -> Self {
        let (pairs, len) = (geometry.block(patch.block), patch.positions.len());
        assert!(level < shape[0] && shape[1] == geometry.layout.latitudes.len() && shape[2] == len);

        let mut starts = [[0; MAX_LANES]; 2];
        for (lane, pair) in pairs.clone().enumerate() {
            for (side, row) in geometry.rows(pair).into_iter().enumerate() {
                starts[side][lane] = level as isize * strides[0] + row as isize * strides[1];
            }
        }
        Self { starts, count: pairs.len(), len, step: strides[2] }
    }

    /// The longitudes that can move as squares of whole vectors.
    #[inline(always)]
    fn whole<V: Vector>(&self) -> usize {
        if self.step == 1 && self.count == V::LANES { self.len - self.len % V::LANES } else { 0 }
    }
}

impl<'a> Target<'a, Complex, 2> {
    pub fn spectral(mut array: ArrayViewMut2<'a, Complex>) -> Self {
        let (shape, strides) =
            (array.dim().into(), std::array::from_fn(|axis| array.strides()[axis]));
        Self { origin: array.as_mut_ptr(), shape, strides, _borrow: PhantomData }
    }

    pub fn footprint(&self) -> Footprint {
        Footprint::new(self.origin, self.shape, self.strides)
    }

    /// Writes one series to level `held`.
    pub fn write(&self, geometry: &Geometry, series: Series, held: usize, values: &[f64]) {
        let range = geometry.coefficients(series);
        assert!(held < self.shape[0] && range.end <= self.shape[1]);
        let [level, step] = self.strides;
        let start =
            self.origin.wrapping_offset(held as isize * level + range.start as isize * step);
        if step == 1 {
            // SAFETY: the coefficients are in the array and contiguous, and no other thread has
            // this series.
            let out = unsafe { std::slice::from_raw_parts_mut(start, range.len()) };
            return dispatch!(geometry.cpu, V => series.copy_to_slice::<V>(values, out));
        }
        for (k, value) in series.values(values).enumerate() {
            // SAFETY: the coefficient is in the array, and no other thread has this series.
            unsafe { start.offset(k as isize * step).write(value) };
        }
    }
}

/// Overwrites the series `out` from level `held`.
pub(crate) fn read_spectral(
    geometry: &Geometry,
    array: &ArrayView2<'_, Complex>,
    series: Series,
    held: usize,
    out: &mut [f64],
) {
    let (level, range) = (array.row(held), geometry.coefficients(series));
    match level.to_slice() {
        Some(level) => {
            dispatch!(geometry.cpu, V => series.assign_slice::<V>(out, &level[range]))
        }
        None => series.assign(out, level.slice(ndarray::s![range]).iter().copied()),
    }
}
