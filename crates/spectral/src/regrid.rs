//! Between one level on any grid and its spherical harmonic coefficients, in one process.
//!
//! It is a [`Transform`] for data from files, whose grid may be finer or coarser than the truncation.
//! Coefficients are in the global order of [`Problem::index`], and an analysis leaves zeros beyond
//! the grid's [degree](Rings::degree). On Gaussian and regular grids, the analysis is exact for every
//! field within that degree.

use std::cell::RefCell;

use commlayer::{Comm, Threads};
use ndarray::{Array2, Array3, ArrayView2, Axis};

use crate::{Complex, Cutoff, EARTH_RADIUS, Error, Problem, Result, Rings, Settings, Transform};

/// The transforms between one grid and one truncation. Fields have the grid's
/// [shape](Rings::shape), with any strides.
#[derive(Debug)]
pub struct Regrid {
    grid: Rings,
    problem: Problem,
    /// Each is made when it is first needed. The analysis goes only as far as the grid resolves.
    analysis: RefCell<Option<Transform>>,
    synthesis: RefCell<Option<Transform>>,
}

/// The coefficients of a wind field on the Earth, in 1/s.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Winds {
    /// Relative vorticity.
    pub vorticity: Vec<Complex>,
    /// Divergence.
    pub divergence: Vec<Complex>,
    /// The share of the kinetic energy that the truncation removed.
    pub removed: f64,
}

/// The coefficients of a scalar field.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scalar {
    /// In the field's units.
    pub coefficients: Vec<Complex>,
    /// The share of the variance that the truncation removed.
    pub removed: f64,
}

impl Regrid {
    /// For `problem`'s truncation; its levels and grid do not matter.
    pub fn new(grid: &Rings, problem: Problem) -> Self {
        Self { grid: grid.clone(), problem, analysis: None.into(), synthesis: None.into() }
    }

    /// Analyses a scalar field.
    pub fn scalar(&self, field: ArrayView2<f64>) -> Result<Scalar> {
        let [coefficients] = self.analyze(field, |transform, [coefficients]| {
            transform.analysis(field.insert_axis(Axis(0)), coefficients.view_mut())
        })?;
        let mean = coefficients[0].re;
        let kept = self.power(&coefficients, |_| 1.0);
        // Variations at the level of rounding are no variance to speak of.
        let variance = self.mean_square(field, mean).max(kept);
        let removed = if variance > (1e-12 * mean).powi(2) { 1.0 - kept / variance } else { 0.0 };
        Ok(Scalar { coefficients, removed })
    }

    /// Analyses an eastward and a northward wind in m/s.
    pub fn winds(&self, u: ArrayView2<f64>, v: ArrayView2<f64>) -> Result<Winds> {
        self.check(v)?;
        let found = self.curl_and_divergence(u, v)?;
        Ok(self.with_energy(found, self.mean_square(u, 0.0) + self.mean_square(v, 0.0)))
    }

    /// As [`Self::winds`], where `v` lies on the grid of `north`, which must have the same truncation.
    ///
    /// The analysis is linear, so each component is analysed on its own points, with no interpolation.
    pub fn staggered_winds(
        &self,
        u: ArrayView2<f64>,
        north: &Self,
        v: ArrayView2<f64>,
    ) -> Result<Winds> {
        if north.problem.truncation() != self.problem.truncation() {
            return Err(Error::Invalid("the two winds must be analysed to one truncation".into()));
        }
        let mut found = self.curl_and_divergence(u, Array2::zeros(u.dim()).view())?;
        let rest = north.curl_and_divergence(Array2::zeros(v.dim()).view(), v)?;
        // One component by itself is no wind, so both must end at the same degree.
        let degree = self.grid.degree().min(north.grid.degree());
        for (sums, terms) in found.iter_mut().zip(rest) {
            for ((_, n), (sum, term)) in self.modes().zip(sums.iter_mut().zip(terms)) {
                *sum = if n <= degree { *sum + term } else { Complex::ZERO };
            }
        }
        Ok(self.with_energy(found, self.mean_square(u, 0.0) + north.mean_square(v, 0.0)))
    }

    /// The exact value of a series at each point of the grid.
    pub fn synthesis(&self, coefficients: &[Complex]) -> Result<Array2<f64>> {
        let [field] = self.synthesize(|transform, [field]| {
            let coefficients = transform.spectral_view(bytemuck::cast_slice(coefficients))?;
            transform.synthesis(coefficients, field.view_mut())
        })?;
        Ok(field)
    }

    /// The eastward and the northward wind in m/s at each point of the grid.
    pub fn wind_synthesis(
        &self,
        vorticity: &[Complex],
        divergence: &[Complex],
    ) -> Result<[Array2<f64>; 2]> {
        self.synthesize(|transform, [u, v]| {
            let [z, d] = [vorticity, divergence]
                .map(|own| transform.spectral_view(bytemuck::cast_slice(own)));
            transform.vector_synthesis(z?, d?, u.view_mut(), v.view_mut())
        })
    }

    fn curl_and_divergence(
        &self,
        u: ArrayView2<f64>,
        v: ArrayView2<f64>,
    ) -> Result<[Vec<Complex>; 2]> {
        self.analyze(u, |transform, [z, d]| {
            let (u, v) = (u.insert_axis(Axis(0)), v.insert_axis(Axis(0)));
            transform.vector_analysis(u, v, z.view_mut(), d.view_mut())
        })
    }

    /// `energy` is the mean of u^2 + v^2 on the grid.
    fn with_energy(&self, [vorticity, divergence]: [Vec<Complex>; 2], energy: f64) -> Winds {
        let to_energy = |n: f64| EARTH_RADIUS * EARTH_RADIUS / (n * (n + 1.0));
        let kept = self.power(&vorticity, to_energy) + self.power(&divergence, to_energy);
        let removed = if energy > kept { 1.0 - kept / energy } else { 0.0 };
        Winds { vorticity, divergence, removed }
    }

    fn check(&self, field: ArrayView2<f64>) -> Result<()> {
        let (shape, expected) = (field.shape(), self.grid.shape());
        if shape == expected {
            return Ok(());
        }
        Err(Error::Invalid(format!("the field is {shape:?}, not the grid's {expected:?}")))
    }

    /// Lets `run` analyse `field` and others like it, and pads the results to the truncation.
    fn analyze<const N: usize>(
        &self,
        field: ArrayView2<f64>,
        run: impl FnOnce(&mut Transform, &mut [Array2<Complex>; N]) -> Result<()>,
    ) -> Result<[Vec<Complex>; N]> {
        self.check(field)?;
        let degree = self.grid.degree().min(self.problem.truncation());
        let mut slot = self.analysis.borrow_mut();
        let transform = match &mut *slot {
            Some(transform) => transform,
            empty => empty.insert(alone(&self.unaliased(), degree.max(1))?),
        };
        let mut found = [(); N].map(|()| transform.spectral_zeros());
        run(transform, &mut found)?;
        let own = transform.problem();
        Ok(found.map(|found| {
            let value =
                |(m, n)| if n <= degree { found[[0, own.index(m, n)]] } else { Complex::ZERO };
            self.modes().map(value).collect()
        }))
    }

    /// The grid for an analysis. Data from a file have fine detail, which a short Gaussian ring must
    /// not pass off as a high wavenumber.
    fn unaliased(&self) -> Rings {
        let is_exact = matches!(self.grid.quadrature(), crate::geometry::Quadrature::Exact(_));
        match is_exact && self.grid.wavenumber(0).is_none() {
            true => self.grid.clone().with_cutoff(Cutoff::Linear),
            false => self.grid.clone(),
        }
    }

    fn synthesize<const N: usize>(
        &self,
        run: impl FnOnce(&mut Transform, &mut [Array3<f64>; N]) -> Result<()>,
    ) -> Result<[Array2<f64>; N]> {
        let mut slot = self.synthesis.borrow_mut();
        let transform = match &mut *slot {
            Some(transform) => transform,
            empty => empty.insert(alone(&self.grid, self.problem.truncation())?),
        };
        let mut fields = [(); N].map(|()| transform.grid_zeros());
        run(transform, &mut fields)?;
        Ok(fields.map(|field| field.index_axis_move(Axis(0), 0)))
    }

    /// Each `(m, n)`, in the order of [`Problem::index`].
    fn modes(&self) -> impl Iterator<Item = (usize, usize)> {
        let last = self.problem.truncation();
        (0..=last).flat_map(move |m| (m..=last).map(move |n| (m, n)))
    }

    /// The area mean of `(field - centre)^2`.
    fn mean_square(&self, field: ArrayView2<f64>, centre: f64) -> f64 {
        let mut squares = field.iter().map(|value| (value - centre).powi(2));
        let of_a_ring = |(&points, weight): (&usize, &f64)| {
            weight * squares.by_ref().take(points).sum::<f64>() / points as f64
        };
        self.grid.lengths().iter().zip(self.grid.weights()).map(of_a_ring).sum()
    }

    /// The sum of `weight(n) |coefficient|^2` over all modes but the mean, negative m included.
    fn power(&self, coefficients: &[Complex], weight: impl Fn(f64) -> f64) -> f64 {
        let power = |((m, n), value): ((usize, usize), &Complex)| {
            let copies = if m == 0 { 1.0 } else { 2.0 };
            copies * weight(n as f64) * value.norm_sqr()
        };
        self.modes().zip(coefficients).skip(1).map(power).sum()
    }
}

/// A transform of one level on the calling thread.
fn alone(grid: &Rings, truncation: usize) -> Result<Transform> {
    let (comm, problem) =
        (Comm::solo().with_threads(Threads::serial())?, Problem::new(truncation, 1)?);
    Transform::on_rings(&comm, problem, grid, &Settings::default(), EARTH_RADIUS)
}
