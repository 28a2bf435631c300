//! Which cell each ghost cell mirrors: plain geometry, with no communication.

use std::array::from_fn;
use std::ops::Range;

use crate::Boundary;
use crate::grid::boxes::Cuboid;

/// One direction of the grid, with the widths of the halo along it.
#[derive(Clone, Copy)]
pub(super) struct Direction {
    pub cells: usize,
    pub boundary: Boundary,
    pub before: usize,
    pub after: usize,
}

impl Direction {
    /// The vertical direction of a halo that updates each level by itself.
    pub const ONE_LEVEL: Self = Self { cells: 1, boundary: Boundary::Closed, before: 0, after: 0 };

    /// The global index that the cell at `position` mirrors, and whether that lies across a pole.
    /// A position beyond a wall mirrors nothing.
    fn mirrored(&self, position: isize) -> Option<(usize, bool)> {
        let cells = self.cells as isize;
        let (index, across_pole) = match self.boundary.rows_on_pole() {
            _ if (0..cells).contains(&position) => (position, false),
            None if self.boundary == Boundary::Periodic => (position.rem_euclid(cells), false),
            None => return None,
            Some(on_pole) if position < 0 => (on_pole as isize - 1 - position, true),
            Some(on_pole) => (2 * cells - 1 - on_pole as isize - position, true),
        };
        Some((index as usize, across_pole))
    }

    /// The length of a haloed array around `own` cells.
    pub fn around(&self, own: usize) -> usize {
        own.saturating_add(self.before).saturating_add(self.after)
    }

    /// In a haloed array: the ghost cells before, the own cells, and the ghost cells after.
    pub fn parts(&self, own: usize) -> [Range<usize>; 3] {
        [0..self.before, self.before..self.before + own, self.before + own..self.around(own)]
    }

    /// In a haloed array: the own cells from which a stencil reaches no ghost cell.
    pub fn interior(&self, own: usize) -> Range<usize> {
        let start = self.before + self.before.min(own);
        start..start.max(self.before + own.saturating_sub(self.after))
    }
}

/// The grid, the halo, and who owns what. Arrays are in the order `[level, lat, lon]`.
pub(super) struct Geometry<'a> {
    pub directions: [Direction; 3],
    pub corners: bool,
    pub rank: usize,
    pub ranks: usize,
    /// The global indices of a rank's cells.
    pub share: &'a dyn Fn(usize) -> Cuboid,
}

/// This rank's ghost cells.
#[derive(Default)]
pub(super) struct Sources {
    /// Each ghost cell with the `(rank, cell)` that it mirrors. Cells are counted row by row
    /// through a rank's haloed array.
    pub leaves: Vec<(usize, (usize, usize))>,
    /// Those that mirror a cell across a pole, in the indices of the array.
    pub across_pole: Vec<Cuboid>,
}

impl Geometry<'_> {
    /// The lengths of a rank's haloed array.
    pub fn extents(&self, share: &Cuboid) -> [usize; 3] {
        from_fn(|axis| self.directions[axis].around(share[axis].len()))
    }

    /// Lists the ghost cells of each side, edge and corner. The widths must have passed
    /// `check_widths`.
    pub fn sources(&self) -> Sources {
        let mine = (self.share)(self.rank);
        let [_, rows, columns] = self.extents(&mine);
        let parts: [_; 3] = from_fn(|axis| self.directions[axis].parts(mine[axis].len()));
        let mirrored = |axis: usize, at: usize| {
            let direction = &self.directions[axis];
            direction.mirrored((mine[axis].start + at) as isize - direction.before as isize)
        };
        let nlon = self.directions[2].cells;
        let (mut sources, mut owners) = (Sources::default(), Vec::new());
        for side in (0..27).map(|side| [side / 9, side / 3 % 3, side % 3]) {
            let ghostly_axes = side.iter().filter(|&&part| part != 1).count();
            let cells: Cuboid = from_fn(|axis| parts[axis][side[axis]].clone());
            if ghostly_axes == 0 || ghostly_axes > 1 && !self.corners {
                continue;
            }
            let along = |axis: usize| {
                cells[axis].clone().filter_map(move |at| Some((at, mirrored(axis, at)?)))
            };
            for (k, (level, _)) in along(0) {
                for (j, (row, across_pole)) in along(1) {
                    let turn = if across_pole { nlon / 2 } else { 0 };
                    sources.leaves.extend(along(2).map(|(i, (column, _))| {
                        let root = self.locate([level, row, (column + turn) % nlon], &mut owners);
                        ((k * rows + j) * columns + i, root)
                    }));
                }
            }
            if let Some((first, _)) = along(0).next()
                && along(1).any(|(_, (_, across_pole))| across_pole)
            {
                let levels = first..first + along(0).count();
                let [_, rows, columns] = cells.clone();
                sources.across_pole.push([levels, rows, columns]);
            }
        }
        sources
    }

    /// The owner of a cell, and the cell's place in its array. `owners` keeps those found so far,
    /// so that all ranks are searched only once for each neighbour.
    fn locate(&self, cell: [usize; 3], owners: &mut Vec<(usize, Cuboid)>) -> (usize, usize) {
        let owns = |(_, share): &(usize, Cuboid)| (0..3).all(|at| share[at].contains(&cell[at]));
        let known = owners.iter().position(owns).unwrap_or_else(|| {
            let mut all = (0..self.ranks).map(|rank| (rank, (self.share)(rank)));
            owners.push(all.find(owns).expect("the shares tile the grid"));
            owners.len() - 1
        });
        let (owner, share) = &owners[known];
        let [_, rows, columns] = self.extents(share);
        let [k, j, i] = from_fn(|at| cell[at] - share[at].start + self.directions[at].before);
        (*owner, (k * rows + j) * columns + i)
    }
}
