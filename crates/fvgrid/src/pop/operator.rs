//! The equation for the new height h of the surface.
//!
//! The new transport is the baroclinic phase's, less 2 dt `IMPLICIT` g H grad h, and the surface
//! rises by dt times its convergence. Times the cells' areas, that is a symmetric system, A h = b.
//! Gradients lie at the corners, so A ties each cell to its eight neighbours.

use commlayer::simd::Vector;

use super::IMPLICIT;
use super::mesh::{Metrics, Physics};
use super::span::if_sea;

/// One block's part of A.
pub(super) struct Operator {
    /// At each corner, the weights of the x and the y derivative: their sum and their difference.
    sum: Vec<f64>,
    difference: Vec<f64>,
    /// It is zero on land and in the ghost cells.
    pub inverse_diagonal: Vec<f64>,
}

impl Operator {
    pub fn new(physics: &Physics, metrics: &Metrics) -> Self {
        let Metrics { half_width: [half_dy, half_dx], depth, corners, stride, .. } = metrics;
        let scale = 2.0 * physics.dt.powi(2) * IMPLICIT * physics.gravity;
        let weights = |sign: f64| {
            let weight = |at: usize| half_dy[at].powi(2) + sign * half_dx[at].powi(2);
            let all = 0..depth.len();
            Vec::from_iter(all.map(|at| scale * depth[at] * corners.inverse_area[at] * weight(at)))
        };
        let (sum, mut inverse_diagonal) = (weights(1.0), vec![0.0; depth.len()]);
        for (_, _, at) in metrics.own_cells().filter(|cell| metrics.centres.levels[cell.2] > 0.0) {
            let around = sum[at] + sum[at - 1] + sum[at - stride] + sum[at - stride - 1];
            inverse_diagonal[at] = 1.0 / (metrics.area[at] + around);
        }
        Self { sum, difference: weights(-1.0), inverse_diagonal }
    }

    /// Sets `product` to A `h` in the own cells of sea, and to zero between them.
    #[inline(always)]
    pub fn apply<W: Vector>(&self, metrics: &Metrics, h: &[f64], product: &mut [f64]) {
        let own = metrics.own::<W>();
        let (sum, difference) =
            (own.corners_around(&self.sum), own.corners_around(&self.difference));
        let (near, far, h) = (own.neighbours(h), own.diagonals(h), own.of(h));
        let (area, mask) = (own.of(&metrics.area), own.of(&self.inverse_diagonal));
        let product = own.of_mut(product);
        for i in 0..own.len {
            let diagonal = (sum.south_west[i] * (h[i] - far.south_west[i])
                + sum.south_east[i] * (h[i] - far.south_east[i]))
                + (sum.north_west[i] * (h[i] - far.north_west[i])
                    + sum.north_east[i] * (h[i] - far.north_east[i]));
            let straight = (difference.south_west[i] * (near.south[i] - near.west[i])
                + difference.south_east[i] * (near.south[i] - near.east[i]))
                + (difference.north_west[i] * (near.north[i] - near.west[i])
                    + difference.north_east[i] * (near.north[i] - near.east[i]));
            product[i] = if_sea(0, mask[i], area[i] * h[i] + (diagonal + straight));
        }
    }

    /// Sets `b` from the present `surface` and the baroclinic phase's transport.
    #[inline(always)]
    pub fn right_side<W: Vector>(
        &self,
        (physics, metrics): (&Physics, &Metrics),
        surface: &[f64],
        [x, y]: [&[f64]; 2],
        b: &mut [f64],
    ) {
        let own = metrics.own::<W>();
        let (x, dy) = (own.corners_around(x), own.corners_around(&metrics.half_width[0]));
        let (y, dx) = (own.corners_around(y), own.corners_around(&metrics.half_width[1]));
        let (area, mask) = (own.of(&metrics.area), own.of(&self.inverse_diagonal));
        let (surface, b) = (own.of(surface), own.of_mut(b));
        for i in 0..own.len {
            let east = x.north_east[i] * dy.north_east[i] + x.south_east[i] * dy.south_east[i];
            let west = x.north_west[i] * dy.north_west[i] + x.south_west[i] * dy.south_west[i];
            let north = y.north_east[i] * dx.north_east[i] + y.north_west[i] * dx.north_west[i];
            let south = y.south_east[i] * dx.south_east[i] + y.south_west[i] * dx.south_west[i];
            let outflow = (east - west) + (north - south);
            b[i] = if_sea(0, mask[i], area[i] * surface[i] - outflow * physics.dt);
        }
    }
}

/// Sets what the new surface `h` adds to u and v.
#[inline(always)]
pub(super) fn correct<W: Vector>(
    (physics, metrics): (&Physics, &Metrics),
    h: &[f64],
    [u, v]: [&mut [f64]; 2],
) {
    let (own, scale) = (metrics.own::<W>(), -2.0 * physics.dt * IMPLICIT * physics.gravity);
    let (half_dy, half_dx) = (own.of(&metrics.half_width[0]), own.of(&metrics.half_width[1]));
    let (levels, per_area) =
        (own.of(&metrics.corners.levels), own.of(&metrics.corners.inverse_area));
    let (h, u, v) = (own.centres_around(h), own.of_mut(u), own.of_mut(v));
    for i in 0..own.len {
        let factor = if_sea(0, levels[i], per_area[i] * scale);
        u[i] = h.along_x(i) * half_dy[i] * factor;
        v[i] = h.along_y(i) * half_dx[i] * factor;
    }
}
