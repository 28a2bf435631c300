//! Which columns a rank needs for its trajectories, and where it keeps them.
//!
//! A parcel comes from within a fixed angle of its grid point. That angle spans more longitudes
//! towards the poles, and whole latitude circles once it takes in a pole. So each row of the halo
//! has its own width.

use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::ops::Range;

use spectral::Rings;

/// The rows that a stencil may need beyond each pole. Rows are counted from the first of these, so
/// row `j` of the grid is the *extended* row `j + BEYOND`.
pub(super) const BEYOND: usize = 2;
/// Widens the reach, in radians, by more than any rounding error of a trajectory.
const SLACK: f64 = 1e-7;

/// The angle from the north pole of each extended row. It is below 0 and above pi beyond the poles.
pub(super) fn colatitudes(grid: &Rings) -> Vec<f64> {
    let nlat = grid.nlat();
    let inside = |row: usize| FRAC_PI_2 - grid.latitudes()[row];
    let north = (0..BEYOND).rev().map(|row| -inside(row));
    let south = (0..BEYOND).map(|row| TAU - inside(nlat - 1 - row));
    north.chain((0..nlat).map(inside)).chain(south).collect()
}

/// A rank's own columns and all that its stencils can reach.
///
/// They are kept in a rectangle as wide as the widest row, so that a stencil's columns lie at fixed
/// distances. The places beside a narrower row are never sent or read.
#[derive(Debug)]
pub(super) struct Halo {
    nlon: usize,
    own_lons: Range<usize>,
    /// By extended row: the columns that it needs on each side, unless it is not needed at all.
    margins: Vec<Option<usize>>,
    /// The longitude index of the rectangle's first column. Its rows run east, and may wrap round.
    pub west: usize,
    /// The columns in a row of the rectangle.
    pub width: usize,
}

impl Halo {
    /// The halo of the given rows and longitudes, for parcels from within `reach` radians.
    /// The grid needs an even number of longitudes, and at least [`BEYOND`] latitudes.
    pub fn new(grid: &Rings, own_rows: &[usize], own_lons: Range<usize>, reach: f64) -> Self {
        let (nlon, colatitudes, reach) = (grid.nlon(), colatitudes(grid), reach + SLACK);
        let row_north_of =
            |angle: f64| colatitudes.partition_point(|&row| row <= angle.clamp(0.0, PI)) - 1;
        let mut margins = vec![None; colatitudes.len()];
        for &row in own_rows {
            let (colatitude, cosine) = (colatitudes[row + BEYOND], grid.cosines()[row]);
            let takes_in_a_pole = reach >= colatitude.min(PI - colatitude);
            let angle = if takes_in_a_pole { PI } else { (reach.sin() / cosine).min(1.0).asin() };
            let margin = (angle / TAU * nlon as f64) as usize + 2;
            let reached =
                row_north_of(colatitude - reach) - 1..=row_north_of(colatitude + reach) + 2;
            margins[reached].iter_mut().for_each(|widest| *widest = Some(margin).max(*widest));
        }
        let widest = margins.iter().flatten().copied().max().unwrap_or(0);
        let (west, width) = match own_lons.len() + 2 * widest {
            // A whole circle repeats three columns, so that no stencil has to wrap round.
            width if width >= nlon + 3 => (0, nlon + 3),
            width => ((own_lons.start + nlon - widest) % nlon, width),
        };
        Self { nlon, own_lons, margins, west, width }
    }

    /// The place in the rectangle at which an extended row starts.
    pub fn row_start(&self, extended: usize) -> usize {
        self.margins[..extended].iter().flatten().count() * self.width
    }

    /// The places in the rectangle.
    pub fn len(&self) -> usize {
        self.row_start(self.margins.len())
    }

    /// Each place that is needed, with the grid's row and longitude index that it is a copy of.
    pub fn sources(&self) -> impl Iterator<Item = (usize, (usize, usize))> + '_ {
        let (nlon, nlat) = (self.nlon, self.margins.len() - 2 * BEYOND);
        let rows =
            self.margins.iter().enumerate().filter_map(|(row, margin)| Some((row, (*margin)?)));
        rows.enumerate().flat_map(move |(held, (extended, margin))| {
            let (row, turn) = match extended.checked_sub(BEYOND) {
                None => (BEYOND - 1 - extended, nlon / 2),
                Some(beyond) if beyond >= nlat => (2 * nlat - 1 - beyond, nlon / 2),
                Some(inside) => (inside, 0),
            };
            (0..self.width).filter_map(move |column| {
                let lon = self.west + column;
                let is_near = (lon + nlon + margin - self.own_lons.start) % nlon
                    < self.own_lons.len() + 2 * margin;
                is_near.then_some((held * self.width + column, (row, (lon + turn) % nlon)))
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn it_widens_towards_the_pole_and_leaves_out_the_rows_between_the_bands() {
        let grid = Rings::gaussian(128, 64).unwrap();
        let own: Vec<_> = (0..16).chain(48..64).collect();
        let halo = Halo::new(&grid, &own, 8..16, 0.1);
        let mut counts = [0; 64];
        halo.sources().for_each(|(_, (row, _))| counts[row] += 1);
        // The first two rows stand on both sides of the pole.
        assert_eq!(counts[..3], [2 * 131, 2 * 131, 131]);
        assert!(counts[..32].is_sorted_by(|a, b| a >= b));
        // At 46 degrees 0.1 radians are just over 2 rows, and just under 3 longitudes.
        assert_eq!(counts[19..21], [8 + 2 * 4, 0]);
        assert!(counts.iter().eq(counts.iter().rev()));
    }

    #[test]
    fn it_holds_the_stencil_of_every_point_within_reach() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (nlon, nlat) = (2 * random.usize(2..40), random.usize(2..40));
            let (grid, row, lon) =
                (Rings::gaussian(nlon, nlat).unwrap(), random.usize(..nlat), random.usize(..nlon));
            let reach = PI * random.f64().powi(3);
            let halo = Halo::new(&grid, &[row], lon..lon + 1, reach);
            let (sources, colatitudes) =
                (halo.sources().collect::<HashMap<_, _>>(), colatitudes(&grid));
            let (s, c) = (grid.sines()[row], grid.cosines()[row]);
            for _ in 0..50 {
                let (angle, bearing) = (reach * random.f64().powf(0.1), TAU * random.f64());
                let sine = s * angle.cos() + c * angle.sin() * bearing.cos();
                let east = (bearing.sin() * angle.sin() * c).atan2(angle.cos() - s * sine);
                let west = ((lon + 2 * nlon - 1) as f64 + east / TAU * nlon as f64) as usize % nlon;
                let north = colatitudes.partition_point(|&angle| angle <= sine.acos()) - 2;
                for (j, i) in (north..north + 4).flat_map(|j| (0..4).map(move |i| (j, i))) {
                    let (source_row, source_lon) =
                        sources[&(halo.row_start(j) + (west + nlon - halo.west) % nlon + i)];
                    let turn = if (0.0..PI).contains(&colatitudes[j]) { 0 } else { nlon / 2 };
                    assert!((grid.sines()[source_row] - colatitudes[j].cos()).abs() < 1e-12);
                    assert_eq!(source_lon, (west + i + turn) % nlon);
                }
            }
        }
    }
}
