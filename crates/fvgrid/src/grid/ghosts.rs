//! The ghost cells around a rank's share.

use commlayer::{Error, Result};
use ndarray::{ArrayRef, ArrayView, ArrayViewMut, AxisDescription, Dimension, Slice};

use super::{Boundary, Grid, Region};

/// How many ghost cells surround a rank's own cells on each side of its arrays.
///
/// A haloed array has the shape `[.., south + rows + north, west + columns + east]`. Nothing here
/// is collective.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Ghosts {
    /// Columns before the first own column.
    pub west: usize,
    /// Columns after the last own column.
    pub east: usize,
    /// Rows before the first own row.
    pub south: usize,
    /// Rows after the last own row.
    pub north: usize,
    /// Whether updates also fill the four corners.
    pub corners: bool,
}

impl Ghosts {
    /// A width for each side, without corners.
    pub const fn new(west: usize, east: usize, south: usize, north: usize) -> Self {
        Self { west, east, south, north, corners: false }
    }

    /// The same width on all sides, without corners: a star stencil.
    pub const fn all(width: usize) -> Self {
        Self::new(width, width, width, width)
    }

    /// Ghost rows only.
    pub const fn north_south(width: usize) -> Self {
        Self::new(0, 0, width, width)
    }

    /// The same widths, with the corners filled too: a box stencil.
    #[must_use]
    pub const fn with_corners(self) -> Self {
        Self { corners: true, ..self }
    }

    /// The rank's own cells of a haloed array; empty if the array has room for none.
    pub fn owned<'a, T, D: Dimension>(&self, array: &'a ArrayRef<T, D>) -> ArrayView<'a, T, D> {
        array.slice_each_axis(|axis| self.trim(array.ndim(), axis))
    }

    /// As [`owned`](Self::owned), to write to.
    pub fn owned_mut<'a, T, D: Dimension>(
        &self,
        array: &'a mut ArrayRef<T, D>,
    ) -> ArrayViewMut<'a, T, D> {
        let ndim = array.ndim();
        array.slice_each_axis_mut(|axis| self.trim(ndim, axis))
    }

    fn trim(&self, ndim: usize, axis: AxisDescription) -> Slice {
        let (before, after) = match ndim - axis.axis.index() {
            1 => (self.west, self.east),
            2 => (self.south, self.north),
            _ => (0, 0),
        };
        let end = axis.len.saturating_sub(after);
        Slice::from(before.min(end)..end)
    }

    /// The last two axes of a haloed array around `rows` by `columns` own cells.
    pub(crate) fn around(&self, rows: usize, columns: usize) -> [usize; 2] {
        [
            rows.saturating_add(self.south).saturating_add(self.north),
            columns.saturating_add(self.west).saturating_add(self.east),
        ]
    }
}

/// Checks that no halo reaches past one rank's share.
pub(crate) fn check_widths(grid: &Grid, ghosts: Ghosts, rank: usize, share: &Region) -> Result<()> {
    let Region { lat, lon } = share;
    let rows = (
        "rows",
        "latitude",
        lat,
        grid.nlat,
        [grid.south, grid.north],
        [ghosts.south, ghosts.north],
    );
    let columns =
        ("columns", "longitude", lon, grid.nlon, [grid.lon; 2], [ghosts.west, ghosts.east]);
    for (unit, along, owned, cells, [first, last], [before, after]) in [rows, columns] {
        // At each end of the share: whether the grid ends there too, the width of the halo on
        // that side, and of the halo that a neighbour there turns towards it.
        for (at_edge, boundary, own, facing) in
            [(owned.start == 0, first, before, after), (owned.end == cells, last, after, before)]
        {
            let (width, on_pole) = match boundary.rows_on_axis() {
                Some(on_pole) if at_edge => (own, on_pole),
                None if at_edge && boundary == Boundary::Closed => continue,
                _ => (facing, 0),
            };
            let has = owned.len() - on_pole;
            if width > has {
                return Err(Error::Invalid(format!(
                    "a halo of {width} {unit} is wider than a neighbour's share: rank {rank} \
                     can supply {has}; use fewer ranks along {along}, a larger grid or a \
                     narrower halo"
                )));
            }
        }
    }
    Ok(())
}
