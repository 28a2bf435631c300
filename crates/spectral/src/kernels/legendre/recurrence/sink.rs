//! Takes the sums of synthesis into a family's cells.
//!
//! If each block of cells is a vector of a tile, the sums go there directly. Otherwise they go into
//! lists by latitude, `[column][vector of a cell]`, which are copied to the cells at the end.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::{Member, Recurrences, TILE, load_tile};
use crate::kernels::legendre::{Bands, CELL, CellsOut};
use crate::kernels::scratch::Scratch;
use crate::kernels::simd::{self, Vector, convert, dispatch_packed, prefetch};

/// A column's sums in one tile, for each vector of a cell.
pub(super) type Sums<V> = [[V; TILE]; CELL];

/// What does not change from one tile to the next.
#[derive(Clone, Copy)]
pub(super) struct Column {
    /// The piece of its wavenumber's first band.
    piece: usize,
    place: usize,
    is_neighbor: bool,
}

pub(super) struct Sink<'a, 'b, 'c> {
    all: &'a Recurrences,
    bands: &'a Bands,
    members: &'a [Member],
    columns: &'a [Column],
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
        (scratch, columns): (&'a mut Scratch, &'a mut Vec<Column>),
    ) -> Self {
        let (lanes, places) = (all.vectors.cpu.lanes(), out.places);
        columns.clear();
        for (number, member) in members.iter().enumerate() {
            let (piece, is_neighbor) = (number * bands.sizes.len(), member.is_neighbor());
            columns.extend(places.iter().map(|&place| Column { piece, place, is_neighbor }));
        }
        let lists =
            scratch.values(if all.is_aligned { 0 } else { columns.len() * CELL * all.pitch() });
        for list in lists.chunks_exact_mut(all.pitch()) {
            list[..first_tile * TILE * lanes].fill(0.0);
            list[all.tiles * TILE * lanes..].fill(0.0);
        }
        let mut sink = Self { all, bands, members, columns, out, lists };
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

    /// Stores to a tile's cells would stall, if they were not fetched while the sums are made.
    #[inline(always)]
    pub fn prefetch<V: Vector>(&self, columns: Range<usize>, tile: usize) {
        if self.all.is_aligned && self.out.are_far {
            let ((band, number), width) = (self.all.block_places[tile * TILE], self.out.width);
            for column in &self.columns[columns] {
                let cells = self.out.pieces[column.piece + band].as_ptr().cast::<[V; CELL]>();
                for block in number..number + TILE {
                    let cell = cells.wrapping_add(block * width + column.place).addr();
                    (0..size_of::<[V; CELL]>())
                        .step_by(64)
                        .for_each(|offset| prefetch(cell + offset));
                }
            }
        }
    }

    /// Takes the `sums` in one `tile` of the columns from `first` on, and applies their factors.
    #[inline(always)]
    pub fn put<V: Vector, const N: usize>(
        &mut self,
        first: usize,
        tile: usize,
        sums: &[Sums<V>; N],
    ) {
        let (all, columns, width) = (self.all, &self.columns[first..first + N], self.out.width);
        let mut cells = [[[V::zero(); CELL]; N]; TILE];
        for number in 0..N {
            let [even, odd] = &all.factors[usize::from(columns[number].is_neighbor)];
            let first = tile * TILE * V::LANES;
            let factors: [[V; TILE]; 2] = [
                load_tile(&even[first..first + TILE * V::LANES]),
                load_tile(&odd[first..first + TILE * V::LANES]),
            ];
            for vector in 0..TILE * CELL {
                let (i, part) = (vector / CELL, vector % CELL);
                cells[i][number][part] = sums[number][part][i] * factors[part / 2][i];
            }
        }
        if !all.is_aligned {
            for vector in 0..TILE * N * CELL {
                let (i, list) = (vector % TILE, vector / TILE);
                let start = (first * CELL + list) * all.pitch() + (tile * TILE + i) * V::LANES;
                cells[i][list / CELL][list % CELL].store(&mut self.lists[start..]);
            }
            return;
        }
        self.put_block(columns, tile * TILE, &cells[0], width);
        self.put_block(columns, tile * TILE + 1, &cells[1], width);
    }

    #[inline(always)]
    fn put_block<V: Vector, const N: usize>(
        &mut self,
        columns: &[Column],
        block: usize,
        cells: &[[V; CELL]; N],
        width: usize,
    ) {
        let Some(&(band, block)) = self.all.block_places.get(block) else { return };
        for number in 0..N {
            let Column { piece, place, .. } = columns[number];
            V::slice_mut(self.out.pieces[piece + band]).as_chunks_mut().0[block * width + place] =
                cells[number];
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
