//! The transforms and the differential operators.

use ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3};

use super::arrays::{GridWriter, SpectralWriter};
use super::jobs::{FromGrid, ToGrid};
use super::sizes::Sizes;
use super::{Transform, check_shape};
use crate::error::accept;
use crate::{Complex, Result};

impl Transform {
    /// Collective. From coefficients to the grid.
    pub fn synthesis(
        &mut self,
        coefficients: ArrayView2<'_, Complex>,
        field: ArrayViewMut3<'_, f64>,
    ) -> Result<()> {
        self.check(&[("coefficients", coefficients.shape()), ("field", field.shape())])?;
        self.synthesize([coefficients], [field])
    }

    /// Collective. From the grid to coefficients, by Gaussian quadrature.
    pub fn analysis(
        &mut self,
        field: ArrayView3<'_, f64>,
        coefficients: ArrayViewMut2<'_, Complex>,
    ) -> Result<()> {
        self.check(&[("field", field.shape()), ("coefficients", coefficients.shape())])?;
        self.analyze([field], [coefficients])
    }

    /// Collective. From the coefficients of vorticity and divergence to the eastward and the
    /// northward wind on the grid. Their global means, which no wind has, are ignored.
    pub fn vector_synthesis(
        &mut self,
        vorticity: ArrayView2<'_, Complex>,
        divergence: ArrayView2<'_, Complex>,
        u: ArrayViewMut3<'_, f64>,
        v: ArrayViewMut3<'_, f64>,
    ) -> Result<()> {
        self.check(&[
            ("vorticity", vorticity.shape()),
            ("divergence", divergence.shape()),
            ("u", u.shape()),
            ("v", v.shape()),
        ])?;
        self.synthesize([vorticity.view(), divergence.view()], [u.reborrow(), v.reborrow()])
    }

    /// Collective. From the eastward and the northward component of any vector on the grid to the
    /// coefficients of its curl and its divergence.
    pub fn vector_analysis(
        &mut self,
        u: ArrayView3<'_, f64>,
        v: ArrayView3<'_, f64>,
        vorticity: ArrayViewMut2<'_, Complex>,
        divergence: ArrayViewMut2<'_, Complex>,
    ) -> Result<()> {
        self.check(&[
            ("u", u.shape()),
            ("v", v.shape()),
            ("vorticity", vorticity.shape()),
            ("divergence", divergence.shape()),
        ])?;
        self.analyze([u.view(), v.view()], [vorticity.reborrow(), divergence.reborrow()])
    }

    /// Collective. From a field's coefficients to its eastward and northward slope on the grid.
    pub fn gradient(
        &mut self,
        coefficients: ArrayView2<'_, Complex>,
        east: ArrayViewMut3<'_, f64>,
        north: ArrayViewMut3<'_, f64>,
    ) -> Result<()> {
        self.check(&[
            ("coefficients", coefficients.shape()),
            ("east", east.shape()),
            ("north", north.shape()),
        ])?;
        // A gradient is the wind with no vorticity whose divergence is the Laplacian.
        let mut divergence = coefficients.to_owned();
        self.laplacian(divergence.view_mut())?;
        self.vector_synthesis(self.spectral_zeros().view(), divergence.view(), east, north)
    }

    /// Replaces a field with its Laplacian. Not collective.
    pub fn laplacian(&self, coefficients: ArrayViewMut2<'_, Complex>) -> Result<()> {
        self.scale_by_degree(coefficients, |n| -self.geometry.eigenvalue(n))
    }

    /// Replaces a field with the one of mean zero whose Laplacian it is. Not collective.
    pub fn inverse_laplacian(&self, coefficients: ArrayViewMut2<'_, Complex>) -> Result<()> {
        self.scale_by_degree(coefficients, |n| {
            if n == 0 { 0.0 } else { -self.geometry.eigenvalue(n).recip() }
        })
    }

    /// Multiplies each coefficient by `factor` of its degree, as filters and diffusion do.
    /// Not collective.
    pub fn scale_by_degree(
        &self,
        mut coefficients: ArrayViewMut2<'_, Complex>,
        factor: impl FnMut(usize) -> f64,
    ) -> Result<()> {
        check_shape("coefficients", coefficients.shape(), &self.spectral_shape())?;
        let factors: Vec<_> = (0..=self.problem().truncation()).map(factor).collect();
        for level in coefficients.rows_mut() {
            level
                .into_iter()
                .zip(self.layout().modes())
                .for_each(|(value, (_, n))| *value *= factors[n]);
        }
        Ok(())
    }

    /// Two fields are a vector.
    fn synthesize<const N: usize>(
        &mut self,
        sources: [ArrayView2<'_, Complex>; N],
        targets: [ArrayViewMut3<'_, f64>; N],
    ) -> Result<()> {
        let (levels, batch, geometry) = (self.problem().levels(), self.batch(N), &self.geometry);
        let sources = &sources.map(ArrayView2::reborrow);
        let targets = &targets.map(|target| GridWriter::new(geometry, target.reborrow()));
        self.engine.run(&ToGrid { geometry, sources, targets }, 0..levels, batch)
    }

    /// Two fields are a vector.
    fn analyze<const N: usize>(
        &mut self,
        sources: [ArrayView3<'_, f64>; N],
        targets: [ArrayViewMut2<'_, Complex>; N],
    ) -> Result<()> {
        let (levels, batch, geometry) = (self.problem().levels(), self.batch(N), &self.geometry);
        let sources = &sources.map(ArrayView3::reborrow);
        let targets = &targets.map(|target| SpectralWriter::new(geometry, target.reborrow()));
        self.engine.run(&FromGrid { geometry, sources, targets }, 0..levels, batch)
    }

    /// The levels that travel together, if each has these many fields.
    pub(super) fn batch(&self, fields: usize) -> usize {
        Sizes::new(self.parts, &self.settings).batch(fields)
    }

    /// Checks the arrays of a collective call. Those with three axes are of the grid, and the others
    /// are spectral.
    pub(super) fn check(&self, arrays: &[(&str, &[usize])]) -> Result<()> {
        let (grid, spectral) = (self.grid_shape(), self.spectral_shape());
        let check = |&(name, shape): &(&str, &[usize])| {
            check_shape(name, shape, if shape.len() == 3 { &grid } else { &spectral })
        };
        accept(self.comm(), arrays.iter().try_for_each(check))
    }
}
