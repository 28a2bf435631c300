//! The fused pass: the fast way to write a spectral model.
//!
//! One [`Pass::run`] does all that a time step needs:
//!
//! 1. It synthesises some [`Input`]s from the model's [`Coefficients`].
//! 2. It calls [`Kernel::on_grid`] on a few points at a time, while they are in cache. No field is
//!    ever stored on the whole grid.
//! 3. It analyses the kernel's outputs, and combines them into each [`Tendency`].
//! 4. It calls [`Kernel::update`] for each zonal wavenumber, to change the coefficients in place.
//!
//! This carries a tracer around with a fixed wind, by forward steps:
//!
//! ```
//! use spectral::commlayer::Comm;
//! use spectral::pass::{Coefficients, Grid, Input, Kernel, Pass, Wave, divergence};
//! use spectral::{Problem, Settings, Transform};
//!
//! const TRACER: usize = 0;
//! const VORTICITY: usize = 1;
//! const DIVERGENCE: usize = 2;
//!
//! struct Advection {
//!     dt: f64,
//! }
//!
//! impl Kernel for Advection {
//!     #[inline(always)]
//!     fn on_grid(&self, mut grid: Grid<'_>) {
//!         for k in grid.levels {
//!             let [u, v, q] = grid.input.level(k);
//!             grid.output.fill(k, |i| [q[i] * u[i], q[i] * v[i]]);
//!         }
//!     }
//!
//!     #[inline(always)]
//!     fn update(&self, mut wave: Wave<'_>) {
//!         for k in wave.levels.clone() {
//!             wave.map(k, [], |[q], [rate], []| [q + self.dt * rate]);
//!         }
//!     }
//! }
//!
//! # fn main() -> spectral::Result<()> {
//! let mut transform = Transform::new(&Comm::solo(), Problem::new(21, 2)?, &Settings::default())?;
//! let mut state = Coefficients::zeros(&transform, 3, 0)?;
//! let mode = |m, n, size: f64| {
//!     transform.spectral_from_fn(|_, i, j| if (i, j) == (m, n) { size } else { 0.0 }.into())
//! };
//! state.set(TRACER, mode(1, 1, 1.0).view())?;
//! // Solid rotation by 1e-5 radians a second.
//! state.set(VORTICITY, mode(0, 1, 2e-5 / 3f64.sqrt()).view())?;
//!
//! let inputs = [Input::Wind(VORTICITY, DIVERGENCE), Input::Value(TRACER)];
//! let pass = Pass::by_level(&mut transform, &inputs, &[-divergence(0)])?;
//! pass.run(&mut transform, &mut state, &Advection { dt: 100.0 })?;
//!
//! let turned = state.get(TRACER)[[0, transform.problem().index(1, 1)]];
//! assert!((turned.arg() + 1e-3).abs() < 1e-9);
//! # Ok(())
//! # }
//! ```
//!
//! Fields are numbered from 0, and [`fields!`] gives them names. Each list of them has some fields on every level and, in a
//! [`Pass::by_column`], some *surface* fields of one level. A result has the same bits on every
//! decomposition whose transforms do, provided that the kernel treats each point and each
//! coefficient by itself.

mod coefficients;
mod grid;
mod job;
mod names;
mod pieces;
mod terms;
mod wave;

use std::ops::Range;

use ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3};

pub use self::coefficients::Coefficients;
pub(super) use self::grid::BlockLatitudes;
pub use self::grid::{Grid, Places};
pub use self::pieces::{GridFields, GridFieldsMut, POINTS, Values, pointwise};
use self::terms::Recipe;
pub use self::terms::{Input, Tendency, curl, divergence, laplacian, value};
pub use self::wave::{ByDegree, Spectra, Wave};
use super::{Transform, check_shape};
#[doc(inline)]
pub use crate::__pass_fields as fields;
use crate::error::accept;
pub use crate::kernels::scratch::Scratch;
use crate::parallel::Counts;
use crate::{Error, Result};

/// A model's own work in a [`Pass`]. It is called from all of the rank's threads.
///
/// Mark both methods `#[inline(always)]`, and any long function or closure that they call. They are
/// then compiled for each instruction set, and the transform's is chosen at run time.
pub trait Kernel: Sync {
    /// Makes the outputs at some points from the inputs there. A pass with tendencies, or with
    /// arrays to write, must write all of them.
    fn on_grid(&self, grid: Grid<'_>);

    /// Changes the coefficients of one zonal wavenumber, given their tendencies. A pass with no
    /// tendencies does not call it.
    fn update(&self, _wave: Wave<'_>) {}
}

/// Grid arrays of the caller's that a kernel reads and writes. They may have any strides.
#[derive(Debug, Default)]
pub struct Arrays<'a> {
    /// `[level, latitude, longitude]`, for [`Grid::read`].
    pub read: Vec<ArrayView3<'a, f64>>,
    /// `[latitude, longitude]`, for the surface fields of [`Grid::read`].
    pub read_surface: Vec<ArrayView2<'a, f64>>,
    /// `[level, latitude, longitude]`, for [`Grid::write`].
    pub write: Vec<ArrayViewMut3<'a, f64>>,
    /// `[latitude, longitude]`, for the surface fields of [`Grid::write`].
    pub write_surface: Vec<ArrayViewMut2<'a, f64>>,
    /// Runs a [`Pass::by_level`] on these levels alone, which are then all that the arrays hold.
    /// It must be the same on all ranks.
    pub levels: Option<Range<usize>>,
}

/// What goes to the grid and what comes back. [The module's page](self) has an example.
#[derive(Clone, Debug)]
pub struct Pass {
    levels: Recipe,
    surface: Recipe,
    has_columns: bool,
}

impl Pass {
    /// Collective; the lists must be the same on all ranks. A pass over levels that are independent
    /// of each other. It runs with every algorithm, a batch of levels at a time.
    pub fn by_level(
        transform: &mut Transform,
        inputs: &[Input],
        tendencies: &[Tendency],
    ) -> Result<Self> {
        transform.comm().require_same("a pass's fields", &(inputs, tendencies))?;
        transform.settings().check_pass(transform.problem())?;
        let levels = Recipe::new(inputs, tendencies)?;
        Ok(Self { levels, surface: Recipe::default(), has_columns: false })
    }

    /// Collective; the lists must be the same on all ranks. A pass whose kernel sees all levels of
    /// a point, and of a coefficient, at once. It cannot run with an FFT that
    /// [splits the levels](crate::FftAlgorithm::splits_levels).
    pub fn by_column(
        transform: &mut Transform,
        inputs: &[Input],
        tendencies: &[Tendency],
        surface_inputs: &[Input],
        surface_tendencies: &[Tendency],
    ) -> Result<Self> {
        let lists = (inputs, tendencies, surface_inputs, surface_tendencies);
        transform.comm().require_same("a pass's fields", &lists)?;
        transform.settings().check_pass(transform.problem())?;
        transform.settings().check_columns(transform.resolved().process_grid)?;
        let levels = Recipe::new(inputs, tendencies)?;
        let surface = Recipe::new(surface_inputs, surface_tendencies)?;
        Ok(Self { levels, surface, has_columns: true })
    }

    /// Collective. Makes the plans and buffers now, which the first run would otherwise make.
    pub fn prepare(&self, transform: &mut Transform) -> Result<()> {
        let counts = self.counts(transform);
        let units = self.units(0..transform.problem().levels());
        transform.engine.prepare(counts, units, transform.batch(counts.rows()))
    }

    /// Collective. Runs the pass once.
    pub fn run(
        &self,
        transform: &mut Transform,
        state: &mut Coefficients,
        kernel: &impl Kernel,
    ) -> Result<()> {
        self.run_with(transform, state, kernel, Arrays::default())
    }

    /// Collective. As [`Self::run`], for a kernel that also reads or writes the caller's arrays.
    pub fn run_with(
        &self,
        transform: &mut Transform,
        state: &mut Coefficients,
        kernel: &impl Kernel,
        arrays: Arrays<'_>,
    ) -> Result<()> {
        let checked = self.check_state(transform, state).and(self.check_arrays(transform, &arrays));
        accept(transform.comm(), checked)?;
        job::run(self, transform, state, kernel, arrays)
    }

    /// The fields that travel together: those of a level, or all of them if columns are whole.
    fn counts(&self, transform: &Transform) -> Counts {
        let depth = if self.has_columns { transform.problem().levels() } else { 1 };
        let count = |of: fn(&Recipe) -> usize| depth * of(&self.levels) + of(&self.surface);
        Counts {
            synthesized: count(|recipe| recipe.input_is_vector.len()),
            analyzed: count(|recipe| recipe.output_is_vector.len()),
            kept: count(|recipe| recipe.tendencies.len()),
        }
    }

    /// What the engine takes for levels. To it, whole columns are one level of many fields.
    fn units(&self, levels: Range<usize>) -> Range<usize> {
        if self.has_columns { 0..1 } else { levels }
    }

    fn check_state(&self, transform: &Transform, state: &Coefficients) -> Result<()> {
        transform.settings().check_pass(transform.problem())?;
        state.check_fits(transform)?;
        let lists = [
            ("field", &self.levels, state.fields()),
            ("surface field", &self.surface, state.surface_fields()),
        ];
        match lists.into_iter().find(|(_, recipe, count)| recipe.fields_read > *count) {
            Some((kind, recipe, count)) => Err(Error::Invalid(format!(
                "the pass reads {kind} {}, but the coefficients have {count} of them, counted from 0",
                recipe.fields_read - 1
            ))),
            None => Ok(()),
        }
    }

    fn check_arrays(&self, transform: &Transform, arrays: &Arrays<'_>) -> Result<()> {
        let [all, rows, columns] = transform.grid_shape();
        let refuse = |why: String| Err(Error::Invalid(why));
        let levels = match &arrays.levels {
            Some(_) if self.has_columns => {
                return refuse("a pass by column runs on all levels; leave `levels` out".into());
            }
            Some(levels) if levels.is_empty() || levels.end > all => {
                return refuse(format!("`levels` is {levels:?}; it must be some of 0..{all}"));
            }
            Some(levels) => levels.len(),
            None => all,
        };
        if !self.has_columns && arrays.read_surface.len() + arrays.write_surface.len() > 0 {
            return refuse("only a pass by column has surface arrays".into());
        }
        let (deep, flat) = ([levels, rows, columns], [rows, columns]);
        arrays.read.iter().try_for_each(|a| check_shape("read", a.shape(), &deep))?;
        arrays.write.iter().try_for_each(|a| check_shape("write", a.shape(), &deep))?;
        arrays
            .read_surface
            .iter()
            .try_for_each(|a| check_shape("read_surface", a.shape(), &flat))?;
        arrays.write_surface.iter().try_for_each(|a| check_shape("write_surface", a.shape(), &flat))
    }
}

impl Transform {
    /// Collective. Frees the message buffers of all that has run so far, but for those of `passes`.
    /// They are made again when they are next needed.
    pub fn keep_plans(&mut self, passes: &[&Pass]) -> Result<()> {
        let kept: Vec<_> = passes.iter().map(|pass| pass.counts(self)).collect();
        self.engine.keep_only(&kept)
    }
}

/// How a list of fields is ordered: level after level, and then the surface fields.
#[derive(Clone, Copy, Debug)]
struct Order {
    first_level: usize,
    levels: usize,
    /// The fields of each level.
    fields: usize,
    surface_fields: usize,
}

impl Order {
    #[inline(always)]
    fn new(levels: &Range<usize>, fields: usize, surface_fields: usize) -> Self {
        Self { first_level: levels.start, levels: levels.len(), fields, surface_fields }
    }

    #[inline(always)]
    fn len(self) -> usize {
        self.levels * self.fields + self.surface_fields
    }

    /// Where level `k` starts, of which the first `count` fields are wanted.
    #[inline(always)]
    #[track_caller]
    fn level(self, k: usize, count: usize) -> usize {
        let level = k.wrapping_sub(self.first_level);
        assert!(level < self.levels, "the kernel asked for a level that it was not given");
        assert!(count <= self.fields, "the kernel asked for more fields than there are");
        level * self.fields
    }

    /// Where `field` of level `k` stands.
    #[inline(always)]
    #[track_caller]
    fn field(self, field: usize, k: usize) -> usize {
        self.level(k, field.saturating_add(1)) + field
    }

    /// Where the surface fields start, of which the first `count` are wanted.
    #[inline(always)]
    #[track_caller]
    fn surface(self, count: usize) -> usize {
        assert!(count <= self.surface_fields, "the kernel asked for too many surface fields");
        self.levels * self.fields
    }
}
