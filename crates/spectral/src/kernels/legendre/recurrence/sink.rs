//! Takes the sums of synthesis into a family's cells.
//!
//! If each block of cells is a vector of a tile, the sums go there directly. Otherwise they go into
//! lists by latitude, `[column][vector of a cell]`, which are copied to the cells at the end.

use bytemuck::cast_slice_mut;

use super::{Member, Recurrences, TILE, load_tile};
use crate::kernels::legendre::{Bands, CELL, CellsOut};
use crate::kernels::scratch::Scratch;
use crate::kernels::simd::{self, Vector, convert, dispatch_packed, prefetch};

/// A column's sums in one tile, for each vector of a cell.
pub(super) type Sums<V> = [[V; TILE]; CELL];

#[derive(Clone, Copy, Default)]
pub(super) struct Column {
    member: usize,
    field: usize,
}

pub(super) struct Sink<'a, 'b, 'c> {
    all: &'a Recurrences,
    bands: &'a Bands,
    members: &'a [Member],
    out: CellsOut<'b, 'c>,
    lists: &'a mut [f64],
}

impl<'a, 'b, 'c> Sink<'a, 'b, 'c> {
    /// Clears what the tiles from `first_tile` on will not fill.
    pub fn new(
        (all, bands): (&'a Recurrences, &'a Bands),
        members: &'a [Member],
        first_tile: usize,
        out: CellsOut<'b, 'c>,
        scratch: &'a mut Scratch,
    ) -> Self {
        let (lanes, places) = (all.vectors.cpu.lanes(), out.places);
        let count = if all.is_aligned { 0 } else { members.len() * places.len() * CELL };
        let lists = scratch.values(count * all.pitch());
        for list in lists.chunks_exact_mut(all.pitch()) {
            list[..first_tile * TILE * lanes].fill(0.0);
            list[all.tiles * TILE * lanes..].fill(0.0);
        }
        let mut sink = Self { all, bands, members, out, lists };
        for (number, member) in members.iter().enumerate().filter(|_| all.is_aligned) {
            for block in bands.first_block(member.series.m)..bands.blocks().min(first_tile * TILE) {
                let cells = sink.block(number, block);
                places
                    .iter()
                    .for_each(|place| cells[place * CELL * lanes..][..CELL * lanes].fill(0.0));
            }
        }
        sink
    }

    /// The cells of all fields in one block of a `member`.
    #[inline(always)]
    fn block(&mut self, member: usize, block: usize) -> &mut [f64] {
        let (band, number) = self.all.block_places[block];
        let len = self.out.width * CELL * self.all.vectors.cpu.lanes();
        &mut self.out.pieces[member * self.bands.sizes.len() + band][number * len..][..len]
    }

    #[inline(always)]
    pub fn after(&self, Column { member, field }: Column) -> Column {
        match field + 1 < self.out.places.len() {
            true => Column { member, field: field + 1 },
            false => Column { member: member + 1, field: 0 },
        }
    }

    /// Stores to a tile's cells would stall, if they were not fetched while the sums are made.
    #[inline(always)]
    pub fn prefetch<V: Vector>(&mut self, column: Column, tile: usize) {
        if self.all.is_aligned && self.out.are_far {
            let place = self.out.places[column.field];
            let cells: &mut [[V; CELL]] = cast_slice_mut(self.block(column.member, tile * TILE));
            for block in 0..TILE {
                let cell = cells.as_ptr().wrapping_add(block * cells.len() + place).addr();
                (0..size_of::<[V; CELL]>()).step_by(64).for_each(|offset| prefetch(cell + offset));
            }
        }
    }

    /// Takes a column's `sums` in one `tile`, and applies their factors.
    #[inline(always)]
    pub fn put<V: Vector>(&mut self, column: Column, tile: usize, [a, b, c, d]: &Sums<V>) {
        let (all, first) = (self.all, tile * TILE * V::LANES);
        let [even, odd] = all.factors_of(&self.members[column.member]);
        let (even, odd) = (load_tile::<V>(&even[first..]), load_tile::<V>(&odd[first..]));
        for i in 0..TILE {
            let cell = [a[i] * even[i], b[i] * even[i], c[i] * odd[i], d[i] * odd[i]];
            if !all.is_aligned {
                let list = (column.member * self.out.places.len() + column.field) * CELL;
                for part in 0..CELL {
                    let start = (list + part) * all.pitch() + first + i * V::LANES;
                    cell[part].store(&mut self.lists[start..]);
                }
            } else if tile * TILE + i < self.bands.blocks() {
                let place = self.out.places[column.field];
                cast_slice_mut(self.block(column.member, tile * TILE + i))[place] = cell;
            }
        }
    }

    /// Copies the lists, if there are any, to the blocks that each member reaches.
    pub fn finish(mut self) {
        let (all, bands, members, places) = (self.all, self.bands, self.members, self.out.places);
        let (lists, pitch) = (std::mem::take(&mut self.lists), all.pitch());
        for (number, lists) in lists.chunks_exact(places.len() * CELL * pitch).enumerate() {
            let first_block = bands.first_block(members[number].series.m);
            dispatch_packed!(all.vectors, V => for block in first_block..bands.blocks() {
                let cells: &mut [[V; CELL]] = cast_slice_mut(self.block(number, block));
                for (lists, &place) in lists.chunks_exact(CELL * pitch).zip(places) {
                    for part in 0..CELL {
                        let cell = simd::Packed::lanes_mut(&mut cells[place][part]);
                        convert(&lists[part * pitch + bands.block_starts[block]..][..cell.len()], cell);
                    }
                }
            });
        }
    }
}
