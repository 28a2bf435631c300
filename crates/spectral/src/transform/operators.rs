//! The transforms and the differential operators.

use ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3};

use super::arrays::{Target, read_spectral};
use super::footprint::Footprint;
use super::jobs::{FromGrid, ToGrid};
use super::{Transform, check_shape};
use crate::error::agree;
use crate::kernels::series::Series;
use crate::transform::sizes::Sizes;
use crate::{Complex, Result};

impl Transform {
    /// Collective. From coefficients to the grid.
    pub fn synthesis(
        &mut self,
        coefficients: ArrayView2<'_, Complex>,
        field: ArrayViewMut3<'_, f64>,
    ) -> Result<()> {
        self.check(&[("coefficients", coefficients.shape()), ("field", field.shape())])?;
        let (levels, batch, geometry) = (self.problem().levels(), self.batch(1), &self.geometry);
        let load = &|series, held, panel: &mut [f64]| {
            read_spectral(geometry, &coefficients, series, held, panel)
        };
        let targets = &[Target::grid(field)];
        self.engine.run(
            &ToGrid {
                geometry,
                load,
                coefficients: &[Footprint::of(&coefficients)],
                targets,
                first_level: 0,
                has_vector: false,
            },
            0..levels,
            batch,
        )
    }

    /// Collective. From the grid to coefficients, by Gaussian quadrature.
    pub fn analysis(
        &mut self,
        field: ArrayView3<'_, f64>,
        coefficients: ArrayViewMut2<'_, Complex>,
    ) -> Result<()> {
        self.check(&[("field", field.shape()), ("coefficients", coefficients.shape())])?;
        self.analyze(&[field], &[Target::spectral(coefficients)])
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
        let (levels, batch, geometry) = (self.problem().levels(), self.batch(2), &self.geometry);
        let load = &|series: Series, held, panel: &mut [f64]| {
            let (first, second) = panel.split_at_mut(series.size());
            read_spectral(geometry, &vorticity, series, held, first);
            read_spectral(geometry, &divergence, series, held, second);
            geometry.wave(series).to_winds.map(geometry.cpu, panel);
        };
        let targets = &[Target::grid(u), Target::grid(v)];
        self.engine.run(
            &ToGrid {
                geometry,
                load,
                coefficients: &[Footprint::of(&vorticity), Footprint::of(&divergence)],
                targets,
                first_level: 0,
                has_vector: true,
            },
            0..levels,
            batch,
        )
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
        self.analyze(
            &[u.view(), v.view()],
            &[Target::spectral(vorticity), Target::spectral(divergence)],
        )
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
    fn analyze(
        &mut self,
        sources: &[ArrayView3<'_, f64>],
        targets: &[Target<'_, Complex, 2>],
    ) -> Result<()> {
        let (levels, batch, geometry) =
            (self.problem().levels(), self.batch(sources.len()), &self.geometry);
        let store = &|series: Series, held, panel: &[f64]| {
            for (target, values) in targets.iter().zip(panel.chunks_exact(series.size())) {
                target.write(geometry, series, held, values);
            }
        };
        let sources: Vec<_> = sources.iter().map(|source| source.view()).collect();
        let coefficients: Vec<_> = targets.iter().map(Target::footprint).collect();
        let job = FromGrid {
            geometry,
            sources: &sources,
            store,
            coefficients: &coefficients,
            first_level: 0,
            has_vector: sources.len() == 2,
        };
        self.engine.run(&job, 0..levels, batch)
    }

    fn batch(&self, fields: usize) -> usize {
        Sizes::new(self.parts, &self.settings).batch(fields)
    }

    /// Collective. Arrays with three axes are of the grid, and the others spectral.
    pub(super) fn check(&self, arrays: &[(&str, &[usize])]) -> Result<()> {
        let (grid, spectral) = (self.grid_shape(), self.spectral_shape());
        let check = |&(name, shape): &(&str, &[usize])| {
            check_shape(name, shape, if shape.len() == 3 { &grid } else { &spectral })
        };
        agree(self.comm(), arrays.iter().try_for_each(check))
    }
}
