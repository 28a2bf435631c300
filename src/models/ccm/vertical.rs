//! The equal layers of sigma = pressure / surface pressure, and the matrices that couple them.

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

/// One level's part in solving M d = D, where M = I + c R Tr (kappa H H' + J/K).
///
/// Off its diagonal, an entry of M depends only on the lower of its two levels. So the differences
/// of successive equations are tridiagonal in the sums S_k = d_0 + ... + d_k. That system is positive
/// definite as M is, and elimination from the ground up needs no pivoting:
///
/// ```text
/// y_k = D_k - (D_(k+1) - link_(k+1) y_(k+1))        S_k = scale_k y_k + link_k S_(k-1)
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Elimination {
    pub scale: f64,
    pub link: f64,
}

/// The [`Elimination`] of each level, for the factor `c`.
pub(super) fn eliminate(columns: &[Hydrostatic], c: f64) -> Vec<Elimination> {
    let c = c * GAS_CONSTANT * REFERENCE_TEMPERATURE;
    let mut levels = vec![Elimination::default(); columns.len()];
    // What the levels below add to this one's pivot.
    let mut from_below = c / columns.len() as f64;
    for (level, &Hydrostatic { diagonal, above }) in levels.iter_mut().zip(columns).rev() {
        // The diagonal entry of M, less the entries beside it in its row.
        let excess = 1.0 + c * KAPPA * diagonal * (diagonal - above);
        let scale = 1.0 / (from_below + 1.0 + c * KAPPA * diagonal * diagonal);
        *level = Elimination { scale, link: excess * scale };
        from_below = c * KAPPA * above * (above - diagonal) + excess * (1.0 - level.link);
    }
    levels
}

#[cfg(test)]
mod tests {
    use std::cmp::Ordering;

    use spectral::ndarray::{Array1, Array2};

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
    fn elimination_undoes_the_matrix_of_the_gravity_waves() {
        for (levels, c) in [(2, 1e-5), (7, 0.0), (30, 1e-6), (30, 1e-3), (100, 1e-2)] {
            let columns = hydrostatic(levels);
            let h = Array2::from_shape_fn((levels, levels), |(k, j)| match j.cmp(&k) {
                Ordering::Less => 0.0,
                Ordering::Equal => columns[j].diagonal,
                Ordering::Greater => columns[j].above,
            });
            let waves = h.dot(&h.t()) * KAPPA + 1.0 / levels as f64;
            let d = Array1::from_shape_fn(levels, |k| ((k * k) as f64).cos());
            let mut y = &d + waves.dot(&d) * (c * GAS_CONSTANT * REFERENCE_TEMPERATURE);

            let (steps, mut carried, mut sum) = (eliminate(&columns, c), 0.0, 0.0);
            for k in (0..levels).rev() {
                let own = y[k];
                y[k] -= carried;
                carried = own - steps[k].link * y[k];
            }
            for k in 0..levels {
                let next = steps[k].scale * y[k] + steps[k].link * sum;
                assert!((next - sum - d[k]).abs() < 1e-12, "level {k} of {levels}");
                sum = next;
            }
        }
    }
}
