//! The shallow-water model of PSTSWM.

pub mod cases;
mod diagnostics;
mod equations;
mod initial;
mod levels;
mod parameters;
mod state;
mod stepper;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

pub use self::diagnostics::{Diagnostics, ErrorNorms, Fields};
pub(crate) use self::equations::COUNTS;
use self::equations::{Tendencies, Update};
pub use self::initial::Point;
pub use self::levels::{LevelState, Prognostic};
pub use self::parameters::Parameters;
use self::state::{PREVIOUS, State};
use self::stepper::{Stepper, by_degree};
use crate::{Error, Result, Transform};

/// The shallow-water equations on the rotating Earth, on independent levels.
///
/// The scheme is that of NCAR's STSWM: vorticity, divergence and geopotential as spherical
/// harmonics, and a semi-implicit leapfrog step. Methods that do not say that they are collective
/// are local.
pub struct Model {
    transform: Transform,
    parameters: Parameters,
    state: State,
    /// By held level: the mean geopotential that the implicit terms are taken about.
    means: Vec<f64>,
    eigenvalues: Vec<f64>,
    batch: usize,
    steps: u64,
    /// The first step that gave this rank unphysical values.
    blew_up: Option<u64>,
}

impl Model {
    /// Collective; `parameters` must be the same on all ranks. The state is all zeros at first.
    pub fn new(mut transform: Transform, parameters: Parameters) -> Result<Self> {
        transform.comm().require_same("a model's parameters", &parameters)?;
        parameters.check()?;
        let batch = transform.resolved().batch;
        transform.engine.keep_only(COUNTS)?;
        transform.engine.prepare(COUNTS, 0..transform.problem().levels(), batch)?;
        Ok(Self {
            state: transform.comm().agree(State::zeros(&transform.geometry))?,
            means: vec![0.0; transform.layout().levels().len()],
            eigenvalues: by_degree(&transform.geometry, |_, eigenvalue| eigenvalue),
            transform,
            parameters,
            batch,
            steps: 0,
            blew_up: None,
        })
    }

    /// The transform that it runs on.
    pub fn transform(&self) -> &Transform {
        &self.transform
    }

    /// Its time step and damping.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// The steps since the initial state.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The seconds since the initial state.
    pub fn time(&self) -> f64 {
        self.steps as f64 * self.parameters.dt
    }

    /// Says how far an imported state has come. All ranks must say the same. From step 0 the model
    /// starts afresh, and from any other it continues with both times.
    pub fn set_steps(&mut self, steps: u64) {
        (self.steps, self.blew_up) = (steps, None);
    }

    /// Collective. Advances all levels by `dt`. It does not look for a blow-up on other ranks:
    /// call [`Self::check`] now and then.
    pub fn step(&mut self) -> Result<()> {
        let dt = self.parameters.dt;
        if self.steps == 0 {
            self.forget_previous();
            self.advance(dt / 2.0, false)?;
            self.advance(dt, false)?;
        } else {
            self.advance(2.0 * dt, true)?;
        }
        self.steps += 1;
        Ok(())
    }

    /// Collective. Fails with [`Error::BlewUp`] if any step so far gave unphysical values.
    pub fn check(&self) -> Result<()> {
        match self.transform.comm().reduce(self.blew_up.unwrap_or(u64::MAX), u64::min)? {
            u64::MAX => Ok(()),
            step => Err(Error::BlewUp { step }),
        }
    }

    fn advance(&mut self, length: f64, leaps: bool) -> Result<()> {
        let stepper = Stepper::new(&self.transform.geometry, &self.parameters, length, leaps);
        // With fixed winds nothing is implicit.
        let mut means = self.means.clone();
        if self.parameters.advection_only {
            means.fill(0.0);
        }
        let is_physical = AtomicBool::new(true);
        self.with_tendencies(&means, false, &|series, held, state, tendencies| {
            if !stepper.advance(series, means[held], state, tendencies) {
                is_physical.store(false, Ordering::Relaxed);
            }
        })?;
        if !is_physical.into_inner() {
            self.blew_up.get_or_insert(self.steps + 1);
        }
        Ok(())
    }

    /// Collective. Gives `update` the tendencies of the current time.
    fn with_tendencies(
        &mut self,
        means: &[f64],
        is_rotational: bool,
        update: Update<'_>,
    ) -> Result<()> {
        let levels = 0..self.transform.problem().levels();
        let job = Tendencies {
            geometry: &self.transform.geometry,
            state: self.state.share(),
            means,
            eigenvalues: &self.eigenvalues,
            coriolis: equations::coriolis(self.parameters.coriolis_tilt),
            is_rotational,
            update,
        };
        self.transform.engine.run(&job, levels, self.batch)
    }

    /// Makes the previous time a copy of the current one.
    fn forget_previous(&mut self) {
        for (series, panel) in self.state.all() {
            panel.copy_within(..PREVIOUS * series.size(), PREVIOUS * series.size());
        }
    }

    /// The levels that set-up and diagnostics take at a time: few, to need little memory.
    fn small_batch(&self) -> usize {
        let parts = self.transform.parts;
        if parts.splits_levels() { parts.shape.px } else { 1 }
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Model({:?} at step {})", self.transform, self.steps)
    }
}
