//! The shallow-water model of PSTSWM. It uses only what this crate offers to any model.

pub mod cases;
mod diagnostics;
mod equations;
mod forcing;
mod initial;
mod levels;
mod parameters;

use std::fmt;
use std::ops::Range;

pub use self::diagnostics::{Diagnostics, ErrorNorms, Fields};
use self::equations::{Coriolis, DIVERGENCE, FIELDS, PREVIOUS, Step};
use self::forcing::Forcing;
pub use self::initial::Point;
pub use self::levels::{LevelState, Prognostic};
pub use self::parameters::Parameters;
use crate::pass::{Coefficients, Pass};
use crate::{Error, PassCost, PassFields, Planet, Problem, Result, Settings, Transform};

/// The shallow-water equations on a rotating planet, on independent levels.
///
/// The scheme is that of NCAR's STSWM: vorticity, divergence and geopotential as spherical
/// harmonics, and a semi-implicit leapfrog step. Methods that do not say that they are collective
/// are local.
pub struct Model {
    transform: Transform,
    parameters: Parameters,
    state: Coefficients,
    /// Gives the explicit tendencies.
    pass: Pass,
    coriolis: Coriolis,
    forcing: Option<Forcing>,
    /// By level: the mean geopotential that the implicit terms are taken about.
    means: Vec<f64>,
    steps: u64,
    /// The first step that gave this rank unphysical values.
    blew_up: Option<u64>,
}

impl Model {
    /// What `settings` come to for this model on `ranks` ranks, or why it cannot run there. Not
    /// collective.
    pub fn resolve(problem: Problem, settings: &Settings, ranks: usize) -> Result<PassCost> {
        let fields = PassFields { state: FIELDS, inputs: 4, outputs: 5, tendencies: 3 };
        let mut cost = settings.resolve_pass(problem, ranks, fields)?;
        // Input and output hold a level's six fields: two whole copies on the root, and a rank's own
        // part with the buffers that it travels in.
        cost.bytes +=
            (6 * size_of::<f64>() * (2 * problem.points() + 4 * problem.points() / ranks)) as u64;
        Ok(cost)
    }

    /// Collective; `parameters` must be the same on all ranks. The state is all zeros at first.
    pub fn new(mut transform: Transform, parameters: Parameters) -> Result<Self> {
        transform.comm().require_same("a model's parameters", &parameters)?;
        parameters.check()?;
        let pass = equations::tendencies(&mut transform, DIVERGENCE)?;
        transform.keep_plans(&[&pass])?;
        pass.prepare(&mut transform)?;
        let mut model = Self {
            state: Coefficients::zeros(&transform, FIELDS, 0)?,
            pass,
            coriolis: Coriolis::new(&transform, &parameters),
            forcing: None,
            means: vec![0.0; transform.problem().levels()],
            transform,
            parameters,
            steps: 0,
            blew_up: None,
        };
        if parameters.forces_travelling_low {
            model.forcing = Some(Forcing::of_travelling_low(&mut model)?);
        }
        Ok(model)
    }

    /// The transform that it runs on.
    pub fn transform(&self) -> &Transform {
        &self.transform
    }

    /// Its time step and damping.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// The planet, with the transform's radius and the parameters' rotation and gravity.
    pub fn planet(&self) -> Planet {
        let Parameters { rotation, gravity, .. } = self.parameters;
        Planet { radius: self.transform.radius(), rotation, gravity }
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
            self.advance(0.0, dt / 2.0, false)?;
            self.advance(dt / 2.0, dt, false)?;
        } else {
            self.advance(self.time(), 2.0 * dt, true)?;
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

    /// One step of `length` seconds, with the tendencies of the current state, whose time is `now`.
    fn advance(&mut self, now: f64, length: f64, leaps: bool) -> Result<()> {
        // With fixed winds nothing is implicit, so the whole of P is carried.
        let zeros = vec![0.0; if self.parameters.advection_only { self.means.len() } else { 0 }];
        let means = if self.parameters.advection_only { &zeros } else { &self.means };
        let mut step =
            Step::new(&self.transform, &self.parameters, (&self.coriolis, means), length, leaps);
        step.forcing = self.forcing.as_ref().map(|forcing| (forcing, now));
        self.pass.run(&mut self.transform, &mut self.state, &step)?;
        if step.blew_up.into_inner() {
            self.blew_up.get_or_insert(self.steps + 1);
        }
        Ok(())
    }

    /// Makes the previous time a copy of the current one.
    fn forget_previous(&mut self) {
        (0..PREVIOUS).for_each(|field| self.state.copy(field, PREVIOUS + field));
    }

    /// The levels in runs for set-up and diagnostics. They are short, to need little memory, but
    /// give each process column a level.
    fn small_batches(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (levels, shape) = (self.means.len(), self.transform.resolved().process_grid);
        let batch = if self.transform.settings().fft.splits_levels() { shape.px } else { 1 };
        (0..levels).step_by(batch).map(move |start| start..levels.min(start + batch))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Model({:?} at step {})", self.transform, self.steps)
    }
}
