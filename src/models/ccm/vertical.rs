//! The equal layers of sigma = pressure / surface pressure, and the matrices that couple them.

use spectral::ndarray::Array2;

use crate::models::air::{GAS_CONSTANT, KAPPA};

/// The temperature Tr in K of the resting atmosphere whose gravity waves are treated implicitly.
pub(super) const REFERENCE_TEMPERATURE: f64 = 300.0;

/// The sigma of the middle of a layer, counted from 0 at the top.
pub(super) fn sigma(level: usize, levels: usize) -> f64 {
    (level as f64 + 0.5) / levels as f64
}

/// One column of the hydrostatic matrix H, which makes geopotentials of temperatures.
///
/// H is triangular, and all entries of a column above the diagonal are equal. So H and its
/// transpose are applied by running sums.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hydrostatic {
    /// What a level's temperature adds to its own geopotential, over R.
    pub diagonal: f64,
    /// What it adds to that of each level above.
    pub above: f64,
}

/// The columns of H.
pub(super) fn hydrostatic(levels: usize) -> Vec<Hydrostatic> {
    let h = |k: usize| match k + 1 == levels {
        true => -sigma(k, levels).ln(),
        false => (sigma(k + 1, levels) / sigma(k, levels)).ln() / 2.0,
    };
    let above = |k: usize| if k == 0 { 0.0 } else { h(k) + h(k - 1) };
    (0..levels).map(|k| Hydrostatic { diagonal: h(k), above: above(k) }).collect()
}

/// R Tr (kappa H H' + J / K), whose eigenvalues are the squared speeds of the gravity waves.
pub(super) fn gravity_waves(columns: &[Hydrostatic]) -> Array2<f64> {
    let levels = columns.len();
    let h = |k: usize, j: usize| if j == k { columns[j].diagonal } else { columns[j].above };
    Array2::from_shape_fn((levels, levels), |(a, b)| {
        let product: f64 = (a.max(b)..levels).map(|j| h(a, j) * h(b, j)).sum();
        GAS_CONSTANT * REFERENCE_TEMPERATURE * (KAPPA * product + 1.0 / levels as f64)
    })
}

/// Gauss-Jordan elimination in place. A symmetric positive definite matrix needs no pivoting.
pub(super) fn inverse(mut matrix: Array2<f64>) -> Array2<f64> {
    for pivot in 0..matrix.nrows() {
        let scale = 1.0 / std::mem::replace(&mut matrix[[pivot, pivot]], 1.0);
        let pivot_row = &matrix.row(pivot) * scale;
        for mut row in matrix.rows_mut() {
            let factor = std::mem::take(&mut row[pivot]);
            row.scaled_add(-factor, &pivot_row);
        }
        matrix.row_mut(pivot).assign(&pivot_row);
    }
    matrix
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_isothermal_column_has_its_exact_heights() {
        let columns = hydrostatic(7);
        for k in 0..7 {
            let below: f64 = columns[k + 1..].iter().map(|column| column.above).sum();
            assert!((columns[k].diagonal + below + sigma(k, 7).ln()).abs() < 1e-15);
        }
    }

    #[test]
    fn the_inverse_undoes_its_matrix() {
        let matrix = Array2::eye(30) + gravity_waves(&hydrostatic(30)) * 1e-3;
        let error = inverse(matrix.clone()).dot(&matrix) - Array2::<f64>::eye(30);
        assert!(error.iter().all(|error| error.abs() < 1e-13));
    }
}
