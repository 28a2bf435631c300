//! Synthesis by the recurrence: the sums of a tile and a few columns stay in registers while it runs
//! through all steps. The first columns make p as they go, and leave it in cache for the others.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{RecurrenceScratch, Recurrences, Sequence, TILE, advance};
use crate::kernels::legendre::{Bands, CELL, CellsOut};
use crate::kernels::prefetch::{Paced, Prefetcher};
use crate::kernels::simd::{Precision, Vector, dispatch, has_many_registers, prefetch};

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

/// A column's sums in one tile, for each vector of a cell.
type Sums<V> = [[V; TILE]; CELL];

impl Recurrences {
    /// Sums the series of some `waves` of one family, whose `panels` follow one another.
    pub fn synthesize(
        &self,
        waves: Range<usize>,
        mut panels: &[f64],
        mut out: CellsOut<'_, '_>,
        bands: &Bands,
        scratch: &mut RecurrenceScratch,
        prefetcher: &mut Prefetcher,
    ) {
        let (sequence, members) = self.family(waves, prefetcher);
        let (fields, len, pitch) = (out.places.len(), 4 * sequence.steps.len(), self.pitch());
        let (columns, width) = (members.len() * fields, TILE * self.vectors.cpu.lanes());
        let terms = scratch.terms.values(columns * len);
        for (member, terms) in members.iter().zip(terms.chunks_exact_mut(fields * len)) {
            let own = member.series.with(self.vectors);
            let (mut panel, rest) = panels.split_at(fields * own.words());
            panels = rest;
            if self.vectors.precision == Precision::F32 {
                let wide = scratch.panel.values(fields * member.series.size());
                own.convert::<f32, f64>(cast_slice(panel), member.series, wide);
                panel = wide;
            }
            dispatch!(self.vectors.cpu, V => member.make_terms::<V>(&self.values, panel, terms));
        }

        let lists = scratch.cells.values(if self.is_aligned { 0 } else { columns * CELL * pitch });
        // The tiles fill all but the two ends of each list.
        for list in lists.chunks_exact_mut(pitch) {
            list[..sequence.first_tile * width].fill(0.0);
            list[self.tiles * width..].fill(0.0);
        }
        let stored = scratch.p.values(sequence.steps.len() * width);
        dispatch!(self.vectors.cpu, V => {
            let mut sink = Sink { all: self, out: &mut out, lists: &mut *lists, fields };
            for (number, member) in members.iter().enumerate().filter(|_| self.is_aligned) {
                for block in bands.first_block(member.series.m)..sequence.first_tile * TILE {
                    (0..fields).for_each(|field| sink.put((number, field), block, [V::zero(); CELL]));
                }
            }
            let most = if has_many_registers::<V>() { MOST } else { 1 };
            let mut sums = [[[V::zero(); TILE]; CELL]; MOST];
            let pairs: usize = sequence.starts.iter().map(|start| (sequence.used - start).div_ceil(2)).sum();
            let groups = columns.div_ceil(most);
            let ahead = &mut Paced::new(prefetcher, groups * sequence.starts.len(), groups * pairs);
            for (live, &start) in sequence.starts.iter().enumerate() {
                let number = sequence.first_tile + live;
                let tile = Tile::<V> {
                    sequence,
                    start,
                    squares: vectors(&self.squares[number * width..]),
                    seeds: &sequence.seeds[2 * width * live..],
                    is_polar: number < self.polar_tiles,
                };
                // The member and the field of the next column.
                let mut next = (0, 0);
                for (index, terms) in terms.chunks(most * len).enumerate() {
                    let (count, mut places) = (most.min(columns - index * most), [next; MOST]);
                    for place in &mut places[..count] {
                        *place = next;
                        sink.prefetch::<V>(next, number * TILE);
                        next = if next.1 + 1 < fields { (next.0, next.1 + 1) } else { (next.0 + 1, 0) };
                    }
                    let work = (terms, cast_slice_mut(stored), &mut sums);
                    match (index, count) {
                        (0, 3) if most == MOST && columns == 3 => tile.sum::<3, ALONE>(work, ahead),
                        (0, 3) if most == MOST => tile.sum::<3, FIRST>(work, ahead),
                        (_, 3) if most == MOST => tile.sum::<3, LATER>(work, ahead),
                        (0, 2) if most == MOST => tile.sum::<2, ALONE>(work, ahead),
                        (_, 2) if most == MOST => tile.sum::<2, LATER>(work, ahead),
                        (0, _) if most == MOST || columns == 1 => tile.sum::<1, ALONE>(work, ahead),
                        (0, _) => tile.sum::<1, FIRST>(work, ahead),
                        (_, _) => tile.sum::<1, LATER>(work, ahead),
                    }
                    for (&place, [a, b, c, d]) in places[..count].iter().zip(&sums) {
                        let [even, odd] = self.factors_of(&members[place.0]);
                        let (even, odd) = (vectors::<V>(&even[number * width..]), vectors::<V>(&odd[number * width..]));
                        for i in 0..TILE {
                            let cell = [a[i] * even[i], b[i] * even[i], c[i] * odd[i], d[i] * odd[i]];
                            sink.put(place, number * TILE + i, cell);
                        }
                    }
                }
            }
        });
        if !self.is_aligned {
            for (number, lists) in lists.chunks_exact(fields * CELL * pitch).enumerate() {
                self.write_cells(
                    lists,
                    number,
                    &mut out,
                    bands.first_block(members[number].series.m),
                );
            }
        }
    }
}

/// Takes the sums of each vector of latitudes: into the cells if they are aligned, and else into lists.
struct Sink<'a, 'b, 'c> {
    all: &'a Recurrences,
    out: &'a mut CellsOut<'b, 'c>,
    lists: &'a mut [f64],
    fields: usize,
}

impl Sink<'_, '_, '_> {
    /// Stores to a tile's cells would stall, if they were not fetched while the sums are made.
    #[inline(always)]
    fn prefetch<V: Vector>(&mut self, (member, field): (usize, usize), first: usize) {
        if self.all.is_aligned {
            let place = self.out.places[field];
            let cells = self.all.cells_of::<V>(member, first, self.out);
            for block in 0..TILE {
                let cell = cells.as_ptr().wrapping_add(block * cells.len() + place).addr();
                (0..size_of::<[V; CELL]>()).step_by(64).for_each(|offset| prefetch(cell + offset));
            }
        }
    }

    #[inline(always)]
    fn put<V: Vector>(&mut self, (member, field): (usize, usize), vector: usize, cell: [V; CELL]) {
        if !self.all.is_aligned {
            let (column, pitch) = (member * self.fields + field, self.all.pitch());
            for part in 0..CELL {
                cell[part]
                    .store(&mut self.lists[(column * CELL + part) * pitch + vector * V::LANES..]);
            }
        } else if vector < self.all.block_places.len() {
            let place = self.out.places[field];
            self.all.cells_of(member, vector, self.out)[place] = cell;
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
    /// Sums some columns' `terms` times p into `out`. `stored` is p by pair of steps.
    #[inline(always)]
    fn sum<const COLUMNS: usize, const ROLE: Role>(
        &self,
        (terms, stored, out): (&[f64], &mut [[[V; TILE]; 2]], &mut [Sums<V>; MOST]),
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
        let mut p: [[V; TILE]; 2] = [vectors(self.seeds), vectors(&self.seeds[TILE * V::LANES..])];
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

#[inline(always)]
fn vectors<V: Vector>(values: &[f64]) -> [V; TILE] {
    [V::load(values), V::load(&values[V::LANES..])]
}
