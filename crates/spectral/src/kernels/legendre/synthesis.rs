//! The matrix product from coefficients to latitudes.
#![allow(unsafe_code)]

use bytemuck::{cast_slice, cast_slice_mut};

use super::table::Table;
use super::tiling::Tiling;
use super::{CELL, CellsOut};
use crate::kernels::prefetch::{Paced, PrefetchCursor, Prefetcher};
use crate::kernels::series::Series;
use crate::kernels::simd::{Packed, Vectors, dispatch_packed, has_many_registers, prefetch};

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
    let CellsOut { pieces, width, places, are_far } = out;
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
            are_far,
        };
        for (field, count) in tiling.iter() {
            let (panel, places) = (&panel[field * series.size()..], &places[field..]);
            match count {
                3 => tile.run::<3>(panel, places, &mut cells, ahead),
                2 => tile.run::<2>(panel, places, &mut cells, ahead),
                _ => tile.run::<1>(panel, places, &mut cells, ahead),
            }
        }
    }
}

struct Tile<'a, V> {
    series: Series,
    /// `[pair of degrees][parity][block]`
    strip: &'a [[[V; 2]; 2]],
    start: usize,
    next: PrefetchCursor,
    /// As [`CellsOut::are_far`].
    are_far: bool,
}

impl<V: Packed> Tile<'_, V> {
    #[inline(always)]
    fn run<const FIELDS: usize>(
        &mut self,
        panel: &[V::Real],
        places: &[usize],
        cells: &mut [&mut [[V; CELL]]; 2],
        ahead: &mut Paced<'_, V>,
    ) {
        let Self { series, strip, start, .. } = *self;
        assert!(start + 2 * strip.len() <= series.padded && FIELDS * series.size() <= panel.len());
        let (places, first) = (&places[..FIELDS], series.part(0) + start);
        // The cells two blocks on, which the next strip will write.
        for cells in cells.iter().filter(|_| self.are_far) {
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
            for (block, cells) in cells.iter_mut().enumerate() {
                for (&place, sums) in places.iter().zip(&sums) {
                    if let Some(cell) = cells.get_mut(place) {
                        for vector in 0..2 * together {
                            cell[2 * round + vector] = sums[vector][block];
                        }
                    }
                }
            }
        }
        self.next = next;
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
        let out = CellsOut { pieces: &mut [&mut cells], width: 1, places: &[0], are_far: false };
        let (panel, prefetcher) = (vec![0.0; series.size()], &mut Prefetcher::default());
        synthesize(vectors, series, table, &panel, out, 0, prefetcher);
    }
}
