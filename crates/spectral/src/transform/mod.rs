//! The distributed spherical harmonic transform.

mod arrays;
mod blocks;
mod collect;
mod conventions;
mod helmholtz;
mod job;
mod operators;
pub mod pass;
mod plain;
mod points;
mod portion;
mod resolve;
mod sizes;
mod slices;

use std::fmt;

use commlayer::{Comm, ProcessGrid};
use ndarray::{Array2, Array3};

pub use self::blocks::Blocks;
pub use self::conventions::{Convention, Normalization};
pub use self::helmholtz::Helmholtz;
use self::portion::Portion;
pub use self::resolve::{PassCost, PassFields, Resolved};
use self::sizes::Sizes;
use crate::error::accept;
use crate::kernels::simd::{Cpu, Vectors};
use crate::parallel::{Budgets, Counts, Engine};
use crate::{Complex, EARTH_RADIUS, Error, Layout, Problem, Real, Result, Rings, Settings, Simd};

/// Batched transforms between a grid of [`Rings`] and spherical harmonics, over a process grid.
///
/// The [crate's front page](crate) states the normalisation and the layout. Arrays may be views
/// with any strides. Methods that do not say that they are collective are local. It computes with
/// the threads of its communicator.
///
/// Each rank checks the shapes of its own arrays, and a rank with a wrong one returns an error
/// before it has sent anything. It may then repeat the call. If it leaves the other ranks waiting
/// instead, the job ends with its message: see [`Comm::refuse`].
pub struct Transform {
    engine: Engine,
    portion: Portion,
    settings: Settings,
    grid: Rings,
    resolved: Resolved,
    simd: Simd,
}

impl Transform {
    /// Collective; `problem` and `settings` must be the same on all ranks. Makes this rank's tables
    /// and plans, for a sphere of the Earth's radius.
    pub fn new(comm: &Comm, problem: Problem, settings: &Settings) -> Result<Self> {
        Self::with_radius(comm, problem, settings, EARTH_RADIUS)
    }

    /// Collective. As [`Self::new`], with the `radius` that derivatives are to use.
    pub fn with_radius(
        comm: &Comm,
        problem: Problem,
        settings: &Settings,
        radius: f64,
    ) -> Result<Self> {
        comm.require_same("a transform's problem", &problem.to_string())?;
        Self::build(comm, problem, problem.rings()?, settings, radius)
    }

    /// Collective; all arguments must be the same on all ranks. As [`Self::with_radius`], on any
    /// `rings` in place of the grid that `problem` names.
    ///
    /// Synthesis takes any truncation, and analysis one up to [`Rings::degree`].
    pub fn on_rings(
        comm: &Comm,
        problem: Problem,
        rings: &Rings,
        settings: &Settings,
        radius: f64,
    ) -> Result<Self> {
        let problem = problem.on(rings);
        comm.require_same("a transform's problem", &problem.to_string())?;
        comm.require_same("the hash of a transform's rings", &rings.fingerprint())?;
        Self::build(comm, problem, rings.clone(), settings, radius)
    }

    /// Collective; `problem` and `grid` are known to be the same on all ranks.
    pub(crate) fn build(
        comm: &Comm,
        problem: Problem,
        grid: Rings,
        settings: &Settings,
        radius: f64,
    ) -> Result<Self> {
        comm.require_same("a transform's radius", &radius)?;
        comm.require_same("a transform's settings", settings)?;
        if !(radius > 0.0 && radius.is_finite()) {
            return Err(Error::Invalid(format!("the radius must be above 0, not {radius}")));
        }
        if settings.measures() {
            return Self::measured(comm, problem, &grid, settings, radius);
        }
        let parts = comm.agree(settings.decide(problem, grid.lengths().to_vec(), comm.size()))?;
        let (budgets, (simd, cpu)) =
            (Budgets::new(comm.caches()?), common_cpu(comm, settings.simd)?);
        let resolved = settings.resolved(&parts, budgets);
        let machine = (Vectors { cpu, precision: settings.precision }, budgets);
        let processes = ProcessGrid::new(comm, resolved.process_grid, settings.mapping)?;
        let (x, y) = (processes.x(), processes.y());
        let portion = Portion::new(machine, radius, parts.layout(x, y), &grid);
        let tables = Sizes::new(&parts, settings).table_use();
        let mut engine = Engine::new(machine, parts, processes, &grid, settings, tables)?;
        for counts in [Counts::synthesis(1), Counts::analysis(1)] {
            engine.prepare(counts, 0..problem.levels(), resolved.transform_batch)?;
        }
        Ok(Self { engine, portion, settings: settings.clone(), grid, resolved, simd })
    }

    /// The ranks that share it.
    pub fn comm(&self) -> &Comm {
        self.engine.grid().comm()
    }

    /// The truncation, the levels and the size of the grid.
    pub fn problem(&self) -> Problem {
        self.engine.parts().problem
    }

    /// The whole grid.
    pub fn grid(&self) -> &Rings {
        &self.grid
    }

    /// What this rank holds.
    pub fn layout(&self) -> &Layout {
        &self.portion.layout
    }

    /// The settings that it was made with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// What the settings came to.
    pub fn resolved(&self) -> &Resolved {
        &self.resolved
    }

    /// The radius of the sphere.
    pub fn radius(&self) -> f64 {
        self.portion.radius
    }

    /// The vector instructions in use.
    pub fn simd(&self) -> Simd {
        self.simd
    }

    /// The transports that the Fourier and the Legendre stage use; `None` for one with no messages.
    pub fn transports(&self) -> (Option<&str>, Option<&str>) {
        self.engine.transports().into()
    }

    /// The shape of this rank's grid arrays: `[levels, latitudes, longitudes]`, or `[levels, 1,
    /// points]` if the rings differ in length.
    pub fn grid_shape(&self) -> [usize; 3] {
        let [rows, columns] = self.portion.plane;
        [self.problem().levels(), rows, columns]
    }

    /// The shape of this rank's spectral arrays.
    pub fn spectral_shape(&self) -> [usize; 2] {
        [self.layout().levels.len(), self.layout().coefficients()]
    }

    /// A grid array of zeros.
    pub fn grid_zeros(&self) -> Array3<f64> {
        Array3::zeros(self.grid_shape())
    }

    /// A spectral array of zeros.
    pub fn spectral_zeros(&self) -> Array2<Complex> {
        Array2::zeros(self.spectral_shape())
    }

    /// A grid array of `value(level, longitude, latitude)`, with the angles in radians.
    pub fn grid_from_fn(&self, mut value: impl FnMut(usize, f64, f64) -> f64) -> Array3<f64> {
        let (Layout { latitudes, spans, .. }, mut field) = (self.layout(), self.grid_zeros());
        for (level, mut plane) in field.outer_iter_mut().enumerate() {
            let rings = latitudes.iter().zip(spans);
            let points =
                rings.flat_map(|(&ring, span)| span.clone().map(move |point| (ring, point)));
            for (to, (ring, point)) in plane.iter_mut().zip(points) {
                *to = value(level, self.grid.longitude(ring, point), self.grid.latitudes()[ring]);
            }
        }
        field
    }

    /// A spectral array of `value(level, m, n)`.
    pub fn spectral_from_fn(
        &self,
        mut value: impl FnMut(usize, usize, usize) -> Complex,
    ) -> Array2<Complex> {
        let (levels, modes): (_, Vec<_>) =
            (self.layout().levels(), self.layout().modes().collect());
        Array2::from_shape_fn(self.spectral_shape(), |(held, k)| {
            value(levels[held], modes[k].0, modes[k].1)
        })
    }

    /// What any rank holds.
    fn layout_of(&self, rank: usize) -> Layout {
        let (x, y) = self.engine.grid().coordinates(rank);
        self.engine.parts().layout(x, y)
    }

    /// The levels that travel together, if each has these many fields.
    fn batch(&self, fields: usize) -> usize {
        Sizes::new(self.engine.parts(), &self.settings).batch(fields, self.portion.budgets)
    }

    /// Checks the arrays of a collective call. Those with three axes are of the grid, and the others
    /// are spectral.
    fn check(&self, arrays: &[(&str, &[usize])]) -> Result<()> {
        let (grid, spectral) = (self.grid_shape(), self.spectral_shape());
        let check = |&(name, shape): &(&str, &[usize])| {
            check_shape(name, shape, if shape.len() == 3 { &grid } else { &spectral })
        };
        accept(self.comm(), arrays.iter().try_for_each(check))
    }

    /// As [`Self::check`], for arrays of `R` that the engine will read or write.
    fn check_as<R: Real>(&self, arrays: &[(&str, &[usize])]) -> Result<()> {
        let (given, own) = (R::PRECISION, self.settings.precision);
        let wrong = || {
            Error::Invalid(format!(
                "the arrays are {given}, but the transform was made for {own}; set \
                 `Settings::precision` to {given}, or convert them"
            ))
        };
        accept(self.comm(), (given == own).then_some(()).ok_or_else(wrong))?;
        self.check(arrays)
    }
}

impl fmt::Debug for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Transform({} on {})", self.problem(), self.resolved.process_grid)
    }
}

/// Collective. Messages are laid out by the width of the vectors, so all ranks use the same.
fn common_cpu(comm: &Comm, wanted: Option<Simd>) -> Result<(Simd, Cpu)> {
    let available: Vec<u8> = Simd::ALL.iter().map(|simd| simd.is_available().into()).collect();
    let everywhere = comm.reduce_each(&available, u8::min)?;
    let common = everywhere.iter().rposition(|&is| is == 1).map(|at| Simd::ALL[at]);
    let simd = wanted.or(common).unwrap_or(Simd::Scalar);
    Ok((simd, Cpu::new(simd).unwrap_or(Cpu::SCALAR)))
}

/// Refuses an array called `name` whose shape is not `expected`.
fn check_shape(name: &str, shape: &[usize], expected: &[usize]) -> Result<()> {
    if shape == expected {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "`{name}` has the shape {shape:?} on a rank where it must be {expected:?}"
    )))
}
