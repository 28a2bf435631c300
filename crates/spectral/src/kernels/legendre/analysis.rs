//! The matrix product from latitudes to coefficients.
#![allow(unsafe_code)]

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::table::Table;
use super::tiling::{Tiling, strips};
use super::{CELL, CellsIn};
use crate::kernels::prefetch::{Paced, PrefetchCursor, Prefetcher};
use crate::kernels::series::Series;
use crate::kernels::simd::{Packed, Vectors, dispatch_packed, has_many_registers};

/// Sums one wavenumber over the latitudes, overwriting all of `panel`.
pub(super) fn analyze(
    vectors: Vectors,
    series: Series,
    table: Table<'_>,
    input: CellsIn<'_>,
    panel: &mut [f64],
    prefetcher: &mut Prefetcher,
) {
    dispatch_packed!(vectors, V => analyze_with::<V>(series, table, input, cast_slice_mut(panel), prefetcher));
}

#[inline(always)]
fn analyze_with<V: Packed>(
    series: Series,
    table: Table<'_>,
    input: CellsIn<'_>,
    panel: &mut [V],
    prefetcher: &mut Prefetcher,
) {
    let (vectors, size) = (series.padded / V::LANES, series.size() / V::LANES);
    let (fields, count) = (panel.len() / size, strips(vectors, has_many_registers::<V>()).len());
    for guarded in panel.chunks_exact_mut(size) {
        (guarded[0], guarded[size - 1]) = (V::zero(), V::zero());
    }
    let tiling = Tiling::new(fields, size_of::<[V; 4]>());
    let first =
        input.chunks[..input.chunks.len() - 1].iter().take_while(|cells| cells.is_empty()).count();
    let (all_strips, all_blocks) =
        ((input.chunks.len() - first) * count, table.lengths.iter().sum::<usize>());
    let ahead = &mut Paced::new(prefetcher, all_strips * tiling.tiles, all_blocks * tiling.tiles);
    let mut values: &[V] = cast_slice(table.values);
    for (chunk, lengths) in table.lengths.chunks_exact(count).enumerate().skip(first) {
        let cells: &[[V; CELL]] = cast_slice(input.chunks[chunk]);
        // The same chunk of the next wavenumber has about the same size, unlike the next chunk.
        let next = input.following.get(chunk).unwrap_or(&input.chunks[chunk]);
        let fetches = if has_many_registers::<V>() { fields } else { tiling.tiles };
        let steps = lengths.iter().sum::<usize>() * fetches * V::LANES / 2;
        let mut next_cells = PrefetchCursor::over(next, steps);
        for (own, &blocks) in strips(vectors, has_many_registers::<V>()).zip(lengths) {
            let (width, adds) = (own.len(), chunk > first);
            let strip;
            (strip, values) = values.split_at(blocks * width * V::LANES);
            let cells = &cells[cells.len() - blocks * fields..];
            let mut tiles = Tiles {
                strip,
                cells,
                fields,
                vectors,
                adds,
                next_strip: tiling.after(strip),
                next_cells,
            };
            let out = &mut panel[1 + own.start..];
            for (fields, size) in tiling.groups() {
                match (size, width) {
                    (3, 4) if has_many_registers::<V>() => tiles.run::<3, 4>(fields, out, ahead),
                    (2, 4) if has_many_registers::<V>() => tiles.run::<2, 4>(fields, out, ahead),
                    (_, 4) if has_many_registers::<V>() => tiles.run::<1, 4>(fields, out, ahead),
                    (3, 3) if has_many_registers::<V>() => tiles.run::<3, 3>(fields, out, ahead),
                    (2, 3) if has_many_registers::<V>() => tiles.run::<2, 3>(fields, out, ahead),
                    (_, 3) if has_many_registers::<V>() => tiles.run::<1, 3>(fields, out, ahead),
                    (3, 2) => tiles.run::<3, 2>(fields, out, ahead),
                    (2, 2) => tiles.run::<2, 2>(fields, out, ahead),
                    (_, 2) => tiles.run::<1, 2>(fields, out, ahead),
                    (3, _) => tiles.run::<3, 1>(fields, out, ahead),
                    (2, _) => tiles.run::<2, 1>(fields, out, ahead),
                    (_, _) => tiles.run::<1, 1>(fields, out, ahead),
                }
            }
            next_cells = tiles.next_cells;
        }
    }
}

struct Tiles<'a, V> {
    strip: &'a [V],
    /// `[block][field]`
    cells: &'a [[V; CELL]],
    fields: usize,
    /// The vectors in each part of a series.
    vectors: usize,
    /// Whether the sums go on from an earlier chunk's.
    adds: bool,
    next_strip: PrefetchCursor,
    next_cells: PrefetchCursor,
}

impl<V: Packed> Tiles<'_, V> {
    /// Runs the tiles of some fields. Successive degrees are even and odd in turn, so a vector of them
    /// meets a repeated pair.
    #[inline(always)]
    fn run<const FIELDS: usize, const WIDTH: usize>(
        &mut self,
        own: Range<usize>,
        out: &mut [V],
        ahead: &mut Paced<'_, V>,
    ) {
        let Self { strip, cells, fields, vectors, adds, mut next_strip, mut next_cells } = *self;
        let (size, blocks) = (2 * vectors + 2, strip.len() / (WIDTH * V::LANES));
        assert!(own.end <= fields && cells.len() == blocks * fields);
        assert!(
            (own.end - 1) * size + vectors + WIDTH <= out.len() && own.len().is_multiple_of(FIELDS)
        );
        for first in own.step_by(FIELDS) {
            let out = out.as_mut_ptr().wrapping_add(first * size);
            let at = |list: usize| {
                out.wrapping_add(list / 2 * size + list % 2 * vectors).cast::<[V; WIDTH]>()
            };
            let mut sums = [[[V::zero(); WIDTH]; 2]; FIELDS];
            if adds {
                for (list, sums) in sums.as_flattened_mut().iter_mut().enumerate() {
                    // SAFETY: `out` has these vectors of both parts, up to the last field.
                    *sums = unsafe { *at(list) };
                }
            }
            ahead.before_tile();
            let mut block = cells.as_ptr().wrapping_add(first);
            for square in strip.chunks_exact(WIDTH * V::LANES) {
                ahead.in_long_loop();
                // SAFETY: each of the strip's blocks has the cells of all fields.
                let cells = unsafe { &*block.cast::<[[V; CELL]; FIELDS]>() };
                block = block.wrapping_add(fields);
                for (pair, latitudes) in square.chunks_exact(2 * WIDTH).enumerate() {
                    next_cells.fetch_lines(if has_many_registers::<V>() { FIELDS } else { 1 });
                    // One fetch for every four vectors, on the whole.
                    for _ in 0..(WIDTH + pair % 2) / 2 {
                        next_strip.fetch();
                    }
                    for turn in 0..2 {
                        for (cell, sums) in cells.iter().zip(&mut sums) {
                            for (part, sums) in sums.iter_mut().enumerate() {
                                let both = V::splat_pair(
                                    cell[2 * part + turn].lanes().as_chunks().0[pair],
                                );
                                for (vector, sum) in sums.iter_mut().enumerate() {
                                    *sum = latitudes[turn * WIDTH + vector].mul_add(both, *sum);
                                }
                            }
                        }
                    }
                }
            }
            for (list, sums) in sums.as_flattened().iter().enumerate() {
                // SAFETY: as above.
                unsafe { *at(list) = *sums };
            }
        }
        (self.next_strip, self.next_cells) = (next_strip, next_cells);
    }
}
