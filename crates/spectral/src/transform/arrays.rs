//! Between the caller's arrays and the engine's rows and series.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3};

use super::geometry::Geometry;
use crate::Complex;
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::series::Series;
use crate::kernels::simd::{MAX_LANES, Vector, dispatch, finish_streaming};
use crate::parallel::CACHE_BYTES;

/// Smaller arrays stay in cache, where prefetching them only costs time.
const PREFETCHED_BYTES: usize = 512 << 10;

/// A mutable array in parts that do not overlap. Each can be claimed once, by any thread.
struct Parts<'a, T, const N: usize> {
    origin: *mut T,
    shape: [usize; N],
    strides: [isize; N],
    /// A bit for each part.
    claimed: Vec<AtomicU64>,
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
            claimed: (0..count.div_ceil(64)).map(|_| AtomicU64::new(0)).collect(),
            _borrow: PhantomData,
        }
    }

    #[inline]
    fn claim(&self, mut parts: Range<usize>) {
        while !parts.is_empty() {
            let count = parts.len().min(64 - parts.start % 64);
            let bits = u64::MAX >> (64 - count) << (parts.start % 64);
            let before = self.claimed[parts.start / 64].fetch_or(bits, Ordering::Relaxed);
            assert!(before & bits == 0, "a part was written twice");
            parts.start += count;
        }
    }
}

/// A grid array that several threads write, each its own levels and blocks.
pub(super) struct GridWriter<'a> {
    geometry: &'a Geometry,
    parts: Parts<'a, f64, 3>,
    /// Whether writes bypass the caches, since the array would leave them before it is read.
    streams: bool,
}

impl<'a> GridWriter<'a> {
    pub fn new(geometry: &'a Geometry, array: ArrayViewMut3<'a, f64>) -> Self {
        let count = array.dim().0 * geometry.blocks();
        let streams = array.len() * size_of::<f64>() >= CACHE_BYTES;
        Self { geometry, parts: Parts::new(array, count), streams }
    }

    /// Writes `row`, whose longitudes stand at `positions`, to one block of `level`.
    pub fn write(&self, level: usize, block: usize, positions: &[usize], row: &[f64]) {
        let &Self { geometry, ref parts, streams } = self;
        let lines = Lines::new(geometry, parts.shape, parts.strides, level, block, positions.len());
        let part = level * geometry.blocks() + block;
        parts.claim(part..part + 1);
        dispatch!(geometry.cpu, V => {
            let row: &[[V; 2]] = cast_slice(&row[..2 * V::LANES * positions.len()]);
            for (side, starts) in lines.starts.into_iter().enumerate() {
                let starts = starts.map(|start| parts.origin.wrapping_offset(start));
                let mut squares = lines.squares::<V>(starts[0]);
                while let Some(first) = squares.next_start() {
                    let positions = &positions[first..][..V::LANES];
                    let mut square = [V::zero(); MAX_LANES];
                    for (vector, &position) in square.iter_mut().zip(positions) {
                        *vector = row[position][side];
                    }
                    V::transpose(&mut square);
                    // The squares at the ends of a line may overlap their neighbours.
                    let streams = streams && first >= V::LANES && first + 2 * V::LANES <= lines.len;
                    for (vector, start) in square[..V::LANES].iter().zip(starts) {
                        let place = start.wrapping_add(first).cast::<V>();
                        if streams && place.addr().is_multiple_of(size_of::<V>()) {
                            // SAFETY: as below. It is aligned, no other square covers it, and this
                            // call finishes the streaming.
                            unsafe { vector.stream(place) };
                        } else {
                            // SAFETY: `Lines` has checked that the line is in the array. It is
                            // contiguous if it has squares, and this call has claimed it.
                            unsafe { place.write_unaligned(*vector) };
                        }
                    }
                }
                for (lon, &position) in positions.iter().enumerate().skip(squares.len) {
                    for (value, start) in row[position][side].lanes()[..lines.count].iter().zip(starts) {
                        // SAFETY: `Lines` has checked the line, and this call has claimed it.
                        unsafe { start.offset(lon as isize * lines.step).write(*value) };
                    }
                }
            }
        });
        if streams {
            finish_streaming();
        }
    }

    /// Asks for what [`Self::write`] will write.
    pub fn prefetch(&self, level: usize, block: usize, prefetcher: &mut Prefetcher) {
        let Parts { origin, shape, strides, .. } = self.parts;
        if !self.streams {
            let lines = Lines::new(self.geometry, shape, strides, level, block, shape[2]);
            lines.prefetch(origin, shape, prefetcher);
        }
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
        for (side, starts) in lines.starts.into_iter().enumerate() {
            let starts = starts.map(|start| array.as_ptr().wrapping_offset(start));
            let mut squares = lines.squares::<V>(starts[0]);
            while let Some(first) = squares.next_start() {
                let positions = &positions[first..][..V::LANES];
                let mut square = [V::zero(); MAX_LANES];
                for (vector, start) in square[..V::LANES].iter_mut().zip(starts) {
                    // SAFETY: `Lines` has checked that the line is in the array. It is contiguous if
                    // it has squares.
                    *vector = unsafe { start.add(first).cast::<V>().read_unaligned() };
                }
                V::transpose(&mut square);
                for (vector, &position) in square.iter().zip(positions) {
                    row[position][side] = *vector;
                }
            }
            for (lon, &position) in positions.iter().enumerate().skip(squares.len) {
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

    /// The squares that cover the lines, of which one starts at `line`. There are none unless the
    /// lines are contiguous and fill the lanes.
    #[inline(always)]
    fn squares<V: Vector>(&self, line: *const f64) -> Squares {
        let fits = self.step == 1 && self.count == V::LANES && self.len >= V::LANES;
        let skew = line.addr() / size_of::<f64>() % V::LANES;
        Squares { len: if fits { self.len } else { 0 }, side: V::LANES, skew, covered: 0 }
    }

    fn prefetch(&self, origin: *const f64, shape: [usize; 3], prefetcher: &mut Prefetcher) {
        if self.step == 1 && 8 * shape.iter().product::<usize>() >= PREFETCHED_BYTES {
            for &start in self.starts.iter().flat_map(|side| &side[..self.count]) {
                prefetcher.add(origin.wrapping_offset(start), self.len);
            }
        }
    }
}

/// Runs of a vector's length that cover a line. All but the two at its ends, which overlap their
/// neighbours, are aligned: a vector that straddles two cache lines takes twice as long to move.
struct Squares {
    len: usize,
    side: usize,
    /// How far the line starts beyond an aligned address.
    skew: usize,
    covered: usize,
}

impl Squares {
    /// The first longitude of the next run, which ends within the line.
    #[inline(always)]
    fn next_start(&mut self) -> Option<usize> {
        let start = (self.covered < self.len).then(|| self.covered.min(self.len - self.side))?;
        self.covered += self.side - std::mem::take(&mut self.skew);
        Some(start)
    }
}

/// Asks for what [`read_grid`] will read.
pub(super) fn prefetch_grid(
    geometry: &Geometry,
    array: &ArrayView3<'_, f64>,
    level: usize,
    block: usize,
    prefetcher: &mut Prefetcher,
) {
    let (shape, strides): ([usize; 3], _) =
        (array.dim().into(), std::array::from_fn(|axis| array.strides()[axis]));
    Lines::new(geometry, shape, strides, level, block, shape[2]).prefetch(
        array.as_ptr(),
        shape,
        prefetcher,
    );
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

    /// Writes wavenumber `m` of the levels `held`, whose series are `pitch` values apart in `panel`.
    pub fn write(&self, m: usize, held: Range<usize>, panel: &[f64], pitch: usize) {
        let Self { geometry, parts } = self;
        let series = geometry.series(m);
        let (range, [level, step]) = (geometry.coefficients(series), parts.strides);
        assert!(held.end <= parts.shape[0] && range.end <= parts.shape[1]);
        parts.claim(m * parts.shape[0] + held.start..m * parts.shape[0] + held.end);
        dispatch!(geometry.cpu, V => for (held, values) in held.zip(panel.chunks(pitch)) {
            let start = parts.origin.wrapping_offset(held as isize * level + range.start as isize * step);
            if step == 1 {
                // SAFETY: the coefficients are in the array and contiguous, and this call has claimed them.
                let out = unsafe { std::slice::from_raw_parts_mut(start, range.len()) };
                series.copy_to_slice::<V>(values, out);
                continue;
            }
            for (k, value) in series.values(values).enumerate() {
                // SAFETY: the coefficient is in the array, and this call has claimed it.
                unsafe { start.offset(k as isize * step).write(value) };
            }
        });
    }

    /// Asks for what [`Self::write`] will write.
    pub fn prefetch(&self, series: Series, held: Range<usize>, prefetcher: &mut Prefetcher) {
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

/// Overwrites a series for each of the levels `held`. They are `pitch` values apart in `panel`.
pub(super) fn read_spectral(
    geometry: &Geometry,
    array: &ArrayView2<'_, Complex>,
    series: Series,
    held: Range<usize>,
    panel: &mut [f64],
    pitch: usize,
) {
    let range = geometry.coefficients(series);
    dispatch!(geometry.cpu, V => for (held, out) in held.zip(panel.chunks_mut(pitch)) {
        let level = array.row(held);
        match level.to_slice() {
            Some(level) => series.assign_slice::<V>(out, &level[range.clone()]),
            None => series.assign(out, range.clone().map(|index| level[index])),
        }
    });
}

/// Asks for what [`read_spectral`] will read.
pub(super) fn prefetch_spectral(
    geometry: &Geometry,
    array: &ArrayView2<'_, Complex>,
    series: Series,
    held: Range<usize>,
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
    range: Range<usize>,
    held: Range<usize>,
    prefetcher: &mut Prefetcher,
) {
    if step == 1 && size_of::<Complex>() * levels * len >= PREFETCHED_BYTES {
        for held in held {
            let start = origin.wrapping_offset(held as isize * level).wrapping_add(range.start);
            prefetcher.add(start.cast(), 2 * range.len());
        }
    }
}
