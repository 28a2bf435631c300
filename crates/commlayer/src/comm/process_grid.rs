//! Ranks arranged as a two-dimensional grid.

use crate::{Comm, Error, Result};
use std::{fmt, str::FromStr, sync::Arc};

/// The extents of a process grid, written `PXxPY`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Ranks along longitude.
    pub px: usize,
    /// Ranks along latitude.
    pub py: usize,
}

impl Shape {
    /// `px` ranks along longitude and `py` along latitude.
    pub const fn new(px: usize, py: usize) -> Self {
        Self { px, py }
    }

    /// How many ranks it takes.
    pub const fn ranks(self) -> usize {
        self.px.saturating_mul(self.py)
    }

    /// Every shape of `ranks` ranks, from `1xP` to `Px1`.
    pub fn all(ranks: usize) -> Vec<Self> {
        let divisors = (1..=ranks).filter(|px| ranks.is_multiple_of(*px));
        divisors.map(|px| Self::new(px, ranks / px)).collect()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}x{}", self.px, self.py))
    }
}

impl FromStr for Shape {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let extent = |text: &str| text.trim().parse().ok().filter(|&extent| extent > 0);
        let shape = text.split_once(['x', 'X', '×']);
        shape.and_then(|(px, py)| Some(Self::new(extent(px)?, extent(py)?))).ok_or_else(|| {
            Error::Invalid(format!("`{text}` is not a process grid; write PXxPY, such as 2x4"))
        })
    }
}

crate::serde_as_text!(Shape);

crate::choice! {
    /// Which rank sits where on a process grid.
    #[derive(Default)]
    pub enum Mapping ("mapping") {
        /// Consecutive ranks fill a row: rank = x + PX y.
        #[default]
        Row = "row",
        /// Consecutive ranks fill a column: rank = y + PY x.
        Column = "column",
        /// As `MPI_Cart_create` chooses when it may reorder. In-process ranks keep the row order.
        Cart = "cart",
        /// Each node gets a compact block of the grid, so that most neighbours share a node.
        Blocked = "blocked",
    }
}

/// Collective. This rank's x + PX y when the ranks, node after node, fill strips of the grid row
/// by row. The strips are as wide as the squarest block of a node's size that tiles the grid.
fn blocked_position(comm: &Comm, Shape { px, py }: Shape) -> Result<usize> {
    let nodes = comm.nodes()?;
    let size = nodes.largest;
    let cost = |&width: &usize| {
        let tiles = size.is_multiple_of(width) && py.is_multiple_of(size / width);
        (!tiles, width + size.div_ceil(width))
    };
    let width = (1..=px).rev().filter(|&width| px.is_multiple_of(width)).min_by_key(cost);
    let (width, ordinal) = (width.unwrap_or(px), nodes.ranks_before + nodes.within.rank());
    let (strip, place) = (ordinal / (width * py), ordinal % (width * py));
    Ok(strip * width + place % width + px * (place / width))
}

/// A communicator's ranks on a grid, with a communicator for this rank's row and its column.
/// Only [`Self::new`] is collective.
#[derive(Clone, Debug)]
pub struct ProcessGrid {
    shape: Shape,
    comm: Comm,
    row: Comm,
    column: Comm,
    order: Order,
}

/// Where the ranks sit. A position is x + PX y.
#[derive(Clone, Debug)]
enum Order {
    ByRow,
    ByColumn,
    /// Only an order that follows no formula needs tables: by rank, and by position.
    Listed {
        positions: Arc<[usize]>,
        ranks: Arc<[usize]>,
    },
}

impl Order {
    /// Collective.
    fn listed(comm: &Comm, position: usize) -> Result<Self> {
        let by_position = comm.sparse_exchange([(position, vec![comm.rank()])])?;
        let rank_here = by_position.first().map_or(0, |&(rank, _)| rank);
        let positions = comm.all_gather_words([position])?;
        Ok(Self::Listed { positions, ranks: comm.all_gather_words([rank_here])? })
    }

    fn coordinates(&self, Shape { px, py }: Shape, rank: usize) -> (usize, usize) {
        match self {
            Self::ByRow => (rank % px, rank / px),
            Self::ByColumn => (rank / py, rank % py),
            Self::Listed { positions, .. } => (positions[rank] % px, positions[rank] / px),
        }
    }
}

impl ProcessGrid {
    /// Collective; `shape` and `mapping` must be the same on all ranks.
    pub fn new(comm: &Comm, shape: Shape, mapping: Mapping) -> Result<Self> {
        comm.require_same("the process grid", &format_args!("{shape} in {mapping} order"))?;
        let (rank, size) = (comm.rank(), comm.size());
        if shape.ranks() != size {
            return Err(Error::Invalid(format!(
                "process grid {shape} needs {} ranks, but there are {size}; try 1x{size}",
                shape.ranks()
            )));
        }
        let order = match mapping {
            Mapping::Row => Order::ByRow,
            Mapping::Column => Order::ByColumn,
            Mapping::Cart => {
                let position =
                    comm.collective(|group| group.cartesian_position(shape.px, shape.py));
                Order::listed(comm, position?)?
            }
            Mapping::Blocked => Order::listed(comm, blocked_position(comm, shape)?)?,
        };
        let (x, y) = order.coordinates(shape, rank);
        let (row, column) = (comm.split(y, x)?, comm.split(x, y)?);
        Ok(Self { shape, comm: comm.clone(), row, column, order })
    }

    /// The grid's extents.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// This rank's place along longitude.
    pub fn x(&self) -> usize {
        self.row.rank()
    }

    /// This rank's place along latitude.
    pub fn y(&self) -> usize {
        self.column.rank()
    }

    /// The rank of [`Self::comm`] at a place.
    ///
    /// # Panics
    /// If the place is off the grid.
    pub fn rank_at(&self, x: usize, y: usize) -> usize {
        let Shape { px, py } = self.shape;
        assert!(x < px && y < py, "({x}, {y}) is off the grid {}", self.shape);
        match &self.order {
            Order::ByRow => x + y * px,
            Order::ByColumn => y + x * py,
            Order::Listed { ranks, .. } => ranks[x + y * px],
        }
    }

    /// The place `(x, y)` of a rank of [`Self::comm`].
    ///
    /// # Panics
    /// If there is no such rank.
    pub fn coordinates(&self, rank: usize) -> (usize, usize) {
        assert!(rank < self.comm.size(), "rank {rank} is off the grid {}", self.shape);
        self.order.coordinates(self.shape, rank)
    }

    /// All ranks, numbered as they were given.
    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    /// The ranks with this rank's y, numbered by x.
    pub fn row(&self) -> &Comm {
        &self.row
    }

    /// The ranks with this rank's x, numbered by y.
    pub fn column(&self) -> &Comm {
        &self.column
    }
}
