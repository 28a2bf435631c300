//! The 9-point operator of an implicit free surface, A x = x - div(c grad x).
//!
//! c is g H dt^2 / dx^2 at the cell corners, and zero on land and at the walls. A corner couples its
//! four cells as a bilinear finite element does. A is symmetric and diagonally dominant: with D its
//! diagonal, the eigenvalues of A are at least 1 and those of D^-1 A at most 2.

use std::f64::consts::{PI, TAU};

use commlayer::{Options, Overlap, Report, Result};
use ndarray::Array3;

use super::exact_dot::FixedPoint;
use super::row_loop::RowLoop;
use super::{flat, flat_mut};
use crate::{Decomposition, Ghosts, Grid, Halo, Region};

pub(super) const GHOSTS: Ghosts = Ghosts::all(1).with_corners();

/// c over the deepest ocean: about 4 km, with steps of an hour and cells of 100 km.
const DEEPEST: f64 = 50.0;

/// An upper bound on the elements of the diagonal.
pub(super) const GREATEST_DIAGONAL: f64 = 1.0 + 8.0 / 3.0 * DEEPEST;

/// c at the south-western corner of global cell (`j`, `i`): basins, ridges and a few islands.
pub(super) fn coupling(grid: &Grid, j: usize, i: usize) -> f64 {
    if j == 0 || j == grid.nlat {
        return 0.0;
    }
    let (x, y) =
        (TAU * (i % grid.nlon) as f64 / grid.nlon as f64, PI * j as f64 / grid.nlat as f64);
    let depth = 0.6 + 0.6 * (2.0 * x + y).sin() * (3.0 * y).sin() + 0.2 * (7.0 * x - 5.0 * y).cos();
    DEEPEST * depth.clamp(0.0, 1.0)
}

pub(super) struct Operator {
    /// c / 6 at each cell's south-western corner.
    corners: Array3<f64>,
    pub inverse_diagonal: Array3<f64>,
    pub rows: RowLoop,
    pub owned: Region,
    halo: Halo<f64>,
    overlap: bool,
}

impl Operator {
    /// Collective.
    pub fn new(cells: &Decomposition, options: Options) -> Result<Self> {
        let (mut corners, mut inverse_diagonal) =
            (cells.filled(1, GHOSTS, 0.0)?, cells.filled(1, GHOSTS, 0.0)?);
        let halo = Halo::new(cells, GHOSTS, &[&corners], options)?;
        let (Region { lat, lon }, owned) = (cells.share(), halo.owned());
        for (j, i) in (Region { lat: 0..lat.len() + 1, lon: 0..lon.len() + 1 }).indices() {
            corners[[0, j + 1, i + 1]] =
                coupling(&cells.grid(), lat.start + j, lon.start + i) / 6.0;
        }
        for (j, i) in owned.indices() {
            let around =
                [(j, i), (j, i + 1), (j + 1, i), (j + 1, i + 1)].map(|(j, i)| corners[[0, j, i]]);
            inverse_diagonal[[0, j, i]] = (1.0 + 4.0 * around.iter().sum::<f64>()).recip();
        }
        let rows =
            RowLoop { threads: cells.comm().threads().clone(), stride: cells.shape(GHOSTS).1 };
        Ok(Self {
            corners,
            inverse_diagonal,
            rows,
            owned,
            halo,
            overlap: options.overlap == Overlap::Compute,
        })
    }

    /// Updates the halo of `x` and sets `product` to A x. Returns this rank's quanta of x . A x.
    /// Collective.
    pub fn apply(
        &mut self,
        x: &mut Array3<f64>,
        product: &mut Array3<f64>,
        quantum: FixedPoint,
    ) -> Result<i64> {
        if !self.overlap {
            self.halo.update(&mut [x])?;
            return Ok(self.multiply(&self.owned, x, product, quantum));
        }
        self.halo.start(&[x])?;
        let interior = self.multiply(&self.halo.interior(), x, product, quantum);
        self.halo.finish(&mut [x])?;
        let rim = self.halo.rim().map(|side| self.multiply(&side, x, product, quantum));
        Ok(rim.fold(interior, i64::wrapping_add))
    }

    pub fn report(&self) -> &Report {
        self.halo.report()
    }

    fn multiply(
        &self,
        region: &Region,
        x: &Array3<f64>,
        product: &mut Array3<f64>,
        quantum: FixedPoint,
    ) -> i64 {
        let (x, corners, stride) = (flat(x), flat(&self.corners), self.rows.stride);
        self.rows.each(
            region,
            [flat_mut(product)],
            #[inline(always)]
            move |at, [product]| {
                let n = product.len();
                let (south, here, north) = (
                    &x[at - stride - 1..][..n + 2],
                    &x[at - 1..][..n + 2],
                    &x[at + stride - 1..][..n + 2],
                );
                let (below, above) = (&corners[at..][..n + 1], &corners[at + stride..][..n + 1]);
                let mut count = 0;
                for i in 0..n {
                    let centre = here[i + 1];
                    let (west, east) = (4.0 * centre - here[i], 4.0 * centre - here[i + 2]);
                    let southern = below[i] * (west - south[i + 1] - 2.0 * south[i])
                        + below[i + 1] * (east - south[i + 1] - 2.0 * south[i + 2]);
                    let northern = above[i] * (west - north[i + 1] - 2.0 * north[i])
                        + above[i + 1] * (east - north[i + 1] - 2.0 * north[i + 2]);
                    product[i] = centre + (southern + northern);
                    count = quantum.add(count, centre * product[i]);
                }
                count
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use commlayer::Comm;

    use super::*;

    /// The same matrix, assembled corner by corner from the element's stiffness.
    fn assembled_product(grid: &Grid, x: &ndarray::ArrayRef3<f64>) -> Array3<f64> {
        let mut product = x.to_owned();
        for (j, i) in (Region { lat: 1..grid.nlat, lon: 0..grid.nlon }).indices() {
            let west = (i + grid.nlon - 1) % grid.nlon;
            let cells = [[0, j - 1, west], [0, j - 1, i], [0, j, i], [0, j, west]];
            for (a, b) in (Region { lat: 0..4, lon: 0..4 }).indices() {
                let stiffness = [2.0 / 3.0, -1.0 / 6.0, -1.0 / 3.0, -1.0 / 6.0][(4 + a - b) % 4];
                product[cells[a]] += coupling(grid, j, i) * stiffness * x[cells[b]];
            }
        }
        product
    }

    #[test]
    fn the_kernel_matches_the_assembled_matrix() -> Result<()> {
        let grid = Grid::channel(23, 9);
        let cells = Decomposition::by_latitude(&Comm::solo(), grid)?;
        let mut random = fastrand::Rng::with_seed(2);
        let mut x = cells.filled(1, GHOSTS, 0.0)?.mapv(|_| random.f64());
        let mut product = x.clone();
        let quantum = FixedPoint::new(1e5);
        let quanta =
            Operator::new(&cells, Options::default())?.apply(&mut x, &mut product, quantum)?;
        let expected = assembled_product(&grid, &GHOSTS.owned(&x));
        assert!((&expected - &GHOSTS.owned(&product)).iter().all(|error| error.abs() < 1e-12));
        let dot = (&expected * &GHOSTS.owned(&x)).sum();
        assert!((quanta as f64 * quantum.size() / dot - 1.0).abs() < 1e-10);
        Ok(())
    }
}
