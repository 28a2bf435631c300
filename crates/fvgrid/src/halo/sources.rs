//! Which cell each ghost cell mirrors: plain geometry, with no communication.

use std::array::from_fn;
use std::ops::Range;

use crate::grid::domain::{Domain, Piece};
use crate::{Boundary, Ghosts, Levels, Mosaic, Position, Region};

/// The grid, who owns what, and how the ranks' arrays hold it.
pub(super) struct Geometry<'a> {
    pub domain: Domain<'a>,
    pub mosaic: Mosaic,
    /// One level, unless the ranks cut the levels.
    pub levels: Levels,
    /// The ghost cells before and after the own ones, in the order `[level, lat, lon]`.
    pub widths: [[usize; 2]; 3],
    pub corners: bool,
    /// The rows and columns of all ranks' arrays, if those do not just fit their cells.
    pub plane: Option<[usize; 2]>,
}

/// An element of this rank's arrays that an update writes. Elements are counted row by row through
/// a layer of a rank's haloed array.
pub(super) struct Mirror {
    pub leaf: usize,
    /// The rank and the element that it mirrors.
    pub root: (usize, usize),
    /// The right angles, anticlockwise, from the leaf's components of a vector to the root's.
    pub turn: usize,
}

/// For each axis of a piece, whether an update writes to its first and to its last own cells.
pub(super) type Doubled = [[bool; 2]; 3];

impl<'a> Geometry<'a> {
    pub fn new(domain: Domain<'a>, ghosts: Ghosts, ghost_levels: [usize; 2]) -> Self {
        let Ghosts { west, east, south, north, corners } = ghosts;
        let levels = match domain {
            Domain::Boxes(boxes) => boxes.levels(),
            _ => Levels::closed(1),
        };
        let widths = [ghost_levels, [south, north], [west, east]];
        Self { domain, mosaic: domain.mosaic(), levels, widths, corners, plane: None }
    }

    /// This rank's pieces.
    pub fn own(&self) -> impl Iterator<Item = Piece> {
        self.domain.pieces_of(self.domain.comm().rank())
    }

    /// The levels or blocks, the rows and the columns of a layer of this rank's arrays.
    pub fn layer(&self) -> [usize; 3] {
        self.own().fold([0; 3], |[depth, ..], piece| {
            let [levels, rows, columns] = self.extents(&piece);
            [depth + levels, rows, columns]
        })
    }

    /// A piece's own cells in the haloed array, and those from which a stencil reaches no element
    /// that an update writes.
    pub fn owned_and_interior(&self, piece: &Piece, doubled: Doubled) -> [[Range<usize>; 3]; 2] {
        let interior = |axis: usize| {
            let (own, first) = (piece.cells[axis].len(), self.widths[axis][0]);
            let [before, after] =
                from_fn(|end| self.widths[axis][end] + usize::from(doubled[axis][end]));
            let start = first + before.min(own);
            start..start.max(first + own.saturating_sub(after))
        };
        [from_fn(|axis| self.parts(piece, axis)[1].clone()), from_fn(interior)]
    }

    /// Lists the elements of a field at `position` that mirror another: the ghost cells of each
    /// side, edge and corner, and own cells whose points another cell holds. It marks the latter
    /// in `doubled`, which has an entry for each own piece.
    pub fn mirrors(&self, position: Position, doubled: &mut [Doubled]) -> Vec<Mirror> {
        let (mut mirrors, mut known) = (Vec::new(), Vec::new());
        for (piece, doubled) in self.own().zip(doubled) {
            let mut add = |cell: [usize; 3]| {
                let mirror = self.mirror(&piece, cell, position, &mut known);
                mirror.map(|mirror| mirrors.push(mirror)).is_some()
            };
            let parts: [_; 3] = from_fn(|axis| self.parts(&piece, axis));
            for side in (0..27).map(|side| [side / 9, side / 3 % 3, side % 3]) {
                let ghostly_axes = side.iter().filter(|&&part| part != 1).count();
                if ghostly_axes == 1 || ghostly_axes > 1 && self.corners {
                    let [levels, lat, lon] = from_fn(|axis| parts[axis][side[axis]].clone());
                    let cells = Region { lat, lon };
                    levels.for_each(|k| cells.indices().for_each(|(j, i)| _ = add([k, j, i])));
                }
            }
            let [_, lat, lon] = &piece.cells;
            for [row, column] in self.mosaic.outermost_cells(&piece) {
                let [j, i] =
                    [row - lat.start + parts[1][1].start, column - lon.start + parts[2][1].start];
                for k in parts[0][1].clone() {
                    if add([k, j, i]) {
                        let (axis, end) = match row {
                            _ if row + 1 == lat.end => (1, 1),
                            _ if row == lat.start => (1, 0),
                            _ => (2, usize::from(column + 1 == lon.end)),
                        };
                        doubled[axis][end] = true;
                    }
                }
            }
        }
        mirrors
    }

    /// What the element `cell` of a piece's haloed array mirrors, if anything but itself.
    fn mirror(
        &self,
        piece: &Piece,
        cell: [usize; 3],
        position: Position,
        known: &mut Vec<Piece>,
    ) -> Option<Mirror> {
        let [level, row, column] = from_fn(|axis| cell[axis] as isize + self.origin(piece, axis));
        let level = match self.levels {
            Levels { count, boundary: Boundary::Periodic } => level.rem_euclid(count as isize),
            _ => level,
        };
        let own_level = usize::try_from(level).ok().filter(|&level| level < self.levels.count)?;
        let (element, root) =
            self.mosaic.holder(piece.tile, [row, column], position, |element| {
                let [j, i] = self.mosaic.cell_of(element);
                let owner = self.domain.find(element.tile, [own_level, j, i], known)?;
                let index = [level, element.index[0], element.index[1]];
                let cell = from_fn(|axis| (index[axis] - self.origin(&owner, axis)) as usize);
                // A point that only a ghost cell can hold is nowhere if the halo has no room for it.
                let has_room = (0..3).all(|axis| cell[axis] < self.parts(&owner, axis)[2].end);
                has_room.then(|| (owner.rank, self.flat(&owner, cell)))
            })?;
        let leaf = self.flat(piece, cell);
        (root != (piece.rank, leaf)).then_some(Mirror { leaf, root, turn: element.turn })
    }

    /// The global index of a piece's first ghost cell along an axis.
    fn origin(&self, piece: &Piece, axis: usize) -> isize {
        piece.cells[axis].start as isize - self.widths[axis][0] as isize
    }

    /// Along an axis of a haloed array: the ghost cells before, the own cells, and those after.
    fn parts(&self, piece: &Piece, axis: usize) -> [Range<usize>; 3] {
        let [before, after] = self.widths[axis];
        let end = before.saturating_add(piece.cells[axis].len());
        [0..before, before..end, end..end.saturating_add(after)]
    }

    /// The lengths of a piece's part of its rank's arrays.
    fn extents(&self, piece: &Piece) -> [usize; 3] {
        let [levels, rows, columns] = from_fn(|axis| self.parts(piece, axis)[2].end);
        let [rows, columns] = self.plane.unwrap_or([rows, columns]);
        [levels, rows, columns]
    }

    fn flat(&self, piece: &Piece, [k, j, i]: [usize; 3]) -> usize {
        let [_, rows, columns] = self.extents(piece);
        ((piece.slot + k) * rows + j) * columns + i
    }
}
