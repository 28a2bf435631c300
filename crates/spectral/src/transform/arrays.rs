//! Between the caller's arrays and the engine's rows and series.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3};

use super::geometry::Geometry;
use crate::Complex;
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::series::Series;
use crate::kernels::simd::{MAX_LANES, Vector, dispatch};

/// Spectral arrays with fewer coefficients stay in cache, where prefetching them only costs time.
const FEWEST_PREFETCHED: usize = 1 << 15;

/// A mutable array in parts that do not overlap. Each can be claimed once, by any thread.
struct Parts<'a, T, const N: usize> {
    origin: *mut T,
    shape: [usize; N],
    strides: [isize; N],
    claimed: Vec<AtomicBool>,
    _borrow: PhantomData<&'a mut T>,
}

// SAFETY: it stands for a mutable view of plain numbers, and a thread writes only what it has claimed.
unsafe impl<T: Send, const N: usize> Sync for Parts<'_, T, N> {}

impl<'a, T, const N: usize> Parts<'a, T, N> {
    fn new<D: ndarray::Dimension>(
        mut array: ndarray::ArrayViewMut<'a, T, D>,
        count: usize,
    ) -> Self {
        Self {
            shape: std::array::from_fn(|axis| array.shape()[axis]),
            strides: std::array::from_fn(|axis| array.strides()[axis]),
            origin: array.as_mut_ptr(),
            claimed: (0..count).map(|_| AtomicBool::new(false)).collect(),
            _borrow: PhantomData,
        }
    }

    #[inline]
    fn claim(&self, part: usize) {
        assert!(!self.claimed[part].swap(true, Ordering::Relaxed), "a part was written twice");
    }
}

/// A grid array that several threads write, each its own levels and blocks.
pub(super) struct GridWriter<'a> {
    geometry: &'a Geometry,
    parts: Parts<'a, f64, 3>,
}

impl<'a> GridWriter<'a> {
    pub fn new(geometry: &'a Geometry, array: ArrayViewMut3<'a, f64>) -> Self {
        let count = array.dim().0 * geometry.blocks();
        Self { geometry, parts: Parts::new(array, count) }
    }

    /// Writes `row`, whose longitudes stand at `positions`, to one block of `level`.
    pub fn write(&self, level: usize, block: usize, positions: &[usize], row: &[f64]) {
        let Self { geometry, parts } = self;
        let lines = Lines::new(geometry, parts.shape, parts.strides, level, block, positions.len());
        parts.claim(level * geometry.blocks() + block);
        dispatch!(geometry.cpu, V => {
            let row: &[[V; 2]] = cast_slice(&row[..2 * V::LANES * positions.len()]);
            let whole = lines.whole::<V>();
            for (side, starts) in lines.starts.into_iter().enumerate() {
                let starts = starts.map(|start| parts.origin.wrapping_offset(start));
                for (first, positions) in (0..).step_by(V::LANES).zip(positions[..whole].chunks_exact(V::LANES)) {
                    let mut square = [V::zero(); MAX_LANES];
                    for (vector, &position) in square.iter_mut().zip(positions) {
                        *vector = row[position][side];
                    }
                    V::transpose(&mut square);
                    for (vector, start) in square[..V::LANES].iter().zip(starts) {
                        // SAFETY: `Lines` has checked that the line is in the array and contiguous
                        // up to `whole`, and this call has claimed it.
                        unsafe { start.add(first).cast::<V>().write_unaligned(*vector) };
                    }
                }
                for (lon, &position) in positions.iter().enumerate().skip(whole) {
                    for (value, start) in row[position][side].lanes()[..lines.count].iter().zip(starts) {
                        // SAFETY: `Lines` has checked the line, and this call has claimed it.
                        unsafe { start.offset(lon as isize * lines.step).write(*value) };
                    }
                }
            }
        });
    }
}

/// Fills `row`, whose longitudes stand at `positions`, from one block of `level`.
pub(super) fn read_grid(
    geometry: &Geometry,
    array: &ArrayView3<'_, f64>,
    level: usize,
    block: usize,
    positions: &[usize],
    row: &mut [f64],
) {
    let strides = std::array::from_fn(|axis| array.strides()[axis]);
    let lines = Lines::new(geometry, array.dim().into(), strides, level, block, positions.len());
    dispatch!(geometry.cpu, V => {
        let row: &mut [[V; 2]] = cast_slice_mut(&mut row[..2 * V::LANES * positions.len()]);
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
                    row[position][side] = *vector;
                }
            }
            for (lon, &position) in positions.iter().enumerate().skip(whole) {
                let mut vector = V::zero();
                for (value, start) in vector.lanes_mut()[..lines.count].iter_mut().zip(starts) {
                    // SAFETY: `Lines` has checked that the line is in the array.
                    *value = unsafe { start.offset(lon as isize * lines.step).read() };
                }
                row[position][side] = vector;
            }
        }
    });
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
        block: usize,
        len: usize,
    ) -> Self {
        assert!(level < shape[0] && block < geometry.blocks());
        assert!(shape[1] == geometry.layout.latitudes.len() && shape[2] == len);
        let (pairs, mut starts) = (geometry.block(block), [[0; MAX_LANES]; 2]);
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

/// A spectral array that several threads write, each its own levels and wavenumbers.
pub(super) struct SpectralWriter<'a> {
    geometry: &'a Geometry,
    parts: Parts<'a, Complex, 2>,
}

impl<'a> SpectralWriter<'a> {
    pub fn new(geometry: &'a Geometry, array: ArrayViewMut2<'a, Complex>) -> Self {
        let count = array.dim().0 * (geometry.layout.truncation + 1);
        Self { geometry, parts: Parts::new(array, count) }
    }

    /// Writes the series of wavenumber `m` to level `held`.
    pub fn write(&self, m: usize, held: usize, values: &[f64]) {
        let Self { geometry, parts } = self;
        let series = geometry.series(m);
        let range = geometry.coefficients(series);
        assert!(held < parts.shape[0] && range.end <= parts.shape[1]);
        parts.claim(m * parts.shape[0] + held);
        let [level, step] = parts.strides;
        let start =
            parts.origin.wrapping_offset(held as isize * level + range.start as isize * step);
        if step == 1 {
            // SAFETY: the coefficients are in the array and contiguous, and this call has claimed them.
            let out = unsafe { std::slice::from_raw_parts_mut(start, range.len()) };
            return dispatch!(geometry.cpu, V => series.copy_to_slice::<V>(values, out));
        }
        for (k, value) in series.values(values).enumerate() {
            // SAFETY: the coefficient is in the array, and this call has claimed it.
            unsafe { start.offset(k as isize * step).write(value) };
        }
    }

    /// Asks for what [`Self::write`] will write.
    pub fn prefetch(&self, series: Series, held: usize, prefetcher: &mut Prefetcher) {
        let Parts { origin, shape, strides, .. } = self.parts;
        prefetch_series(
            origin,
            shape,
            strides,
            self.geometry.coefficients(series),
            held,
            prefetcher,
        );
    }
}

/// Overwrites the series `out` from level `held`.
pub(super) fn read_spectral(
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

/// Asks for what [`read_spectral`] will read.
pub(super) fn prefetch_spectral(
    geometry: &Geometry,
    array: &ArrayView2<'_, Complex>,
    series: Series,
    held: usize,
    prefetcher: &mut Prefetcher,
) {
    let (strides, range) =
        ([array.strides()[0], array.strides()[1]], geometry.coefficients(series));
    prefetch_series(array.as_ptr(), array.dim().into(), strides, range, held, prefetcher);
}

/// Nothing is read through `origin`.
fn prefetch_series(
    origin: *const Complex,
    [levels, len]: [usize; 2],
    [level, step]: [isize; 2],
    range: std::ops::Range<usize>,
    held: usize,
    prefetcher: &mut Prefetcher,
) {
    if step == 1 && levels * len >= FEWEST_PREFETCHED {
        let start = origin.wrapping_offset(held as isize * level).wrapping_add(range.start);
        prefetcher.add(start.cast(), 2 * range.len());
    }
}
