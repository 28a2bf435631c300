//! The grids that fields can come from.

use std::f64::consts::{FRAC_PI_2, PI};
use std::fmt;

use crate::{Error, GaussianGrid, Result};

/// How a global grid's rows are placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Latitudes {
    /// At the Gauss nodes.
    Gaussian,
    /// Evenly, with a row on each pole.
    Poles,
    /// Evenly, ending half a spacing from each pole.
    Centred,
    /// Evenly, ending a whole spacing from each pole.
    Interior,
}

impl Latitudes {
    /// Every placement.
    pub const ALL: &[Self] = &[Self::Poles, Self::Centred, Self::Interior, Self::Gaussian];

    /// The latitudes of `nlat` rows in radians, from north to south.
    pub fn values(self, nlat: usize) -> Vec<f64> {
        let Some(margin) = self.margin() else {
            return GaussianGrid::new(1, nlat).latitudes().to_vec();
        };
        let spacing = PI / self.spacings(nlat).max(1.0);
        (0..nlat).map(|row| FRAC_PI_2 - (row as f64 + margin) * spacing).collect()
    }

    /// The distance of evenly placed rows from the poles, in spacings.
    fn margin(self) -> Option<f64> {
        match self {
            Self::Gaussian => None,
            Self::Poles => Some(0.0),
            Self::Centred => Some(0.5),
            Self::Interior => Some(1.0),
        }
    }

    /// How many spacings of evenly placed rows lie between the poles.
    pub(super) fn spacings(self, nlat: usize) -> f64 {
        nlat as f64 - 1.0 + 2.0 * self.margin().unwrap_or(0.5)
    }
}

/// A global grid whose columns are evenly spaced, with no column repeated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SourceGrid {
    pub(super) latitudes: Latitudes,
    pub(super) nlon: usize,
    pub(super) nlat: usize,
    pub(super) first_longitude: f64,
}

impl SourceGrid {
    /// A grid of at least 3 columns and 2 rows, whose first column is `first_longitude` radians east.
    pub fn new(
        latitudes: Latitudes,
        nlon: usize,
        nlat: usize,
        first_longitude: f64,
    ) -> Result<Self> {
        if !(3..=1 << 20).contains(&nlon) || !(2..=1 << 15).contains(&nlat) {
            return Err(Error::Invalid(format!(
                "a grid of {nlon}x{nlat} is outside the range from 3x2 to 1048576x32768"
            )));
        }
        if !first_longitude.is_finite() {
            return Err(Error::Invalid("the first longitude is not a number".into()));
        }
        Ok(Self { latitudes, nlon, nlat, first_longitude })
    }

    /// The highest degree that the grid resolves.
    pub fn degree(&self) -> usize {
        let rows = self.nlat - 1 - usize::from(self.latitudes == Latitudes::Poles);
        rows.min((self.nlon - 1) / 2)
    }
}

impl fmt::Display for SourceGrid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.latitudes {
            Latitudes::Gaussian => "Gaussian",
            Latitudes::Poles => "regular with the poles",
            Latitudes::Centred | Latitudes::Interior => "regular without the poles",
        };
        write!(f, "{}x{} {kind}", self.nlon, self.nlat)
    }
}
