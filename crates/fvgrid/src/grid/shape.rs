//! The global grid, and rectangles of cells.

use std::ops::Range;

use commlayer::{Error, Result};

/// What lies beyond an end of a direction.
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
    /// The fold of a tripolar grid, along the outer edge of the last row, as in POP, MOM and NEMO's
    /// F pivot. Beyond it, column `i` mirrors column `nlon - 1 - i`. The grid's two poles are the
    /// western corners of the columns 0 and `nlon / 2`.
    Fold,
    /// As [`Fold`](Self::Fold), but through the middle of the last row, as NEMO's T pivot. Column
    /// `i` mirrors column `nlon - i`, and the poles are the centres of the columns 0 and `nlon / 2`.
    FoldRow,
}

impl Boundary {
    /// At a pole or a fold, how many outermost rows are their own mirror image.
    pub(crate) fn rows_on_axis(self) -> Option<usize> {
        match self {
            Self::Closed | Self::Periodic => None,
            Self::Pole | Self::Fold => Some(0),
            Self::PoleRow | Self::FoldRow => Some(1),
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
    /// The boundary before the first row.
    pub south: Boundary,
    /// The boundary after the last row.
    pub north: Boundary,
}

impl Grid {
    /// A grid with the given boundary in each direction.
    pub fn new(nlon: usize, nlat: usize, lon: Boundary, lat: Boundary) -> Self {
        Self { nlon, nlat, lon, south: lat, north: lat }
    }

    /// The same grid with another boundary before its first row.
    #[must_use]
    pub fn with_south(self, south: Boundary) -> Self {
        Self { south, ..self }
    }

    /// The same grid with another boundary after its last row.
    #[must_use]
    pub fn with_north(self, north: Boundary) -> Self {
        Self { north, ..self }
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

    /// Periodic in longitude, with a wall in the south and a [`Boundary::Fold`] in the north.
    pub fn tripolar(nlon: usize, nlat: usize) -> Self {
        Self::channel(nlon, nlat).with_north(Boundary::Fold)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Self { nlon, nlat, .. } = *self;
        let ends = [self.south, self.north];
        let turns = ends.iter().any(|end| end.rows_on_axis().is_some());
        let folds = ends.iter().any(|end| matches!(end, Boundary::Fold | Boundary::FoldRow));
        let crossing = if folds { "a fold" } else { "crossing the poles" };
        let limit = i32::MAX as usize;
        let fault = if !(1..=limit).contains(&nlon) || !(1..=limit).contains(&nlat) {
            format!("each direction needs 1 to {limit} cells")
        } else if self.lon.rows_on_axis().is_some() {
            "poles and folds bound latitude; make longitude periodic or closed".into()
        } else if ends.contains(&Boundary::Periodic) && self.south != self.north {
            "a periodic direction is periodic at both of its ends".into()
        } else if turns && self.lon != Boundary::Periodic {
            format!("{crossing} needs a periodic longitude")
        } else if turns && nlon % 2 == 1 {
            format!("{crossing} needs an even number of columns, such as {}", nlon + 1)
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
