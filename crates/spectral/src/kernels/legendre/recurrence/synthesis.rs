//! Synthesis by the recurrence: a tile's sums stay in registers while it runs through all steps.

use bytemuck::{cast_slice, cast_slice_mut};

use super::{ALONE, FIRST, LATER, RecurrenceScratch, Recurrences, Role, Wave, advance};
use crate::kernels::legendre::{CELL, CellsOut};
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::simd::{MAX_LANES, Precision, Vector, dispatch, has_many_registers};

/// How many runs of memory are prefetched before a sum, if none are during it.
const RUNS_PER_SUM: usize = 3;

impl Recurrences {
    /// Sums the series in `panel` at the latitudes from `first_block` on.
    pub fn synthesize(
        &self,
        wave: usize,
        panel: &[f64],
        out: CellsOut<'_, '_>,
        first_block: usize,
        scratch: &mut RecurrenceScratch,
        prefetcher: &mut Prefetcher,
    ) {
        let wave = self.wave(wave, prefetcher);
        let (mut panel, mut wide) = (panel, std::mem::take(&mut scratch.panel));
        if self.vectors.precision == Precision::F32 {
            let values = wide.values(out.places.len() * wave.series.size());
            wave.series.with(self.vectors).convert::<f32, f64>(
                cast_slice(panel),
                wave.series,
                values,
            );
            panel = values;
        }
        dispatch!(self.vectors.cpu, V => match V::LANES {
            8 => self.synthesize_with::<V, 4>(wave, panel, out, first_block, scratch, prefetcher),
            _ => self.synthesize_with::<V, 2>(wave, panel, out, first_block, scratch, prefetcher),
        });
        scratch.panel = wide;
    }

    #[inline(always)]
    fn synthesize_with<V: Vector, const W: usize>(
        &self,
        wave: Wave<'_>,
        panel: &[f64],
        mut out: CellsOut<'_, '_>,
        first_block: usize,
        scratch: &mut RecurrenceScratch,
        prefetcher: &mut Prefetcher,
    ) {
        let (fields, len, width) = (out.places.len(), wave.own.len(), W * V::LANES);
        let terms = scratch.terms.values(fields * 2 * len);
        make_terms::<V>(wave, panel, terms);
        let stored: &mut [V] = cast_slice_mut(scratch.p.values(wave.steps.len() * width));
        let (pitch, places, blocks) = (self.pitch(), out.places, self.block_places.len());
        let shifted = scratch.cells.values(if self.is_aligned { 0 } else { fields * CELL * pitch });
        // The tiles fill all but the two ends of each list.
        for list in shifted.chunks_exact_mut(pitch) {
            list[..wave.first_tile * width].fill(0.0);
            list[self.tiles * width..].fill(0.0);
        }
        for block in (first_block..blocks.min(wave.first_tile * W)).filter(|_| self.is_aligned) {
            let cells = self.cells_of::<V>(block, &mut out);
            places.iter().for_each(|&place| cells[place] = [V::zero(); CELL]);
        }

        for live in 0..wave.starts.len() {
            let number = wave.first_tile + live;
            let own_blocks = first_block.max(number * W)..blocks.min(number * W + W);
            if self.is_aligned && !own_blocks.is_empty() {
                // Stores to these would stall, if they were not fetched while the sums are made.
                let cells = self.cells_of::<V>(own_blocks.start, &mut out);
                prefetcher.add_first(cells.as_ptr(), own_blocks.len() * cells.len());
            }
            let tile = Tile::<V, W> {
                wave,
                start: wave.starts[live],
                squares: vectors(&self.squares[number * width..]),
                sines: &self.sines[number * width..],
                seeds: &wave.seeds[2 * width * live..],
                is_polar: number < self.polar_tiles,
            };
            for (field, terms) in terms.chunks_exact(2 * len).enumerate() {
                let sums = match field {
                    _ if fields == 1 => tile.sum::<ALONE>(terms, stored, prefetcher),
                    0 => tile.sum::<FIRST>(terms, stored, prefetcher),
                    _ => tile.sum::<LATER>(terms, stored, prefetcher),
                };
                for (block, &cell) in (number * W..).zip(&sums) {
                    if !self.is_aligned {
                        for part in 0..CELL {
                            cell[part].store(
                                &mut shifted[(field * CELL + part) * pitch + block * V::LANES..],
                            );
                        }
                    } else if own_blocks.contains(&block) {
                        self.cells_of(block, &mut out)[places[field]] = cell;
                    }
                }
            }
        }

        if !self.is_aligned {
            self.write_cells(shifted, out, first_block);
        }
    }
}

/// From each field's coefficients to the terms that multiply p(k / 2), or x times that.
#[inline(always)]
fn make_terms<V: Vector>(wave: Wave<'_>, panel: &[f64], terms: &mut [f64]) {
    let (series, len) = (wave.series, wave.own.len());
    let (own, next) = (V::slice(&wave.own[..series.padded]), V::slice(&wave.next[MAX_LANES..]));
    for (field, terms) in panel.chunks_exact(series.size()).zip(terms.chunks_exact_mut(2 * len)) {
        for (part, terms) in terms.chunks_exact_mut(len).enumerate() {
            let (terms, values) = (V::slice_mut(terms), &field[series.part(part)..]);
            let pairs = V::slice(values).iter().zip(V::slice(&values[2..]));
            for (term, ((&own, &next), (&value, &above))) in
                terms.iter_mut().zip(own.iter().zip(next).zip(pairs))
            {
                *term = own.mul_add(value, next * above);
            }
            if V::LANES < MAX_LANES {
                terms[own.len()..].fill(V::zero());
            }
        }
    }
}

/// The recurrence at `W` vectors of latitudes.
struct Tile<'a, V, const W: usize> {
    wave: Wave<'a>,
    start: usize,
    squares: [V; W],
    sines: &'a [f64],
    seeds: &'a [f64],
    is_polar: bool,
}

impl<V: Vector, const W: usize> Tile<'_, V, W> {
    /// The cells that sum one field's `terms` times p. `stored` is p as `[step][vector]`.
    #[inline(always)]
    fn sum<const ROLE: Role>(
        &self,
        terms: &[f64],
        stored: &mut [V],
        prefetcher: &mut Prefetcher,
    ) -> [[V; CELL]; W] {
        // Two steps go at a time, so that the two latest values of p need not trade registers.
        let steps = self.wave.steps[self.start..].as_chunks::<2>().0;
        let (real, imaginary) = terms.split_at(terms.len() / 2);
        let real = &real[2 * self.start..].as_chunks::<4>().0[..steps.len()];
        let imaginary = &imaginary[2 * self.start..].as_chunks::<4>().0[..steps.len()];
        let stored = &mut stored.as_chunks_mut::<W>().0.as_chunks_mut::<2>().0[..steps.len()];
        let mut p: [[V; W]; 2] = [vectors(self.seeds), vectors(&self.seeds[W * V::LANES..])];
        let mut sums = [[V::zero(); W]; CELL];
        // With few registers, a branch in the loop makes the compiler keep the sums in memory.
        for _ in 0..if has_many_registers::<V>() { 0 } else { RUNS_PER_SUM } {
            prefetcher.next_run();
        }
        for index in 0..steps.len() {
            if has_many_registers::<V>() {
                prefetcher.next_run();
            }
            for turn in 0..2 {
                match ROLE {
                    FIRST => stored[index][turn] = p[turn],
                    LATER => p[turn] = stored[index][turn],
                    _ => {}
                }
                for part in 0..CELL {
                    let terms = if part % 2 == 0 { real } else { imaginary };
                    let term = V::splat(terms[index][2 * turn + part / 2]);
                    for vector in 0..W {
                        sums[part][vector] = p[turn][vector].mul_add(term, sums[part][vector]);
                    }
                }
                if ROLE != LATER {
                    let step = &steps[index][turn];
                    let factors =
                        [V::splat(step[0]), V::splat(step[1 + usize::from(self.is_polar)])];
                    for vector in 0..W {
                        p[1 - turn][vector] = advance(
                            self.squares[vector],
                            factors,
                            p[turn][vector],
                            p[1 - turn][vector],
                        );
                    }
                }
            }
        }
        let (mut cells, sines) = ([[V::zero(); CELL]; W], vectors::<V, W>(self.sines));
        for vector in 0..W {
            let sine = sines[vector];
            cells[vector] =
                [sums[0][vector], sums[1][vector], sums[2][vector] * sine, sums[3][vector] * sine];
        }
        cells
    }
}

#[inline(always)]
fn vectors<V: Vector, const W: usize>(values: &[f64]) -> [V; W] {
    let mut vectors = [V::zero(); W];
    vectors.copy_from_slice(V::slice(&values[..W * V::LANES]));
    vectors
}
