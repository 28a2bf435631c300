//! What defines a simulation.

use spectral::cases::{self, Flow};
use spectral::{Planet, Problem, Resolved, Settings};

use super::Case;
use crate::{Error, Result};

/// All levels of a wavenumber are transformed at once, so more would need too much working memory.
const MOST_LEVELS: usize = 256;
const MOST_TRACERS: usize = 100;

commlayer::choice! {
    /// The physics of the columns, beside the forcing of a [`Case`].
    #[derive(Default)]
    pub enum Physics ("physics") {
        /// Nothing.
        #[default]
        None = "none",
        /// An idealised radiation that costs far more by day than by night.
        Radiation = "radiation",
    }
}

commlayer::choice! {
    /// Which rank computes a column's radiation. It changes no bit of the answer.
    #[derive(Default)]
    pub enum Balance ("balance") {
        /// The column's owner.
        None = "none",
        /// For every other column, the owner of the column 180 degrees away.
        #[default]
        Swap = "swap",
    }
}

/// The case, the time step, the damping, the tracers and the physics.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Parameters {
    /// The initial state and its forcing.
    pub case: Case,
    /// The radius, the rotation and the gravity.
    pub planet: Planet,
    /// The time step in s.
    pub dt: f64,
    /// The coefficient of the Robert-Asselin filter, from 0 to 0.5.
    pub asselin: f64,
    /// Fourth-order diffusion in m^4/s.
    pub del4: f64,
    /// The number of passive tracers. With none there are no trajectories and no halos.
    pub tracers: usize,
    /// The fastest wind in m/s that the tracers' halos allow for.
    pub max_wind: f64,
    /// The physics of the columns.
    pub physics: Physics,
    /// The steps from one call of the radiation to the next.
    pub radiation_every: u64,
    /// Which rank computes a column's radiation.
    pub balance: Balance,
}

impl Parameters {
    /// One tracer and no radiation, with a step and a damping that are stable at this truncation.
    pub fn new(case: Case, truncation: usize, planet: Planet) -> Self {
        // The winds limit the step as they do in turbulent shallow water, but fronts need more damping.
        let shallow = Flow::new(cases::Case::Williamson5).parameters(truncation);
        let (size, time) = (planet.radius / Planet::EARTH.radius, planet.time_scale());
        Self {
            case,
            planet,
            dt: shallow.dt * time,
            asselin: 0.05,
            del4: 2.0 * shallow.del4 * size.powi(4) / time,
            tracers: 1,
            max_wind: 150.0,
            physics: Physics::default(),
            radiation_every: 3,
            balance: Balance::default(),
        }
    }

    /// Says what is wrong, if these parameters cannot run `problem`.
    pub fn check(&self, problem: Problem) -> Result<()> {
        self.planet.check()?;
        self.case.check(self.planet)?;
        let mut stepping = spectral::Parameters::new(self.dt);
        (stepping.asselin, stepping.del4) = (self.asselin, self.del4);
        stepping.check()?;
        let (levels, nlon, nlat) = (problem.levels(), problem.nlon(), problem.nlat());
        let crosses_poles = nlon.is_multiple_of(2) && nlon >= 4 && nlat >= 2;
        let refusal = if !(2..=MOST_LEVELS).contains(&levels) {
            let example = format!("T{}L18", problem.truncation());
            format!("problem: ccm needs 2 to {MOST_LEVELS} levels, not {levels}; try {example}")
        } else if self.tracers > MOST_TRACERS {
            format!("tracers must be at most {MOST_TRACERS}, not {}", self.tracers)
        } else if !(self.max_wind > 0.0 && self.max_wind.is_finite()) {
            format!("max-wind must be a speed above 0 in m/s, not {}", self.max_wind)
        } else if self.radiation_every == 0 {
            "radiation-every must be 1 step or more, not 0".into()
        } else if self.tracers > 0 && !crosses_poles {
            format!(
                "problem: to cross the poles, tracers need an even number of longitudes and a grid \
                 of at least 4x2, not {nlon}x{nlat}; use another grid, or set tracers to 0"
            )
        } else {
            return Ok(());
        };
        Err(Error::Input(refusal))
    }

    /// Checks everything that [`Ccm::new`](super::Ccm::new) would on this many ranks. Gives what the
    /// settings come to, and an estimate of the bytes that a rank needs.
    pub fn resolve(
        &self,
        problem: Problem,
        settings: &Settings,
        ranks: usize,
    ) -> Result<(Resolved, u64)> {
        self.check(problem)?;
        let resolved = settings.resolve_columns(problem, ranks)?;
        if self.swaps(resolved.process_grid.px) && !problem.nlon().is_multiple_of(2) {
            let reason = format!(
                "balance swap pairs columns 180 degrees apart, which {} longitudes do not have; \
                 use an even number, or balance none",
                problem.nlon()
            );
            return Err(spectral::Error::Unsupported(reason).into());
        }
        // In whole grid fields: the transform's buffers and the output, then winds and tracers with
        // their halos, then the columns of the radiation.
        let fields = if ranks == 1 { 16 } else { 48 }
            + if self.tracers > 0 { 10 + 4 * self.tracers } else { 0 }
            + if self.physics == Physics::Radiation { 4 } else { 0 };
        let field = problem.levels() * problem.nlon() * problem.nlat() / ranks;
        let bytes = fields * field * size_of::<f64>();
        let tables = resolved.transform_bytes;
        Ok((resolved, tables + bytes as u64))
    }

    /// Whether columns change ranks, on a process grid with `px` ranks along longitude.
    pub fn swaps(&self, px: usize) -> bool {
        self.physics == Physics::Radiation && self.balance == Balance::Swap && px > 1
    }
}
