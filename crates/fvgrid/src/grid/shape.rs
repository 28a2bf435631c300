//! The global grid, and rectangles of cells.

use std::ops::Range;

use commlayer::{Error, Result};

/// What lies beyond the two ends of a direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Boundary {
    /// A wall. Updates leave the ghost cells beyond it alone, so they can hold boundary values.
    Closed,
    /// The other end.
    Periodic,
    /// A pole at the outer edge of the first and of the last row, as on Gaussian and
    /// cell-centred grids. Ghost rows mirror the rows 180 degrees of longitude away.
    Pole,
    /// As [`Pole`](Self::Pole), but the first and last rows lie on the poles, as on a 360x181
    /// grid. Those two rows are not mirrored.
    PoleRow,
}

impl Boundary {
    /// At a pole, how many outermost rows are their own mirror image.
    pub(crate) fn rows_on_pole(self) -> Option<usize> {
        match self {
            Self::Closed | Self::Periodic => None,
            Self::Pole => Some(0),
            Self::PoleRow => Some(1),
        }
    }
}

/// The global horizontal grid: `nlon` columns from west to east, `nlat` rows from south to north.
///
/// "South" only names the side of row 0; data stored from north to south works as well. Nothing
/// here is collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Grid {
    /// Cells along longitude, the last axis of every array.
    pub nlon: usize,
    /// Cells along latitude, the last axis but one.
    pub nlat: usize,
    /// The western and eastern boundary.
    pub lon: Boundary,
    /// The southern and northern boundary.
    pub lat: Boundary,
}

impl Grid {
    /// A grid with the given boundary in each direction.
    pub fn new(nlon: usize, nlat: usize, lon: Boundary, lat: Boundary) -> Self {
        Self { nlon, nlat, lon, lat }
    }

    /// Walls on all four sides.
    pub fn closed(nlon: usize, nlat: usize) -> Self {
        Self::new(nlon, nlat, Boundary::Closed, Boundary::Closed)
    }

    /// Periodic in longitude, with walls in the south and north.
    pub fn channel(nlon: usize, nlat: usize) -> Self {
        Self::new(nlon, nlat, Boundary::Periodic, Boundary::Closed)
    }

    /// Periodic in both directions.
    pub fn torus(nlon: usize, nlat: usize) -> Self {
        Self::new(nlon, nlat, Boundary::Periodic, Boundary::Periodic)
    }

    /// Periodic in longitude, with a [`Boundary::Pole`] in the south and north.
    pub fn sphere(nlon: usize, nlat: usize) -> Self {
        Self::new(nlon, nlat, Boundary::Periodic, Boundary::Pole)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Self { nlon, nlat, .. } = *self;
        let poles = self.lat.rows_on_pole().is_some();
        let limit = i32::MAX as usize;
        let fault = if !(1..=limit).contains(&nlon) || !(1..=limit).contains(&nlat) {
            format!("each direction needs 1 to {limit} cells")
        } else if self.lon.rows_on_pole().is_some() {
            "poles bound latitude; make longitude periodic or closed".into()
        } else if poles && self.lon != Boundary::Periodic {
            "crossing the poles needs a periodic longitude".into()
        } else if poles && nlon % 2 == 1 {
            "crossing the poles needs an even number of longitudes".into()
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!("a grid of {nlon}x{nlat} cannot be used: {fault}")))
    }
}

/// A rectangle of cells, as index ranges of the last two axes of an array. Nothing here is
/// collective.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Region {
    /// The rows.
    pub lat: Range<usize>,
    /// The columns.
    pub lon: Range<usize>,
}

impl Region {
    /// The number of cells.
    pub fn cells(&self) -> usize {
        self.lat.len() * self.lon.len()
    }

    /// Every `(row, column)`, row by row.
    pub fn indices(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let lon = self.lon.clone();
        self.lat.clone().flat_map(move |j| lon.clone().map(move |i| (j, i)))
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        !common(&self.lat, &other.lat).is_empty() && !common(&self.lon, &other.lon).is_empty()
    }
}

/// The indices that lie in both ranges.
fn common(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}
