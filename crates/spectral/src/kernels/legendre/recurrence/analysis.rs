//! Analysis by the recurrence: the sums of a few steps and columns stay in registers while it runs
//! through the latitudes, where p has been stored for those steps.
//!
//! A vector of cells has the even and the odd part of each latitude side by side, and meets p twice
//! over. Each pair of lanes has its own sum, and the pairs are added up at the end.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::weights::GUARD;
use super::{RecurrenceScratch, Recurrences, STRIDE, Sequence, TILE, advance};
use crate::kernels::legendre::{Bands, CellsIn};
use crate::kernels::prefetch::{Paced, Prefetcher};
use crate::kernels::simd::{Precision, Vector, dispatch, has_many_registers, keep_order};

/// This many latitudes go through all steps together, so that their values stay in cache.
const LATITUDES_PER_SWEEP: usize = 256;

impl Recurrences {
    /// Sums some `waves` of one family over the latitudes, overwriting all of their `panels`, which
    /// follow one another and have this many `fields`.
    pub fn analyze(
        &self,
        (waves, fields): (Range<usize>, usize),
        input: CellsIn<'_>,
        mut panels: &mut [f64],
        bands: &Bands,
        scratch: &mut RecurrenceScratch,
        prefetcher: &mut Prefetcher,
    ) {
        let (sequence, members) = self.family(waves, prefetcher);
        for cells in input.following {
            prefetcher.add(cells.as_ptr(), cells.len());
        }
        let (cpu, columns) = (self.vectors.cpu, members.len() * fields);
        let (pitch, len) = (2 * self.pitch(), 2 * (sequence.steps.len() + GUARD));
        let lists = scratch.cells.values(columns * 2 * pitch);
        let chunks = input.chunks.chunks_exact(bands.chunks.len());
        let first = sequence.first_tile * TILE * cpu.lanes();
        for ((member, chunks), lists) in
            members.iter().zip(chunks).zip(lists.chunks_exact_mut(fields * 2 * pitch))
        {
            let factors = &self.factor_pairs[usize::from(member.is_neighbor())];
            self.read_cells(chunks, bands, factors, first, lists);
        }

        let terms = scratch.terms.values(columns * 2 * len);
        let places = scratch.p.values(self.pitch() * (STRIDE + 2));
        dispatch!(cpu, V => {
            V::slice_mut(terms).fill(V::zero());
            let sweeps = Sweeps { all: self, sequence, lists, columns };
            const STEPS: usize = if has_many_registers::<V>() { 4 } else { 2 };
            sweeps.run::<V, STEPS>(cast_slice_mut(places), terms, prefetcher);
        });

        for (member, terms) in members.iter().zip(terms.chunks_exact(fields * 2 * len)) {
            let own = member.series.with(self.vectors);
            let (panel, rest) = panels.split_at_mut(fields * own.words());
            panels = rest;
            let is_single = self.vectors.precision == Precision::F32;
            let wide =
                scratch.panel.values(if is_single { fields * member.series.size() } else { 0 });
            let sums = if is_single { &mut *wide } else { &mut *panel };
            dispatch!(cpu, V => member.collect_terms::<V>(&self.values, terms, sums));
            if is_single {
                member.series.convert::<f64, f32>(wide, own, cast_slice_mut(panel));
            }
        }
    }
}

/// The recurrence at one vector of latitudes, between two groups of steps. It starts with p at the
/// steps of the last group.
type Place<V> = [V; STRIDE + 2];
/// Where it has p at the next step, and the variable of the recurrence.
const COMING: usize = STRIDE;
const SQUARE: usize = STRIDE + 1;

/// The sums of a family's cells times its sequence.
struct Sweeps<'a> {
    all: &'a Recurrences,
    sequence: Sequence<'a>,
    /// `[column][real or imaginary][latitude][even or odd]`
    lists: &'a [f64],
    columns: usize,
}

impl Sweeps<'_> {
    /// Adds the sums to `terms`, taking `G` steps at a time.
    #[inline(always)]
    fn run<V: Vector, const G: usize>(
        &self,
        places: &mut [Place<V>],
        terms: &mut [f64],
        prefetcher: &mut Prefetcher,
    ) {
        let &Self { all, sequence, columns, .. } = self;
        let (first, end, squares) =
            (sequence.first_tile * TILE, all.tiles * TILE, V::slice(&all.squares));
        let tiles = places[first..end].as_chunks_mut::<TILE>().0.iter_mut();
        for (tile, (places, seeds)) in
            tiles.zip(V::slice(sequence.seeds).chunks_exact(2 * TILE)).enumerate()
        {
            for i in 0..TILE {
                places[i][SQUARE] = zip_halves(squares[first + tile * TILE + i]);
                (places[i][COMING], places[i][G - 1]) =
                    (zip_halves(seeds[i]), zip_halves(seeds[TILE + i]));
            }
        }

        let groups = &sequence.steps.as_chunks::<G>().0[..sequence.used.div_ceil(G)];
        let (len, pitch) = (2 * (sequence.steps.len() + GUARD), all.pitch() / V::LANES);
        let lists: &[[V; 2]] = V::slice(self.lists).as_chunks().0;
        let per_sweep = LATITUDES_PER_SWEEP / V::LANES;
        let visits: usize = sequence.starts.iter().map(|start| groups.len() - start / G).sum();
        let (calls, turns) = (groups.len() * (end - first).div_ceil(per_sweep), visits * TILE);
        let ahead =
            &mut Paced::new(prefetcher, calls * columns.div_ceil(3), turns * columns.div_ceil(3));
        // Sweeps are counted from the equator, so that only the one nearest the pole is short.
        for sweep_end in (first + 1..=end).rev().step_by(per_sweep) {
            let sweep_start = sweep_end.saturating_sub(per_sweep);
            // The groups between the starts of two tiles all have the same live vectors.
            for (waiting, &start) in sequence.starts.iter().enumerate().rev() {
                let until =
                    waiting.checked_sub(1).map_or(groups.len(), |tile| sequence.starts[tile] / G);
                let live = sweep_start.max(first + waiting * TILE)..sweep_end;
                if live.is_empty() {
                    continue;
                }
                let polar = (all.polar_tiles * TILE).saturating_sub(live.start);
                let places = &mut places[live.clone()];
                // The tile that starts here has only its seeds so far.
                if live.start == first + waiting * TILE {
                    for (at, place) in places.iter_mut().enumerate().take(TILE) {
                        move_on(place, &groups[start / G], at < polar);
                    }
                }
                for group in start / G..until {
                    // The last columns make p for the next group, while they wait for their sums.
                    let next = (&groups[(group + 1).min(groups.len() - 1)], polar);
                    for column in (0..columns).step_by(3) {
                        let lists = (&lists[2 * column * pitch + live.start..], pitch);
                        let terms = (&mut terms[2 * column * len + GUARD + 2 * G * group..], len);
                        match columns - column {
                            1 => integrate::<V, G, 2>(places, lists, terms, Some(next), ahead),
                            2 => integrate::<V, G, 4>(places, lists, terms, Some(next), ahead),
                            3 => integrate::<V, G, 6>(places, lists, terms, Some(next), ahead),
                            _ => integrate::<V, G, 6>(places, lists, terms, None, ahead),
                        }
                    }
                }
            }
        }
    }
}

/// Moves a `place` on by some `steps`.
#[inline(always)]
fn move_on<V: Vector, const G: usize>(place: &mut Place<V>, steps: &[[f64; 3]; G], is_polar: bool) {
    let (mut p, mut before) = (place[COMING], place[G - 1]);
    for step in 0..G {
        // With few registers, those that the sums leave free hold the factors of only one step.
        if !has_many_registers::<V>() {
            keep_order();
        }
        let factors = [V::splat(steps[step][0]), V::splat(steps[step][1 + usize::from(is_polar)])];
        place[step] = p;
        (before, p) = (p, advance(place[SQUARE], factors, p, before));
    }
    place[COMING] = p;
}

/// For each of `G` steps, adds the sums of p times `LISTS` lists of cells to as many lists of terms.
/// Each kind of list comes with the distance from one to the next. It then moves the `places` on by the
/// `next` steps, which come with the number of polar places.
#[inline(always)]
fn integrate<V: Vector, const G: usize, const LISTS: usize>(
    places: &mut [Place<V>],
    (cells, pitch): (&[[V; 2]], usize),
    (terms, len): (&mut [f64], usize),
    next: Option<(&[[f64; 3]; G], usize)>,
    ahead: &mut Paced<'_, V>,
) {
    let (mut sums, mut lists) = ([[V::zero(); G]; LISTS], [cells; LISTS]);
    for list in 0..LISTS {
        lists[list] = &cells[list * pitch..][..places.len()];
    }
    ahead.before_tile();
    for at in 0..places.len() {
        ahead.in_short_loop();
        for half in 0..2 {
            keep_order();
            let mut p = [V::zero(); G];
            for step in 0..G {
                p[step] = V::interleave(places[at][step], places[at][step])[half];
            }
            for list in 0..LISTS {
                for step in 0..G {
                    sums[list][step] = p[step].mul_add(lists[list][at][half], sums[list][step]);
                }
            }
        }
        if let Some((steps, polar)) = next {
            keep_order();
            move_on(&mut places[at], steps, at < polar);
        }
    }
    for list in 0..LISTS {
        let terms = V::slice_mut(&mut terms[list * len..][..2 * G]);
        for vector in 0..2 * G / V::LANES {
            terms[vector] = terms[vector] + add_pairs(&sums[list][vector * V::LANES / 2..]);
        }
    }
}

/// For each of the first `rows`, of which it takes half as many as there are lanes: the sum of the
/// even lanes, and that of the odd ones.
#[inline(always)]
fn add_pairs<V: Vector>(rows: &[V]) -> V {
    #[inline(always)]
    fn fold<V: Vector>(a: V, b: V) -> V {
        let [low, high] = V::zip(a, b);
        low + high
    }
    zip_halves(match V::LANES {
        8 => fold(fold(rows[0], rows[2]), fold(rows[1], rows[3])),
        4 => fold(rows[0], rows[1]),
        _ => rows[0],
    })
}

/// The lanes of the lower and of the upper half in turn. [`Vector::interleave`] then gives each half
/// with its lanes doubled, which is cheaper than [`Vector::zip`].
#[inline(always)]
fn zip_halves<V: Vector>(vector: V) -> V {
    let [low, high] = V::zip(vector, vector);
    V::interleave(low, high)[0]
}
