//! Analysis by the recurrence: the sums of a few steps stay in registers while it runs through the
//! latitudes. Each lane has its own sum, and the lanes are added up at the end.

use bytemuck::cast_slice_mut;

use super::{
    ALONE, FIRST, LATER, RecurrenceScratch, Recurrences, Role, STRIDE, Wave, advance, tile_vectors,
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
        let places = scratch.p.values(end * size_of::<Place<V>>() / size_of::<f64>());
        let (places, squares) = (cast_slice_mut::<f64, Place<V>>(places), V::slice(&self.squares));
        for (tile, seeds) in V::slice(wave.seeds).chunks_exact(2 * per_tile).enumerate() {
            for vector in 0..per_tile {
                let at = first + tile * per_tile + vector;
                (places[at][SQUARE], places[at][COMING]) = (squares[at], seeds[vector]);
                places[at][G - 1] = seeds[per_tile + vector];
            }
        }

        let groups = wave.steps.as_chunks::<G>().0;
        prefetcher.spread(groups.len() * fields);
        // Sweeps are counted from the equator, so that only the one nearest the pole is short.
        for sweep_end in (first + 1..=end).rev().step_by(LATITUDES_PER_SWEEP / V::LANES) {
            let sweep_start = sweep_end.saturating_sub(LATITUDES_PER_SWEEP / V::LANES);
            // The groups between the starts of two tiles all have the same live vectors.
            for (waiting, &start) in wave.starts.iter().enumerate().rev() {
                let until =
                    waiting.checked_sub(1).map_or(groups.len(), |tile| wave.starts[tile] / G);
                let live = sweep_start.max(first + waiting * per_tile)..sweep_end;
                if live.is_empty() {
                    continue;
                }
                let polar = (self.polar_tiles * per_tile).clamp(live.start, live.end) - live.start;
                let (places, stretch) = (&mut places[live.clone()], start / G..until);
                let of_field = |field: usize| {
                    let (mut parts, all) =
                        ([squares; CELL], V::slice(&cells[field * CELL * pitch..]));
                    for part in 0..CELL {
                        parts[part] = &all[part * pitch / V::LANES + live.start..][..live.len()];
                    }
                    parts
                };
                if fields == 1 {
                    let (parts, (real, imaginary)) = (of_field(0), terms.split_at_mut(len));
                    let [real, imaginary] = [real, imaginary].map(|part| {
                        part[MAX_LANES + 2 * G * stretch.start..].chunks_exact_mut(2 * G)
                    });
                    for ((steps, real), imaginary) in
                        groups[stretch].iter().zip(real).zip(imaginary)
                    {
                        prefetcher.step();
                        let sums = integrate::<V, G, ALONE>(steps, places, polar, parts);
                        add_lanes(&sums, 0, V::slice_mut(real));
                        add_lanes(&sums, 1, V::slice_mut(imaginary));
                    }
                    continue;
                }
                for group in stretch {
                    for field in 0..fields {
                        prefetcher.step();
                        let sums = match field {
                            0 => {
                                integrate::<V, G, FIRST>(&groups[group], places, polar, of_field(0))
                            }
                            _ => {
                                integrate::<V, G, LATER>(&groups[group], places, 0, of_field(field))
                            }
                        };
                        let start = 2 * field * len + MAX_LANES + 2 * G * group;
                        add_lanes(&sums, 0, V::slice_mut(&mut terms[start..][..2 * G]));
                        add_lanes(&sums, 1, V::slice_mut(&mut terms[start + len..][..2 * G]));
                    }
                }
            }
        }
        collect_terms::<V>(wave, terms, panel);
    }
}

/// The recurrence at one vector of latitudes, between two groups of steps. It starts with p at the
/// steps of the last group, of which a single field keeps only the very last.
type Place<V> = [V; STRIDE + 2];
/// Where it has p at the next step, and the variable of the recurrence.
const COMING: usize = STRIDE;
const SQUARE: usize = STRIDE + 1;

/// For each of `steps`: the sums of the `parts` of one field's cells times p, over all `places`. The
/// first `polar` of those are in polar tiles.
#[inline(always)]
fn integrate<V: Vector, const G: usize, const ROLE: Role>(
    steps: &[[f64; 3]; G],
    places: &mut [Place<V>],
    polar: usize,
    parts: [&[V]; CELL],
) -> [[V; CELL]; G] {
    let (mut sums, count) = ([[V::zero(); CELL]; G], places.len());
    let parts = [&parts[0][..count], &parts[1][..count], &parts[2][..count], &parts[3][..count]];
    for (b, zone) in [(2, 0..polar.min(count)), (1, polar..count)] {
        let mut factors = [[V::zero(); 2]; G];
        for step in 0..G {
            factors[step] = [V::splat(steps[step][0]), V::splat(steps[step][b])];
        }
        for at in zone {
            let place = &mut places[at];
            let (mut p, mut before, square) = (place[COMING], place[G - 1], place[SQUARE]);
            let values = [parts[0][at], parts[1][at], parts[2][at], parts[3][at]];
            for step in 0..G {
                if ROLE == LATER {
                    p = place[step];
                } else if ROLE == FIRST || step == G - 1 {
                    place[step] = p;
                }
                for part in 0..CELL {
                    sums[step][part] = p.mul_add(values[part], sums[step][part]);
                }
                (before, p) = (p, advance(square, factors[step], p, before));
            }
            if ROLE != LATER {
                place[COMING] = p;
            }
        }
    }
    sums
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
