//! Analysis by the recurrence: the sums of a few steps stay in registers while it runs through the
//! latitudes. Each lane has its own sum, and the lanes are added up at the end.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::{
    ALONE, FIRST, LATER, RecurrenceScratch, Recurrences, Role, Wave, advance, tile_vectors,
};
use crate::kernels::legendre::{CELL, CellsIn};
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::simd::{MAX_LANES, Precision, Vector, dispatch};

/// This many latitudes go through all steps together, so that their values stay in cache.
const LATITUDES_PER_SWEEP: usize = 512;

impl Recurrences {
    /// Sums over the latitudes, overwriting all of `panel`.
    pub fn analyze(
        &self,
        wave: usize,
        input: CellsIn<'_>,
        panel: &mut [f64],
        scratch: &mut RecurrenceScratch,
        prefetcher: &mut Prefetcher,
    ) {
        let wave = self.wave(wave, prefetcher);
        for cells in input.following {
            prefetcher.add(cells.as_ptr(), cells.len());
        }
        let (own, mut wide) = (wave.series.with(self.vectors), std::mem::take(&mut scratch.panel));
        let (fields, is_single) =
            (panel.len() / own.words(), self.vectors.precision == Precision::F32);
        let sums = if is_single { wide.values(fields * wave.series.size()) } else { &mut *panel };
        dispatch!(self.vectors.cpu, V => match V::LANES {
            8 => self.analyze_with::<V, 4>(wave, input, sums, scratch, prefetcher),
            _ => self.analyze_with::<V, 2>(wave, input, sums, scratch, prefetcher),
        });
        if is_single {
            wave.series.convert::<f64, f32>(wide.contents(), own, cast_slice_mut(panel));
        }
        scratch.panel = wide;
    }

    /// It takes `G` steps at a time.
    #[inline(always)]
    fn analyze_with<V: Vector, const G: usize>(
        &self,
        wave: Wave<'_>,
        input: CellsIn<'_>,
        panel: &mut [f64],
        scratch: &mut RecurrenceScratch,
        prefetcher: &mut Prefetcher,
    ) {
        let (fields, pitch) = (panel.len() / wave.series.size(), self.pitch());
        let (per_tile, len) = (tile_vectors(V::LANES), MAX_LANES + wave.own.len());
        let (first, end) = (wave.first_tile * per_tile, self.tiles * per_tile);
        let cells = scratch.cells.values(fields * CELL * pitch);
        self.read_cells(input, first * V::LANES, cells);
        let terms = scratch.terms.values(fields * 2 * len);
        V::slice_mut(terms).fill(V::zero());
        let (coming, stored) =
            cast_slice_mut::<f64, V>(scratch.p.values((G + 1) * end * V::LANES)).split_at_mut(end);
        let stored = stored.as_chunks_mut::<G>().0;
        for (tile, seeds) in V::slice(wave.seeds).chunks_exact(2 * per_tile).enumerate() {
            for vector in 0..per_tile {
                let at = first + tile * per_tile + vector;
                (coming[at], stored[at][G - 1]) = (seeds[vector], seeds[per_tile + vector]);
            }
        }

        let (squares, polar_end) = (V::slice(&self.squares), self.polar_tiles * per_tile);
        let mut state = State { squares, coming, stored, polar_end };
        let groups = wave.steps.as_chunks::<G>().0;
        prefetcher.spread(groups.len() * fields);
        // Sweeps are counted from the equator, so that only the one nearest the pole is short.
        for sweep_end in (first + 1..=end).rev().step_by(LATITUDES_PER_SWEEP / V::LANES) {
            let sweep_start = sweep_end.saturating_sub(LATITUDES_PER_SWEEP / V::LANES);
            let mut waiting = wave.starts.len();
            for (group, steps) in groups.iter().enumerate() {
                while waiting > 0 && wave.starts[waiting - 1] <= group * G {
                    waiting -= 1;
                }
                let live = sweep_start.max(first + waiting * per_tile)..sweep_end;
                if live.is_empty() {
                    continue;
                }
                for field in 0..fields {
                    prefetcher.step();
                    let cells = &cells[field * CELL * pitch..][..CELL * pitch];
                    let sums = match field {
                        _ if fields == 1 => state.integrate::<ALONE>(steps, cells, live.clone()),
                        0 => state.integrate::<FIRST>(steps, cells, live.clone()),
                        _ => state.integrate::<LATER>(steps, cells, live.clone()),
                    };
                    let start = 2 * field * len + MAX_LANES + 2 * G * group;
                    add_lanes(&sums, 0, V::slice_mut(&mut terms[start..][..2 * G]));
                    add_lanes(&sums, 1, V::slice_mut(&mut terms[start + len..][..2 * G]));
                }
            }
        }
        collect_terms::<V>(wave, terms, panel);
    }
}

/// The recurrence at every vector of latitudes, between two groups of steps.
struct State<'a, V, const G: usize> {
    squares: &'a [V],
    /// p at the next step.
    coming: &'a mut [V],
    /// p at the last `G` steps. A single field keeps only the very last.
    stored: &'a mut [[V; G]],
    /// The vectors before this one are polar.
    polar_end: usize,
}

impl<V: Vector, const G: usize> State<'_, V, G> {
    /// For each of `steps`: the sums of one field's `cells` times p, over the `live` vectors.
    #[inline(always)]
    fn integrate<const ROLE: Role>(
        &mut self,
        steps: &[[f64; 3]; G],
        cells: &[f64],
        live: Range<usize>,
    ) -> [[V; CELL]; G] {
        let mut sums = [[V::zero(); CELL]; G];
        let (cells, pitch) = (V::slice(cells), cells.len() / (CELL * V::LANES));
        let middle =
            if ROLE == LATER { live.start } else { self.polar_end.clamp(live.start, live.end) };
        for b in [2, 1] {
            let zone = if b == 2 { live.start..middle } else { middle..live.end };
            if zone.is_empty() {
                continue;
            }
            let (mut factors, mut parts) = ([[V::zero(); 2]; G], [cells; CELL]);
            for step in 0..G {
                factors[step] = [V::splat(steps[step][0]), V::splat(steps[step][b])];
            }
            let (start, count) = (zone.start, zone.len());
            for part in 0..CELL {
                parts[part] = &cells[part * pitch + start..][..count];
            }
            let (squares, coming) =
                (&self.squares[start..][..count], &mut self.coming[start..][..count]);
            let stored = &mut self.stored[start..][..count];
            for at in 0..count {
                let (mut p, mut before) = (coming[at], stored[at][G - 1]);
                let values = [parts[0][at], parts[1][at], parts[2][at], parts[3][at]];
                let square = squares[at];
                for step in 0..G {
                    if ROLE == LATER {
                        p = stored[at][step];
                    } else if ROLE == FIRST || step == G - 1 {
                        stored[at][step] = p;
                    }
                    for part in 0..CELL {
                        sums[step][part] = p.mul_add(values[part], sums[step][part]);
                    }
                    (before, p) = (p, advance(square, factors[step], p, before));
                }
                if ROLE != LATER {
                    coming[at] = p;
                }
            }
        }
        sums
    }
}

/// Adds the lanes of the real (0) or imaginary (1) `sums` to `terms`, in the order of the degrees.
#[inline(always)]
fn add_lanes<V: Vector, const G: usize>(sums: &[[V; CELL]; G], part: usize, terms: &mut [V]) {
    for vector in 0..2 * G / V::LANES {
        let mut rows = [V::zero(); MAX_LANES];
        for lane in 0..V::LANES {
            let degree = vector * V::LANES + lane;
            rows[lane] = sums[degree / 2][2 * (degree % 2) + part];
        }
        // Each round halves the rows, and the partial sums that each degree has in them.
        fold_rows(&mut rows, V::LANES / 2, true);
        fold_rows(&mut rows, V::LANES / 4, false);
        fold_rows(&mut rows, V::LANES / 8, false);
        terms[vector] = terms[vector] + rows[0];
    }
}

/// Merges each of the first `half` rows with the one `half` further on.
#[inline(always)]
fn fold_rows<V: Vector>(rows: &mut [V; MAX_LANES], half: usize, is_first: bool) {
    for row in 0..half {
        let (a, b) = (rows[row], rows[row + half]);
        let [low, high] = if is_first { V::interleave(a, b) } else { V::zip(a, b) };
        rows[row] = low + high;
    }
}

/// From each field's integrals against p, which have a vector of zeros in front, to its series.
#[inline(always)]
fn collect_terms<V: Vector>(wave: Wave<'_>, terms: &[f64], panel: &mut [f64]) {
    let (series, len) = (wave.series, MAX_LANES + wave.own.len());
    let (own, next) = (V::slice(wave.own), V::slice(&wave.next[MAX_LANES - 2..]));
    for (field, terms) in panel.chunks_exact_mut(series.size()).zip(terms.chunks_exact(2 * len)) {
        V::zero().store(field);
        V::zero().store(&mut field[series.part(2)..]);
        for (part, terms) in terms.chunks_exact(len).enumerate() {
            let values = V::slice_mut(&mut field[series.part(part)..][..series.padded]);
            let pairs = V::slice(&terms[MAX_LANES..]).iter().zip(V::slice(&terms[MAX_LANES - 2..]));
            for (value, ((&own, &next), (&term, &below))) in
                values.iter_mut().zip(own.iter().zip(next).zip(pairs))
            {
                *value = own.mul_add(term, next * below);
            }
        }
    }
}
