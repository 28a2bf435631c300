//! Between grid arrays and the rows of a patch.
// A side is an index into each point of a row, which clippy takes for one into the row.
#![allow(clippy::needless_range_loop)]

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::{ArrayView3, ArrayViewMut3};

use super::{Claims, Untyped, bytes};
use crate::kernels::prefetch::{CACHE_LINE, Prefetcher};
use crate::kernels::simd::{MAX_PACKED_LANES, Packed, Real, dispatch_packed, finish_streaming};
use crate::parallel::Patch;
use crate::transform::portion::Portion;

/// The bytes in a small page. Addresses that far apart share a set of the nearest cache.
const PAGE: usize = 4096;

/// Which part of a grid array a row stands for, and in which order.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    level: usize,
    block: usize,
    width: usize,
    positions: &'a [usize],
}

impl<'a> Patch<'a> {
    /// The place of its rows, at `level` of an array.
    pub(in crate::transform) fn place(&self, level: usize) -> Place<'a> {
        Place { level, block: self.block, width: self.width, positions: self.positions }
    }
}

/// A grid array that several threads write, each its own levels and blocks.
pub struct GridWriter<'a> {
    portion: &'a Portion,
    array: Untyped<'a, 3>,
    claims: Claims,
    /// Whether writes bypass the caches, since the array would leave them before it is read.
    streams: bool,
}

impl<'a> GridWriter<'a> {
    pub fn new<R: Real>(portion: &'a Portion, array: ArrayViewMut3<'a, R>) -> Self {
        let (claims, array) = (
            Claims::new(array.dim().0 * portion.blocks()),
            Untyped::new_mut(array, portion.budgets.near),
        );
        Self {
            portion,
            claims,
            streams: portion.has_lanes
                && bytes(array.element, &array.shape) >= portion.budgets.cached,
            array,
        }
    }

    /// Writes `row` to its place.
    pub fn write(&self, place: Place<'_>, row: &[f64]) {
        let &Self { portion, ref array, ref claims, streams } = self;
        let lines = Lines::new(portion, array, place.level, place.block);
        let part = place.level * portion.blocks() + place.block;
        claims.claim(part..part + 1);
        // SAFETY: the array is borrowed mutably, and this call has claimed the lines.
        dispatch_packed!(portion.vectors, V => unsafe {
            match portion.has_lanes {
                true => lines.write_lanes::<V>(array.origin(), place.positions, row, streams),
                false => lines.write_lines::<V>(array.origin(), place.width, cast_slice(row)),
            }
        });
        if streams {
            finish_streaming();
        }
    }

    /// Asks for what [`Self::write`] will write.
    pub fn prefetch(&self, level: usize, block: usize, prefetcher: &mut Prefetcher) {
        if !self.streams {
            self.array.prefetch_lines(self.portion, level, block, prefetcher);
        }
    }
}

/// A grid array that several threads read.
pub struct GridReader<'a> {
    portion: &'a Portion,
    array: Untyped<'a, 3>,
    /// Whether rings are read out of order. In a long row, successive longitudes stand whole pages
    /// apart, and crowd one set of the cache. But an array that comes from memory must be read in order.
    skips: bool,
}

impl<'a> GridReader<'a> {
    pub fn new<R: Real>(portion: &'a Portion, array: ArrayView3<'a, R>) -> Self {
        let array = Untyped::new(array, portion.budgets.near);
        let is_cached = bytes(array.element, &array.shape) < portion.budgets.cached;
        Self { portion, skips: is_cached && array.shape[2] * array.element >= PAGE, array }
    }

    /// Fills `row` from its place.
    pub fn read(&self, place: Place<'_>, row: &mut [f64]) {
        let &Self { portion, ref array, skips } = self;
        let lines = Lines::new(portion, array, place.level, place.block);
        // SAFETY: the array is borrowed, and the lines are its own.
        dispatch_packed!(portion.vectors, V => unsafe {
            match portion.has_lanes {
                true => lines.read_lanes::<V>(array.origin(), place.positions, row, skips),
                false => lines.read_lines::<V>(array.origin(), place.width, cast_slice_mut(row)),
            }
        });
    }

    /// Asks for what [`Self::read`] will read.
    pub fn prefetch(&self, level: usize, block: usize, prefetcher: &mut Prefetcher) {
        self.array.prefetch_lines(self.portion, level, block, prefetcher);
    }
}

impl Untyped<'_, 3> {
    fn prefetch_lines(
        &self,
        portion: &Portion,
        level: usize,
        block: usize,
        prefetcher: &mut Prefetcher,
    ) {
        if !self.is_prefetched {
            return;
        }
        let lines = Lines::new(portion, self, level, block);
        if portion.layout.is_rectangular {
            for (start, len) in [lines.line(0, 0), lines.line(lines.count - 1, 1)] {
                self.prefetch(start, len, (lines.row, lines.count), prefetcher);
            }
        } else {
            for (start, len) in (0..2 * lines.count).map(|line| lines.line(line / 2, line % 2)) {
                self.prefetch(start, len, (0, 1), prefetcher);
            }
        }
    }
}

/// The rings of a grid array that one patch covers, known to lie in the array.
///
/// Its unsafe methods need the `origin` of that array, with the right to read or to write them.
#[derive(Clone, Copy)]
struct Lines<'a> {
    portion: &'a Portion,
    /// The first of its northern rings, and their number.
    first: usize,
    count: usize,
    /// In elements: where its level starts, and the strides of a row and of a point.
    level: isize,
    row: isize,
    step: isize,
}

impl<'a> Lines<'a> {
    #[inline(always)]
    fn new(portion: &'a Portion, array: &Untyped<'_, 3>, level: usize, block: usize) -> Self {
        let Untyped { shape: [levels, rows, columns], strides: [stride, row, step], .. } = *array;
        assert!(level < levels && block < portion.blocks() && [rows, columns] == portion.plane);
        let (pairs, level) = (portion.block(block), level as isize * stride);
        Self { portion, first: pairs.start, count: pairs.len(), level, row, step }
    }

    /// The start and the length of the northern (0) or southern (1) line of a lane.
    #[inline(always)]
    fn line(self, lane: usize, side: usize) -> (isize, usize) {
        let ring = self.portion.rows(self.first + lane)[side];
        let [row, column] = self.portion.places[ring];
        let start = self.level + row as isize * self.row + column as isize * self.step;
        (start, self.portion.layout.spans[ring].len())
    }

    /// Where the lines of one side start, for the first `count` lanes. Each must have `len` points.
    #[inline(always)]
    fn starts<V: Packed>(self, side: usize, len: usize) -> [isize; MAX_PACKED_LANES] {
        assert!(self.portion.layout.is_rectangular && len == self.portion.plane[1]);
        let (first, mut starts) = (self.line(0, side).0, [0; MAX_PACKED_LANES]);
        let step = if side == 0 { self.row } else { -self.row };
        for (lane, start) in starts[..V::LANES].iter_mut().enumerate() {
            *start = first + lane as isize * step;
        }
        starts
    }

    #[inline(always)]
    unsafe fn write_lines<V: Packed>(&self, origin: *mut V::Real, width: usize, row: &[V::Real]) {
        for line in 0..2 * self.count {
            let (start, len) = self.line(line / 2, line % 2);
            let (values, start) = (&row[line * width..][..len], origin.wrapping_offset(start));
            if self.step == 1 {
                // SAFETY: the caller's. The line is contiguous.
                unsafe { start.copy_from_nonoverlapping(values.as_ptr(), len) };
                continue;
            }
            for (point, &value) in values.iter().enumerate() {
                // SAFETY: the caller's.
                unsafe { start.offset(point as isize * self.step).write(value) };
            }
        }
    }

    #[inline(always)]
    unsafe fn read_lines<V: Packed>(
        &self,
        origin: *const V::Real,
        width: usize,
        row: &mut [V::Real],
    ) {
        for line in 0..2 * self.count {
            let (start, len) = self.line(line / 2, line % 2);
            let (values, start) = (&mut row[line * width..][..len], origin.wrapping_offset(start));
            if self.step == 1 {
                // SAFETY: the caller's. The line is contiguous.
                unsafe { start.copy_to_nonoverlapping(values.as_mut_ptr(), len) };
                continue;
            }
            for (point, value) in values.iter_mut().enumerate() {
                // SAFETY: the caller's.
                *value = unsafe { start.offset(point as isize * self.step).read() };
            }
        }
    }

    /// The runs of so many `squares` that cover `len` longitudes of lines of which one starts at `line`.
    /// There are none unless the lines are contiguous and fill the lanes.
    #[inline(always)]
    fn runs<V: Packed>(&self, line: *const V::Real, len: usize, squares: usize) -> Runs {
        let width = squares * V::LANES;
        let fits = self.step == 1 && self.count == V::LANES && len >= width;
        let skew = line.addr() / size_of::<V::Real>() % width;
        Runs { len: if fits { len } else { 0 }, width, skew }
    }

    /// If it `streams`, the caller must finish the streaming.
    #[inline(always)]
    unsafe fn write_lanes<V: Packed>(
        &self,
        origin: *mut V::Real,
        positions: &[usize],
        row: &[f64],
        streams: bool,
    ) {
        let (row, len) = (&V::slice(row).as_chunks::<2>().0[..positions.len()], positions.len());
        assert!(is_within(positions));
        // Streaming is slow unless it fills each cache line at once, which takes two vectors of AVX2.
        let together = if 2 * size_of::<V>() == CACHE_LINE { 2 } else { 1 };
        for side in 0..2 {
            let starts = &self.starts::<V>(side, positions.len());
            let runs = self.runs::<V>(origin.wrapping_offset(starts[0]), len, together);
            for first in (0..runs.count()).map(|number| runs.start(number)) {
                let mut squares = [[V::zero(); MAX_PACKED_LANES]; 2];
                let positions = positions[first..][..runs.width].chunks_exact(V::LANES);
                for (square, positions) in squares.iter_mut().zip(positions) {
                    for (vector, &position) in square.iter_mut().zip(positions) {
                        // SAFETY: the positions are within the row.
                        *vector = unsafe { row.get_unchecked(position)[side] };
                    }
                    V::transpose(square);
                }
                // The runs at the ends of a line may overlap their neighbours.
                let streams = streams && first >= runs.width && first + 2 * runs.width <= len;
                for (lane, &start) in starts[..V::LANES].iter().enumerate() {
                    let place = origin.wrapping_offset(start).wrapping_add(first).cast::<V>();
                    let streams = streams && place.addr().is_multiple_of(size_of::<V>());
                    for (number, square) in squares[..together].iter().enumerate() {
                        if streams {
                            // SAFETY: as below. It is aligned, and no other run covers it.
                            unsafe { square[lane].stream(place.add(number)) };
                        } else {
                            // SAFETY: the caller's. A line is contiguous if it has runs.
                            unsafe { place.add(number).write_unaligned(square[lane]) };
                        }
                    }
                }
            }
            for (lon, &position) in positions.iter().enumerate().skip(runs.len) {
                for (value, start) in row[position][side].lanes()[..self.count].iter().zip(starts) {
                    // SAFETY: the caller's. Each line has `len` points.
                    unsafe { origin.offset(start + lon as isize * self.step).write(*value) };
                }
            }
        }
    }

    /// If it `skips`, each square is an eighth of a ring from the one before.
    #[inline(always)]
    unsafe fn read_lanes<V: Packed>(
        &self,
        origin: *const V::Real,
        positions: &[usize],
        row: &mut [f64],
        skips: bool,
    ) {
        let row = &mut V::slice_mut(row).as_chunks_mut::<2>().0[..positions.len()];
        assert!(is_within(positions));
        for side in 0..2 {
            let starts = &self.starts::<V>(side, positions.len());
            let runs = self.runs::<V>(origin.wrapping_offset(starts[0]), positions.len(), 1);
            let count = runs.count();
            let step = if skips { (count / 8).max(1) } else { 1 };
            for mut number in 0..step {
                while number < count {
                    let (first, mut square) = (runs.start(number), [V::zero(); MAX_PACKED_LANES]);
                    for (vector, &start) in square[..V::LANES].iter_mut().zip(starts) {
                        // SAFETY: the caller's. A line is contiguous if it has runs.
                        *vector =
                            unsafe { origin.offset(start).add(first).cast::<V>().read_unaligned() };
                    }
                    V::transpose(&mut square);
                    for (vector, &position) in square.iter().zip(&positions[first..][..V::LANES]) {
                        // SAFETY: the positions are within the row.
                        unsafe { row.get_unchecked_mut(position)[side] = *vector };
                    }
                    number += step;
                }
            }
            for (lon, &position) in positions.iter().enumerate().skip(runs.len) {
                let mut vector = V::zero();
                for (value, start) in vector.lanes_mut()[..self.count].iter_mut().zip(starts) {
                    // SAFETY: the caller's. Each line has as many points as there are positions.
                    *value = unsafe { origin.offset(start + lon as isize * self.step).read() };
                }
                row[position][side] = vector;
            }
        }
    }
}

/// Whether all `positions` are below their number. One check of all is far cheaper than one of each.
#[inline(always)]
fn is_within(positions: &[usize]) -> bool {
    positions.iter().fold(true, |all, &position| all & (position < positions.len()))
}

/// Runs of whole vectors that cover a line. All but the two at its ends, which overlap their
/// neighbours, are aligned: a vector that straddles two cache lines takes twice as long to move.
struct Runs {
    len: usize,
    width: usize,
    /// How far the line starts beyond an aligned address.
    skew: usize,
}

impl Runs {
    #[inline(always)]
    fn count(&self) -> usize {
        if self.len == 0 { 0 } else { (self.len + self.skew).div_ceil(self.width) }
    }

    /// The first longitude of a run, which ends within the line.
    #[inline(always)]
    fn start(&self, number: usize) -> usize {
        (number * self.width).saturating_sub(self.skew).min(self.len - self.width)
    }
}
