//! Heights of the ground, from a user's file.

use commlayer::Comm;
use serde::{Deserialize, Serialize};

use crate::Result;

/// Heights above sea level in metres, on a global grid of latitudes and longitudes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Topography {
    /// In degrees, from north to south.
    latitudes: Vec<f64>,
    /// In degrees; the other columns follow evenly, eastwards.
    first_longitude: f64,
    /// Row after row.
    #[serde(skip)]
    heights: Vec<f64>,
}

impl Topography {
    /// Reads a NetCDF file. Not collective.
    #[cfg(feature = "netcdf")]
    pub fn read(path: &std::path::Path, selection: &crate::io::input::Selection) -> Result<Self> {
        use crate::io::input::{Dataset, Quantity};

        let file = Dataset::open(&[path], selection)?;
        let variable = file.require(&Quantity::OROGRAPHY)?;
        selection.check_used(&[&file], &[&variable])?;
        let heights = Vec::from_iter(variable.read(0)?);
        let lowest = heights.iter().copied().fold(f64::INFINITY, f64::min);
        // Land has hollows, and a spectral model's orography ripples below zero.
        if lowest > -1000.0 {
            return Err(variable.refusal(format!(
                "its lowest point is at {lowest:.0} m, so it has no ocean floor; give heights above \
                 sea level, which are negative at sea (`cdo mulc,-1` turns depths into heights)"
            )));
        }
        let (latitudes, first_longitude) = (variable.latitudes().into(), variable.longitudes()[0]);
        Ok(Self { latitudes, first_longitude, heights })
    }

    /// Gives every rank what rank 0 gets from `read`. Collective.
    pub fn from_root(comm: &Comm, read: impl FnOnce() -> Result<Self>) -> Result<Self> {
        let own = comm.agree((comm.rank() == 0).then(read).transpose())?;
        let heights = comm.broadcast(0, own.as_ref().map_or(&[], |own| &own.heights[..]))?;
        Ok(Self { heights, ..comm.broadcast_value(0, own.as_ref())? })
    }

    /// The height at a latitude and a longitude in degrees, by bilinear interpolation.
    pub(super) fn height(&self, [latitude, longitude]: [f64; 2]) -> f64 {
        let (rows, columns) = (&self.latitudes, self.heights.len() / self.latitudes.len());
        let south = rows.partition_point(|&row| row > latitude).clamp(1, rows.len() - 1);
        let down = ((rows[south - 1] - latitude) / (rows[south - 1] - rows[south])).clamp(0.0, 1.0);
        let place = (longitude - self.first_longitude).rem_euclid(360.0) / 360.0 * columns as f64;
        let along = |row: usize| {
            let [west, east] =
                [0, 1].map(|next| self.heights[row * columns + (place as usize + next) % columns]);
            west + place.fract() * (east - west)
        };
        along(south - 1) + down * (along(south) - along(south - 1))
    }
}
