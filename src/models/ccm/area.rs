//! Area means that have the same bits on every decomposition.

use commlayer::{Accumulator, ExactSum, Options, SumAlgorithm};
use spectral::Transform;

use crate::Result;

/// Takes the means of several quantities at once.
pub(super) struct AreaMeans {
    /// The share of the sphere of one point of each of this rank's rows.
    weights: Vec<f64>,
    /// The terms of one row.
    row: Vec<f64>,
    terms: Vec<Accumulator>,
    sum: ExactSum,
}

impl AreaMeans {
    /// Collective.
    pub fn new(transform: &Transform, quantities: usize, options: Options) -> Result<Self> {
        let (grid, layout) = (transform.grid(), transform.layout());
        let weight = |&row: &usize| grid.weights()[row] / grid.nlon() as f64;
        Ok(Self {
            weights: layout.latitudes().iter().map(weight).collect(),
            row: vec![0.0; layout.longitudes().len()],
            terms: vec![Accumulator::new(); quantities],
            sum: ExactSum::new(transform.comm(), SumAlgorithm::Exchsum, quantities, options)?,
        })
    }

    /// Collective. The mean of each quantity's `value(quantity, row, column)`.
    pub fn of(&mut self, value: impl Fn(usize, usize, usize) -> f64) -> Result<Vec<f64>> {
        for (quantity, terms) in self.terms.iter_mut().enumerate() {
            *terms = Accumulator::new();
            for (row, weight) in self.weights.iter().enumerate() {
                for (column, term) in self.row.iter_mut().enumerate() {
                    *term = weight * value(quantity, row, column);
                }
                terms.add_all(&self.row);
            }
        }
        let mut means = vec![0.0; self.terms.len()];
        self.sum.run(&self.terms, &mut means)?;
        Ok(means)
    }
}
