//! The spherical harmonic transform alone: synthesis, then analysis, of all levels.

use commlayer::Overlap;
use ndarray::{Array2, Array3};
use spectral::num_complex::Complex;
use spectral::{Precision, Problem, Real, Resolved, Transform};

use super::prelude::*;
use super::stages::{self, Stages};

/// A result whose relative error is larger than this is wrong.
fn largest_error(precision: Precision) -> f64 {
    if precision == Precision::F32 { 1e-3 } else { 1e-10 }
}

settings! {
    pub struct Transforms {
        /// Truncation, levels and grid: T42 is one level; T319L16@O320, T511@H256, T71@R144x73
        problem: Problem = parsed("T42L16", canonical::<Problem>).default("T42L16"),
        /// The type of the arrays, the kernels and the messages
        precision: Precision = choice(Precision::ALL).default("f64"),
        /// Refinements of an analysis on HEALPix [default: 3]
        iterations: Option<usize> = count().at_least(0).at_most(1000),
        stages: Stages,
        common: Common,
    }
}

impl Workload for Transforms {
    const NAME: &str = "transform";
    const ABOUT: &str = "Spherical harmonic transforms: synthesis then analysis of all levels";
    const OPERATION: &str = "round trip";
    const COLUMNS: &[Column] =
        &[metrics::COMMUNICATION_SHARE.column, metrics::ROUNDTRIP_ERROR.column];
    const HAS_PHASES: bool = true;
    const REFERENCES: &[Reference] = stages::REFERENCES;

    fn resolve(&mut self, site: &Site, given: &Given) -> Result<u64> {
        let problem = self.problem;
        self.stages.resolve(&mut self.common, problem, site, given)?;
        let iterations = self.settings().iterations;
        self.iterations = problem.is_healpix().then_some(iterations);
        let resolved = self.settings().resolve(problem, site.ranks)?;
        self.stages.batch = Some(resolved.transform_batch);
        // The check of the adjoints transforms vectors, which are two fields.
        Ok(memory(problem, self.precision, &resolved, site.ranks).saturating_mul(2))
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let (comm, problem, settings) = (&context.comm, self.problem, &self.settings());
        Ok(match self.precision {
            Precision::F32 => {
                Box::new(RoundTrips::<f32>::new(comm, problem, settings, context.seed)?)
            }
            _ => Box::new(RoundTrips::<f64>::new(comm, problem, settings, context.seed)?),
        })
    }
}

impl Transforms {
    fn settings(&self) -> spectral::Settings {
        let mut settings = self.stages.settings(&self.common);
        settings.precision = self.precision;
        settings.iterations = self.iterations.unwrap_or(settings.iterations);
        settings
    }
}

/// The bytes that [`RoundTrips`] needs on each of `ranks`.
pub fn memory(problem: Problem, precision: Precision, resolved: &Resolved, ranks: usize) -> u64 {
    // Sums leave a copy of the coefficients on each rank of a column.
    let spectra = 2 * 2 * problem.coefficients() / resolved.process_grid.px;
    let level = precision.bytes() * (problem.points() / ranks + spectra);
    resolved.transform_bytes.saturating_add((problem.levels() as u64).saturating_mul(level as u64))
}

pub struct RoundTrips<R = f64> {
    transform: Transform,
    input: Array2<Complex<R>>,
    grid: Array3<R>,
    output: Array2<Complex<R>>,
    /// What a round trip must give: the input, or on a grid with no exact analysis, the first result.
    expected: Option<Array2<Complex<R>>>,
    /// The largest so far.
    error: f64,
    overlap: Overlap,
}

/// Unlike `f64::max`, this order puts a NaN above every number.
fn larger(a: f64, b: f64) -> f64 {
    std::cmp::max_by(a.abs(), b.abs(), f64::total_cmp)
}

impl<R: Real> RoundTrips<R> {
    /// Collective. The coefficients are random.
    pub fn new(
        comm: &Comm,
        problem: Problem,
        settings: &spectral::Settings,
        seed: u64,
    ) -> Result<Self> {
        let transform = Transform::new(comm, problem, settings)?;
        let input = transform.spectral_from_fn(|level, m, n| {
            let place = level * problem.coefficients() + problem.index(m, n);
            let mut rng = fastrand::Rng::with_seed(seed.rotate_left(40) ^ place as u64);
            Complex::new(rng.f64() - 0.5, if m == 0 { 0.0 } else { rng.f64() - 0.5 })
        });
        let input = input.mapv(|value| Complex::new(R::from_f64(value.re), R::from_f64(value.im)));
        let (grid, output) =
            (Array3::default(transform.grid_shape()), Array2::default(input.dim()));
        let overlap = settings.overlap;
        let mut trips =
            Self { transform, input, grid, output, expected: None, error: 0.0, overlap };
        // The short rings of an octahedral grid alias the truncations beyond its number.
        let is_reduced = problem.points() < problem.nlon() * problem.nlat();
        if problem.is_healpix() || is_reduced && 2 * problem.truncation() >= problem.nlat() {
            trips.run(1)?;
            trips.expected = Some(trips.output.clone());
        }
        Ok(trips)
    }

    /// Collective. The largest difference of the output from `other`, over the largest of that.
    fn miss(&self, other: &Array2<Complex<R>>) -> Result<f64> {
        let square = |re: R, im: R| (re * re + im * im).to_f64();
        let misses = other.iter().zip(&self.output).map(|(a, b)| square(a.re - b.re, a.im - b.im));
        let (comm, sizes) = (self.transform.comm(), other.iter().map(|a| square(a.re, a.im)));
        let miss = comm.reduce(misses.fold(0.0, larger), larger)?;
        Ok((miss / comm.reduce(sizes.fold(0.0, larger), larger)?).sqrt())
    }

    /// Collective. The worst relative difference of <A x, y> and <x, A' y> over the four operators.
    fn adjoint_error(&mut self) -> Result<f64> {
        let Self { transform: t, input, grid: u, output: z, .. } = self;
        let halved = input.mapv(|c| Complex::new(c.re * R::from_f64(0.5), -c.im));
        let (a, b, mut v, mut d) = (input.view(), halved.view(), u.clone(), z.clone());
        let (mut rng, mut worst) = (fastrand::Rng::with_seed(t.comm().rank() as u64), 0.0);
        for (is_vector, is_analysis) in [(false, false), (false, true), (true, false), (true, true)]
        {
            match (is_vector, is_analysis) {
                (false, false) => t.synthesis(a, u.view_mut())?,
                (false, true) => t.adjoint_analysis(a, u.view_mut())?,
                (true, false) => t.vector_synthesis(a, b, u.view_mut(), v.view_mut())?,
                (true, true) => t.adjoint_vector_analysis(a, b, u.view_mut(), v.view_mut())?,
            }
            // y is A x times noise between 0 and 1, so that the product is never small by chance.
            let fields = 1 + usize::from(is_vector);
            let on_grid = sum([&mut *u, &mut v].into_iter().take(fields).flatten().map(|value| {
                let found = value.to_f64();
                *value = R::from_f64(found * rng.f64());
                found * value.to_f64()
            }));
            match (is_vector, is_analysis) {
                (false, false) => t.adjoint_synthesis(u.view(), z.view_mut())?,
                (false, true) => t.analysis(u.view(), z.view_mut())?,
                (true, false) => {
                    t.adjoint_vector_synthesis(u.view(), v.view(), z.view_mut(), d.view_mut())?
                }
                (true, true) => {
                    t.vector_analysis(u.view(), v.view(), z.view_mut(), d.view_mut())?
                }
            }
            let pairs = [&*z, &d].into_iter().take(fields).flatten().zip(a.iter().chain(&b));
            let products =
                pairs.map(|(p, q)| p.re.to_f64() * q.re.to_f64() + p.im.to_f64() * q.im.to_f64());
            let spectral = if t.layout().is_primary() { sum(products) } else { 0.0 };
            let totals = t.comm().reduce_each(&[on_grid, spectral], |a, b| a + b)?;
            worst = larger(worst, totals[1] / totals[0] - 1.0);
        }
        Ok(worst)
    }
}

/// Kahan's sum, whose rounding does not grow with the number of terms.
fn sum(terms: impl Iterator<Item = f64>) -> f64 {
    let add = |(total, lost): (f64, f64), term: f64| {
        let next = total + (term + lost);
        (next, (term + lost) - (next - total))
    };
    terms.fold((0.0, 0.0), add).0
}

impl<R: Real> Job for RoundTrips<R> {
    fn run(&mut self, operations: u64) -> Result<()> {
        for _ in 0..operations {
            self.transform.synthesis(self.input.view(), self.grid.view_mut())?;
            self.transform.analysis(self.grid.view(), self.output.view_mut())?;
        }
        Ok(())
    }

    fn pause(&mut self) -> Result<Flow> {
        let error = self.miss(&self.input)?;
        let wrong_by = self.expected.as_ref().map_or(Ok(error), |expected| self.miss(expected))?;
        self.error = larger(self.error, error);
        if wrong_by.is_nan() || wrong_by > largest_error(R::PRECISION) {
            return Err(Error::failed(format!(
                "wrong answer: a round trip changed a coefficient by {wrong_by:.1e} of the largest"
            )));
        }
        // A message left over from this run cannot pass for one of the next.
        for values in self.expected.iter_mut().chain([&mut self.input]) {
            values.mapv_inplace(|value| Complex::new(-value.re, -value.im));
        }
        Ok(Flow::Continue)
    }

    fn finish(&mut self, _: &Timing, outcome: &mut Outcome) -> Result<()> {
        outcome.set(metrics::ROUNDTRIP_ERROR, self.error);
        stages::report(&self.transform, self.overlap, outcome);
        let error = self.adjoint_error()?;
        if error.is_nan() || error > largest_error(R::PRECISION) {
            return Err(Error::failed(format!("wrong answer: an adjoint is off by {error:.1e}")));
        }
        outcome.set(metrics::ADJOINT_ERROR, error);
        Ok(())
    }
}
