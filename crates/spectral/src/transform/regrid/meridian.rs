//! Carries one zonal wavenumber from evenly spaced rows to Gaussian latitudes, exactly.
//!
//! Followed over the pole and down the other side, a Fourier coefficient of a band-limited field
//! is a trigonometric polynomial in the colatitude, either even or odd. Evenly spaced rows sample
//! that whole circle, so Dirichlet's kernel interpolates it without error.

use std::f64::consts::FRAC_PI_2;

use ndarray::Array2;

use super::{Latitudes, SourceGrid};

/// The weights `[target, row]` for even functions, and those for odd ones.
pub(super) fn interpolation(grid: &SourceGrid, targets: &[f64]) -> [Array2<f64>; 2] {
    let spacings = grid.latitudes.spacings(grid.nlat);
    let kernel = |angle: f64| match angle.abs() < 1e-12 {
        true => 1.0,
        false => (spacings * angle).sin() / (2.0 * spacings * (angle / 2.0).tan()),
    };
    let rows = grid.latitudes.values(grid.nlat);
    [false, true].map(|is_odd| {
        Array2::from_shape_fn((targets.len(), rows.len()), |(target, row)| {
            let (to, from) = (FRAC_PI_2 - targets[target], FRAC_PI_2 - rows[row]);
            let (direct, mirrored) = (kernel(to - from), kernel(to + from));
            match grid.latitudes {
                _ if is_odd => direct - mirrored,
                // A pole is its own mirror image.
                Latitudes::Poles if row == 0 || row == grid.nlat - 1 => direct,
                // Times the sine, the function is odd, and so known at the poles that are missing.
                Latitudes::Interior => (direct - mirrored) * from.sin() / to.sin(),
                _ => direct + mirrored,
            }
        })
    })
}
