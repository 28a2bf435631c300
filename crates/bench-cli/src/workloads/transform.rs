//! The spherical harmonic transform alone: synthesis, then analysis, of all levels.

use commlayer::Overlap;
use ndarray::{Array2, Array3};
use spectral::{Complex, Problem, Resolved, Transform};

use super::prelude::*;
use super::stages::{self, Stages};

/// A round trip that is further off than this, relative to the largest coefficient, is wrong.
const LARGEST_ERROR: f64 = 1e-10;

settings! {
    pub struct Transforms {
        /// Truncation and levels; T42 is one level
        problem: Problem = parsed("T42L16", canonical::<Problem>).default("T42L16"),
        stages: Stages,
        common: Common,
    }
}

impl Workload for Transforms {
    const NAME: &str = "transform";
    const ABOUT: &str = "Spherical harmonic transforms: synthesis then analysis of all levels";
    const OPERATION: &str = "round trip";
    const COLUMNS: &[&str] = &["communication_share", "roundtrip_error"];
    const HAS_PHASES: bool = true;
    const REFERENCES: &[Reference] = stages::REFERENCES;

    fn resolve(&mut self, site: &Site, given: &Given) -> Result<u64> {
        let problem = self.problem;
        let resolved = self.stages.resolve(&mut self.common, problem, site, given)?;
        self.stages.batch = Some(resolved.transform_batch);
        Ok(memory(problem, &resolved, site.ranks))
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let settings = self.stages.settings(&self.common);
        Ok(Box::new(RoundTrips::new(&context.comm, self.problem, &settings, context.seed)?))
    }
}

/// The bytes that [`RoundTrips`] needs on each of `ranks`.
pub fn memory(problem: Problem, resolved: &Resolved, ranks: usize) -> u64 {
    // Sums leave a copy of the coefficients on each rank of a column.
    let grid = 8 * problem.nlon() * problem.nlat() / ranks;
    let spectra = 2 * 16 * problem.coefficients() / resolved.process_grid.px;
    let arrays = (problem.levels() as u64).saturating_mul((grid + spectra) as u64);
    resolved.transform_bytes.saturating_add(arrays)
}

pub struct RoundTrips {
    transform: Transform,
    input: Array2<Complex>,
    grid: Array3<f64>,
    output: Array2<Complex>,
    /// The largest so far.
    error: f64,
    overlap: Overlap,
}

impl RoundTrips {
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
        let (grid, output) = (transform.grid_zeros(), transform.spectral_zeros());
        Ok(Self { transform, input, grid, output, error: 0.0, overlap: settings.overlap })
    }
}

impl Job for RoundTrips {
    fn run(&mut self, operations: u64) -> Result<()> {
        for _ in 0..operations {
            self.transform.synthesis(self.input.view(), self.grid.view_mut())?;
            self.transform.analysis(self.grid.view(), self.output.view_mut())?;
        }
        Ok(())
    }

    fn pause(&mut self) -> Result<Flow> {
        // Unlike `f64::max`, this order puts a NaN above every number.
        let larger = |a: f64, b: f64| std::cmp::max_by(a.abs(), b.abs(), f64::total_cmp);
        let comm = self.transform.comm();
        let misses = self.input.iter().zip(&self.output).map(|(a, b)| (a - b).norm_sqr());
        let miss = comm.reduce(misses.fold(0.0, larger), larger)?;
        let size =
            comm.reduce(self.input.iter().map(Complex::norm_sqr).fold(0.0, larger), larger)?;
        self.error = larger(self.error, (miss / size).sqrt());
        if self.error.is_nan() || self.error > LARGEST_ERROR {
            return Err(Error::failed(format!(
                "wrong answer: a round trip changed a coefficient by {:.1e} of the largest",
                self.error
            )));
        }
        // A message left over from this run cannot pass for one of the next.
        self.input.mapv_inplace(|value| -value);
        Ok(Flow::Continue)
    }

    fn finish(&mut self, _: &Timing, outcome: &mut Outcome) -> Result<()> {
        outcome.metric("roundtrip_error", self.error);
        stages::report(&self.transform, self.overlap, outcome);
        Ok(())
    }
}
