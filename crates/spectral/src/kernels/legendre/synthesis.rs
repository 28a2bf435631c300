//! The matrix product from coefficients to latitudes.
#![allow(unsafe_code)]

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::table::Table;
use super::tiling::Tiling;
use super::{CELL, CellsOut};
use crate::kernels::prefetch::{Paced, PrefetchCursor, Prefetcher};
use crate::kernels::series::Series;
use crate::kernels::simd::{
    Packed, Vectors, dispatch_packed, finish_streaming, has_many_registers, prefetch,
};

/// Sums the series in `panel` at the latitudes from `first_block` on.
pub(super) fn synthesize(
    vectors: Vectors,
    series: Series,
    table: Table<'_>,
    panel: &[f64],
    out: CellsOut<'_, '_>,
    first_block: usize,
    prefetcher: &mut Prefetcher,
) {
    dispatch_packed!(vectors, V => synthesize_with::<V>(series, table, cast_slice(panel), out, first_block, prefetcher));
}

#[inline(always)]
fn synthesize_with<V: Packed>(
    series: Series,
    table: Table<'_>,
    panel: &[V::Real],
    out: CellsOut<'_, '_>,
    first_block: usize,
    prefetcher: &mut Prefetcher,
) {
    let CellsOut { pieces, width, places, are_far, are_large } = out;
    let is_aligned = |piece: &&mut [f64]| piece.as_ptr().addr().is_multiple_of(size_of::<V>());
    let streams = are_large && pieces.iter().all(is_aligned);
    let tiling = Tiling::new(places.len(), size_of::<[V; 2]>());
    let (strips, degrees) =
        (table.lengths.len() - first_block / 2, table.lengths.iter().sum::<usize>());
    let ahead = &mut Paced::new(prefetcher, strips * tiling.tiles, degrees / 2 * tiling.tiles);
    let mut blocks = pieces
        .iter_mut()
        .flat_map(|piece| cast_slice_mut::<f64, [V; CELL]>(piece).chunks_exact_mut(width));
    let mut values: &[V] = cast_slice(table.values);
    for (number, &degrees) in table.lengths.iter().enumerate() {
        let strip;
        (strip, values) = values.split_at(2 * degrees);
        let mut cells = [blocks.next().unwrap_or_default(), blocks.next().unwrap_or_default()];
        if number < first_block / 2 {
            continue;
        }
        let mut tile = Tile {
            series,
            strip: strip.as_chunks().0.as_chunks().0,
            start: (series.count.next_multiple_of(2).checked_sub(degrees))
                .expect("a strip has more degrees than its series"),
            next: tiling.after(strip),
            prefetches: are_far && !streams,
            streams,
        };
        for (fields, size) in tiling.groups() {
            let (panel, places) = (&panel[fields.start * series.size()..], &places[fields]);
            match size {
                3 => tile.run_all::<3>(panel, places, &mut cells, ahead),
                2 => tile.run_all::<2>(panel, places, &mut cells, ahead),
                _ => tile.run_all::<1>(panel, places, &mut cells, ahead),
            }
        }
    }
    if streams {
        finish_streaming();
    }
}

struct Tile<'a, V> {
    series: Series,
    /// `[pair of degrees][parity][block]`
    strip: &'a [[[V; 2]; 2]],
    start: usize,
    next: PrefetchCursor,
    /// Whether it asks for the cells that it will write.
    prefetches: bool,
    /// Whether it writes them past the caches. They are then aligned, and the caller finishes the streaming.
    streams: bool,
}

impl<V: Packed> Tile<'_, V> {
    /// Runs the tiles of the fields that go to `places`.
    #[inline(always)]
    fn run_all<const FIELDS: usize>(
        &mut self,
        panel: &[V::Real],
        places: &[usize],
        cells: &mut [&mut [[V; CELL]]; 2],
        ahead: &mut Paced<'_, V>,
    ) {
        for (tile, places) in places.as_chunks::<FIELDS>().0.iter().enumerate() {
            self.run(&panel[tile * FIELDS * self.series.size()..], places, cells, ahead);
        }
    }

    #[inline(always)]
    fn run<const FIELDS: usize>(
        &mut self,
        panel: &[V::Real],
        places: &[usize; FIELDS],
        cells: &mut [&mut [[V; CELL]]; 2],
        ahead: &mut Paced<'_, V>,
    ) {
        let Self { series, strip, start, .. } = *self;
        assert!(start + 2 * strip.len() <= series.padded && FIELDS * series.size() <= panel.len());
        let first = series.part(0) + start;
        // The cells two blocks on, which the next strip will write.
        for cells in cells.iter().filter(|_| self.prefetches) {
            let coming = cells.as_ptr().wrapping_add(2 * cells.len());
            for &place in places {
                for offset in (0..size_of::<[V; CELL]>()).step_by(64) {
                    prefetch(coming.wrapping_add(place).addr() + offset);
                }
            }
        }
        // Only AVX-512 has the registers for the sums of both parities at once.
        let (together, mut next) = (if has_many_registers::<V>() { 2 } else { 1 }, self.next);
        // The compiler would otherwise work out each address from the one before, in every step.
        let mut starts = [[panel.as_ptr(); 2]; FIELDS];
        for (field, starts) in starts.iter_mut().enumerate() {
            for (part, start) in starts.iter_mut().enumerate() {
                let at = first + field * series.size() + part * series.padded;
                *start = std::hint::black_box(start.wrapping_add(at));
            }
        }
        ahead.before_tile();
        for round in 0..2 / together {
            // `[field][vector of a cell][block]`
            let mut sums = [[[V::zero(); 2]; CELL]; FIELDS];
            for (pair, values) in strip.iter().enumerate() {
                ahead.in_short_loop();
                for turn in 0..together {
                    let ([left, right], k) = (values[round + turn], 2 * pair + round + turn);
                    next.fetch();
                    for (field, sums) in sums.iter_mut().enumerate() {
                        for part in 0..2 {
                            // SAFETY: `start + k` is below `padded`, so this lies in series `field`.
                            let coefficient = V::splat(unsafe { *starts[field][part].add(k) });
                            let sums = &mut sums[2 * turn + part];
                            *sums = [
                                left.mul_add(coefficient, sums[0]),
                                right.mul_add(coefficient, sums[1]),
                            ];
                        }
                    }
                }
            }
            let vectors = 2 * round..2 * (round + together);
            match self.streams {
                true => store::<V, FIELDS, true>(&sums, places, vectors, cells),
                false => store::<V, FIELDS, false>(&sums, places, vectors, cells),
            }
        }
        self.next = next;
    }
}

/// Writes the first few of each field's `sums` to some `vectors` of its cells. If it `STREAMS`, see
/// [`Tile::streams`].
#[inline(always)]
fn store<V: Packed, const FIELDS: usize, const STREAMS: bool>(
    sums: &[[[V; 2]; CELL]; FIELDS],
    places: &[usize; FIELDS],
    vectors: Range<usize>,
    cells: &mut [&mut [[V; CELL]]; 2],
) {
    for (&place, sums) in places.iter().zip(sums) {
        for (block, cells) in cells.iter_mut().enumerate() {
            let Some(cell) = cells.get_mut(place) else { continue };
            for (vector, sums) in cell[vectors.clone()].iter_mut().zip(sums) {
                match STREAMS {
                    // SAFETY: the cells are aligned, and each is written once before the streaming ends.
                    true => unsafe { sums[block].stream(vector) },
                    false => *vector = sums[block],
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This crate is built without overflow checks, so a plain subtraction would wrap.
    #[test]
    #[should_panic(expected = "more degrees than its series")]
    fn a_strip_that_is_longer_than_its_series_is_not_read() {
        let vectors = Vectors::of::<f64>(commlayer::simd::Cpu::SCALAR);
        let (series, mut cells) = (Series::new(2, 0, vectors), [0.0; 4 * CELL]);
        let table = Table { lengths: &[8], values: &[0.0; 32] };
        let pieces = &mut [&mut cells[..]];
        let out = CellsOut { pieces, width: 1, places: &[0], are_far: false, are_large: false };
        let (panel, prefetcher) = (vec![0.0; series.size()], &mut Prefetcher::default());
        synthesize(vectors, series, table, &panel, out, 0, prefetcher);
    }
}
