//! The transform of a single line, in two steps that each fill the lanes.
//!
//! A line of n = w k points is read as k rows of w points, where w is at most a vector. The first
//! step transforms its columns, which lie in the lanes as they are. After a transpose and the
//! twiddles, the second step transforms its rows.

use bytemuck::{cast_slice, cast_slice_mut};
use commlayer::simd::{MAX_PACKED_LANES, Packed, Real, Vectors, dispatch_packed};

use crate::{Fft, Prefetcher, Split, Turns, turn};

/// Transforms of one complex line, for callers that have too few lines of one length to fill a
/// vector.
///
/// Points and spectra are both in natural order, with the real and the imaginary parts apart. It is
/// fastest if the length has a divisor that is close to the number of lanes.
pub struct LineFft {
    vectors: Vectors,
    columns: Fft,
    rows: Fft,
    /// As vectors: `[vector of rows][column but the first][cosine or sine]`.
    twiddles: Turns,
}

impl LineFft {
    /// Plans for a line of `len` points.
    ///
    /// # Panics
    /// If `len` is 0.
    pub fn new(vectors: Vectors, len: usize) -> Self {
        let lanes = vectors.lanes();
        let width = (1..=lanes).rfind(|&width| len.is_multiple_of(width)).unwrap_or(1);
        let (columns, rows) = (Fft::new(vectors, len / width), Fft::new(vectors, width));
        let mut twiddles = Vec::new();
        for first in (0..columns.len()).step_by(lanes) {
            for column in 1..width {
                let turns: Vec<_> =
                    (first..first + lanes).map(|row| turn(column * row, len)).collect();
                twiddles.extend((0..2).flat_map(|part| turns.iter().map(move |turn| turn[part])));
            }
        }
        let twiddles = Turns::new(vectors.precision, twiddles.as_chunks().0.iter().copied());
        Self { vectors, columns, rows, twiddles }
    }

    /// The points in the line.
    #[inline]
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.columns.len() * self.rows.len()
    }

    /// The real values of working memory that a transform needs.
    pub fn scratch_len(&self) -> usize {
        let (lanes, own) = (self.vectors.lanes(), self.columns.scratch_len());
        let points = self.columns.len().div_ceil(lanes) * (lanes + self.rows.len());
        2 * lanes * points + own.max(self.rows.scratch_len())
    }

    /// How often a transform calls [`Prefetcher::tick`].
    pub fn ticks(&self) -> usize {
        let blocks = self.columns.len().div_ceil(self.vectors.lanes());
        self.columns.ticks(0) + blocks * self.rows.ticks(0)
    }

    /// Transforms `from` into `to`, in either direction. Each is the real parts and the imaginary
    /// parts.
    ///
    /// # Panics
    /// If a slice is too short, or `R` is not the precision that the transform was made for.
    #[inline]
    pub fn run<R: Real>(
        &self,
        is_forward: bool,
        [a, b]: [&[R]; 2],
        [c, d]: [&mut [R]; 2],
        scratch: &mut [R],
        prefetcher: &mut Prefetcher,
    ) {
        assert!(R::PRECISION == self.vectors.precision, "the FFT is of another precision");
        let len = self.len();
        let from = [cast_slice(&a[..len]), cast_slice(&b[..len])];
        let to = [cast_slice_mut(&mut c[..len]), cast_slice_mut(&mut d[..len])];
        self.run_bytes(is_forward, from, to, cast_slice_mut(scratch), prefetcher);
    }

    fn run_bytes(
        &self,
        is_forward: bool,
        from: [&[u8]; 2],
        [re, im]: [&mut [u8]; 2],
        scratch: &mut [u8],
        prefetcher: &mut Prefetcher,
    ) {
        dispatch_packed!(self.vectors, V => {
            let from = [cast_slice(from[0]), cast_slice(from[1])];
            let to = [cast_slice_mut(re), cast_slice_mut(im)];
            let scratch = cast_slice_mut(V::slice_mut(scratch).as_chunks_mut::<2>().0);
            match is_forward {
                true => self.forward::<V>(from, to, scratch, prefetcher),
                false => self.inverse::<V>(from, to, scratch, prefetcher),
            }
        });
    }

    /// The columns, the rows, and what is left of `scratch`.
    #[inline(always)]
    fn buffers<'a, V: Packed>(&self, scratch: &'a mut [Split<V>]) -> [&'a mut [Split<V>]; 3] {
        let blocks = self.columns.len().div_ceil(V::LANES);
        let (columns, rest) = scratch.split_at_mut(blocks * V::LANES);
        let (rows, rest) = rest.split_at_mut(blocks * self.rows.len());
        [columns, rows, rest]
    }

    #[inline(always)]
    fn forward<V: Packed>(
        &self,
        points: [&[V::Real]; 2],
        mut spectrum: [&mut [V::Real]; 2],
        scratch: &mut [Split<V>],
        prefetcher: &mut Prefetcher,
    ) {
        let (height, width) = (self.columns.len(), self.rows.len());
        let ([columns, rows, scratch], places) = (self.buffers(scratch), self.rows.positions());
        for (row, &position) in self.columns.positions().iter().enumerate() {
            columns[position] = load(points, row * width);
        }
        columns[height..].fill(Split::zero());
        self.columns.run(true, 0, &mut columns[..height], scratch, prefetcher);
        let twiddles: &[Split<V>] = cast_slice(self.twiddles.get::<V>());
        for (block, columns) in columns.chunks_exact(V::LANES).enumerate() {
            let (square, rows) = (transposed(columns), &mut rows[block * width..][..width]);
            rows[0] = square[0];
            for column in 1..V::LANES {
                if column < width {
                    let twiddle = twiddles[block * (width - 1) + column - 1];
                    rows[places[column]] = square[column].times::<true>(twiddle);
                }
            }
        }
        self.rows.run(true, 0, rows, scratch, prefetcher);
        for column in 0..width {
            for block in 0..height.div_ceil(V::LANES) {
                let start = column * height + block * V::LANES;
                store(rows[block * width + column], &mut spectrum, start);
            }
        }
    }

    #[inline(always)]
    fn inverse<V: Packed>(
        &self,
        spectrum: [&[V::Real]; 2],
        mut points: [&mut [V::Real]; 2],
        scratch: &mut [Split<V>],
        prefetcher: &mut Prefetcher,
    ) {
        let (height, width) = (self.columns.len(), self.rows.len());
        let ([columns, rows, scratch], places) = (self.buffers(scratch), self.rows.positions());
        for (block, rows) in rows.chunks_exact_mut(width).enumerate() {
            for (column, value) in rows.iter_mut().enumerate() {
                *value = load(spectrum, column * height + block * V::LANES);
            }
        }
        self.rows.run(false, 0, rows, scratch, prefetcher);
        let twiddles: &[Split<V>] = cast_slice(self.twiddles.get::<V>());
        for (block, columns) in columns.chunks_exact_mut(V::LANES).enumerate() {
            let (mut square, rows) = ([Split::zero(); MAX_PACKED_LANES], &rows[block * width..]);
            square[0] = rows[0];
            for column in 1..V::LANES {
                if column < width {
                    let twiddle = twiddles[block * (width - 1) + column - 1];
                    square[column] = rows[places[column]].times::<false>(twiddle);
                }
            }
            columns.copy_from_slice(&transposed(&square)[..V::LANES]);
        }
        self.columns.run(false, 0, &mut columns[..height], scratch, prefetcher);
        for (row, &position) in self.columns.positions().iter().enumerate() {
            store(columns[position], &mut points, row * width);
        }
    }
}

/// A vector from `start` on. Lanes beyond the row or the column that it is for are never used.
#[inline(always)]
fn load<V: Packed>([re, im]: [&[V::Real]; 2], start: usize) -> Split<V> {
    if start + V::LANES <= re.len() {
        Split { re: V::load(&re[start..]), im: V::load(&im[start..]) }
    } else {
        Split { re: V::load_some(&re[start..]), im: V::load_some(&im[start..]) }
    }
}

/// Stores go in ascending order, so that each overwrites the unused lanes of the one before.
#[inline(always)]
fn store<V: Packed>(value: Split<V>, [re, im]: &mut [&mut [V::Real]; 2], start: usize) {
    if start + V::LANES <= re.len() {
        value.re.store(&mut re[start..]);
        value.im.store(&mut im[start..]);
    } else {
        value.re.store_some(&mut re[start..]);
        value.im.store_some(&mut im[start..]);
    }
}

#[inline(always)]
fn transposed<V: Packed>(rows: &[Split<V>]) -> [Split<V>; MAX_PACKED_LANES] {
    let (mut re, mut im) = ([V::zero(); MAX_PACKED_LANES], [V::zero(); MAX_PACKED_LANES]);
    for row in 0..V::LANES {
        (re[row], im[row]) = (rows[row].re, rows[row].im);
    }
    V::transpose(&mut re);
    V::transpose(&mut im);
    let mut square = [Split::zero(); MAX_PACKED_LANES];
    for row in 0..V::LANES {
        square[row] = Split { re: re[row], im: im[row] };
    }
    square
}
