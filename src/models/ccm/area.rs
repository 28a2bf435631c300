//! Area means that have the same bits on every decomposition.

use commlayer::{Options, Sum, SumAlgorithm};
use spectral::Transform;

use crate::Result;

/// Adding and subtracting these rounds a small number to a multiple of 2^-40 and of 2^-70.
const ROUNDERS: [f64; 2] = [1.5 * (1 << 12) as f64, 1.5 / (1 << 18) as f64];

/// Takes the means of several quantities at once.
///
/// Each term is cut into a coarse and a fine part, both multiples of a fixed power of two. Sums of
/// those are exact, so their order does not matter. That holds for values up to about 1000 on up to
/// 16 million columns, and the absolute error is 1e-18 or so. Scale each quantity to be near 1.
pub(super) struct AreaMeans {
    /// The share of the sphere of one point of each of this rank's rows.
    weights: Vec<f64>,
    columns: usize,
    sum: Sum,
    parts: Vec<f64>,
}

impl AreaMeans {
    /// Collective.
    pub fn new(transform: &Transform, quantities: usize, options: Options) -> Result<Self> {
        let (grid, layout) = (transform.grid(), transform.layout());
        let weight = |&row: &usize| grid.weights()[row] / grid.nlon() as f64;
        Ok(Self {
            weights: layout.latitudes().iter().map(weight).collect(),
            columns: layout.longitudes().len(),
            sum: Sum::new(transform.comm(), SumAlgorithm::Exchsum, 2 * quantities, options)?,
            parts: vec![0.0; 2 * quantities],
        })
    }

    /// Collective. The mean of each quantity's `value(quantity, row, column)`.
    pub fn of(&mut self, value: impl Fn(usize, usize, usize) -> f64) -> Result<Vec<f64>> {
        for (quantity, parts) in self.parts.chunks_exact_mut(2).enumerate() {
            let mut sums = [0.0; 2];
            for (row, weight) in self.weights.iter().enumerate() {
                for column in 0..self.columns {
                    let mut rest = weight * value(quantity, row, column);
                    for (sum, rounder) in sums.iter_mut().zip(ROUNDERS) {
                        let part = (rest + rounder) - rounder;
                        (*sum, rest) = (*sum + part, rest - part);
                    }
                }
            }
            parts.copy_from_slice(&sums);
        }
        self.sum.run(&mut self.parts)?;
        Ok(self.parts.chunks_exact(2).map(|parts| parts[0] + parts[1]).collect())
    }
}
