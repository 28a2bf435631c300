//! What halos and reductions need to know of any of the ways to share out a grid.

use std::ops::Range;

use commlayer::Comm;

use crate::{Blocks, Boxes, Decomposition, Mosaic, Region};

/// A box of cells: its levels, rows and columns.
pub(crate) type Cuboid = [Range<usize>; 3];

/// A box of one tile, and its owner. Unless the ranks cut the levels, it has the one level 0.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub rank: usize,
    /// Its place among the rank's blocks.
    pub slot: usize,
    pub tile: usize,
    pub cells: Cuboid,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Domain<'a> {
    Rectangles(&'a Decomposition),
    Boxes(&'a Boxes),
    Blocks(&'a Blocks),
}

impl<'a> Domain<'a> {
    pub fn comm(self) -> &'a Comm {
        match self {
            Self::Rectangles(cells) => cells.comm(),
            Self::Boxes(boxes) => boxes.comm(),
            Self::Blocks(blocks) => blocks.comm(),
        }
    }

    pub fn mosaic(self) -> Mosaic {
        match self {
            Self::Rectangles(cells) => cells.grid().into(),
            Self::Boxes(boxes) => boxes.slab().grid().into(),
            Self::Blocks(blocks) => blocks.mosaic().clone(),
        }
    }

    /// The pieces of a rank, in the order of its arrays.
    pub fn pieces_of(self, rank: usize) -> impl Iterator<Item = Piece> {
        let (share, blocks) = match self {
            Self::Rectangles(cells) => {
                let Region { lat, lon } = cells.share_of(rank);
                (Some([0..1, lat, lon]), &[][..])
            }
            Self::Boxes(boxes) => (Some(boxes.share_of(rank)), &[][..]),
            Self::Blocks(blocks) => {
                let all = blocks.pieces();
                let first = |rank| all.partition_point(|piece| piece.rank < rank);
                (None, &all[first(rank)..first(rank + 1)])
            }
        };
        let share = share.map(|cells| Piece { rank, slot: 0, tile: 0, cells });
        share.into_iter().chain(blocks.iter().cloned())
    }

    /// The piece that holds a cell, unless the cell is left out. `known` keeps the pieces found so
    /// far, so that all ranks are searched only once for each neighbour.
    pub fn find(self, tile: usize, cell: [usize; 3], known: &mut Vec<Piece>) -> Option<Piece> {
        if let Self::Blocks(blocks) = self {
            return blocks.find(tile, [cell[1], cell[2]]).cloned();
        }
        let holds = |piece: &Piece| (0..3).all(|axis| piece.cells[axis].contains(&cell[axis]));
        known.iter().find(|piece| holds(piece)).cloned().or_else(|| {
            let found = (0..self.comm().size()).flat_map(|rank| self.pieces_of(rank)).find(holds);
            known.extend(found.clone());
            found
        })
    }
}
