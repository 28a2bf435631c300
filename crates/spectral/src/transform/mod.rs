//! The distributed spherical harmonic transform.

mod arrays;
mod blocks;
mod collect;
mod conventions;
mod geometry;
mod helmholtz;
mod jobs;
mod operators;
pub mod pass;
mod points;
pub mod regrid;
mod resolve;
mod sizes;

use std::fmt;

use commlayer::{Comm, ProcessGrid};
use ndarray::{Array2, Array3};

pub use self::blocks::Blocks;
pub use self::conventions::{Convention, Normalization};
use self::geometry::Geometry;
pub use self::helmholtz::Helmholtz;
pub use self::resolve::Resolved;
use self::sizes::Sizes;
use crate::kernels::simd::Cpu;
use crate::parallel::{Counts, Decomposition, Engine};
use crate::{Complex, EARTH_RADIUS, Error, GaussianGrid, Layout, Problem, Result, Settings, Simd};

/// Batched transforms between a Gaussian grid and spherical harmonics, over a process grid.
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
    geometry: Geometry,
    parts: Decomposition,
    settings: Settings,
    grid: GaussianGrid,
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
        comm.require_same("a transform's problem and radius", &(problem.to_string(), radius))?;
        comm.require_same("a transform's settings", settings)?;
        if !(radius > 0.0 && radius.is_finite()) {
            return Err(Error::Invalid(format!("the radius must be above 0, not {radius}")));
        }
        if settings.measures() {
            return Self::measured(comm, problem, settings, radius);
        }
        let resolved = comm.agree(settings.resolve(problem, comm.size()))?;
        let (simd, cpu) = common_cpu(comm, settings.simd)?;
        let processes = ProcessGrid::new(comm, resolved.process_grid, settings.mapping)?;
        let parts = Decomposition::new(problem, resolved.process_grid, settings);
        let (x, y) = (processes.x(), processes.y());
        let grid = GaussianGrid::new(problem.nlon(), problem.nlat());
        let geometry = Geometry::new(cpu, radius, parts.layout(x, y), &grid);
        let tables = Sizes::new(parts, settings).table_use();
        let mut engine = Engine::new(cpu, parts, processes, &grid, settings, tables)?;
        for counts in [Counts::synthesis(1), Counts::analysis(1)] {
            engine.prepare(counts, 0..problem.levels(), resolved.transform_batch)?;
        }
        Ok(Self { engine, geometry, parts, settings: settings.clone(), grid, resolved, simd })
    }

    /// The ranks that share it.
    pub fn comm(&self) -> &Comm {
        self.engine.grid().comm()
    }

    /// The truncation, the levels and the size of the grid.
    pub fn problem(&self) -> Problem {
        self.parts.problem
    }

    /// The whole grid.
    pub fn grid(&self) -> &GaussianGrid {
        &self.grid
    }

    /// What this rank holds.
    pub fn layout(&self) -> &Layout {
        &self.geometry.layout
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
        self.geometry.radius
    }

    /// The vector instructions in use.
    pub fn simd(&self) -> Simd {
        self.simd
    }

    /// The transports that the Fourier and the Legendre stage use; `None` for one with no messages.
    pub fn transports(&self) -> (Option<&str>, Option<&str>) {
        self.engine.transports().into()
    }

    /// The shape of this rank's grid arrays.
    pub fn grid_shape(&self) -> [usize; 3] {
        let layout = self.layout();
        [self.problem().levels(), layout.latitudes.len(), layout.longitudes.len()]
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
        Array3::from_shape_fn(self.grid_shape(), |(level, row, column)| {
            let (lon, lat) = self.place(row, column);
            value(level, lon, lat)
        })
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

    /// The longitude and the latitude of a place in this rank's grid arrays.
    fn place(&self, row: usize, column: usize) -> (f64, f64) {
        let layout = self.layout();
        (
            self.grid.longitudes()[layout.longitudes.start + column],
            self.grid.latitudes()[layout.latitudes[row]],
        )
    }

    /// What any rank holds.
    ///
    /// # Panics
    /// If there is no such rank.
    pub fn layout_of(&self, rank: usize) -> Layout {
        assert!(rank < self.comm().size(), "there is no rank {rank}");
        let (x, y) = self.engine.grid().coordinates(rank);
        self.parts.layout(x, y)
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
