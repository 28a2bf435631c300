//! Synthesis by the recurrence: the sums of a tile and a few columns stay in registers while it runs
//! through all steps. The first columns make p as they go, and leave it in cache for the others.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::sink::{Column, Sink, Sums};
use super::{Member, RecurrenceScratch, Recurrences, Sequence, TILE, advance, load_tile};
use crate::kernels::legendre::{Bands, CELL, CellsOut};
use crate::kernels::prefetch::{Paced, Prefetcher};
use crate::kernels::scratch::Scratch;
use crate::kernels::simd::{Precision, Vector, dispatch, has_many_registers};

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

/// p in one tile, at two successive steps.
type TwoSteps<V> = [[V; TILE]; 2];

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
        self.make_terms(members, out.places.len(), panels, terms, &mut scratch.panel);
        let stored = scratch.p.values(sequence.steps.len() * TILE * cpu.lanes());
        let mut sink =
            Sink::new((self, bands), members, sequence.first_tile, out, &mut scratch.cells);
        dispatch!(cpu, V => {
            self.sum_tiles::<V>(sequence, (terms, columns), stored, &mut sink, prefetcher);
        });
        sink.finish();
    }

    /// Fills `terms` from the `panels` of some `members`, which have this many `fields`.
    fn make_terms(
        &self,
        members: &[Member],
        fields: usize,
        mut panels: &[f64],
        terms: &mut [f64],
        wide: &mut Scratch,
    ) {
        let len = terms.len() / members.len();
        for (member, terms) in members.iter().zip(terms.chunks_exact_mut(len)) {
            let own = member.series.with(self.vectors);
            let (mut panel, rest) = panels.split_at(fields * own.words());
            panels = rest;
            if self.vectors.precision == Precision::F32 {
                let wide = wide.values(fields * member.series.size());
                own.convert::<f32, f64>(cast_slice(panel), member.series, wide);
                panel = wide;
            }
            dispatch!(self.vectors.cpu, V => member.make_terms::<V>(&self.values, panel, terms));
        }
    }

    /// Sums the `terms` of so many `columns` in each tile that is not negligible.
    #[inline(always)]
    fn sum_tiles<V: Vector>(
        &self,
        sequence: Sequence<'_>,
        (terms, columns): (&[f64], usize),
        stored: &mut [f64],
        sink: &mut Sink<'_, '_, '_>,
        prefetcher: &mut Prefetcher,
    ) {
        let (most, width) = (if has_many_registers::<V>() { MOST } else { 1 }, TILE * V::LANES);
        let (Sequence { starts, used, .. }, groups) = (sequence, columns.div_ceil(most));
        let pairs: usize = starts.iter().map(|start| (used - start).div_ceil(2)).sum();
        let ahead = &mut Paced::new(prefetcher, groups * starts.len(), groups * pairs);
        let mut sums = [[[V::zero(); TILE]; CELL]; MOST];
        for (live, &start) in starts.iter().enumerate() {
            let number = sequence.first_tile + live;
            let tile = Tile::<V> {
                sequence,
                start,
                squares: load_tile(&self.squares[number * width..]),
                seeds: &sequence.seeds[2 * width * live..],
                is_polar: number < self.polar_tiles,
            };
            let mut next = Column::default();
            for (group, terms) in terms.chunks(most * 4 * sequence.steps.len()).enumerate() {
                let (count, mut own) = (most.min(columns - group * most), [next; MOST]);
                for column in &mut own[..count] {
                    (*column, next) = (next, sink.after(next));
                    sink.prefetch::<V>(*column, number);
                }
                let work = (terms, cast_slice_mut(stored), &mut sums);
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
                for (&column, sums) in own[..count].iter().zip(&sums) {
                    sink.put(column, number, sums);
                }
            }
        }
    }
}

/// The sequence at one tile of latitudes.
struct Tile<'a, V> {
    sequence: Sequence<'a>,
    start: usize,
    squares: [V; TILE],
    seeds: &'a [f64],
    is_polar: bool,
}

impl<V: Vector> Tile<'_, V> {
    /// Sums some columns' `terms` times p into `out`.
    #[inline(always)]
    fn sum<const COLUMNS: usize, const ROLE: Role>(
        &self,
        (terms, stored, out): (&[f64], &mut [TwoSteps<V>], &mut [Sums<V>; MOST]),
        ahead: &mut Paced<'_, V>,
    ) {
        // Two steps go at a time, so that the two latest values of p need not trade registers.
        let Sequence { steps, used, .. } = self.sequence;
        let len = 2 * steps.len();
        let steps = steps[self.start..used.next_multiple_of(2)].as_chunks::<2>().0;
        let mut lists: [[&[[f64; 4]]; 2]; COLUMNS] = [[&[]; 2]; COLUMNS];
        for (number, list) in lists.as_flattened_mut().iter_mut().enumerate() {
            *list = &terms[number * len + 2 * self.start..].as_chunks().0[..steps.len()];
        }
        let stored = &mut stored[..steps.len()];
        let mut p: TwoSteps<V> = [load_tile(self.seeds), load_tile(&self.seeds[TILE * V::LANES..])];
        let mut sums = [[[V::zero(); TILE]; CELL]; COLUMNS];
        ahead.before_tile();
        for index in 0..steps.len() {
            ahead.in_short_loop();
            for turn in 0..2 {
                match ROLE {
                    FIRST => stored[index][turn] = p[turn],
                    LATER => p[turn] = stored[index][turn],
                    _ => {}
                }
                if ROLE != LATER {
                    let step = &steps[index][turn];
                    let factors =
                        [V::splat(step[0]), V::splat(step[1 + usize::from(self.is_polar)])];
                    for i in 0..TILE {
                        p[1 - turn][i] =
                            advance(self.squares[i], factors, p[turn][i], p[1 - turn][i]);
                    }
                }
                for column in 0..COLUMNS {
                    for part in 0..CELL {
                        let term = V::splat(lists[column][part % 2][index][2 * turn + part / 2]);
                        for i in 0..TILE {
                            sums[column][part][i] = p[turn][i].mul_add(term, sums[column][part][i]);
                        }
                    }
                }
            }
        }
        out[..COLUMNS].copy_from_slice(&sums);
    }
}
