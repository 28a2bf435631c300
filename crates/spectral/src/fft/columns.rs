//! The complex transform along an axis that is not contiguous.
//!
//! It works on tiles, which have as many columns as a vector has lanes. For most lengths, the first
//! pass of the FFT is done while a tile is read and the last while it is written, so that arithmetic
//! hides the waits for memory. An inverse transform is a forward one whose results go to the
//! opposite rows.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr::copy_nonoverlapping;

use bytemuck::cast_slice_mut;
use commlayer::simd::{Packed, Vectors, dispatch_packed, prefetch};
use lanefft::{Fft, Split, Turns, butterfly, turn, twiddled_butterfly};

use super::lines::{Buffers, Ends, RowStart};
use super::planes::Plane;

/// Each row is fetched ahead by this many tiles.
const TILES_AHEAD: usize = 2;

pub(super) struct Columns {
    vectors: Vectors,
    /// The radix of the last pass: 1, 4 or 8. It joins so many transforms of `fft`.
    radix: usize,
    fft: Fft,
    twiddles: Turns,
    /// Where each row stands in a tile before the transform.
    positions: Vec<usize>,
    /// Which result goes to each row, in the order in which the last pass makes them: in
    /// an inverse transform, and in a forward one.
    results: [Vec<usize>; 2],
}

impl Columns {
    pub fn new(vectors: Vectors, len: usize) -> Self {
        let radix = [8, 4].into_iter().find(|&radix| len.is_multiple_of(radix)).unwrap_or(1);
        let fft = Fft::new(vectors, len / radix);
        let twiddles =
            (0..fft.len()).flat_map(|j| (1..radix).map(move |point| turn(j * point, len)));
        let position = |row: usize| row % radix * fft.len() + fft.positions()[row / radix];
        let result = |k: usize| k % fft.len() * radix + k / fft.len();
        Self {
            vectors,
            radix,
            twiddles: Turns::new(vectors.precision, twiddles),
            positions: (0..len).map(position).collect(),
            results: [
                (0..len).map(|row| result((len - row) % len)).collect(),
                (0..len).map(result).collect(),
            ],
            fft,
        }
    }

    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// The real values of [`Buffers::lines`], which holds two tiles, and of [`Buffers::scratch`].
    pub fn needs(&self) -> [usize; 2] {
        [4 * self.len() * self.vectors.lanes(), self.fft.scratch_len()]
    }

    /// Transforms these `columns`, counted in real values, of a plane that ends at column `end`.
    /// The two planes may be the same. The rows that either of them lacks are those of `rest`.
    ///
    /// # Safety
    /// The values must have this precision, and no plane may have a row in two pieces. Nothing else
    /// may write the columns that are read, and those that are written must be writable and the
    /// caller's alone.
    pub unsafe fn run(
        &self,
        ends: Ends<'_>,
        rest: Option<Plane<'_>>,
        (columns, end): (Range<usize>, usize),
        buffers: &mut Buffers,
    ) {
        let Buffers { lines, scratch, rows: [from, to], .. } = buffers;
        let (len, size) = (self.len(), self.vectors.precision.bytes());
        let (from, to) = (&mut from[..len], &mut to[..len]);
        let results = &self.results[usize::from(ends.is_forward)];
        let find = |plane, places, starts: &mut [RowStart]| match size {
            4 => find_rows::<f32>(plane, rest, &columns, places, starts),
            _ => find_rows::<f64>(plane, rest, &columns, places, starts),
        };
        find(ends.from, &self.positions, from);
        find(ends.to, results, to);

        let (width, tile) = (columns.len() * size, 2 * self.vectors.bytes());
        if width >= tile {
            let [read, written] = [ends.from, ends.to].map(|plane| rest.unwrap_or(plane).stride());
            let to_next_plane =
                [read, written].map(|stride| stride.wrapping_sub(end).wrapping_mul(size));
            let band = Band { width, to_edge: (end - columns.start) * size, to_next_plane };
            // SAFETY: the caller's, and `find_rows` has found these columns in every row.
            return unsafe { self.transform([from, to], band, lines, scratch) };
        }
        // Fewer columns than a tile has are transformed in a padded copy.
        let (lines, padded) = lines.split_at_mut(len * tile);
        let padded = &mut padded[..len * tile];
        padded.fill(0);
        let padded = padded.as_mut_ptr();
        let band = Band { width: tile, to_edge: usize::MAX, to_next_plane: [0; 2] };
        // SAFETY: as above, and the copy has a whole tile for each row.
        unsafe {
            for (place, row) in from.iter_mut().enumerate() {
                let copy = RowStart(padded.add(place * tile));
                copy_nonoverlapping(std::mem::replace(row, copy).0, copy.0, width);
            }
            self.transform([from, from], band, lines, scratch);
            from.iter().zip(to).for_each(|(copy, row)| copy_nonoverlapping(copy.0, row.0, width));
        }
    }

    /// # Safety
    /// The band must be at least one tile wide. It must be readable in each row of `from`, and
    /// writable and the caller's alone in each row of `to`.
    unsafe fn transform(
        &self,
        [from, to]: [&[RowStart]; 2],
        band: Band,
        lines: &mut [u8],
        scratch: &mut [u8],
    ) {
        let (len, inner) = (self.len(), self.fft.inner_radix());
        dispatch_packed!(self.vectors, V => {
            let (tile, twiddles) = (size_of::<Split<V>>(), self.twiddles.get::<V>());
            for start in (0..=band.width - tile).step_by(tile) {
                // The last tile overlaps the one before it, so both are read before either is written.
                let left = band.width - start - tile;
                let starts = &[start, start + left][..if (1..tile).contains(&left) { 2 } else { 1 }];
                let lines: &mut [Split<V>] = cast_slice_mut(&mut lines[..starts.len() * len * tile]);
                for (index, &start) in starts.iter().enumerate() {
                    let (tile, lines) = (band.tile(start, tile, 0), &mut lines[index * len..][..len]);
                    // SAFETY: the tile lies in the band.
                    unsafe {
                        match inner {
                            Some(2) => tile.first_pass::<V, 2>(from, lines),
                            Some(4) => tile.first_pass::<V, 4>(from, lines),
                            Some(_) => tile.first_pass::<V, 8>(from, lines),
                            None => {
                                for (value, &row) in lines.iter_mut().zip(from) {
                                    *value = tile.read(row);
                                }
                            }
                        }
                    }
                }
                self.fft.finish_forward(cast_slice_mut(lines), scratch);
                for (index, &start) in starts.iter().enumerate() {
                    let (tile, lines) = (band.tile(start, tile, 1), &lines[index * len..][..len]);
                    // SAFETY: the tile lies in the band.
                    unsafe {
                        match self.radix {
                            4 => tile.last_pass::<V, 4>(lines, twiddles, to),
                            8 => tile.last_pass::<V, 8>(lines, twiddles, to),
                            _ => {
                                for (&value, &row) in lines.iter().zip(to) {
                                    tile.write(value, row);
                                }
                            }
                        }
                    }
                }
            }
        });
    }
}

/// Puts the address at which each row has `columns` at the row's place in `starts`. The rows that
/// `plane` lacks come from `rest`.
///
/// # Panics
/// If some of those values are in neither.
fn find_rows<R>(
    plane: Plane<'_>,
    rest: Option<Plane<'_>>,
    columns: &Range<usize>,
    places: &[usize],
    starts: &mut [RowStart],
) {
    let mut take = |plane: Plane<'_>| {
        let mut found = 0;
        for part in plane.parts::<R>(0..places.len(), columns.clone()) {
            assert_eq!(part.columns, *columns, "an FFT's plane lacks some columns");
            found += part.rows.len();
            for (row, &place) in places[part.rows].iter().enumerate() {
                starts[place] = RowStart(part.first.wrapping_add(row * part.row_stride).cast());
            }
        }
        found
    };
    assert_eq!(take(rest.unwrap_or(plane)), places.len(), "an FFT's plane lacks some rows");
    if rest.is_some_and(|rest| !rest.is(plane)) {
        take(plane);
    }
}

/// The columns of one task. Everything is in bytes from the start of a row.
#[derive(Clone, Copy)]
struct Band {
    width: usize,
    /// Where the plane ends.
    to_edge: usize,
    /// From there to the start of the next plane, in the rows that are read and those that are
    /// written. It wraps around if it is negative.
    to_next_plane: [usize; 2],
}

impl Band {
    /// The tile of `bytes` at `start`. `side` is 0 for reading and 1 for writing.
    #[inline(always)]
    fn tile(self, start: usize, bytes: usize, side: usize) -> Tile {
        let ahead = start + TILES_AHEAD * bytes;
        let skip = if ahead < self.to_edge { 0 } else { self.to_next_plane[side] };
        Tile { start, ahead: ahead.wrapping_add(skip) }
    }
}

/// Where a tile lies, and what to prefetch, in bytes from the start of a row.
///
/// For its unsafe methods, the tile must be readable in each row that is read, and writable and the
/// caller's alone in each row that is written.
#[derive(Clone, Copy)]
struct Tile {
    start: usize,
    ahead: usize,
}

impl Tile {
    /// Where the tile's values of `row` lie. It also prefetches a later tile's.
    #[inline(always)]
    fn visit<V: Packed>(self, row: RowStart) -> *mut V {
        for line in 0..size_of::<Split<V>>().div_ceil(64) {
            prefetch(row.0.addr().wrapping_add(self.ahead).wrapping_add(64 * line));
        }
        row.0.wrapping_add(self.start).cast()
    }

    /// # Safety
    /// See [`Tile`].
    #[inline(always)]
    unsafe fn read<V: Packed>(self, row: RowStart) -> Split<V> {
        let place = self.visit::<V>(row);
        // SAFETY: the caller's.
        let [re, im] =
            unsafe { V::interleave(place.read_unaligned(), place.add(1).read_unaligned()) };
        Split { re, im }
    }

    /// # Safety
    /// See [`Tile`].
    #[inline(always)]
    unsafe fn write<V: Packed>(self, value: Split<V>, row: RowStart) {
        let (place, [low, high]) = (self.visit::<V>(row), V::interleave(value.re, value.im));
        // SAFETY: the caller's.
        unsafe {
            place.write_unaligned(low);
            place.add(1).write_unaligned(high);
        }
    }

    /// Reads the tile, and does the pass nearest to the points.
    ///
    /// # Safety
    /// See [`Tile`].
    #[inline(always)]
    unsafe fn first_pass<V: Packed, const R: usize>(
        self,
        rows: &[RowStart],
        lines: &mut [Split<V>],
    ) {
        for (values, rows) in lines.as_chunks_mut::<R>().0.iter_mut().zip(rows.as_chunks::<R>().0) {
            let mut x = [Split::zero(); R];
            for (x, &row) in x.iter_mut().zip(rows) {
                // SAFETY: the caller's.
                *x = unsafe { self.read(row) };
            }
            butterfly::<V, R, true>(&mut x);
            *values = x;
        }
    }

    /// Does the pass nearest to the spectrum, and writes the tile. `rows` has the rows of each
    /// butterfly together.
    ///
    /// # Safety
    /// See [`Tile`].
    #[inline(always)]
    unsafe fn last_pass<V: Packed, const R: usize>(
        self,
        lines: &[Split<V>],
        twiddles: &[[V::Real; 2]],
        rows: &[RowStart],
    ) {
        let step = lines.len() / R;
        let butterflies = (0..step).zip(twiddles.chunks_exact(R - 1)).zip(rows.as_chunks::<R>().0);
        for ((j, twiddles), rows) in butterflies {
            let mut x = [Split::zero(); R];
            for (point, x) in x.iter_mut().enumerate() {
                // SAFETY: j < step and point < R, and there are at least R * step values.
                *x = unsafe { *lines.get_unchecked(j + point * step) };
            }
            twiddled_butterfly::<V, R, true>(&mut x, twiddles);
            for (&x, &row) in x.iter().zip(rows) {
                // SAFETY: the caller's.
                unsafe { self.write(x, row) };
            }
        }
    }
}
