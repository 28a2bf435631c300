//! Which rank owns which cells.

use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use commlayer::{Comm, Error, ProcessGrid, Result, Shape, advise_huge_pages, share};
use ndarray::{Array, Array1, Array3, Dim, Dimension, s};

use crate::grid::ghosts::check_widths;
use crate::{Ghosts, Grid, Region, Value};

const CACHE_LINE: usize = 64;

/// A [`Grid`] cut into one rectangle per rank. Every rank holds all levels of its rectangle.
///
/// Clones are cheap. A collective method fails on all ranks or on none, and it takes arrays of
/// the rank's own cells alone: pass a haloed array through [`Ghosts::owned`].
#[derive(Clone)]
pub struct Decomposition {
    comm: Comm,
    grid: Grid,
    share: Region,
    /// By rank: the start and the end of its rows, and of its columns.
    ends: Arc<[usize]>,
    /// The same as regions, if anyone has asked.
    shares: Rc<OnceCell<Vec<Region>>>,
}

impl Decomposition {
    /// Near-equal bands of whole rows, with rank 0 in the south. Collective.
    pub fn by_latitude(comm: &Comm, grid: Grid) -> Result<Self> {
        let lat = share(grid.nlat, comm.size(), comm.rank());
        Self::from_share(comm, grid, Region { lat, lon: 0..grid.nlon })
    }

    /// Near-equal blocks on a process grid, whose x runs along longitude. Collective.
    pub fn blocks(processes: &ProcessGrid, grid: Grid) -> Result<Self> {
        let block = grid.block(processes.shape(), processes.x(), processes.y());
        Self::from_share(processes.comm(), grid, block)
    }

    /// A decomposition that you already have: each rank passes the cells it owns. Collective.
    ///
    /// The rectangles must tile the grid, and none may be empty. They need not line up.
    pub fn from_share(comm: &Comm, grid: Grid, share: Region) -> Result<Self> {
        comm.require_same("the grid", &grid)?;
        grid.check()?;
        let (rank, Region { lat, lon }) = (comm.rank(), &share);
        comm.agree(check_within(&grid, rank, &share))?;
        let ends = comm.all_gather_words([lat.start, lat.end, lon.start, lon.end])?;
        let this = Self { comm: comm.clone(), grid, share, ends, shares: Rc::default() };
        comm.agree(this.check_disjoint())?;
        let owned = comm.reduce(this.share.cells(), usize::saturating_add)?;
        let cells = grid.nlon * grid.nlat;
        if owned != cells {
            return Err(Error::Invalid(format!(
                "the ranks own {owned} of the grid's {cells} cells; every cell needs an owner"
            )));
        }
        Ok(this)
    }

    /// The ranks. Not collective.
    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    /// The global grid. Not collective.
    pub fn grid(&self) -> Grid {
        self.grid
    }

    /// The global indices of this rank's cells. Not collective.
    pub fn share(&self) -> &Region {
        &self.share
    }

    /// The global indices of every rank's cells, by rank. Not collective.
    pub fn shares(&self) -> &[Region] {
        self.shares.get_or_init(|| (0..self.comm.size()).map(|rank| self.share_of(rank)).collect())
    }

    pub(crate) fn share_of(&self, rank: usize) -> Region {
        let [south, north, west, east] = self.ends.as_chunks().0[rank];
        Region { lat: south..north, lon: west..east }
    }

    fn check_disjoint(&self) -> Result<()> {
        let rank = self.comm.rank();
        match (rank + 1..self.comm.size()).find(|&other| self.share.overlaps(&self.share_of(other)))
        {
            Some(other) => Err(Error::Invalid(format!(
                "ranks {rank} and {other} claim the same cells ({:?} and {:?}); \
                 leave ghost cells out of a share",
                self.share,
                self.share_of(other)
            ))),
            None => Ok(()),
        }
    }

    /// The rows and columns of this rank's arrays, with room for `ghosts`. Not collective.
    pub fn shape(&self, ghosts: Ghosts) -> (usize, usize) {
        let share = self.share();
        ghosts.around(share.lat.len(), share.lon.len()).into()
    }

    /// A `[level, lat, lon]` array for this rank, with room for `ghosts` and `value` in every cell.
    /// Collective, so that all ranks learn if the allocation of one is refused.
    ///
    /// The array starts on a cache line, and a large one asks Linux for huge pages.
    pub fn filled<T: Value>(&self, levels: usize, ghosts: Ghosts, value: T) -> Result<Array3<T>> {
        let (rows, columns) = self.shape(ghosts);
        aligned_array(&self.comm, Dim([levels, rows, columns]), value)
    }

    /// Checks that every rank's array fits its share, and that all have the same leading axes.
    /// Collective.
    pub(crate) fn check_shape(&self, what: &str, shape: &[usize], ghosts: Ghosts) -> Result<()> {
        let leading = self.comm.broadcast(0, &shape[..shape.len().saturating_sub(2)])?;
        let (rank, (rows, columns)) = (self.comm.rank(), self.shape(ghosts));
        let expected = [&leading[..], &[rows, columns]].concat();
        let cells = if ghosts == Ghosts::default() { "without" } else { "with its" };
        self.comm.agree(match shape == expected {
            true => Ok(()),
            false => Err(Error::Invalid(format!(
                "{what} has the shape {shape:?} on rank {rank}, but must have {expected:?}: \
                 the same levels on all ranks, then the rank's share {cells} ghost cells"
            ))),
        })
    }

    /// Checks that every rank's array holds exactly its own cells. Collective.
    pub(crate) fn check_owned(&self, shape: &[usize]) -> Result<()> {
        self.check_shape("the array", shape, Ghosts::default())
    }

    /// Where each row of this rank's array of `shape` starts in the flattened global array.
    pub(crate) fn row_starts(&self, shape: &[usize]) -> impl Iterator<Item = u64> + use<> {
        let (Grid { nlon, nlat, .. }, Region { lat, lon }) = (self.grid, self.share().clone());
        let rows = Region { lat: 0..layers(shape), lon: lat };
        rows.indices().map(move |(k, j)| ((k * nlat + j) * nlon + lon.start) as u64)
    }
}

impl Grid {
    /// Tells beforehand whether [`Decomposition::blocks`] on `shape`, and a [`Halo`](crate::Halo)
    /// of `ghosts` on that, would accept this grid. Not collective.
    pub fn check_blocks(&self, shape: Shape, ghosts: Ghosts) -> Result<()> {
        self.check()?;
        if shape.px == 0 || shape.py == 0 {
            return Err(Error::Invalid(format!("the process grid {shape} has no ranks")));
        }
        if shape.px > self.nlon || shape.py > self.nlat {
            let who = format!("on the process grid {shape}, some rank");
            return Err(owns_nothing(self, &who, shape.py > self.nlat));
        }
        let places = Region { lat: 0..shape.py, lon: 0..shape.px }.indices();
        places.enumerate().try_for_each(|(rank, (y, x))| {
            check_widths(self, ghosts, rank, &self.block(shape, x, y))
        })
    }

    fn block(&self, shape: Shape, x: usize, y: usize) -> Region {
        Region { lat: share(self.nlat, shape.py, y), lon: share(self.nlon, shape.px, x) }
    }
}

impl fmt::Debug for Decomposition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Decomposition");
        debug.field("grid", &self.grid).field("share", self.share()).finish_non_exhaustive()
    }
}

/// An array that starts on a cache line, and asks Linux for huge pages if it is large. Collective,
/// so that all ranks learn if the allocation of one is refused.
pub(super) fn aligned_array<T: Value, D: Dimension>(
    comm: &Comm,
    shape: D,
    value: T,
) -> Result<Array<T, D>> {
    let len = shape.slice().iter().fold(1, |len: usize, &axis| len.saturating_mul(axis));
    let (mut values, spare) = (Vec::<T>::new(), CACHE_LINE / size_of::<T>());
    comm.agree(values.try_reserve_exact(len.saturating_add(spare)).map_err(|_| {
        Error::Unavailable(format!(
            "rank {} has no memory for an array of the shape {:?}; use a smaller grid or more nodes",
            comm.rank(),
            shape.slice()
        ))
    }))?;
    advise_huge_pages(values.spare_capacity_mut());
    let skipped = values.as_ptr().align_offset(CACHE_LINE).min(spare);
    values.resize(skipped + len, value);
    let aligned = Array1::from(values).slice_move(s![skipped..]);
    aligned
        .into_shape_with_order(shape)
        .map_err(|fault| Error::Invalid(format!("the ghost cells are too wide: {fault}")))
}

/// The number of horizontal planes in an array of `shape`.
pub(crate) fn layers(shape: &[usize]) -> usize {
    shape.iter().rev().skip(2).product()
}

fn check_within(grid: &Grid, rank: usize, Region { lat, lon }: &Region) -> Result<()> {
    let Grid { nlon, nlat, .. } = *grid;
    if lat.end > nlat || lon.end > nlon {
        return Err(Error::Invalid(format!(
            "rank {rank} claims rows {lat:?} and columns {lon:?}, beyond the {nlon}x{nlat} grid"
        )));
    }
    if lat.is_empty() || lon.is_empty() {
        return Err(owns_nothing(grid, &format!("rank {rank}"), lat.is_empty()));
    }
    Ok(())
}

fn owns_nothing(grid: &Grid, who: &str, lacks_rows: bool) -> Error {
    let (lacks, along) = if lacks_rows { ("row", "latitude") } else { ("column", "longitude") };
    Error::Invalid(format!(
        "{who} owns no {lacks} of the {}x{} grid; use fewer ranks along {along}, or a larger grid",
        grid.nlon, grid.nlat
    ))
}
