//! Synthesis by the recurrence: the sums of a tile and a few columns stay in registers while it runs
//! through all steps. The first columns make p as they go, and leave it in cache for the others.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::sink::Sink;
use super::weights::Terms;
use super::{Member, RecurrenceScratch, Recurrences, STRIDE, Sequence, TILE, advance, load_tile};
use crate::kernels::legendre::{Bands, CELL, CellsOut};
use crate::kernels::prefetch::{Paced, Prefetcher};
use crate::kernels::scratch::Scratch;
use crate::kernels::simd::{Precision, Vector, dispatch, has_many_registers, keep_order};

/// What a kernel does about p.
type Role = u8;
/// It makes p for itself alone.
const ALONE: Role = 0;
/// It makes p, and stores it for the other columns.
const FIRST: Role = 1;
/// It reads what the first columns have stored.
const LATER: Role = 2;

/// The most columns that one kernel sums.
const MOST: usize = 3;

/// p in one tile, at the steps of a stride.
type Stride<V> = [[V; TILE]; STRIDE];

impl Recurrences {
    /// Sums the series of some `waves` of one family, whose `panels` follow one another.
    pub fn synthesize(
        &self,
        waves: Range<usize>,
        panels: &[f64],
        out: CellsOut<'_, '_>,
        bands: &Bands,
        scratch: &mut RecurrenceScratch,
        prefetcher: &mut Prefetcher,
    ) {
        let (sequence, members) = self.family(waves, prefetcher);
        let (columns, cpu) = (members.len() * out.places.len(), self.vectors.cpu);
        let terms = scratch.terms.values(columns * 4 * sequence.steps.len());
        let terms: &mut [Terms] = cast_slice_mut(terms);
        self.make_terms(members, out.places.len(), panels, terms, &mut scratch.panel);
        let stored = scratch.p.values(sequence.steps.len() * TILE * cpu.lanes());
        let room = (&mut scratch.cells, &mut scratch.columns);
        let mut sink = Sink::new((self, bands), members, sequence.first_tile, out, room);
        dispatch!(cpu, V => {
            self.sum_tiles::<V>(sequence, (terms, columns), cast_slice_mut(stored), &mut sink, prefetcher);
        });
        sink.finish();
    }

    /// Fills `terms`, as `[stride][column]`, from the `panels` of some `members` of this many `fields`.
    fn make_terms(
        &self,
        members: &[Member],
        fields: usize,
        mut panels: &[f64],
        terms: &mut [Terms],
        wide: &mut Scratch,
    ) {
        let columns = members.len() * fields;
        for (number, member) in members.iter().enumerate() {
            let own = member.series.with(self.vectors);
            let (mut panel, rest) = panels.split_at(fields * own.words());
            panels = rest;
            if self.vectors.precision == Precision::F32 {
                let wide = wide.values(fields * member.series.size());
                own.convert::<f32, f64>(cast_slice(panel), member.series, wide);
                panel = wide;
            }
            dispatch!(self.vectors.cpu, V => for field in 0..fields {
                let series = &panel[field * member.series.size()..];
                member.make_terms::<V>(&self.values, series, &mut terms[number * fields + field..], columns);
            });
        }
    }

    /// Sums the `terms` of so many `columns` in each tile that is not negligible.
    #[inline(always)]
    fn sum_tiles<V: Vector>(
        &self,
        sequence: Sequence<'_>,
        (terms, columns): (&[Terms], usize),
        stored: &mut [Stride<V>],
        sink: &mut Sink<'_, '_, '_>,
        prefetcher: &mut Prefetcher,
    ) {
        let (most, width) = (if has_many_registers::<V>() { MOST } else { 1 }, TILE * V::LANES);
        let (Sequence { starts, steps, .. }, groups) = (sequence, columns.div_ceil(most));
        let strides: usize = starts.iter().map(|start| (steps.len() - start) / STRIDE).sum();
        let ahead = &mut Paced::new(prefetcher, groups * starts.len(), groups * strides);
        for (live, &start) in starts.iter().enumerate() {
            let number = sequence.first_tile + live;
            let tile = Tile::<V> {
                number,
                steps: sequence.steps[start..].as_chunks().0,
                terms: &terms[start / STRIDE * columns..],
                columns,
                squares: load_tile(&self.squares[number * width..]),
                seeds: &sequence.seeds[2 * width * live..][..2 * width],
                is_polar: number < self.polar_tiles,
            };
            for group in 0..groups {
                let (first, count) = (group * most, most.min(columns - group * most));
                sink.prefetch::<V>(first..first + count, number);
                let work = (first, &mut *stored, &mut *sink);
                match (group, count) {
                    (0, 3) if most == MOST && columns == 3 => tile.sum::<3, ALONE>(work, ahead),
                    (0, 3) if most == MOST => tile.sum::<3, FIRST>(work, ahead),
                    (_, 3) if most == MOST => tile.sum::<3, LATER>(work, ahead),
                    (0, 2) if most == MOST => tile.sum::<2, ALONE>(work, ahead),
                    (_, 2) if most == MOST => tile.sum::<2, LATER>(work, ahead),
                    (0, _) if most == MOST || columns == 1 => tile.sum::<1, ALONE>(work, ahead),
                    (0, _) => tile.sum::<1, FIRST>(work, ahead),
                    (_, _) => tile.sum::<1, LATER>(work, ahead),
                }
            }
        }
    }
}

/// The sequence at one tile of latitudes, from its first step on.
struct Tile<'a, V> {
    number: usize,
    steps: &'a [[[f64; 3]; STRIDE]],
    /// `[stride][column]`
    terms: &'a [Terms],
    columns: usize,
    squares: [V; TILE],
    seeds: &'a [f64],
    is_polar: bool,
}

impl<V: Vector> Tile<'_, V> {
    /// Sums the terms times p of some columns, from the `first` on.
    #[inline(always)]
    fn sum<const COLUMNS: usize, const ROLE: Role>(
        &self,
        (first, stored, sink): (usize, &mut [Stride<V>], &mut Sink<'_, '_, '_>),
        ahead: &mut Paced<'_, V>,
    ) {
        let (steps, stored) = (self.steps, &mut stored[..self.steps.len()]);
        // The two latest values of p take turns, so that they need not trade registers.
        let mut p: [[V; TILE]; 2] =
            [load_tile(self.seeds), load_tile(&self.seeds[TILE * V::LANES..])];
        let mut sums = [[[V::zero(); TILE]; CELL]; COLUMNS];
        ahead.before_tile();
        for index in 0..steps.len() {
            let terms = &self.terms[first + index * self.columns..][..COLUMNS];
            ahead.in_short_loop();
            for step in 0..STRIDE {
                let turn = step % 2;
                match ROLE {
                    FIRST => stored[index][step] = p[turn],
                    LATER => p[turn] = stored[index][step],
                    _ => {}
                }
                if ROLE != LATER {
                    keep_order();
                    let step = &steps[index][step];
                    let factors =
                        [V::splat(step[0]), V::splat(step[1 + usize::from(self.is_polar)])];
                    for i in 0..TILE {
                        p[1 - turn][i] =
                            advance(self.squares[i], factors, p[turn][i], p[1 - turn][i]);
                    }
                }
                for column in 0..COLUMNS {
                    keep_order();
                    for part in 0..CELL {
                        let term = V::splat(terms[column][part % 2][2 * step + part / 2]);
                        for i in 0..TILE {
                            sums[column][part][i] = p[turn][i].mul_add(term, sums[column][part][i]);
                        }
                    }
                }
            }
        }
        sink.put(first, self.number, &sums);
    }
}
