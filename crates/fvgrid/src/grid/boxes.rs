//! A grid that is cut along its levels too.

use std::ops::Range;
use std::sync::Arc;

use commlayer::{Comm, Error, Mapping, ProcessGrid, Result, Shape, share};

use super::domain::Cuboid;
use crate::{Boundary, Decomposition, Grid, Region};

/// The vertical direction of a grid that is cut into [`Boxes`]. Nothing here is collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Levels {
    /// How many levels the whole grid has.
    pub count: usize,
    /// What lies beyond the first and the last: a wall, or the other end.
    pub boundary: Boundary,
}

impl Levels {
    /// Levels between two walls.
    pub const fn closed(count: usize) -> Self {
        Self { count, boundary: Boundary::Closed }
    }

    /// Levels of which the last is followed by the first.
    pub const fn periodic(count: usize) -> Self {
        Self { count, boundary: Boundary::Periodic }
    }

    /// Tells beforehand whether [`Boxes::new`] could cut these levels among `pz` ranks.
    pub(crate) fn check(self, pz: usize) -> Result<()> {
        let fault = if self.boundary.rows_on_axis().is_some() {
            "poles and folds bound latitude; make the levels periodic or closed"
        } else if !(1..=self.count).contains(&pz) {
            "each needs at least one; use fewer ranks along the levels, or more levels"
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!(
            "{} levels cannot be cut among {pz} ranks: {fault}",
            self.count
        )))
    }
}

/// A 3-D grid cut into one box per rank, on a process grid of `PXxPYxPZ`.
///
/// Each `PX PY` consecutive ranks hold one slab of levels, which they cut as a [`Decomposition`]
/// does. [`Halo::for_boxes`](crate::Halo::for_boxes) fills ghost cells on all six sides. Clones
/// are cheap.
#[derive(Clone, Debug)]
pub struct Boxes {
    comm: Comm,
    slab: Decomposition,
    levels: Levels,
    /// By rank: the start and the end of its levels, rows and columns.
    ends: Arc<[usize]>,
}

impl Boxes {
    /// Near-equal boxes: `shape` cuts longitude and latitude, and `pz` ranks cut the levels.
    /// Collective: all ranks pass the same.
    pub fn new(
        comm: &Comm,
        (shape, pz): (Shape, usize),
        mapping: Mapping,
        grid: Grid,
        levels: Levels,
    ) -> Result<Self> {
        comm.require_same("the grids of boxes", &(shape, pz, mapping, grid, levels))?;
        let (needed, ranks) = (shape.ranks().saturating_mul(pz), comm.size());
        if needed != ranks {
            return Err(Error::Invalid(format!(
                "process grid {shape}x{pz} needs {needed} ranks, but there are {ranks}"
            )));
        }
        levels.check(pz)?;
        let z = comm.rank() / shape.ranks();
        let processes = ProcessGrid::new(&comm.split(z, 0)?, shape, mapping);
        let slab = comm.agree(processes.and_then(|slab| Decomposition::blocks(&slab, grid)))?;
        let Region { lat, lon } = slab.share().clone();
        let own = share(levels.count, pz, z);
        let ends =
            comm.all_gather_words([own.start, own.end, lat.start, lat.end, lon.start, lon.end])?;
        Ok(Self { comm: comm.clone(), slab, levels, ends })
    }

    /// All ranks. Not collective.
    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    /// This rank's slab, on the ranks that hold the same levels. It has this rank's rows and
    /// columns, and makes its arrays. Its collective methods cover the slab alone. Not collective.
    pub fn slab(&self) -> &Decomposition {
        &self.slab
    }

    /// The levels of the whole grid. Not collective.
    pub fn levels(&self) -> Levels {
        self.levels
    }

    /// The global indices of this rank's levels. Not collective.
    pub fn own_levels(&self) -> Range<usize> {
        self.share_of(self.comm.rank())[0].clone()
    }

    pub(crate) fn share_of(&self, rank: usize) -> Cuboid {
        [0, 2, 4].map(|at| self.ends[6 * rank + at]..self.ends[6 * rank + at + 1])
    }
}
