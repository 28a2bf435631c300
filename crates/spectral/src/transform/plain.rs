//! The four plain transforms and their adjoints.

use ndarray::{Array2, ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3, Zip};
use num_complex::Complex;

use super::Transform;
use super::arrays::{GridReader, GridWriter, SpectralReader, SpectralWriter};
use super::job::Plain;
use crate::error::accept;
use crate::geometry::Quadrature;
use crate::{Error, Real, Result};

/// The plain transforms take arrays of the transform's [precision](crate::Settings::precision).
///
/// Each adjoint A' satisfies `<A x, y> = <x, A' y>` for the plain dot products of the stored numbers:
/// the sum of `f g` over all points, and that of `a.re b.re + a.im b.im` over all coefficients, with
/// no weights. So it is what automatic differentiation needs.
impl Transform {
    /// Collective. From coefficients to the grid.
    pub fn synthesis<R: Real>(
        &mut self,
        coefficients: ArrayView2<'_, Complex<R>>,
        field: ArrayViewMut3<'_, R>,
    ) -> Result<()> {
        self.check_as::<R>(&[("coefficients", coefficients.shape()), ("field", field.shape())])?;
        self.synthesize([coefficients], [field], false)
    }

    /// Collective. From the grid to coefficients, by the grid's quadrature and, where that is not
    /// exact, by [iterations](crate::Settings::iterations).
    pub fn analysis<R: Real>(
        &mut self,
        field: ArrayView3<'_, R>,
        coefficients: ArrayViewMut2<'_, Complex<R>>,
    ) -> Result<()> {
        self.check_as::<R>(&[("field", field.shape()), ("coefficients", coefficients.shape())])?;
        self.analyze([field], [coefficients], false)
    }

    /// Collective. From the coefficients of vorticity and divergence to the eastward and the
    /// northward wind on the grid. Their global means, which no wind has, are ignored. On a pole,
    /// east and north are those of each point's longitude.
    pub fn vector_synthesis<R: Real>(
        &mut self,
        vorticity: ArrayView2<'_, Complex<R>>,
        divergence: ArrayView2<'_, Complex<R>>,
        u: ArrayViewMut3<'_, R>,
        v: ArrayViewMut3<'_, R>,
    ) -> Result<()> {
        self.check_vector::<R>([vorticity.shape(), divergence.shape(), u.shape(), v.shape()])?;
        self.synthesize([vorticity.view(), divergence.view()], [u.reborrow(), v.reborrow()], false)
    }

    /// Collective. From the eastward and the northward component of any vector on the grid to the
    /// coefficients of its curl and its divergence.
    pub fn vector_analysis<R: Real>(
        &mut self,
        u: ArrayView3<'_, R>,
        v: ArrayView3<'_, R>,
        vorticity: ArrayViewMut2<'_, Complex<R>>,
        divergence: ArrayViewMut2<'_, Complex<R>>,
    ) -> Result<()> {
        self.check_vector::<R>([vorticity.shape(), divergence.shape(), u.shape(), v.shape()])?;
        self.analyze([u.view(), v.view()], [vorticity.reborrow(), divergence.reborrow()], false)
    }

    /// Collective. The adjoint of [`Self::synthesis`].
    pub fn adjoint_synthesis<R: Real>(
        &mut self,
        field: ArrayView3<'_, R>,
        coefficients: ArrayViewMut2<'_, Complex<R>>,
    ) -> Result<()> {
        self.check_as::<R>(&[("field", field.shape()), ("coefficients", coefficients.shape())])?;
        self.analyze([field], [coefficients], true)
    }

    /// Collective. The adjoint of [`Self::analysis`], with its iterations.
    pub fn adjoint_analysis<R: Real>(
        &mut self,
        coefficients: ArrayView2<'_, Complex<R>>,
        field: ArrayViewMut3<'_, R>,
    ) -> Result<()> {
        self.check_as::<R>(&[("coefficients", coefficients.shape()), ("field", field.shape())])?;
        self.synthesize([coefficients], [field], true)
    }

    /// Collective. The adjoint of [`Self::vector_synthesis`].
    pub fn adjoint_vector_synthesis<R: Real>(
        &mut self,
        u: ArrayView3<'_, R>,
        v: ArrayView3<'_, R>,
        vorticity: ArrayViewMut2<'_, Complex<R>>,
        divergence: ArrayViewMut2<'_, Complex<R>>,
    ) -> Result<()> {
        self.check_vector::<R>([vorticity.shape(), divergence.shape(), u.shape(), v.shape()])?;
        self.analyze([u.view(), v.view()], [vorticity.reborrow(), divergence.reborrow()], true)
    }

    /// Collective. The adjoint of [`Self::vector_analysis`], with its iterations.
    pub fn adjoint_vector_analysis<R: Real>(
        &mut self,
        vorticity: ArrayView2<'_, Complex<R>>,
        divergence: ArrayView2<'_, Complex<R>>,
        u: ArrayViewMut3<'_, R>,
        v: ArrayViewMut3<'_, R>,
    ) -> Result<()> {
        self.check_vector::<R>([vorticity.shape(), divergence.shape(), u.shape(), v.shape()])?;
        self.synthesize([vorticity.view(), divergence.view()], [u.reborrow(), v.reborrow()], true)
    }

    fn check_vector<R: Real>(&self, [z, d, u, v]: [&[usize]; 4]) -> Result<()> {
        self.check_as::<R>(&[("vorticity", z), ("divergence", d), ("u", u), ("v", v)])
    }

    /// A synthesis, or the adjoint of an analysis. Two fields are a vector.
    fn synthesize<R: Real, const N: usize>(
        &mut self,
        sources: [ArrayView2<'_, Complex<R>>; N],
        targets: [ArrayViewMut3<'_, R>; N],
        is_adjoint: bool,
    ) -> Result<()> {
        let mut refined = None;
        if is_adjoint && self.refinements()? > 0 {
            let mut copies = sources.map(|source| source.to_owned());
            self.refine(copies.each_mut().map(|copy| copy.view_mut()), true)?;
            refined = Some(copies);
        }
        let sources = match &refined {
            Some(copies) => copies.each_ref().map(|copy| copy.view()),
            None => sources.map(ArrayView2::reborrow),
        };
        let (levels, batch, portion) = (self.problem().levels(), self.batch(N), &self.portion);
        let from_spectra = &sources.map(|source| SpectralReader::new(portion, source.reborrow()));
        let to_grid = &targets.map(|target| GridWriter::new(portion, target.reborrow()));
        let job = Plain { from_spectra, to_grid, ..Plain::new(portion, is_adjoint) };
        self.engine.run(&job, 0..levels, batch)
    }

    /// An analysis, or the adjoint of a synthesis. Two fields are a vector.
    fn analyze<R: Real, const N: usize>(
        &mut self,
        sources: [ArrayView3<'_, R>; N],
        mut targets: [ArrayViewMut2<'_, Complex<R>>; N],
        is_adjoint: bool,
    ) -> Result<()> {
        let is_refined = !is_adjoint && self.refinements()? > 0;
        let (levels, batch, portion) = (self.problem().levels(), self.batch(N), &self.portion);
        let from_grid = &sources.map(|source| GridReader::new(portion, source.reborrow()));
        let to_spectra =
            &targets.each_mut().map(|target| SpectralWriter::new(portion, target.view_mut()));
        let job = Plain { from_grid, to_spectra, ..Plain::new(portion, is_adjoint) };
        self.engine.run(&job, 0..levels, batch)?;
        if is_refined { self.refine(targets, false) } else { Ok(()) }
    }

    /// The iterations of an analysis on this grid, or why it has no analysis.
    fn refinements(&self) -> Result<usize> {
        let (truncation, degree) = (self.problem().truncation(), self.grid.degree());
        if truncation > degree {
            return accept(
                self.comm(),
                Err(Error::Unsupported(format!(
                    "the grid ({}) resolves only T{degree}, so it cannot be analysed to T{truncation}; \
                 use a lower truncation",
                    self.grid
                ))),
            );
        }
        let is_exact = matches!(self.grid.quadrature(), Quadrature::Exact(_));
        Ok(if is_exact { 0 } else { self.settings.iterations })
    }

    /// Jacobi's iteration for B c = c0, where B is a round trip by the weights alone, or its adjoint.
    /// `values` are c0 on entry. The residual never leaves the caches on the grid.
    fn refine<R: Real, const N: usize>(
        &mut self,
        mut values: [ArrayViewMut2<'_, Complex<R>>; N],
        is_adjoint: bool,
    ) -> Result<()> {
        let (levels, batch, portion) = (self.problem().levels(), self.batch(N), &self.portion);
        let firsts = values.each_ref().map(|values| values.to_owned());
        let mut trips: [Array2<Complex<R>>; N] = firsts.clone();
        for _ in 0..self.settings.iterations {
            let from_spectra =
                &values.each_ref().map(|own| SpectralReader::new(portion, own.view()));
            let to_spectra =
                &trips.each_mut().map(|trip| SpectralWriter::new(portion, trip.view_mut()));
            let job = Plain { from_spectra, to_spectra, ..Plain::new(portion, is_adjoint) };
            self.engine.run(&job, 0..levels, batch)?;
            for ((values, first), trip) in values.iter_mut().zip(&firsts).zip(&trips) {
                Zip::from(values).and(first).and(trip).for_each(|value, first, trip| {
                    value.re += first.re - trip.re;
                    value.im += first.im - trip.im;
                });
            }
        }
        Ok(())
    }
}
