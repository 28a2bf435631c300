//! The differential operators.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, ArrayViewMut3};
use num_complex::Complex;

use super::{Transform, check_shape};
use crate::{Real, Result};

impl Transform {
    /// Collective. From a field's coefficients to its eastward and northward slope on the grid.
    pub fn gradient<R: Real>(
        &mut self,
        coefficients: ArrayView2<'_, Complex<R>>,
        east: ArrayViewMut3<'_, R>,
        north: ArrayViewMut3<'_, R>,
    ) -> Result<()> {
        self.check_as::<R>(&[
            ("coefficients", coefficients.shape()),
            ("east", east.shape()),
            ("north", north.shape()),
        ])?;
        // A gradient is the wind with no vorticity whose divergence is the Laplacian.
        let (zeros, mut divergence) =
            (Array2::default(coefficients.dim()), coefficients.to_owned());
        self.laplacian(divergence.view_mut())?;
        self.vector_synthesis(zeros.view(), divergence.view(), east, north)
    }

    /// Replaces a field with its Laplacian. Not collective.
    pub fn laplacian<R: Real>(&self, coefficients: ArrayViewMut2<'_, Complex<R>>) -> Result<()> {
        self.scale_by_degree(coefficients, |n| -self.portion.eigenvalue(n))
    }

    /// Replaces a field with the one of mean zero whose Laplacian it is. Not collective.
    pub fn inverse_laplacian<R: Real>(
        &self,
        coefficients: ArrayViewMut2<'_, Complex<R>>,
    ) -> Result<()> {
        self.scale_by_degree(coefficients, |n| {
            if n == 0 { 0.0 } else { -self.portion.eigenvalue(n).recip() }
        })
    }

    /// Multiplies each coefficient by `factor` of its degree, as filters and diffusion do.
    /// Not collective.
    pub fn scale_by_degree<R: Real>(
        &self,
        mut coefficients: ArrayViewMut2<'_, Complex<R>>,
        factor: impl FnMut(usize) -> f64,
    ) -> Result<()> {
        check_shape("coefficients", coefficients.shape(), &self.spectral_shape())?;
        let factors: Vec<_> =
            (0..=self.problem().truncation()).map(factor).map(R::from_f64).collect();
        for level in coefficients.rows_mut() {
            for (value, (_, n)) in level.into_iter().zip(self.layout().modes()) {
                *value = Complex::new(value.re * factors[n], value.im * factors[n]);
            }
        }
        Ok(())
    }
}
