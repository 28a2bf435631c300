//! The transform along the contiguous axis of a plane.
#![allow(unsafe_code)]

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use bytemuck::cast_slice_mut;
use commlayer::simd::{MAX_PACKED_LANES, Packed, Vectors, dispatch_packed};
use lanefft::{Fft, Prefetcher, RealFft};

use super::lines::{Buffers, Ends};
use super::planes::Part;

enum RowFft {
    Real(RealFft),
    Complex(Fft),
}

/// The transform along the contiguous axis, which may be real.
pub(super) struct Rows {
    vectors: Vectors,
    fft: RowFft,
    /// Which vector of the buffer each real value of a row of the field is.
    points: Vec<usize>,
    /// The same for a row of the spectrum.
    wavenumbers: Vec<usize>,
    /// The factor of the inverse.
    scale: f64,
}

impl Rows {
    pub fn new(vectors: Vectors, len: usize, is_real: bool, scale: f64) -> Self {
        let (points, kept, fft) = if is_real {
            let fft = RealFft::new(vectors, len);
            (fft.positions().to_vec(), len / 2 + 1, RowFft::Real(fft))
        } else {
            let fft = Fft::new(vectors, len);
            let points = fft.positions().iter().flat_map(|at| [2 * at, 2 * at + 1]).collect();
            (points, len, RowFft::Complex(fft))
        };
        Self { vectors, fft, points, wavenumbers: (0..2 * kept).collect(), scale }
    }

    /// The real values of [`Buffers::lines`] and of [`Buffers::scratch`] that it needs.
    pub fn needs(&self) -> [usize; 2] {
        match &self.fft {
            RowFft::Real(fft) => [fft.buffer_len(), fft.scratch_len()],
            RowFft::Complex(fft) => [2 * fft.len() * self.vectors.lanes(), fft.scratch_len()],
        }
    }

    /// Transforms these `rows` of a plane that ends at row `end`. `are_far` says which of the two
    /// planes are too large to be in the caches, and so are fetched ahead.
    ///
    /// # Safety
    /// The values must have this precision. Nothing may write the rows of `ends.from`, and those of
    /// `ends.to` must be writable and the caller's alone.
    pub unsafe fn run(
        &self,
        ends: Ends<'_>,
        are_far: [bool; 2],
        (rows, end): (Range<usize>, usize),
        buffers: &mut Buffers,
    ) {
        let Buffers { lines, scratch, prefetcher, .. } = buffers;
        let lines = &mut lines[..self.needs()[0] * self.vectors.bytes() / self.vectors.lanes()];
        let [read, written] = match ends.is_forward {
            true => [&self.points, &self.wavenumbers],
            false => [&self.wavenumbers, &self.points],
        };
        dispatch_packed!(self.vectors, V => {
            type R = <V as Packed>::Real;
            let scale = V::constant(if ends.is_forward { 1.0 } else { self.scale });
            for first in rows.clone().step_by(V::LANES) {
                let group = first..rows.end.min(first + V::LANES);
                prefetcher.clear();
                for (plane, _) in [ends.from, ends.to].into_iter().zip(are_far).filter(|end| end.1) {
                    let (plane, next) = if group.end < end { (plane, group.end) } else { (plane.next(), 0) };
                    for part in plane.parts::<R>(next..next + V::LANES, 0..usize::MAX) {
                        prefetcher.add_strided(part.first, part.columns.len(), part.row_stride, part.rows.len());
                    }
                    prefetcher.pace((read.len() + written.len()) / V::LANES);
                }
                for part in ends.from.parts(group.clone(), 0..read.len()) {
                    // SAFETY: the caller's, and `lines` was cut to a length that has every place.
                    unsafe { read_rows::<V>(part, read, cast_slice_mut(lines), prefetcher) };
                }
                match (&self.fft, ends.is_forward) {
                    (RowFft::Real(fft), true) => fft.forward(lines, scratch),
                    (RowFft::Real(fft), false) => fft.inverse(lines, scratch),
                    (RowFft::Complex(fft), true) => fft.forward(lines, scratch),
                    (RowFft::Complex(fft), false) => fft.inverse(lines, scratch),
                }
                for part in ends.to.parts(group, 0..written.len()) {
                    // SAFETY: the caller's, and `lines` was cut to a length that has every place.
                    unsafe { write_rows::<V>(V::slice(lines), written, scale, part, prefetcher) };
                }
            }
        });
    }
}

/// Puts each row of `part` in a lane, and each of its columns at its place. Lanes beyond the last
/// row repeat it.
///
/// # Safety
/// The part must be readable, and every place must be in `lines`.
#[inline(always)]
unsafe fn read_rows<V: Packed>(
    part: Part<V::Real>,
    places: &[usize],
    lines: &mut [V],
    prefetcher: &mut Prefetcher,
) {
    let (last, first) = (part.rows.len() - 1, part.first);
    for_each_square::<V>(
        &places[part.columns],
        #[inline(always)]
        |column, places| {
            let mut square = [V::zero(); MAX_PACKED_LANES];
            for (lane, row) in square[..V::LANES].iter_mut().enumerate() {
                // SAFETY: the values are in the part.
                *row = unsafe {
                    load(first.add(column + lane.min(last) * part.row_stride), places.len())
                };
            }
            V::transpose(&mut square);
            for (lane, values) in square[..V::LANES].iter().enumerate() {
                if let Some(&place) = places.get(lane) {
                    // SAFETY: the caller's.
                    unsafe { *lines.get_unchecked_mut(place) = *values };
                }
            }
            prefetcher.tick();
        },
    );
}

/// The reverse of [`read_rows`], times `scale`.
///
/// # Safety
/// The part must be writable and the caller's alone, and every place must be in `lines`.
#[inline(always)]
unsafe fn write_rows<V: Packed>(
    lines: &[V],
    places: &[usize],
    scale: V,
    part: Part<V::Real>,
    prefetcher: &mut Prefetcher,
) {
    let (last, first) = (part.rows.len() - 1, part.first);
    for_each_square::<V>(
        &places[part.columns],
        #[inline(always)]
        |column, places| {
            let mut square = [V::zero(); MAX_PACKED_LANES];
            for (lane, values) in square[..V::LANES].iter_mut().enumerate() {
                if let Some(&place) = places.get(lane) {
                    // SAFETY: the caller's.
                    *values = unsafe { *lines.get_unchecked(place) } * scale;
                }
            }
            V::transpose(&mut square);
            // The lanes that repeat the last row write it first, and then its own lane does.
            for (lane, row) in square[..V::LANES].iter().enumerate().rev() {
                // SAFETY: the values are in the part.
                unsafe {
                    store(*row, first.add(column + lane.min(last) * part.row_stride), places.len())
                };
            }
            prefetcher.tick();
        },
    );
}

/// Calls `copy` with runs of `places` that are as long as a vector, and with the column at which
/// each starts. The last run may overlap the one before. Only if there are too few places is the run
/// shorter, and that has a call of its own, so that the loop tests no length.
#[inline(always)]
fn for_each_square<V: Packed>(places: &[usize], mut copy: impl FnMut(usize, &[usize])) {
    let Some(last) = places.len().checked_sub(V::LANES) else { return copy(0, places) };
    for square in 0..places.len().div_ceil(V::LANES) {
        let column = last.min(square * V::LANES);
        copy(column, &places[column..][..V::LANES]);
    }
}

/// # Safety
/// `len` values must be readable.
#[inline(always)]
unsafe fn load<V: Packed>(first: *const V::Real, len: usize) -> V {
    // SAFETY: the caller's.
    let values = unsafe { from_raw_parts(first, len) };
    if len >= V::LANES { V::load(values) } else { V::load_some(values) }
}

/// # Safety
/// `len` values must be writable, and the caller's alone.
#[inline(always)]
unsafe fn store<V: Packed>(value: V, first: *mut V::Real, len: usize) {
    // SAFETY: the caller's.
    let values = unsafe { from_raw_parts_mut(first, len) };
    if len >= V::LANES { value.store(values) } else { value.store_some(values) }
}
